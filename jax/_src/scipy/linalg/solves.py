"""SciPy's solvers of linear systems."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from jax._src import ops
from jax._src.base import source
from jax._src.core.values import Array, ArrayLike
from jax._src.custom_rules.linear_solve import custom_linear_solve
from jax._src.eager.composite import composite
from jax._src.linalg import lu, matrices, solving
from jax._src.linalg.cholesky import cholesky
from jax._src.linalg.solving import solve_broadcasting
from jax._src.linalg.triangular import triangular_solve
from jax._src.numpy.operands import operand
from jax._src.types import dtypes

_TRANSPOSITIONS = {0: "N", 1: "T", 2: "C", "N": "N", "T": "T", "C": "C"}


def _transposition(function: str, trans: int | str) -> str:
    matrices.check_choice(function, "trans", trans, tuple(_TRANSPOSITIONS))
    return _TRANSPOSITIONS[trans]


def _solve_system(function: str, solver: Callable[[Array, Array], Array], a: Any, b: Any) -> Array:
    """`solver(a, b)`. A `b` with one axis fewer than a batched `a` can still be its vectors."""
    a, b = matrices.inexact(function, a, b)
    matrices.check_square(function, a)
    if not (1 < b.ndim == a.ndim - 1 and b.shape[-1] == a.shape[-1]):
        return solver(a, b)
    source.warn(
        f"{function} takes `b` of shape {b.shape} for a batch of vectors. That is deprecated: pass "
        "`b[..., None]`, and drop the last axis of the result.",
        FutureWarning,
    )
    return solver(a, matrices.as_column(b))[..., 0]


def inv(a: ArrayLike, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    """The inverse of each matrix."""
    return solving.inv(a)


def solve(
    a: ArrayLike,
    b: ArrayLike,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    debug: bool = False,
    check_finite: bool = True,
    assume_a: str = "gen",
) -> Array:
    """Solves `a @ x = b`, for one vector `b` or matrices whose batch axes broadcast.

    Args:
      a: [..., n, n].
      b: [n] or [..., n, k].
      lower: for "pos", which triangle to read.
      overwrite_a, overwrite_b, debug, check_finite: have no effect. They are there for SciPy's
        signature.
      assume_a: "pos" promises that `a` is positive definite, which halves the work. "gen", "sym"
        and "her" all solve with the whole of `a`.
    """
    matrices.check_choice("solve", "assume_a", assume_a, ("gen", "sym", "her", "pos"))
    if assume_a != "pos":
        return solving.solve(a, b)
    return _solve_positive(*matrices.inexact("solve", a, b), lower=bool(lower))


@composite
def _solve_positive(a: Array, b: Array, *, lower: bool) -> Array:
    matrices.check_square("solve", a)
    return solve_broadcasting("solve", functools.partial(_by_cholesky, lower), [a], b)


def _by_cholesky(lower: bool, a: Array, b: Array) -> Array:
    fixed = ops.stop_gradient(a if lower else matrices.adjoint(a))
    factor = cholesky(fixed, symmetrize_input=False)
    return custom_linear_solve(
        lambda x: matrices.product(a, x),
        b,
        lambda _, y: _with_cholesky_factor(True, factor, y),
        lambda _, y: _with_cholesky_factor(True, matrices.conjugate(factor), y),
    )


def _with_cholesky_factor(lower: bool, factor: Array, b: Array) -> Array:
    for is_adjoint in (not lower, lower):
        b = triangular_solve(
            factor, b, left_side=True, lower=lower, transpose_a=is_adjoint, conjugate_a=is_adjoint
        )
    return b


def cho_solve(
    c_and_lower: tuple[ArrayLike, bool],
    b: ArrayLike,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    """Solves `a @ x = b`, given `cho_factor(a)`."""
    factor, lower = c_and_lower
    return _solve_system("cho_solve", functools.partial(_cho_solve, lower=bool(lower)), factor, b)


@composite
def _cho_solve(factor: Array, b: Array, *, lower: bool) -> Array:
    solver = functools.partial(_with_cholesky_factor, lower)
    return solve_broadcasting("cho_solve", solver, [factor], b)


def lu_solve(
    lu_and_piv: tuple[ArrayLike, ArrayLike],
    b: ArrayLike,
    trans: int = 0,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    """Solves `a @ x = b`, given `lu_factor(a)`. `trans` is as in `solve_triangular`."""
    factors, pivots = lu_and_piv
    form = _transposition("lu_solve", trans)
    solver = functools.partial(_lu_solve, operand("lu_solve", pivots), form=form)
    return _solve_system("lu_solve", solver, factors, b)


@composite
def _lu_solve(pivots: Array, factors: Array, b: Array, *, form: str) -> Array:
    if pivots.shape != factors.shape[:-1] or not dtypes.is_integer(pivots.dtype):
        raise ValueError(
            f"lu_solve needs one integer pivot for each row of {factors.aval}, got {pivots.aval}."
        )
    order = lu.lu_pivots_to_permutation(ops.convert(pivots, dtypes.int32), factors.shape[-1])
    system = [matrices.conjugate(factors) if form == "C" else factors, order]
    solver = functools.partial(lu.solve_with_factors, transposed=form != "N")
    return solve_broadcasting("lu_solve", solver, system, b)


def solve_triangular(
    a: ArrayLike,
    b: ArrayLike,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    debug: Any = None,
    check_finite: bool = True,
) -> Array:
    """Solves `a @ x = b`, reading only the upper triangle of `a`, or with `lower` the other.

    Args:
      a: [..., n, n].
      b: the right-hand side, as vectors or matrices.
      trans: 1 or "T" solves with the transpose of `a`, and 2 or "C" with its conjugate transpose.
      lower: whether to read the lower triangle.
      unit_diagonal: take the diagonal for ones, without reading it.
      overwrite_b, debug, check_finite: have no effect. They are there for SciPy's signature.
    """
    form = _transposition("solve_triangular", trans)
    solver = functools.partial(_substitute, form=form, lower=bool(lower), unit=bool(unit_diagonal))
    return _solve_system("solve_triangular", solver, a, b)


@composite
def _substitute(a: Array, b: Array, *, form: str, lower: bool, unit: bool) -> Array:
    solver = functools.partial(
        triangular_solve,
        left_side=True,
        lower=lower,
        transpose_a=form != "N",
        conjugate_a=form == "C",
        unit_diagonal=unit,
    )
    return solve_broadcasting("solve_triangular", solver, [a], b)
