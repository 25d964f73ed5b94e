"""The selection kernel against sorting, on the patterns that trouble a quickselect."""

import numpy as np
import pytest

import jax
from jax._src.ops.order_statistics import order_statistics, order_statistics_p


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("length", [1, 9, 100, 20_001])
def test_against_sorting(dtype, length, x64):
    rng, ramp = np.random.default_rng(length), np.arange(length)
    patterns = [
        rng.normal(size=length),
        rng.integers(0, 3, length),
        rng.choice([np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0], length),
        np.full(length, np.nan),
        np.ones(length),
        ramp,
        -ramp,
        np.minimum(ramp, length - ramp),
        ramp % 4,
    ]
    rows = np.array(patterns, dtype)
    ranks = rng.integers(-2, length + 2, (len(rows), 7), np.int32)
    want = np.take_along_axis(np.sort(rows), ranks.clip(0, length - 1), 1)
    for function in (order_statistics, jax.jit(order_statistics), order_statistics_p.expand):
        np.testing.assert_array_equal(function(*map(jax.numpy.asarray, (rows, ranks))), want)


@pytest.mark.parametrize("method", ["lower", "higher", "midpoint", "inverted_cdf"])
def test_float32_positions_hit_exact_ranks(method):
    percents, is_cdf = np.arange(1, 101, dtype=np.float32), method == "inverted_cdf"
    values = np.arange(is_cdf, 301, dtype=np.float32)
    traced = jax.jit(lambda q: jax.numpy.percentile(values, q, method=method))(percents)
    skipping = jax.numpy.nanpercentile(
        np.append(values, np.float32("nan")), percents, method=method
    )
    np.testing.assert_array_equal([traced, skipping], [3 * percents] * 2)


def test_a_median_along_a_symbolic_axis():
    rows = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 2"), np.float32)
    exported = jax.export.export(jax.jit(lambda x: jax.numpy.median(x, 0)))(rows)
    for count in (3, 4):
        x = np.random.default_rng(count).normal(size=(count, 2)).astype(np.float32)
        median = jax.export.deserialize(exported.serialize()).call(x)
        np.testing.assert_allclose(median, np.median(x, 0), rtol=1e-6)
    assert "stablehlo.sort" in exported.mlir_module()
