from numpy.testing import assert_allclose
from ott.geometry import pointcloud
from ott.solvers import linear

import jax
import jax.numpy as jnp


def test_sinkhorn_moves_a_cloud_onto_its_shifted_copy():
    x = jax.random.normal(jax.random.key(0), (12, 2))

    def cost(shift):
        return linear.solve(pointcloud.PointCloud(x, x + shift, epsilon=0.5)).reg_ot_cost

    shift = jnp.array([1.0, -0.5])
    assert_allclose(jax.jit(jax.grad(cost))(shift), 2 * shift, 1e-2)
