"""Measures the errors of special functions and densities, and rewrites their rows in the manual.

It also stores the exact values that take too long for a test to compute.

Usage: python -m tools.measure_special_functions [--batches N] [PATTERN]
"""

from __future__ import annotations

import argparse
import math
import re
from pathlib import Path

from tests.special.accuracy import Error, Row, keep, measure
from tests.special.rows import ROWS

PAGE = Path(__file__).parents[1] / "docs/special-functions.md"
RULE = "|---|---|---|---|---|---|\n"


def cell(error: Error) -> str:
    """The error, rounded up to two digits."""
    step = 10.0 ** max(math.floor(math.log10(max(error.largest, 1))) - 1, -1)
    text = f"{math.ceil(error.largest / step) * step:,.10g}"
    return f"{text} ({error.declined:.1%} NaN)" if error.declined else text


def line(row: Row, batches: int) -> str:
    errors = [x for dtype in ("float32", "float64") for x in measure(row, dtype, batches)]
    for error in errors:
        if error.largest == math.inf:
            raise ArithmeticError(f"{row.name} is finite or infinite by mistake at {error.at}.")
    name = f"`{row.name}`{' *' if row.floor else ''}"
    return f"| {' | '.join([name, row.domain, *map(cell, errors)])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="selects functions by name")
    parser.add_argument("--batches", type=int, default=8, help="of 32 points, for each dtype")
    options = parser.parse_args()
    text, _, table = PAGE.read_text().partition(RULE)
    lines = {each.split("`")[1]: each for each in table.splitlines()}
    for row in ROWS:
        if re.search(options.pattern, row.name):
            if row.is_slow:
                keep(row)
            lines[row.name] = line(row, options.batches)
            print(lines[row.name], flush=True)
            known = [f"{lines[each.name]}\n" for each in ROWS if each.name in lines]
            PAGE.write_text("".join([text, RULE, *known]))


if __name__ == "__main__":
    main()
