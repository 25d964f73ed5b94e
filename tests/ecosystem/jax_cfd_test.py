import jax_cfd.base as cfd
from numpy.testing import assert_allclose

import jax
import jax.numpy as jnp


def test_turbulence_decays():
    grid = cfd.grids.Grid((32, 32), domain=((0, 2 * jnp.pi),) * 2)
    first = cfd.initial_conditions.filtered_velocity_field(jax.random.PRNGKey(0), grid, 2.0)
    step = cfd.equations.semi_implicit_navier_stokes(1.0, 1e-2, 0.02, grid)
    last = jax.jit(cfd.funcutils.repeated(step, 20))(first)
    energies = [sum((u.data**2).mean() for u in velocity) for velocity in (first, last)]
    assert_allclose(energies, [0.4073704, 0.3454919], 1e-3)
