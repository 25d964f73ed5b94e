import dynamiqs as dq
import numpy as np
from numpy.testing import assert_allclose

import jax
import jax.numpy as jnp


def test_a_cavity_loses_its_photon():
    def photons(rate):
        a, times = dq.destroy(3), jnp.array([0.0, 1.0])
        solution = dq.mesolve(
            a.dag() @ a,
            [jnp.sqrt(rate) * a],
            dq.fock(3, 1),
            times,
            exp_ops=[a.dag() @ a],
            progress_meter=False,
        )
        return solution.expects[0, -1].real

    assert_allclose(jax.value_and_grad(photons)(0.5), [np.exp(-0.5), -np.exp(-0.5)], 1e-3)
