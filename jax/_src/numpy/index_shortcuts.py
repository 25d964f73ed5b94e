"""Indexing concrete arrays with NumPy itself, which takes microseconds.

A shortcut declines, with None, wherever NumPy would raise or could differ: out of bounds, under a
trace, or where dtypes are promoted. So it never defines behaviour. Before any of them,
jaxlib/python/subscript.cc takes the smallest reads.
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from _javelin import native

from jax._src.core.values import Array, ArrayImpl
from jax._src.ops.long_products import LONGEST_CHAIN
from jax._src.options import config
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType

_BASIC = frozenset([int, slice, type(None), type(Ellipsis), np.int32, np.int64])
# NumPy would read a large uint64 as a negative index.
_INDEX_DTYPES = frozenset(map(np.dtype, ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4"]))
# The Python scalars that each dtype absorbs. Narrower floats would have to accumulate in float32.
_UPDATABLE = {
    np.dtype(name): scalars
    for names, scalars in [("f4 f8", (int, float)), ("i1 i2 i4 i8 u1 u2 u4 u8", (int,))]
    for name in names.split()
}
_UFUNCS = {
    "set": None,
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
}
# On single numbers, these are several times as quick as the ufuncs.
_OPERATORS: dict[Any, Any] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
}
_REFUSALS = (IndexError, TypeError, ValueError, OverflowError, MemoryError)
_NO_PARAMS: dict[str, Any] = {}


def _is_local(x: Any) -> bool:
    """Whether `x` is concrete and on the default device."""
    return type(x) is ArrayImpl and x._placement is None


# Beyond these, the general path has quicker ways than NumPy's.
_MOST_TAKEN, _MOST_SCATTERED = 1 << 19, 1 << 14


def _is_basic(index: Any) -> bool:
    return _BASIC.issuperset(map(type, index)) if type(index) is tuple else type(index) in _BASIC


def _advanced_index(index: Any) -> tuple[Any, ...] | None:
    """`index` with NumPy's arrays in the place of ours."""
    items = []
    for item in index if type(index) is tuple else (index,):
        if type(item) not in _BASIC:
            if not (type(item) is np.ndarray or _is_local(item)) or item.dtype not in _INDEX_DTYPES:
                return None
            item = item if type(item) is np.ndarray else native.view(item)
        items.append(item)
    return tuple(items)


def _takes_rows(index: Any) -> bool:
    """Whether it is one array of integers, for which `take` is several times as quick."""
    is_one_array = type(index) is tuple and len(index) == 1 and type(index[0]) is np.ndarray
    return is_one_array and index[0].dtype.kind != "b"


def try_read(x: Any, index: Any) -> Array | None:
    if not native.is_plainly_eager(x) or (aval := x.aval).dtype is dtypes.float0:
        return None
    if not _is_basic(index) and (index := _advanced_index(index)) is None:
        return None
    whole = native.view(x)
    if stored_axes := whole.ndim - aval.ndim:  # Those of a key's words.
        index = (*(index if type(index) is tuple else [index]), *[slice(None)] * stored_axes)
    try:
        part = whole.take(index[0], 0) if whole.ndim and _takes_rows(index) else whole[index]
    except _REFUSALS:
        return None
    result_type = ArrayType(
        part.shape[:-stored_axes] if stored_axes else part.shape, aval.dtype, aval.weak_type
    )
    if part.size == whole.size:  # As for `x[:, None]`, the memory may be shared.
        return native.run_kernel(lambda: part, (), _NO_PARAMS, result_type)
    return native.copy_as(part, result_type)


def try_take(x: Array, index: Array, axis: int) -> Array | None:
    """`take_along_axis`."""
    if not native.is_plainly_eager(x) or index.size > _MOST_TAKEN:
        return None
    lines = [
        index if i == axis else np.arange(extent).reshape((-1,) + (1,) * (x.ndim - i - 1))
        for i, extent in enumerate(x.shape)
    ]
    return try_read(x, tuple(lines))


def _count_updates(index: tuple[Any, ...], values: Any) -> int:
    """A lower bound. A mask may select few of its elements."""
    positions = [x for x in index if type(x) is np.ndarray and x.dtype.kind != "b"]
    return max([np.size(values), *[x.size for x in positions]])


def try_update(x: Any, index: Any, how: str, values: Any) -> Array | None:
    if (
        not native.is_plainly_eager(x)
        or how not in _UFUNCS
        or (dtype := x.aval.dtype) not in _UPDATABLE
    ):
        return None
    if dtype.itemsize == 8 and not config.current().enable_x64:
        return None
    if not (is_number := type(values) in _UPDATABLE[dtype]):
        if not (_is_local(values) and values.aval.dtype is dtype):
            return None
        values = native.view(values)
    if not (is_basic := _is_basic(index)) and (index := _advanced_index(index)) is None:
        return None
    ufunc = _UFUNCS[how]
    if ufunc is not None and not is_basic and _count_updates(index, values) > _MOST_SCATTERED:
        return None

    def kernel(old: np.ndarray) -> np.ndarray:
        new, updates = old.copy(), dtype.type(values) if is_number else values
        if ufunc is None:
            new[index] = updates
        elif is_basic:
            new[index] = _OPERATORS.get(ufunc, ufunc)(new[index], updates)
        else:
            terms = np.broadcast_to(updates, new[index].shape)
            if terms.size > LONGEST_CHAIN and dtype == dtypes.float32:
                raise OverflowError("So many terms may need a wider dtype.")
            ufunc.at(new, index, terms)
        return new

    try:
        return native.run_kernel(kernel, (x,), _NO_PARAMS, x.aval)
    except _REFUSALS:
        return None


def try_in_place(x: Any, index: Any, values: Any, adds: bool) -> bool:
    """Sets or adds to a part of `x`, which no one else may hold. `values` has the dtype of `x`."""
    if (
        not (native.is_plainly_eager(x) and _is_local(values))
        or (dtype := x.aval.dtype) not in _UPDATABLE
    ):
        return False
    if not (is_basic := _is_basic(index)) and (index := _advanced_index(index)) is None:
        return False
    whole, new = native.private_view(x), native.view(values)
    try:
        if not adds:
            whole[index] = new
            return True
        terms = np.broadcast_to(new, np.shape(whole[index]))
        if not is_basic and terms.size > LONGEST_CHAIN and dtype == dtypes.float32:
            return False
        with np.errstate(all="ignore"):
            if is_basic:
                whole[index] += terms
            else:
                np.add.at(whole, index, terms)
    except _REFUSALS:
        return False
    return True
