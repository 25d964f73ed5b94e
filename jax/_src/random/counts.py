"""Numbers of events: the Poisson, binomial, multinomial and geometric distributions.

Counts are computed in float64, since float32 has no odd numbers past 2 ** 24. The random words are
those of the `drawn` dtype, float32 or float64, and so is the choice of a method, as in JAX.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from jax._src import ops
from jax._src.control.scan import scan
from jax._src.control.while_loop import while_loop
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.linalg.matrices import check_choice
from jax._src.numpy.operands import inexact, operand, promote
from jax._src.numpy.ufuncs import where
from jax._src.options import config
from jax._src.random import keys
from jax._src.random.refining import fine_fractions, fine_waits
from jax._src.random.sampling import fractions, ranked, sample_shape
from jax._src.types import dtypes
from jax._src.types.dtypes import DType, DTypeLike
from jax._src.types.shapes import Shape

# Below this mean, events are counted one by one. Transformed rejection needs at least so many.
_FEW = 10
# From here on, a float32 has no digits after the point.
_LEAST_WHOLE_FLOAT = 2.0**23
# Below this, one less a probability keeps too few digits.
_RARE = 2.0**-10


class _Hat(NamedTuple):
    """The constants of transformed rejection, with the names that Hörmann gave them.

    See "The transformed rejection method for generating Poisson random variables" (PTRS), and "The
    generation of binomial random variates" (BTRS), both of 1993.
    """

    a: Array
    b: Array
    c: Array
    alpha: Array
    v_r: Array


def _exact(function: str, count: ArrayLike) -> Array:
    """A parameter as an array that keeps all digits of a large Python number."""
    if isinstance(count, int | float) and abs(count) >= _LEAST_WHOLE_FLOAT:
        return ops.convert(float(count), dtypes.float64)
    return operand(function, count)


def _for_each(x: Array, shape: Shape, dtype: DType) -> Array:
    """A parameter in `dtype`, for each sample."""
    return ops.broadcast_to(ranked(ops.convert(ops.stop_gradient(x), dtype), len(shape)), shape)


def _stirling_error(k: Array) -> Array:
    """What Stirling's formula at `k + 1` lacks of `log(k!)`. It compiles sooner than `lgamma`."""
    square = 1 / ops.square(k + 1)
    series = (1 / 12 - (1 / 360 - square / 1260) * square) / (k + 1)
    return where(k == 0, 1 - math.log(2 * math.pi) / 2, series)


def _transformed_rejection(
    key: Array,
    hat: _Hat,
    log_height: Callable[[Array], Array],
    drawn: DType,
    is_open: Array,
    keeps_first: bool,
) -> Array:
    """All draw until each open element has been accepted, and keep their first or last success."""
    shape = hat.c.shape

    def attempt(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        key, counts, is_open = state
        key, first, second = keys.split(key, 3)
        u = fine_fractions(first, shape, drawn) - 0.5
        v = ops.convert(fractions(second, shape, drawn), dtypes.float64)
        margin = 0.5 - ops.abs(u)
        k = ops.floor((2 * hat.a / margin + hat.b) * u + hat.c)
        level = ops.log(v * hat.alpha / (hat.a / (margin * margin) + hat.b))
        is_squeezed = (margin >= 0.07) & (v <= hat.v_r)
        is_accepted = is_squeezed | ((k >= 0) & (level <= log_height(k)) & (v > 0))
        is_taken = is_accepted & is_open if keeps_first else is_accepted
        return key, where(is_taken, k, counts), is_open & ~is_accepted

    return while_loop(lambda state: state[2].any(), attempt, (key, hat.c, is_open))[1]


def _arrivals(
    key: Array,
    like: Array,
    wait: Callable[[Array], tuple[Array, Array]],
    is_within: Callable[[Array], Array],
) -> Array:
    """Adds up waits while their sum `is_within`, and counts them. `wait` advances the key."""

    def step(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        key, counts, time = state
        key, length = wait(key)
        return key, counts + ops.convert(is_within(time + length), counts.dtype), time + length

    zeros = ops.full_like(like, 0)
    return while_loop(lambda state: is_within(state[2]).any(), step, (key, zeros, zeros))[1]


def poisson(
    key: ArrayLike,
    lam: ArrayLike,
    shape: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    *,
    method: str = "exact",
    out_sharding: Any = None,
) -> Array:
    """Draws counts of independent events from the Poisson distribution.

    Args:
      key: a single random key.
      lam: the mean count. Where it is negative or infinite, the result is -1.
      shape: the static shape of the result, to which the parameters must broadcast. By default, it
        is theirs.
      dtype: the dtype of the result. The default is int32, or int64 with x64.
      method: "exact", or "approximate", which has no loop, and probabilities that are right to
        about 1e-4.
      out_sharding: how the result is sharded along explicit mesh axes.

    Returns:
      An array of counts.

    Examples:
      >>> counts = jax.random.poisson(jax.random.key(0), 3.0, (10_000,))
      >>> print(counts.mean().round(), counts.var().round())
      3.0 3.0
    """
    check_choice("poisson", "method", method, ("exact", "approximate"))
    mean = _exact("poisson", lam)
    result = _poisson(
        keys.single_key("poisson", key),
        mean,
        shape=sample_shape("poisson", shape, mean.shape),
        dtype=keys.sample_dtype("poisson", dtype, "iuf"),
        method=method,
    )
    return ops.placed(result, out_sharding)


@composite
def _poisson(key: Array, mean: Array, *, shape: Shape, dtype: DType, method: str) -> Array:
    default = dtypes.default("f")
    with config.enable_x64(True):
        mean = _for_each(mean, shape, dtypes.float64)
        is_valid = (mean >= 0) & (mean < np.inf)
        mean = where(is_valid, mean, 0)
        if method == "approximate":
            counts = _poisson_quantile(fractions(key, shape, default), mean)
        else:
            single = ops.convert(mean, dtypes.float32)
            is_few = single < _FEW
            few = _few_poisson(keys.clone(key), where(is_few, single, 0))
            many = _many_poisson(key, where(is_few, _FEW, mean), ~is_few)
            counts = where(is_few, ops.convert(few, many.dtype), many)
        return ops.convert(where(is_valid, counts, -1), dtype)


def _few_poisson(key: Array, mean: Array) -> Array:
    """Knuth's method: the waits between events are exponential."""

    def wait(key: Array) -> tuple[Array, Array]:
        key, drawn = keys.split(key)
        return key, fine_waits(drawn, mean.shape, mean.dtype)

    return _arrivals(key, mean, wait, lambda time: time < mean)


def _many_poisson(key: Array, mean: Array, is_wanted: Array) -> Array:
    b = 0.931 + 2.53 * ops.sqrt(mean)
    hat = _Hat(
        a=-0.059 + 0.02483 * b,
        b=b,
        c=mean + 0.43,
        alpha=1.1239 + 1.1328 / (b - 3.4),
        v_r=0.9277 - 3.6224 / (b - 2),
    )

    def log_probability(k: Array) -> Array:
        excess = k - mean + 1
        spread = 0.5 * ops.log(2 * math.pi * (k + 1)) + _stirling_error(k)
        return excess - k * ops.log1p(excess / mean) - spread

    return _transformed_rejection(
        key, hat, log_probability, dtypes.float32, is_wanted, keeps_first=True
    )


def _poisson_quantile(u: Array, exact_mean: Array) -> Array:
    """A sum of probabilities for a small mean, and a Cornish-Fisher series for a large one."""
    mean = ops.convert(exact_mean, u.dtype)
    eps = float(dtypes.finfo(u.dtype).eps)
    term = total = ops.exp(-mean)
    few = ops.full_like(mean, 0)
    for k in range(1, 3 * _FEW + 2):
        term = term * mean / k
        # The rounded total may stall below `u`, and the count would then run to the end.
        few += ops.convert((total < u) & (term > eps / 32), few.dtype)
        total += term
    z, spread = math.sqrt(2) * ops.erf_inv(2 * u - (1 - eps / 2)), ops.sqrt(mean)
    z2 = z * z
    correction = (z2 - 1) / 6 - z * (z2 + 2) / (72 * spread)
    correction += (3 * z2 * z2 + 7 * z2 - 16) / (810 * mean)
    excess = z * spread + correction + 0.5
    counts = where(mean < _FEW, few, where(mean + excess < 0, 0, mean + excess))
    huge = exact_mean + ops.convert(excess, exact_mean.dtype)
    return ops.floor(where(mean < _LEAST_WHOLE_FLOAT, ops.convert(counts, huge.dtype), huge))


def binomial(
    key: ArrayLike,
    n: ArrayLike,
    p: ArrayLike,
    shape: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
) -> Array:
    """Draws the number of successes in `n` independent trials.

    Args:
      key: a single random key.
      n: the number of trials.
      p: the probability that one trial succeeds.
      shape: the static shape of the result, to which the parameters must broadcast. By default, it
        is theirs.
      dtype: a floating dtype. The default is float32, or float64 with x64.

    Returns:
      An array of counts. Unlike in NumPy they are floats, and invalid parameters give NaN.

    Examples:
      >>> jax.random.binomial(jax.random.key(0), 10, jnp.array([0.0, 0.5, 1.0]))
      Array([ 0.,  7., 10.], dtype=float32)
    """
    trials, chance = _exact("binomial", n), inexact("binomial", p)
    return _binomial(
        keys.single_key("binomial", key),
        trials,
        chance,
        shape=sample_shape("binomial", shape, trials.shape, chance.shape),
        dtype=keys.sample_dtype("binomial", dtype, "f"),
    )


@composite
def _binomial(key: Array, n: Array, p: Array, *, shape: Shape, dtype: DType) -> Array:
    with config.enable_x64(True):
        p = _for_each(p, shape, dtypes.accumulator(p.dtype))
        return ops.convert(_successes(key, _for_each(n, shape, dtypes.float64), p, 1 - p), dtype)


def _successes(key: Array, n: Array, p: Array, failure: Array) -> Array:
    """Binomial samples. `failure` is `1 - p`, and `n` and the result are float64."""
    is_mirrored = p >= 0.5
    q = where(is_mirrored, failure, p)
    is_valid = (n >= 0) & (q >= 0)
    is_few = ~is_valid | (n == np.inf) | (ops.convert(n * ops.convert(q, n.dtype), q.dtype) <= _FEW)
    is_random, n = is_valid & (n < np.inf) & (q > 0), ops.floor(n)
    few = _few_binomial(keys.clone(key), where(is_few & is_random, n, 0), where(is_random, q, 0.5))
    many = _many_binomial(key, where(is_few, 1e4, n), where(is_few, 0.5, q))
    counts = where(is_few, few, many)
    counts = where((n == np.inf) & (p > 0), n, where(is_mirrored, n - counts, counts))
    return where(is_valid, counts, np.nan)


def _few_binomial(key: Array, n: Array, p: Array) -> Array:
    """The numbers of trials between successes are geometric."""
    rate = ops.convert(-ops.log1p(-p), n.dtype)

    def wait(key: Array) -> tuple[Array, Array]:
        drawn, key = keys.split(key)
        return key, ops.ceil(ops.convert(fine_waits(drawn, n.shape, p.dtype), n.dtype) / rate)

    return _arrivals(key, n, wait, lambda trials: trials <= n)


def _many_binomial(key: Array, n: Array, p: Array) -> Array:
    drawn, p = p.dtype, ops.convert(p, n.dtype)
    deviation = ops.sqrt(n * p * (1 - p))
    b = 1.15 + 2.53 * deviation
    hat = _Hat(
        a=-0.0873 + 0.0248 * b + 0.01 * p,
        b=b,
        c=n * p + 0.5,
        alpha=(2.83 + 5.1 / b) * deviation,
        v_r=0.92 - 4.2 / b,
    )
    mode = ops.floor((n + 1) * p)

    def log_share_of_peak(k: Array) -> Array:
        gap = k - mode
        main = (
            gap * ops.log(p * (n - k + 1) / ((1 - p) * (k + 1)))
            - (mode + 0.5) * ops.log1p(gap / (mode + 1))
            - (n - mode + 0.5) * ops.log1p(-gap / (n - mode + 1))
        )
        errors = [_stirling_error(x) + _stirling_error(n - x) for x in (mode, k)]
        return where(k <= n, main + errors[0] - errors[1], np.nan)

    return _transformed_rejection(key, hat, log_share_of_peak, drawn, n == n, keeps_first=False)


def multinomial(
    key: ArrayLike,
    n: ArrayLike,
    p: ArrayLike,
    *,
    shape: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    unroll: int | bool = 1,
) -> Array:
    """Draws how often each of several outcomes occurs in `n` independent trials.

    Args:
      key: a single random key.
      n: the number of trials.
      p: the probabilities of the outcomes, along the last axis.
      shape: the static shape of the result without that axis.
      dtype: a floating or integer dtype. The default is float32, or float64 with x64.
      unroll: is passed to the `scan` over the outcomes.

    Returns:
      An array of counts, which add up to `n` along its last axis.

    Examples:
      >>> counts = jax.random.multinomial(jax.random.key(0), 60, jnp.full(6, 1 / 6))
      >>> print(counts.shape, counts.sum())
      (6,) 60.0
    """
    trials = _exact("multinomial", n)
    chances = promote("multinomial", 1 if isinstance(n, int) else n, p, adjust=dtypes.to_inexact)[1]
    if not chances.shape:
        raise ValueError("multinomial needs an axis of outcomes in `p`, got a scalar.")
    batch = sample_shape("multinomial", shape, trials.shape, chances.shape[:-1])
    return _multinomial(
        keys.single_key("multinomial", key),
        trials,
        chances,
        shape=(*batch, chances.shape[-1]),
        dtype=keys.sample_dtype("multinomial", dtype, "fiu"),
        unroll=unroll,
    )


@composite
def _multinomial(
    key: Array, n: Array, p: Array, *, shape: Shape, dtype: DType, unroll: int | bool
) -> Array:
    """Each count is binomial, given those before it."""
    with config.enable_x64(True):
        last = len(shape) - 1
        p = ops.move_axis(_for_each(p, shape, dtypes.accumulator(p.dtype)), last, 0)
        rest = ops.cumsum(p, 0, reverse=True)
        shares = where(p < rest, p / rest, where(p == 0, 0, p / p))
        later = ops.pad(rest, ops.constant(rest, 0), [(-1, 1, 0), *[(0, 0, 0)] * last])
        failures = where(shares > 1 - _RARE, later / rest, 1 - shares)

        def step(trials: Array, outcome: tuple[Array, Array, Array]) -> tuple[Array, Array]:
            count = _successes(outcome[0], trials, *outcome[1:])
            return trials - count, count

        outcomes = keys.split(key, shape[-1]), shares, failures
        _, counts = scan(step, _for_each(n, shape[:-1], dtypes.float64), outcomes, unroll=unroll)
        return ops.convert(ops.move_axis(counts, 0, last), dtype)


def geometric(
    key: ArrayLike,
    p: ArrayLike,
    shape: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    *,
    out_sharding: Any = None,
) -> Array:
    """Draws the number of trials up to and including the first success.

    Args:
      key: a single random key.
      p: the probability that one trial succeeds.
      shape: the static shape of the result, to which the parameters must broadcast. By default, it
        is theirs.
      dtype: an integer dtype. The default is int32, or int64 with x64.
      out_sharding: how the result is sharded along explicit mesh axes.

    Returns:
      An array of counts from 1 up, whose mean is `1 / p`.

    Examples:
      >>> print(jax.random.geometric(jax.random.key(0), 1 / 6, (10_000,)).mean().round())
      6.0
    """
    chance = inexact("geometric", p)
    result = _geometric(
        keys.single_key("geometric", key),
        chance,
        shape=sample_shape("geometric", shape, chance.shape),
        dtype=keys.sample_dtype("geometric", dtype, "iu"),
    )
    return ops.placed(result, out_sharding)


@composite
def _geometric(key: Array, p: Array, *, shape: Shape, dtype: DType) -> Array:
    with config.enable_x64(True):
        u = fine_fractions(key, shape, dtypes.accumulator(p.dtype))
        log_failure = ops.log1p(-ops.convert(ranked(p, len(shape)), u.dtype))
        return ops.convert(ops.floor(ops.log(u) / log_failure) + 1, dtype)
