"""Reading and updating the elements that an index selects."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jax._src import ops
from jax._src.api.vmap import vmap
from jax._src.base import repetition, source
from jax._src.control.combining import scatter_apply
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import creation, index_shortcuts, manipulation, ufuncs
from jax._src.numpy.index_blocks import if_windows_fit, read_block, write_block
from jax._src.numpy.index_parsing import Selection, parse_index
from jax._src.numpy.index_values import index_array, is_host_integer, saturated, wrapped
from jax._src.numpy.operands import checked, operand, refuse_out, widened
from jax._src.ops.checked import require_in_bounds
from jax._src.ops.conversion import convert_implicitly
from jax._src.ops.stacking import squeeze_p
from jax._src.options import config
from jax._src.types import dtypes, promotion, shapes
from jax._src.types.shapes import Shape

Mode = str | ops.GatherScatterMode | None


def read(
    x: Array,
    index: Any,
    mode: Mode = None,
    fill_value: Any = None,
    unique_indices: bool = False,
    *,
    wraps: bool = True,
    default_mode: str = "promise_in_bounds",
) -> Array:
    """`x[index]`. Integers and slices become `slice`, and only index arrays a `gather`.

    Only without a `mode` is an index out of bounds an error under `jax.checked`.
    """
    is_default, mode = mode is None, ops.GatherScatterMode.from_any(mode or default_mode)
    if fill_value is not None and manipulation.ndim(fill_value):
        raise ValueError(
            f"A fill_value must be a scalar, got shape {manipulation.shape(fill_value)}."
        )
    if wraps and (result := index_shortcuts.try_read(x, index)) is not None:
        return result
    return repetition.call(
        _read, (x, index, mode, fill_value, unique_indices, wraps, is_default), {}
    )


def _read(
    x: Array,
    index: Any,
    mode: ops.GatherScatterMode,
    fill_value: Any,
    unique_indices: bool,
    wraps: bool,
    is_default: bool,
) -> Array:
    is_strict = (
        mode is ops.GatherScatterMode.PROMISE_IN_BOUNDS and config.current().check_static_indices
    )
    selection = parse_index(index, x.shape, wraps=wraps, checks=is_default, is_strict=is_strict)
    if 0 in selection.shape:
        return ops.empty_like(x, selection.shape)
    block = read_block(x, selection)
    fills = mode is ops.GatherScatterMode.FILL_OR_DROP
    if fills and selection.windows:
        block = if_windows_fit(selection, block, ops.fill_for(block.aval, fill_value))
    if not selection.arrays:
        return _with_unit_axes(block, selection.shape)
    if x.size == 0:
        if not fills:
            raise IndexError(f"Every index is out of bounds for the empty axis of shape {x.shape}.")
        return ops.fill_for(x.aval.update(selection.shape), fill_value)
    sizes = [1 if axis in selection.arrays else extent for axis, extent in enumerate(block.shape)]
    if not (selection.index_shape or fills or config.current().checked):
        starts = [selection.arrays.get(axis, 0) for axis in range(x.ndim)]
        result = ops.dynamic_slice(block, starts, sizes, allow_negative_indices=False)
    else:
        result = ops.gather(
            block,
            selection.starts(),
            selection.dimension_numbers(),
            sizes,
            unique_indices=unique_indices,
            mode=mode,
            fill_value=fill_value,
        )
    return ops.reshape(result, selection.shape)


_ELEMENTWISE: dict[str, Callable[[Array, Array], Array]] = {
    "set": lambda _, new: new,
    "add": ufuncs.add,
    "subtract": ufuncs.subtract,
    "multiply": ufuncs.multiply,
    "divide": ufuncs.true_divide,
    "power": ufuncs.power,
    "min": ufuncs.minimum,
    "max": ufuncs.maximum,
}
_SCATTERS: dict[str, Callable[..., Array]] = {
    "set": ops.scatter,
    "add": ops.scatter_add,
    "subtract": ops.scatter_sub,
    "multiply": ops.scatter_mul,
    "min": ops.scatter_min,
    "max": ops.scatter_max,
}


def _as_updates(x: Array, how: str, values: Any) -> Array:
    """`values` in the dtype in which they are combined with `x`."""
    is_nested = isinstance(values, list | tuple)
    values = creation.asarray(values) if is_nested else checked(f"at[...].{how}", values)
    given = promotion.element_type(values)
    dtype, _ = promotion.join([(x.dtype, x.weak_type), given])
    if x.weak_type and dtypes.kind(dtype).replace("u", "i") == dtypes.kind(x.dtype):
        dtype = x.dtype
    if dtype != x.dtype:
        message = (
            f"Cannot safely cast a value of dtype {given.dtype} to {x.dtype} in `at[...].{how}`."
        )
        source.warn(message, FutureWarning)
    if how in ("min", "max") and dtypes.is_integer(x.dtype) and dtypes.is_integer(given.dtype):
        return ops.convert_like(saturated(values, x.dtype), x)
    return convert_implicitly(values, x.dtype if how == "set" else dtype, x.weak_type)


def _with_unit_axes(x: Array, shape: Shape) -> Array:
    """A reshape that only drops and adds axes of extent 1, by the primitives that JAX records."""
    dropped: list[int] = []
    places: list[int] = []
    place = len(shape) - 1  # The last axes line up, as in a broadcast.
    for axis in reversed(range(x.ndim)):
        while x.shape[axis] != 1 and shape[place] == 1:
            place -= 1
        if place >= 0 and shape[place] == x.shape[axis]:
            places.insert(0, place)
            place -= 1
        else:
            dropped.insert(0, axis)
    x = squeeze_p.bind(x, dimensions=tuple(dropped)) if dropped else x
    return ops.placed(x, None) if x.ndim == len(shape) else ops.broadcast_in_dim(x, shape, places)


def _combined(
    block: Array, updates: Array, selection: Selection, how: str, **options: Any
) -> Array:
    if not selection.arrays:
        if block.aval.is_annotated and updates.shape == block.shape and not block.aval.unreduced:
            block, updates = ops.cut_alike([block, updates])
        return _ELEMENTWISE[how](block, updates)
    if how not in _SCATTERS:  # Dividing twice, or raising twice, is doing so by the product.
        wide = widened(block)
        ones = ops.filled(wide.aval, 1)
        factors = _combined(ones, widened(updates), selection, "multiply", **options)
        return ops.convert_like(_ELEMENTWISE[how](wide, factors), block)
    numbers = ops.ScatterDimensionNumbers(*selection.dimension_numbers())
    return _SCATTERS[how](block, selection.starts(), updates, numbers, **options)


def update(
    x: Array,
    index: Any,
    how: str,
    values: ArrayLike,
    mode: Mode = None,
    unique_indices: bool = False,
    *,
    wraps: bool = True,
) -> Array:
    """A copy of `x` in which the selected elements are combined with `values`."""
    given = None if mode is None else ops.GatherScatterMode.from_any(mode)
    if wraps and (result := index_shortcuts.try_update(x, index, how, values)) is not None:
        return result
    return repetition.call(_update, (x, index, how, values, given, unique_indices, wraps), {})


def _update(
    x: Array,
    index: Any,
    how: str,
    values: ArrayLike,
    given_mode: ops.GatherScatterMode | None,
    unique_indices: bool,
    wraps: bool,
) -> Array:
    mode = ops.GatherScatterMode.from_any(given_mode)
    selection = parse_index(index, x.shape, wraps=wraps, checks=given_mode is None)
    if how == "divide":
        x = ops.convert(x, dtypes.to_inexact(x.dtype), x.weak_type)
    updates = _as_updates(x, how, values)
    extra = updates.ndim - len(selection.shape)
    if extra > 0 and set(updates.shape[:extra]) == {1}:
        updates = ops.squeeze(updates, range(extra))
    updates = manipulation.broadcast_to(updates, selection.shape)
    if updates.size == 0 or x.size == 0:
        return x
    updates = ops.reshape(updates, selection.gathered_shape)
    if how == "set" and not selection.arrays:
        return write_block(x, updates, selection, mode)

    original = read_block(x, selection)
    before = ops.convert_like(original, updates)
    is_unique = unique_indices or not selection.index_shape
    after = _combined(before, updates, selection, how, unique_indices=is_unique, mode=mode)
    block = ops.convert_like(after, x)
    if before.dtype != x.dtype and dtypes.is_integer(x.dtype):
        # The way through another dtype must not round the elements that were left alone.
        block = ops.select(ops.eq(before, after), original, block)
    return write_block(x, block, selection, mode)


def apply(
    x: Array,
    index: Any,
    function: Callable[[Array], Array],
    mode: Mode = None,
    unique_indices: bool = False,
    *,
    wraps: bool = True,
) -> Array:
    """A copy of `x` in which `function` is applied to an element each time that it is selected."""
    selection = parse_index(index, x.shape, wraps=wraps, checks=mode is None)
    mode = ops.GatherScatterMode.from_any(mode)
    if 0 in selection.shape or x.size == 0:
        return x

    def of_scalar(element: Array) -> Array:
        result = operand("at[...].apply", function(element))
        if result.shape or result.dtype != x.dtype:
            raise ValueError(
                f"`at[...].apply` needs a function from {x.dtype} scalars to the same, got a "
                f"result of type {result.aval.str_short()}."
            )
        return result

    block = read_block(x, selection)
    if selection.arrays:
        block = scatter_apply(
            block,
            selection.starts(),
            of_scalar,
            ops.ScatterDimensionNumbers(*selection.dimension_numbers()),
            update_shape=selection.gathered_shape,
            unique_indices=unique_indices or not selection.index_shape,
            mode=mode,
        )
    else:
        block = ops.reshape(vmap(of_scalar)(manipulation.ravel(block)), block.shape)
    return write_block(x, ops.convert_like(block, x), selection, mode)


def take(
    a: ArrayLike,
    indices: ArrayLike,
    axis: int | None = None,
    out: None = None,
    mode: Mode = None,
    unique_indices: bool = False,
    indices_are_sorted: bool = False,
    fill_value: Any = None,
    *,
    out_sharding: Any = None,
) -> Array:
    """Takes the elements at given indices along an axis.

    Unlike in NumPy, an index out of bounds is no error, except under `jax.checked`.

    Args:
        a: the array to take from.
        indices: an integer, or an array of them of any shape. It may be traced.
        axis: the axis that is indexed. By default, the array is flattened. Must be static under
            `jit`.
        out: must be None, since arrays are immutable.
        mode: what an index out of bounds gives. "fill", the default, gives `fill_value`. "wrap"
            counts modulo the length. "clip" gives the nearest element, which for a negative index
            is the first.
        unique_indices: a promise that no index occurs twice.
        indices_are_sorted: a hint, which has no effect.
        fill_value: the scalar for the mode "fill". By default it is NaN for floats, the lowest
            signed or highest unsigned integer, or True.
        out_sharding: how the result is sharded over a mesh with explicit axes.

    Returns:
        An array in which the axes of `indices` take the place of `axis`.

    Examples:
        >>> x = jnp.array([10.0, 20.0, 30.0])
        >>> jnp.take(x, jnp.array([2, 0, 4]))
        Array([30., 10., nan], dtype=float32)
        >>> jnp.take(x, jnp.array([2, 0, 4]), mode="wrap")
        Array([30., 10., 20.], dtype=float32)
    """
    refuse_out("take", out)
    x, axis = manipulation.along_axis("take", a, axis)
    index, mode, wraps = flat_index("take", indices, x.shape[axis], mode)
    if mode is None and x.shape[axis] == 0 and index.size:
        raise IndexError(f"take cannot take elements from the empty axis of shape {x.shape}.")
    index = (*[slice(None)] * axis, index)
    result = read(x, index, mode, fill_value, unique_indices, wraps=wraps, default_mode="fill")
    return ops.placed(result, out_sharding)


def flat_index(function: str, indices: Any, extent: int, mode: Mode) -> tuple[Any, Mode, bool]:
    """The index, mode and wrapping that give what NumPy's `take` and `put` mean by `mode`."""
    # An array that was made from an empty list is floating.
    if not is_host_integer(indices) and (given := operand(function, indices)).size == 0:
        indices = ops.convert(given, dtypes.int32)
    if mode == "raise":
        raise NotImplementedError(
            f"{function} has no mode 'raise'. Use `jax.checked` to find indices out of bounds."
        )
    if mode == "wrap":
        return wrapped(function, indices, extent), "clip", True
    return ops.reaching(index_array(function, indices), extent), mode, mode != "clip"


def take_along_axis(
    arr: ArrayLike,
    indices: ArrayLike,
    axis: int | None = -1,
    mode: Mode = None,
    fill_value: Any = None,
    *,
    wrap_negative_indices: bool = True,
    out_sharding: Any = None,
) -> Array:
    """Takes from each line of an array the elements at that line's own indices.

    Use it with the results of `argsort` and `argmax`, or to pick one entry from each row.

    Args:
        arr: the array to take from.
        indices: positions along `axis`, with as many axes as `arr`. The other axes broadcast.
        axis: the axis that is indexed, or None for the flattened array. Must be static under `jit`.
        mode: "fill", the default, gives `fill_value` for an index out of bounds, and "clip" gives
            the nearest element. NumPy would raise an error.
        fill_value: the scalar for the mode "fill", by default as in `take`.
        wrap_negative_indices: whether negative indices count from the end. If false, they are out
            of bounds.
        out_sharding: how the result is sharded over a mesh with explicit axes.

    Returns:
        An array that has the length of `indices` along `axis`.

    Examples:
        >>> scores = jnp.array([[1, 2, 3], [4, 5, 6]])
        >>> labels = jnp.array([2, 0])
        >>> jnp.take_along_axis(scores, labels[:, None], axis=1)
        Array([[3],
               [4]], dtype=int32)
    """
    x, axis = manipulation.along_axis("take_along_axis", arr, axis)
    index = ops.reaching(index_array("take_along_axis", indices), x.shape[axis])
    if index.ndim != x.ndim:
        raise ValueError(
            f"take_along_axis needs indices of the array's rank, got shapes {index.shape} "
            f"and {x.shape}."
        )
    is_default, mode = mode is None, ops.GatherScatterMode.from_any(mode)
    if wrap_negative_indices and (result := index_shortcuts.try_take(x, index, axis)) is not None:
        return ops.placed(result, out_sharding)
    if is_default:
        require_in_bounds(index, x.shape, axis, wraps=wrap_negative_indices)
    fill = None if fill_value is None else ops.convert_like(fill_value, x)
    result = _take_along_axis(
        x, index, fill, axis=axis, mode=mode, wraps=bool(wrap_negative_indices)
    )
    return ops.placed(result, out_sharding)


@composite
def _take_along_axis(
    x: Array, index: Array, fill: Array | None, *, axis: int, mode: Mode, wraps: bool
) -> Array:
    lines = shapes.broadcast_shapes(
        shapes.without(x.shape, [axis]), shapes.without(index.shape, [axis])
    )
    shape = shapes.inserted(lines, axis, index.shape[axis])
    if x.size == 0 or 0 in shape:
        return ops.fill_for(x.aval.update(shape), fill)
    # Where the array is shared it is read as it is, since a broadcast one would be stored.
    paired = tuple(i for i in shapes.other_axes(x.ndim, [axis]) if x.shape[i] != 1)
    numbers = ops.GatherDimensionNumbers(
        (), shapes.other_axes(x.ndim, paired), (axis,), paired, paired
    )
    index = ops.broadcast_to(ops.wrap_negative(index, x.shape[axis]) if wraps else index, shape)
    starts = ops.expand_dims(index, [-1])
    return ops.gather(x, starts, numbers, [1] * x.ndim, mode=mode, fill_value=fill)
