"""Other PJRT plugins. XLA's CPU plugin stands in for them, under other names."""

import ctypes
import os
import socket
import textwrap
import types

import numpy as np
import pytest

import jax
from jax._src.devices import gpus, plugins
from jax._src.host.installed import installed_file
from jax._src.processes import coordinator
from jax._src.processes.plugin_store import PluginStore
from tests.support import run_python

LIBRARY = installed_file("_javelin", "xla_cpu_pjrt.so") or installed_file(
    "xla_plugins", "xla_cpu_pjrt/xla_cpu_pjrt.so"
)
needs_stand_in = pytest.mark.skipif(
    LIBRARY is None or bool(plugins.installed()), reason="needs the CPU plugin, and no other"
)

PRELUDE = """
import ctypes, sys, warnings
import numpy as np
import jax, jax.numpy as jnp

def fails(kind, text, function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
    except kind as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"no error about {text}")
"""


def run(code, folder=None, **environment):
    path = f"sys.path.insert(0, {str(folder)!r})\n" if folder else ""
    return run_python(PRELUDE + path + textwrap.dedent(code), **{"JAX_PLATFORMS": ""} | environment)


def named(**paths):
    return {"PJRT_NAMES_AND_LIBRARY_PATHS": ",".join(f"{k}:{v}" for k, v in paths.items())}


def install_gpu_package(folder, package, library):
    """As the vendors' wheels do it, with an entry point and an `__init__` that must not run."""
    place = folder / "jax_plugins" / package
    place.mkdir(parents=True)
    (place / "__init__.py").write_text("raise SystemExit('The package was imported.')")
    os.symlink(library, place / f"{package.rstrip('0123456789')}_plugin.so")
    install_entry_point(folder, package, f"jax_plugins.{package}")


def install_entry_point(folder, name, module):
    record = folder / f"{name}-1.dist-info"
    record.mkdir()
    (record / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
    (record / "entry_points.txt").write_text(f"[jax_plugins]\n{name} = {module}\n")


@needs_stand_in
def test_arrays_and_programs_on_another_platform():
    code = """
        import pickle
        from numpy.testing import assert_allclose
        first, second, *_ = jax.devices()
        cpu, = jax.devices("cpu")
        assert (jax.default_backend(), first.platform) == ("abacus", "abacus")
        assert pickle.loads(pickle.dumps(second)) is second
        assert first.addressable_memories()[0] == first.memory("device") != cpu.default_memory()
        kinds = [memory.kind for memory in first.addressable_memories()]
        assert kinds == ["device", "pinned_host", "unpinned_host"]
        fails(ValueError, "memory kind 'disk'", first.memory, "disk")
        values = np.arange(6, dtype=np.float32).reshape(2, 3)
        x = jnp.asarray(values)
        assert (x.device, x.committed, (x + 1).device, jax.jit(jnp.sin)(x).device) == (
            first, False, first, first)
        for route in [(second, cpu), (cpu, second), (second, first)]:
            y = x + 1
            for device in route:
                y = jax.device_put(y, device) + 1
                assert (y.device, y.committed) == (device, True)
            assert_allclose(y, values + 3)
        fails(ValueError, "incompatible devices", jnp.add, y, jax.device_put(x, cpu))
        for device in (cpu, second):
            with jax.default_device(device):
                assert (x + 1).device == jax.jit(jnp.sin)(x).device == jnp.ones(2).device == device
        assert_allclose(jax.grad(lambda x: jnp.sum(x * x))(x), 2 * values)
        assert_allclose(jax.jit(jnp.transpose, donate_argnums=0)(jnp.eye(2) + 1), np.eye(2) + 1)

        choose = lambda: jax.lax.platform_dependent(abacus=lambda: 1, cpu=lambda: 2)
        assert choose() == jax.jit(choose)() == 1
        with jax.default_device(cpu):
            assert choose() == jax.jit(choose)() == 2

        @jax.jit
        def work(key):
            a = jax.random.normal(key, (4, 4))
            a = a @ a.T + jnp.eye(4)
            return (jax.random.bits(key, (5000,)) >> 8, jnp.linalg.solve(a, a[0] + 1),
                    jnp.linalg.cholesky(a), jnp.linalg.eigvalsh(a), abs(jnp.linalg.qr(a)[1]),
                    jnp.linalg.svd(a, compute_uv=False), jnp.sort(a), jnp.fft.fft(a))

        key = jax.random.key(0)
        assert "custom_call" not in work.lower(key).as_text()
        for ours, on_cpu in zip(work(key), work(jax.device_put(key, cpu))):
            assert (ours.device, on_cpu.device) == (first, cpu)
            assert_allclose(ours, on_cpu, rtol=1e-4 if ours.dtype != np.uint32 else 0, atol=1e-5)

        mesh = jax.make_mesh((2,), ("i",), devices=[first, second])
        cut = jax.device_put(x, jax.NamedSharding(mesh, jax.P("i")))
        assert_allclose(jax.jit(lambda x: x.sum(0))(cut), values.sum(0))

        fails(NotImplementedError, "cannot call Python", jax.jit(lambda: jax.debug.print("!")))
        fails(BufferError, "no type of device", x.__dlpack__)
        assert not hasattr(x, "__cuda_array_interface__")
    """
    run(code, **named(abacus=LIBRARY))


@needs_stand_in
def test_a_gpu_package_without_the_cpu_plugin(tmp_path):
    install_gpu_package(tmp_path, "xla_cuda12", __file__)
    install_gpu_package(tmp_path, "xla_cuda13", LIBRARY)
    code = """
        from jax._src.devices import backends
        backends.installed_file = lambda *_: None
        x = jnp.arange(6.0).reshape(2, 3) + 1
        assert "importlib.metadata" not in sys.modules
        gpu, cpu = x.device, jax.devices("cpu")[0]
        assert jax.devices("gpu") == jax.devices("cuda") == jax.devices()
        assert (jax.default_backend(), gpu.platform, str(gpu), repr(gpu)) == (
            "gpu", "gpu", "cuda:0", "CudaDevice(id=0)")
        assert jax.lax.platform_dependent(cuda=lambda: 1, rocm=lambda: 2) == 1
        fails(RuntimeError, "Unknown backend 'rocm'", jax.devices, "rocm")
        on_cpu = jax.device_put(x, cpu) + 1
        assert on_cpu.device == cpu and jax.device_put(on_cpu, gpu).sum() == 27
        assert jax.jit(jnp.sum)(on_cpu) == 27
        jax.config.update("jax_cpu_compiler", "xla")
        fails(RuntimeError, "CPU plugin is missing", jax.jit(jnp.sin), on_cpu)

        # The stand-in's device memory happens to be readable.
        for array in (x, jnp.asarray(np.asarray(x))):
            described = array.__cuda_array_interface__
            assert (described["shape"], described["typestr"]) == ((2, 3), "<f4")
            address = described["data"][0]
            assert list((ctypes.c_float * 6).from_address(address)) == [1, 2, 3, 4, 5, 6]
        assert jnp.ones(0).__cuda_array_interface__["data"][0] == 0
        assert not hasattr(on_cpu, "__cuda_array_interface__")

        address_of = type(x).unsafe_buffer_pointer
        assert address_of(x) != np.asarray(x).ctypes.data
        assert x.__dlpack_device__() == (2, gpu.local_hardware_id)
        shared, copied = jnp.from_dlpack(x), jnp.from_dlpack(x, copy=True)
        assert address_of(shared) == address_of(x) != address_of(copied)
        assert shared.device == copied.device == gpu
        double = jax.jit(lambda x: 2 * x, donate_argnums=0)
        assert double(jnp.from_dlpack(x)).sum() == double(x).sum() == 42
        assert shared.sum() == copied.sum() == np.from_dlpack(shared, device="cpu").sum() == 21
        fails(BufferError, "cannot be exported", shared.__dlpack__, dl_device=(1, 0), copy=False)
    """
    run(code, tmp_path)


@needs_stand_in
def test_rocm_is_lowered_for_by_its_own_name(tmp_path):
    install_gpu_package(tmp_path, "xla_cuda13", __file__)
    install_gpu_package(tmp_path, "xla_rocm7", LIBRARY)
    code = """
        choose = lambda: jax.lax.platform_dependent(cuda=lambda: 1, rocm=lambda: 2)
        print(jax.default_backend(), repr(jax.devices("gpu")[0]), choose(), jax.jit(choose)())
    """
    assert run(code, tmp_path, JAX_PLATFORMS="gpu") == "gpu RocmDevice(id=0) 2 2"


@needs_stand_in
def test_a_plugin_that_fails_warns_once_or_raises_when_named():
    code = """
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            assert (jnp.ones(2) + 1).device.platform == jax.default_backend() == "cpu"
        warning, = caught
        assert "'abacus'" in str(warning.message) and "No such file" in str(warning.message)
        fails(RuntimeError, "No such file", jax.devices, "abacus")
        jax.config.update("jax_platforms", "abacus,cpu")
        fails(RuntimeError, "Unable to initialize backend 'abacus'", jnp.ones, 2)
        jax.config.update("jax_platforms", "cpu")
        fails(RuntimeError, "allows only cpu", jax.devices, "abacus")
    """
    run(code, **named(abacus="/no/such/plugin.so"))


@needs_stand_in
@pytest.mark.parametrize("module", ["jax_plugins.beads", "beads"])
def test_entry_points_and_priorities(tmp_path, module):
    source = tmp_path / f"{module.replace('.', '/')}.py"
    source.parent.mkdir(exist_ok=True)
    source.write_text(
        "from jax._src.xla_bridge import register_plugin\n"
        "def initialize():\n"
        "    for name, count in [('low', 1), ('high', 3), ('middle', 2)]:\n"
        f"        register_plugin(name, priority=count, library_path={LIBRARY!r},\n"
        "                        options={'cpu_device_count': count})\n"
    )
    install_entry_point(tmp_path, "beads", module)
    code = "print(jax.default_backend(), jax.device_count('middle'))"
    assert run(code, tmp_path) == ("cpu 2" if module == "beads" else "high 2")


def test_versions_of_stablehlo():
    plugins.check_stablehlo({"stablehlo_current_version": [1, 20, 0]})
    with pytest.raises(RuntimeError, match=r"reads StableHLO 0\.9 to 1\.2, but"):
        plugins.check_stablehlo(
            {"stablehlo_minimum_version": [0, 9, 0], "stablehlo_current_version": [1, 2, 0]}
        )


@pytest.mark.parametrize("text", ["abacus", "gpu:/a.so", "a b:/a.so"])
def test_a_bad_list_of_plugins(monkeypatch, text):
    monkeypatch.setenv("PJRT_NAMES_AND_LIBRARY_PATHS", text)
    with pytest.raises(ValueError, match=r"NAME:PATH|name of a platform"):
        plugins.installed()


def test_options_of_a_gpu(monkeypatch):
    for name in [name for name in os.environ if name.startswith("XLA_") or "VISIBLE" in name]:
        monkeypatch.delenv(name)
    assert gpus.client_options("rocm", None)["preallocate"] is True
    settings = {
        "XLA_PYTHON_CLIENT_PREALLOCATE": "True",
        "XLA_PYTHON_CLIENT_MEM_FRACTION": ".5",
        "XLA_PYTHON_CLIENT_ALLOCATOR": "platform",
    }
    for name, text in settings.items():
        monkeypatch.setenv(name, "lots")
        with pytest.raises(ValueError, match=f"{name} must be .*, got 'lots'"):
            gpus.client_options("cuda", None)
        monkeypatch.setenv(name, text)
    assert gpus.client_options("cuda", None) == {
        "preallocate": True,
        "memory_fraction": 0.5,
        "allocator": "platform",
    }
    assert gpus.client_options("cuda", [1])["visible_devices"] == [1]
    jax.config.update("jax_cuda_visible_devices", "first")
    try:
        with pytest.raises(ValueError, match="jax_cuda_visible_devices must be numbers"):
            gpus.client_options("cuda", None)
    finally:
        jax.config.update("jax_cuda_visible_devices", "all")


@needs_stand_in
@pytest.mark.parametrize("in_file", [False, True])
def test_flags_that_the_plugin_refuses_are_left_out(tmp_path, in_file):
    refused = "--xla_from_the_future=1 --xla_cpu_enable_fast_math=perhaps"
    flags = f"--xla_gpu_newer {refused}\n--xla_force_host_platform_device_count=3 stray=word"
    (tmp_path / "flags").write_text(flags)
    code = """
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            assert jax.device_count() == 3
        warning, = caught
        print(warning.message)
    """
    message = run(code, XLA_FLAGS=str(tmp_path / "flags") if in_file else flags)
    assert message.endswith(f"without them: {refused}")


@needs_stand_in
def test_flags_that_are_no_flags_are_ignored():
    code = """
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            print(jax.device_count(), caught[0].message)
    """
    assert run(code, XLA_FLAGS="xla_dump_to=here").startswith("1 XLA_FLAGS is ignored")


@needs_stand_in
def test_long_scatters_on_an_accelerator_need_no_float64():
    code = """
        subtract = jax.jit(lambda x, rows, terms: x.at[rows].subtract(terms))
        rows = np.arange(1 << 21) % 3 * 2
        arguments = jnp.ones((3, 2)), rows, np.full((len(rows), 2), 0.1, "float32")
        assert "f64" not in subtract.lower(*arguments).as_text()
        expected = 1 - 0.1 * np.bincount(rows)[:3, None] * [1, 1]
        np.testing.assert_allclose(subtract(*arguments), expected, rtol=1e-5)
    """
    run(code, **named(abacus=LIBRARY))


@needs_stand_in
def test_eager_slices_pads_and_moves_on_an_accelerator():
    code = """
        import random
        from numpy.testing import assert_array_equal
        rng, values = random.Random(0), np.arange(8 * 12, dtype=np.float32).reshape(8, 12)
        x, keys = jax.device_put(values), jax.random.split(jax.random.key(0), 5)
        for _ in range(12):
            index = tuple(
                slice(rng.randrange(n), rng.randrange(n), rng.choice([1, 2, -3])) for n in x.shape)
            index = rng.choice([index, (rng.randrange(-8, 8), index[1])])
            expected = values.copy()
            expected[index] = -1
            assert_array_equal(x[index], values[index])
            assert_array_equal(x.at[index].set(-1), expected)
            assert_array_equal(jax.grad(lambda x: x[index].sum())(x), expected == -1)
        assert_array_equal(jax.random.key_data(keys[3]), jax.random.key_data(keys)[3])

        devices, P = jax.devices(), jax.P
        grid = jax.make_mesh((2, 2), ("i", "j"))
        row = jax.make_mesh((2,), ("i",), (jax.sharding.AxisType.Auto,), devices=devices[:1:-1])
        places = [jax.NamedSharding(*place) for place in [
            (grid, P("i", "j")), (row, P(None, "i")), (grid, P(("j", "i"))), (row, P()),
            (grid, P(None, "j"))]]
        for place in [*places, devices[1], *places[::-1], devices[2]]:
            with jax.set_mesh(grid):
                x = jax.device_put(x, place)
            assert_array_equal(x, values)
            assert x.sharding == place or x.device == place
            for shard in x.addressable_shards:
                assert_array_equal(shard.data, values[shard.index])
        cut = jax.device_put(x, places[-1])
        assert cut[2:5].sharding == places[-1] and cut[2:5].tolist() == values[2:5].tolist()
        keys = jax.device_put(keys[1:], jax.NamedSharding(row, P("i")))
        assert keys.addressable_shards[1].data.shape == (2,)
    """
    run(code, **named(abacus=LIBRARY))


@needs_stand_in
def test_callbacks_through_a_driver():
    """The CPU's handler feeds the GPU's, whose driver here copies only when it is waited for."""
    code = """
        import types
        from _javelin import native
        from jax._src.compiled import launches
        from jax._src.devices import gpus

        queue = []
        def copy(target, source, size, stream):
            assert stream.value == 7
            queue.append((target, source, size))
        def wait(stream):
            while queue:
                ctypes.memmove(*queue.pop(0))
        gpus.loaded_driver = lambda name: types.SimpleNamespace(
            cuMemcpyDtoHAsync_v2=copy, cuMemcpyHtoDAsync_v2=copy, cuStreamSynchronize=wait)

        def forward(number, index, inputs, outputs):
            token, passed_on = np.array([number], np.uint32), np.zeros(1, np.uint32)
            regions = lambda items: [
                (np.frombuffer(x, np.uint8).ctypes.data, x.nbytes) for x in items]
            goes_on = launches.serve_gpu(
                "cuda", 7, index, regions([token, *inputs]), regions([passed_on, *outputs]))
            assert not goes_on or passed_on == token
            return goes_on

        native.install_hooks(run_callback=forward)
        jax.devices("cpu")  # Registers its handler in the library that both names share.

        def reverse(x, empty):
            assert x.device.platform == "cpu"
            return x[::-1] + 1, empty

        x, empty = jnp.arange(6).reshape(2, 3), jnp.ones(0)
        call = jax.jit(lambda f, *xs: jax.pure_callback(f, xs, *xs), static_argnums=0)
        assert "operand_layouts" in call.lower(reverse, x, empty).as_text()
        result, _ = call(reverse, x, empty)
        assert result.device.platform == "gpu" and result.tolist() == [[4, 5, 6], [1, 2, 3]]
        fails(RuntimeError, "ZeroDivisionError", call, lambda x: 1 / 0, x)
    """
    run(code, **named(cuda=LIBRARY))


def test_a_failure_of_the_driver_is_an_error(monkeypatch):
    driver = types.SimpleNamespace(
        hipMemcpyDtoHAsync=lambda *_: 1, hipStreamSynchronize=lambda _: 0
    )
    monkeypatch.setattr(ctypes, "CDLL", lambda *_: driver)
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"hipMemcpyDtoHAsync failed with .* 1"):
        gpus.Stream("rocm", 0).read([(0, 4)])


def test_the_store_holds_any_bytes():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    service = coordinator.Coordinator(address, 1, 10)
    client = coordinator.Client(address, 0, 1, 10, 10)
    try:
        store, value = PluginStore(client, "cuda"), np.arange(256, dtype=np.uint8).tobytes()
        assert store.try_get(b"\xff") is None
        store.put(b"\xff", value)
        assert store.get(b"\xff", -1) == store.try_get(b"\xff") == value
        with pytest.raises(jax.errors.JaxRuntimeError, match="Nobody set"):
            PluginStore(client, "rocm").get(b"\xff", 1)
    finally:
        client.leave()
        service.close(1)
