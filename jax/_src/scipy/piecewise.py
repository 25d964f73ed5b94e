"""Piecewise polynomials in one variable, which the splines are."""

from __future__ import annotations

import math
import operator
from typing import Any, Self

import numpy as np

from jax._src import ops
from jax._src.base import source
from jax._src.core.trace import concrete
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.linalg import matrices
from jax._src.linalg.matrices import choose
from jax._src.numpy import creation, manipulation, operands, searching
from jax._src.pytrees import tree_nodes
from jax._src.scipy.checks import required
from jax._src.types import dtypes

Extrapolation = bool | str


def points_and_values(function: str, x: Any, *values: Any) -> list[Array]:
    """Real points, and values that may be complex, in one precision that is single or more."""
    x = creation.asarray(x)
    operands.refuse_complex(f"The variable of {function}", x)
    promoted = matrices.inexact(function, x, *map(creation.asarray, values))
    x, *arrays = map(operands.widened, promoted)
    return [ops.real_part(x), *arrays]


def along_first(x: Array, like: Array) -> Array:
    """`x` with the dtype of `like`, and trailing axes to broadcast against it."""
    return ops.expand_dims(ops.convert(x, like.dtype), range(x.ndim, like.ndim))


def _extrapolation(given: Any, default: Extrapolation) -> Extrapolation:
    if isinstance(given, str):
        matrices.check_choice("PPoly", "extrapolate", given, (True, False, "periodic"))
        return given
    return default if given is None else bool(given)


def _order(nu: Any) -> int:
    return operator.index(concrete(nu, "The order `nu` of a derivative"))


@tree_nodes.register_pytree_node_class
class PPoly:
    """A polynomial between each two breakpoints. It is a pytree of `c` and `x`.

    Args:
      c: [degree + 1, intervals, ...]. On interval i, `c[:, i]` are the coefficients of the powers
        of the distance from `x[i]`, with the highest first.
      x: the breakpoints, rising or falling.
      extrapolate: outside of them, True continues the last pieces, False gives NaN, and "periodic"
        repeats the whole.
      axis: where those two axes lie in the `c` that is given, and where results have the axes of
        the points.

    >>> tent = jax.scipy.interpolate.PPoly([[1.0, -1.0], [0.0, 1.0]], [0.0, 1.0, 2.0])
    >>> tent(jnp.array([0.5, 1.75])).tolist(), tent.integrate(0, 2).tolist()
    ([0.5, 0.25], 1.0)
    """

    c: Array
    x: Array
    extrapolate: Extrapolation
    axis: int

    @source.api_boundary
    def __init__(
        self, c: ArrayLike, x: ArrayLike, extrapolate: Extrapolation | None = None, axis: int = 0
    ) -> None:
        x, c = points_and_values("PPoly", x, c)
        fits = x.ndim == 1 and x.size > 1 and 0 <= axis < c.ndim - 1
        if not fits or c.shape[axis] < 1 or c.shape[axis + 1] != x.size - 1:
            raise ValueError(
                "PPoly needs n + 1 breakpoints for some n > 0, and coefficients whose axes `axis` "
                f"and the next are [degree + 1, n]. It got {x.shape}, {c.shape} and axis={axis}."
            )
        is_sorted = (x[1:] >= x[:-1]).all() | (x[1:] <= x[:-1]).all()
        c = required(is_sorted, c, "PPoly needs breakpoints `x` that rise or fall.")
        self._set(manipulation.moveaxis(c, (axis, axis + 1), (0, 1)), x, extrapolate, axis)

    def _set(self, c: Array, x: Array, extrapolate: Extrapolation | None, axis: int) -> None:
        self.c, self.x, self.extrapolate, self.axis = c, x, _extrapolation(extrapolate, True), axis

    @classmethod
    def construct_fast(
        cls, c: Array, x: Array, extrapolate: Extrapolation | None = None, axis: int = 0
    ) -> Self:
        """One with these attributes, which are not checked."""
        self = cls.__new__(cls)
        self._set(c, x, extrapolate, axis)
        return self

    def tree_flatten(self) -> tuple[tuple[Array, Array], tuple[Extrapolation, int]]:
        return (self.c, self.x), (self.extrapolate, self.axis)

    @classmethod
    def tree_unflatten(cls, options: tuple[Extrapolation, int], arrays: Any) -> Self:
        c, x = arrays
        return cls.construct_fast(c, x, *options)

    def _operands(self, *points: Any) -> list[Array]:
        """`c`, `x` and the points, in one precision."""
        if self.x.ndim != 1:
            raise ValueError(
                f"This is a stack of piecewise polynomials, with breakpoints {self.x.shape}. Pass "
                "it to a function under `vmap`."
            )
        arrays = [creation.asarray(x) for x in points]
        operands.refuse_complex(f"The variable of {type(self).__name__}", *arrays)
        x, *arrays = matrices.inexact(type(self).__name__, self.x, *arrays)
        dtype = matrices.complex_dtype(x.dtype) if matrices.is_complex(self.c) else x.dtype
        return [ops.convert(self.c, dtype), x, *arrays]

    @source.api_boundary
    def __call__(
        self, x: ArrayLike, nu: int = 0, extrapolate: Extrapolation | None = None
    ) -> Array:
        """The values at `x`, or the derivatives of order `nu`. A breakpoint begins its interval."""
        if (nu := _order(nu)) < 0:
            raise ValueError(f"The order `nu` must not be negative, got {nu}. See antiderivative.")
        mode = _extrapolation(extrapolate, self.extrapolate)
        return _evaluate(*self._operands(x), order=nu, mode=mode, axis=self.axis)

    @source.api_boundary
    def derivative(self, nu: int = 1) -> Self:
        """The piecewise polynomial of the derivative of order `nu`."""
        if (nu := _order(nu)) < 0:
            return self.antiderivative(-nu)
        c, x = self._operands()
        return self.construct_fast(_derivative(c, nu), x, self.extrapolate, self.axis)

    @source.api_boundary
    def antiderivative(self, nu: int = 1) -> Self:
        """That of the `nu`-fold integral from `x[0]`. A periodic one's does not extrapolate."""
        if (nu := _order(nu)) <= 0:
            return self.derivative(-nu)
        c, x = self._operands()
        for _ in range(nu):
            c = _antiderivative(c, x)
        return self.construct_fast(c, x, self.extrapolate is True, self.axis)

    @source.api_boundary
    def integrate(
        self, a: ArrayLike, b: ArrayLike, extrapolate: Extrapolation | None = None
    ) -> Array:
        """The integral from the scalar `a` to the scalar `b`."""
        c, x, a, b = self._operands(a, b)
        if a.ndim or b.ndim:
            raise ValueError(f"integrate needs scalar bounds, got {a.shape} and {b.shape}.")
        return _integral(c, x, a, b, mode=_extrapolation(extrapolate, self.extrapolate))

    @source.api_boundary
    def solve(
        self, y: float = 0.0, discontinuity: bool = True, extrapolate: Extrapolation | None = None
    ) -> np.ndarray:
        """The points where the value is `y`, found by SciPy. It cannot be traced."""
        import scipy.interpolate

        use = "The number of roots of a piecewise polynomial"
        c, x, level = (np.asarray(concrete(value, use)) for value in self._operands(y))
        on_host = scipy.interpolate.PPoly(c, x, self.extrapolate)
        return on_host.solve(float(level), discontinuity, extrapolate)

    def roots(
        self, discontinuity: bool = True, extrapolate: Extrapolation | None = None
    ) -> np.ndarray:
        """`solve` for the value zero."""
        return self.solve(0.0, discontinuity, extrapolate)


def _derivative(c: Array, order: int) -> Array:
    if order >= len(c):
        return c[:1] * 0  # NaN stays.
    factors = [float(math.perm(power, order)) for power in range(len(c) - 1, order - 1, -1)]
    return c[: len(factors)] * along_first(creation.asarray(factors), c) if order else c


def _horner(rows: Any, offset: Array) -> Array:
    result = rows[0]
    for row in rows[1:]:
        result = result * along_first(offset, row) + row
    return result


def _pieces_integrated(c: Array) -> Array:
    """The coefficients of each piece's integral from its own start."""
    scaled = c / along_first(len(c) - ops.iota(dtypes.int32, len(c)), c)
    return ops.concatenate([scaled, ops.full_like(c[:1], 0)], 0)


@composite
def _antiderivative(c: Array, x: Array) -> Array:
    c = _pieces_integrated(c)
    areas = _horner(list(c), x[1:] - x[:-1])
    return c.at[-1, 1:].set(ops.cumsum(areas[:-1]))


def _wrapped(x: Array, points: Array) -> tuple[Array, Array]:
    """The number of whole periods from `x[0]`, and the points moved into the first."""
    periods, rest = divmod(points - x[0], x[-1] - x[0])
    return periods, choose(periods == 0, points, x[0] + rest)


def _located(x: Array, points: Array, mode: Extrapolation) -> tuple[Array, Array, Array]:
    """Each point's interval, its distance from the start of that, and whether it has a value."""
    sign = choose(x[-1] >= x[0], ops.full_like(x[0], 1), -1)
    rising, targets = ops.stop_gradient(sign * x), ops.stop_gradient(sign * points)
    index = searching.searchsorted(rising[1:-1], targets, side="right")
    is_inside = (targets >= rising[0]) & (targets <= rising[-1])
    has_value = is_inside if mode is False else targets == targets
    return index, points - _rows(x, index), has_value


def _nan_unless(has_value: Array, values: Array) -> Array:
    return choose(ops.expand_dims(has_value, range(has_value.ndim, values.ndim)), values, math.nan)


def _rows(table: Array, index: Array) -> Array:
    return table.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


@composite
def _evaluate(
    c: Array, x: Array, points: Array, *, order: int, mode: Extrapolation, axis: int
) -> Array:
    if mode == "periodic":
        points = _wrapped(x, points)[1]
    index, offset, has_value = _located(x, points, mode)
    values = _horner([_rows(row, index) for row in _derivative(c, order)], offset)
    values = _nan_unless(has_value, values)
    rank = points.ndim
    return manipulation.moveaxis(values, range(rank), range(axis, axis + rank))


@composite
def _integral(c: Array, x: Array, a: Array, b: Array, *, mode: Extrapolation) -> Array:
    """Adds only the pieces between the bounds, so that large ones elsewhere cost no digits."""
    c, bounds = _pieces_integrated(c), ops.stack([a, b], 0)
    areas = _horner(list(c), x[1:] - x[:-1])
    counts = ops.full((len(areas),), 0, x.dtype)
    if mode == "periodic":
        periods, bounds = _wrapped(x, bounds)
        counts += periods[1] - periods[0]
    index, offset, has_value = _located(x, bounds, mode)
    pieces = ops.iota(index.dtype, len(areas))
    counts += (pieces < index[1]).astype(x.dtype) - (pieces < index[0]).astype(x.dtype)
    parts = _horner([_rows(row, index) for row in c], offset)
    parts = _nan_unless(has_value, parts)
    weights = along_first(counts, areas)
    return choose(weights == 0, 0, weights * areas).sum(0) + (parts[1] - parts[0])
