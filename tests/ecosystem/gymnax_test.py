import gymnax
import pytest
from numpy.testing import assert_allclose

import jax
import jax.numpy as jnp


@pytest.mark.parametrize(
    ("name", "wanted"), [("CartPole-v1", 2.109068), ("Breakout-MinAtar", 32.95)]
)
def test_random_policies_under_vmap_and_scan(name, wanted):
    world, params = gymnax.make(name)

    def step(state, key):
        action = world.action_space(params).sample(key)
        observation, state, reward, done, _ = world.step(key, state, action, params)
        return state, jnp.abs(observation).sum() + reward + done

    def rollout(key):
        return jax.lax.scan(step, world.reset(key, params)[1], jax.random.split(key, 40))[1].mean()

    scores = jax.jit(jax.vmap(rollout))(jax.random.split(jax.random.key(0), 8))
    assert_allclose(scores.mean(), wanted, 1e-3)
