"""What a stage found, with its failures grouped by their cause."""

from __future__ import annotations

import collections
import re
from collections.abc import Sequence
from pathlib import Path

from on_gpu.jobs import Job

_MOST_CAUSES, _MOST_EXAMPLES, _MOST_NAMES = 30, 3, 12
# What differs between failures of one cause: shapes, dtypes, addresses and other numbers.
_PARTICULARS = re.compile(r"\[[^\]]*\]|\([^)]*\)|\w*\d[\w.+-]*")


def summarize(jobs: Sequence[Job], folder: Path) -> tuple[str, bool]:
    """The report, and whether all that this machine can run has run and passed."""
    counts: collections.Counter[str] = collections.Counter()
    failures: dict[str, list[tuple[str, str]]] = collections.defaultdict(list)
    left_out: dict[str, list[str]] = collections.defaultdict(list)
    timings = []
    for job in jobs:
        if job.obstacle:
            left_out[job.obstacle].append(job.name)
            continue
        if job.has_work(folder):
            left_out["the time ran out; `--resume` goes on"].append(job.name)
        if job.is_timed and (log := job.file(folder, ".log")).exists():
            timings += ["", f"{job.name}:", log.read_text(errors="replace").rstrip()]
        for test, (status, cause) in job.outcomes(folder).items():
            counts[status] += 1
            if status == "failed":
                failures[_PARTICULARS.sub("", cause)[:100]].append((test, cause))

    lines = [
        f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped, "
        f"{counts['waiting']} not reached."
    ]
    groups = sorted(failures.values(), key=len, reverse=True)
    for group in groups[:_MOST_CAUSES]:
        lines += ["", f"{len(group)} x {group[0][1]}"]
        lines += [f"    {test}" for test, _ in group[:_MOST_EXAMPLES]]
    if rest := groups[_MOST_CAUSES:]:
        lines += ["", f"{sum(map(len, rest))} more failures have {len(rest)} other causes."]
    for reason, names in left_out.items():
        more = f" and {len(names) - _MOST_NAMES} more" * (len(names) > _MOST_NAMES)
        lines += ["", f"Not run in full, since {reason}: {', '.join(names[:_MOST_NAMES])}{more}"]
    return "\n".join(lines + timings), not counts["failed"] + counts["waiting"]
