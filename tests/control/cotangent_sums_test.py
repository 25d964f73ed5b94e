"""The gradient of a loop that reads small parts of a large array touches only those parts."""

import functools
import random

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from tests.support import assert_close, each_engine, each_seed, equations, random_array

SHAPE = (30, 20)
READS = {
    "an element": lambda x, i: x[i, 2],
    "a row": lambda x, i: x[i],
    "a column": lambda x, i: x[:, -i],
    "a fixed corner": lambda x, i: x[1:3, -4:],
    "a row and then its element": lambda x, i: x[1][i],
    "repeated rows": lambda x, i: x[jnp.array([0, 1, 1]) + i],
    "repeated columns": lambda x, i: x[:, jnp.array([[0, 1], [1, 0]]) * i],
    "repeated elements": lambda x, i: x[jnp.array([2, 1, 2, 2]), jnp.array([0, 0, 1, 0]) * i],
    "rows out of range": lambda x, i: jnp.take(x, jnp.array([-40, 3]) * i, 0, fill_value=0),
    "a window that is clipped": lambda x, i: lax.dynamic_slice(x, (20 * i, -i), (4, 3)),
    "a row in a call": jax.jit(lambda x, i: x[i]),
    "the flat array": lambda x, i: x.reshape(-1)[7 * i],
}
OTHERS = [lambda x, i: x * i, lambda x, i: x[::7, ::2], lambda x, i: x.T[i], lambda x, i: x[1:]]


def loop_over(reads, x):
    def step(total, i):
        return 2 * total + sum((read(x, i) ** 2).sum(dtype="float32") for read in reads), None

    return lax.scan(step, jnp.float32(0), jnp.arange(3))[0]


def on_whole_arrays(gradient, x):
    """The primitives that make an array as large as `x` in a step of the backward loop."""
    loops = [eqn for eqn in equations(jax.make_jaxpr(gradient)(x)) if eqn.primitive.name == "scan"]
    body = loops[-1].params["jaxpr"]
    return {eqn.primitive.name for eqn in body.eqns if eqn.outvars[0].aval.size == x.size}


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("name", READS)
def test_no_step_makes_or_adds_a_whole_array(name, dtype):
    gradient = jax.grad(lambda x: loop_over([READS[name]] * 2, x))
    whole = on_whole_arrays(gradient, jnp.ones(SHAPE, dtype))
    assert whole and whole <= {"dynamic_update_slice", "scatter-add", "reshape"}


@each_engine
@each_seed(12)
def test_two_orders_are_those_of_the_unrolled_loop(run, seed):
    reads = random.Random(seed).choices([*READS.values(), *OTHERS], k=3)
    x = jnp.asarray(random_array(SHAPE, "int32", seed), "float32")

    def unrolled(x):
        steps = [[(read(x, jnp.int32(i)) ** 2).sum() for read in reads] for i in range(3)]
        return sum(2 ** (2 - i) * sum(terms) for i, terms in enumerate(steps))

    def derivatives(function, x):
        slope = jax.grad(function)
        return slope(x), jax.grad(lambda x: (slope(x) * x).sum())(x), jax.vmap(slope)(x[None] + 1)

    got = run(lambda x: derivatives(lambda x: loop_over(reads, x), x))(x)
    assert_close(got, derivatives(unrolled, x), 0)


def test_a_carry_that_is_filled_row_by_row():
    def fill(x, loop):
        return (loop(1, 5, lambda i, x: x.at[i].set(x[i - 1] * x[i]), x) ** 2).sum()

    def unrolled(start, stop, body, x):
        return functools.reduce(lambda x, i: body(i, x), range(start, stop), x)

    x, slope = random_array(SHAPE), jax.grad(fill)
    assert_close(slope(x, lax.fori_loop), slope(jnp.asarray(x), unrolled))
    assert "add" not in on_whole_arrays(lambda x: slope(x, lax.fori_loop), x)


def test_a_large_total_does_not_lose_a_step_of_many_small_terms():
    def total(x):
        step = lambda _, weight: (None, weight * x[jnp.zeros(16, int)].sum())  # noqa: E731
        return lax.scan(step, None, jnp.array([1, 1, 2.0**22]))[1].sum()

    assert jax.grad(total)(jnp.ones(1000))[0].item() == 2**26 + 32


def test_a_while_loop():
    def total(x):
        body = lambda state: (state[0] + 1, state[1] + x[state[0]] ** 2)  # noqa: E731
        return lax.while_loop(lambda state: state[0] < 5, body, (0, 0.0))[1]

    x = np.arange(1000, dtype="float32")
    assert_close(jax.jit(jax.grad(total))(x), np.where(x < 5, 2 * x, 0), 0)
