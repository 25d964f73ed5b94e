"""Mistaken calls of the mathematical functions get an error that names the cause."""

import numpy as np
import pytest

import jax
import jax.numpy as jnp

V, M, INTEGERS = np.float32([1, 4, 2]), np.ones((2, 3), np.float32), np.int32([0, 1])

CALLS = [
    (lambda: jnp.sin([1.0]), TypeError, "Convert it with `jnp.array`"),
    (lambda: jnp.less(V, "1"), TypeError, "at position 1"),
    (lambda: jnp.hypot(V, 1j), ValueError, "hypot is not defined for complex"),
    (lambda: jnp.clip(V * 1j, 0, 1), ValueError, "clip is not defined for complex"),
    (lambda: jnp.gcd(V, 2), ValueError, "must be integers"),
    (lambda: jnp.ldexp(V, 2.0), ValueError, "exponent of ldexp"),
    (lambda: jnp.where(V, 1), TypeError, "NoneType"),
    (lambda: jnp.where(V, 1, 2, size=3), ValueError, "only with a condition alone"),
    (lambda: jax.jit(jnp.round)(V, 1), TypeError, "`decimals`"),
    (lambda: jnp.add(V), TypeError, "add takes 2 arguments"),
    (lambda: jnp.add(V, V, out=V), NotImplementedError, "`out`"),
    (lambda: jnp.add(V, V, where=True), NotImplementedError, "jnp.where"),
    (lambda: jnp.add.at(V, 0, 1), NotImplementedError, "inplace=False"),
    (lambda: jnp.add.at(V, 0, inplace=False), ValueError, "needs `b`"),
    (lambda: jnp.negative.reduce(V), ValueError, "two arguments"),
    (lambda: jnp.subtract.reduce(V[:0]), ValueError, "no identity"),
    (lambda: jnp.bitwise_or.reduce(V), ValueError, "integers or booleans"),
    (lambda: jnp.convolve(V[:0], V), ValueError, "not empty"),
    (lambda: jnp.correlate(V, V, "all"), ValueError, "takes the mode"),
    (lambda: jnp.add.reduceat(V, V), ValueError, "vector of integers"),
    (lambda: jnp.sum(M, 2), ValueError, "axis 2 is out of bounds"),
    (lambda: jnp.sum(M, (0, -2)), ValueError, "duplicate"),
    (lambda: jax.jit(jnp.sum)(M, 0), TypeError, "`axis`"),
    (lambda: jnp.sum(M, where=M), ValueError, "must be boolean"),
    (lambda: jnp.sum(M, 0, initial=V), ValueError, "must be a scalar"),
    (lambda: jnp.sum(M, reduction_order="tree"), ValueError, "reduction order"),
    (lambda: jnp.max(V[:0]), ValueError, "zero-size"),
    (lambda: jnp.nanargmax(V[:0]), ValueError, "zero-size"),
    (lambda: jnp.min(V, where=V > 1), ValueError, "`initial`"),
    (lambda: jnp.var(V, ddof=1, correction=1), ValueError, "not both"),
    (lambda: jnp.average(M, weights=V), ValueError, "needs an `axis`"),
    (lambda: jnp.average(M, 0, V), ValueError, r"shape \(2, 3\) or \(2,\)"),
    (lambda: jnp.cumulative_sum(M), ValueError, "`axis`"),
    (lambda: jnp.quantile(V, 50), ValueError, "between 0 and 1"),
    (lambda: jnp.quantile(V, M), ValueError, "scalar or a vector"),
    (lambda: jnp.quantile(V, 0.5, method="best"), ValueError, "one of the methods"),
    (lambda: jnp.quantile(V, 0.5, weights=V), NotImplementedError, "inverted_cdf"),
    (lambda: jnp.median(V, overwrite_input=True), ValueError, "immutable"),
    (lambda: jnp.cov(M[None]), ValueError, "at most two axes"),
    (lambda: jnp.cov(M, fweights=V), TypeError, "must be integers"),
    (lambda: jnp.cov(M, aweights=V[:2]), RuntimeError, "each of 3 samples"),
    (lambda: jnp.bincount(V), TypeError, "needs integers"),
    (lambda: jax.jit(jnp.bincount)(INTEGERS), TypeError, "without a `length`"),
    (lambda: jnp.bincount(INTEGERS, V), ValueError, "weights of shape"),
    (lambda: jnp.histogram(V, 0), ValueError, "at least one bin"),
    (lambda: jnp.histogram(V, V), ValueError, "edges that rise"),
    (lambda: jnp.histogram(V, 2, (3, 1)), ValueError, "range that rises"),
    (lambda: jnp.histogramdd(M, [2, 2]), ValueError, "each of 3 coordinates"),
    (lambda: jnp.diff(V, -1), ValueError, "nonnegative order"),
    (lambda: jnp.gradient(V[:2], edge_order=2), ValueError, "needs 3 samples"),
    (lambda: jnp.gradient(M, V), TypeError, "one for each of 2 axes"),
    (lambda: jnp.interp(V, V, V[:2]), ValueError, "one length"),
    (lambda: jnp.interp(V, V, V, period=0), ValueError, "period"),
    (lambda: jnp.interp(V, V, V, left="linear"), ValueError, "extrapolate"),
    (lambda: jnp.matmul(M[None], M[None]), TypeError, "contracting dimensions"),
    (lambda: jnp.vecdot(V, V[:1]), ValueError, "contracting dimensions"),
    (lambda: jnp.matvec(V, V), ValueError, "at least 2 and 1 axes"),
    (lambda: jnp.tensordot(M, M, 3), TypeError, "cannot contract 3 axes"),
    (lambda: jnp.cross(V[:2], V[:2]), ValueError, "length 3"),
    (lambda: jnp.einsum("ij,jk", M, M), ValueError, "label 'j'"),
    (lambda: jnp.einsum(M, M), TypeError, "list of labels"),
    (lambda: jnp.asarray(V).mT, ValueError, r"two axes, got shape \(3,\)"),
    (lambda: jnp.partition(V, [0, 1]), TypeError, "one integer as `kth`"),
    (lambda: jnp.argpartition(V, INTEGERS), TypeError, "For several, sort"),
    (lambda: jnp.poly(M), ValueError, "square matrix"),
    (lambda: jax.jit(jnp.roots)(V), TypeError, "strip_zeros"),
    (lambda: jnp.polyfit(V, M, 1), TypeError, "row of `y`"),
    (lambda: jnp.polyfit(V, V, 2, cov=True), ValueError, "more than 3 points"),
    (lambda: jnp.polyint(V, 2, V), ValueError, "1 or 2 constants"),
    (lambda: jnp.polydiv(V, V[:0]), ValueError, "at least one coefficient"),
]


@pytest.mark.parametrize(("call", "error", "message"), CALLS, ids=[call[2] for call in CALLS])
def test_the_error_names_the_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()
