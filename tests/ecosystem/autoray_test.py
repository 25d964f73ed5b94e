import autoray
from numpy.testing import assert_allclose

import jax
import jax.numpy as jnp


def test_arrays_and_tracers_dispatch_to_jax():
    def norm(x):
        assert autoray.infer_backend(x) == "jax"
        return autoray.do("linalg.norm", x)

    x = jnp.array([3.0, 4.0])
    assert norm(x) == 5
    assert_allclose(jax.jit(jax.grad(norm))(x), [0.6, 0.8], 1e-6)
