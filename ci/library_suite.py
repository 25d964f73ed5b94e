"""Runs a seeded sample of a library's own tests on Javelin, and prints the share that passes.

The tests come from the library's package: its wheel where that ships them, and else the source
distribution. A test that fails is run again on the reference JAX, and
counts only if it passes there.
"""

from __future__ import annotations

import argparse
import dataclasses
import importlib.metadata
import importlib.util
import json
import os
import random
import shlex
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pytest
from absl import flags


class Suite(NamedTuple):
    """Where a library's tests are: in the wheel, or else in a source distribution.

    That is of the installed version, unless `version` names another.
    """

    paths: list[str]
    is_in_wheel: bool = False
    version: str | None = None


SUITES = {
    "blackjax": Suite(["tests"]),
    "chex": Suite(["chex"], is_in_wheel=True),
    "distrax": Suite(["distrax"], is_in_wheel=True),
    "flax": Suite(["tests"]),
    "haiku": Suite(["haiku"], is_in_wheel=True),
    # Later releases leave the tests out. These run on the Keras that lies beside them.
    "keras": Suite([f"keras/src/{x}" for x in ("ops", "layers", "trainers")], version="3.15.1"),
    "numpyro": Suite(["test"]),
    "optax": Suite(["optax"], is_in_wheel=True),
}
# These download data sets.
NETWORK_TESTS = ["test/test_examples.py", "test/test_example_utils.py"]


@dataclasses.dataclass
class Job:
    """What one pytest process is to do. It is sent there as JSON."""

    paths: list[str]
    log: str
    limit: int
    sample: int = 0
    seed: int = 0
    tests: list[str] | None = None  # If given, these run in place of a sample.


class Recorder:
    """A pytest plugin that selects tests, limits their time, and logs each outcome at once."""

    def __init__(self, job: Job) -> None:
        self.job = job

    def _log(self, **record: Any) -> None:
        with open(self.job.log, "a") as log:
            print(json.dumps(record), file=log)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._log(uncollected=report.nodeid, reason=report.longreprtext)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        names = self.job.tests
        if names is None:
            names = sorted(item.nodeid for item in items)
            random.Random(self.job.seed).shuffle(names)
            names = names[: self.job.sample]
            self._log(selected=names, collected=len(items))
        wanted = set(names)
        items[:] = [item for item in items if item.nodeid in wanted]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, Any]:
        def stop(*_: Any) -> None:
            pytest.fail(f"The test took more than {self.job.limit} CPU-seconds.")

        # This outcome stands if the process dies before it logs another.
        self._log(test=item.nodeid, outcome="crashed", reason="The process died.")
        signal.signal(signal.SIGPROF, stop)
        signal.setitimer(signal.ITIMER_PROF, self.job.limit)
        try:
            return (yield)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            self._log(test=report.nodeid, outcome=report.outcome, reason=report.longreprtext)


def _work(job: Job, traceback: str) -> None:
    options = ["-c", os.devnull, "--rootdir=.", "-p", "no:cacheprovider", f"--tb={traceback}"]
    options += ["--continue-on-collection-errors", "-W", "ignore", "-qq", "--no-summary"]
    options += [f"--ignore={path}" for path in NETWORK_TESTS]
    sys.path.insert(0, os.getcwd())
    os.environ["KERAS_BACKEND"] = "jax"
    flags.FLAGS.mark_as_parsed()  # absltest reads its flags, which only its own runner parses.
    pytest.main([*options, *job.paths], plugins=[Recorder(job)])


@dataclasses.dataclass
class Results:
    collected: int = 0
    outcomes: dict[str, str] = dataclasses.field(default_factory=dict)
    reasons: dict[str, str] = dataclasses.field(default_factory=dict)
    uncollected: list[str] = dataclasses.field(default_factory=list)

    def having(self, *outcomes: str) -> list[str]:
        return sorted(test for test, outcome in self.outcomes.items() if outcome in outcomes)


def _files(tests: Sequence[str]) -> list[str]:
    return sorted({test.split("::")[0] for test in tests})


def _run(python: Sequence[str], root: Path, job: Job, traceback: str) -> Results:
    """Runs a job, and starts pytest again for the remaining tests each time that it dies."""
    results, selected = Results(), job.tests or []
    while True:
        Path(job.log).write_text("")
        command = [*python, os.path.abspath(__file__), "--work", traceback]
        text = json.dumps(dataclasses.asdict(job))
        subprocess.run(command, input=text, text=True, cwd=root, stdout=subprocess.DEVNULL)
        done = len(results.outcomes)
        for record in map(json.loads, Path(job.log).read_text().splitlines()):
            if "selected" in record:
                selected, results.collected = record["selected"], record["collected"]
            elif "uncollected" in record:
                results.uncollected.append(record["uncollected"])
                results.reasons[record["uncollected"]] = record["reason"]
            elif results.outcomes.get(record["test"]) != "failed":  # Subtests report one by one.
                results.outcomes[record["test"]] = record["outcome"]
                results.reasons[record["test"]] = record["reason"]
        remaining = [test for test in selected if test not in results.outcomes]
        if not remaining or len(results.outcomes) == done:
            results.outcomes |= dict.fromkeys(remaining, "not run")
            return results
        job = dataclasses.replace(job, paths=_files(remaining), tests=remaining)


def _find_suite(library: str) -> Path:
    """The folder to run pytest in."""
    spec = importlib.util.find_spec(library)
    if spec is None or spec.origin is None:
        raise SystemExit(f"{library} is not installed.")
    if SUITES[library].is_in_wheel:
        return Path(spec.origin).parent.parent

    import fetch  # Only here, since the reference's Python runs this file too.

    version = SUITES[library].version or importlib.metadata.version(library)
    requirement = f"{library}=={version}"
    root = fetch.cache_folder() / "suites" / f"{library}-{version}"
    if not root.exists():
        root.parent.mkdir(exist_ok=True)
        with (
            tempfile.TemporaryDirectory(dir=root.parent) as downloads,
            tarfile.open(fetch.download_source(requirement, downloads)) as archive,
        ):
            archive.extractall(downloads, filter="data")
            if SUITES[library].version:  # Its wheel must hide the installed one.
                (wheel,) = fetch.download_wheels(["--no-deps", requirement], "3.11", downloads)
                shutil.unpack_archive(wheel, Path(downloads, root.name), "zip")
            Path(downloads, root.name).rename(root)
    return root


def _summary(reason: str) -> str:
    errors = [line[1:].strip() for line in reason.splitlines() if line.startswith("E ")]
    return " ".join(errors or reason.splitlines()[-1:])[:300]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=SUITES)
    parser.add_argument("--sample", type=int, default=200, help="how many tests to run")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--limit", type=int, default=20, help="CPU-seconds for each test")
    parser.add_argument("--reference", help="the command of a Python with JAX and the library")
    parser.add_argument("--tracebacks", type=Path, help="a file for the failures in full")
    args = parser.parse_args()
    root = _find_suite(args.library)
    with tempfile.NamedTemporaryFile() as log:
        job = Job(SUITES[args.library].paths, log.name, args.limit, args.sample, args.seed)
        ours = _run([sys.executable], root, job, "short")
        failed = ours.having("failed", "crashed", "not run")
        if args.tracebacks:
            reports = [f"## {t}\n{ours.reasons.get(t)}\n" for t in ours.uncollected + failed]
            args.tracebacks.write_text("\n".join(reports))
        counted, missed = failed, ours.uncollected
        if args.reference and (failed or missed):
            job = dataclasses.replace(job, paths=_files(failed + missed), tests=failed)
            theirs = _run(shlex.split(args.reference), root, job, "no")
            # A test is excused only if the reference ran it, and did not pass.
            excused = theirs.having("failed", "skipped")
            counted = [test for test in failed if test not in excused]
            missed = [file for file in missed if file not in theirs.uncollected]

    for test in missed + counted:
        print(f"FAILED {test}\n  {_summary(ours.reasons.get(test, 'It did not run.'))}")
    passed = len(ours.having("passed"))
    print(
        f"{args.library}: {passed} of {passed + len(counted)} pass, from a sample of "
        f"{len(ours.outcomes)} of {ours.collected}. Left out: {len(ours.having('skipped'))} "
        f"skipped, and {len(failed) - len(counted)} that fail on the reference. "
        f"Files that do not import: {len(ours.uncollected)}, "
        f"of which {len(ours.uncollected) - len(missed)} do not on the reference."
    )
    return int(bool(counted or missed or not passed))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--work"]:
        _work(Job(**json.load(sys.stdin)), sys.argv[2])
    else:
        sys.exit(main())
