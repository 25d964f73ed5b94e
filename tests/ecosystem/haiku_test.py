import haiku as hk
import optax
from numpy.testing import assert_allclose

import jax
import jax.numpy as jnp


def forward(x):
    hidden = hk.BatchNorm(True, True, 0.9)(hk.Conv1D(6, 3)(x), is_training=True)
    core = hk.LSTM(8)
    start = core.initial_state(len(x))
    hidden, _ = hk.dynamic_unroll(core, jax.nn.gelu(hidden), start, time_major=False)
    hidden = hk.dropout(hk.next_rng_key(), 0.1, hidden[:, -1])
    return hk.remat(hk.nets.MLP([8, 1]))(hidden)[:, 0]


NET, KEY = hk.transform_with_state(forward), jax.random.key(0)
X = jax.random.normal(KEY, (16, 7, 3), jnp.float32)


def test_an_lstm_trains():
    params, state = jax.jit(NET.init)(KEY, X)
    adam = optax.adam(1e-2)

    def loss(params):
        return jnp.mean((NET.apply(params, state, KEY, X)[0] - X[:, -1].sum(-1)) ** 2)

    def step(carry, _):
        value, gradients = jax.value_and_grad(loss)(carry[0])
        updates, moments = adam.update(gradients, carry[1])
        return (optax.apply_updates(carry[0], updates), moments), value

    _, losses = jax.lax.scan(step, (params, adam.init(params)), length=20)
    assert_allclose([losses[0], losses[-1]], [3.31199, 1.818621], 1e-3)


def test_the_tools_that_trace_a_model():
    assert "lstm" in hk.experimental.tabulate(NET)(X)
    mlp = hk.transform(lambda x: hk.nets.MLP([2, 1], activation=jnp.sin)(x))
    params = mlp.init(KEY, X)
    assert "dot_general" in hk.to_dot(mlp.apply)(params, None, X)
    described = hk.experimental.jaxpr_info.make_model_info(mlp.apply)(params, None, X)
    assert "linear_1" in hk.experimental.jaxpr_info.format_module(described)
