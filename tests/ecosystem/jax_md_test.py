from jax_md import energy, quantity, simulate, space
from numpy.testing import assert_allclose

import jax
import jax.numpy as jnp


def test_a_fluid_with_neighbour_lists_keeps_its_energy(x64):
    displacement, shift = space.periodic(9.6)
    lattice = 1.2 * jnp.indices((8, 8), float).reshape(2, -1).T
    neighbours, potential = energy.lennard_jones_neighbor_list(displacement, 9.6)
    start, step = simulate.nve(potential, shift, dt=1e-3)
    near = neighbours.allocate(lattice)
    first = start(jax.random.key(0), lattice, kT=0.1, neighbor=near)

    def advance(_, carry):
        state, near = carry
        return step(state, neighbor=near), near.update(state.position)

    def total(state):
        kinetic = quantity.kinetic_energy(momentum=state.momentum, mass=state.mass)
        return kinetic + energy.lennard_jones_pair(displacement)(state.position)

    last, near = jax.lax.fori_loop(0, 200, advance, (first, near))
    assert not near.did_buffer_overflow and jnp.abs(last.position - lattice).max() > 0.05
    assert_allclose(total(last), total(first), 1e-4)
