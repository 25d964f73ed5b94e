import jaxlie
from numpy.testing import assert_allclose

import jax
import jax.numpy as jnp


def test_gradient_descent_on_poses():
    target = jaxlie.SE3.sample_uniform(jax.random.PRNGKey(0))

    def loss(pose):
        return jnp.sum((pose.inverse() @ target).log() ** 2)

    def step(_, pose):
        return jaxlie.manifold.rplus(pose, -0.05 * jaxlie.manifold.grad(loss)(pose))

    assert_allclose(loss(jax.lax.fori_loop(0, 10, step, jaxlie.SE3.identity())), 0.8532816, 1e-3)
