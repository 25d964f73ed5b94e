"""The values that primitives take, and how a user's objects become such values."""

from __future__ import annotations

import operator
from collections.abc import Hashable
from typing import Any, TypeAlias

import numpy as np
from _javelin import native
from _javelin.native import Array, ArrayImpl

from jax._src.base.extension import extends
from jax._src.core import foreign_types, transfers
from jax._src.core.host_copies import copied_once
from jax._src.core.refs import Ref
from jax._src.options import config
from jax._src.types import dtypes, narrowing
from jax._src.types.array_type import AbstractValue, ArrayType, ShapeDtypeStruct
from jax._src.types.dimensions import SymbolicDim
from jax._src.types.dtypes import DType
from jax._src.types.meshes import current_scope

ArrayLike: TypeAlias = Array | np.ndarray | np.bool_ | np.number | bool | int | float | complex


@extends(Array)
class _TypeAttributes:
    shape = property(operator.attrgetter("aval.shape"), doc="The extent of each axis.")
    dtype = property(operator.attrgetter("aval.dtype"), doc="The type of the elements.")
    ndim = property(operator.attrgetter("aval.ndim"), doc="The number of axes.")
    size = property(operator.attrgetter("aval.size"), doc="The number of elements.")
    weak_type = property(
        operator.attrgetter("aval.weak_type"), doc="Whether it promotes like a Python scalar."
    )

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        if type(self) is Array:
            raise TypeError("jax.Array cannot be called. Make an array with `jax.numpy.array`.")


def as_array(value: Any, context: str = "An operand") -> Array:
    """An array or tracer as it is, or a snapshot of a NumPy array or scalar."""
    if issubclass(type(value), Array):  # A proxy of an array would pass `isinstance`.
        return value
    is_numpy = isinstance(value, np.ndarray)
    array = copied_once(value, native.snapshot) if is_numpy else native.snapshot(value)
    if array is not None:
        if config.current().is_watched:
            watch_conversion(value, array.dtype)
        return array
    if hasattr(value, "__jax_array__"):
        return as_array(value.__jax_array__(), context)
    if foreign_types.is_registered(value):
        return as_array(foreign_types.registered_contents(value), context)
    if isinstance(value, ShapeDtypeStruct) and not value.is_ref:
        from jax._src.core.placeholders import placeholder  # A primitive needs this module.

        return placeholder(value)
    if isinstance(value, Ref):
        raise TypeError(f"{context} is a Ref where an array is needed. Read it with `ref[...]`.")
    raise TypeError(f"{context} has type {type(value).__name__}, which is not a valid JAX type.")


def watch_conversion(value: Any, dtype: DType) -> None:
    """Applies the checked mode and the transfer guard to a host value that becomes an array."""
    if config.current().checked:
        narrowing.require_finite(value, dtype)
    transfers.from_host(value)


def as_operand(value: Any, context: str = "An operand") -> Any:
    """Like `as_array`, and lets refs through."""
    return value if isinstance(value, Ref) else as_array(value, context)


def typeof(x: Any) -> Any:
    """Returns the type that tracing sees for a value: its shape, dtype and weakness.

    A Python scalar is weakly typed: it takes on the dtype of an array that it is combined with.

    Args:
      x: an array, a tracer or a scalar.

    Returns:
      A `ShapedArray`, which has the attributes `shape`, `dtype` and `weak_type`.

    Examples:
      >>> jax.typeof(jnp.zeros((2, 3), "int8"))
      ShapedArray(int8[2,3])
      >>> jax.typeof(1.0)
      ShapedArray(float32[], weak_type=True)
    """
    if isinstance(x, ShapeDtypeStruct):
        return x.to_type()
    if type(x) is np.ndarray:
        return ArrayType(x.shape, dtypes.canonicalize_dtype(x.dtype))
    try:
        aval = as_operand(x, "The argument").aval
    except TypeError:
        if (aval := foreign_types.registered_type(x)) is None:
            raise
        return aval
    is_traced = isinstance(x, Array) and type(x) is not ArrayImpl
    if is_traced and not current_scope().abstract.empty and aval.mesh.empty:
        return aval.update(sharding=aval.sharding.with_memory_kind(aval.memory_kind))
    return aval


def type_described_by(x: Any, _context: str = "") -> Any:
    """Like `jax.typeof`, also of a type, and of anything with a shape and a dtype."""
    if isinstance(x, AbstractValue):
        return x
    try:
        return typeof(x)
    except TypeError:
        if not (hasattr(x, "shape") and hasattr(x, "dtype")):
            raise
        return typeof(ShapeDtypeStruct(x.shape, x.dtype, weak_type=getattr(x, "weak_type", False)))


def scalar(value: Any, dtype: DType, weak_type: bool = False) -> ArrayImpl:
    """A concrete array of rank 0, rounded once from a Python number.

    An integer wraps around as an int32 would, and a larger one must fit. A symbolic
    dimension gives a tracer.
    """
    if type(value) is SymbolicDim:
        return value.as_array(dtype, weak_type)
    kind = dtypes.kind(dtype)
    if kind in "iu" and isinstance(value, int):
        if not (
            -(2**31) <= value < 2**31 or dtypes.lowest(dtype) <= value <= dtypes.highest(dtype)
        ):
            raise OverflowError(f"Python int {value} too large to convert to {dtype}.")
        value = np.uint64(value % 2**64).astype(dtype)
    elif kind in "fc" and isinstance(value, int):
        value = float(value)
    return native.copy_as(value, ArrayType((), dtype, weak_type))


def identity(value: Any) -> Hashable:
    """A key that is valid while `value` lives. Arrays on the same storage have the same."""
    return native.storage_key(value) if type(value) is ArrayImpl else id(value)


def snapshot_of(array: ArrayImpl) -> ArrayImpl:
    """The same contents in an array that the user cannot delete or donate."""
    return native.alias(array, array.aval, array._placement)
