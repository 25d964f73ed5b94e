import pytest
from brax.generalized import pipeline as generalized
from brax.io import mjcf
from brax.positional import pipeline as positional
from numpy.testing import assert_allclose

import jax
import jax.numpy as jnp

BALL = """
<mujoco><option timestep="0.01"/><worldbody>
  <body pos="0 0 5"><freejoint/><geom size=".1"/></body>
</worldbody></mujoco>"""


@pytest.mark.parametrize("pipeline", [generalized, positional], ids=["generalized", "positional"])
def test_a_ball_falls(pipeline):
    system = mjcf.loads(BALL)

    def fall(speed):
        start = pipeline.init(system, system.init_q, jnp.zeros(6).at[0].set(speed))
        return jax.lax.fori_loop(0, 20, lambda _, x: pipeline.step(system, x, jnp.zeros(0)), start)

    ends = jax.jit(jax.vmap(fall))(jnp.array([1.0, 2.0])).x.pos[:, 0]
    height = 5 - 9.81 * 0.01**2 * sum(range(21))
    assert_allclose(ends, [[0.2, 0, height], [0.4, 0, height]], atol=1e-3)
