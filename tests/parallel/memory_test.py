"""The host's memory kinds, offloading, and `compute_on`."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import jax
import jax.numpy as jnp
from jax import NamedSharding, P, lax
from jax.ad_checkpoint import checkpoint_name
from jax.experimental.compute_on import compute_on
from jax.memory import Space
from jax.sharding import AxisType, SingleDeviceSharding
from tests.parallel.support import counting, mesh_of
from tests.support import assert_close, random_array

SHARDINGS = {
    "one device": lambda: SingleDeviceSharding(jax.devices()[1]),
    "automatic": lambda: NamedSharding(mesh_of(x=2), P("x")),
    "explicit": lambda: NamedSharding(mesh_of(AxisType.Explicit, x=2), P("x")),
}


def for_a_gpu(f, *args):
    return jax.jit(f).trace(*args).lower(lowering_platforms=["cuda"]).as_text()


@pytest.mark.parametrize("kind", ["pinned_host", "unpinned_host"])
@pytest.mark.parametrize("name", SHARDINGS)
def test_arrays_go_to_the_host_and_back(name, kind):
    device = SHARDINGS[name]()
    host = pickle.loads(pickle.dumps(device.with_memory_kind(kind)))
    x = jax.device_put(counting(4), host)
    assert (x.sharding, x.addressable_data(0).sharding.memory_kind) == (host, kind)
    assert not host.is_equivalent_to(device, 1)
    step = jax.jit(lambda x: jax.device_put(x, device) + 1, out_shardings=host, donate_argnums=0)
    x = step(step(x))
    assert (x.sharding, jax.device_put(x, Space.Device).sharding) == (host, device)
    assert_array_equal(x, counting(4) + 2)


def test_types_say_which_memory():
    x = jax.device_put(counting(4), Space.Host)
    assert (str(jax.typeof(x)), jax.typeof(x).memory_space) == ("float32<host>[4]", Space.Host)
    gradient = jax.grad(lambda x: (jax.device_put(x, Space.Device) ** 2).sum())
    for result in (2 * x, jax.jit(lambda x: x + x)(x), gradient(x), jax.jit(gradient)(x)):
        assert (result.sharding.memory_kind, result.tolist()) == ("pinned_host", [0, 2, 4, 6])
    with pytest.raises(ValueError, match="memory_space"):
        x + jnp.ones(4)
    with pytest.raises(ValueError, match="memory kind"):
        x.sharding.with_memory_kind("disk")
    assert [m.kind for m in x.device.addressable_memories()][:2] == ["device", "pinned_host"]


def test_a_gpu_is_told_where_arguments_and_results_are():
    x = jax.device_put(counting(4), Space.Host)
    text = for_a_gpu(lambda x: jax.device_put(2 * jax.device_put(x, Space.Device), Space.Host), x)
    assert text.count('mhlo.memory_kind = "pinned_host"') == 2
    assert text.index('placement = "device"') < text.index('placement = "pinned_host"')


def test_a_policy_offloads_what_a_loop_saves():
    policy = jax.checkpoint_policies.save_and_offload_only_these_names(
        names_which_can_be_saved=[],
        names_which_can_be_offloaded=["hidden"],
        offload_src="device",
        offload_dst="pinned_host",
    )

    def layer(x, w):
        return jnp.sin(checkpoint_name(x @ w, "hidden")), None

    def loss(layer):
        return jax.grad(lambda w, x: lax.scan(layer, x, w)[0].sum())

    offloading, operands = (
        loss(jax.checkpoint(layer, policy=policy)),
        (random_array((5, 3, 3)), counting(2, 3)),
    )
    assert "f32<host>[5,2,3]" in str(jax.make_jaxpr(offloading)(*operands))
    assert for_a_gpu(offloading, *operands).count("annotate_device_placement") == 2
    for run in (offloading, jax.jit(offloading)):
        assert_close(result := run(*operands), loss(layer)(*operands), 1e-5)
        assert result.sharding.memory_kind == "device"


def test_compute_on_takes_its_derivative_along():
    table = jnp.arange(100.0)

    @compute_on(compute_type="device_host", out_memory_spaces=Space.Device)
    def scale(x, y):
        return x * y * table[:4]

    x, gradient = counting(4), jax.grad(lambda x: scale(x, x).sum())
    assert_array_equal(scale(jax.device_put(x, Space.Host), x), x**3)
    assert_array_equal(jax.jit(jax.vmap(gradient))(x[None])[0], 2 * x**2)
    assert for_a_gpu(gradient, x).count('_xla_compute_type = "host"') == 2
    on_stream = compute_on(jnp.sin, compute_type="gpu_stream:1", out_memory_spaces=Space.Host)
    assert '_xla_stream_annotation = "1"' in for_a_gpu(on_stream, x)
    assert jax.jit(on_stream)(np.zeros(2)).sharding.memory_kind == "pinned_host"
    with pytest.raises(ValueError, match="Invalid compute type"):
        compute_on(jnp.sin, compute_type="moon", out_memory_spaces=Space.Host)
