import e3nn_jax as e3nn
from numpy.testing import assert_allclose

import jax
import jax.numpy as jnp


def test_an_energy_is_invariant_and_gives_forces():
    positions = jax.random.normal(jax.random.key(0), (6, 3))
    linear = e3nn.flax.Linear("4x0e + 2x1o")

    def features(positions):
        vectors = e3nn.IrrepsArray("1o", positions)
        harmonics = e3nn.spherical_harmonics("0e + 1o + 2e", vectors, True)
        products = e3nn.tensor_product(harmonics, harmonics)
        return e3nn.scatter_sum(products, dst=jnp.array([0, 0, 1, 1, 2, 2]), output_size=3)

    weights = jax.jit(lambda: linear.init(jax.random.key(1), features(positions)))()

    @jax.jit
    @jax.value_and_grad
    def energy(positions):
        gated = e3nn.gate(linear.apply(weights, features(positions)))
        return e3nn.norm(gated, squared=True).array.sum()

    value, forces = energy(positions)
    rotated, _ = energy(positions @ e3nn.angles_to_matrix(0.3, 0.4, 0.5).T)
    assert_allclose([value, rotated, jnp.linalg.norm(forces)], [125.9223, 125.9223, 53.71042], 1e-3)
