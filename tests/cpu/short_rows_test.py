"""Many rows of a few elements, for which both engines have ways of their own."""

import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import jax
import jax.numpy as jnp
from jax import lax
from tests.support import each_engine, each_seed

ROWS = 1103


def numbered(*shape, dtype="float32"):
    return (np.arange(np.prod(shape)) * 7 % 101).reshape(shape).astype(dtype)


def nests_of(function, *args):
    return jax.jit(function).lower(*args).compile().as_text().split("\n\n")[1].splitlines()


@each_seed(30)
def test_strided_arrays_are_copied_whole(seed):
    rng = random.Random(seed)
    shape = (*rng.choice([(), (3,), (2, 1, 3)]), rng.choice([9, 67, 600]), rng.randint(2, 18))
    x = numbered(*shape, dtype=rng.choice(["int8", "float16", "float32", "complex64", "bool"]))
    steps = [slice(None), slice(None, None, -1), slice(None, None, 2), slice(-3, None)]
    for _ in range(8):
        index = [rng.choice(steps) for _ in shape]
        index.insert(rng.randint(0, x.ndim), None)
        assert_array_equal(jnp.asarray(x)[tuple(index)], x[tuple(index)])
        assert_array_equal(jnp.asarray(x[tuple(index)]), x[tuple(index)])
    repeated = np.broadcast_to(x[..., :1], shape)
    assert_array_equal(jnp.asarray(repeated), repeated)


@each_engine
@pytest.mark.parametrize("width", [2, 3, 5, 8, 11, 16, 17])
def test_moves_and_reductions(run, width):
    def results(module, x):
        return [
            module.stack([x[:, i] * (i + 2) for i in range(width)], 1),
            module.concatenate([x[:, 1:] * 2, x[:, :1]], 1) + x,
            module.pad(x[:, 1:], ((0, 0), (0, 1))) - x,
            module.pad(x, 1, "reflect"),
            module.roll(x, 1, 0) - x,
            module.roll(x, -2, 0),
            module.repeat(x.ravel(), 3),
            x * x[0],
            x[np.array([3, -1, 3])],
            x.T,
            x.sum(0),
            x.min(0),
            x.cumsum(1),
        ]

    x = numbered(ROWS, width)
    got = run(lambda x: results(jnp, x))(jnp.asarray(x))
    jax.tree.map(assert_array_equal, got, results(np, x))


def test_a_stack_is_written_in_one_pass():
    assert len(nests_of(lambda x: jnp.stack([x * i for i in range(9)], 1), numbered(ROWS))) == 1


@pytest.mark.parametrize("gap", [1, 2, 6])
def test_pads_with_gaps(gap):
    amounts = [(low, high) for low in range(-8, 9) for high in (-8, -1, 0, 1, gap, 9)]

    def pads(x):
        return [lax.pad(x, -1.0, [(*pair, gap)]) for pair in amounts if sum(pair) >= -5 - 4 * gap]

    x = jnp.asarray(numbered(5))
    jax.tree.map(assert_array_equal, jax.jit(pads)(x), pads(x))


def test_threads_share_the_rows_of_a_scatter_into_columns():
    def add(x, columns, updates):
        return x.at[:, columns].add(updates)

    x, columns, updates = numbered(ROWS, 40), numbered(90, dtype="int32") % 40, numbered(ROWS, 90)
    want = x.copy()
    np.add.at(want, (slice(None), columns), updates)
    assert_array_equal(jax.jit(add)(x, columns, updates), want)
    assert any(f"[{ROWS} apart, 90 kept]" in nest for nest in nests_of(add, x, columns, updates))
