"""The one limit on threads."""

import math
import os

import pytest

import jax
from jax._src.host import cgroups, disk_cache, threads
from tests.support import run_python

HAS_SEVERAL = len(os.sched_getaffinity(0)) > 1


@pytest.mark.parametrize(
    ("membership", "files", "quota"),
    [
        ("0::/", {"cpu.max": "max 100000"}, math.inf),
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "800000 100000"}, 3),
        ("0::/outside", {"cpu.max": "1000 100000"}, 1),
        ("0::/", {"cpu.max": "5 0"}, math.inf),
        ("3:cpu,cpuacct:/a", {"cpu/a/cpu.cfs_quota_us": "40", "cpu/a/cpu.cfs_period_us": "10"}, 4),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "10"}, math.inf),
        ("3:memory:/", {"cpu.max": "1 1"}, math.inf),
        ("", {}, math.inf),
    ],
)
def test_the_quota_of_cgroups(tmp_path, membership, files, quota):
    named = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": membership, **named}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert cgroups.processor_quota(str(tmp_path)) == quota


def test_the_default_follows_affinity_and_quota(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)))
    for quota, count in [(3, 3), (12, 8), (math.inf, 8)]:
        monkeypatch.setattr(cgroups, "processor_quota", lambda quota=quota: quota)
        assert threads.count() == count


def test_the_count_is_in_the_key_of_the_disk_cache(monkeypatch):
    before = disk_cache.key_of("program")
    monkeypatch.setattr(threads, "xla_count", lambda: "977")
    assert disk_cache.key_of("program") != before


@pytest.mark.parametrize("value", [-1, 1.5, "2"])
def test_a_bad_count_is_refused(value):
    with pytest.raises(ValueError, match="jax_num_threads must be a nonnegative integer"):
        jax.config.update("jax_num_threads", value)


@pytest.mark.skipif(not HAS_SEVERAL, reason="With one processor there is nothing to limit.")
@pytest.mark.parametrize("way", ["variable", "update"])
@pytest.mark.parametrize("compiler", ["javelin", "xla"])
def test_one_thread_does_all_the_work(way, compiler):
    code = """
        import os, sys, time, numpy as np, jax, jax.numpy as jnp
        from jax._src.cpu.machine_code import MachineCode
        MachineCode._start_optimizer = lambda _: None  # Its thread comes and goes.
        if sys.argv[1] == "update":
            jax.config.update("jax_num_threads", 1)

        def workers(action):
            def times():
                # This is Linux's number for a thread's clock. /proc counts only whole ticks.
                read = lambda task: time.clock_gettime_ns(~int(task) << 3 | 6)
                return {task: read(task) for task in os.listdir("/proc/self/task")}
            jax.block_until_ready(action())
            before = times()
            jax.block_until_ready(action())
            spent = [time - before.get(task, 0) for task, time in times().items()]
            return sum(time > sum(spent) / 5 for time in spent)

        a = jnp.asarray(np.random.default_rng(0).random((1024, 1024), np.float32))
        z, compiled = a + 1j, jax.jit(lambda x: jnp.sort(jnp.exp(x).ravel()))
        actions = [lambda: jax.scipy.linalg.lu_factor(a), lambda: jnp.fft.fft2(z), lambda: a @ a]
        print(*map(workers, [*actions, lambda: compiled(a)]))
        names = [open(f"/proc/self/task/{x}/comm").read() for x in os.listdir("/proc/self/task")]
        print(sum("Eigen" in name for name in names), "PJRT_NPROC" in os.environ)
        try:
            jax.config.update("jax_num_threads", 2)
        except RuntimeError as error:
            print("before XLA starts" in str(error))
        print(jax.config.jax_num_threads)
    """
    # Idle threads of OpenBLAS would spin for a while after it loads.
    settings = {"OPENBLAS_THREAD_TIMEOUT": "4", "JAX_NUM_THREADS": "1" * (way == "variable")}
    lines = run_python(code, way, JAX_CPU_COMPILER=compiler, **settings).split("\n")
    assert lines == [
        "1 1 1 1",
        *(["1 False", "True", "1"] if compiler == "xla" else ["0 False", "2"]),
    ]
