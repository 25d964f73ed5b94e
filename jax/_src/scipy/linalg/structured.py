"""SciPy's matrices with a pattern. Those made from vectors take batches of them."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.linalg import matrices
from jax._src.linalg.matrices import as_column, as_row, check_choice, choose
from jax._src.numpy import operands
from jax._src.types import dtypes, shapes
from jax._src.types.dtypes import DTypeLike


def _vectors(function: str, *values: ArrayLike, shortest: int = 0) -> list[Array]:
    """Stacks of vectors with one dtype and the same batch axes."""
    given = [x if x.ndim else x.reshape(1) for x in operands.promote(function, *values)]
    if given[0].shape[-1] < shortest:
        raise ValueError(
            f"{function} needs at least {shortest} entries, got shape {given[0].shape}."
        )
    return [x[..., 0, :] for x in matrices.broadcast_batches(function, *map(as_row, given))]


def _joined(*vectors: Array) -> Array:
    return ops.concatenate(vectors, vectors[0].ndim - 1)


@composite
def _from_antidiagonals(entries: Array, *, rows: int, columns: int, mirrored: bool) -> Array:
    """The matrix of `entries[i + j]`, with its columns in reverse order if it is `mirrored`."""
    shape = (rows, columns)
    if not rows or not columns:
        return ops.full(entries.shape[:-1] + shape, 0, entries.dtype)
    i, j = (ops.broadcasted_iota(dtypes.int32, shape, axis) for axis in (0, 1))
    return entries[..., i + (columns - 1 - j if mirrored else j)]


def toeplitz(c: ArrayLike, r: ArrayLike | None = None) -> Array:
    """The matrix with constant diagonals, the first column `c` and the rest of the first row `r`.

    `r` defaults to the conjugate of `c`.

    >>> jax.scipy.linalg.toeplitz(jnp.array([1, 2]), jnp.array([1, 3, 4])).tolist()
    [[1, 3, 4], [2, 1, 3]]
    """
    column, row = _vectors("toeplitz", c, c if r is None else r)
    entries = _joined((matrices.conjugate(row) if r is None else row)[..., :0:-1], column)
    return _from_antidiagonals(entries, rows=column.shape[-1], columns=row.shape[-1], mirrored=True)


def hankel(c: ArrayLike, r: ArrayLike | None = None) -> Array:
    """The matrix with constant antidiagonals, whose first column is `c`, and last row ends in `r`.

    `r` defaults to zeros.
    """
    column, row = _vectors("hankel", c, c if r is None else r)
    entries = _joined(column, (ops.full_like(row, 0) if r is None else row)[..., 1:])
    return _from_antidiagonals(
        entries, rows=column.shape[-1], columns=row.shape[-1], mirrored=False
    )


def circulant(c: ArrayLike) -> Array:
    """The matrix whose first column is `c`, and each next one the last rolled down."""
    (column,) = _vectors("circulant", c)
    return toeplitz(column, _joined(column[..., :1], column[..., :0:-1]))


def convolution_matrix(a: ArrayLike, n: int, mode: str = "full") -> Array:
    """The matrix `m` with `m @ v = convolve(a, v, mode)`, for vectors `v` of length `n`."""
    check_choice("convolution_matrix", "mode", mode, ("full", "same", "valid"))
    n = _order("convolution_matrix", n, least=1)
    (kernel,) = _vectors("convolution_matrix", a, shortest=1)
    short, long = sorted((n, kernel.shape[-1]))
    rows = {"full": long + short - 1, "same": long, "valid": long - short + 1}[mode]
    margin = ops.full((*kernel.shape[:-1], n - 1), 0, kernel.dtype)
    entries = _joined(margin, kernel, margin)[..., (long + short - 1 - rows) // 2 :]
    return _from_antidiagonals(entries, rows=rows, columns=n, mirrored=True)


def _over_subdiagonal(first_row: Array, below: Any) -> Array:
    rest = ops.full(
        (*first_row.shape[:-1], first_row.shape[-1] - 1, first_row.shape[-1]), 0, first_row.dtype
    )
    return matrices.from_blocks(
        [as_row(first_row)], [choose(matrices.on_diagonal(rest), below, rest)]
    )


def companion(a: ArrayLike) -> Array:
    """A matrix whose eigenvalues are the roots of the polynomial `a`, highest power first."""
    (terms,) = _vectors("companion", *matrices.inexact("companion", a), shortest=2)
    return _over_subdiagonal(-terms[..., 1:] / terms[..., :1], 1)


def leslie(f: ArrayLike, s: ArrayLike) -> Array:
    """The matrix of a population with birth rates `f`, and survival rates `s` between ages."""
    births, survivals = _vectors("leslie", f, s, shortest=2)
    if survivals.shape[-1] != births.shape[-1] - 1:
        raise ValueError(
            f"leslie needs `f` to be one longer than `s`, got {births.shape} and {survivals.shape}."
        )
    return _over_subdiagonal(births, as_column(survivals))


def fiedler(a: ArrayLike) -> Array:
    """The matrix of distances `abs(a[i] - a[j])`."""
    (points,) = _vectors("fiedler", a)
    x, y = as_column(points), as_row(points)
    return ops.max(x, y) - ops.min(x, y) if dtypes.kind(x.dtype) == "u" else abs(x - y)


def fiedler_companion(a: ArrayLike) -> Array:
    """A matrix with five diagonals and the eigenvalues of `companion(a)`."""
    (terms,) = _vectors("fiedler_companion", *matrices.inexact("fiedler_companion", a), shortest=1)
    n = terms.shape[-1] - 1
    # Each place holds an index into: 0, 1, and the negated terms of the monic polynomial.
    places = np.zeros((n + 2, n + 2), np.int32)
    places[0, 0], places[1, 0] = 2, 1
    for i in range(0, n, 2):
        places[i, i + 1], places[i, i + 2] = i + 3, 1
        if i:
            places[i, i - 1], places[i + 1, i - 1] = i + 2, 1
    constants = ops.broadcasted_iota(terms.dtype, (*terms.shape[:-1], 2), terms.ndim - 1)
    return _joined(constants, -terms[..., 1:] / terms[..., :1])[..., places[:n, :n]]


def block_diag(*arrs: ArrayLike) -> Array:
    """The matrix with the arguments along its diagonal. A vector or scalar counts as one row."""
    if not arrs:
        return ops.full((1, 0), 0, dtypes.default("f"))
    given = operands.promote("block_diag", *arrs)
    if any(x.ndim > 2 for x in given):
        raise ValueError(f"block_diag takes at most two axes each, got {[x.shape for x in given]}.")
    blocks = [ops.expand_dims(x, range(2 - x.ndim)) for x in given]
    edges = [0, *itertools.accumulate(x.shape[1] for x in blocks)]
    rows = [
        ops.pad(x, ops.constant(x, 0), [(0, 0, 0), (start, edges[-1] - stop, 0)])
        for x, (start, stop) in zip(blocks, itertools.pairwise(edges), strict=True)
    ]
    return ops.concatenate(rows, 0)


def _order(function: str, n: Any, least: int = 0) -> int:
    (order,) = shapes.as_shape([n])
    if order < least:
        raise ValueError(f"{function} needs a size of at least {least}, got {order}.")
    return order


def _rounded_once(function: str, values: np.ndarray, dtype: DTypeLike | None = None) -> Array:
    wanted = (
        dtypes.default(values.dtype.kind) if dtype is None else dtypes.requested(dtype, function)
    )
    with np.errstate(over="ignore"):
        return ops.convert(values, wanted)


def _from_integers(function: str, n: int, entry: Callable[[int, int], int]) -> Array:
    """Exact integers, rounded to floats. Those that are too large become infinite."""

    def rounded(value: int) -> float:
        return float(value) if value.bit_length() < 1024 else math.inf if value > 0 else -math.inf

    values = [rounded(entry(i, j)) for i in range(n) for j in range(n)]
    return _rounded_once(function, np.array(values, np.float64).reshape(n, n))


def dft(n: int, scale: str | None = None, *, dtype: DTypeLike | None = None) -> Array:
    """The matrix of `fft` for length `n`, over `n` or its root if `scale` is "n" or "sqrtn"."""
    check_choice("dft", "scale", scale, (None, "sqrtn", "n"))
    if dtype is not None and dtypes.kind(dtypes.as_dtype(dtype)) != "c":
        raise ValueError(f"dft needs a complex dtype, got {dtypes.as_dtype(dtype)}.")
    index = np.arange(_order("dft", n))
    roots = (
        np.exp(-2j * np.pi * index / max(n, 1))
        / max(n, 1) ** {None: 0, "sqrtn": 0.5, "n": 1}[scale]
    )
    return _rounded_once("dft", roots[np.outer(index, index) % max(n, 1)], dtype)


def hadamard(n: int, dtype: DTypeLike = int) -> Array:
    """Sylvester's matrix of 1 and -1 with orthogonal rows. `n` is a power of two."""
    if operator.index(n) < 1 or n & (n - 1):
        raise ValueError(f"hadamard needs a power of two, got {n}.")
    index = np.arange(n)
    signs = np.where(np.bitwise_count(index[:, None] & index) % 2, -1, 1)
    return _rounded_once("hadamard", signs, dtype)


def helmert(n: int, full: bool = False) -> Array:
    """`n - 1` orthonormal contrasts as rows. `full` puts the constant unit vector before them."""
    k = np.arange(_order("helmert", n, least=1))
    rows = (np.tri(n, k=-1) - np.diag(k)) / np.sqrt(np.maximum(k * (k + 1), 1))[:, None]
    rows[0] = n**-0.5
    return _rounded_once("helmert", rows if full else rows[1:])


def hilbert(n: int) -> Array:
    """The matrix of `1 / (i + j + 1)`."""
    index = np.arange(_order("hilbert", n))
    return _rounded_once("hilbert", 1 / (index[:, None] + index + 1))


def invhilbert(n: int) -> Array:
    """The inverse of `hilbert(n)`, rounded from its exact integers."""
    n = _order("invhilbert", n)
    factors = [(-1) ** i * n * math.comb(n + i, n) * math.comb(n - 1, i) for i in range(n)]
    return _from_integers("invhilbert", n, lambda i, j: factors[i] * factors[j] // (i + j + 1))


def _pascal(
    function: str, n: int, kind: str | None, sign: int, symmetric: Callable[..., int]
) -> Array:
    check_choice(function, "kind", kind, (None, "symmetric", "lower", "upper"))
    if kind in (None, "symmetric"):
        return _from_integers(function, _order(function, n), symmetric)
    lower = _from_integers(
        function, _order(function, n), lambda i, j: sign ** (i + j) * math.comb(i, j)
    )
    return lower if kind == "lower" else lower.T


def pascal(n: int, kind: str | None = None) -> Array:
    """Binomials, as a "symmetric" matrix by default, or its "lower" or "upper" factor."""
    return _pascal("pascal", n, kind, 1, lambda i, j: math.comb(i + j, i))


def invpascal(n: int, kind: str | None = None) -> Array:
    """The inverse of `pascal(n, kind)`, rounded from its exact integers."""
    columns = [[math.comb(k, i) for k in range(n)] for i in range(_order("invpascal", n))]

    def symmetric(i: int, j: int) -> int:
        return (-1) ** (i + j) * sum(map(operator.mul, columns[i], columns[j]))

    return _pascal("invpascal", n, kind, -1, symmetric)
