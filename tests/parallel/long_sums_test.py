"""Long products and sums on a mesh, where no native kernel helps."""

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax.sharding import AxisType
from tests.numpy.long_sums import assert_totals, factors, products, scatters, window_sums
from tests.parallel.support import mesh_of, put
from tests.support import assert_close, random_array


@pytest.mark.parametrize("sizes", [{"a": 2}, {"a": 4, "b": 2}], ids=str)
def test_long_sharded_products_do_not_drift(sizes):
    x, y, want = factors("float32")
    assert_totals(jax.jit(products)(*put([x, y], mesh_of(**sizes), "a")), want)


@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
@pytest.mark.parametrize("size", [4 * 2053, 2**14])
def test_blocks_of_a_sharded_axis_meet_their_partners(kind, size):
    """2053 is prime, so those blocks are padded."""
    x, y = random_array((size, 2)), random_array((size, 4), seed=1)
    mesh = mesh_of(kind, a=4, b=2)
    got = jax.jit(lambda x, y: x.T @ y)(put(x, mesh, "a"), put(y, mesh, "a", "b"))
    np.testing.assert_allclose(got, x.T.astype(float) @ y, atol=1e-3)


def test_long_products_in_shard_map():
    x, y, want = factors("complex64")
    mesh = mesh_of(a=2, b=2)

    @jax.shard_map(mesh=mesh, in_specs=jax.P("a"), out_specs=jax.P(), axis_names={"a"})
    def product(x, y):
        return jax.lax.psum(x[None] @ y[:, None], "a")

    assert_totals({"product": jax.jit(product)(*put([x, y], mesh, "a"))}, want)


def test_a_running_sum_along_a_sharded_axis():
    """If the partitioner cuts the axis, XLA adds up each prefix anew, one term after another."""
    mesh, x = mesh_of(a=2, b=2), np.full((2, 2**16), 0.1, np.float32)
    got = jax.jit(lambda x: x.cumsum(1))(put(x, mesh, "b", "a"))
    np.testing.assert_allclose(got, x.cumsum(1, float), 3e-6)


def test_long_sharded_windows_and_scatters_do_not_drift():
    mesh = mesh_of(a=2)
    x, y, want = factors("float32")
    assert_totals(jax.jit(window_sums)(*put([x, y], mesh, "a")), want)
    assert_totals(jax.jit(scatters)(put(x, mesh, "a")), x.size * float(x[0]), 1e-6)


@pytest.mark.parametrize("function", [jnp.mean, jnp.var, jnp.std])
def test_moments_keep_the_sharding_of_their_other_axes(function):
    x = random_array((4, 6))
    got = jax.jit(lambda x: function(x, 0))(put(x, mesh_of(AxisType.Explicit, a=2, b=2), "a", "b"))
    assert got.sharding.spec == jax.P("b")
    assert_close(got, function(x, 0))


def test_a_sharded_mean_whose_sum_overflows():
    assert jnp.mean(put(np.full(8, 2.0**127, np.float32), mesh_of(a=2), "a")) == 2.0**127
