"""Samples of half precision or less are drawn in float32, and rounded once, here.

Their own few bits would give only some hundred different samples, with short tails and wrong means.
"""

from __future__ import annotations

import math

import numpy as np

from jax._src import ops
from jax._src.core.values import Array
from jax._src.eager.composite import composite
from jax._src.numpy.ufuncs import clip, where
from jax._src.types import dtypes
from jax._src.types.dtypes import DType


def rounded(x: Array, dtype: DType) -> Array:
    """The nearest values of `dtype`. A finite sample stays finite, however far in a tail."""
    if x.dtype == dtype or dtype == dtypes.bfloat16 or dtypes.kind(dtype) == "c":
        return ops.convert(x, dtype)
    return _saturated(x, dtype=dtype)


@composite
def _saturated(x: Array, *, dtype: DType) -> Array:
    largest = float(dtypes.finfo(dtype).max)
    finite = clip(x, -largest, largest)
    has_infinity = np.isinf(np.float32(math.inf).astype(dtype))
    return ops.convert(where(abs(x) == math.inf, x, finite) if has_infinity else finite, dtype)


def rounded_between(
    x: Array, low: Array, high: Array, dtype: DType, *, includes_low: bool = False
) -> Array:
    """The nearest values of `dtype` that lie strictly between the bounds, or are `low` if included.

    That holds for the bounds both as they are and as `dtype` rounds them.
    """
    start, end = rounded(low, dtype), rounded(high, dtype)
    largest = float(dtypes.finfo(dtype).max)
    last = ops.convert(ops.nextafter(end, ops.constant(end, -largest)), x.dtype)
    if includes_low and dtype == x.dtype:
        return ops.max(ops.min(x, last), low)
    first = ops.convert(ops.nextafter(start, ops.constant(start, largest)), x.dtype)
    if not includes_low:
        return ops.convert(ops.min(ops.max(x, first), last), dtype)
    start, end = ops.convert(start, x.dtype), ops.convert(end, x.dtype)
    first = where((start >= low) | (start >= end), start, first)
    return ops.convert(ops.max(ops.min(x, last), first), dtype)
