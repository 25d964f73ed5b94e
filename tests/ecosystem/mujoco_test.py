import mujoco
from mujoco import mjx
from numpy.testing import assert_allclose

import jax
import jax.numpy as jnp

WORLD = """
<mujoco><option timestep="0.005"/><worldbody>
  <geom type="plane" size="5 5 .1"/>
  <body pos="0 0 .2"><freejoint/><geom size=".1"/></body>
  <body pos="2 0 1">
    <joint axis="0 1 0"/>
    <geom type="capsule" fromto="0 0 0 .4 0 0" size=".03" contype="0" conaffinity="0"/>
  </body>
</worldbody></mujoco>"""


def test_a_ball_lands_beside_a_pendulum_under_vmap():
    model = mjx.put_model(mujoco.MjModel.from_xml_string(WORLD))
    data = mjx.make_data(model)

    def throw(speed):
        start = data.replace(qvel=data.qvel.at[0].set(speed))
        return jax.lax.fori_loop(0, 60, lambda _, data: mjx.step(model, data), start).qpos

    ends = jax.jit(jax.vmap(throw))(jnp.linspace(0.5, 2, 4))
    assert_allclose([ends[-1, 0], ends[0, 2], ends[0, -1]], [0.5103057, 0.09959752, 1.471913], 1e-3)
