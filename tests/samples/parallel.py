"""Callbacks, and the primitives of meshes and named axes, on one device."""

from functools import partial

import numpy as np

import jax
import jax.ffi
from jax import lax
from jax._src.host import cpu_kernels
from jax.experimental import io_callback
from jax.experimental.compute_on import compute_on
from jax.experimental.custom_partitioning import custom_partitioning
from jax.memory import Space
from tests.samples import TRANSIENT, add

FLOAT = ["float32"]


def _observed(x):
    jax.debug.callback(lambda x: None, x)
    return x


def _mesh():
    return jax.sharding.Mesh(jax.devices()[:1], ("x",))


def _on_a_mesh(function, x):
    return jax.shard_map(function, mesh=_mesh(), in_specs=jax.P(), out_specs=jax.P("x"))(x)


def _varying(x):
    return lax.pcast(x, "x", to="varying")


add(
    "pure_callback",
    lambda x: jax.pure_callback(np.sin, x, x, vmap_method="expand_dims"),
    [(3,)],
    FLOAT,
    differentiable=False,
)
add("io_callback", lambda x: io_callback(np.sin, x, x), [(3,)], FLOAT, differentiable=False)
add("debug_callback", _observed, [(3,)], FLOAT)
add("shard_map", partial(_on_a_mesh, lax.sin), [(2, 3)], FLOAT)
add(
    "pcast",
    partial(_on_a_mesh, lambda x: x * lax.pcast(x, "x", to="reduced").sum() + _varying(x)),
    [(3,)],
    FLOAT,
)
add("pvary", partial(_on_a_mesh, _varying), [(3,)], FLOAT)
add(
    "sharding_constraint",
    lambda x: lax.with_sharding_constraint(x, jax.NamedSharding(_mesh(), jax.P("x"))),
    [(2, 3)],
    FLOAT,
)

_COLLECTIVES = {
    "psum": partial(lax.psum, axis_name="i"),
    "pmax": partial(lax.pmax, axis_name="i", axis_index_groups=[[0, 3], [2, 1]]),
    "pmin": partial(lax.pmin, axis_name="i"),
    "all_gather": partial(lax.all_gather, axis_name="i"),
    "reduce_scatter": partial(lax.psum_scatter, axis_name="i"),
    "all_to_all": lambda x: lax.all_to_all(x, "i", 0, 1),
    "ppermute": lambda x: lax.ppermute(x, "i", [(0, 1), (1, 3)]),
    "axis_index": lambda x: x * lax.axis_index("i").astype(x.dtype),
}
TRANSIENT.update([*_COLLECTIVES, "pcast", "pvary"])
for name, function in _COLLECTIVES.items():
    add(name, jax.vmap(function, axis_name="i"), [(4, 4, 2)], ["float32", "int32"])


jax.ffi.register_ffi_target("sample_sort", cpu_kernels.custom_calls()["javelin_sort"])


def _sorted_by_our_kernel(x):
    call = jax.ffi.ffi_call("sample_sort", x, vmap_method="broadcast_all")
    return call(x, kernel="sort", options=np.array([1]))


add("ffi_call", _sorted_by_our_kernel, [(3,)], FLOAT, differentiable=False, cpu_only=True)


def _inspected(x):
    jax.debug.inspect_array_sharding(x, callback=lambda sharding: None)
    return x


_partitioned = custom_partitioning(lambda x: lax.sin(x))
_partitioned.def_partition(
    lambda mesh, args, result: (mesh, lax.sin, result.sharding, result.sharding)
)
_on_the_host = compute_on(lax.sin, compute_type="device_host", out_memory_spaces=Space.Device)

add("inspect_sharding", _inspected, [(3,)], FLOAT)
add("custom_partitioning", _partitioned, [(3,)], FLOAT)
add("compute_on", _on_the_host, [(3,)], FLOAT)
