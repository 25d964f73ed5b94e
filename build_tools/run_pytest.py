"""Runs pytest by Bazel's test protocol: shards, `--test_filter` and the XML report."""

from __future__ import annotations

import os
import sys
from pathlib import Path

import pytest


class Shard:
    """A pytest plugin that keeps every `total`-th test case."""

    def __init__(self, index: int, total: int) -> None:
        self.index, self.total = index, total

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = items[self.index :: self.total]


def main() -> int:
    if status_file := os.environ.get("TEST_SHARD_STATUS_FILE"):
        Path(status_file).touch()
    shard = Shard(
        int(os.environ.get("TEST_SHARD_INDEX", 0)), int(os.environ.get("TEST_TOTAL_SHARDS", 1))
    )
    arguments = ["-q", "-p", "no:cacheprovider", *sys.argv[1:]]
    if report := os.environ.get("XML_OUTPUT_FILE"):
        arguments.append(f"--junitxml={report}")
    if keywords := os.environ.get("TESTBRIDGE_TEST_ONLY"):
        arguments += ["-k", keywords]
    status = pytest.main(arguments, plugins=[shard])
    # A filter may leave a target or a shard with nothing to run.
    return 0 if keywords and status == pytest.ExitCode.NO_TESTS_COLLECTED else int(status)


if __name__ == "__main__":
    sys.exit(main())
