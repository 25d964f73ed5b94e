"""Resampling of images. Pixel `i` covers the interval from `i` to `i + 1`."""

from __future__ import annotations

import enum
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import creation, indexing, ufuncs
from jax._src.numpy.operands import inexact, operand
from jax._src.numpy.ufuncs import where
from jax._src.options import config
from jax._src.types import dtypes, shapes
from jax._src.types.dimensions import is_symbolic_dim, max_dim
from jax._src.types.shapes import Axes, Dim, Shape


class ResizeMethod(enum.Enum):
    """How the pixels around a point are weighted.

    CUBIC is Keys' kernel with a = -0.5. CUBIC_PYTORCH is the same with antialiasing, and without it
    has a = -0.75 and repeats the edges. AREA weights pixels by how much of them a new one covers.
    """

    NEAREST = 0
    LINEAR = 1
    LANCZOS3 = 2
    LANCZOS5 = 3
    CUBIC = 4
    CUBIC_PYTORCH = 5
    AREA = 6

    @staticmethod
    def from_string(s: str) -> ResizeMethod:
        if s not in _NAMES:
            raise ValueError(f"Unknown resize method {s!r}. There are {', '.join(_NAMES)}.")
        return _NAMES[s]


_NAMES = (
    {method.name.lower().replace("_", "-"): method for method in ResizeMethod}
    | dict.fromkeys(["bilinear", "trilinear", "triangle"], ResizeMethod.LINEAR)
    | dict.fromkeys(["bicubic", "tricubic"], ResizeMethod.CUBIC)
    | {"bicubic-pytorch": ResizeMethod.CUBIC_PYTORCH}
)


def _cubic(a: float, x: Array) -> Array:
    """Keys, "Cubic convolution interpolation for digital image processing" (1981)."""
    near = ((a + 2) * x - (a + 3)) * x * x + 1
    return where(x < 1, near, where(x < 2, a * (x - 1) * (x - 2) ** 2, 0))


def _lanczos(radius: int, x: Array) -> Array:
    return where(x < radius, ufuncs.sinc(x) * ufuncs.sinc(x / radius), 0)


# Weights by distance.
_KERNELS: dict[ResizeMethod, Callable[[Array], Array]] = {
    ResizeMethod.LINEAR: lambda x: ufuncs.maximum(1 - x, 0),
    ResizeMethod.LANCZOS3: functools.partial(_lanczos, 3),
    ResizeMethod.LANCZOS5: functools.partial(_lanczos, 5),
    ResizeMethod.CUBIC: functools.partial(_cubic, -0.5),
    ResizeMethod.CUBIC_PYTORCH: functools.partial(_cubic, -0.5),
}


def _weights(
    old: int, new: int, scale: Array, translation: Array, method: ResizeMethod, antialias: bool
) -> Array:
    """The [old, new] matrix that resamples one axis."""
    pixels = ops.broadcasted_iota(scale.dtype, (old, 1), 0)
    points = (ops.broadcasted_iota(scale.dtype, (1, new), 1) + 0.5 - translation) / scale - 0.5
    if method == ResizeMethod.CUBIC_PYTORCH and not antialias:
        taps = [ops.floor(points) + offset for offset in (-1, 0, 1, 2)]
        terms = [
            where(ufuncs.clip(tap, 0, old - 1) == pixels, _cubic(-0.75, abs(points - tap)), 0)
            for tap in taps
        ]
        return functools.reduce(ops.add, terms)
    width = 1 / abs(scale)
    if method == ResizeMethod.AREA:
        start = ufuncs.maximum(points - pixels - width / 2, -0.5)
        weights = ufuncs.maximum(ufuncs.minimum(points - pixels + width / 2, 0.5) - start, 0)
    else:
        reach = ufuncs.maximum(width, 1) if antialias else 1
        weights = _KERNELS[method](abs(points - pixels) / reach)
    total = weights.sum(0, keepdims=True)
    is_inside = (points >= -0.5) & (points <= old - 0.5) & (total != 0)
    return where(is_inside, weights / where(is_inside, total, 1), 0)


@composite
def _resample(
    image: Array,
    scale: Array,
    translation: Array,
    *,
    shape: Shape,
    axes: Axes,
    method: ResizeMethod,
    antialias: bool,
    precision: Any,
) -> Array:
    x = ops.convert(image, dtypes.accumulator(image.dtype))
    growth = {
        axis: 1 if is_symbolic_dim(old) or is_symbolic_dim(new) else new / max(old, 1)
        for axis, (old, new) in enumerate(zip(image.shape, shape, strict=True))
    }
    # Shrinking first leaves the least work for the other axes.
    for i, axis in sorted(enumerate(axes), key=lambda pair: growth[pair[1]]):
        weights = _weights(x.shape[axis], shape[axis], scale[i], translation[i], method, antialias)
        x = ops.dot_general(
            x, ops.convert(weights, x.dtype), (((axis,), (0,)), ((), ())), precision=precision
        )
        x = ops.move_axis(x, x.ndim - 1, axis)
    return ops.convert(x, image.dtype)


def _nearest_pixels(old: Dim, new: Dim) -> Any:
    """For the centre of each new pixel, the old one that it lies in."""
    if not (is_symbolic_dim(old) or is_symbolic_dim(new)):
        return (2 * np.arange(new) + 1) * old // max(2 * new, 1)
    with config.enable_x64(True):  # The product may not fit in 32 bits.
        centres = (2 * ops.iota(dtypes.int64, new) + 1) * old // max_dim(2 * new, 1)
        return ops.convert(centres, dtypes.int32)


def _checked(function: str, image: Array, shape: Any, method: Any) -> tuple[Shape, ResizeMethod]:
    wanted = shapes.as_shape(shape)
    if len(wanted) != image.ndim or any(extent < 0 for extent in wanted):
        raise ValueError(
            f"{function} needs a shape with a nonnegative extent for each axis of the image, got "
            f"{wanted} for {image.shape}."
        )
    image.aval.update(wanted)  # Refuses a shape that is too large, before any work.
    return wanted, method if isinstance(method, ResizeMethod) else ResizeMethod.from_string(method)


def _position_dtype(image: Array) -> Any:
    return dtypes.accumulator(dtypes.to_real(image.dtype))


def scale_and_translate(
    image: ArrayLike,
    shape: Sequence[int],
    spatial_dims: Sequence[int],
    scale: ArrayLike,
    translation: ArrayLike,
    method: str | ResizeMethod,
    antialias: bool = True,
    precision: Any = ops.Precision.HIGHEST,
) -> Array:
    """Zooms and shifts an image, so that each point `x` of it lies at `x * scale + translation`.

    The result is differentiable with respect to `scale` and `translation`, which may be traced.

    Args:
      image: the array to resample.
      shape: the static shape of the result, with a length for every axis.
      spatial_dims: the axes to zoom and shift.
      scale: a factor for each of those axes.
      translation: a shift for each of them, in pixels of the result.
      method: as for `resize`, but it cannot be "nearest".
      antialias: whether to widen the kernel when shrinking, so that every pixel contributes.
      precision: how exactly an accelerator computes the weighted sums. See `jax.lax.Precision`.

    Returns:
      An array of `shape`. Pixels whose centre comes from outside the image are zero.

    Examples:
      >>> row, one = jnp.array([1.0, 2.0, 3.0]), jnp.ones(1)
      >>> jax.image.scale_and_translate(row, (3,), (0,), one, one, "linear")
      Array([0., 1., 2.], dtype=float32)
    """
    x = inexact("scale_and_translate", image)
    shape, method = _checked("scale_and_translate", x, shape, method)
    if method == ResizeMethod.NEAREST:
        raise ValueError("scale_and_translate does not support the method 'nearest'.")
    axes = shapes.as_axes(spatial_dims, x.ndim)
    scales, shifts = (creation.asarray(v, _position_dtype(x)) for v in (scale, translation))
    if not scales.shape == shifts.shape == (len(axes),):
        raise ValueError(
            f"scale_and_translate needs a scale and a translation for each of {len(axes)} axes, "
            f"got shapes {scales.shape} and {shifts.shape}."
        )
    if shapes.without(shape, axes) != shapes.without(x.shape, axes):
        raise ValueError(
            f"scale_and_translate changes only the axes {axes}, so it cannot turn the shape "
            f"{x.shape} into {shape}."
        )
    options = {"method": method, "antialias": bool(antialias), "precision": precision}
    return _resample(x, scales, shifts, shape=shape, axes=axes, **options)


def resize(
    image: ArrayLike,
    shape: Sequence[int],
    method: str | ResizeMethod,
    antialias: bool = True,
    precision: Any = ops.Precision.HIGHEST,
) -> Array:
    """Resamples an image, or any other array, to a new shape.

    Pixels count as squares, so the outer edges of the old and the new image line up, and not the
    centres of their corner pixels.

    Args:
      image: the array to resample.
      shape: the static shape of the result. It has a length for every axis, batch and channels
        included.
      method: "nearest", which keeps the dtype, "linear", "cubic", "lanczos3", "lanczos5", "area",
        "cubic-pytorch", or a `ResizeMethod`.
      antialias: whether to widen the kernel when shrinking, so that every pixel contributes.
      precision: how exactly an accelerator computes the weighted sums. See `jax.lax.Precision`.

    Returns:
      An array of `shape`. Integers become floats, except with "nearest".

    Examples:
      >>> jax.image.resize(jnp.array([0, 4]), (4,), "linear")
      Array([0., 1., 3., 4.], dtype=float32)
      >>> jax.image.resize(jnp.array([[1, 2]]), (2, 4), "nearest")
      Array([[1, 1, 2, 2],
             [1, 1, 2, 2]], dtype=int32)
    """
    x = operand("resize", image)
    shape, method = _checked("resize", x, shape, method)
    axes = tuple(axis for axis in range(x.ndim) if shape[axis] != x.shape[axis])
    if x.size == 0 and math.prod(shape) > 0:
        raise ValueError(f"resize cannot make the shape {shape} from an empty image, {x.shape}.")
    if method == ResizeMethod.NEAREST:
        for axis in axes:
            x = indexing.take(x, _nearest_pixels(x.shape[axis], shape[axis]), axis, mode="clip")
        return x
    x = inexact("resize", x)
    ratios = [max_dim(shape[axis], 1) / max_dim(x.shape[axis], 1) for axis in axes]
    scales: Any = (np.array if all(type(r) is float for r in ratios) else creation.array)(ratios)
    return scale_and_translate(x, shape, axes, scales, 0 * scales, method, antialias, precision)
