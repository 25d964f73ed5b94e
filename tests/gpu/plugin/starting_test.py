"""Loading the plugin: devices, flags, and what it finds of NVIDIA's installation."""

import os
import socket
import subprocess
import sys

import pytest

import jax
import jax.numpy as jnp
from tests.gpu.plugin.support import needs_mock, needs_plugin, optimized, recorded
from tests.support import run_python

pytestmark = needs_plugin


def test_what_a_device_says_of_itself():
    device = jax.devices()[0]
    assert float(device.compute_capability) >= 7.5 and device.core_count > 0
    assert device.shared_memory_per_block_optin >= 64 << 10
    assert device.device_vendor == "NVIDIA Corporation"
    assert device.client.platform_version.startswith("cuda 13")
    assert device.memory_stats()["bytes_limit"] > 1 << 30
    assert not hasattr(jax.devices("cpu")[0], "compute_capability")


@needs_mock
def test_a_training_step_is_one_graph_and_allocates_only_its_loss():
    def step(layers, x):
        def loss(layers):
            y = x
            for w in layers:
                y = jnp.tanh(y * w).cumsum(0) / y.sum(1, keepdims=True)
            return y.sum()

        value, slopes = jax.value_and_grad(loss)(layers)
        return jax.tree.map(lambda w, slope: w - 0.1 * slope, layers, slopes), value

    step, x = jax.jit(step, donate_argnums=0), jnp.ones((8, 1000))
    layers, _ = jax.block_until_ready(step([x + 1, x + 2], x))
    with recorded() as calls:
        jax.block_until_ready(step(layers, x))
    assert len(calls["cuGraphLaunch"]) == 1 and not calls["cuLaunchKernel"]
    assert x.nbytes not in calls["allocate"] and not calls["upload"] + calls["download"]


@needs_mock
def test_our_kernels_are_called_on_the_plugins_stream():
    solve, a = jax.jit(jnp.linalg.solve), jnp.eye(300)
    with recorded() as calls:
        solve(a, a[0]).block_until_ready()
    assert calls["cusolverDnSetStream"] and len(calls["cusolverDnXgetrf"]) == 1


def test_without_our_kernels_there_is_one_warning():
    code = """
        import sys, warnings
        sys.modules["_javelin_cuda"] = None
        import jax, numpy as np
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            jax.jit(lambda x: x + 1).lower(1)
            assert not caught
            for n in (5, 6):
                jax.jit(jax.lax.linalg.lu).lower(np.eye(n))
        warning, = caught
        print(warning.message)
    """
    assert "jax[cuda]" in run_python(code)


@needs_mock
def test_cards_are_chosen_by_an_option_and_compiled_for_in_silence():
    code = """
        import jax, jax.numpy as jnp
        jax.config.update("jax_cuda_visible_devices", "0,1")
        mesh = jax.make_mesh((2,), ("i",), (jax.sharding.AxisType.Auto,))
        x = jax.device_put(jnp.zeros((4, 6)), jax.NamedSharding(mesh, jax.P("i")))
        print([device.local_hardware_id for device in jax.devices()], (x + 1).sharding.spec[0])
    """
    assert run_python(code, MOCK_DEVICES="4") == "[0, 1] i"


@needs_mock
@pytest.mark.parametrize("cards", ["2", "1,3"])
def test_cards_that_are_not_the_first(cards):
    code = """
        import jax
        results = [abs(jax.device_put(1.0, device)) for device in jax.devices()]
        print(*[x.block_until_ready().device.local_hardware_id for x in results], sep=",")
    """
    assert run_python(code, MOCK_DEVICES="4", JAX_CUDA_VISIBLE_DEVICES=cards) == cards


def test_no_flag_ends_the_process(tmp_path):
    code = """
        import warnings, jax
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            jax.jit(lambda x: x + 1)(1.0)
            print(len(jax.devices("cpu")))
        for warning in caught:
            words = str(warning.message).split()
            print(words[3], words[-1])
    """
    only_in_the_newer = "--xla_gpu_command_buffer_update_mode=ALWAYS_UPDATE"
    flags = [only_in_the_newer, f"--xla_dump_to='{tmp_path}/a b'", "--xla_gpu_autotune_level=high"]
    flags += ["--xla_force_host_platform_device_count=3"]
    assert run_python(code, XLA_FLAGS=" ".join(flags)).splitlines() == [
        "3",
        "cuda --xla_gpu_autotune_level=high",
    ]
    assert list((tmp_path / "a b").iterdir())


def test_the_assembler_is_that_of_the_installation(tmp_path):
    for folder in ("", "bin", "cuda_sdk_lib/bin"):
        impostor = tmp_path / folder / "ptxas"
        impostor.parent.mkdir(parents=True, exist_ok=True)
        impostor.write_text(f"#!/bin/sh\ntouch {tmp_path}/was_run\n")
        impostor.chmod(0o755)
    code = """
        import os, sys, jax
        jax.devices()
        os.chdir(sys.argv[1])
        jax.jit(jax.numpy.tan)(1.0).block_until_ready()
    """
    run_python(code, str(tmp_path), PATH=f"{tmp_path}/bin:{os.environ['PATH']}")
    assert not (tmp_path / "was_run").exists()


@needs_mock
def test_the_disk_cache_is_for_one_version_of_each_library(tmp_path):
    code = """
        import jax
        jax.monitoring.register_event_listener(lambda event: print(event.rpartition("_")[2]))
        jax.jit(jax.lax.sin)(1.0)
    """
    cache = {"JAX_ENABLE_COMPILATION_CACHE": "true", "JAX_COMPILATION_CACHE_DIR": str(tmp_path)}
    changes = [{}, {}, {"MOCK_CUDNN_VERSION": "93000"}, {"MOCK_DRIVER_VERSION": "13010"}]
    outcomes = [run_python(code, **cache, **change) for change in changes]
    assert outcomes == ["misses", "hits", "misses", "misses"]


def test_levels_of_effort_reach_the_compiler_and_leave_llvm_alone(tmp_path):
    def settings(name, **options):
        optimized(jnp.sin, 1.0, xla_dump_to=str(tmp_path / name), **options)
        return "".join(path.read_text() for path in (tmp_path / name).glob("*.config.pbtxt"))

    assert "optimization_level: EFFORT_O1" in settings("option", optimization_level="O1")
    assert "memory_fitting_level: EFFORT_O3" in settings("memory", memory_fitting_level="O3")
    assert "xla_backend_optimization_level: 3" in settings("llvm", optimization_level="O1")
    jax.config.update("jax_optimization_level", "O3")
    try:
        assert "optimization_level: EFFORT_O3" in settings("config")
    finally:
        jax.config.update("jax_optimization_level", "UNKNOWN")
    with pytest.raises(ValueError, match="optimization_level is one of UNKNOWN, O0"):
        optimized(jnp.sin, 1.0, optimization_level="fast")


@needs_mock
def test_two_processes_have_a_card_each():
    code = """
import jax
jax.distributed.initialize()
print(jax.device_count(), jax.local_devices()[0].local_hardware_id)
"""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    launcher = {"MOCK_DEVICES": "2", "JAX_COORDINATOR_ADDRESS": address, "PMI_SIZE": "2"}
    processes = [
        subprocess.Popen(
            [sys.executable, "-P", "-c", code],
            env=os.environ | launcher | {"PMI_RANK": rank, "MPI_LOCALRANKID": rank},
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank in "01"
    ]
    assert [process.communicate(timeout=200)[0] for process in processes] == ["2 0\n", "2 1\n"]
