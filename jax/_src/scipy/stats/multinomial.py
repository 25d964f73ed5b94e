"""The multinomial distribution."""

from __future__ import annotations

import math

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import reductions, ufuncs
from jax._src.numpy.operands import inexact, promote, same_rank
from jax._src.ops.special.dual import Real
from jax._src.ops.special.formula import formula
from jax._src.ops.special.gamma import log_poisson
from jax._src.scipy.stats.simplex import excess_over_one
from jax._src.types import dtypes


def logpmf(x: ArrayLike, n: ArrayLike, p: ArrayLike) -> Array:
    """The logarithm of the chance of the counts `x` in `n` trials with the chances `p`.

    The categories lie along the last axis of `x` and of `p`. The counts and `n` are integers.
    """
    counts, trials = promote("multinomial.logpmf", x, n)
    chances = inexact("multinomial.logpmf", p)
    if not dtypes.is_integer(counts.dtype):
        raise ValueError(f"multinomial: x and n must be of integer type, got {counts.dtype}.")
    if not (counts.ndim and chances.ndim and counts.shape[-1] == chances.shape[-1]):
        raise ValueError(
            "multinomial: the last axes of x and p must have one extent. Their shapes are "
            f"{counts.shape} and {chances.shape}."
        )
    trials = ops.expand_dims(trials, [-1]) if trials.ndim else trials
    return _logpmf(*same_rank("multinomial.logpmf", [counts, trials, chances]))


def pmf(x: ArrayLike, n: ArrayLike, p: ArrayLike) -> Array:
    """The exponential of `logpmf`."""
    return ops.exp(logpmf(x, n, p))


@formula()
def _log_count(k: Real, n: Real, p: Real) -> Real:
    """One formula, so that the product is not rounded to float32 on the way."""
    return log_poisson(k, n * p)


@composite
def _logpmf(x: Array, n: Array, p: Array) -> Array:
    """Independent Poisson counts, given their sum. This does not cancel for a large `n`."""

    def total(array: Array) -> Array:
        return reductions.sum(array, -1, keepdims=True)

    counts, trials, chances = (ops.convert(a, dtypes.accumulator(p.dtype)) for a in (x, n, p))
    mean = ufuncs.maximum(trials, 1)
    value = total(_log_count.bind(counts, mean, chances)) - log_poisson.bind(trials, mean)
    value = value + mean * excess_over_one(total(chances), p.shape[-1])
    found = total(x)
    is_inside = (found == ops.convert(n, found.dtype)) & reductions.all(x >= 0, -1, keepdims=True)
    return ops.convert(ops.squeeze(ufuncs.where(is_inside, value, -math.inf), [-1]), p.dtype)
