"""The general convolution."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from jax._src import ops
from jax._src.core.primitive import Axis, Batched, Offers, Rule, Site, Tangent, usual
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.graph import casting
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.host.cpu_kernels import KernelCall
from jax._src.ops import convolution_kernels, gpu_convolutions, long_sums, precision as precisions
from jax._src.ops.families import check_same_dtype, widened
from jax._src.ops.long_products import LONGEST_CHAIN
from jax._src.ops.products import Bilinear, has_units_for, working_dtype
from jax._src.ops.sliding import Pads, Sliding, as_sliding
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.dimensions import as_dim
from jax._src.types.dtypes import DType, DTypeLike
from jax._src.types.shapes import Axes, Shape

# Windows are copied into rows of a matrix in blocks of about this many elements, which stay cached.
_BLOCK_ELEMENTS = 1 << 18
# NumPy's innermost loop is over the groups, so a few of them go better one by one.
_FEWEST_INTERLEAVED = 8
_FEWEST_ROWS = 32

# Real convolutions along up to three axes have kernels that add many short runs of terms. They are
# far quicker than the loop for float64, so they are kept for as long as they are accurate.
_MOST_TILED_AXES = 3
_LONGEST_WITH_ONE_OUTPUT, _LONGEST_WITH_MORE = 1 << 18, 1 << 21


class ConvDimensionNumbers(NamedTuple):
    """Where the axes of a convolution lie. The spatial axes follow the two that are named here.

    Attributes:
      lhs_spec: the batch and the features of the input.
      rhs_spec: the output features and the input features of the kernel.
      out_spec: the batch and the features of the result.
    """

    lhs_spec: Sequence[int]
    rhs_spec: Sequence[int]
    out_spec: Sequence[int]


ConvGeneralDilatedDimensionNumbers = tuple[str, str, str] | ConvDimensionNumbers | None


def conv_general_permutations(dimension_numbers: Sequence[str]) -> tuple[Axes, ...]:
    """The three fields of `ConvDimensionNumbers` for layouts such as ('NHWC', 'HWIO', 'NHWC')."""
    spatial = [letter for letter in dimension_numbers[1] if letter not in "OI"]
    orders = [[*named, *spatial] for named in ("NC", "OI", "NC")]
    pairs = list(zip(dimension_numbers, orders, strict=True))
    if any(
        sorted(layout) != sorted(set(order)) or len(layout) != len(order) for layout, order in pairs
    ):
        raise TypeError(
            "The layouts of a convolution need the letters NC, OI and NC, and the same other "
            f"letters, each once, got {dimension_numbers}."
        )
    return tuple(tuple(map(layout.index, order)) for layout, order in pairs)


def conv_dimension_numbers(
    lhs_shape: Sequence[int], rhs_shape: Sequence[int], dimension_numbers: Any
) -> ConvDimensionNumbers:
    """What three layouts stand for. None stands for ('NC...', 'OI...', 'NC...')."""
    every = list(range(len(lhs_shape)))
    if dimension_numbers is None:
        specs: Any = [every] * 3
    elif isinstance(dimension_numbers, ConvDimensionNumbers):
        specs = dimension_numbers
    elif len(dimension_numbers) == 3 and all(isinstance(x, str) for x in dimension_numbers):
        specs = conv_general_permutations(dimension_numbers)
    else:
        raise TypeError(
            "The dimension_numbers of a convolution must be three strings, ConvDimensionNumbers or "
            f"None, got {dimension_numbers!r}."
        )
    if not 2 <= len(every) == len(rhs_shape) or any(sorted(spec) != every for spec in specs):
        error = ValueError if isinstance(dimension_numbers, ConvDimensionNumbers) else TypeError
        raise error(
            "A convolution needs operands of one rank, at least 2, and dimension_numbers that name "
            f"each axis, got shapes {tuple(lhs_shape)} and {tuple(rhs_shape)} with "
            f"{dimension_numbers}."
        )
    return ConvDimensionNumbers(*map(shapes.integers, specs))


def conv_general_dilated(
    lhs: ArrayLike,
    rhs: ArrayLike,
    window_strides: Sequence[int],
    padding: str | Sequence[Sequence[int]],
    lhs_dilation: Sequence[int] | None = None,
    rhs_dilation: Sequence[int] | None = None,
    dimension_numbers: ConvGeneralDilatedDimensionNumbers = None,
    feature_group_count: int = 1,
    batch_group_count: int = 1,
    precision: precisions.PrecisionLike = None,
    preferred_element_type: DTypeLike | None = None,
    out_sharding: Any = None,
) -> Array:
    """Computes the convolution of a neural network, with any number of spatial axes.

    The kernel slides over the input without being flipped, so in signal processing this is a
    correlation, unlike `jnp.convolve`. All arguments but the two arrays must be static.

    Args:
      lhs: the input, by default of shape `[batch, features, *spatial]`.
      rhs: the kernel, by default of shape `[output features, input features, *window]`.
      window_strides: the step between windows, for each spatial axis.
      padding: "VALID" for none, "SAME" or "SAME_LOWER" for the zeros that give
        `ceil(extent / stride)` windows, or a pair `(before, after)` for each spatial axis.
      lhs_dilation: the spacing to which the input is spread, as in a transposed convolution.
      rhs_dilation: the spacing to which the kernel is spread, as in a dilated convolution.
      dimension_numbers: the layouts of the input, the kernel and the result, such as
        `("NHWC", "HWIO", "NHWC")`. N is the batch, C the features, I and O the kernel's input and
        output features, and other letters are spatial axes. See `conv_dimension_numbers`.
      feature_group_count: cuts the input and output features into groups that do not mix. A group
        for each input feature makes a depthwise convolution.
      batch_group_count: cuts the batch into groups, each with its own part of the output features.
      precision: how exactly an accelerator multiplies: a `Precision` or its name, or a pair of
        them. The CPU is always exact.
      preferred_element_type: the dtype of the result, by default that of the operands.
      out_sharding: how the result is sharded along explicit mesh axes.

    Returns:
      An array that by default has the shape `[batch, output features, *positions]`.

    Examples:
      >>> x, kernel = jnp.array([[[1, 2, 3, 4]]]), jnp.array([[[1, 10]]])
      >>> jax.lax.conv_general_dilated(x, kernel, (1,), "VALID")
      Array([[[21, 32, 43]]], dtype=int32)

      Eight images with their channels last, and 16 filters with a stride of 2:

      >>> images, filters = jnp.ones((8, 32, 32, 3)), jnp.ones((5, 5, 3, 16))
      >>> jax.lax.conv_general_dilated(
      ...     images, filters, (2, 2), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
      ... ).shape
      (8, 16, 16, 16)
    """
    x, kernel = as_array(lhs), as_array(rhs)
    check_same_dtype(conv_general_dilated_p, [x.aval, kernel.aval])
    numbers = conv_dimension_numbers(x.shape, kernel.shape, dimension_numbers)
    sliding = as_sliding(
        "conv_general_dilated",
        shapes.take(x.shape, numbers.lhs_spec[2:]),
        shapes.take(kernel.shape, numbers.rhs_spec[2:]),
        window_strides,
        padding,
        lhs_dilation,
        rhs_dilation,
    )
    if isinstance(padding, str) and any(step != 1 for step in sliding.base_dilation):
        raise ValueError(
            "String padding is ambiguous with lhs_dilation. Give amounts, or use conv_transpose."
        )
    result = conv_general_dilated_p.apply(
        x,
        kernel,
        precision,
        preferred_element_type,
        window_strides=sliding.window_strides,
        padding=sliding.padding,
        lhs_dilation=sliding.base_dilation,
        rhs_dilation=sliding.window_dilation,
        dimension_numbers=numbers,
        feature_group_count=as_dim(feature_group_count),
        batch_group_count=as_dim(batch_group_count),
    )
    return ops.placed(result, out_sharding)


class _Setup(NamedTuple):
    """The parameters of the primitive."""

    window_strides: Shape
    padding: Pads
    lhs_dilation: Shape
    rhs_dilation: Shape
    dimension_numbers: ConvDimensionNumbers
    feature_group_count: int
    batch_group_count: int
    precision: Any
    preferred_element_type: DType | None

    def sliding(self, kernel_shape: Shape) -> Sliding:
        window = shapes.take(kernel_shape, self.dimension_numbers.rhs_spec[2:])
        return Sliding(window, *self[:4])

    def bind(self, x: Array, kernel: Array, **changes: Any) -> Array:
        return conv_general_dilated_p.bind(x, kernel, **self._asdict() | changes)


def _fold(x: Array, source: int, target: int, is_major: bool = True) -> Array:
    """Merges an axis into another. `target` counts the axes that remain."""
    return ops.collapse(ops.move_axis(x, source, target + (not is_major)), target, target + 2)


def _regroup(x: Array, source: int, target: int, groups: int) -> Array:
    """Moves the groups that one axis is cut into to another axis."""
    if groups == 1:
        return x
    shape = (*x.shape[:source], groups, x.shape[source] // groups, *x.shape[source + 1 :])
    return _fold(ops.reshape(x, shape), source, target)


def _swapped(spec: Sequence[int]) -> Axes:
    return (spec[1], spec[0], *spec[2:])


def _correlate(x: np.ndarray, kernel: np.ndarray, sliding: Sliding, counts: Shape) -> np.ndarray:
    """[batch, *padded, group, input] with [group, *taps, input, output].

    The result is [batch, *counts, group, output].
    """
    groups, *taps, inputs, outputs = kernel.shape
    if inputs == outputs == 1 and 1 < groups < _FEWEST_INTERLEAVED:
        each = [(x[..., [i], :].copy(), kernel[[i]]) for i in range(groups)]
        return np.concatenate([_correlate(*pair, sliding, counts) for pair in each], -2)
    spatial = x.strides[1:-2]
    windows = np.lib.stride_tricks.as_strided(
        x,
        (groups, len(x), *counts, *taps, inputs),
        (
            x.strides[-2],
            x.strides[0],
            *map(operator.mul, spatial, sliding.window_strides),
            *map(operator.mul, spatial, sliding.window_dilation),
            x.strides[-1],
        ),
    )
    rank = len(counts)
    if inputs == outputs == 1:
        # Rows would be copied for one use each.
        places, within = list(range(1, rank + 2)), list(range(rank + 2, 2 * rank + 2))
        weights = np.asfortranarray(kernel[..., 0, 0])
        sums = np.einsum(
            windows[..., 0], [0, *places, *within], weights, [0, *within], [*places, 0]
        )
        return sums[..., None]
    matrices = kernel.reshape(groups, -1, outputs)
    result = np.empty((groups, len(x), *counts, outputs), x.dtype)
    for block in _blocks((len(x), *counts), groups * matrices.shape[1]):
        rows = windows[(slice(None), *block)].reshape(groups, -1, matrices.shape[1])
        np.matmul(rows, matrices, out=result[(slice(None), *block)].reshape(groups, -1, outputs))
    return np.moveaxis(result, 0, -2)


def _blocks(shape: Shape, weight: int) -> Iterator[tuple[Any, ...]]:
    """Indices of consecutive parts of an array, each of whose elements costs `weight`."""
    step = max(_BLOCK_ELEMENTS // weight, _FEWEST_ROWS) // math.prod(shape[1:])
    for start in range(0, shape[0], step or 1):
        if step:
            yield (slice(start, start + step),)
        else:
            yield from ((start, *rest) for rest in _blocks(shape[1:], weight))


class Convolution(Bilinear):
    defaults = usual(out_sharding=None)
    with_options = staticmethod(conv_general_dilated)
    quick_eagerly = True

    def infer(self, x: ArrayType, kernel: ArrayType, **params: Any) -> ArrayType:
        setup = _Setup(**params)
        lhs_spec, rhs_spec, out_spec = setup.dimension_numbers
        batch, features, *extents = shapes.take(x.shape, lhs_spec)
        outputs, inputs = shapes.take(kernel.shape, rhs_spec[:2])
        groups = setup.feature_group_count, setup.batch_group_count
        if (
            1 not in groups
            or math.prod(groups) < 1
            or features != inputs * groups[0]
            or outputs % math.prod(groups)
            or batch % groups[1]
        ):
            raise ValueError(
                f"{self} got a batch of {batch} with {features} features, and a kernel from "
                f"{inputs} features to {outputs}, with feature_group_count={groups[0]} and "
                f"batch_group_count={groups[1]}. The features must be the kernel's inputs times "
                "the feature groups, the groups must divide what they cut, and one count must be 1."
            )
        sliding = setup.sliding(kernel.shape)
        if any(extent < 0 for extent in sliding.padded_shape(tuple(extents))):
            raise ValueError(f"{self} cannot crop {setup.padding} from the extents {extents}.")
        shape = (batch // groups[1], outputs, *sliding.result_shape(tuple(extents)))
        shape = shapes.take(shape, shapes.inverse_permutation(out_spec))
        return self.result_type(x, kernel, shape, setup.preferred_element_type)

    def eager(self, x: np.ndarray, kernel: np.ndarray, **params: Any) -> np.ndarray:
        setup = _Setup(**params)
        result = self.infer(*[ArrayType(y.shape, y.dtype) for y in (x, kernel)], **params)
        if 0 in (x.size, kernel.size, result.size):
            return np.zeros(result.shape, result.dtype)
        lhs_spec, rhs_spec, out_spec = setup.dimension_numbers
        sliding, dtype = setup.sliding(kernel.shape), working_dtype(x.dtype, result.dtype)
        x, kernel = (widened(y).astype(dtype, copy=False) for y in (x, kernel))
        groups = setup.feature_group_count * setup.batch_group_count
        x = x.transpose(lhs_spec[0], *lhs_spec[2:], lhs_spec[1])
        if setup.batch_group_count > 1:
            x = np.moveaxis(x.reshape(groups, -1, *x.shape[1:]), 0, -2)
        else:
            x = x.reshape(*x.shape[:-1], groups, -1)
        x = sliding.with_axis(0).with_axis(x.ndim).with_axis(x.ndim).pad_numpy(x, 0)
        kernel = kernel.transpose(rhs_spec[0], *rhs_spec[2:], rhs_spec[1])
        kernel = np.moveaxis(kernel.reshape(groups, -1, *kernel.shape[1:]), 1, -1)
        sums = _correlate(
            np.ascontiguousarray(x), kernel, sliding, shapes.take(result.shape, out_spec[2:])
        )
        order = shapes.inverse_permutation((out_spec[0], *out_spec[2:], out_spec[1]))
        return sums.reshape(*sums.shape[:-2], -1).transpose(order).astype(result.dtype, copy=False)

    def transpose(self, cotangent: Array, x: Any, kernel: Any, **params: Any) -> list[Tangent]:
        linear, known = self.linear_and_known(x, kernel)
        if 0 in (cotangent.size, linear.aval.size, known.size):
            return [None, None]
        setup = _Setup(**params)._replace(preferred_element_type=None)
        known = ops.convert(known, cotangent.dtype, known.weak_type)
        rule = self._to_input if linear is x else self._to_kernel
        result = self.as_cotangent(rule(cotangent, linear.aval.shape, known, setup), linear)
        return [result, None] if linear is x else [None, result]

    def _to_input(self, cotangent: Array, shape: Shape, kernel: Array, setup: _Setup) -> Array:
        lhs_spec, rhs_spec, out_spec = setup.dimension_numbers
        groups = setup.feature_group_count * setup.batch_group_count
        result = setup.bind(
            cotangent,
            ops.rev(_regroup(kernel, rhs_spec[0], rhs_spec[1], groups), rhs_spec[2:]),
            window_strides=setup.lhs_dilation,
            padding=setup.sliding(kernel.shape).reverse_padding(shapes.take(shape, lhs_spec[2:])),
            lhs_dilation=setup.window_strides,
            dimension_numbers=ConvDimensionNumbers(out_spec, _swapped(rhs_spec), lhs_spec),
            feature_group_count=groups,
            batch_group_count=1,
        )
        return _regroup(result, lhs_spec[1], lhs_spec[0], setup.batch_group_count)

    def _to_kernel(self, cotangent: Array, shape: Shape, x: Array, setup: _Setup) -> Array:
        lhs_spec, rhs_spec, out_spec = map(_swapped, setup.dimension_numbers)
        sliding = setup.sliding(shape)
        padded = sliding.padded_shape(shapes.take(x.shape, lhs_spec[2:]))
        rows = zip(setup.padding, padded, sliding.spans, setup.window_strides, strict=True)
        return setup.bind(
            x,
            cotangent,
            window_strides=setup.rhs_dilation,
            # What no window reached is cropped.
            padding=tuple(
                (low, high - (n - span) % stride) for (low, high), n, span, stride in rows
            ),
            rhs_dilation=setup.window_strides,
            dimension_numbers=ConvDimensionNumbers(lhs_spec, out_spec, rhs_spec),
            feature_group_count=setup.batch_group_count,
            batch_group_count=setup.feature_group_count,
        )

    def batch(self, axis: Axis, x: Batched, kernel: Batched, **params: Any) -> Batched:
        setup = _Setup(**params)
        lhs_spec, rhs_spec, out_spec = setup.dimension_numbers
        single = self.infer(*[y.value.aval.without_axis(y.dim) for y in (x, kernel)], **params)
        if axis.size == 0:
            return Batched(ops.filled(single.with_axis(0, 0), 0), 0)
        # The mapped axis goes within any groups, unless it makes more of them.
        if kernel.dim is None:
            assert x.dim is not None
            dim, is_major = out_spec[0], setup.batch_group_count == 1
            result = setup.bind(_fold(x.value, x.dim, lhs_spec[0], is_major), kernel.value)
        elif x.dim is None:
            dim, is_major = out_spec[1], setup.feature_group_count == setup.batch_group_count
            result = setup.bind(x.value, _fold(kernel.value, kernel.dim, rhs_spec[0], is_major))
        else:
            dim, is_major, by_batch = out_spec[1], True, setup.batch_group_count > 1
            count = "batch_group_count" if by_batch else "feature_group_count"
            result = setup.bind(
                _fold(x.value, x.dim, lhs_spec[not by_batch]),
                _fold(kernel.value, kernel.dim, rhs_spec[0]),
                **{count: params[count] * axis.size},
            )
        dim += not is_major
        return Batched(ops.reshape(result, single.with_axis(dim, axis.size).shape), dim)

    def sharding_offers(
        self, result: ArrayType, x: ArrayType, y: ArrayType, /, **params: Any
    ) -> Offers:
        x_axes, y_axes, axes = params["dimension_numbers"]
        cuts = shapes.take(x.spec_axes, x_axes)
        return zip(axes, shapes.replaced(cuts, 1, y.spec_axes[y_axes[0]]), strict=True)

    def lower(self, out: Builder, result: ArrayType, x: Node, kernel: Node, **params: Any) -> Node:
        if 0 in (x.type.size, kernel.type.size, result.size):
            return out.full(0, result)
        dtype = working_dtype(x.dtype, result.dtype)
        dtype = dtypes.int32 if dtype == dtypes.bool_ else dtype
        if x.dtype == result.dtype and has_units_for(out, x.dtype):
            dtype = x.dtype
        operands = [casting.cast(out, z, dtype) for z in (x, kernel)]
        del params["preferred_element_type"]
        value = out.op("convolution", *operands, type=result.update(dtype=dtype), **params)
        return casting.cast(out, value, result.dtype)

    def native_kernel(self, x: ArrayType, kernel: ArrayType, **params: Any) -> KernelCall | None:
        return convolution_kernels.call_for(x, kernel, **params)

    def decomposition(
        self, site: Site, x: ArrayType, kernel: ArrayType, **params: Any
    ) -> Rule | None:
        if site.platform not in ("cpu", "portable"):
            return (
                gpu_convolutions.rewritten
                if gpu_convolutions.applies(x, kernel, **params)
                else None
            )
        outputs = kernel.shape[params["dimension_numbers"].rhs_spec[0]]
        if dtypes.kind(x.dtype) == "c" or not 0 < x.ndim - 2 <= _MOST_TILED_AXES:
            longest = LONGEST_CHAIN
        elif outputs == params["feature_group_count"] * params["batch_group_count"]:
            longest = _LONGEST_WITH_ONE_OUTPUT if site.is_compiled else LONGEST_CHAIN
        else:
            longest = _LONGEST_WITH_MORE
        given = x.dtype, params["preferred_element_type"] or x.dtype
        if all(long_sums.drifts(site, dtype, kernel.size, longest * outputs) for dtype in given):
            return long_sums.in_float64(self)
        if site != Site("cpu", True, site.in_loop):
            return None
        if convolution_kernels.is_better_swapped(x, kernel, params):
            return convolution_kernels.swapped
        is_called = self.native_kernel(x, kernel, **params)
        return convolution_kernels.as_planar if is_called and x.ndim == 3 else None


conv_general_dilated_p = Convolution("conv_general_dilated")
