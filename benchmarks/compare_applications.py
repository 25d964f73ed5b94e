"""Times the programs of applications.py on Javelin and on Google's JAX, in turns.

    python compare_applications.py --ours VENV/bin/python --reference JAX_VENV/bin/python [NAME ...]

A speed-up is the reference's best time over ours, and memory is our peak over theirs. The first
result includes tracing and compiling. The exit status is 1 if any answers differ.
"""

from __future__ import annotations

import argparse
import shlex
import statistics
import subprocess
from pathlib import Path

from compare import agree, run

_SCRIPT = "applications.py"


def measure(args: argparse.Namespace, name: str) -> list[float]:
    """The speed-up once warm, that of the first result, and the ratio of memory."""
    sides = args.ours, args.reference
    rounds = [[run(python, name, _SCRIPT) for python in sides] for _ in range(args.rounds)]
    if not all(agree(a["digest"], b["digest"], a["tolerance"]) for a, b in rounds):
        raise SystemExit(f"The answers of {name} differ.")

    def ratio(figure: str) -> float:
        return min(x[1][figure] for x in rounds) / min(x[0][figure] for x in rounds)

    return [ratio("seconds"), ratio("first"), 1 / ratio("peak")]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--ours", required=True)
    parser.add_argument("--reference", required=True)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("names", nargs="*")
    args = parser.parse_args()
    command = [*shlex.split(args.ours), str(Path(__file__).with_name(_SCRIPT))]
    known = subprocess.check_output(command, text=True).split()
    if unknown := set(args.names) - set(known):
        parser.error(f"no program is called {', '.join(sorted(unknown))}")
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")

    def show(name: str, figures: list[float]) -> None:
        print(f"{name:24}", *[f"{x:8.2f}" for x in figures], flush=True)

    print(f"{'program':24} {'steady':>8} {'first':>8} {'memory':>8}")
    rows = []
    for name in args.names or known:
        rows.append(measure(args, name))
        show(name, rows[-1])
    show(
        "geometric mean", [statistics.geometric_mean(column) for column in zip(*rows, strict=True)]
    )


if __name__ == "__main__":
    main()
