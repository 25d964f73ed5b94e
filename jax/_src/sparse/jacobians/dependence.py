"""For each element of an array, the set of inputs that it may depend on."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import scipy.sparse

from jax._src.types.shapes import Shape

Pattern: TypeAlias = scipy.sparse.csr_array
"""A matrix of booleans, all of whose stored entries are true."""

MOST_ENTRIES = 1 << 29


def check_entries(count: float) -> None:
    if count > MOST_ENTRIES:
        raise MemoryError(
            f"Finding this sparsity pattern needs up to {count:.3g} entries, and the limit is "
            f"{MOST_ENTRIES:.3g}. A sum over all inputs, a traced index or a solver makes a "
            "Jacobian dense. If it is not, pass its pattern as `sparsity`."
        )


def pattern_of(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> Pattern:
    """The entries may repeat. One with a negative coordinate is left out."""
    is_entry = (rows >= 0) & (columns >= 0)
    entries = rows[is_entry], columns[is_entry]
    return Pattern((np.ones(len(entries[0]), bool), entries), shape=shape)


def composed(first: Pattern, second: Pattern) -> Pattern:
    most = (first @ np.diff(second.indptr).astype(float)).clip(max=second.shape[1])
    check_entries(most.sum())
    return first @ second


def numbered(shape: Shape) -> np.ndarray:
    check_entries(math.prod(shape))
    return np.arange(math.prod(shape), dtype=np.int32).reshape(shape)


class Dependence(NamedTuple):
    """The sets are rows of a table, so moving or repeating elements copies none of them."""

    table: Pattern
    rows: np.ndarray
    """For each element its row, or -1 for the empty set."""

    @classmethod
    def of(cls, table: Pattern, shape: Shape) -> Dependence:
        """From a row for each element."""
        return cls(table, numbered(shape))

    def at(self, rows: np.ndarray) -> Dependence:
        return Dependence(self.table, np.asarray(rows))

    def broadcast_to(self, shape: Shape) -> Dependence:
        return self.at(np.broadcast_to(self.rows, shape))

    def only(self, mask: np.ndarray | None) -> Dependence:
        return self if mask is None else self.at(np.where(mask, self.rows, -1))

    def is_empty(self) -> bool:
        return not np.diff(self.table.indptr)[self.rows[self.rows >= 0]].any()

    def pattern(self) -> Pattern:
        """A row for each element."""
        return self.collected(numbered(self.rows.shape), self.rows, self.rows.shape).table

    def collected(self, targets: np.ndarray, rows: np.ndarray, shape: Shape) -> Dependence:
        """An array in which the element at each flat index of `targets` has that row of `rows`."""
        targets, rows = np.broadcast_arrays(targets, rows)
        check_entries(rows.size)
        selection = pattern_of(targets, rows, (math.prod(shape), self.table.shape[0]))
        return Dependence.of(composed(selection, self.table), shape)

    def reduced(self, axes: Iterable[int]) -> Dependence:
        """The unions along `axes`, which stay with extent 1."""
        axes = set(axes)
        shape = tuple(1 if i in axes else extent for i, extent in enumerate(self.rows.shape))
        if shape == self.rows.shape:
            return self
        return self.collected(numbered(shape), self.rows, shape)

    def spread(self, axes: Iterable[int]) -> Dependence:
        """Gives each element the sets of all others along `axes`."""
        return self.reduced(axes).broadcast_to(self.rows.shape)

    def total(self) -> Dependence:
        """The union of all sets, as a scalar."""
        whole = self.reduced(range(self.rows.ndim))
        return whole.at(whole.rows.reshape(()))


def in_one_table(parts: Sequence[Dependence]) -> list[Dependence]:
    """The same sets, as rows of a common table."""
    if all(part.table is parts[0].table for part in parts):
        return list(parts)
    # Rows that nothing refers to would pile up in a loop.
    parts = [
        Dependence.of(x.pattern(), x.rows.shape) if x.table.shape[0] > 2 * x.rows.size else x
        for x in parts
    ]
    tables = {id(part.table): part.table for part in parts}
    check_entries(sum(table.nnz for table in tables.values()))
    starts, count = {}, 0
    for key, table in tables.items():
        starts[key], count = count, count + table.shape[0]
    whole = scipy.sparse.vstack(list(tables.values()), format="csr")
    return [
        Dependence(whole, np.where(x.rows < 0, -1, x.rows + starts[id(x.table)])) for x in parts
    ]


def union(parts: Iterable[Dependence | None], shape: Shape) -> Dependence | None:
    """Element by element, with broadcasting. None stands for sets that are all empty."""
    present = [part.broadcast_to(shape) for part in parts if part is not None]
    if len(present) < 2:
        return present[0] if present else None
    result = present[0]
    for part in present[1:]:
        counts = [x.table.shape[0] + 1 for x in (result, part)]
        if math.prod(counts) < result.rows.size:
            # Few sets are repeated, as after a reduction. Each pair of them is united once.
            keys = (result.rows + 1) * counts[1] + part.rows + 1
            pairs, places = np.unique(keys, return_inverse=True)
            first, second = result.at(pairs // counts[1] - 1), part.at(pairs % counts[1] - 1)
            result = Dependence(first.pattern() + second.pattern(), places.reshape(shape))
        else:
            result = Dependence.of(result.pattern() + part.pattern(), shape)
    return result
