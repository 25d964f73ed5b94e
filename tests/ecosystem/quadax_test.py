import numpy as np
import quadax
from numpy.testing import assert_allclose

import jax
import jax.numpy as jnp


def test_an_adaptive_integral_and_its_slope(x64):
    def integral(a):
        limits = jnp.array([0.0, jnp.inf])
        return quadax.quadgk(lambda t, a: jnp.exp(-a * t * t), limits, args=(a,))[0]

    exact = np.sqrt(np.pi / 2) / 2
    assert_allclose(jax.value_and_grad(integral)(2.0), [exact, -exact / 4], 1e-6)
