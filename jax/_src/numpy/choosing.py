"""Choosing each element from one of several arrays or functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.api.vmap import vmap
from jax._src.control.bodies import trace_body
from jax._src.core.evaluation import evaluate
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import creation, manipulation, searching
from jax._src.numpy.index_values import index_array, is_host_integer, wrapped
from jax._src.numpy.operands import contents, operand, promote, refuse_out, strong
from jax._src.options import config
from jax._src.types import dtypes, shapes


@composite
def _first_that_holds(conditions: list[Array], choices: list[Array], default: Array) -> Array:
    shape = shapes.broadcast_shapes(*[x.shape for x in (*conditions, *choices, default)])
    result = ops.broadcast_to(default, shape)
    for condition, choice in zip(conditions[::-1], choices[::-1], strict=True):
        mask = ops.broadcast_to(ops.convert(condition, dtypes.bool_), shape)
        result = ops.select(mask, ops.broadcast_to(choice, shape), result)
    return result


def select(
    condlist: Sequence[ArrayLike], choicelist: Sequence[ArrayLike], default: ArrayLike = 0
) -> Array:
    """Takes each element from the first choice whose condition holds.

    Args:
        condlist: a list of boolean arrays.
        choicelist: a list with an array for each condition. All broadcast together.
        default: the value where no condition holds.

    Returns:
        An array in the common dtype of the choices and `default`.

    Examples:
        >>> x = jnp.arange(4)
        >>> jnp.select([x < 1, x < 3], [x - 10, x + 10], default=99)
        Array([-10,  11,  12,  99], dtype=int32)
    """
    if len(condlist) != len(choicelist) or len(condlist) == 0:
        raise ValueError(
            f"select needs as many conditions as choices, and at least one, got {len(condlist)} "
            f"and {len(choicelist)}."
        )
    *choices, otherwise = promote("select", *choicelist, default)
    return _first_that_holds([operand("select", x) for x in condlist], choices, otherwise)


def choose(
    a: ArrayLike, choices: Sequence[ArrayLike] | Array, out: None = None, mode: str = "raise"
) -> Array:
    """Takes each element from the array that an index names for that position.

    Args:
        a: integers, each the number of one of the choices.
        choices: a list of arrays that broadcast with `a`.
        out: must be None, since arrays are immutable.
        mode: what a number that names no choice does. "raise" makes it an error, and does not work
            under `jit`. "clip" and "wrap" bring it into range.

    Returns:
        An array whose element `i` is `choices[a[i]][i]`.

    Examples:
        >>> jnp.choose(jnp.array([1, 0, 1]), [jnp.array([1, 2, 3]), jnp.array([10, 20, 30])])
        Array([10,  2, 30], dtype=int32)
    """
    refuse_out("choose", out)
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"choose takes the mode 'raise', 'wrap' or 'clip', got {mode!r}.")
    options = manipulation.parts_to_join("choose", choices, None)
    if not is_host_integer(a) and not dtypes.is_integer(dtype := operand("choose", a).dtype):
        raise ValueError(f"choose needs an array of integers, got {dtype}.")
    if mode == "raise":
        numbers = contents(a, "With mode='raise', `jnp.choose`")
        if ((numbers < 0) | (numbers >= len(options))).any():
            raise ValueError(f"choose got an invalid entry for {len(options)} choices.")
    index = wrapped("choose", a, len(options)) if mode == "wrap" else index_array("choose", a)
    return strong(_choose(index, options))


@composite
def _choose(index: Array, options: list[Array]) -> Array:
    index, *options = manipulation.broadcast_arrays(index, *options)
    if index.size == 0:
        return options[0]
    picked = ops.gather_along(
        manipulation.stack(options), ops.expand_dims(index, [0]), 0, mode="clip"
    )
    return ops.squeeze(picked, [0])


def piecewise(
    x: ArrayLike,
    condlist: Array | Sequence[ArrayLike],
    funclist: Sequence[ArrayLike | Callable[..., Any]],
    *args: Any,
    **kw: Any,
) -> Array:
    """Evaluates a function that is defined by a different formula in each region.

    Unlike with `where`, a formula that is not chosen adds no NaN to the gradient.

    Args:
        x: the points to evaluate at.
        condlist: a boolean array for each region. Where several hold, the last one counts.
        funclist: a function or a constant for each condition. Unlike in NumPy, a function gets one
            scalar at a time. One more entry is for the other elements, which are otherwise zero.
        *args: further arguments for the functions.
        **kw: keyword arguments for the functions.

    Returns:
        An array with the shape and dtype of `x`.

    Examples:
        >>> x = jnp.array([-2.0, 4.0])
        >>> jnp.piecewise(x, [x < 0], [0.0, jnp.sqrt])
        Array([0., 2.], dtype=float32)
    """
    points = operand("piecewise", x)
    masks = creation.asarray(condlist, bool)
    conditions = list(manipulation.unstack(masks)) if masks.ndim > points.ndim else [masks]
    if len(funclist) - len(conditions) not in (0, 1):
        raise ValueError(
            f"With {len(conditions)} conditions, piecewise needs as many functions or one more, "
            f"got {len(funclist)}."
        )
    flat = manipulation.ravel(strong(points))
    result, is_open = ops.filled(flat.aval, 0), ops.full(flat.shape, True)
    pieces: list[tuple[Any, Any]] = list(zip([*conditions, True], funclist, strict=False))
    for condition, piece in pieces[: len(conditions)][::-1] + pieces[len(conditions) :]:
        holds = manipulation.ravel(manipulation.broadcast_to(condition, points.shape))
        is_chosen = ops.bitwise_and(holds, is_open)
        is_open = ops.bitwise_and(ops.bitwise_not(holds), is_open)
        if callable(piece):
            guarded = ops.select(is_chosen, flat, ops.stop_gradient(flat))
            piece = vmap(_of_one_point(piece, flat, args, kw))(guarded)
        values = ops.convert_like(operand("piecewise", piece), flat)
        result = ops.select(is_chosen, manipulation.broadcast_to(values, flat.shape), result)
    return ops.reshape(result, points.shape)


def compress(
    condition: ArrayLike,
    a: ArrayLike,
    axis: int | None = None,
    *,
    size: int | None = None,
    fill_value: ArrayLike = 0,
    out: None = None,
) -> Array:
    """Keeps the elements, rows or columns for which a condition holds.

    Args:
        condition: a vector with a truth value for each position along `axis`. If it is shorter, the
            rest is dropped.
        a: the array to select from.
        axis: the axis to select along. By default, the array is flattened. Must be static under
            `jit`.
        size: the length of the result, which is cut off or padded to that. `jit` and `vmap` need
            it, as a static integer.
        fill_value: what pads the result up to `size`.
        out: must be None, since arrays are immutable.

    Returns:
        The selected parts of `a`, in their order.

    Examples:
        >>> x = jnp.array([[1, 2, 3], [4, 5, 6]])
        >>> jnp.compress(jnp.array([True, False, True]), x, axis=1)
        Array([[1, 3],
               [4, 6]], dtype=int32)
    """
    refuse_out("compress", out)
    mask = operand("compress", condition)
    x, axis = manipulation.along_axis("compress", a, axis)
    if mask.ndim != 1:
        raise ValueError(f"compress needs a vector of conditions, got shape {mask.shape}.")
    if size is None:
        positions = np.flatnonzero(searching.contents("compress", mask))
        if positions.size and positions[-1] >= x.shape[axis]:
            raise ValueError(f"compress got a condition out of bounds for shape {x.shape}.")
        return manipulation.pick(x, positions, axis)
    mask = ops.slice_in_dim(ops.convert(mask, dtypes.bool_), 0, min(mask.size, x.shape[axis]))
    slots, is_found = searching.true_positions(mask, size=searching.static_size("compress", size))
    return padded(manipulation.pick(x, slots, axis), is_found, fill_value, axis)


def padded(x: Array, is_found: Array, fill_value: Any, axis: int = 0) -> Array:
    """`x` with `fill_value` in the parts along `axis` that were not found."""
    part = shapes.without(x.shape, [axis])
    fill = creation.asarray(fill_value) if isinstance(fill_value, list | tuple) else fill_value
    fill = manipulation.broadcast_to(ops.convert_like(fill, x), part)
    return ops.select(
        ops.broadcast_in_dim(is_found, x.shape, [axis]),
        x,
        ops.broadcast_in_dim(fill, x.shape, shapes.other_axes(x.ndim, [axis])),
    )


def extract(
    condition: ArrayLike, arr: ArrayLike, *, size: int | None = None, fill_value: ArrayLike = 0
) -> Array:
    """Returns the elements for which a condition holds, as a vector.

    With `size`, this is a form of `arr[condition]` that works under `jit`.

    Args:
        condition: a truth value for each element. It is flattened.
        arr: the array to select from. It is flattened too.
        size: the length of the result, which is cut off or padded to that. `jit` and `vmap` need
            it, as a static integer.
        fill_value: what pads the result up to `size`.

    Returns:
        A vector of the selected elements, in their order.

    Examples:
        >>> positive = jax.jit(lambda x: jnp.extract(x > 0, x, size=3))
        >>> positive(jnp.array([-1, 5, -2, 7]))
        Array([5, 7, 0], dtype=int32)
    """
    mask = operand("extract", condition)
    flat = searching.contents("extract", mask).ravel() if size is None else manipulation.ravel(mask)
    return compress(flat, operand("extract", arr), size=size, fill_value=fill_value)


def _of_one_point(
    piece: Callable[..., Any], points: Array, args: Sequence[Any], kw: dict[str, Any]
) -> Callable[[Array], Any]:
    """A function that takes nothing else is traced once, as a branch of `lax.switch` is."""
    if args or kw or config.current().disable_jit:
        return lambda point: piece(point, *args, **kw)
    traced = trace_body("piecewise", piece, [points], [points.aval.without_axis(0)])
    return lambda point: traced.result_structure.unflatten(evaluate(traced.closed, [point]))
