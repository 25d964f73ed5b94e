import opt_einsum

import jax
import jax.numpy as jnp


def test_a_contraction_stays_an_array_of_ours():
    x = jnp.arange(9.0).reshape(3, 3)
    product = opt_einsum.contract("ij,jk,kl->il", x, x, x)
    assert isinstance(product, jax.Array) and (product == x @ x @ x).all()
    gradient = jax.grad(lambda y: opt_einsum.contract("ij,jk,ki->", x, x, y))(x)
    assert (gradient == (x @ x).T).all()
