import numpy as np
import pennylane as qml
from numpy.testing import assert_allclose

import jax
import jax.numpy as jnp


def test_a_circuit_is_differentiated_under_jit_and_vmap(x64):
    @qml.qnode(qml.device("default.qubit", wires=2))
    def circuit(angle):
        qml.RX(angle, 0)
        qml.CNOT([0, 1])
        return qml.expval(qml.Z(1))

    angles = jnp.array([0.3, 1.2])
    got = jax.jit(jax.vmap(jax.value_and_grad(circuit)))(angles)
    assert_allclose(got, [np.cos(angles), -np.sin(angles)], 1e-6)
    assert isinstance(circuit(angles[0]), jax.Array)
