"""Draws the README's chart from the saved output of compare_applications.py.

python benchmarks/compare_applications.py --ours ... --reference ... | tee results.txt
./bazelw run //benchmarks:chart -- results.txt docs/speed.svg
"""

from __future__ import annotations

import argparse
import math
import statistics
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.pyplot as plt  # type: ignore[import-not-found]

_MEAN = "geometric mean"
_INK, _FAINT, _BLUE, _ORANGE = "#1f2328", "#d8dee4", "#0969da", "#bc4c00"
_STYLE = {
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 9,
    "text.color": _INK,
    "svg.fonttype": "none",
    "svg.hashsalt": "javelin",  # Otherwise each run names the elements differently.
}


class SpeedUp(NamedTuple):
    """JAX's time over Javelin's."""

    program: str
    warm: float
    first: float


def read(table: str) -> list[SpeedUp]:
    """The programs of a table that compare_applications.py has printed."""
    lines = [line for line in table.splitlines() if line.strip()]
    if len(lines) < 3 or lines[0].split()[:3] != ["program", "steady", "first"]:
        raise ValueError("this is not a table from compare_applications.py")
    if not lines[-1].startswith(_MEAN):
        raise ValueError("the table does not end with its mean, so programs may be missing")
    rows = []
    for line in lines[1:-1]:
        try:
            name, warm, first, _ = line.split()
            row = SpeedUp(name.replace("_", " "), float(warm), float(first))
        except ValueError:
            raise ValueError(f"expected a name and three numbers, but got {line!r}") from None
        if not (0 < row.warm < math.inf and 0 < row.first < math.inf):
            raise ValueError(f"a speed-up must be positive and finite, but got {line!r}")
        rows.append(row)
    return rows


def _label(speed_up: float) -> str:
    digits = 0 if speed_up >= 9.95 else 1 if speed_up >= 1.1 else 2
    return f"{speed_up:.{digits}f}\N{MULTIPLICATION SIGN}"


def _draw_panel(axes: Any, title: str, values: list[float], places: list[float]) -> None:
    """Bars that start at 1, so that a slower program's points to the left."""
    colours = [_BLUE if value >= 1 else _ORANGE for value in values]
    colours[0] = _INK
    axes.barh(places, [value - 1 for value in values], left=1, height=0.68, color=colours)
    for place, value in zip(places, values, strict=True):
        axes.annotate(
            _label(value) + (" (slower)" if value < 1 else ""),
            (max(value, 1), place),
            xytext=(3, 0),
            textcoords="offset points",
            va="center",
            weight="bold" if place == places[0] else "normal",
        )
    axes.set_title(title, loc="left", fontsize=10)
    axes.axvline(1, color=_INK, linewidth=1)
    axes.grid(axis="x", color=_FAINT, linewidth=0.6)
    axes.set_axisbelow(True)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)


def draw(rows: list[SpeedUp], path: Path) -> None:
    """The chart has a white background of its own, so it also reads on a dark page."""
    mean = SpeedUp(
        _MEAN,
        statistics.geometric_mean(row.warm for row in rows),
        statistics.geometric_mean(row.first for row in rows),
    )
    shown = [mean, *sorted(rows, key=lambda row: row.warm, reverse=True)]
    places = [-0.5, *range(1, len(shown))]
    everything = [x for row in rows for x in (row.warm, row.first)]
    low, high = min(0.8, *everything) / 1.15, max(2, *everything) * 1.6
    ticks = [x * 10.0**n for n in range(-2, 4) for x in (1, 3) if low <= x * 10.0**n <= high]
    labels = ["same speed\nas JAX" if x == 1 else f"{x:g}\N{MULTIPLICATION SIGN}" for x in ticks]

    with plt.rc_context(_STYLE):
        size = 8, 1.4 + 0.18 * len(shown)
        figure, panels = plt.subplots(
            1, 2, sharex=True, sharey=True, figsize=size, layout="constrained"
        )
        warm, first = panels
        _draw_panel(warm, "Each call, once compiled", [row.warm for row in shown], places)
        _draw_panel(first, "First result, with compilation", [row.first for row in shown], places)
        warm.set(xscale="log", xlim=(low, high), ylim=(len(shown) - 0.3, -1.2))
        warm.set_xticks(ticks, labels)
        warm.minorticks_off()
        warm.set_yticks(places, [row.program for row in shown])
        warm.get_yticklabels()[0].set_weight("bold")
        title = f"How many times as fast as JAX, on {len(rows)} whole programs"
        figure.suptitle(title, weight="bold", fontsize=11)
        figure.supxlabel("JAX's time divided by Javelin's, on a logarithmic axis", fontsize=9)
        figure.savefig(path, format="svg", metadata={"Date": None, "Title": title})
        plt.close(figure)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("results", type=Path, help="what compare_applications.py has printed")
    parser.add_argument("chart", type=Path, help="the SVG file to write")
    args = parser.parse_args()
    try:
        draw(read(args.results.read_text()), args.chart)
    except OSError as error:
        parser.error(str(error))
    except ValueError as error:
        parser.error(f"{args.results}: {error}")


if __name__ == "__main__":
    main()
