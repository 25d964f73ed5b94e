"""Quantiles pick the right element, however many there are."""

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax._src.numpy.reductions import ranks


def positions(places, count):
    fractions = 0 if places.fractions is None else np.asarray(places.fractions, float)
    return np.asarray(places.ranks)[..., :count] + fractions


@pytest.mark.parametrize("method", ranks.METHODS)
@pytest.mark.parametrize("given", ["share", "percentage", "host"])
def test_traced_positions_are_those_found_in_float64(method, given):
    rng, whole = np.random.default_rng(0), 100 if given == "percentage" else 1
    counts = np.int32([2**24 + 1, 2**24 + 4, 2**31 - 1, *rng.integers(2**22 + 1, 2**31, 20)])
    q = np.array([0, 1, 0.5, 0.25, 0.75, 1e-9, *rng.random(30)]) * whole
    terms = None
    if given == "host":
        counts, terms = np.int32([1, 2, 3, 11, 1001, *counts]), jnp.array(ranks.terms_of(q, 1))
    else:
        q = q.astype(np.float32).astype(float)
    shares = ranks.as_shares(jnp.array(q[None]), whole, terms)
    got = ranks.places_of(method, shares, jnp.array(counts[:, None]), np.dtype("float32"))
    want = [ranks.places_of(method, q / whole, int(n), np.dtype("float32")) for n in counts]
    np.testing.assert_allclose(
        positions(got, q.size), [positions(x, q.size) for x in want], rtol=0, atol=1e-5
    )


@pytest.mark.parametrize("run", [lambda f: f, jax.jit], ids=["eager", "compiled"])
def test_quantiles_of_more_elements_than_float32_can_count(run):
    size = 2**24 + 4
    x = jnp.asarray((np.arange(size) - 2**24).astype(np.float32))

    def quantiles(x, q):
        return [
            jnp.percentile(x, q, method="lower"),
            jnp.nanquantile(x, 0.9999999, method="higher"),
        ]

    lower, higher = run(quantiles)(x, jnp.array([75.0, 99.0, 100.0]))
    assert lower.tolist() == [(size - 1) * q // 100 - 2**24 for q in (75, 99, 100)]
    assert higher == 2


@pytest.mark.parametrize("run", [lambda f: f, jax.jit], ids=["eager", "compiled"])
def test_running_weights_are_compared_beyond_their_rounding(run):
    size, q = 2**22 + 8, np.float32([0, 0.3, 0.5, 0.75, 1])
    weights = np.full(size, 0.1, np.float32)
    weights[[0, -1]] = 2.0**24  # Each of the others is lost in a running sum of float32.

    def rank(weights, q):
        shares = ranks.as_shares(q, 1, None)
        return ranks.falls_short(weights, jnp.cumsum(weights), shares).sum(-1)

    assert (
        run(rank)(jnp.array(weights), jnp.array(q)).tolist()
        == [0, 0, size // 2 - 1] + [size - 1] * 2
    )


def test_the_slope_by_a_traced_level():
    x = jnp.arange(9.0) ** 2
    slopes = jax.vmap(jax.grad(lambda q: jnp.percentile(x, q)))(jnp.array([0.0, 25.0, 30.0]))
    np.testing.assert_allclose(slopes, [0.08, 0.4, 0.4], 1e-6)
    assert np.isnan(jax.jit(jnp.quantile)(x, np.nan))
    assert "f64" not in jax.jit(jnp.nanpercentile).lower(x, 30.0).as_text()
