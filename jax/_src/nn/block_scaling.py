"""Products of matrices that are stored as narrow floats, with a scale for each block of a row.

The formats are those of the OCP Microscaling specification and NVIDIA's NVFP4. Their rounding is
reproduced, and the products themselves are computed in float32.
"""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np

from jax._src import ops
from jax._src.api.custom_derivatives import custom_vjp
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import ufuncs
from jax._src.numpy.operands import operand
from jax._src.types import dtypes, shapes
from jax._src.types.dtypes import DType, DTypeLike

_ROWS_BY_ROWS = (((2,), (2,)), ((0,), (0,)))


@dataclasses.dataclass
class BlockScaleConfig:
    """How one operand of `scaled_dot_general` is rounded."""

    mode: str
    block_size: int
    data_type: DTypeLike
    scale_type: DTypeLike
    global_scale: Array | None
    infer_only: bool


def get_scaled_dot_general_config(mode: str, global_scale: Array | None = None) -> BlockScaleConfig:
    """The format "mxfp8" or "nvfp4". The latter's block scales are relative to `global_scale`."""
    if mode == "mxfp8":
        return BlockScaleConfig(
            mode, 32, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e8m0fnu, None, False
        )
    if mode == "nvfp4":
        scale = ops.convert(1.0, dtypes.float32) if global_scale is None else global_scale
        return BlockScaleConfig(
            mode, 16, ml_dtypes.float4_e2m1fn, ml_dtypes.float8_e4m3fn, scale, False
        )
    raise ValueError(f"Unsupported mode {mode!r}. The formats are 'mxfp8' and 'nvfp4'.")


def scaled_matmul(
    lhs: Array,
    rhs: Array,
    lhs_scales: Array,
    rhs_scales: Array,
    preferred_element_type: DTypeLike = np.float32,
) -> Array:
    """`einsum("bmk,bnk->bmn", lhs, rhs)`, after each block along `k` is multiplied by its scale.

    The scales have the shape of their operand, with the number of blocks in place of `k`.
    """
    x, y, x_scales, y_scales = (
        operand("scaled_matmul", value) for value in (lhs, rhs, lhs_scales, rhs_scales)
    )
    given = [value.shape for value in (x, y, x_scales, y_scales)]
    if any(len(shape) != 3 for shape in given) or x.shape[::2] != y.shape[::2]:
        raise ValueError(
            f"scaled_matmul needs operands [b, m, k] and [b, n, k] and scales of three axes, got "
            f"shapes {given}."
        )
    for values, scales in ((x, x_scales), (y, y_scales)):
        blocks = scales.shape[2]
        if values.shape[:2] != scales.shape[:2] or blocks == 0 or values.shape[2] % blocks:
            raise ValueError(
                f"scaled_matmul needs a scale for each of the equal blocks of each row, got scales "
                f"{scales.shape} for an operand {values.shape}."
            )
    dtype = dtypes.requested(preferred_element_type, "scaled_matmul")
    return _scaled_matmul(x, y, x_scales, y_scales, dtype=dtype)


def _in_blocks(x: Array, count: int) -> Array:
    return ops.reshape(x, (*x.shape[:2], count, x.shape[2] // max(count, 1)))


@composite
def _scaled_matmul(x: Array, y: Array, x_scales: Array, y_scales: Array, *, dtype: DType) -> Array:
    wide = dtypes.accumulator(dtype)

    def scaled(values: Array, scales: Array) -> Array:
        blocks = _in_blocks(ops.convert(values, wide), scales.shape[2])
        return ops.reshape(blocks * ops.expand_dims(ops.convert(scales, wide), [3]), values.shape)

    product = ops.dot_general(scaled(x, x_scales), scaled(y, y_scales), _ROWS_BY_ROWS)
    return ops.convert(product, dtype)


def _nearest(x: Array, dtype: DTypeLike) -> Array:
    """The closest value of a narrow format, still in float32."""
    limits = dtypes.finfo(dtype)
    x = ufuncs.clip(x, -float(limits.max), float(limits.max))
    step = _power_of_two(ufuncs.maximum(abs(x), float(limits.tiny))) * float(limits.eps)
    return ops.round(x / step, ops.RoundingMethod.TO_NEAREST_EVEN) * step


def _power_of_two(x: Array, upward: bool = False) -> Array:
    """Clears the mantissa. Adding all ones to it first carries, unless it is zero."""
    bits = ops.bitcast_convert_type(x, dtypes.int32) + upward * (2**23 - 1)
    return ops.bitcast_convert_type(bits >> 23 << 23, x.dtype)


def _rounded(x: Array, config: BlockScaleConfig) -> Array:
    """What is left of the rows of `x` after they are stored in a format."""
    length = x.shape[2]
    padding = -length % config.block_size
    padded = ops.pad(x, ops.constant(x, 0), [(0, 0, 0), (0, 0, 0), (0, padding, 0)])
    blocks = _in_blocks(padded, (length + padding) // config.block_size)
    largest = ops.abs(blocks).max(3, keepdims=True, initial=0)
    scales = largest / float(dtypes.finfo(config.data_type).max)
    if config.global_scale is None:
        scales = _power_of_two(scales, upward=True)
    else:
        overall = ops.reshape(ops.convert(config.global_scale, x.dtype), ())
        scales = _nearest(scales / overall, config.scale_type) * overall
    values = _nearest(blocks / ufuncs.where(scales == 0, 1, scales), config.data_type) * scales
    return ops.slice_in_dim(ops.reshape(values, padded.shape), 0, length, axis=2)


def _rounded_product(configs: Sequence[BlockScaleConfig], x: Array, y: Array) -> Array:
    return ops.dot_general(_rounded(x, configs[0]), _rounded(y, configs[1]), _ROWS_BY_ROWS)


def _cotangents(
    configs: Sequence[BlockScaleConfig], operands: tuple[Array, Array], cotangent: Array
) -> tuple[Array, Array]:
    flip = functools.partial(ops.transpose, permutation=(0, 2, 1))
    return (
        _rounded_product((configs[2], configs[1]), cotangent, flip(operands[1])),
        _rounded_product((configs[2], configs[0]), flip(cotangent), flip(operands[0])),
    )


_trainable_product = custom_vjp(_rounded_product, nondiff_argnums=(0,))
_trainable_product.defvjp(
    lambda configs, x, y: (_rounded_product(configs, x, y), (x, y)), _cotangents
)


def scaled_dot_general(
    lhs: ArrayLike,
    rhs: ArrayLike,
    dimension_numbers: Any,
    preferred_element_type: DTypeLike = np.float32,
    configs: Sequence[BlockScaleConfig] | None = None,
    implementation: str | None = None,
) -> Array:
    """`lax.dot_general` of operands that are first rounded to block-scaled formats.

    `configs` has three results of `get_scaled_dot_general_config`: for `lhs`, for `rhs`, and for
    the cotangent in the backward pass, whose products are rounded likewise. Without `configs`,
    nothing is rounded. `implementation` has no effect.
    """
    x, y = operand("scaled_dot_general", lhs), operand("scaled_dot_general", rhs)
    if configs is None:
        return ops.dot_general(
            x, y, dimension_numbers, preferred_element_type=preferred_element_type
        )
    if len(configs) != 3:
        raise ValueError(f"scaled_dot_general needs three configs, got {len(configs)}.")
    matrices, kept = [], []
    for array, contracted, batch in zip((x, y), *dimension_numbers, strict=True):
        groups = (batch, shapes.other_axes(array.ndim, contracted, batch), contracted)
        extents = [shapes.take(array.shape, group) for group in groups]
        ordered = ops.transpose(array, [axis for group in groups for axis in group])
        matrices.append(
            ops.reshape(ops.convert(ordered, dtypes.float32), [math.prod(e) for e in extents])
        )
        kept.append(extents)
    if kept[0][::2] != kept[1][::2]:
        raise TypeError(
            f"scaled_dot_general cannot pair the axes {dimension_numbers} of shapes {x.shape} and "
            f"{y.shape}."
        )
    product = _trainable_product(tuple(configs), *matrices)
    product = ops.reshape(product, (*kept[0][0], *kept[0][1], *kept[1][1]))
    return ops.convert(product, dtypes.requested(preferred_element_type, "scaled_dot_general"))
