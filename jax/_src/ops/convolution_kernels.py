"""Convolutions in one or two dimensions, as calls of jaxlib/cpu/convolution.cc.

There is a kernel of its own for the gradient of the weights, whose window is the whole image, and
one that skips the zeros which a transposed convolution spreads its input with.
"""

from __future__ import annotations

import math
from typing import Any

from jax._src import ops
from jax._src.core.values import Array
from jax._src.host.cpu_kernels import KernelCall
from jax._src.ops.sliding import Sliding
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType

_FEWEST_FEATURES = 8
_LEAST_WORK = 1 << 20
# The kernel for the weights holds several copies of them.
_MOST_WEIGHTS = 1 << 20


def sliding_of(kernel: ArrayType, params: dict[str, Any]) -> Sliding:
    window = shapes.take(kernel.shape, params["dimension_numbers"].rhs_spec[2:])
    steps = (params[name] for name in ("window_strides", "padding", "lhs_dilation", "rhs_dilation"))
    return Sliding(window, *steps)


def is_plain_float(x: ArrayType, params: dict[str, Any]) -> bool:
    preferred = params["preferred_element_type"]
    return x.dtype in (dtypes.float32, dtypes.float64) and (
        preferred is None or preferred == x.dtype
    )


def _unknown(x: ArrayType, kernel: ArrayType, params: dict[str, Any]) -> str | None:
    """Which of the kernels' three arrays the result is, if one of them suits."""
    lhs_spec, rhs_spec, _ = params["dimension_numbers"]
    sliding = sliding_of(kernel, params)
    positions = math.prod(sliding.result_shape(shapes.take(x.shape, lhs_spec[2:])))
    batch, outputs, inputs = x.shape[lhs_spec[0]], *shapes.take(kernel.shape, rhs_spec[:2])
    if batch * positions * kernel.size < _LEAST_WORK or x.size == 0:
        return None
    if max(sliding.base_dilation) > 1:
        is_shared_out = batch > 1 and max(sliding.window_strides) == 1
        return "image" if is_shared_out and inputs >= _FEWEST_FEATURES else None
    if outputs < _FEWEST_FEATURES:
        return None
    if positions < math.prod(sliding.window_dimensions):
        return "weights" if batch * positions * outputs <= _MOST_WEIGHTS else None
    return "grid" if kernel.size <= _MOST_WEIGHTS else None


def call_for(x: ArrayType, kernel: ArrayType, **params: Any) -> KernelCall | None:
    """One that is along one axis must go through `as_planar` first."""
    is_ungrouped = params["feature_group_count"] == params["batch_group_count"] == 1
    if x.ndim not in (3, 4) or not is_ungrouped or not is_plain_float(x, params):
        return None
    if (unknown := _unknown(x, kernel, params)) is None:
        return None
    (n, c, *image), (o, i, *taps), (batch, features, *places) = params["dimension_numbers"]
    sliding, result = (
        sliding_of(kernel, params),
        ops.conv_general_dilated_p.infer(x, kernel, **params),
    )
    strides, dilation = sliding.window_strides, sliding.window_dilation
    pads = [low for low, _ in sliding.padding]
    orders = [(n, *image, c), (*taps, i, o), (batch, *places, features)]
    if unknown == "weights":
        orders = [(c, *image, n), (i, *taps, o), (*places, batch, features)]
        strides, dilation = dilation, strides
    elif unknown == "image":
        orders[1] = (*taps, o, i)
        strides, dilation = sliding.base_dilation, tuple(-d for d in dilation)
        pads = [-p for p in pads]
    name, flops = f"convolution_{unknown}", 2 * result.size * kernel.size // kernel.shape[o]
    options = [*strides, *dilation, *pads]
    return KernelCall(name, options, None, orders[:2], orders[2], flops, when_eager=False)


def as_planar(x: Array, kernel: Array, **params: Any) -> Array:
    """A convolution along one axis as one along two, of which the first has the extent 1."""
    for name in ("window_strides", "lhs_dilation", "rhs_dilation"):
        params[name] = (1, *params[name])
    params["padding"] = ((0, 0), *params["padding"])
    numbers = params["dimension_numbers"]
    params["dimension_numbers"] = numbers._make(
        (spec[0] + 1, spec[1] + 1, 0, spec[2] + 1) for spec in numbers
    )
    operands = (ops.expand_dims(z, [0]) for z in (x, kernel))
    return ops.squeeze(ops.conv_general_dilated_p.bind(*operands, **params), [0])


def is_better_swapped(x: ArrayType, kernel: ArrayType, params: dict[str, Any]) -> bool:
    """Whether it is the gradient of the weights of a transposed convolution, or like that."""
    sliding = sliding_of(kernel, params)
    others = (*sliding.window_strides, *sliding.window_dilation, params["feature_group_count"])
    if max(sliding.base_dilation, default=1) == 1 or max(*others, params["batch_group_count"]) > 1:
        return False
    image = shapes.take(x.shape, params["dimension_numbers"].lhs_spec[2:])
    positions = math.prod(sliding.result_shape(image))
    return x.size > 0 and 0 < positions < math.prod(sliding.window_dimensions)


def swapped(x: Array, kernel: Array, **params: Any) -> Array:
    """Slides the spread input over the kernel, which meets its positions in reverse order."""
    numbers, sliding = params["dimension_numbers"], sliding_of(kernel.aval, params)
    (batch, features, *places), image = numbers.out_spec, shapes.take(x.shape, numbers.lhs_spec[2:])
    counts = sliding.result_shape(image)
    params |= {
        "padding": tuple(
            (count - 1 - low, count - 1 - high)
            for count, (low, high) in zip(counts, sliding.padding, strict=True)
        ),
        "lhs_dilation": sliding.window_dilation,
        "rhs_dilation": sliding.base_dilation,
        "dimension_numbers": numbers._make(
            [numbers.rhs_spec, numbers.lhs_spec, (features, batch, *places)]
        ),
    }
    return ops.rev(ops.conv_general_dilated_p.bind(kernel, x, **params), places)
