"""Grouping the columns and rows of a sparse Jacobian, so that one pass computes a whole group."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import reverse_cuthill_mckee

from jax._src.sparse.jacobians.dependence import Pattern, pattern_of

# In forward passes.
_COST_OF_REVERSE_PASS = 1.5


class Coloring(NamedTuple):
    """Columns of one color are summed in a forward pass, and rows of one in a reverse pass.

    The color -1 is in no pass. A row that has a color is read from its pass, and any other from
    those of its columns. No other entry adds to the place where one is read.
    """

    pattern: Pattern
    column_colors: np.ndarray
    row_colors: np.ndarray

    @property
    def forward_passes(self) -> int:
        return int(self.column_colors.max(initial=-1)) + 1

    @property
    def reverse_passes(self) -> int:
        return int(self.row_colors.max(initial=-1)) + 1

    def places(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Where these entries lie in the results of the forward and then the reverse passes."""
        height, width = self.pattern.shape
        forward = self.column_colors[columns] * height + rows
        reverse = self.forward_passes * height + self.row_colors[rows] * width + columns
        return np.where(self.row_colors[rows] < 0, forward, reverse)


def color(pattern: Pattern, mode: str) -> Coloring:
    """`mode` is "fwd", "rev", or "auto", which leaves the long rows to reverse passes."""
    lengths = np.diff(pattern.indptr)
    longest = _longest_forward_row(pattern) if mode == "auto" else 0 if mode == "rev" else np.inf
    is_reversed = lengths > longest
    row_colors = np.full(len(lengths), -1)
    row_colors[is_reversed] = _column_colors(Pattern(pattern[is_reversed].T))
    return Coloring(pattern, _column_colors(pattern[~is_reversed]), row_colors)


def _longest_forward_row(pattern: Pattern) -> int:
    """A row takes as many forward passes as it has entries, and a column as many reverse ones."""
    lengths = np.diff(pattern.indptr)

    def least_cost(limit: int) -> float:
        columns = pattern.indices[np.repeat(lengths > limit, lengths)]
        reverse = np.bincount(columns).max(initial=0)
        return float(lengths[lengths <= limit].max(initial=0) + _COST_OF_REVERSE_PASS * reverse)

    bits = int(lengths.max(initial=0)).bit_length()
    return min([(1 << k) - 1 for k in range(bits, -1, -1)], key=least_cost)


def _column_colors(pattern: Pattern) -> np.ndarray:
    """Colors that differ within each row."""
    width, fewest = pattern.shape[1], np.diff(pattern.indptr).max(initial=0)
    is_used = np.bincount(pattern.indices, minlength=width) > 0
    if 4 * fewest >= 3 * is_used.sum():  # There is little to gain, and a search would be slow.
        return np.where(is_used, is_used.cumsum() - 1, -1)
    by_column = Pattern(pattern.T)
    colors = _first_fit(by_column)
    if colors.max() + 1 > 1.5 * fewest:
        # A mesh whose nodes are numbered at random does better in an order that sweeps across it.
        order = _sweeping_order(pattern)
        swept = _first_fit(by_column[order])[np.argsort(order)]
        colors = min(colors, swept, key=np.max)
    return np.where(is_used, colors, -1)


def _first_fit(by_column: Pattern) -> np.ndarray:
    """Gives each column in turn the first color that none of its rows has yet."""
    taken, colors = [0] * by_column.shape[1], []  # For each row, a bit for each color.
    indices = memoryview(by_column.indices)
    for start, stop in itertools.pairwise(memoryview(by_column.indptr)):
        rows, used = indices[start:stop], 0
        for row in rows:
            used |= taken[row]
        first_free = ~used & (used + 1)
        for row in rows:
            taken[row] |= first_free
        colors.append(first_free.bit_length() - 1)
    return np.array(colors)


def _sweeping_order(pattern: Pattern) -> np.ndarray:
    """The columns, breadth first through the graph that joins them to their rows."""
    rows, columns = pattern.nonzero()
    width, size = pattern.shape[1], sum(pattern.shape)
    order = reverse_cuthill_mckee(pattern_of(rows + width, columns, (size, size)))[::-1]
    return order[order < width]
