"""Long products with vectors, as calls of jaxlib/cpu/sums_of_products.cc.

The kernel reads its operands where they lie. XLA would copy them to cut them into blocks.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from jax._src.base import cpu_kernels
from jax._src.ops import casting
from jax._src.ops.long_products import LONGEST_CHAIN
from jax._src.ops.products import DimensionNumbers, roles, working_dtype
from jax._src.stablehlo.builder import Value
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType


class Call(NamedTuple):
    order: slice
    """Picks the operands so that the vectors come second."""
    axis: int
    """The contracted axis of the operand that then comes first."""


def kernel_call(
    x: ArrayType,
    y: ArrayType,
    *,
    dimension_numbers: DimensionNumbers,
    preferred_element_type: Any,
    **_: Any,
) -> Call | None:
    """One operand has a vector for each of a leading batch, or both have the same vectors."""
    left, right = roles(dimension_numbers, x.ndim, y.ndim)
    dtype = x.dtype if preferred_element_type is None else preferred_element_type
    if working_dtype(x.dtype, dtype) != dtypes.float32 or len(left.contracting) != 1:
        return None
    if x.shape[left.contracting[0]] <= LONGEST_CHAIN or 0 in (x.size, y.size):
        return None
    if left == right and not left.free and list(left.batch) == sorted(left.batch):
        return Call(slice(None), left.contracting[0])
    if left.batch == right.batch == tuple(range(len(left.batch))):
        if math.prod(shapes.take(y.shape, right.free)) == 1:
            return Call(slice(None), left.contracting[0])
        if math.prod(shapes.take(x.shape, left.free)) == 1:
            return Call(slice(None, None, -1), right.contracting[0])
    return None


def applies(x: ArrayType, y: ArrayType, **params: Any) -> bool:
    return kernel_call(x, y, **params) is not None


def lower(out: Any, x: Value, y: Value, **params: Any) -> Value:
    """`out` is a `Lowering`, which counts the kernels' work."""
    call = kernel_call(x.type, y.type, **params)
    assert call is not None
    result, operands = out.result_type, [casting.cast(out, z, dtypes.float32) for z in (x, y)]
    out.result_types = [result.update(dtype=dtypes.float32)]
    out.kernel_flops += 2 * max(x.type.size, y.type.size)
    (product,) = cpu_kernels.lower(out, "long_dot", operands[call.order], [call.axis])
    return casting.cast(out, product, result.dtype)
