import equinox as eqx
import quax
from numpy.testing import assert_allclose
from quax.examples import lora

import jax
import jax.numpy as jnp


def test_lora_on_an_mlp():
    keys = jax.random.split(jax.random.key(0))
    model = lora.loraify(eqx.nn.MLP(4, 2, 8, 1, key=keys[0]), rank=2, key=keys[1])
    loss = eqx.filter_value_and_grad(lambda model: quax.quaxify(model)(jnp.arange(4.0)).sum())
    value, gradients = eqx.filter_jit(loss)(model)
    size = sum(jnp.abs(x).sum() for x in jax.tree.leaves(gradients))
    assert_allclose([value, size], [-1.53661, 4.051324], 1e-3)
