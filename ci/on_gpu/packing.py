"""The folder that goes to the other machine."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

_MOST_BYTES = 50_000_000
_SOURCES = ["benchmarks", "ci/gpu_check", "ci/on_gpu", "examples", "tests", "pyproject.toml"]
_SOURCES += ["build_tools/run_pytest.py"]
# A machine for JAX has the first three. No test on a GPU needs MPI.
_LEFT_OUT = ("llvmlite", "numpy", "scipy", "mpich")


def pack(folder: Path, python_version: str) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise SystemExit(f"{folder} is not empty.")
    build = [str(ROOT / "bazelw"), "build", "//build:wheel", "--config=cuda", "--config=rocm"]
    version = {"HERMETIC_PYTHON_VERSION": python_version}
    if subprocess.call(build, cwd=ROOT, env=os.environ | version):
        raise SystemExit("The wheels could not be built.")
    (wheels := folder / "wheels").mkdir(parents=True)
    for wheel in (ROOT / "bazel-bin/build/dist").glob("*.whl"):
        shutil.copyfile(wheel, wheels / wheel.name)
    _download_dependencies(wheels, python_version)
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", *_SOURCES]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    size = sum(path.stat().st_size for path in folder.rglob("*"))
    if size > _MOST_BYTES:
        raise SystemExit(f"{folder} has {size / 1e6:.0f} MB, and may have {_MOST_BYTES / 1e6:.0f}.")
    print(f"{folder} has {size / 1e6:.1f} MB. On the other machine, run its `ci/gpu_check run 1`.")


def _download_dependencies(folder: Path, python_version: str) -> None:
    sys.path.append(str(ROOT / "build_tools"))
    import fetch  # It does not travel.

    locks = [ROOT / f"third_party/python/{x}_{python_version}.lock" for x in ("runtime", "testing")]
    lines = {line for lock in locks for line in fetch.pinned_lines(lock)}
    with tempfile.NamedTemporaryFile("w") as requirements:
        requirements.writelines(f"{x}\n" for x in lines if x.split("==")[0] not in _LEFT_OUT)
        requirements.flush()
        arguments = ["--require-hashes", "--no-deps", "-r", requirements.name]
        fetch.download_wheels(arguments, python_version, str(folder))
