from jax_finufft import nufft1
from numpy.testing import assert_allclose

import jax
import jax.numpy as jnp


def test_a_compiled_extension_matches_the_plain_sum():
    def plain(count, weights, x, eps):
        return jnp.exp(1j * jnp.outer(jnp.arange(-count // 2, count // 2), x)) @ weights

    def loss(x, transform):
        return jnp.abs(transform(16, jnp.sin(x) + 0j, x, eps=1e-5)).sum()

    run = jax.jit(jax.value_and_grad(loss), static_argnums=1)
    x = jnp.linspace(0.1, 3, 50)
    for got, wanted in zip(run(x, nufft1), run(x, plain), strict=True):
        assert_allclose(got, wanted, 1e-3, 1e-2)
