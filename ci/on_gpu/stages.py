"""The jobs of each stage, in groups that run one after another."""

from __future__ import annotations

import dataclasses
import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence

from on_gpu.jobs import Job
from on_gpu.packing import ROOT

_SITE = ROOT / "site"
_DESCRIBE = """
import json, sys, jax
from jax._src.cpu import llvm
assert jax.__file__.startswith(sys.argv[1]), f"{jax.__file__} is not from the wheels"
devices, cpu = jax.local_devices(), llvm.this_processor()
print(json.dumps([[x.local_hardware_id for x in devices], (
    f"{len(devices)} x {devices[0].device_kind} ({devices[0].client.platform_version}); "
    f"{cpu.name} with vectors of {8 * cpu.vector_bytes} bits; Python {sys.version.split()[0]}")]))
"""

_KERNEL_TESTS = [f"gpu/{name}_test.py" for name in ("factorizations", "spectra", "sparse")]
_SHARDS = {
    "lax_test.py": 12,
    "lax_compiled_test.py": 4,
    "numpy/tables_test.py": 16,
    "compositions_test.py": 4,
}
_SHARDS |= {"gpu/plugin/against_cpu.py": 12}
# These fill the card, so nothing may run beside them.
_GREEDY_TESTS = ["gpu/plugin/memory_test.py"]
_DEVICES_FOR_MESHES = 8


@dataclasses.dataclass(frozen=True)
class Machine:
    platform: str
    cards: Sequence[int]
    description: str
    environment: Mapping[str, str]


def prepare(platform: str) -> Machine:
    """Unpacks the wheels, which then hide any other `jax`, and starts the platform once."""
    if not (ROOT / "wheels").is_dir():
        raise SystemExit("Stages run from a folder that `ci/gpu_check pack` has made.")
    if not _SITE.exists():
        for wheel in (ROOT / "wheels").glob("*.whl"):
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(_SITE.with_suffix(".new"))
        _SITE.with_suffix(".new").rename(_SITE)
    environment = {name: x for name, x in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    environment |= {
        "PYTHONPATH": os.pathsep.join(map(str, [_SITE, ROOT, ROOT / "ci"])),
        "PYTHONUNBUFFERED": "1",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "JAX_PLATFORMS": platform,
        # Off the CPU each eager operation is compiled, and many tests have the same ones.
        "JAX_COMPILATION_CACHE_DIR": str(ROOT / "executables"),
    }
    command = [sys.executable, "-P", "-c", _DESCRIBE, str(_SITE)]
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, timeout=200)
    if done.returncode:
        raise SystemExit(f"Javelin does not start on {platform}, so no job can run.")
    cards, description = json.loads(done.stdout.splitlines()[-1])
    return Machine(platform, cards, description, environment)


def _tests(
    machine: Machine, files: Iterable[str], label: str = "", under: Sequence[str] = (), **more: str
) -> list[Job]:
    """Each job gets one card, except those that need a mesh."""
    jobs, cards = [], itertools.cycle(machine.cards)
    pytest = [sys.executable, "-P", "-m", "pytest", "-q", "--capture=sys", "--tb=short"]
    pytest += ["-p", "no:cacheprovider", "-p", "on_gpu.journal"]
    for file in files:
        needs_mesh = file.startswith("parallel/") and machine.platform != "cpu"
        lacks_cards = needs_mesh and len(machine.cards) < _DEVICES_FOR_MESHES
        shards = _SHARDS.get(file, 1)
        for shard in range(shards):
            visible = "all" if needs_mesh else str(next(cards))
            variables = {f"JAX_{machine.platform.upper()}_VISIBLE_DEVICES": visible, **more}
            jobs.append(
                Job(
                    f"{label} {file} {f'{shard + 1} of {shards}' * (shards > 1)}".strip(),
                    [*under, *pytest, f"tests/{file}"],
                    {**machine.environment, **variables},
                    ROOT,
                    shard=(shard, shards),
                    obstacle=f"they need {_DEVICES_FOR_MESHES} cards" * lacks_cards,
                )
            )
    return jobs


def _files(pattern: str) -> list[str]:
    return sorted(str(path.relative_to(ROOT / "tests")) for path in (ROOT / "tests").glob(pattern))


def _smoke_tests() -> list[str]:
    files = ["devices/gpu_test.py", *_files("gpu/**/*_test.py")]
    return [file for file in files if file not in _GREEDY_TESTS]


def _first_results(machine: Machine) -> list[list[Job]]:
    train = [sys.executable, "-P", "examples/train_lm.py", "--steps=200"]
    tests = _tests(machine, [*_smoke_tests(), "gpu/plugin/against_cpu.py"])
    example = Job("the example", train, machine.environment, ROOT)
    return [_tests(machine, _GREEDY_TESTS), [example, *tests]]


def _suites(machine: Machine) -> list[list[Job]]:
    build = (ROOT / "tests/BUILD").read_text()
    cpu_only = re.findall(r'"([^"]+)"', build.partition("CPU_ONLY = ")[2].partition("\n\n")[0])
    patterns = [x if x.endswith(".py") else f"{x}.py" for x in cpu_only if "_test" in x]
    # A folder with a BUILD file has libraries of its own, or belongs to stage 1.
    patterns += [file.replace("BUILD", "**/*_test.py") for file in _files("*/BUILD")]
    others = {*_smoke_tests(), *(file for pattern in patterns for file in _files(pattern))}
    jobs = _tests(machine, [file for file in _files("**/*_test.py") if file not in others])
    sanitizer = shutil.which("compute-sanitizer") if machine.platform == "cuda" else None
    for tool in ("memcheck", "initcheck"):
        under = [sanitizer or "", f"--tool={tool}", "--error-exitcode=99", "--report-api-errors=no"]
        # With this allocator, each array is an allocation of its own, whose bounds are known.
        checked = _tests(
            machine, _KERNEL_TESTS, tool, under, XLA_PYTHON_CLIENT_ALLOCATOR="platform"
        )
        obstacle = "" if sanitizer else "there is no compute-sanitizer"
        jobs[:0] = [dataclasses.replace(job, obstacle=obstacle) for job in checked]
    return [jobs]


def _speed(machine: Machine) -> list[list[Job]]:
    plain = {name: x for name, x in machine.environment.items() if name != "PYTHONPATH"}

    def comparison(name: str, *arguments: str, cores: int = 0, **more: str) -> Job:
        ours = shlex.join(["env", f"PYTHONPATH={_SITE}", sys.executable])
        sides = ["--ours", ours, "--reference", shlex.quote(sys.executable), "--rounds=1"]
        allowed = sorted(os.sched_getaffinity(0))
        pinned = ["taskset", "-c", ",".join(map(str, allowed[:cores]))] * bool(cores)
        command = [*pinned, sys.executable, "benchmarks/compare.py", *sides, *arguments]
        obstacle = "there are too few cores" * (cores > len(allowed))
        return Job(name, command, plain | more, ROOT, is_timed=True, obstacle=obstacle)

    targets = f"--platform={'cpu' if machine.platform == 'cpu' else 'gpu'}"
    on_cpu = ["mlp_step", "transformer_step", "nbody_forces"]
    by_threads = [
        comparison(f"the CPU on {n} threads", *on_cpu, cores=n, JAX_PLATFORMS="cpu")
        for n in (1, 4, 16)
    ]
    vectors = _tests(machine, _files("cpu/*_test.py"), "widest vectors", JAX_PLATFORMS="cpu")
    beside_jax = dataclasses.replace(comparison("beside JAX", targets), weight=3)
    return [vectors, by_threads, [beside_jax]]


STAGES: dict[int, Callable[[Machine], list[list[Job]]]] = {1: _first_results, 2: _suites, 3: _speed}
