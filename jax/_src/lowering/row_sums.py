"""Scatters that add many whole rows, as calls of jaxlib/cpu/scatter.cc."""

from __future__ import annotations

import math
from typing import Any

from jax._src.base import cpu_kernels
from jax._src.lowering.reductions import KERNEL_DTYPES
from jax._src.ops.indices import ScatterDimensionNumbers
from jax._src.ops.long_products import LONGEST_CHAIN
from jax._src.stablehlo.builder import Builder, Value
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType

_FEWEST_UPDATES = 1 << 14
# To keep a long sum from drifting, a table is copied that is up to so many times the updates' size.
_LARGEST_TABLE = 16


def applies(
    x: ArrayType,
    indices: ArrayType,
    updates: ArrayType,
    *,
    dimension_numbers: ScatterDimensionNumbers,
    unique_indices: bool,
) -> bool:
    """The kernel copies the table, so XLA, which works in place, is left the few updates."""
    batch = indices.shape[:-1]
    rows = ScatterDimensionNumbers(tuple(range(len(batch), updates.ndim)), (0,), (0,))
    may_drift = (
        x.dtype == dtypes.float32 and not unique_indices and math.prod(batch) > LONGEST_CHAIN
    )
    return (
        dimension_numbers == rows
        and updates.shape == (*batch, *x.shape[1:])
        and updates.size
        >= (x.size // _LARGEST_TABLE if may_drift else max(_FEWEST_UPDATES, x.size))
        and x.size > 0
        and x.dtype.name in KERNEL_DTYPES
        and indices.dtype in (dtypes.int32, dtypes.int64)
    )


def lower(out: Builder, *operands: Value, **_: Any) -> Value:
    return cpu_kernels.lower(out, "add_to_rows", operands)[0]
