"""Short sorts and searches in a loop give the bits that they give eagerly."""

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from jax._src.cpu import translation

DTYPES = ["float32", "float64", "int32", "uint64"]


def with_ties(rng, shape, dtype):
    if np.dtype(dtype).kind == "f":
        pool = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1.5, -2.0]
    else:
        pool = [np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 1, 7]
    return rng.choice(np.array(pool, dtype), shape)


def assert_same_in_a_loop(function, *stacks):
    looped = jax.jit(lambda *stacks: lax.map(lambda xs: function(*xs), stacks))
    each = [function(*xs) for xs in zip(*stacks, strict=True)]
    for got, *wanted in zip(looped(*stacks), *each, strict=True):
        assert got.dtype == wanted[0].dtype
        assert got.tobytes() == np.stack(wanted).tobytes()


@pytest.mark.parametrize("seed", range(12))
def test_sorts(seed, x64):
    rng = np.random.default_rng(seed)
    shape = [(32,), (1,), (5, 7), (2, 6, 3)][seed % 4]
    axis, num_keys = int(rng.integers(len(shape))), 1 + seed % 3
    stacks = [with_ties(rng, (6, *shape), dtype) for dtype in rng.choice(DTYPES, 3)]
    assert_same_in_a_loop(lambda *xs: lax.sort(xs, axis, num_keys=num_keys), *stacks)


@pytest.mark.parametrize("dtype", DTYPES)
def test_positions_of_extremes(dtype, x64):
    def positions(x):
        return [f(x, axis, "int8") for f in (lax.argmax, lax.argmin) for axis in range(3)]

    assert_same_in_a_loop(positions, with_ties(np.random.default_rng(0), (6, 3, 1, 32), dtype))


def test_an_operand_that_rounds_differently_when_it_is_fused():
    def scores(a, b, c):
        return a * b[0] + c * c

    def orders(operands):
        x = scores(*operands)
        return x.argmax(-1), x.argmin(0), jnp.argsort(x)

    rng = np.random.default_rng(0)
    stacks = [rng.standard_normal(shape, "float32") for shape in [(99, 8), (99, 8), (99, 8, 8)]]
    x = np.stack([scores(*operands) for operands in zip(*stacks, strict=True)])
    wanted = x.argmax(-1), x.argmin(1), np.argsort(x)
    for got, right in zip(lax.map(orders, stacks), wanted, strict=True):
        np.testing.assert_array_equal(got, right)


def test_a_sort_that_is_too_long_for_the_kernel(monkeypatch):
    monkeypatch.setattr(translation, "_LONGEST_SORT", 4)
    keys, values = with_ties(np.random.default_rng(0), (2, 3, 5, 2), "float32")
    assert_same_in_a_loop(lambda *xs: lax.sort(xs, 0), keys, values)
