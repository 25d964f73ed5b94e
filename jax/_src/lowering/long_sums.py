"""Convolutions, window sums and scatters with so many terms that the CPU takes them in float64.

XLA and NumPy add those terms one after another. In float32 that drifts, and stalls at 2 ** 24.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.primitive import Primitive
from jax._src.core.values import Array
from jax._src.ops.families import widened
from jax._src.ops.long_products import LONGEST_CHAIN
from jax._src.ops.pooling import reduce_window_sum_p
from jax._src.ops.scattering import scatter_add_p, scatter_sub_p
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.dimensions import is_known_below
from jax._src.types.dtypes import DType

# Real convolutions along up to three axes have kernels that add many short runs of terms. They are
# far quicker than XLA's loop for float64, so they are kept for as long as they are accurate.
_MOST_TILED_AXES = 3
_LONGEST_WITH_ONE_OUTPUT, _LONGEST_WITH_MORE = 1 << 18, 1 << 21


def _sums_in_float32(dtype: DType) -> bool:
    return dtypes.to_real(dtypes.working(dtype)) == dtypes.float32


def _convolution_is_long(x: ArrayType, kernel: ArrayType, *, eager: bool, **params: Any) -> bool:
    outputs = kernel.shape[params["dimension_numbers"].rhs_spec[0]]
    if dtypes.kind(x.dtype) == "c" or not 0 < x.ndim - 2 <= _MOST_TILED_AXES:
        longest = LONGEST_CHAIN
    elif outputs == params["feature_group_count"] * params["batch_group_count"]:
        longest = LONGEST_CHAIN if eager else _LONGEST_WITH_ONE_OUTPUT
    else:
        longest = _LONGEST_WITH_MORE
    return is_known_below(longest * outputs, kernel.size)


def _window_is_long(x: ArrayType, *, eager: bool, **params: Any) -> bool:
    """The eager rule widens by itself."""
    return not eager and is_known_below(LONGEST_CHAIN, math.prod(params["window_dimensions"]))


def _scatter_is_long(x: ArrayType, indices: ArrayType, updates: ArrayType, **params: Any) -> bool:
    """The table is converted too, so it must not be much larger than the updates."""
    return (
        not params["unique_indices"]
        and is_known_below(LONGEST_CHAIN, math.prod(indices.shape[:-1]))
        and is_known_below(x.size, 4 * updates.size)
    )


_IS_LONG: dict[Primitive, Callable[..., bool]] = {
    ops.conv_general_dilated_p: _convolution_is_long,
    reduce_window_sum_p: _window_is_long,
    scatter_add_p: _scatter_is_long,
    scatter_sub_p: _scatter_is_long,
}
PRIMITIVES = tuple(_IS_LONG)


def applies(primitive: Primitive, *types: ArrayType, eager: bool = False, **params: Any) -> bool:
    if primitive not in _IS_LONG or not _IS_LONG[primitive](*types, eager=eager, **params):
        return False
    return _sums_in_float32(types[0].dtype) and _sums_in_float32(
        primitive.infer(*types, **params).dtype
    )


def _wide_form(dtype: DType, params: dict[str, Any]) -> tuple[DType, dict[str, Any]]:
    """The dtype and the parameters with which to compute a result of `dtype`."""
    plain = {"preferred_element_type": None} if "preferred_element_type" in params else {}
    return np.result_type(dtypes.working(dtype), np.float64), params | plain


def rewritten(primitive: Primitive, *operands: Array, **params: Any) -> Array:
    result = primitive.infer(*[x.aval for x in operands], **params)
    wide, params = _wide_form(result.dtype, params)
    terms = [ops.convert(x, wide) if dtypes.is_inexact(x.dtype) else x for x in operands]
    return ops.convert(primitive.bind(*terms, **params), result.dtype, result.weak_type)


def run(primitive: Primitive, dtype: DType, *operands: np.ndarray, **params: Any) -> np.ndarray:
    """Stands in for the eager rule, whose result has `dtype`."""
    wide, params = _wide_form(dtype, params)
    terms = [widened(x).astype(wide) if dtypes.is_inexact(x.dtype) else x for x in operands]
    return primitive.eager(*terms, **params).astype(dtypes.working(dtype)).astype(dtype, copy=False)
