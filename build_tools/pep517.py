"""The build back end behind `pip install .`, which calls Bazel."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

import bazel
import fetch

# The build runs pip to fetch what is pinned. The outer pip's isolation would hide that, and its
# settings for this back end would be taken for those of the source distributions.
_OF_OUTER_PIP = (
    "PYTHONPATH",
    "PYTHONNOUSERSITE",
    "PIP_BUILD_TRACKER",
    "_PYPROJECT_HOOKS_",
    "PEP517_",
)


def build_wheel(
    wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None
) -> str:
    environment = {k: v for k, v in os.environ.items() if not k.startswith(_OF_OUTER_PIP)}
    environment["HERMETIC_PYTHON_VERSION"] = "{}.{}".format(*sys.version_info)
    # An output base of its own leaves nothing behind, and does not disturb a developer's server.
    with tempfile.TemporaryDirectory(dir=fetch.cache_folder()) as output_base:
        command = [sys.executable, "-B", bazel.__file__, f"--output_base={output_base}", "--batch"]
        target = ["build", "--experimental_convenience_symlinks=ignore", "//build:standalone_wheel"]
        subprocess.run(command + target, env=environment, check=True)
        (wheel,) = Path(output_base).glob("execroot/*/bazel-out/*/bin/build/standalone/*.whl")
        shutil.copyfile(wheel, Path(wheel_directory) / wheel.name)
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: Any = None) -> str:
    """Archives the commit that is checked out."""
    project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
    stem = f"{project['name']}-{project['version']}"
    info = f"Metadata-Version: 2.1\nName: {project['name']}\nVersion: {project['version']}\n"
    archive = Path(sdist_directory) / f"{stem}.tar.gz"
    options = [
        f"--prefix={stem}/",
        f"--add-virtual-file={stem}/PKG-INFO:{info}",
        f"--output={archive}",
    ]
    subprocess.run(["git", "archive", *options, "HEAD"], check=True)
    return archive.name
