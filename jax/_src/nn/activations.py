"""Elementwise nonlinearities."""

from __future__ import annotations

import math

from jax._src import ops
from jax._src.api.custom_derivatives import custom_jvp
from jax._src.core.values import Array, ArrayLike
from jax._src.execute.composite import composite
from jax._src.numpy import ufuncs
from jax._src.numpy.operands import inexact, operand


@custom_jvp
def _relu(x: Array) -> Array:
    return ufuncs.maximum(x, 0)


_relu.defjvps(lambda tangent, _, x: ops.zero_unless(x > 0, tangent))


def relu(x: ArrayLike) -> Array:
    """`max(x, 0)`, whose derivative at zero is zero."""
    return _relu(operand("relu", x))


def leaky_relu(x: ArrayLike, negative_slope: ArrayLike = 1e-2) -> Array:
    """`x` where it is not negative, and `negative_slope * x` elsewhere."""
    array = operand("leaky_relu", x)
    return ufuncs.where(array >= 0, array, array * negative_slope)


def elu(x: ArrayLike, alpha: ArrayLike = 1.0) -> Array:
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""
    array = inexact("elu", x)
    # The inner `where` keeps an overflow in the unused branch out of the gradient.
    return ufuncs.where(array > 0, array, ufuncs.expm1(ufuncs.where(array > 0, 0.0, array)) * alpha)


def sigmoid(x: ArrayLike) -> Array:
    """`1 / (1 + exp(-x))`."""
    return ops.logistic(inexact("sigmoid", x))


def silu(x: ArrayLike) -> Array:
    """`x * sigmoid(x)`."""
    array = inexact("silu", x)
    return array * sigmoid(array)


def softplus(x: ArrayLike) -> Array:
    """`log(1 + exp(x))`, without overflow."""
    return ufuncs.logaddexp(x, 0)


def log_sigmoid(x: ArrayLike) -> Array:
    """`log(sigmoid(x))`, without overflow."""
    return -softplus(-inexact("log_sigmoid", x))


def gelu(x: ArrayLike, approximate: bool = True) -> Array:
    """`x` times the normal distribution function at `x`, by default approximated with tanh."""
    array = inexact("gelu", x)
    return _gelu(ops.convert(array, array.dtype), approximate=approximate)


@composite
def _gelu(x: Array, *, approximate: bool) -> Array:
    if approximate:
        return x * (0.5 * (1 + ops.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))))
    return 0.5 * x * ops.erfc(x * -math.sqrt(0.5))
