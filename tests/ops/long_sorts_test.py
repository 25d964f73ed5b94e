"""Rows that are long enough for the native sort to cut them into buckets."""

import numpy as np
import pytest

import jax
import jax.numpy as jnp

SIZE = 300_001


def with_specials(rng):
    x = rng.standard_normal(SIZE)
    x[rng.integers(0, SIZE, 5000)] = rng.choice([0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf], 5000)
    return x


def with_outliers(rng):
    return np.where(rng.random(SIZE) < 1e-4, -(2**30), rng.integers(0, 5000, SIZE))


ROWS = {
    "normal": (with_specials, "float32"),
    "normal doubles": (with_specials, "float64"),
    "normal halves": (with_specials, "float16"),
    "one binade": (lambda rng: 1 + rng.random(SIZE) / 16, "float32"),
    "all bits": (lambda rng: rng.integers(-(2**31), 2**31, SIZE), "int32"),
    "one large bucket": (with_outliers, "int32"),
    "one large wide bucket": (with_outliers, "int64"),
    "equal": (lambda rng: np.full(SIZE, 7), "int64"),
    "several rows": (lambda rng: rng.standard_normal((3, 70_000)), "float32"),
}
sort_both_ways = jax.jit(lambda x: (jnp.sort(x), jnp.argsort(x)))


@pytest.mark.parametrize("name", ROWS)
def test_the_order_is_numpys_stable_one(name, x64):
    draw, dtype = ROWS[name]
    x = draw(np.random.default_rng(0)).astype(dtype)
    values, order = sort_both_ways(x)
    want = np.argsort(x, kind="stable")
    np.testing.assert_array_equal(order, want)
    assert values.tobytes() == np.take_along_axis(x, want, -1).tobytes()
