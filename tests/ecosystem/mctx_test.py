import mctx
from numpy.testing import assert_allclose

import jax
import jax.numpy as jnp


def model(params, key, action, state):
    state = 0.5 * state + action
    discount, prior = jnp.full(2, 0.9), jnp.zeros((2, 3))
    return mctx.RecurrentFnOutput(
        reward=jnp.sin(state), discount=discount, prior_logits=prior, value=jnp.cos(state)
    ), state


def test_a_tree_search():
    root = mctx.RootFnOutput(
        prior_logits=jnp.zeros((2, 3)), value=jnp.zeros(2), embedding=jnp.array([0.3, 1.0])
    )
    found = jax.jit(lambda key: mctx.gumbel_muzero_policy((), key, root, model, 24))(
        jax.random.key(0)
    )
    assert found.action[0] == 2
    assert_allclose(found.search_tree.summary().value.sum(), 4.725598, 1e-3)
