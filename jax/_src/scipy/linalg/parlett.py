"""Any function of a matrix, by Parlett's recurrence on its Schur form.

The recurrence divides by differences of eigenvalues, so it fails where these come together. Close
eigenvalues are then moved apart, each round a small circle. For an analytic function, the mean
over that circle is the value at its centre, and no derivative of the function is needed.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from jax._src import ops
from jax._src.control.scan import scan
from jax._src.control.while_loop import while_loop
from jax._src.core.trace import Tracer
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.eager.composite import composite
from jax._src.linalg import matrices
from jax._src.linalg.matrices import (
    adjoint,
    as_column,
    as_row,
    choose,
    diagonal,
    epsilon,
    like,
    per_matrix,
    product,
)
from jax._src.linalg.schur import complex_schur
from jax._src.pytrees import tree
from jax._src.scipy.checks import Guard
from jax._src.scipy.linalg.functions import triangular_function_p

_GOOD = 256
"""The error, in roundings, up to which the recurrence alone will do."""

_POINTS = 32
_RADII = 2 / 3.0 ** np.arange(24)
"""In units of the largest entry above the diagonal. The circle must pass no singularity."""

_GOLDEN_TURN = (math.sqrt(5) - 1) / 2


class _Estimate(NamedTuple):
    """A function of triangular matrices, and the absolute error that each is likely to have."""

    value: Array
    error: Array

    @property
    def relative_error(self) -> Array:
        return choose(self.error == 0, 0, self.error / _largest(self.value))


def funm(A: ArrayLike, func: Callable[[Array], ArrayLike], disp: bool = True) -> Any:  # noqa: N803
    """A function of each matrix, always complex.

    The matrix may be defective, if `func` is analytic around the repeated eigenvalues. If fewer
    than about half of the digits would be right, it raises ValueError. Compiled code raises
    `JaxRuntimeError` with the same message, and an export gives NaN. It has no derivative.

    Args:
      A: an array of shape `(..., n, n)`.
      func: the function of complex numbers, applied to each element of an array.
      disp: if off, a second result estimates the relative error, and the first is the best that
        was found, however poor.

    >>> jax.scipy.linalg.funm(jnp.array([[2.0, 1.0], [0.0, 2.0]]), lambda z: z**3).real.round(3)
    Array([[ 8., 12.],
           [ 0.,  8.]], dtype=float32)
    """

    def apply(points: Array) -> Array:
        values = ops.convert(as_array(func(points), "The result of `func`"), points.dtype)
        if values.shape != points.shape:
            raise ValueError(
                f"funm's `func` must keep the shape {points.shape}, and gave {values.shape}."
            )
        return values

    a = matrices.square("funm", A)
    t, z = _triangular_form(a)
    centre = apply(diagonal(t))
    best = _by_recurrence(t, centre)
    if t.size and (isinstance(is_poor := _is_poor(best).any(), Tracer) or is_poor):
        points = _circles(t)
        with np.errstate(all="ignore"):  # `func` may be NumPy's, and the widest circles overflow.
            best = _by_circles(t, centre, points, apply(points), best)
    result, error = _turned_back(z, best)
    if not disp:
        return result, error
    # NaN in gives NaN out, and no error.
    is_finite, limit = ops.is_finite(abs(a)).all((-2, -1)), 3 * math.sqrt(epsilon(t))
    checked = check_funm_error_p.bind(ops.stop_gradient(choose(is_finite, error, 0)), limit=limit)
    return choose(per_matrix((checked <= limit) & (error <= limit)), result, math.nan)


class CheckFunmError(Guard):
    """Passes on estimates of the relative error, and raises if one is above `limit`."""

    def is_unacceptable(self, values: Any, **params: Any) -> Any:
        return ~(values <= params["limit"])

    def complaint(self, values: np.ndarray, **_: Any) -> str:
        return (
            f"funm found no accurate result: its relative error may be {float(values.max()):.1g}. "
            "Either `func` is not finite at an eigenvalue, or it is not analytic around a repeated "
            "one. Pass disp=False for the best result that was found."
        )


check_funm_error_p = CheckFunmError("check_funm_error")


def _largest(a: Array) -> Array:
    """The largest size in each matrix, where NaN counts as infinite."""
    return choose(a == a, abs(a), math.inf).max((-2, -1), initial=0)


def _gaps(t: Array) -> Array:
    return abs(as_column(diagonal(t)) - as_row(diagonal(t)))


def _spiral(counts: Array) -> Array:
    """Directions in the complex plane, of which any few in a row are far apart."""
    return ops.exp(counts * (2j * math.pi * _GOLDEN_TURN))


def _phases(t: Array) -> Array:
    """A direction for each eigenvalue."""
    return ops.broadcast_to(_spiral(like(matrices.positions(diagonal(t), -1), t)), t.shape[:-1])


def _is_poor(estimate: _Estimate) -> Array:
    return ~(estimate.relative_error <= _GOOD * epsilon(estimate.value))


@composite
def _triangular_form(a: Array) -> tuple[Array, Array]:
    """A Schur form, in which rounding alone does not couple equal eigenvalues."""
    t, z = complex_schur(a)
    is_exact = ((z == 0) | (abs(z) == 1)).all((-2, -1))
    noise = per_matrix(choose(is_exact, 0, 4 * t.shape[-1] * epsilon(t) * _largest(t)))
    return choose((abs(t) < noise) & (_gaps(t) < noise) & ~matrices.on_diagonal(t), 0, t), z


@composite
def _by_recurrence(t: Array, values: Array) -> _Estimate:
    """A second run, with phases that let nothing cancel, shows how much rounding errors grow."""
    value = triangular_function_p.bind(t, values, is_root=False)
    products = like(matrices.positions(t, -2) + 1, t) * like(matrices.positions(t, -1), t)
    scrambled = choose(matrices.on_diagonal(t), t, t * _spiral(products))
    noise = triangular_function_p.bind(scrambled, _phases(t), is_root=False)
    share = epsilon(t) * _largest(noise)
    # Values that are all zero say nothing of the function's size, or of its slope.
    size = abs(values).max(-1, initial=0)
    is_known = ops.is_finite(_largest(value)) & ((size > 0) | (share < _GOOD * epsilon(t)))
    return _Estimate(value, choose(is_known & ops.is_finite(share), share * size, math.inf))


def _turns(t: Array) -> np.ndarray:
    return np.exp(2j * np.pi * np.arange(_POINTS) / _POINTS).astype(t.dtype)


@composite
def _circles(t: Array) -> Array:
    """The moved eigenvalues, for each radius and each point. Those that stand alone stay."""
    nearest = choose(matrices.on_diagonal(t), math.inf, _gaps(t)).min(-1)
    shape = (len(_RADII), _POINTS, *nearest.shape)
    radii = ops.broadcast_in_dim(_RADII.astype(nearest.dtype), shape, [0])
    radii = radii * as_column(_largest(matrices.upper_part(t, 1)))[None, None]
    moves = like(choose(nearest[None, None] <= radii, radii, 0), t) * _phases(t)[None, None]
    return diagonal(t)[None, None] + moves * ops.broadcast_in_dim(_turns(t), shape, [1])


def _mean_over_circle(t: Array, centre: Array, points: Array, values: Array) -> _Estimate:
    """An analytic function has no Fourier terms of negative order, so their size is the error."""

    def add(sums: list[Array], point: tuple[Array, Array, Array]) -> tuple[list[Array], None]:
        eigenvalues, images, turn = point
        moved = choose(matrices.on_diagonal(t), as_row(eigenvalues), t)
        term = triangular_function_p.bind(moved, images, is_root=False) / _POINTS
        return [total + term * turn**order for order, total in enumerate(sums)], None

    (mean, *errors), _ = scan(add, [ops.full_like(t, 0)] * 3, (points, values, _turns(t)))
    exact = choose(matrices.on_diagonal(t), as_row(centre), mean)
    return _Estimate(exact, sum(map(_largest, errors), _largest(exact - mean)))


@composite
def _by_circles(t: Array, centre: Array, points: Array, values: Array, plain: _Estimate) -> Any:
    """Tries ever smaller circles, and keeps the best result for each matrix that `plain` fails."""
    is_wanted = _is_poor(plain)

    def goes_on(state: tuple[Any, _Estimate]) -> Array:
        index, best = state
        is_open = is_wanted & ~(best.relative_error <= 16 * epsilon(t))
        has_moves = (points.at[index, 0].get(mode="clip") != diagonal(t)).any(-1)
        return (index < len(_RADII)) & (is_open & has_moves).any()

    def step(state: tuple[Any, _Estimate]) -> tuple[Any, _Estimate]:
        index, best = state
        new = _mean_over_circle(t, centre, points[index], values[index])
        is_better = is_wanted & (new.error < best.error)
        return index + 1, tree.map(choose, _Estimate(per_matrix(is_better), is_better), new, best)

    _, best = while_loop(goes_on, step, (0, plain))
    # No relative error is small for a result that is zero, such as the square of a nilpotent.
    negligible = epsilon(t) * abs(values[0]).min((0, -1))
    is_zero = (_largest(best.value) <= 10 * best.error) & (best.error < negligible)
    return best._replace(error=choose(is_zero, 0, best.error))


@composite
def _turned_back(z: Array, estimate: _Estimate) -> tuple[Array, Array]:
    error = estimate.relative_error.clip(epsilon(z), 1)
    is_finite = ops.is_finite(estimate.error)
    return product(z, estimate.value, adjoint(z)), choose(is_finite, error, math.inf)
