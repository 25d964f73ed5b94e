"""Elementwise nonlinearities. They and their derivatives have their limits at infinity."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from jax._src import ops
from jax._src.api.custom_derivatives import custom_jvp
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import manipulation, ufuncs
from jax._src.numpy.operands import inexact, operand, promote
from jax._src.numpy.ufuncs import where
from jax._src.ops.special import elementary
from jax._src.types import dtypes

# Beyond this, `exp(-abs(x))` is zero in every dtype.
_FAR = 1000.0


def _rounded_once(formula: Callable[..., Array]) -> Callable[..., Array]:
    """A composite of operands of one dtype, which computes in float32 if that one is narrower."""

    @functools.wraps(formula)
    def apply(*operands: Array) -> Array:
        wide = dtypes.accumulator(operands[0].dtype)
        result = formula(*[ops.convert(x, wide, x.weak_type) for x in operands])
        return ops.convert_like(result, operands[0])

    return composite(apply)


def _with_derivative(
    value: Callable[[Array], Array], scale: Callable[[Array, Array], Array]
) -> Callable[[Array], Array]:
    """`value` as a composite whose tangent is `scale(tangent, x)`."""
    function = custom_jvp(value)
    function.defjvps(lambda tangent, _, x: scale(tangent, x))
    return composite(functools.wraps(value)(lambda x: function(x)))


def _gated(x: Array, gate: Callable[[Array], Array]) -> Array:
    """`x * gate(x)`, for a gate that rises from 0 to 1. Far out, nothing multiplies an infinity."""
    if dtypes.kind(x.dtype) == "c":
        return x * gate(x)
    near = where(abs(x) > _FAR, 0, x)
    return where(x > _FAR, x, near * gate(near))


def _sigmoid_gated(
    logit: Callable[[Array], Array], steepness: Callable[[Array], Any]
) -> Callable[[Array], Array]:
    """`x * sigmoid(logit(x))`, with a derivative that takes one `exp`. `steepness` is `logit`'s."""

    @composite
    def value(x: Array) -> Array:
        return where(x < -_FAR, 0, x) * ops.logistic(logit(x))

    @composite
    def derivative(x: Array) -> Array:
        x = ufuncs.clip(x, -_FAR, _FAR)
        z = logit(x)
        odds = ops.exp(where(z < 0, z, -z))
        larger = 1 / (1 + odds)
        return larger * (where(z < 0, odds, 1) + x * steepness(x) * odds * larger)

    real = _with_derivative(value, lambda t, x: t * derivative(x))
    return _rounded_once(
        lambda x: x * ops.logistic(logit(x)) if dtypes.kind(x.dtype) == "c" else real(x)
    )


def _inexact(function: str, *values: Any) -> list[Array]:
    return promote(function, *values, adjust=dtypes.to_inexact)


def identity(x: ArrayLike) -> Array:
    """`x` itself, for a layer without a nonlinearity."""
    return operand("identity", x)


def relu(x: ArrayLike) -> Array:
    """Replaces negative elements with zero: the rectified linear unit, `max(x, 0)`.

    Its derivative at zero is 0, where that of `jnp.maximum(x, 0)` is one half.

    Args:
      x: an array.

    Returns:
      An array of the shape and dtype of `x`.

    Examples:
      >>> x = jnp.array([-2.0, 0.0, 3.0])
      >>> print(jax.nn.relu(x), jax.vmap(jax.grad(jax.nn.relu))(x))
      [0. 0. 3.] [0. 0. 1.]
    """
    return _relu(operand("relu", x))


_relu = _with_derivative(lambda x: ufuncs.maximum(x, 0), lambda t, x: ops.zero_unless(x > 0, t))


def relu6(x: ArrayLike) -> Array:
    """Clips each element to the range from 0 to 6.

    Args:
      x: an array.

    Returns:
      An array of the shape of `x`. The derivative at both ends of the range is zero.

    Examples:
      >>> jax.nn.relu6(jnp.array([-1.0, 3.0, 8.0]))
      Array([0., 3., 6.], dtype=float32)
    """
    return _relu6(operand("relu6", x))


_relu6 = _with_derivative(
    lambda x: ufuncs.minimum(ufuncs.maximum(x, 0), 6.0),
    lambda t, x: ops.zero_unless((x > 0) & (x < 6), t),
)


def leaky_relu(x: ArrayLike, negative_slope: ArrayLike = 1e-2) -> Array:
    """Scales negative elements down, so that unlike in `relu` they keep a gradient.

    Args:
      x: an array.
      negative_slope: the factor for negative elements, a scalar or an array.

    Returns:
      `x` where it is not negative, and `negative_slope * x` elsewhere.

    Examples:
      >>> jax.nn.leaky_relu(jnp.array([-8.0, 3.0]), 0.25)
      Array([-2.,  3.], dtype=float32)
    """
    array = operand("leaky_relu", x)
    is_kept = array >= 0
    if isinstance(negative_slope, int | float) and negative_slope != 0:
        return where(is_kept, array, array * negative_slope)
    # No zero may meet an infinity: neither a flat derivative, nor the cotangent of the unused
    # branch.
    is_flat = ufuncs.isinf(array) & ufuncs.equal(negative_slope, 0)
    return where(is_kept, array, where(is_kept | is_flat, 0, array) * negative_slope)


def hard_tanh(x: ArrayLike) -> Array:
    """Clips each element to the range from -1 to 1.

    Args:
      x: an array.

    Returns:
      An array of the shape of `x`.

    Examples:
      >>> jax.nn.hard_tanh(jnp.array([-3.0, 0.5, 3.0]))
      Array([-1. ,  0.5,  1. ], dtype=float32)
    """
    array = operand("hard_tanh", x)
    return where(array > 1, 1, where(array < -1, -1, array))


def hard_sigmoid(x: ArrayLike) -> Array:
    """Approximates `sigmoid` by a straight line from 0 at -3 to 1 at 3.

    Args:
      x: an array.

    Returns:
      `relu6(x + 3) / 6`.

    Examples:
      >>> jax.nn.hard_sigmoid(jnp.array([-4.0, 0.0, 1.5, 4.0]))
      Array([0.  , 0.5 , 0.75, 1.  ], dtype=float32)
    """
    return relu6(inexact("hard_sigmoid", x) + 3) / 6


def hard_silu(x: ArrayLike) -> Array:
    """`x * hard_sigmoid(x)`."""
    return _hard_silu(inexact("hard_silu", x))


@_rounded_once
def _hard_silu(x: Array) -> Array:
    return _gated(x, hard_sigmoid)


def elu(x: ArrayLike, alpha: ArrayLike = 1.0) -> Array:
    """Computes the exponential linear unit, which levels off at `-alpha` for negative elements.

    Args:
      x: an array.
      alpha: how far below zero the result can go.

    Returns:
      `x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere.

    Examples:
      >>> jax.nn.elu(jnp.array([-100.0, -1.0, 2.0])).round(2)
      Array([-1.  , -0.63,  2.  ], dtype=float32)
    """
    return _elu(*_inexact("elu", x, alpha))


def _negative_part(x: Array) -> Array:
    """It keeps an overflow in the unused branch out of the gradient."""
    return where(x > 0, 0, x)


@_rounded_once
def _elu(x: Array, alpha: Array) -> Array:
    return where(x > 0, x, ops.expm1(_negative_part(x)) * alpha)


def celu(x: ArrayLike, alpha: ArrayLike = 1.0) -> Array:
    """Computes a variant of `elu` whose slope is continuous for every `alpha`.

    Args:
      x: an array.
      alpha: how far below zero the result can go.

    Returns:
      `x` where it is positive, and `alpha * (exp(x / alpha) - 1)` elsewhere.

    Examples:
      >>> jax.nn.celu(jnp.array([-100.0, -1.0, 2.0]), alpha=2.0).round(2)
      Array([-2.  , -0.79,  2.  ], dtype=float32)
    """
    return _celu(*_inexact("celu", x, alpha))


@_rounded_once
def _celu(x: Array, alpha: Array) -> Array:
    is_far = (x < -_FAR * alpha) & (alpha > 0)
    ratio = where(is_far, -_FAR, where(is_far, 0, _negative_part(x)) / alpha)
    return where(x > 0, x, ops.expm1(ratio) * alpha)


def selu(x: ArrayLike) -> Array:
    """Computes the `elu` that is scaled to keep a mean of 0 and a variance of 1.

    It is the activation of self-normalizing networks (Klambauer et al., 2017).

    Args:
      x: an array.

    Returns:
      About `1.0507 * elu(x, alpha=1.6733)`.

    Examples:
      >>> x = jax.random.normal(jax.random.key(0), (100_000,))
      >>> print(jax.nn.selu(x).var().round(1))
      1.0
    """
    return _selu(inexact("selu", x))


@_rounded_once
def _selu(x: Array) -> Array:
    return 1.0507009873554805 * elu(x, 1.6732632423543772)


def sigmoid(x: ArrayLike) -> Array:
    """Maps each element to the range from 0 to 1, which turns log-odds into a probability.

    Args:
      x: an array.

    Returns:
      `1 / (1 + exp(-x))`.

    Examples:
      >>> jax.nn.sigmoid(jnp.array([-1000.0, 0.0, 1000.0]))
      Array([0. , 0.5, 1. ], dtype=float32)
    """
    return ops.logistic(inexact("sigmoid", x))


def silu(x: ArrayLike) -> Array:
    """Multiplies each element by its own sigmoid. This smooth `relu` is also called `swish`.

    Args:
      x: an array.

    Returns:
      `x * sigmoid(x)`.

    Examples:
      >>> jax.nn.silu(jnp.array([-1.0, 0.0, 1.0, 20.0])).round(2)
      Array([-0.27,  0.  ,  0.73, 20.  ], dtype=float32)
    """
    return _silu(inexact("silu", x))


_silu = _sigmoid_gated(lambda x: x, lambda _: 1)


def glu(x: ArrayLike, axis: int = -1) -> Array:
    """Computes the gated linear unit, in which one half of an array gates the other.

    Args:
      x: an array.
      axis: the axis to halve. Its length must be even.

    Returns:
      The first half of `x` times the sigmoid of the second.

    Examples:
      >>> jax.nn.glu(jnp.array([4.0, 6.0, 0.0, 100.0]))
      Array([2., 6.], dtype=float32)
    """
    array, axis = manipulation.along_axis("glu", inexact("glu", x), axis)
    if array.shape[axis] % 2:
        raise ValueError(f"glu needs an axis of even extent, got axis {axis} of {array.shape}.")
    values, gates = ops.split(array, (array.shape[axis] // 2,) * 2, axis)
    return values * ops.logistic(gates)


def softplus(x: ArrayLike) -> Array:
    """Computes a smooth `relu`, which is a common way to keep a parameter positive.

    Args:
      x: an array.

    Returns:
      `log(1 + exp(x))`, computed without overflow.

    Examples:
      >>> jax.nn.softplus(jnp.array([-2.0, 0.0, 500.0])).round(2)
      Array([1.3e-01, 6.9e-01, 5.0e+02], dtype=float32)
    """
    return ufuncs.logaddexp(inexact("softplus", x), 0)


def log_sigmoid(x: ArrayLike) -> Array:
    """Computes the logarithm of `sigmoid`, without overflow or underflow.

    Use it for a binary cross-entropy, where `log(sigmoid(x))` would be infinite for a very negative
    `x`.

    Args:
      x: an array.

    Returns:
      `-softplus(-x)`, which is never positive.

    Examples:
      >>> print(jax.nn.log_sigmoid(-200.0), jnp.log(jax.nn.sigmoid(-200.0)))
      -200.0 -inf
    """
    return -softplus(-inexact("log_sigmoid", x))


def log1mexp(x: ArrayLike) -> Array:
    """`log(1 - exp(-x))` for a positive `x`, accurate near zero and far from it."""
    return elementary.log1mexp.bind(-inexact("log1mexp", x))


def mish(x: ArrayLike) -> Array:
    """Computes the Mish activation, a smooth `relu` that dips a little below zero.

    Args:
      x: an array.

    Returns:
      `x * tanh(softplus(x))`.

    Examples:
      >>> jax.nn.mish(jnp.array([-1.0, 0.0, 20.0])).round(2)
      Array([-0.3,  0. , 20. ], dtype=float32)
    """
    return _mish(inexact("mish", x))


@_rounded_once
def _mish(x: Array) -> Array:
    return _gated(x, lambda x: ops.tanh(softplus(x)))


def soft_sign(x: ArrayLike) -> Array:
    """`x / (1 + abs(x))`."""
    return _soft_sign(inexact("soft_sign", x))


_soft_sign = _with_derivative(
    lambda x: where(abs(x) == math.inf, ops.sign(x), x / (1 + abs(x))),
    lambda t, x: t * (1 / (1 + abs(x))) ** 2,
)


def squareplus(x: ArrayLike, b: ArrayLike = 4) -> Array:
    """`(x + sqrt(x ** 2 + b)) / 2`, a smooth `relu` without exponentials."""
    return _squareplus(*_inexact("squareplus", x, b))


@_rounded_once
def _squareplus(x: Array, b: Array) -> Array:
    size = where(x < 0, -x, x)
    # Past this, the square would overflow, and `b` is lost beside it.
    is_huge = size > math.sqrt(dtypes.finfo(x.dtype).max) / 2
    mean = where(is_huge, size, (size + ops.sqrt(ops.square(where(is_huge, 1, x)) + b)) / 2)
    # As an excess over `relu`, it keeps its digits, and those of its curvature, in both tails.
    return where(x < 0, 0, x) + b / 4 / where(mean == 0, 1, mean)


def sparse_plus(x: ArrayLike) -> Array:
    """0 up to -1, `x` from 1, and `(x + 1) ** 2 / 4` in between."""
    return _sparse_plus(inexact("sparse_plus", x))


@_rounded_once
def _sparse_plus(x: Array) -> Array:
    return where(x >= 1, x, ops.square(hard_tanh(x) + 1) / 4)


def sparse_sigmoid(x: ArrayLike) -> Array:
    """The derivative of `sparse_plus`: `(x + 1) / 2`, clipped to the range from 0 to 1."""
    return _sparse_sigmoid(inexact("sparse_sigmoid", x))


@_rounded_once
def _sparse_sigmoid(x: Array) -> Array:
    return 0.5 * ufuncs.clip(x + 1, 0, 2)


def gelu(x: ArrayLike, approximate: bool = True) -> Array:
    """Computes the Gaussian error linear unit, a smooth `relu` that is common in transformers.

    Args:
      x: an array.
      approximate: whether to approximate the normal distribution function with `tanh`, as is the
        default. It must be static.

    Returns:
      `x` times the probability that a standard normal sample is below `x`.

    Examples:
      >>> x = jnp.array([-1.0, 0.0, 2.0])
      >>> print(jax.nn.gelu(x).round(4), jax.nn.gelu(x, approximate=False).round(4))
      [-0.1588  0.      1.9546] [-0.1587  0.      1.9545]
    """
    array = inexact("gelu", x)
    return (_approximate_gelu if approximate else _exact_gelu)(ops.convert(array, array.dtype))


@_rounded_once
def _exact_gelu(x: Array) -> Array:
    return _gated(x, lambda x: 0.5 * ops.erfc(x * -math.sqrt(0.5)))


_GELU_LINEAR = 2 * math.sqrt(2 / math.pi)
_GELU_CUBIC = 0.044715 * _GELU_LINEAR

# `(1 + tanh(y)) / 2` is `sigmoid(2 * y)`, which does not cancel for a negative `y`.
_approximate_gelu = _sigmoid_gated(
    lambda x: x * (_GELU_LINEAR + _GELU_CUBIC * (x * x)),
    lambda x: _GELU_LINEAR + 3 * _GELU_CUBIC * (x * x),
)
