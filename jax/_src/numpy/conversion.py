"""Turning whatever holds numbers, such as nested lists and buffers, into an array."""

from __future__ import annotations

from numbers import Number
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.arrays import dlpack
from jax._src.core.trace import Tracer
from jax._src.core.values import Array, as_array
from jax._src.numpy import manipulation
from jax._src.numpy.operands import stands_for_array
from jax._src.ops.conversion import convert_as_requested
from jax._src.options import config
from jax._src.pytrees import tree
from jax._src.types import dtypes, narrowing, promotion
from jax._src.types.dtypes import DType


def from_object(a: Any, dtype: DType | None) -> Array:
    """`dtype` is the one that the user has asked for, and is not yet narrowed."""
    if isinstance(a, list | tuple):
        return _from_nested(a, dtype)
    if type(a) is int and dtype is not None and dtypes.is_integer(dtype):
        a = np.asarray(a, dtype)  # Refuses what does not fit.
    elif not isinstance(a, Array) and type(a) not in dtypes.PYTHON_KINDS:
        a = array_behind(a, dtype)
    return as_array(a) if dtype is None else convert_as_requested(a, dtype)


def array_behind(a: Any, dtype: DType | None = None) -> Any:
    """An array or a Python number, for anything that can stand for one.

    Other numbers, such as fractions, need the `dtype` that they are to become.
    """
    if a is None:
        raise ValueError("None is not a valid value for jnp.array.")
    if stands_for_array(a):
        return as_array(a)
    if isinstance(a, int | float | complex) and not isinstance(a, np.generic):
        return np.asarray(a).item()  # Perhaps of a subclass, as an IntEnum is.
    if isinstance(a, np.ndarray) and hasattr(a, "_mask") and np.ma.is_masked(a):
        raise TypeError("An array cannot hold a mask. Replace what is masked with `a.filled()`.")
    if hasattr(a, "__cuda_array_interface__"):
        values, device = dlpack.from_cuda_array_interface(a.__cuda_array_interface__)
        return ops.moved(from_object(values, dtype), device)
    a = np.asarray(a)
    if dtype is not None and a.dtype.char in "OgG" and all(isinstance(x, Number) for x in a.flat):
        return a.astype(dtype)
    if a.dtype.kind in "OSUTMm":
        raise TypeError(
            f"An array holds only booleans and numbers, got the dtype {a.dtype}. Convert the "
            "values to numbers first, for example with `np.asarray(values, dtype=float)`."
        )
    return a


def _is_element(node: Any) -> bool:
    """Also what is a pytree without being a sequence. `array_behind` refuses None."""
    return type(node) is float or node is None or hasattr(node, "__jax_array__")


def _from_nested(items: Any, dtype: DType | None) -> Array:
    leaves, structure = tree.flatten(items, _is_element)
    # Long lists of Python numbers are common, and one of each type is enough to find the dtype.
    numbers = {type(leaf): leaf for leaf in leaves if type(leaf) in dtypes.PYTHON_KINDS}
    arrays = {id(leaf): array_behind(leaf, dtype) for leaf in leaves if type(leaf) not in numbers}
    if is_inferred := dtype is None:
        parts = [*numbers.values(), *arrays.values()]
        dtype = _inferred_dtype(parts)
    if isinstance(dtype, dtypes.ExtendedDType) or any(
        isinstance(x, Tracer) or getattr(x, "committed", False) for x in arrays.values()
    ):
        return manipulation.stack([from_object(item, dtype) for item in items])
    if arrays:
        items = structure.unflatten(
            _as_numpy(arrays[id(leaf)]) if id(leaf) in arrays else leaf for leaf in leaves
        )
    if not dtypes.is_integer(dtype):  # Integers stay wide, and are checked as they are narrowed.
        dtype = dtypes.kept(dtype)
    if is_inferred and config.current().checked:
        narrowing.require_finite(items, dtype)
    with np.errstate(over="ignore"):
        values = np.array(items, dtype)
    is_wide = dtypes.is_kept_on_request(dtype) and (not is_inferred or _has_dtype(parts, dtype))
    return ops.convert(values, dtype) if is_wide else as_array(values)


def _has_dtype(parts: list[Any], dtype: DType) -> bool:
    return any(isinstance(x, Array) and x.dtype is dtype for x in parts)


def _inferred_dtype(parts: list[Any]) -> DType:
    """For integers that are narrowed to 32 bits, it is the dtype of 64 bits."""
    dtype = promotion.result_type(*parts) if parts else dtypes.default("f")
    if config.current().enable_x64 or dtype not in (dtypes.int32, dtypes.uint32):
        return dtype
    if dtype == dtypes.uint32:
        return dtypes.uint64
    for x in filter(narrowing.is_wide_integer, parts):
        if x.dtype.kind == "u":  # It might wrap around even in int64.
            narrowing.narrowed_integers(x)
    return dtypes.int64


def _as_numpy(x: Any) -> np.ndarray:
    array = np.asarray(x)
    return array.view(np.uint8) != 0 if array.dtype == dtypes.bool_ else array
