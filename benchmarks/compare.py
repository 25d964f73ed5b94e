"""Times Javelin and Google's JAX in turns, and checks that their answers agree.

    python compare.py --ours VENV/bin/python --reference OTHER_VENV/bin/python [WORKLOAD ...]

The speed-up is the reference's best time over ours. The exit status is 1 if any misses its target.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
from typing import Any

import workloads

_TOLERANCE = 2e-3


def run(python: str, name: str) -> dict[str, Any]:
    return json.loads(subprocess.check_output([python, workloads.__file__, name]))


def agree(ours: list[list[float]], reference: list[list[float]]) -> bool:
    return all(
        abs(a - b) <= _TOLERANCE * want[0] + 1e-6
        for got, want in zip(ours, reference, strict=True)
        for a, b in zip(got, want, strict=True)
    )


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--ours", required=True)
    parser.add_argument("--reference", required=True)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("names", nargs="*", default=list(workloads.WORKLOADS))
    args = parser.parse_args()
    if unknown := set(args.names) - set(workloads.WORKLOADS):
        parser.error(f"no workload is called {', '.join(unknown)}")

    status = 0
    print(f"{'workload':20} {'ours ms':>11} {'JAX ms':>11} {'speed-up':>9} {'target':>7}")
    for name in args.names:
        rounds = [(run(args.ours, name), run(args.reference, name)) for _ in range(args.rounds)]
        if not all(agree(ours["digest"], theirs["digest"]) for ours, theirs in rounds):
            raise SystemExit(f"{name}: the answers differ")
        best, reference = (
            1e3 * min(r["seconds"] for r in side) for side in zip(*rounds, strict=True)
        )
        target = workloads.WORKLOADS[name].target
        print(
            f"{name:20} {best:11.4f} {reference:11.4f} {reference / best:9.2f} {target:7g}",
            flush=True,
        )
        status |= reference / best < target
    return status


if __name__ == "__main__":
    sys.exit(main())
