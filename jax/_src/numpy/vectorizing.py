"""NumPy's ways to apply a function to parts of an array, built on `vmap`."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from jax._src import ops
from jax._src.api import arguments
from jax._src.api.vmap import vmap
from jax._src.base import source
from jax._src.core.values import Array, ArrayLike
from jax._src.numpy import creation, manipulation
from jax._src.numpy.operands import operand, same_rank
from jax._src.types import dtypes, shapes
from jax._src.types.dtypes import DTypeLike
from jax._src.types.shapes import Dim, Shape

CoreAxes = tuple[str, ...]

_OPERANDS = r"\((\w+(,\w+)*)?\)(,\((\w+(,\w+)*)?\))*"


class _Signature(NamedTuple):
    """The names of the last axes of each argument and of each result."""

    inputs: list[CoreAxes]
    outputs: list[CoreAxes]

    @classmethod
    def parse(cls, text: str) -> _Signature:
        compact = "".join(text.split())
        if not re.fullmatch(f"{_OPERANDS}->{_OPERANDS}", compact):
            raise ValueError(f"{text!r} is not a valid gufunc signature, such as '(n,m),(m)->(n)'.")
        inputs, outputs = (
            [tuple(re.findall(r"\w+", group)) for group in re.findall(r"\(.*?\)", side)]
            for side in compact.split("->")
        )
        return cls(inputs, outputs)


def _note_extents(extents: dict[str, Dim], names: CoreAxes, shape: Shape, role: str) -> None:
    if len(shape) != len(names):
        raise ValueError(
            f"vectorize got an {role} of shape {shape}, which does not match the core dimensions "
            f"{names}."
        )
    for name, extent in zip(names, shape, strict=True):
        if extents.setdefault(name, extent) != extent:
            raise ValueError(
                f"vectorize got an inconsistent size for core dimension {name!r}: {extent} in an "
                f"{role}, and {extents[name]} before."
            )


def _check_results(results: Any, outputs: list[CoreAxes], extents: dict[str, Dim]) -> None:
    parts = results if isinstance(results, tuple) else (results,)
    if len(outputs) != len(parts):
        error = ValueError if isinstance(results, tuple) else TypeError
        raise error(f"vectorize expected a tuple of {len(outputs)} outputs, got {len(parts)}.")
    for part, names in zip(parts, outputs, strict=True):
        _note_extents(extents, names, manipulation.shape(part), "output")


def _map_over_loops(
    function: Callable[..., Any], arrays: Sequence[Array], loops: Sequence[Shape]
) -> Any:
    """Maps `function` over the leading axes `loops` of each array, which broadcast."""
    shape = shapes.broadcast_shapes(*loops)
    if len({len(loop) for loop in loops} - {0}) > 1:  # Rank promotion may be forbidden.
        same_rank("vectorize", [ops.full(loop, False) for loop in loops])
    padded = [(1,) * (len(shape) - len(loop)) + loop for loop in loops]
    # An argument is mapped only over the axes that it spans, so that shared work is done once.
    for axis in reversed(range(len(shape))):
        in_axes = tuple(0 if loop[axis] != 1 else None for loop in padded)
        function = vmap(function, in_axes, axis_size=shape[axis])
    return function(
        *[
            ops.squeeze(x, [axis for axis, extent in enumerate(loop) if extent == 1])
            for x, loop in zip(arrays, loops, strict=True)
        ]
    )


def vectorize(
    pyfunc: Callable[..., Any],
    *,
    excluded: Collection[int | str] = frozenset(),
    signature: str | None = None,
) -> Callable[..., Any]:
    """Makes a function of scalars, or of small arrays, broadcast over leading axes.

    NumPy's version is a Python loop. This one is built on `jax.vmap`, so it runs at the speed of
    array code, and `pyfunc` must be traceable: it cannot use `if` on its arguments.

    Args:
        pyfunc: the function to vectorize.
        excluded: the positions and names of arguments to pass on as they are. So is None, and with
            a signature, so are keyword arguments.
        signature: names the last axes that `pyfunc` itself works on, as in "(n,m),(m)->(n)". By
            default, it takes scalars.

    Returns:
        A function that takes arrays with any further leading axes, and broadcasts those.

    Examples:
        >>> row_dot = jnp.vectorize(jnp.dot, signature="(n),(n)->()")
        >>> row_dot(jnp.ones((2, 3)), jnp.arange(3.0))
        Array([3., 3.], dtype=float32)
    """
    if not all(isinstance(key, int | str) for key in excluded):
        raise TypeError(f"vectorize can exclude only positions and names, got {excluded}.")
    if any(isinstance(key, int) and key < 0 for key in excluded):
        raise ValueError(f"vectorize cannot exclude negative positions, got {excluded}.")
    parsed = None if signature is None else _Signature.parse(signature)

    @arguments.wraps(pyfunc)
    def vectorized(*args: Any, **kwargs: Any) -> Any:
        given: dict[Any, Any] = dict(enumerate(args)) | kwargs
        candidates = given if parsed is None else range(len(args))
        positions = [key for key in candidates if key not in excluded]
        inputs = [()] * len(positions) if parsed is None else parsed.inputs
        if len(inputs) != len(positions):
            raise TypeError(
                f"The signature {signature!r} takes {len(inputs)} positional arguments, got "
                f"{len(positions)}."
            )
        extents: dict[str, Dim] = {}
        arrays, loops = {}, []
        for i, names in zip(positions, inputs, strict=True):
            if given[i] is None:
                if names:
                    raise ValueError(f"vectorize cannot take None for the dimensions {names}.")
                continue
            arrays[i] = x = creation.asarray(given[i])
            rank = max(x.ndim - len(names), 0)
            _note_extents(extents, names, x.shape[rank:], "input")
            loops.append(x.shape[:rank])

        def call(*cores: Array) -> Any:
            values = given | dict(zip(arrays, cores, strict=True))
            results = pyfunc(*map(values.get, range(len(args))), **{k: values[k] for k in kwargs})
            if parsed is not None:
                _check_results(results, parsed.outputs, extents)
            return results

        return _map_over_loops(call, list(arrays.values()), loops)

    return source.api_boundary(vectorized)


def apply_along_axis(
    func1d: Callable[..., Any], axis: int, arr: ArrayLike, *args: Any, **kwargs: Any
) -> Array:
    """Applies a function of a vector to each line of an array along an axis.

    Args:
        func1d: the function. It is mapped with `jax.vmap`, so it must be traceable.
        axis: the axis along which the lines run. Must be static under `jit`.
        arr: the array to take the lines from.
        *args: further arguments for `func1d`, the same for each line.
        **kwargs: keyword arguments for `func1d`.

    Returns:
        An array in which the axes of the function's result take the place of `axis`.

    Examples:
        >>> x = jnp.array([[1, 1, 2], [0, 2, 2]])
        >>> jnp.apply_along_axis(jnp.bincount, 1, x, length=3)
        Array([[0, 2, 1],
               [1, 0, 2]], dtype=int32)
    """
    x = operand("apply_along_axis", arr)
    axis = shapes.as_axis(axis, x.ndim)

    def function(line: Array) -> Any:
        return func1d(line, *args, **kwargs)

    mapped: Callable[[Array], Array] = function
    for done in range(x.ndim - axis - 1):
        mapped = vmap(mapped, in_axes=done + 1, out_axes=-1)
    for _ in range(axis):
        mapped = vmap(mapped)
    return mapped(x)


def apply_over_axes(
    func: Callable[[Array, int], Array], a: ArrayLike, axes: int | Sequence[int]
) -> Array:
    """Applies a reduction over several axes, one after another.

    Args:
        func: a function `func(array, axis)`. An axis that it removes is put back with length 1.
        a: the array to reduce.
        axes: the axes, in the order in which to reduce them. Must be static under `jit`.

    Returns:
        An array with as many axes as `a`.

    Examples:
        >>> jnp.apply_over_axes(jnp.sum, jnp.ones((2, 3, 4)), [0, 2]).shape
        (1, 3, 1)
    """
    x = operand("apply_over_axes", a)
    for axis in shapes.as_shape(axes):
        result = operand("apply_over_axes", func(x, axis))
        if result.ndim not in (x.ndim, x.ndim - 1):
            raise ValueError(
                f"apply_over_axes needs a function that removes at most one axis, but it made "
                f"shape {result.shape} from {x.shape}."
            )
        x = result if result.ndim == x.ndim else ops.expand_dims(result, [axis])
    return x


def fromfunction(
    function: Callable[..., Any], shape: Any, *, dtype: DTypeLike = float, **kwargs: Any
) -> Array:
    """Makes an array by evaluating a function at each index.

    Args:
        function: takes an index for each axis. Unlike in NumPy, it gets scalars, and is mapped with
            `jax.vmap`.
        shape: the number of indices along each axis. Must be static under `jit`.
        dtype: the dtype of the indices, which by default are floats.
        **kwargs: keyword arguments for `function`.

    Returns:
        The array whose element `[i, j, ...]` is `function(i, j, ...)`.

    Examples:
        >>> jnp.fromfunction(lambda i, j: 10 * i + j, (2, 3), dtype=int)
        Array([[ 0,  1,  2],
               [10, 11, 12]], dtype=int32)
    """
    dtype = dtypes.requested(dtype, "fromfunction")
    vectors = [ops.iota(dtype, extent) for extent in shapes.as_shape(shape)]
    mapped: Callable[..., Any] = functools.partial(function, **kwargs)
    for axis in reversed(range(len(vectors))):
        mapped = vmap(mapped, shapes.replaced([None] * len(vectors), axis, 0))
    return mapped(*vectors)
