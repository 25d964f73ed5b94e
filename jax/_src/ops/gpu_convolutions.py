"""Rewrites the convolutions that accelerators' libraries lack.

cuDNN and MIOpen convolve real floats, along one to three spatial axes.
"""

from __future__ import annotations

import functools
import math
from typing import Any

from jax._src import ops
from jax._src.core.values import Array
from jax._src.ops.convolution_kernels import sliding_of
from jax._src.ops.products import working_dtype
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType

_SPATIAL_RANKS = (1, 2, 3)


def applies(x: ArrayType, kernel: ArrayType, **params: Any) -> bool:
    result = ops.conv_general_dilated_p.infer(x, kernel, **params)
    is_supported = dtypes.kind(result.dtype) == "f" and x.ndim - 2 in _SPATIAL_RANKS
    return not is_supported and 0 not in (x.size, kernel.size, result.size)


def rewritten(x: Array, kernel: Array, **params: Any) -> Array:
    result = ops.conv_general_dilated_p.infer(x.aval, kernel.aval, **params)
    dtype = working_dtype(x.dtype, result.dtype)
    form = _by_parts if dtypes.kind(dtype) == "c" else _by_patches
    operands = ops.convert(x, dtype), ops.convert(kernel, dtype)
    return ops.convert(form(*operands, params), result.dtype, result.weak_type)


def _by_parts(x: Array, kernel: Array, params: dict[str, Any]) -> Array:
    """Four real convolutions. Three would do, but would lose the digits of a small part."""
    convolve = functools.partial(
        ops.conv_general_dilated_p.bind, **params | {"preferred_element_type": None}
    )
    (a, b), (c, d) = ((ops.real(z), ops.imag(z)) for z in (x, kernel))
    return ops.make_complex(
        ops.sub(convolve(a, c), convolve(b, d)), ops.add(convolve(a, d), convolve(b, c))
    )


def _by_patches(x: Array, kernel: Array, params: dict[str, Any]) -> Array:
    """For each group, the product of all windows with the kernel."""
    lhs_spec, rhs_spec, out_spec = params["dimension_numbers"]
    sliding = sliding_of(kernel.aval, params).with_axis(0).with_axis(0)
    patches = sliding.patches(ops.transpose(x, lhs_spec), ops.constant(x, 0))
    taps, batch, features, *counts = patches.shape
    groups = params["feature_group_count"] * params["batch_group_count"]
    if params["batch_group_count"] > 1:
        group_axis, shape = 1, (taps, groups, batch // groups, features)
    else:
        group_axis, shape = 2, (taps, batch, groups, features // groups)
    kernel, outputs = ops.transpose(kernel, rhs_spec), kernel.shape[rhs_spec[0]]
    weights = ops.reshape(kernel, (groups, outputs // groups, shape[3], taps))
    # The axes are the group, its outputs, the batch and the positions.
    sums = ops.dot_general(
        weights,
        ops.reshape(patches, (*shape, math.prod(counts))),
        (((3, 2), (0, 3)), ((0,), (group_axis,))),
        params["precision"],
    )
    sums = ops.reshape(sums, (outputs, sums.shape[2], *counts))
    return ops.transpose(ops.move_axis(sums, 0, 1), shapes.inverse_permutation(out_spec))
