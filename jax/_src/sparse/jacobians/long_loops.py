"""The dependence after a loop, from the pattern of one step and without following each."""

from __future__ import annotations

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from jax._src.sparse.jacobians.dependence import (
    Dependence,
    Pattern,
    check_entries,
    composed,
    numbered,
    pattern_of,
    union,
)

# A carry whose dependence still grows after so many steps is taken to mix all that it connects.
_MOST_ROUNDS = 8


def repeated(
    step: Pattern, consts: Pattern, carry: Pattern, xs: Dependence
) -> tuple[Dependence, Dependence]:
    """The last carry as a vector, and the results of each step as a row.

    The columns of `step` are the constants, the carry and one row of `xs`, and its rows are the
    carry and the results. If the carry forgets a row within a few steps, as a delay does, results
    get only those rows. Otherwise the carry gets all that it could at any step.
    """
    start, size, length = consts.shape[0], carry.shape[0], len(xs.rows)
    by_carry, by_row = step[:, start : start + size], step[:, start + size :]
    fed = composed(step[:, :start], consts)
    delayed = _until_forgotten(by_carry[:size], by_row[:size])
    from_any_row = composed(by_row[:size], xs.reduced([0]).pattern())
    lasting = _closure(by_carry[:size], carry + fed[:size])
    final = _closure(by_carry[:size], lasting + from_any_row)
    shared = fed[size:] + composed(by_carry[size:], final if delayed is None else lasting)
    shape = (length, shared.shape[0])
    parts = [Dependence.of(shared, shape[1:])]
    by_lag = [by_row[size:], *[composed(by_carry[size:], x) for x in delayed or []]]
    for lag, pattern in enumerate(by_lag[:length]):
        check_entries(length * pattern.nnz)
        earlier = scipy.sparse.eye_array(length, k=-lag, dtype=bool)
        every_step = Pattern(scipy.sparse.kron(earlier, pattern, "csr"), dtype=bool)
        parts.append(Dependence.of(composed(every_step, xs.pattern()), shape))
    stacked = union(parts, shape)
    assert stacked is not None
    return Dependence(final, numbered((size,))), stacked


def _until_forgotten(step: Pattern, fed: Pattern) -> list[Pattern] | None:
    """What is left of `fed` in the carry after each step, if that soon comes to nothing."""
    stages: list[Pattern] = []
    for _ in range(_MOST_ROUNDS):
        if fed.nnz == 0:
            return stages
        stages.append(fed)
        fed = composed(step, fed)
    return None


def _closure(step: Pattern, sets: Pattern) -> Pattern:
    """The rows of `sets`, each with all that any number of steps could bring to it."""
    for _ in range(_MOST_ROUNDS):
        grown = sets + composed(step, sets)
        if grown.nnz == sets.nnz:
            return sets
        sets = grown
    # Elements that nothing reaches, such as a counter or the primal values, connect no others.
    is_reached = _reached(step, np.diff(sets.indptr) > 0)
    rows, columns = step.nonzero()
    step = pattern_of(rows, np.where(is_reached[columns], columns, -1), step.shape)
    count, labels = connected_components(step, directed=False)
    members = pattern_of(labels, np.arange(len(labels)), (count, len(labels)))
    return composed(Pattern(members.T), composed(members, sets))


def _reached(step: Pattern, is_source: np.ndarray) -> np.ndarray:
    sources = np.flatnonzero(is_source)
    return np.isfinite(dijkstra(step.T, indices=sources, unweighted=True, min_only=True))
