import jraph
from numpy.testing import assert_allclose

import jax
import jax.numpy as jnp


def test_a_convolution_and_attention_have_gradients():
    keys = jax.random.split(jax.random.key(0), 3)
    graph = jraph.GraphsTuple(
        nodes=jax.random.normal(keys[0], (5, 4)),
        edges=None,
        receivers=jnp.array([1, 2, 3, 4, 0, 0]),
        senders=jnp.array([0, 1, 2, 3, 4, 2]),
        globals=None,
        n_node=jnp.array([5]),
        n_edge=jnp.array([6]),
    )

    def loss(w):
        convolve = jraph.GraphConvolution(lambda x: jnp.tanh(x @ w), add_self_edges=True)
        attend = jraph.GAT(
            lambda x: (x @ w)[:, None], lambda a, b, _: (a * b).sum(-1, keepdims=True)
        )
        return attend(convolve(graph)).nodes.sum()

    value, gradient = jax.jit(jax.value_and_grad(loss))(jax.random.normal(keys[2], (4, 4)))
    assert_allclose([value, jnp.linalg.norm(gradient)], [12.64089, 8.261937], 1e-3)
