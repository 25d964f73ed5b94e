"""Functions that make the first values of a network's parameters."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol, runtime_checkable

from jax._src import ops
from jax._src.base import source
from jax._src.core.values import Array, ArrayLike
from jax._src.numpy import creation
from jax._src.random import continuous, gaussian, keys, matrices
from jax._src.random.rounding import rounded, rounded_between
from jax._src.random.sampling import ranked
from jax._src.types import dtypes, shapes
from jax._src.types.dtypes import DType, DTypeLike
from jax._src.types.shapes import Shape

AxisOrAxes = int | Sequence[int]

# The deviations of the standard real and complex normal distributions, within a radius of 2.
_TRUNCATED_DEVIATION = 0.87962566103423978
_TRUNCATED_COMPLEX_DEVIATION = 0.95311164380491208


@runtime_checkable
class Initializer(Protocol):
    """What the functions here return: it makes an array of a shape and a dtype from a key."""

    def __call__(
        self,
        key: Array,
        shape: Sequence[int],
        dtype: DTypeLike | None = None,
        out_sharding: Any = None,
    ) -> Array: ...


def _initializer(make: Callable[[Array, Shape, DType], Array], default: DTypeLike) -> Initializer:
    def init(
        key: Array,
        shape: Sequence[int],
        dtype: DTypeLike | None = default,
        out_sharding: Any = None,
    ) -> Array:
        dtype = dtypes.default("f") if dtype is None else dtypes.requested(dtype, "an initializer")
        return ops.placed(make(key, shapes.as_shape(shape), dtype), out_sharding)

    return source.api_boundary(init)


def _scaled(
    samples: Array,
    scale: ArrayLike,
    dtype: DType,
    bounds: tuple[ArrayLike, ArrayLike] | None = None,
) -> Array:
    """Rounds wide `samples` times `scale` once, to values within `bounds` times `scale`."""
    factor = creation.asarray(scale, samples.dtype)
    x = samples * factor
    if bounds is None or x.dtype == dtype or dtypes.kind(dtype) == "c":
        return rounded(x, dtype)
    a, b = (ranked(creation.asarray(bound, x.dtype) * factor, x.ndim) for bound in bounds)
    return rounded_between(x, ops.min(a, b), ops.max(a, b), dtype, includes_low=True)


def zeros(
    key: Array, shape: Sequence[int], dtype: DTypeLike | None = None, out_sharding: Any = None
) -> Array:
    """Initializes an array with zeros. It is itself an initializer, so pass it without calling it.

    Args:
      key: a random key, which is ignored.
      shape: the shape of the array.
      dtype: the dtype of the array. The default is float32, or float64 with x64.
      out_sharding: how the result is sharded along explicit mesh axes.

    Returns:
      An array of zeros.

    Examples:
      >>> jax.nn.initializers.zeros(jax.random.key(0), (3,))
      Array([0., 0., 0.], dtype=float32)
    """
    return constant(0)(key, shape, dtype, out_sharding)


def ones(
    key: Array, shape: Sequence[int], dtype: DTypeLike | None = None, out_sharding: Any = None
) -> Array:
    """Initializes an array with ones. It is itself an initializer, so pass it without calling it.

    Args:
      key: a random key, which is ignored.
      shape: the shape of the array.
      dtype: the dtype of the array. The default is float32, or float64 with x64.
      out_sharding: how the result is sharded along explicit mesh axes.

    Returns:
      An array of ones.

    Examples:
      >>> jax.nn.initializers.ones(jax.random.key(0), (3,), "bfloat16")
      Array([1, 1, 1], dtype=bfloat16)
    """
    return constant(1)(key, shape, dtype, out_sharding)


def constant(value: ArrayLike, dtype: DTypeLike | None = None) -> Initializer:
    """Makes an initializer that fills an array with a given value.

    Args:
      value: a scalar, or an array that broadcasts to the shape.
      dtype: the dtype that the initializer gives when it is not told one.

    Returns:
      A function `init(key, shape, dtype)`, which ignores the key.

    Examples:
      >>> jax.nn.initializers.constant(7)(jax.random.key(0), (2,))
      Array([7., 7.], dtype=float32)
    """
    return _initializer(lambda _, shape, dtype: creation.full(shape, value, dtype), dtype)


def uniform(scale: ArrayLike = 1e-2, dtype: DTypeLike | None = None) -> Initializer:
    """Makes an initializer that draws uniformly from 0 up to `scale`.

    Args:
      scale: the upper bound. The lower is 0, and not `-scale`.
      dtype: the dtype that the initializer gives when it is not told one.

    Returns:
      A function `init(key, shape, dtype)`.

    Examples:
      >>> weights = jax.nn.initializers.uniform(4.0)(jax.random.key(0), (100, 100))
      >>> print(weights.min().round(), weights.max().round())
      0.0 4.0
    """

    def make(key: Array, shape: Shape, dtype: DType) -> Array:
        return _scaled(
            continuous.uniform(key, shape, dtypes.accumulator(dtype)), scale, dtype, (0, 1)
        )

    return _initializer(make, dtype)


def normal(stddev: ArrayLike = 1e-2, dtype: DTypeLike | None = None) -> Initializer:
    """Makes an initializer that draws normal samples with mean 0.

    Args:
      stddev: their standard deviation, whatever the shape is.
      dtype: the dtype that the initializer gives when it is not told one.

    Returns:
      A function `init(key, shape, dtype)`.

    Examples:
      >>> embeddings = jax.nn.initializers.normal(0.02)(jax.random.key(0), (1000, 64))
      >>> print(embeddings.std().round(3))
      0.02
    """

    def make(key: Array, shape: Shape, dtype: DType) -> Array:
        return _scaled(gaussian.normal(key, shape, dtypes.accumulator(dtype)), stddev, dtype)

    return _initializer(make, dtype)


def truncated_normal(
    stddev: ArrayLike = 1e-2,
    dtype: DTypeLike | None = None,
    lower: ArrayLike = -2.0,
    upper: ArrayLike = 2.0,
) -> Initializer:
    """Makes an initializer that draws normal samples without their tails.

    The truncation leaves a standard deviation below `stddev`. `variance_scaling` makes up for that,
    and this does not.

    Args:
      stddev: the standard deviation before truncation.
      dtype: the dtype that the initializer gives when it is not told one.
      lower: the lower bound, in units of `stddev`.
      upper: the upper bound, in units of `stddev`.

    Returns:
      A function `init(key, shape, dtype)`.

    Examples:
      >>> weights = jax.nn.initializers.truncated_normal(1.0)(jax.random.key(0), (300, 300))
      >>> print(weights.max().round(1), weights.std().round(2))
      2.0 0.88
    """

    def make(key: Array, shape: Shape, dtype: DType) -> Array:
        samples = gaussian.truncated_normal(key, lower, upper, shape, dtypes.accumulator(dtype))
        return _scaled(samples, stddev, dtype, (lower, upper))

    return _initializer(make, dtype)


def _fans(
    shape: Shape, in_axis: AxisOrAxes, out_axis: AxisOrAxes, batch_axis: AxisOrAxes
) -> tuple[float, float]:
    """The inputs that reach one output, and the outputs that one input reaches."""
    if len(shape) <= 1 and in_axis == -2:
        raise ValueError(
            f"Can't compute input and output sizes of a weight of shape {shape} with the default "
            "in_axis. Give it two axes or more, or name its axes."
        )
    inputs, outputs, batch = (
        math.prod(shapes.take(shape, shapes.as_axes(axes, len(shape))))
        for axes in (in_axis, out_axis, batch_axis)
    )
    if math.prod(shape) == 0:
        return 1, 1
    return math.prod(shape) / (outputs * batch), math.prod(shape) / (inputs * batch)


def _in_disk(key: Array, shape: Shape, dtype: DType, square: Callable[[Array], Array]) -> Array:
    """Complex samples at a uniform angle. `square` maps a uniform number to the squared radius."""
    radial, angular = (continuous.uniform(k, shape, dtypes.to_real(dtype)) for k in keys.split(key))
    radius, angle = ops.sqrt(square(radial)), 2 * math.pi * angular
    return ops.make_complex(radius * ops.cos(angle), radius * ops.sin(angle))


def _unit_uniform(key: Array, shape: Shape, dtype: DType) -> tuple[Array, float]:
    if dtypes.kind(dtype) == "c":
        return _in_disk(key, shape, dtype, lambda u: 2 * u), 1
    return continuous.uniform(key, shape, dtype, -1.0), math.sqrt(1 / 3)


def _unit_truncated(key: Array, shape: Shape, dtype: DType) -> tuple[Array, float]:
    if dtypes.kind(dtype) == "c":
        samples = _in_disk(key, shape, dtype, lambda u: -ops.log1p(math.expm1(-4) * u))
        return samples, _TRUNCATED_COMPLEX_DEVIATION
    return gaussian.truncated_normal(key, -2, 2, shape, dtype), _TRUNCATED_DEVIATION


# Each gives samples, and their deviation.
_DISTRIBUTIONS: dict[str, Callable[[Array, Shape, DType], tuple[Array, float]]] = {
    "uniform": _unit_uniform,
    "normal": lambda key, shape, dtype: (gaussian.normal(key, shape, dtype), 1),
    "truncated_normal": _unit_truncated,
}
_BOUNDS = {"uniform": (-1, 1), "truncated_normal": (-2, 2)}
_MODES: dict[str, Callable[[float, float], float]] = {
    "fan_in": lambda fan_in, _: fan_in,
    "fan_out": lambda _, fan_out: fan_out,
    "fan_avg": lambda fan_in, fan_out: (fan_in + fan_out) / 2,
    "fan_geo_avg": lambda fan_in, fan_out: math.sqrt(fan_in * fan_out),
}


def variance_scaling(
    scale: ArrayLike,
    mode: str,
    distribution: str,
    in_axis: AxisOrAxes = -2,
    out_axis: AxisOrAxes = -1,
    batch_axis: AxisOrAxes = (),
    dtype: DTypeLike | None = None,
) -> Initializer:
    """Makes an initializer whose variance shrinks as a layer gets wider.

    It draws real or complex samples with mean 0 and variance `scale / n`, which keeps activations
    from growing or fading through the layers. The Glorot, He and LeCun initializers are special
    cases.

    Args:
      scale: the variance before it is divided by `n`.
      mode: what `n` counts. "fan_in" is the inputs of a unit, "fan_out" its outputs, and "fan_avg"
        and "fan_geo_avg" their arithmetic and geometric means.
      distribution: "normal", "truncated_normal" or "uniform".
      in_axis: the axis, or axes, of the input features.
      out_axis: the axis, or axes, of the output features.
      batch_axis: axes of independent weights. All that remain are a convolution's window.
      dtype: the dtype that the initializer gives when it is not told one.

    Returns:
      A function `init(key, shape, dtype)`.

    Examples:
      >>> init = jax.nn.initializers.variance_scaling(4.0, "fan_in", "normal")
      >>> print(init(jax.random.key(0), (100, 300)).std().round(2))  # sqrt(4 / 100)
      0.2
    """
    for name, value, known in (
        ("mode", mode, _MODES),
        ("distribution", distribution, _DISTRIBUTIONS),
    ):
        if value not in known:
            raise ValueError(
                f"Invalid {name} for variance_scaling: {value!r}. It takes {', '.join(known)}."
            )

    def make(key: Array, shape: Shape, dtype: DType) -> Array:
        count = _MODES[mode](*_fans(shape, in_axis, out_axis, batch_axis))
        samples, deviation = _DISTRIBUTIONS[distribution](key, shape, dtypes.accumulator(dtype))
        factor = (scale / count) ** 0.5 / deviation
        return _scaled(samples, factor, dtype, _BOUNDS.get(distribution))

    return _initializer(make, dtype)


_PRESET_DOC = """Makes the initializer `variance_scaling({scale}, "{mode}", "{distribution}")`.

    Its weights have the variance `{scale} / {mode}`, which suits {use}.

    Args:
      in_axis, out_axis: the axes of the weights that stand for inputs and for outputs.
      batch_axis: axes that hold separate layers, and so count for neither.
      dtype: that of the weights, unless the initializer is given one.

    Returns:
      A function `(key, shape, dtype)` that draws the weights.

    Examples:
      >>> jax.nn.initializers.{name}()(jax.random.key(0), (784, 10)).shape
      (784, 10)
    """
_USES = {"glorot": "tanh and sigmoid", "he": "ReLU and its kin", "lecun": "linear layers and SELU"}


def _preset(name: str, scale: float, mode: str, distribution: str) -> Callable[..., Initializer]:
    def preset(
        in_axis: AxisOrAxes = -2,
        out_axis: AxisOrAxes = -1,
        batch_axis: AxisOrAxes = (),
        dtype: DTypeLike | None = None,
    ) -> Initializer:
        return variance_scaling(scale, mode, distribution, in_axis, out_axis, batch_axis, dtype)

    preset.__name__ = preset.__qualname__ = name
    preset.__doc__ = _PRESET_DOC.format(
        name=name, scale=scale, mode=mode, distribution=distribution, use=_USES[name.split("_")[0]]
    )
    return preset


glorot_normal = _preset("glorot_normal", 1.0, "fan_avg", "truncated_normal")
glorot_uniform = _preset("glorot_uniform", 1.0, "fan_avg", "uniform")
he_normal = _preset("he_normal", 2.0, "fan_in", "truncated_normal")
he_uniform = _preset("he_uniform", 2.0, "fan_in", "uniform")
lecun_normal = _preset("lecun_normal", 1.0, "fan_in", "truncated_normal")
lecun_uniform = _preset("lecun_uniform", 1.0, "fan_in", "uniform")


def orthogonal(
    scale: ArrayLike = 1.0, column_axis: int = -1, dtype: DTypeLike | None = None
) -> Initializer:
    """Makes an initializer that draws a random matrix with orthonormal columns.

    If there are more columns than rows, the rows are orthonormal instead.

    Args:
      scale: a factor for the whole matrix.
      column_axis: the axis that runs over the columns. All other axes together number the rows.
      dtype: the dtype that the initializer gives when it is not told one.

    Returns:
      A function `init(key, shape, dtype)`.

    Examples:
      >>> w = jax.nn.initializers.orthogonal()(jax.random.key(0), (5, 2))
      >>> print(jnp.allclose(w.T @ w, jnp.eye(2), atol=1e-5))
      True
    """

    def make(key: Array, shape: Shape, dtype: DType) -> Array:
        if len(shape) < 2:
            raise ValueError(f"The orthogonal initializer needs two axes or more, got {shape}.")
        axis = shapes.as_axis(column_axis, len(shape))
        rows = shapes.without(shape, [axis])
        matrix = matrices.orthogonal(
            key, math.prod(rows), (), dtypes.accumulator(dtype), shape[axis]
        )
        result = ops.move_axis(ops.reshape(matrix, (*rows, shape[axis])), len(rows), axis)
        return _scaled(result, scale, dtype)

    return _initializer(make, dtype)


def delta_orthogonal(
    scale: ArrayLike = 1.0, column_axis: int = -1, dtype: DTypeLike | None = None
) -> Initializer:
    """An initializer of convolution kernels that are `orthogonal` at the centre, and else zero.

    A kernel has one to three axes for its window, then its inputs, then at least as many outputs.
    """

    def make(key: Array, shape: Shape, dtype: DType) -> Array:
        if not 3 <= len(shape) <= 5 or shape[-1] < shape[-2]:
            raise ValueError(
                "The delta orthogonal initializer needs 3 to 5 axes, and no fewer outputs than "
                f"inputs, got shape {shape}."
            )
        matrix = orthogonal(scale, column_axis)(key, shape[-2:], dtype)
        centre = tuple((extent - 1) // 2 for extent in shape[:-2])
        return creation.zeros(shape, dtype).at[centre].set(matrix)

    return _initializer(make, dtype)
