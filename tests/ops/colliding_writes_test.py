"""Where the updates of a scatter meet, the derivatives follow the one that is in the result."""

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from jax._src.ops.scattering import scatter_p
from tests.support import each_engine, each_seed


@pytest.fixture(params=["as it is", "in reverse"])
def order_of_writes(request, monkeypatch):
    """A GPU writes in any order, and not in the same one twice."""
    bind, count = type(scatter_p).bind, iter(range(10**6))

    def alternating(self, x, indices, updates, **params):
        if self is scatter_p and not params["unique_indices"] and next(count) % 2 == 0:
            indices, updates = indices[::-1], updates[::-1]
        return bind(self, x, indices, updates, **params)

    if request.param == "in reverse":
        monkeypatch.setattr(type(scatter_p), "bind", alternating)


def by_rows(x, places, updates):
    return x.at[places].set(updates)


def by_pairs(x, places, updates):
    return x.at[places.astype("uint32"), places % 2].set(updates[:, 0])


def in_overlapping_windows(x, places, updates):
    numbers = lax.ScatterDimensionNumbers((1,), (), (0,))
    return lax.scatter(x[:, 0], places[:, None], updates, numbers)


@each_engine
@each_seed(2)
@pytest.mark.parametrize("write", [by_rows, by_pairs, in_overlapping_windows])
def test_derivatives_follow_the_survivor(order_of_writes, run, seed, write):
    places = np.random.default_rng(seed).integers(-1, 7, 12)
    x, updates = np.zeros((5, 3), "f"), np.arange(1, 37, dtype="f").reshape(12, 3)

    def both_ways(updates):
        result, tangent = jax.jvp(lambda y: write(jnp.array(x), places, y), [updates], [-updates])
        again, pull = jax.vjp(lambda y: write(jnp.array(x), places, y), updates)
        return result, tangent, again, *pull(again)

    result, tangent, again, gradient = run(both_ways)(updates)
    np.testing.assert_array_equal(tangent, -result)
    np.testing.assert_array_equal(gradient, np.where(np.isin(updates, again), updates, 0))


def test_each_example_has_survivors_of_its_own():
    def total(updates, places):
        return jnp.zeros(3).at[places].set(updates).sum()

    places = np.array([[0, 0, 1], [2, 1, 2]])
    per_example = jax.vmap(jax.grad(total))(jnp.ones((2, 3)), places)
    at_once = jax.grad(lambda updates: jax.vmap(total)(updates, places).sum())(jnp.ones((2, 3)))
    assert per_example.tolist() == at_once.tolist() == [[0, 1, 1], [0, 1, 1]]
