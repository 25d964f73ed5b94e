"""Runs pytest by Bazel's test protocol: shards, `--test_filter` and the XML report."""

from __future__ import annotations

import os
import subprocess
import sys
import zlib
from pathlib import Path

import pytest


class Shard:
    """A pytest plugin that keeps every `total`-th test case."""

    def __init__(self, index: int, total: int) -> None:
        self.index, self.total = index, total

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = items[self.index :: self.total]


def choose_gpu(shard: int) -> None:
    """Leaves this process one of the visible GPUs. A target's shards take them in turn."""
    # Here, loading the plugin would fix its cards for good.
    code = "import jax; print(*(device.local_hardware_id for device in jax.local_devices()))"
    cards = subprocess.check_output([sys.executable, "-P", "-c", code], text=True).split()
    first = zlib.crc32(os.environ.get("TEST_TARGET", "").encode())
    variable = f"JAX_{os.environ['JAX_PLATFORMS'].upper()}_VISIBLE_DEVICES"
    os.environ[variable] = cards[(first + shard) % len(cards)]


def main() -> int:
    if status_file := os.environ.get("TEST_SHARD_STATUS_FILE"):
        Path(status_file).touch()
    shard = Shard(
        int(os.environ.get("TEST_SHARD_INDEX", 0)), int(os.environ.get("TEST_TOTAL_SHARDS", 1))
    )
    if os.environ.pop("TEST_ON_ONE_GPU", ""):
        choose_gpu(shard.index)
    files = [word for word in sys.argv[1:] if word.endswith("_test.py")]
    options = [word for word in sys.argv[1:] if word not in files]
    if len(files) >= shard.total:  # Whole files spare each shard the others' imports and fixtures.
        files, shard = files[shard.index :: shard.total], Shard(0, 1)
    arguments = ["-q", "-p", "no:cacheprovider", *files, *options]
    if report := os.environ.get("XML_OUTPUT_FILE"):
        arguments.append(f"--junitxml={report}")
    if keywords := os.environ.get("TESTBRIDGE_TEST_ONLY"):
        arguments += ["-k", keywords]
    status = pytest.main(arguments, plugins=[shard])
    # A filter may leave a target or a shard with nothing to run.
    return 0 if keywords and status == pytest.ExitCode.NO_TESTS_COLLECTED else int(status)


if __name__ == "__main__":
    sys.exit(main())
