import numpy as np
import pytest

import jax
import jax.numpy as jnp
from tests.support import assert_close, check_derivatives, random_array

IDS = np.array([2, 0, -1, 2, 7, 0, 2])
REDUCTIONS = {"sum": 0, "prod": 1, "max": -np.inf, "min": np.inf}


@pytest.mark.parametrize("name", REDUCTIONS)
@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_segments_match_numpy(name, dtype):
    function, data = getattr(jax.ops, f"segment_{name}"), random_array((7, 2), dtype)
    identity = (
        REDUCTIONS[name] if dtype == "float32" else np.clip(REDUCTIONS[name], -(2**31), 2**31 - 1)
    )

    def expected(ids, count):
        rows = [getattr(np, name)(data[ids == i], 0, initial=identity) for i in range(count)]
        return np.array(rows, dtype)

    def variants(data, ids):
        options = [{}, {"bucket_size": 3}, {"mode": "clip"}]
        return [function(data, ids, 4, **each) for each in options]

    want = [expected(IDS, 4), expected(IDS, 4), expected(IDS.clip(0, 3), 4)]
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        assert_close(variants(data, IDS), want)
        assert_close(jax.jit(variants)(data, IDS), want)
        assert_close(function(data, IDS), expected(IDS, 8))
        assert_close(jax.vmap(lambda column: function(column, IDS, 4), 1, 1)(data), want[0])
        assert function(data[:0], IDS[:0]).shape == (0, 2)


@pytest.mark.parametrize("function", [jax.ops.segment_sum, jax.ops.segment_max])
def test_derivatives(function, x64):
    check_derivatives(lambda x: function(x, IDS % 2, 2), [random_array((7, 2), "float64")])


@pytest.mark.parametrize("bucket_size", [None, 300])
def test_half_precision_sums_do_not_stall(bucket_size):
    ones, ids = jnp.ones(1024, jnp.bfloat16), jnp.zeros(1024, int)
    assert jax.ops.segment_sum(ones, ids, 1, bucket_size=bucket_size) == 1024


def test_buckets_round_less():
    data = jnp.array([2.0**24, 0, 0, 0, 1, 1, 1, 1])
    assert jax.ops.segment_sum(data, jnp.zeros(8, int), 1, bucket_size=4) == 2**24 + 4


def test_booleans_are_counted():
    assert jax.ops.segment_sum(jnp.ones(7, bool), IDS, 3).tolist() == [2, 0, 3]


def test_the_number_of_segments_must_be_static():
    with pytest.raises(jax.errors.ConcretizationTypeError, match="num_segments"):
        jax.jit(jax.ops.segment_sum)(jnp.ones(7), IDS)
    with pytest.raises(ValueError, match="non-negative"):
        jax.ops.segment_sum(jnp.ones(7), IDS, -1)


@pytest.mark.parametrize("width", [4, 8, 12, 40])
@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
def test_many_rows_of_any_width(width, dtype, x64):
    rng = np.random.default_rng(width)
    x, ids = rng.integers(-9, 9, (70_001, width)).astype(dtype), rng.integers(-2, 103, 70_001)
    expected, inside = np.zeros((101, width), dtype), (ids >= 0) & (ids < 101)
    np.add.at(expected, ids[inside], x[inside])
    for total in (jax.ops.segment_sum, jax.jit(jax.ops.segment_sum, static_argnums=2)):
        np.testing.assert_array_equal(total(x, ids, 101), expected, strict=True)
