import folx
import pytest
from numpy.testing import assert_allclose

import jax
import jax.numpy as jnp


@pytest.mark.parametrize("sparsity", [0, 6])
def test_the_forward_laplacian_is_the_trace_of_the_hessian(sparsity):
    w = jax.random.normal(jax.random.key(0), (3, 4))
    x = jax.random.normal(jax.random.key(1), (4, 3))

    def wave(x):
        return jnp.linalg.slogdet(jnp.tanh(x @ w) + jnp.eye(4))[1] + jax.nn.silu(x).sum()

    wanted = jax.jit(jax.hessian(wave))(x).reshape(12, 12).trace()
    assert_allclose(jax.jit(folx.forward_laplacian(wave, sparsity))(x).laplacian, wanted, 1e-3)
