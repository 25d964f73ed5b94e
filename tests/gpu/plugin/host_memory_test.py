"""XLA's plugin for CUDA takes our annotations for the host's memory."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental.compute_on import compute_on
from jax.memory import Space
from tests.gpu.plugin.support import needs_plugin

pytestmark = needs_plugin

X = np.arange(1 << 14, dtype=np.float32).reshape(128, 128)


def test_an_array_goes_to_pinned_memory_and_back():
    x = jax.device_put(jax.device_put(X), Space.Host)
    assert x.sharding.memory_kind == "pinned_host"
    assert_array_equal(x, X)
    back = jax.device_put(x, jax.devices()[0])
    assert back.sharding.memory_kind == "device"
    assert_array_equal(back, X)


def test_arguments_and_results_take_no_memory_of_the_device():
    host = jax.sharding.SingleDeviceSharding(jax.devices()[0], memory_kind="pinned_host")
    f = jax.jit(lambda x: 2 * jax.device_put(x, Space.Device), out_shardings=host)
    sizes = f.lower(jax.device_put(X, host)).compile().memory_analysis()
    assert (sizes.argument_size_in_bytes, sizes.output_size_in_bytes) == (0, 0)


def test_offloaded_residuals_leave_the_device():
    def scratch_space(policy):
        layer = jax.checkpoint(lambda x, _: (jnp.sin(x @ x), None), policy=policy)
        f = jax.grad(lambda x: lax.scan(layer, x, length=64)[0].sum())
        return jax.jit(f).lower(X).compile().memory_analysis().temp_size_in_bytes

    policies = jax.checkpoint_policies
    offloading = policies.offload_dot_with_no_batch_dims("device", "pinned_host")
    assert scratch_space(policies.dots_saveable) - scratch_space(offloading) > 50 * X.nbytes


@pytest.mark.parametrize("compute_type", ["device_host", "gpu_stream:1"])
def test_compute_on_compiles(compute_type):
    f = compute_on(
        lambda x: jnp.sin(x) * X, compute_type=compute_type, out_memory_spaces=Space.Device
    )
    assert "async" in jax.jit(lambda x: f(x + 1) + 2).lower(X).compile().as_text()
