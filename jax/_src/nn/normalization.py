"""Scaling to a mean of zero and a variance of one."""

from __future__ import annotations

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import ufuncs
from jax._src.numpy.operands import operand, promote, widened
from jax._src.numpy.reductions import Axis
from jax._src.types import dtypes, shapes
from jax._src.types.shapes import Axes


def standardize(
    x: ArrayLike,
    axis: Axis = -1,
    mean: ArrayLike | None = None,
    variance: ArrayLike | None = None,
    epsilon: ArrayLike = 1e-5,
    where: ArrayLike | None = None,
    *,
    algorithm: str = "fast",
) -> Array:
    """Shifts and scales an array to mean 0 and variance 1, as layer normalization does.

    Args:
      x: an array.
      axis: the axis or axes over which the mean and the variance are taken. It must be static.
      mean: a mean to use in place of that of `x`.
      variance: a variance to use in place of that of `x`.
      epsilon: is added to the variance, so that a constant `x` is not divided by zero.
      where: booleans that say which elements count towards the mean and the variance.
      algorithm: matters only if `mean` is given and `variance` is not. "stable" then takes the mean
        of `(x - mean) ** 2`, and "fast" takes that of `x ** 2`, less `mean ** 2`.

    Returns:
      `(x - mean) / sqrt(variance + epsilon)`.

    Examples:
      >>> jax.nn.standardize(jnp.array([[1.0, 3.0], [100.0, 500.0]])).round(3)
      Array([[-1.,  1.],
             [-1.,  1.]], dtype=float32)
    """
    if algorithm not in ("fast", "stable"):
        raise ValueError(f"Unknown algorithm {algorithm!r}. Expected 'fast' or 'stable'.")
    given = [0 if moment is None else moment for moment in (mean, variance)]
    array, centre, spread = promote("standardize", x, *given, adjust=dtypes.to_inexact)
    return _standardize(
        array,
        None if mean is None else centre,
        None if variance is None else spread,
        ops.convert(epsilon, dtypes.accumulator(array.dtype)),
        None if where is None else operand("standardize", where),
        axes=shapes.as_axes(axis, array.ndim),
        from_squares=algorithm == "fast" and mean is not None,
    )


@composite
def _standardize(
    array: Array,
    mean: Array | None,
    variance: Array | None,
    epsilon: Array,
    where: Array | None,
    *,
    axes: Axes,
    from_squares: bool,
) -> Array:
    def average(values: Array) -> Array:
        return values.mean(axes, keepdims=True, where=where)

    x = widened(array)
    mean = average(x) if mean is None else widened(mean)
    if variance is None and from_squares:
        variance = ufuncs.maximum(average(x * x) - mean * mean, 0)
    elif variance is None:
        variance = average(ops.square(x - mean))
    return ops.convert((x - mean) * ops.rsqrt(widened(variance) + epsilon), array.dtype)
