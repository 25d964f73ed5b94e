"""Writing out the elements of short vectors changes no result."""

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from tests.support import assert_close, random_array

TABLE = np.array([[1, 2], [3, 4]], np.int32)


def pendulum(state):
    return state + 0.01 * jnp.stack([state[1], -state[0] * state[0]])


def matrices(state):
    square = jnp.concatenate([state, state[::-1] ** 2]).reshape(2, 2).T * TABLE
    return square.sum(0), square.sum(), jnp.where(square > 1, square, state), square[:1] + square


def pieces(state):
    first, second = jnp.split(jax.jit(pendulum)(state), 2)
    padded = lax.pad(state, 7.0, [(1, 0, 1)])
    return padded, jnp.concatenate([second, first]).astype("int32") & 1, jnp.full(2, 1.5), 2.0


@pytest.mark.parametrize("count", [1, 3, 37])
@pytest.mark.parametrize(
    "body", [pendulum, matrices, pieces, jax.grad(lambda s: pendulum(pendulum(s)).sum())]
)
def test_the_same_bits_and_types(body, count):
    x = jnp.asarray(np.rint(8 * random_array((count, 2), seed=3)))
    with jax.disable_jit():
        want = jax.vmap(body)(x)
    assert_close(jax.jit(jax.vmap(body))(x), want, 0)
    assert_close(lax.map(body, x), want, 0)


def test_a_long_scan_and_its_gradient(x64):
    def run():
        def loss(state, pushes):
            final, path = lax.scan(lambda s, push: (pendulum(s) + push, s), state, pushes)
            return (final**2).sum() + path.mean()

        return jax.jit(jax.value_and_grad(loss, (0, 1)))(*arguments)

    arguments = np.array([0.3, 0.0]), random_array((100, 2), "float64") / 100
    got = run()
    with jax.disable_jit():
        assert_close(got, run())
