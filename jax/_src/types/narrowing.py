"""Finding the 64-bit values that 32 bits cannot hold."""

from __future__ import annotations

from typing import Any

import numpy as np
from _javelin import native

from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.dtypes import DType

WIDE_INTEGERS = {dtypes.int64: dtypes.int32, dtypes.uint64: dtypes.uint32}
"""The 64-bit integer dtypes, and what each is narrowed to."""


def is_wide_integer(value: Any) -> bool:
    """Whether it is a NumPy array or scalar of 64-bit integers."""
    is_numpy = isinstance(value, np.ndarray | np.generic)
    return is_numpy and value.dtype.kind in "iu" and value.dtype.itemsize == 8


def narrowed_integers(value: Any) -> native.ArrayImpl:
    """NumPy's 64-bit integers in 32 bits. Raises OverflowError if one does not fit."""
    return native.copy_as(
        value, ArrayType(value.shape, WIDE_INTEGERS[dtypes.as_dtype(value.dtype)])
    )


def require_finite(value: Any, dtype: DType) -> None:
    """Raises if `dtype` is the narrowed dtype of a host float that would become infinite in it."""
    if not dtypes.is_inexact(dtype):
        return
    wide = np.asarray(value)
    is_narrowed = wide.dtype.kind in "fc" and wide.dtype.itemsize > 4 and wide.dtype != dtype
    if not is_narrowed or dtypes.narrowed(dtypes.as_dtype(wide.dtype)) != dtype:
        return
    with np.errstate(all="ignore"):
        narrow = wide.astype(dtype)
    if (lost := np.isfinite(wide) & ~np.isfinite(narrow)).any():
        place = tuple(map(int, np.unravel_index(lost.argmax(), lost.shape)))
        raise OverflowError(
            f"The {wide.dtype} value {wide[place]}{f' at index {list(place)}' if place else ''} "
            f"does not survive narrowing to {dtype}, where it would be {narrow[place]}. Set "
            "jax_enable_x64, or bring it into range first."
        )
