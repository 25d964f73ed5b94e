"""The gamma distribution, and those that are made from it. All are differentiable in parameters."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.api.vmap import vmap
from jax._src.control.while_loop import while_loop
from jax._src.core.primitive import Axis, Batched
from jax._src.core.trace import concrete
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.eager.composite import composite
from jax._src.linalg.matrices import check_choice
from jax._src.numpy.operands import operand
from jax._src.numpy.ufuncs import where
from jax._src.ops import special
from jax._src.ops.families import FLOAT, Differentiable, check_kind
from jax._src.options import config
from jax._src.random import keys
from jax._src.random.continuous import exponential
from jax._src.random.discrete import rademacher
from jax._src.random.gaussian import normal
from jax._src.random.refining import refined
from jax._src.random.sampling import draw, drawn_dtype, fractions, fractions_of, sample_shape
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.dtypes import DType, DTypeLike
from jax._src.types.shapes import Shape

# Below this shape, one step of a float32 uniform number changes a sample by over a part in 1000.
_TINY_SHAPE = 2.0**-13


def _marsaglia_tsang(key: Array, a: Array, *, log_space: bool) -> Array:
    """One sample, by "A simple method for generating gamma variables" (2000)."""
    is_boosted = a < 1
    d = where(is_boosted, a + 1, a) - 1 / 3
    c = (1 / 3) / ops.sqrt(d)

    def propose(state: tuple[Array, Array]) -> tuple[Array, Array]:
        key, drawn = keys.split(state[0])
        return key, normal(drawn, (), a.dtype)

    def attempt(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        key, normal_key, test_key = keys.split(state[0], 3)
        _, x = while_loop(lambda s: 1 + s[1] * c <= 0, propose, propose((normal_key, a)))
        v, u = (1 + x * c) ** 3, fractions(test_key, (), a.dtype)
        bound = x * x / 2 + d * (1 - v + ops.log(v))
        return key, v, (u >= 1 - 0.0331 * x**4) & (ops.log(u) >= bound)

    key, boost_key = keys.split(key)
    _, v, _ = while_loop(lambda s: s[2], attempt, (key, a, as_array(True)))
    word = keys.random_bits(boost_key, (), drawn_dtype(a.dtype))
    u = where(is_boosted, fractions_of(word, a.dtype), 0)
    # For a tiny shape, only the few smallest `u` give a sample that does not underflow.
    is_rare = (a < _TINY_SHAPE) & (u < _TINY_SHAPE)
    u = where(is_rare, refined(boost_key, word, a.dtype), u)
    log_boost = where(u == 0, 0, ops.log1p(-u) / a)
    if log_space:
        sample = ops.log(d) + ops.log(v) + log_boost
    else:
        sample = d * v * where(is_rare, ops.exp(log_boost), (1 - u) ** (1 / a))
    return where(a < 0, np.nan, sample)


class RandomGamma(Differentiable):
    """Takes typed keys, whose shape is the start of that of the shape parameters `a`."""

    def infer(self, key: ArrayType, a: ArrayType, *, log_space: bool) -> ArrayType:
        check_kind(self, a, FLOAT)
        if not dtypes.issubdtype(key.dtype, dtypes.prng_key) or a.shape[: key.ndim] != key.shape:
            raise TypeError(
                f"{self} needs a typed key for each of the first axes of {a.str_short()}, got "
                f"{key.str_short()}."
            )
        return a.update(weak_type=False)

    def partial(
        self, index: int, tangent: Array, result: Array, key: Array, a: Array, *, log_space: bool
    ) -> Array:
        """Implicit reparameterisation: Figurnov, Mohamed and Mnih (2018)."""
        if not log_space:
            return tangent * special.random_gamma_grad(a, result)
        # A small sample may underflow. Its quantile is `x ** a / gamma(a + 1)`, to rounding.
        is_small = result < 2 * math.log(dtypes.finfo(a.dtype).eps) / 1.5
        x = ops.exp(where(is_small, 0, result))
        limit = (special.digamma(a + 1) - result) / a
        return tangent * where(is_small, limit, special.random_gamma_grad(a, x) / x)

    def batch(self, axis: Axis, key: Batched, a: Batched, **params: Any) -> Batched:
        return Batched(self.bind(*[ops.batched_at(x, 0, axis) for x in (key, a)], **params), 0)

    def expand(self, key: Array, a: Array, *, log_space: bool) -> Array:
        split = functools.partial(keys.split, num=math.prod(a.shape[key.ndim :]))
        each = ops.reshape(vmap(split)(ops.reshape(key, [key.size])), [a.size])
        sample = functools.partial(_marsaglia_tsang, log_space=log_space)
        flat = ops.reshape(ops.convert(a, dtypes.accumulator(a.dtype)), [a.size])
        with config.disable_jit(False):  # A primitive's own loops are not the user's to debug.
            return ops.convert(ops.reshape(vmap(sample)(each, flat), a.shape), a.dtype)


random_gamma_p = RandomGamma("random_gamma")

# Goldstein, "Algorithm 451: Chi-square quantiles" (1973). For `n` degrees of freedom, a row holds
# the coefficient of a falling power of `1 / n`, as a polynomial in `z / sqrt(n)`.
_CHI_SQUARE_QUANTILE = (
    (1.565326e-3, 1.060438e-3, -6.950356e-3, -1.323293e-2, 2.277679e-2, -8.986007e-3, -1.513904e-2),
    (-1.450117e-3, 2.530010e-3, 5.169654e-3, -1.153761e-2, 1.128186e-2, 2.607083e-2, -0.2237368),
    (9.780499e-5, -8.426812e-4, 3.125580e-3, -8.553069e-3, 1.348028e-4, 0.4713941, 1.0),
)
_BOOSTS = 4


def _horner(coefficients: Sequence[Any], x: Array) -> Array:
    return functools.reduce(lambda total, coefficient: total * x + coefficient, coefficients)


def _approximate_loggamma(key: Array, a: Array) -> Array:
    """A quantile at a larger shape, where its series is good, brought down by uniform factors."""
    normal_key, boost_key = keys.split(key)
    inverse = 0.5 / (a + _BOOSTS)
    z = normal(normal_key, a.shape, a.dtype) * ops.sqrt(inverse)
    root = _horner([_horner(row, z) for row in _CHI_SQUARE_QUANTILE], inverse)
    result = ops.log(a + _BOOSTS) + 3 * ops.log(root)
    for i, u in enumerate(fractions(boost_key, (_BOOSTS, *a.shape), a.dtype)):
        result += ops.log1p(-u) / (a + i)
    return where(a < 0, np.nan, result)


def _sample(key: Array, a: Array, shape: Shape, log_space: bool, method: str = "exact") -> Array:
    a = ops.broadcast_to(a, shape)
    if method == "exact":
        return random_gamma_p.bind(keys.typed(key), a, log_space=log_space)
    result = _approximate_loggamma(key, a)
    return result if log_space else ops.exp(result)


def _method(function: str, method: str) -> str:
    check_choice(function, "method", method, ("exact", "approximate"))
    return method


def gamma(
    key: ArrayLike,
    a: ArrayLike,
    shape: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    *,
    method: str = "exact",
    out_sharding: Any = None,
) -> Array:
    """Draws samples of the gamma distribution, with a density like `x ** (a - 1) * exp(-x)`.

    The scale is 1: multiply the result for another. The samples are differentiable with respect to
    `a`. For a small `a` they underflow, which `loggamma` avoids.

    Args:
      key: a single random key.
      a: the positive shape parameter, which is also the mean. A negative one gives NaN.
      shape: the static shape of the result, to which the parameters must broadcast. By default, it
        is theirs.
      dtype: a floating dtype. The default is float32, or float64 with x64.
      method: "exact", or "approximate", which has no loop, and quantiles that are right to about a
        part in 1000.
      out_sharding: how the result is sharded along explicit mesh axes.

    Returns:
      An array of samples.

    Examples:
      >>> x = jax.random.gamma(jax.random.key(0), jnp.array([1.0, 5.0]), (2000, 2))
      >>> x.mean(axis=0).round()
      Array([1., 5.], dtype=float32)
    """
    return draw(_gamma, key, [a], shape, dtype, out_sharding, method=_method("gamma", method))


@composite
def _gamma(key: Array, a: Array, *, shape: Shape, dtype: DType, method: str) -> Array:
    return _sample(key, a, shape, False, method)


def loggamma(
    key: ArrayLike,
    a: ArrayLike,
    shape: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    *,
    method: str = "exact",
    out_sharding: Any = None,
) -> Array:
    """The logarithm of `gamma`, without its underflow."""
    return draw(_loggamma, key, [a], shape, dtype, out_sharding, method=_method("loggamma", method))


@composite
def _loggamma(key: Array, a: Array, *, shape: Shape, dtype: DType, method: str) -> Array:
    return _sample(key, a, shape, True, method)


def beta(
    key: ArrayLike,
    a: ArrayLike,
    b: ArrayLike,
    shape: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    *,
    method: str = "exact",
    out_sharding: Any = None,
) -> Array:
    """Draws samples of the beta distribution, which lie between 0 and 1.

    The density is in proportion to `x ** (a - 1) * (1 - x) ** (b - 1)`.

    Args:
      key: a single random key.
      a: a positive parameter, which pulls the samples towards 1.
      b: a positive parameter, which pulls them towards 0.
      shape: the static shape of the result, to which the parameters must broadcast. By default, it
        is theirs.
      dtype: a floating dtype. The default is float32, or float64 with x64.
      method: "exact" or "approximate", as for `gamma`.
      out_sharding: how the result is sharded along explicit mesh axes.

    Returns:
      An array of samples, whose mean is `a / (a + b)`.

    Examples:
      >>> print(jax.random.beta(jax.random.key(0), 8.0, 2.0, (1000,)).mean().round(1))
      0.8
    """
    return draw(_beta, key, [a, b], shape, dtype, out_sharding, method=_method("beta", method))


@composite
def _beta(key: Array, a: Array, b: Array, *, shape: Shape, dtype: DType, method: str) -> Array:
    return ops.logistic(_log_ratio(key, a, b, shape, method))


def _log_ratio(key: Array, a: Array, b: Array, shape: Shape, method: str = "exact") -> Array:
    first, second = keys.split(key)
    return _sample(first, a, shape, True, method) - _sample(second, b, shape, True, method)


def chisquare(
    key: ArrayLike,
    df: ArrayLike,
    shape: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    *,
    method: str = "exact",
    out_sharding: Any = None,
) -> Array:
    """Samples of the sum of `df` squared standard normals. `method` is that of `gamma`."""
    method = _method("chisquare", method)
    return draw(_chisquare, key, [df], shape, dtype, out_sharding, method=method)


@composite
def _chisquare(key: Array, df: Array, *, shape: Shape, dtype: DType, method: str) -> Array:
    return 2 * ops.exp(_sample(key, df / 2, shape, True, method))


def f(
    key: ArrayLike,
    dfnum: ArrayLike,
    dfden: ArrayLike,
    shape: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    *,
    out_sharding: Any = None,
) -> Array:
    """Samples of the ratio of two chi-squares, each over its degrees of freedom."""
    return draw(_f, key, [dfnum, dfden], shape, dtype, out_sharding)


@composite
def _f(key: Array, dfnum: Array, dfden: Array, *, shape: Shape, dtype: DType) -> Array:
    return ops.exp(-_log_ratio(key, dfden / 2, dfnum / 2, shape)) * (dfden / dfnum)


def t(
    key: ArrayLike,
    df: ArrayLike,
    shape: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    *,
    out_sharding: Any = None,
) -> Array:
    """Draws samples of Student's t distribution.

    Args:
      key: a single random key.
      df: the positive degrees of freedom. The fewer there are, the heavier the tails.
      shape: the static shape of the result, to which the parameters must broadcast. By default, it
        is theirs.
      dtype: a floating dtype. The default is float32, or float64 with x64.
      out_sharding: how the result is sharded along explicit mesh axes.

    Returns:
      An array of samples.

    Examples:
      With 3 degrees of freedom, about 6% of the samples lie beyond 3. Of normal ones, 0.3% do:

      >>> print((abs(jax.random.t(jax.random.key(0), 3.0, (50_000,))) > 3).mean().round(2))
      0.06
    """
    return draw(_t, key, [df], shape, dtype, out_sharding)


@composite
def _t(key: Array, df: Array, *, shape: Shape, dtype: DType) -> Array:
    normal_key, gamma_key = keys.split(key)
    spread = ops.sqrt(df / 2) * ops.exp(-0.5 * _sample(gamma_key, df / 2, shape, True))
    return normal(normal_key, shape, dtype) * spread


def dirichlet(
    key: ArrayLike,
    alpha: ArrayLike,
    shape: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    *,
    out_sharding: Any = None,
) -> Array:
    """Draws vectors of probabilities from the Dirichlet distribution.

    Args:
      key: a single random key.
      alpha: positive concentrations, of shape `[..., n]`. Larger ones give less scatter.
      shape: the static shape of the result without its last axis. By default, that of `alpha`.
      dtype: a floating dtype. The default is float32, or float64 with x64.
      out_sharding: how the result is sharded along explicit mesh axes.

    Returns:
      An array of shape `(*shape, n)`, which adds up to 1 along its last axis.

    Examples:
      >>> p = jax.random.dirichlet(jax.random.key(0), jnp.array([1.0, 2.0, 7.0]), (1000,))
      >>> p.mean(axis=0).round(1)
      Array([0.1, 0.2, 0.7], dtype=float32)
    """
    given = operand("dirichlet", alpha).shape
    if not given:
        raise ValueError("dirichlet requires alpha.ndim >= 1, got a scalar.")
    shape = (*sample_shape("dirichlet", shape, given[:-1]), given[-1])
    return draw(_dirichlet, key, [alpha], shape, dtype, out_sharding)


@composite
def _dirichlet(key: Array, alpha: Array, *, shape: Shape, dtype: DType) -> Array:
    logs = _sample(key, alpha, shape, True)
    weights = ops.exp(logs - ops.stop_gradient(logs).max(-1, keepdims=True, initial=-np.inf))
    return weights / weights.sum(-1, keepdims=True)


def generalized_normal(
    key: ArrayLike,
    p: ArrayLike,
    shape: Sequence[int] = (),
    dtype: DTypeLike | None = None,
    *,
    out_sharding: Any = None,
) -> Array:
    """Samples with a density in proportion to `exp(-abs(x) ** p)`."""
    return draw(_generalized_normal, key, [p], shape, dtype, out_sharding)


@composite
def _generalized_normal(key: Array, p: Array, *, shape: Shape, dtype: DType) -> Array:
    size_key, sign_key = keys.split(key)
    return rademacher(sign_key, shape, dtype) * ops.exp(_sample(size_key, 1 / p, shape, True) / p)


def ball(
    key: ArrayLike,
    d: int,
    p: ArrayLike = 2,
    shape: Sequence[int] = (),
    dtype: DTypeLike | None = None,
    *,
    out_sharding: Any = None,
) -> Array:
    """Uniform points in the unit ball of the `p`-norm, with `d` coordinates along a last axis."""
    shape = shapes.as_shape((*shapes.as_shape(shape), concrete(d, "The dimension `d` of `ball`")))
    return draw(_ball, key, [p], shape, dtype, out_sharding)


@composite
def _ball(key: Array, p: Array, *, shape: Shape, dtype: DType) -> Array:
    """Barthe, Guédon, Mendelson and Naor (2005)."""
    point_key, slack_key = keys.split(key)
    x = _generalized_normal(point_key, p, shape=shape, dtype=dtype)
    slack = exponential(slack_key, (*shape[:-1], 1), dtype)
    return x / ((ops.abs(x) ** p).sum(-1, keepdims=True) + slack) ** (1 / p)
