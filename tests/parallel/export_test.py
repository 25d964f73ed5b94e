"""Exported functions of several devices."""

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import export, lax
from jax.sharding import AxisType
from tests.parallel.support import counting, mesh_of, put
from tests.support import assert_close


@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
def test_shardings_and_collectives_are_kept(kind):
    mesh = mesh_of(kind, x=4)
    rows = jax.NamedSharding(mesh, jax.P("x"))
    offset = put(counting(8, 2), mesh, "x")

    @jax.jit(in_shardings=rows, out_shardings=rows)
    def f(x):
        share = jax.shard_map(
            lambda part: part / lax.psum(part, "x"),
            mesh=mesh,
            out_specs=rows.spec,
            in_specs=rows.spec,
        )
        return jnp.sin(share(x + offset))

    x = put(counting(8, 2), mesh, "x")
    loaded = export.deserialize(export.export(f)(x).serialize(vjp_order=1))
    assert (loaded.nr_devices, loaded.in_shardings_jax(mesh)) == (4, (rows,))
    assert loaded.out_shardings_jax(mesh) == (rows,)
    assert loaded.call(x).sharding.is_equivalent_to(rows, 2)
    assert_close(loaded.call(x), f(x))
    with jax.set_mesh(mesh):
        assert_close(*(jax.grad(lambda x, g=g: g(x).sum())(x) for g in (loaded.call, f)))
    assert "all_reduce" in loaded.mlir_module()
    with pytest.raises(ValueError, match="device"):
        loaded.call(np.asarray(x))


def test_a_function_for_one_device_runs_on_several():
    one = jax.NamedSharding(mesh_of(AxisType.Auto, x=1), jax.P("x"))
    exported = export.export(jax.jit(jnp.cumsum, in_shardings=one, out_shardings=one))(counting(4))
    x = put(counting(4), mesh_of(AxisType.Auto, x=4), "x")
    assert_close(exported.call(x), np.cumsum(counting(4)))
