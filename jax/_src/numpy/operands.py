"""Bringing the arguments of a NumPy function to one dtype and one rank."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.base import source
from jax._src.core import foreign_types
from jax._src.core.trace import concrete
from jax._src.core.values import Array, as_array
from jax._src.ops.conversion import convert_implicitly
from jax._src.options import config
from jax._src.types import dtypes, promotion, shapes
from jax._src.types.array_type import ShapeDtypeStruct
from jax._src.types.dimensions import as_dim
from jax._src.types.dtypes import DType

HOST_TYPES = (bool, int, float, complex, np.ndarray, np.generic)


def checked(function: str, value: Any, position: int = 0) -> Any:
    """An array, or a host value that is left unconverted so that it is rounded only once."""
    if isinstance(value, Array) or type(value) in dtypes.PYTHON_KINDS:
        return value
    if isinstance(value, HOST_TYPES) or stands_for_array(value):
        return as_array(value, f"The argument {position} of {function}")
    cure = " Convert it with `jnp.array`." if isinstance(value, list | tuple | range) else ""
    raise TypeError(
        f"{function} requires ndarray or scalar arguments, got {type(value)} at position "
        f"{position}.{cure}"
    )


def stands_for_array(value: Any) -> bool:
    """Whether `as_array` takes it, although it is neither a number nor one of NumPy's arrays."""
    is_known = isinstance(value, ShapeDtypeStruct) or foreign_types.is_registered(value)
    return is_known or hasattr(value, "__jax_array__") or hasattr(value, "aval")


def contents(value: Any, use: str) -> np.ndarray:
    """The numbers in an argument that cannot be traced, since `use` must look at them."""
    return np.asarray(concrete(as_array(value) if stands_for_array(value) else value, use))


def operand(function: str, value: Any) -> Array:
    return value if isinstance(value, Array) else as_array(checked(function, value))


def promote(
    function: str, *values: Any, adjust: Callable[[DType], DType] | None = None
) -> list[Array]:
    """Arrays of the common dtype, or of what `adjust` makes of it."""
    given, types = list(values), []
    for i, value in enumerate(values):
        if isinstance(value, Array):
            types.append((value.aval.dtype, value.aval.weak_type))
        else:
            if not _is_wide_on_request(value):
                given[i] = checked(function, value, i)
            types.append(promotion.element_type(given[i]))
    dtype, weak_type = promotion.join(types)
    if adjust is not None:
        dtype = adjust(dtype)
    return [convert_implicitly(value, dtype, weak_type) for value in given]


def _is_wide_on_request(value: Any) -> bool:
    """Whether it is one of NumPy's, whose 64 bits an operand that has kept its own could use."""
    return isinstance(value, np.ndarray | np.generic) and dtypes.is_kept_on_request(value.dtype)


def inexact(function: str, value: Any) -> Array:
    return promote(function, value, adjust=dtypes.to_inexact)[0]


def floating(function: str, value: Any) -> Array:
    """Like `inexact`, except that all integers become the default float."""
    x = operand(function, value)
    return x if dtypes.is_inexact(x.dtype) else ops.convert(x, dtypes.default("f"))


def to_number(dtype: DType) -> DType:
    return dtypes.int32 if dtype == dtypes.bool_ else dtype


def widened(x: Array) -> Array:
    """`x` in float32 if it is a narrower float, for work in several steps that is rounded once."""
    return ops.convert(x, dtypes.accumulator(x.dtype), x.weak_type)


def strong(x: Array) -> Array:
    """`x` without a weak type."""
    return ops.convert(x, x.dtype)


def static_integer(value: Any, use: str) -> int:
    """An integer that decides a shape, or the like, and so cannot be traced."""
    return as_dim(concrete(value, use))


def whole_number(value: Any, use: str) -> int:
    """Like `static_integer`, where JAX takes a float such as `n / 2` too."""
    is_whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return int(value) if is_whole else static_integer(value, use)


def refuse_complex(function: str, *arrays: Array, error: type[Exception] = ValueError) -> None:
    if any(dtypes.kind(x.dtype) == "c" for x in arrays):
        raise error(f"{function} is not defined for complex numbers.")


def same_rank(function: str, arrays: Sequence[Array]) -> Sequence[Array]:
    """Adds leading axes. Scalars stay as they are, since primitives stretch those."""
    rank = 0
    for x in arrays:
        if rank and x.ndim not in (0, rank):
            return _with_leading_axes(function, arrays)
        rank = rank or x.ndim
    return arrays


def _with_leading_axes(function: str, arrays: Sequence[Array]) -> list[Array]:
    given = [x.shape for x in arrays]
    rank = len(shapes.try_broadcast(given) or shapes.broadcast_shapes(*given))  # That one raises.
    if (mode := config.current().numpy_rank_promotion) != "allow":
        message = (
            f"{function} got shapes {', '.join(map(str, given))} under "
            f"jax_numpy_rank_promotion={mode!r}."
        )
        if mode == "raise":
            raise ValueError(f"Operands could not be broadcast together: {message}")
        source.warn(f"Following NumPy automatic rank promotion: {message}")
    return [
        ops.broadcast_in_dim(x, (1,) * (rank - x.ndim) + x.shape, range(rank - x.ndim, rank))
        if 0 < x.ndim < rank
        else x
        for x in arrays
    ]


def elementwise(
    function: str, *values: Any, adjust: Callable[[DType], DType] | None = None
) -> Sequence[Array]:
    """Operands for an elementwise primitive."""
    return same_rank(function, promote(function, *values, adjust=adjust))


def refuse_out(function: str, out: Any) -> None:
    if out is not None:
        raise NotImplementedError(
            f"The `out` argument of {function} is not supported, since arrays are immutable."
        )
