"""Cubics between given points. The kinds differ in how they choose the slope at each point."""

from __future__ import annotations

from typing import Any, NamedTuple

from jax._src import ops
from jax._src.base import source
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.linalg import matrices
from jax._src.linalg.matrices import choose
from jax._src.linalg.triangular import tridiagonal_solve
from jax._src.numpy import manipulation, operands
from jax._src.pytrees import tree_nodes
from jax._src.scipy.checks import required
from jax._src.scipy.piecewise import Extrapolation, PPoly, along_first, points_and_values
from jax._src.types import shapes

# The order of the derivative that each kind of end sets. That of "not-a-knot" has no jump.
_NOT_A_KNOT = 3
_END_ORDERS = {"clamped": 1, "natural": 2, "not-a-knot": _NOT_A_KNOT}


def _knots(name: str, x: Array, y: Array, axis: int) -> tuple[Array, int]:
    """Checks the data. Gives `y` with the axis of the points first, and where that was."""
    axis = shapes.as_axis(axis, y.ndim)
    if x.ndim != 1 or x.size < 2 or y.shape[axis] != x.size:
        raise ValueError(
            f"{name} needs a vector `x` of two or more points, and as many values along axis "
            f"{axis} of `y`. It got the shapes {x.shape} and {y.shape}."
        )
    message = f"{name} needs points `x` that are finite and rise strictly, also in {x.dtype}."
    y = required((x[1:] > x[:-1]).all() & ops.is_finite(x).all(), y, message)
    y = required(ops.is_finite(abs(y)).all(), y, f"{name} needs finite values `y`.")
    return ops.move_axis(y, axis, 0), axis


def _chords(x: Array, y: Array) -> tuple[Array, Array]:
    """The width of each interval, and the slope across it."""
    widths = along_first(x[1:] - x[:-1], y)
    return widths, (y[1:] - y[:-1]) / widths


@composite
def _cubics(x: Array, y: Array, slopes: Array) -> Array:
    widths, chords = _chords(x, y)
    start, end = chords - slopes[:-1], slopes[1:] - chords
    cubic = (end - start) / widths
    return ops.stack([cubic / widths, start / widths - cubic, slopes[:-1], y[:-1]], 0)


@tree_nodes.register_pytree_node_class
class CubicHermiteSpline(PPoly):
    """The cubics with the values `y` and the slopes `dydx` at the rising points `x`.

    `axis` is that of `y` which runs along `x`. See `PPoly` for `extrapolate` and the methods.

    >>> jax.scipy.interpolate.CubicHermiteSpline([0, 2], [0, 8], [0, 12])(1.0)
    Array(1., dtype=float32)
    """

    @source.api_boundary
    def __init__(
        self,
        x: ArrayLike,
        y: ArrayLike,
        dydx: ArrayLike,
        axis: int = 0,
        extrapolate: Extrapolation | None = None,
    ) -> None:
        name = "CubicHermiteSpline"
        x, y, slopes = points_and_values(name, x, y, dydx)
        if slopes.shape != y.shape:
            raise ValueError(f"{name} needs `dydx` of shape {y.shape}, got {slopes.shape}.")
        y, axis = _knots(name, x, y, axis)
        self._set(_cubics(x, y, ops.move_axis(slopes, axis, 0)), x, extrapolate, axis)


@tree_nodes.register_pytree_node_class
class PchipInterpolator(CubicHermiteSpline):
    """Cubics through real data that never overshoot: they rise and fall where the data do.

    The slope is continuous, and the curvature is not. The arguments are those of `CubicSpline`.

    >>> step = jax.scipy.interpolate.PchipInterpolator([0, 1, 2, 3], [0, 0, 1, 1])
    >>> step(jnp.array([0.5, 1.5, 2.5]))
    Array([0. , 0.5, 1. ], dtype=float32)
    """

    @source.api_boundary
    def __init__(
        self, x: ArrayLike, y: ArrayLike, axis: int = 0, extrapolate: Extrapolation | None = None
    ) -> None:
        x, y = points_and_values("PchipInterpolator", x, y)
        operands.refuse_complex("PchipInterpolator", y)
        y, axis = _knots("PchipInterpolator", x, y, axis)
        self._set(_cubics(x, y, _monotone_slopes(x, y)), x, extrapolate, axis)


@composite
def _monotone_slopes(x: Array, y: Array) -> Array:
    """A weighted harmonic mean of the two chords, or zero at an extremum (Fritsch and Butland)."""
    widths, chords = _chords(x, y)
    if len(chords) == 1:
        return ops.concatenate([chords, chords], 0)
    before, after = chords[:-1], chords[1:]
    is_monotone = ops.sign(before) * ops.sign(after) > 0
    before, after = choose(is_monotone, before, 1), choose(is_monotone, after, 1)
    weight = (1 + widths[1:] / (widths[:-1] + widths[1:])) / 3
    # In this form nothing overflows, for tiny chords or for huge ones.
    mean = weight * after + (1 - weight) * before
    inner = choose(is_monotone, before * (after / mean), 0)

    def at_end(near: int, far: int) -> Array:
        """The slope of the parabola through three points, limited to keep the piece monotone."""
        chord = chords[near]
        slope = chord + (chord - chords[far]) * (widths[near] / (widths[near] + widths[far]))
        limited = choose(abs(slope) > 3 * abs(chord), 3 * chord, slope)
        return choose(ops.sign(slope) == ops.sign(chord), limited, 0)[None]

    return ops.concatenate([at_end(0, 1), inner, at_end(-1, -2)], 0)


@tree_nodes.register_pytree_node_class
class CubicSpline(CubicHermiteSpline):
    """The cubics through the data whose slope and curvature are continuous. It is a pytree.

    See `PPoly` for the methods.

    Args:
      x: the points, which rise strictly.
      y: the values, whose `axis` runs along `x`.
      axis: an axis of `y`.
      bc_type: the condition at both ends, or a pair of them. "not-a-knot" makes the last two pieces
        one cubic, `(1, slope)` and `(2, curvature)` set a derivative, and "clamped" and "natural"
        set those to zero. "periodic" joins the ends, whose values must be equal.
      extrapolate: as in `PPoly`. The default is "periodic" for such a spline, and otherwise True.

    >>> x = jnp.arange(4.0)
    >>> cube = jax.scipy.interpolate.CubicSpline(x, x**3)
    >>> round(float(cube(1.5)), 3), round(float(jax.grad(cube)(2.0)), 3)
    (3.375, 12.0)
    """

    @source.api_boundary
    def __init__(
        self,
        x: ArrayLike,
        y: ArrayLike,
        axis: int = 0,
        bc_type: Any = "not-a-knot",
        extrapolate: Extrapolation | None = None,
    ) -> None:
        is_periodic = isinstance(bc_type, str) and bc_type == "periodic"
        ends = [] if is_periodic else _end_conditions(bc_type)
        x, y, *values = points_and_values("CubicSpline", x, y, *[value for _, value in ends])
        y, axis = _knots("CubicSpline", x, y, axis)
        if is_periodic:
            is_closed = abs(y[0] - y[-1]) <= 8 * matrices.epsilon(y) * abs(y).max(0).clip(1)
            message = "A periodic CubicSpline needs equal first and last values `y`."
            slopes = _periodic_slopes(x, required(is_closed.all(), y, message))
            extrapolate = "periodic" if extrapolate is None else extrapolate
        else:
            if any(value.shape not in ((), y.shape[1:]) for value in values):
                raise ValueError(
                    f"CubicSpline needs scalars or the shape {y.shape[1:]} for the derivatives in "
                    f"`bc_type`, got {values[0].shape} and {values[1].shape}."
                )
            slopes = _smooth_slopes(x, y, *values, orders=(ends[0][0], ends[1][0]))
        self._set(_cubics(x, y, slopes), x, extrapolate, axis)


def _end_conditions(bc_type: Any) -> list[tuple[int, Any]]:
    """For each end, the order of a derivative and its value."""

    def parsed(end: Any) -> tuple[int, Any] | None:
        if isinstance(end, str):
            return (_END_ORDERS[end], 0.0) if end in _END_ORDERS else None
        is_pair = isinstance(end, tuple | list) and len(end) == 2
        return (int(end[0]), end[1]) if is_pair and end[0] in (1, 2) else None

    given = bc_type if isinstance(bc_type, tuple | list) else [bc_type] * 2
    ends = [end for end in map(parsed, given) if end is not None]
    if not len(given) == len(ends) == 2:
        raise ValueError(
            "CubicSpline needs for `bc_type` 'periodic', one of "
            f"{list(_END_ORDERS)}, or a pair in which each is one of those three, (1, slope) or "
            f"(2, curvature). It got {bc_type!r}."
        )
    return ends


class _Equations(NamedTuple):
    """Rows of a tridiagonal system for the slopes. All have the rank of the values."""

    below: Array
    middle: Array
    above: Array
    side: Array

    def solved(self) -> Array:
        below, middle, above = [band.reshape(len(band)) for band in self[:3]]
        side = manipulation.reshape(self.side, (len(self.side), self.side[0].size))
        return tridiagonal_solve(below, middle, above, side).reshape(self.side.shape)


def _continuity(widths: Array, chords: Array) -> _Equations:
    """The curvature is the same on both sides of each point between two intervals."""
    both = widths[:-1] + widths[1:]
    below, above = widths[1:] / both, widths[:-1] / both
    side = 3 * (below * chords[:-1] + above * chords[1:])
    return _Equations(below, ops.full_like(both, 2), above, side)


def _end(order: int, value: Array, widths: Array, chords: Array) -> _Equations:
    """The equation at the first point. For the last, pass the intervals backwards and negative."""
    width, chord = widths[:1], chords[:1]
    zero, one = ops.full_like(width, 0), ops.full_like(width, 1)
    value = ops.broadcast_to(value, chord.shape)
    if order == 1:
        return _Equations(zero, one, zero, value)
    if order == 2:
        return _Equations(zero, 2 * one, one, 3 * chord - value * width / 2)
    if len(widths) == 1:  # There is no knot to remove.
        return _Equations(zero, one, zero, chord)
    near, far = width / (width + widths[1:2]), widths[1:2] / (width + widths[1:2])
    return _Equations(zero, far, one, far * (2 + near) * chord + near * near * chords[1:2])


@composite
def _smooth_slopes(
    x: Array, y: Array, first: Array, last: Array, *, orders: tuple[int, int]
) -> Array:
    widths, chords = _chords(x, y)
    if len(x) == 3 and orders == (_NOT_A_KNOT, _NOT_A_KNOT):
        # Both ends would remove the same knot, so the spline is taken to be the parabola.
        first = last = 2 * (chords[1] - chords[0]) / (widths[0] + widths[1])
        orders = (2, 2)
    start = _end(orders[0], first, widths, chords)
    end = _end(orders[1], last, -widths[::-1], chords[::-1])
    end = end._replace(below=end.above, above=end.below)
    parts = zip(start, _continuity(widths, chords), end, strict=True)
    return _Equations(*[ops.concatenate(rows, 0) for rows in parts]).solved()


@composite
def _periodic_slopes(x: Array, y: Array) -> Array:
    """The inner slopes are affine in the one at the ends, which its own equation then fixes."""
    widths, chords = _chords(x, y)
    if len(chords) == 1:
        return ops.concatenate([chords, chords], 0)
    inner = _continuity(widths, chords)
    joint = _continuity(*[ops.stack([z[-1], z[0]], 0) for z in (widths, chords)])
    coupling = ops.full_like(inner.middle, 0).at[0].add(inner.below[0]).at[-1].add(inner.above[-1])
    fixed, varying = inner.solved(), inner._replace(side=coupling).solved()

    def beside_joint(slopes: Array) -> Array:
        return joint.below * slopes[-1:] + joint.above * slopes[:1]

    at_ends = (joint.side - beside_joint(fixed)) / (joint.middle - beside_joint(varying))
    return ops.concatenate([at_ends, fixed - varying * at_ends, at_ends], 0)
