"""A pytest plugin that writes down each test as it starts and ends, so that a crash loses nothing.

Started again on the same journal, pytest goes on with the tests that have not begun.
"""

from __future__ import annotations

import json
import os
import time
from pathlib import Path
from typing import Any, NamedTuple


class Outcome(NamedTuple):
    """`status` is "waiting", "running", "passed", "skipped" or "failed"."""

    status: str
    cause: str = ""


def write(journal: Path, test: str, status: str, cause: str = "") -> None:
    with journal.open("a") as file:
        file.write(json.dumps([test, status, cause]) + "\n")


def read(journal: Path) -> dict[str, Outcome]:
    """The latest entry of each test."""
    lines = journal.read_text().splitlines() if journal.exists() else []
    entries = [json.loads(line) for line in lines if line.endswith('"]')]
    return {test: Outcome(*outcome) for test, *outcome in entries}


class _Keeper:
    def __init__(self, journal: Path, shard: int, shards: int, seconds: float) -> None:
        self._journal, self._share, self._seconds = journal, slice(shard, None, shards), seconds
        self._outcome = Outcome("passed")

    def pytest_collection_finish(self, session: Any) -> None:
        known, waiting = read(self._journal), Outcome("waiting")
        own = session.items[self._share]
        session.items[:] = [item for item in own if known.get(item.nodeid, waiting) == waiting]
        for item in session.items:
            if item.nodeid not in known:
                write(self._journal, item.nodeid, "waiting")
        self._session, self._end = session, time.monotonic() + self._seconds

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            write(self._journal, report.nodeid, report.outcome, _cause(report))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        write(self._journal, nodeid, "running")
        self._outcome = Outcome("passed")

    def pytest_runtest_logreport(self, report: Any) -> None:
        if not report.passed and self._outcome.status != "failed":
            self._outcome = Outcome(report.outcome, _cause(report))

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        write(self._journal, nodeid, *self._outcome)
        if time.monotonic() > self._end:
            self._session.shouldstop = "It is another file's turn."
        # After a fault on the device, all later work of the process would fail too.
        elif "CUDA_ERROR" in self._outcome.cause or "hipError" in self._outcome.cause:
            self._session.shouldstop = "The device has failed."


def _cause(report: Any) -> str:
    if report.skipped:
        return ""
    if crash := getattr(report.longrepr, "reprcrash", None):
        place = f" in {Path(crash.path).name}:{crash.lineno}" * (" " not in crash.message)
        return " ".join(crash.message.split())[:300] + place
    return str(report.longrepr).strip().splitlines()[-1][:400]


def pytest_configure(config: Any) -> None:
    journal, *settings = json.loads(os.environ.pop("GPU_CHECK_TURN"))
    config.pluginmanager.register(_Keeper(Path(journal), *settings))
