import rlax
from numpy.testing import assert_allclose

import jax
import jax.numpy as jnp


def test_returns_and_a_temporal_difference():
    returns = jax.jit(rlax.discounted_returns)(jnp.ones(3), jnp.full(3, 0.5), jnp.array(8.0))
    assert returns.tolist() == [2.75, 3.5, 5]
    error = jax.value_and_grad(rlax.q_learning)
    value, gradient = error(jnp.array([1.0, 2.0]), 1, 0.5, 0.9, jnp.array([3.0, 1.0]))
    assert_allclose([value, *gradient], [1.2, 0, -1], 1e-6)
