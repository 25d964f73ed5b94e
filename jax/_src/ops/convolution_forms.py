"""Simpler, transposed and unshared convolutions, and the shapes of their results."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jax._src import ops
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.ops.convolution import (
    ConvDimensionNumbers,
    ConvGeneralDilatedDimensionNumbers,
    conv_dimension_numbers,
    conv_general_dilated,
)
from jax._src.ops.precision import PrecisionLike
from jax._src.ops.sliding import Sliding, as_sliding
from jax._src.types import shapes
from jax._src.types.dtypes import DTypeLike
from jax._src.types.shapes import Shape

Padding = str | Sequence[Sequence[int]]


def conv(
    lhs: ArrayLike,
    rhs: ArrayLike,
    window_strides: Sequence[int],
    padding: Padding,
    precision: PrecisionLike = None,
    preferred_element_type: DTypeLike | None = None,
) -> Array:
    """`conv_general_dilated` in the layouts ('NC...', 'OI...', 'NC...'), without dilation."""
    return conv_with_general_padding(
        lhs, rhs, window_strides, padding, None, None, precision, preferred_element_type
    )


def conv_with_general_padding(
    lhs: ArrayLike,
    rhs: ArrayLike,
    window_strides: Sequence[int],
    padding: Padding,
    lhs_dilation: Sequence[int] | None,
    rhs_dilation: Sequence[int] | None,
    precision: PrecisionLike = None,
    preferred_element_type: DTypeLike | None = None,
) -> Array:
    """`conv_general_dilated` in the layouts ('NC...', 'OI...', 'NC...')."""
    return conv_general_dilated(
        lhs,
        rhs,
        window_strides,
        padding,
        lhs_dilation,
        rhs_dilation,
        precision=precision,
        preferred_element_type=preferred_element_type,
    )


def _transposed_sliding(
    window: Shape, strides: Sequence[int], padding: Padding, dilation: Any, is_consistent: bool
) -> Sliding:
    if isinstance(padding, str) and padding not in ("SAME", "VALID"):
        raise ValueError(f"conv_transpose takes the padding 'SAME' or 'VALID', got {padding!r}.")
    sliding = as_sliding("conv_transpose", window, window, None, padding, strides, dilation)

    def amounts(span: int, stride: int, given: Sequence[int]) -> tuple[int, ...]:
        if not isinstance(padding, str):
            return tuple(span - 1 - amount if is_consistent else amount for amount in given)
        if padding == "VALID":
            return span - 1, max(span, stride) - 1
        total = span + stride - 2
        low = span - 1 if stride >= span else (total + 1) // 2
        return low, total - low

    pads = tuple(map(amounts, sliding.spans, sliding.base_dilation, sliding.padding))
    return sliding._replace(padding=pads)


def conv_transpose(
    lhs: ArrayLike,
    rhs: ArrayLike,
    strides: Sequence[int],
    padding: Padding,
    rhs_dilation: Sequence[int] | None = None,
    dimension_numbers: ConvGeneralDilatedDimensionNumbers = None,
    transpose_kernel: bool = False,
    precision: PrecisionLike = None,
    preferred_element_type: DTypeLike | None = None,
    use_consistent_padding: bool = False,
) -> Array:
    """Convolves an input that is spread out by `strides`, which undoes a convolution's shrinking.

    Args:
      lhs: the input, by default of shape `[batch, *spatial, features]`.
      rhs: the kernel, by default of shape `[*window, input features, output features]`.
      strides: the factor by which each spatial axis grows.
      padding: 'SAME' or 'VALID' is that of the convolution to undo. Amounts pad the spread input.
      rhs_dilation: the spacing to which the kernel is spread.
      dimension_numbers: the layouts, as for `conv_general_dilated`. The default is
        `("N...C", "...IO", "N...C")`.
      transpose_kernel: flips the kernel, and swaps its inputs and outputs. The result is then the
        gradient of the convolution with `rhs`.
      precision: how exactly an accelerator multiplies: a `Precision` or its name, or a pair of
        them. The CPU is always exact.
      preferred_element_type: the dtype of the result, by default that of the operands.
      use_consistent_padding: takes amounts, too, as those of the convolution to undo.

    Returns:
      An array that by default has the shape `[batch, *spatial, output features]`.

    Examples:
      >>> x, kernel = jnp.array([1, 2, 3]).reshape(1, 3, 1), jnp.ones((2, 1, 1), int)
      >>> jax.lax.conv_transpose(x, kernel, (2,), "VALID").ravel()
      Array([1, 1, 2, 2, 3, 3], dtype=int32)
    """
    x, kernel = as_array(lhs), as_array(rhs)
    if dimension_numbers is None:
        last = x.ndim - 1
        image = (0, last, *range(1, last))
        dimension_numbers = ConvDimensionNumbers(image, (last, last - 1, *range(last - 1)), image)
    numbers = conv_dimension_numbers(x.shape, kernel.shape, dimension_numbers)
    outputs, inputs, *spatial = numbers.rhs_spec
    window = shapes.take(kernel.shape, spatial)
    sliding = _transposed_sliding(window, strides, padding, rhs_dilation, use_consistent_padding)
    if transpose_kernel:
        kernel = ops.rev(kernel, spatial)
        numbers = numbers._replace(rhs_spec=(inputs, outputs, *spatial))
    return conv_general_dilated(
        x,
        kernel,
        sliding.window_strides,
        sliding.padding,
        sliding.base_dilation,
        sliding.window_dilation,
        numbers,
        precision=precision,
        preferred_element_type=preferred_element_type,
    )


def conv_general_dilated_patches(
    lhs: ArrayLike,
    filter_shape: Sequence[int],
    window_strides: Sequence[int],
    padding: Padding,
    lhs_dilation: Sequence[int] | None = None,
    rhs_dilation: Sequence[int] | None = None,
    dimension_numbers: ConvGeneralDilatedDimensionNumbers = None,
    precision: PrecisionLike = None,
    preferred_element_type: DTypeLike | None = None,
) -> Array:
    """The windows that a convolution would see, as features: all taps of the first, and so on.

    Elements are copied, so they are exact at any `precision`.
    """
    x = as_array(lhs)
    lhs_spec, _, out_spec = conv_dimension_numbers(
        x.shape, (1, 1, *filter_shape), dimension_numbers
    )
    x = ops.transpose(x, lhs_spec)
    steps = window_strides, padding, lhs_dilation, rhs_dilation
    sliding = as_sliding("conv_general_dilated_patches", x.shape[2:], filter_shape, *steps)
    patches = sliding.with_axis(0).with_axis(0).patches(x, ops.constant(x, 0))
    patches = ops.collapse(ops.move_axis(patches, 0, 2), 1, 3)
    if preferred_element_type is not None:
        patches = ops.convert_element_type(patches, preferred_element_type)
    return ops.transpose(patches, shapes.inverse_permutation(out_spec))


def conv_general_dilated_local(
    lhs: ArrayLike,
    rhs: ArrayLike,
    window_strides: Sequence[int],
    padding: Padding,
    filter_shape: Sequence[int],
    lhs_dilation: Sequence[int] | None = None,
    rhs_dilation: Sequence[int] | None = None,
    dimension_numbers: ConvGeneralDilatedDimensionNumbers = None,
    precision: PrecisionLike = None,
) -> Array:
    """A convolution with other weights at each position.

    The spatial axes of `rhs` run over those positions, and its inputs over the features of
    `conv_general_dilated_patches`.
    """
    x, weights = as_array(lhs), as_array(rhs)
    numbers = conv_dimension_numbers(x.shape, weights.shape, dimension_numbers)
    _, rhs_spec, out_spec = numbers
    patches = conv_general_dilated_patches(
        x, filter_shape, window_strides, padding, lhs_dilation, rhs_dilation, numbers
    )
    axes = (out_spec[1:2], rhs_spec[1:2]), (out_spec[2:], rhs_spec[2:])
    result = ops.dot_general(patches, weights, axes, precision)
    return ops.transpose(result, shapes.inverse_permutation((*out_spec[2:], *out_spec[:2])))


def conv_shape_tuple(
    lhs_shape: Sequence[int],
    rhs_shape: Sequence[int],
    strides: Sequence[int],
    pads: Padding,
    batch_group_count: int = 1,
) -> Shape:
    """The shape of what `conv` gives."""
    extents = ops.reduce_window_shape_tuple(lhs_shape[2:], rhs_shape[2:], strides, pads)
    return (lhs_shape[0] // batch_group_count, rhs_shape[0], *extents)


def conv_general_shape_tuple(
    lhs_shape: Sequence[int],
    rhs_shape: Sequence[int],
    window_strides: Sequence[int],
    padding: Padding,
    dimension_numbers: ConvGeneralDilatedDimensionNumbers,
) -> Shape:
    """The shape of what `conv_general_dilated` gives without dilation."""
    lhs_spec, rhs_spec, out_spec = conv_dimension_numbers(lhs_shape, rhs_shape, dimension_numbers)
    x, kernel = shapes.take(lhs_shape, lhs_spec), shapes.take(rhs_shape, rhs_spec)
    shape = conv_shape_tuple(x, kernel, window_strides, padding)
    return shapes.take(shape, shapes.inverse_permutation(out_spec))


def conv_transpose_shape_tuple(
    lhs_shape: Sequence[int],
    rhs_shape: Sequence[int],
    window_strides: Sequence[int],
    padding: Padding,
    dimension_numbers: ConvGeneralDilatedDimensionNumbers,
) -> Shape:
    """The shape of what `conv_transpose` gives."""
    lhs_spec, rhs_spec, out_spec = conv_dimension_numbers(lhs_shape, rhs_shape, dimension_numbers)
    x, kernel = shapes.take(lhs_shape, lhs_spec), shapes.take(rhs_shape, rhs_spec)
    sliding = _transposed_sliding(kernel[2:], window_strides, padding, None, False)
    shape = (x[0], kernel[0], *sliding.result_shape(x[2:]))
    return shapes.take(shape, shapes.inverse_permutation(out_spec))
