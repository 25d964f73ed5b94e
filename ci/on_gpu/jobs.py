"""Running many jobs in a fixed time, past their crashes and hangs."""

from __future__ import annotations

import collections
import concurrent.futures
import contextlib
import dataclasses
import json
import os
import re
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from on_gpu import journal

_SHORTEST_TURN, _LONGEST_TURN = 20, 60
_TELLING_LINE = re.compile(r"(?:F\d{4} [^\]]*\] |=+ (?=Invalid|Uninit|Program hit)|Fatal Python).*")


@dataclasses.dataclass(frozen=True)
class Job:
    """A command, which passes if its status is zero, or a run of pytest with journal.py.

    Attributes:
      shard: for pytest, which share of how many it runs.
      is_timed: whether it must run alone. What it prints then goes into the report.
      obstacle: why it cannot run on this machine.
      patience: after how many seconds without news it counts as hung.
      weight: the share of a stage's time that is kept for the job's group.
    """

    name: str
    command: Sequence[str]
    environment: Mapping[str, str]
    cwd: Path
    shard: tuple[int, int] | None = None
    is_timed: bool = False
    obstacle: str = ""
    patience: float = 150
    weight: int = 1

    def file(self, folder: Path, suffix: str) -> Path:
        return folder / (re.sub(r"[^\w.]+", "-", self.name) + suffix)

    def outcomes(self, folder: Path) -> dict[str, journal.Outcome]:
        return journal.read(self.file(folder, ".journal")) or {
            self.name: journal.Outcome("waiting")
        }

    def has_work(self, folder: Path) -> bool:
        return not self.obstacle and journal.Outcome("waiting") in self.outcomes(folder).values()


def run_all(jobs: Sequence[Job], folder: Path, workers: int, seconds: float) -> None:
    """Files of tests take turns, so that each has run in part even if the time is too short."""
    end = time.monotonic() + seconds
    queue = collections.deque(job for job in jobs if job.has_work(folder))
    turn = min(max(seconds * workers / (2 * len(jobs)), _SHORTEST_TURN), _LONGEST_TURN)

    def work() -> None:
        with contextlib.suppress(IndexError):
            while time.monotonic() < end:
                job = queue.popleft()
                _take_turn(job, folder, turn, end)
                if job.has_work(folder):
                    queue.append(job)

    with concurrent.futures.ThreadPoolExecutor(workers) as pool:
        for future in [pool.submit(work) for _ in range(workers)]:
            future.result()


def _take_turn(job: Job, folder: Path, turn: float, end: float) -> None:
    entries, log = job.file(folder, ".journal"), job.file(folder, ".log")
    before, settings = journal.read(entries), json.dumps([str(entries), *(job.shard or ()), turn])
    with log.open("ab") as output:
        offset = output.tell()
        log.touch()
        process = subprocess.Popen(
            job.command,
            env={**job.environment, "GPU_CHECK_TURN": settings},
            cwd=job.cwd,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    status = _wait(process, [entries, log], job.patience, end)
    outcomes = journal.read(entries)
    running = [test for test, outcome in outcomes.items() if outcome.status == "running"]
    if status is None and time.monotonic() >= end:
        for test in running:
            journal.write(entries, test, "waiting")
        return
    lines = log.read_bytes()[offset:].decode(errors="replace").strip().splitlines()
    cause = _cause(status, lines, job.patience)
    # pytest itself ends with 1 after failures, 2 after its turn and 5 without tests.
    has_ended_well = status in ((0, 1, 2, 5) if job.shard and outcomes != before else (0,))
    for test in running or [job.name] * (not has_ended_well):
        journal.write(entries, test, "failed", cause)
    if has_ended_well and not outcomes:
        journal.write(entries, job.name, "skipped" if job.shard else "passed")
    elif outcomes == before:  # Another turn would get no further.
        for test in [test for test, outcome in outcomes.items() if outcome.status == "waiting"]:
            journal.write(entries, test, "failed", cause)


def _wait(
    process: subprocess.Popen[bytes], files: Sequence[Path], patience: float, end: float
) -> int | None:
    """The exit status, or None if the process had to be ended. Its children end with it."""
    try:
        while time.monotonic() < end:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.wait(0.5)
            if time.time() - max(x.stat().st_mtime for x in files if x.exists()) > patience:
                break
        return None
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _cause(status: int | None, lines: Sequence[str], patience: float) -> str:
    if status is None:
        return f"It hung for {patience:g} seconds."
    ending = f"Signal {-status}" if status < 0 else f"Exit status {status}"
    telling = found[0] if (found := _TELLING_LINE.search("\n".join(lines))) else "".join(lines[-1:])
    return f"{ending}: {telling[:400]}"
