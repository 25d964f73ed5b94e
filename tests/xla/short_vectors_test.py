"""Computing a loop's short vectors as scalars changes no result."""

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from jax._src.core.evaluation import evaluate
from jax._src.xla.steering import short_vectors
from tests.support import assert_close, random_array

TABLE = np.array([[1, 2], [3, 4]], np.int32)


def pendulum(state):
    return state + 0.01 * jnp.stack([state[1], -jnp.sin(state[0])])


def matrices(state):
    square = jnp.concatenate([state, state[::-1] ** 2]).reshape(2, 2).T * TABLE
    return square.sum(0), square.sum(), jnp.where(square > 1, square, state), square[:1] + square


def pieces(state):
    first, second = jnp.split(jax.jit(pendulum)(state), 2)
    padded = lax.pad(state, 7.0, [(1, 0, 1)])
    return padded, jnp.concatenate([second, first]).astype("int32") & 1, jnp.full(2, 1.5), 2.0


@pytest.mark.parametrize(
    "body", [pendulum, matrices, pieces, jax.grad(lambda s: pendulum(pendulum(s)).sum())]
)
def test_the_same_bits_and_types(body):
    x = jnp.asarray(random_array((2,), seed=3))
    jaxpr = jax.make_jaxpr(body)(x)
    assert short_vectors.applies(jaxpr)
    rewritten = short_vectors.on_scalars(jaxpr)
    assert rewritten.out_avals == jaxpr.out_avals
    sums = [eqn for eqn in rewritten.eqns if eqn.primitive.name in ("add", "mul")]
    assert sums and not any(eqn.outvars[0].aval.shape for eqn in sums)
    with jax.disable_jit():
        assert_close(evaluate(rewritten, [x]), evaluate(jaxpr, [x]), tolerance=0)


@pytest.mark.parametrize(
    ("body", "x"),
    [
        (pendulum, np.ones(2, "float16")),
        (jnp.sin, np.ones(2, "float32")),
        (lambda x: jnp.concatenate([x, x]), np.ones(3, "float32")),
        (lambda x: pendulum(x) @ x, np.ones(2, "float32")),
        (lambda x: (jax.debug.print("{}", x), pendulum(x))[1], np.ones(2, "float32")),
    ],
)
def test_other_bodies_are_left_alone(body, x):
    assert not short_vectors.applies(jax.make_jaxpr(body)(x))


def test_a_long_scan_and_its_gradient(x64, monkeypatch):
    def run():
        def loss(state, pushes):
            final, path = lax.scan(lambda s, push: (pendulum(s) + push, s), state, pushes)
            return (final**2).sum() + path.mean()

        return jax.jit(jax.value_and_grad(loss, (0, 1)))(*arguments)

    arguments = np.array([1.0, 0.0]), random_array((300, 2), "float64") / 100
    rewritten, on_scalars = [], short_vectors.on_scalars
    monkeypatch.setattr(short_vectors, "on_scalars", lambda x: rewritten.append(x) or on_scalars(x))
    got = run()
    assert len(rewritten) == 2
    monkeypatch.setattr(short_vectors, "applies", lambda _: False)
    assert_close(got, run())
