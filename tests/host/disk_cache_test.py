"""Compiled programs that outlive their process."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from _javelin import native

import jax
import jax.numpy as jnp
from jax._src.cpu import llvm, schedule, schedule_cache
from jax._src.host import disk_cache
from jax._src.options import config
from jax.experimental.compilation_cache import compilation_cache
from tests.support import run_python


@pytest.fixture(params=["javelin", "xla"])
def folder(tmp_path, request):
    with (
        config.enable_compilation_cache(True),
        config.compilation_cache_dir(tmp_path / "cache"),
        config.cpu_compiler(request.param),
    ):
        yield tmp_path / "cache"


@pytest.fixture
def loads():
    """Gains an entry for each executable that is read from disk."""
    seen = []

    def hear(event):
        seen.extend([1] * event.endswith("/cache_hits"))

    jax.monitoring.register_event_listener(hear)
    yield seen
    jax.monitoring.unregister_event_listener(hear)


def test_a_hit_calls_no_compiler(folder, monkeypatch):
    fresh(double, 1)
    monkeypatch.setattr(llvm, "compile_functions", None)
    monkeypatch.setattr(native.Executable, "__init__", None)
    assert fresh(double, 2) == 4


def fresh(function, *args):
    jax.clear_caches()
    return jax.jit(function)(*args).tolist()


def double(x):
    return 2 * x


def test_a_program_is_loaded_and_not_compiled(folder, loads):
    assert (fresh(double, 1), loads) == (2, [])
    assert (fresh(double, 2), loads) == (4, [1])
    assert (fresh(double, 2.0), loads) == (4, [1])
    modes = {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()}
    assert (stat.S_IMODE(folder.stat().st_mode), modes) == (0o700, {0o600})


def test_a_large_program_is_not_planned_again_until_it_is_analysed(tmp_path, monkeypatch):
    def long(x, step=1):
        for i in range(200):
            x = jnp.roll(x, 1) + step * i
        return x

    def compiled(function):
        jax.clear_caches()
        return jax.jit(function).lower(np.arange(3)).compile()

    plans, plan = [], schedule.plan
    monkeypatch.setattr(schedule, "plan", lambda *args: plans.append(1) or plan(*args))
    with config.enable_compilation_cache(True), config.compilation_cache_dir(tmp_path):
        first, second = compiled(long), compiled(long)
        assert second(np.arange(3)).tolist() == [19901, 19902, 19900]
        assert len(plans) == 1
        assert second.as_text() == first.as_text()
        assert compiled(lambda x: long(x, 2))(np.arange(3)).tolist() == [39801, 39802, 39800]
        plans.clear()
        monkeypatch.setattr(schedule_cache, "_compiler", lambda: "another")
        compiled(long)
        assert len(plans) == 1


def test_a_loaded_program_can_be_analysed(folder, loads):
    def analysis():
        jax.clear_caches()
        compiled = jax.jit(lambda x: jnp.tanh(x @ x)).lower(np.ones((8, 8))).compile()
        memory = compiled.memory_analysis()
        return (
            compiled.cost_analysis()["flops"],
            memory.temp_size_in_bytes,
            memory.output_size_in_bytes,
            compiled.as_text(),
        )

    assert analysis() == analysis()
    assert loads == [1]


def test_callbacks_and_constants_belong_to_the_new_function(folder, loads):
    def make(host, table):
        return lambda i: jax.pure_callback(host, jnp.float32(0), jnp.asarray(table)[i])

    assert fresh(make(np.negative, np.arange(100.0)), 3) == -3
    assert (fresh(make(np.square, 2 * np.arange(100.0)), 3), loads) == (36, [1])


def test_any_damage_means_compiling_again(folder, loads):
    fresh(double, 1)
    (entry,) = folder.iterdir()
    good, rng = entry.read_bytes(), np.random.default_rng(0)
    flipped = [
        good[:i] + bytes([good[i] ^ 1]) + good[i + 1 :]
        for i in [0, *rng.integers(len(good), size=4)]
    ]
    for bad in [b"", good[:20], good[:-1], good + b"\0", *flipped]:
        entry.write_bytes(bad)
        assert (fresh(double, 1), loads) == (2, [])
    assert (fresh(double, 1), loads) == (2, [1])
    entry.write_bytes(b"")
    with config.raise_persistent_cache_errors(True), pytest.raises(ValueError, match="corrupt"):
        fresh(double, 1)


def test_only_a_private_file_under_its_own_name_is_loaded(folder, loads):
    fresh(double, 1)
    (entry,) = folder.iterdir()
    entry.chmod(0o666)
    assert fresh(double, 1) == 2
    entry.unlink()
    os.mkfifo(entry)
    assert fresh(double, 1) == 2
    fresh(jnp.negative, 1)
    (other,) = set(folder.iterdir()) - {entry}
    other.replace(entry)
    assert (fresh(double, 1), loads) == (2, [])


def test_another_processor_has_other_entries(folder, loads, monkeypatch):
    fresh(double, 1)
    monkeypatch.setattr(disk_cache, "_processor", lambda: b"another")
    assert (fresh(double, 1), loads, len(list(folder.iterdir()))) == (2, [], 2)


def test_a_folder_that_cannot_be_written_is_no_failure(folder):
    folder.write_text("a file")
    assert (fresh(double, 1), folder.read_text()) == (2, "a file")


def test_the_least_recently_used_entries_go(folder):
    folder.mkdir()
    (folder / "notes.txt").write_bytes(bytes(5000))
    compilation_cache.reset_cache()
    with config.compilation_cache_max_size(3500):
        for i in range(6):
            disk_cache.write(str(folder), f"k{i}", bytes(1000))
            os.utime(folder / f"k{i}.executable", (i, i))
            assert disk_cache.read(str(folder), "k0") == bytes(1000)
        disk_cache.write(str(folder), "too large", bytes(4000))
    assert sorted(path.stem for path in folder.iterdir()) == ["k0", "k4", "k5", "notes"]


@pytest.mark.parametrize(
    ("option", "value"),
    [
        (config.enable_compilation_cache, False),
        (config.compilation_cache_max_size, 0),
        (config.persistent_cache_min_compile_time_secs, 1e9),
        (config.persistent_cache_min_entry_size_bytes, 10**9),
    ],
)
def test_settings_keep_a_program_out(folder, option, value):
    with option(value):
        assert (fresh(double, 1), folder.exists()) == (2, False)


def test_processes_share_the_default_folder(tmp_path):
    code = """
        import jax, jax.numpy as jnp
        mesh = jax.sharding.Mesh(jax.devices("cpu"), "x")
        x = jax.device_put(jnp.arange(4.0), jax.NamedSharding(mesh, jax.P("x")))
        y = jax.jit(lambda x: x / x.sum() * 6)(x)
        print(y.round().tolist(), y.sharding.spec)
    """
    environment = {
        "XDG_CACHE_HOME": str(tmp_path),
        "JAX_COMPILATION_CACHE_DIR": "",
        "JAX_ENABLE_COMPILATION_CACHE": "",
        "JAX_NUM_CPU_DEVICES": "2",
        "JAX_RAISE_PERSISTENT_CACHE_ERRORS": "1",
    }
    with ThreadPoolExecutor(2) as pool:
        outputs = set(pool.map(lambda _: run_python(code, **environment), range(4)))
    assert outputs == {"[0.0, 1.0, 2.0, 3.0] P('x',)"}
    assert [path.suffix for path in (tmp_path / "javelin/executables").iterdir()] == [
        ".executable"
    ] * 2
