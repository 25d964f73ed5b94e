"""Allocations, and copies between the host and the cards."""

import threading

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from tests.gpu.plugin.support import copies_held, needs_mock, needs_plugin, recorded
from tests.support import compilations, run_python

pytestmark = needs_plugin

VALUES = np.arange(60_000, dtype=np.float32).reshape(200, 300)


@pytest.mark.parametrize(
    "settings",
    [{}, {"XLA_PYTHON_CLIENT_MEM_FRACTION": ".8"}, {"MOCK_POOLS": "0"}],
    ids=["default", "with a limit", "without pools"],
)
def test_freed_memory_serves_any_size(settings):
    code = """
        import jax, jax.numpy as jnp
        total = jax.devices()[0].device_memory_bytes_limit
        for share in (0.35, 0.6, 0.1, 0.7):
            jnp.zeros((int(share * total) >> 22, 1 << 20)).block_until_ready()
    """
    run_python(code, **settings)


@needs_mock
def test_no_memory_is_taken_at_the_start_and_the_pool_keeps_what_is_freed():
    code = """
        import ctypes
        ctypes.CDLL("libcuda.so.1").MockStartRecord()
        import jax
        from tests.gpu.plugin.support import recorded
        with recorded() as calls:
            jax.device_put(1.0).block_until_ready()
        print(sum(calls["allocate"]) < 1 << 20, calls["release_threshold"][-1] > 80e9)
    """
    assert run_python(code) == "True True"


def test_running_out_of_memory_is_an_error_that_passes():
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"RESOURCE_EXHAUSTED.*\d"):
        jnp.zeros((1 << 20, 1 << 20)).block_until_ready()
    assert jax.device_put(VALUES)[0].block_until_ready().shape == (300,)


@needs_mock
@pytest.mark.parametrize(
    "put",
    [jax.device_put, lambda x: jax.device_put(x, jax.devices()[0]), jnp.asarray, jnp.array],
    ids=["anywhere", "on a device", "asarray", "array"],
)
def test_an_upload_starts_at_once_and_is_not_waited_for(put):
    source = VALUES.copy()
    with recorded() as calls:
        with copies_held():
            x = put(source)
            source[...] = 0
            assert not x.is_ready()
        x.block_until_ready()
    assert calls["upload"] == [VALUES.nbytes]
    np.testing.assert_array_equal(x, VALUES)


@needs_mock
def test_an_array_that_was_put_can_be_donated():
    step = jax.jit(lambda x: x + 1, donate_argnums=0)
    x = jax.device_put(VALUES).block_until_ready()
    with recorded() as calls:
        step(x).block_until_ready()
    assert VALUES.nbytes not in calls["allocate"] + calls["upload"]


@needs_mock
def test_a_download_can_be_started_early():
    x = jax.device_put(VALUES).block_until_ready()
    with recorded() as calls:
        with copies_held():
            x.copy_to_host_async()
            x.copy_to_host_async()
        np.testing.assert_array_equal(x, VALUES)
    assert calls["download"] == [VALUES.nbytes]


@needs_mock
def test_a_download_outlives_its_array():
    """In a process of its own, where no earlier test's memory is still being freed."""
    code = """
        import time, jax, numpy as np
        from tests.gpu.plugin.support import copies_held, recorded

        def in_use():
            return jax.devices()[0].memory_stats()["bytes_in_use"]

        values, before = np.arange(60_000, dtype=np.float32), in_use()
        with recorded() as calls:
            x = jax.device_put(values).block_until_ready()
            with copies_held():
                x.copy_to_host_async()
                x.delete()
            # A thread of the plugin makes the copy, and only then frees the memory.
            deadline = time.monotonic() + 60
            while in_use() > before:
                assert time.monotonic() < deadline
                time.sleep(0.01)
            np.testing.assert_array_equal(jax.device_put(-values), -values)
        print(calls["download"])
    """
    assert run_python(code) == "[240000, 240000]"


@needs_mock
def test_other_threads_run_during_a_download():
    x, results = jax.device_put(VALUES).block_until_ready(), []
    reader = threading.Thread(target=lambda: results.append(np.asarray(x)))
    with copies_held():
        reader.start()
        reader.join(0.2)
        assert reader.is_alive()
    reader.join()
    np.testing.assert_array_equal(results[0], VALUES)


@needs_mock
def test_arrays_move_between_cards_without_the_host():
    code = """
        import itertools, jax, numpy as np
        from tests.gpu.plugin.support import recorded
        first, *others = jax.devices()
        auto = jax.sharding.AxisType.Auto
        row = jax.make_mesh((2,), ("i",), (auto,), devices=others[1:])
        grid = jax.make_mesh((2, 2), ("i", "j"), (auto, auto))
        places = [(grid, jax.P("i", "j")), (row, jax.P(None, "i")), (grid, jax.P())]
        x = jax.device_put(np.zeros((400, 600), "float32")).block_until_ready()
        for place in [*itertools.starmap(jax.NamedSharding, places), others[0]]:
            with recorded() as calls:
                x = jax.device_put(x, place).block_until_ready()
            assert not calls["download"] and max(calls["upload"], default=0) <= 8, (place, calls)
    """
    run_python(code, MOCK_DEVICES="4")


@pytest.mark.parametrize(
    "use",
    [
        lambda x, j: x[j],
        lambda x, j: x[-1 - j, None, ...],
        lambda x, j: x[j : j + 32],
        lambda x, j: x[j : j + 32 : 2, j + 1],
        lambda x, j: x[j + 32 : j : -3],
        lambda x, j: x.at[j].set(0.0),
        lambda x, j: x.at[j : j + 4, j].add(1.0),
        lambda x, j: x.at[j : j + 8 : 2].set(1.0),
        lambda x, j: jax.random.wrap_key_data(x[:, :2].astype("uint32"))[j],
        lambda x, j: jax.grad(lambda x: x[j].sum())(x),
        lambda x, j: jax.lax.index_in_dim(x, j),
        lambda x, j: list(x[:9]) if j > 1 else next(iter(x[:9])),
    ],
)
def test_an_eager_index_is_compiled_once_for_all_values(use):
    x = jax.device_put(VALUES)
    use(x, 0), use(x, 1)
    with compilations() as records:
        for j in range(2, 8):
            use(x, j)
    assert not records


def on_host(kind="pinned_host"):
    return jax.sharding.SingleDeviceSharding(jax.devices()[0], memory_kind=kind)


@pytest.mark.parametrize("kind", ["pinned_host", "unpinned_host"])
def test_an_array_in_host_memory_takes_none_of_the_card(kind):
    device = jax.devices()[0]
    x = jax.device_put(VALUES).block_until_ready()
    before = device.memory_stats()["bytes_in_use"]
    parked = jax.device_put(x, on_host(kind)).block_until_ready()
    assert parked.sharding.memory_kind == kind
    assert device.memory_stats()["bytes_in_use"] < before + VALUES.nbytes
    np.testing.assert_array_equal(parked, VALUES)
    np.testing.assert_array_equal(jax.device_put(parked, on_host("device")), VALUES)


@needs_mock
def test_a_program_reads_and_writes_pinned_memory():
    def step(x):
        return jax.device_put(jax.device_put(x, on_host("device")) + 1, on_host())

    run, x = jax.jit(step, out_shardings=on_host()), jax.device_put(VALUES, on_host())
    assert run(x).block_until_ready().sharding.memory_kind == "pinned_host"
    with recorded() as calls:
        run(x).block_until_ready()
    assert calls["allocate"].count(VALUES.nbytes) <= 1
