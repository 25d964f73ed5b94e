import interpax
import numpy as np
from numpy.testing import assert_allclose

import jax
import jax.numpy as jnp


def test_splines_and_their_slopes(x64):
    x = jnp.linspace(0, 3, 20)
    assert_allclose(jax.grad(interpax.CubicSpline(x, jnp.sin(x)))(1.1), np.cos(1.1), 1e-4)
    surface = interpax.interp2d(0.7, 1.3, x, x, jnp.outer(jnp.sin(x), x))
    assert_allclose(surface, np.sin(0.7) * 1.3, 1e-4)
