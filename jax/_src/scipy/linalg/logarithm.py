"""The principal logarithm of a matrix, and its real powers, by inverse scaling and squaring.

Square roots bring a Schur form close to the identity. There, `log(1 + r)` is the integral of
`r / (1 + x r)` over x from 0 to 1, and Gauss's rule for that integral is the Padé approximant.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.api.custom_derivatives import custom_jvp
from jax._src.api.differentiation import jvp
from jax._src.control.scan import scan
from jax._src.control.while_loop import while_loop
from jax._src.core.trace import Tracer
from jax._src.core.values import Array, ArrayLike
from jax._src.custom_rules.linear_solve import custom_linear_solve
from jax._src.eager.composite import composite
from jax._src.linalg import matrices, solving
from jax._src.linalg.matrices import (
    adjoint,
    as_row,
    choose,
    diagonal,
    identity_like,
    like,
    on_diagonal,
    per_matrix,
    product,
    transposed,
)
from jax._src.linalg.schur import complex_schur, principal_root, reorder_schur_p
from jax._src.linalg.triangular import triangular_solve
from jax._src.numpy import creation
from jax._src.scipy.linalg.exponential import expm_frechet_p, expm_p
from jax._src.scipy.linalg.functions import schur_sylvester_p, triangular_function_p
from jax._src.types import dtypes

# For a norm of `r` up to this, each further point of Gauss's rule divides the error by 190.
_REACH = 0.25
_POINTS = {dtypes.complex64: 4, dtypes.complex128: 8}


def logm(A: ArrayLike, disp: bool = True) -> Any:  # noqa: N803
    """The principal logarithm of each matrix, always complex. A singular one gives NaN.

    Args:
      A: [..., n, n].
      disp: if off, a second result is the relative error of its exponential, in the 1-norm.

    >>> jax.scipy.linalg.logm(jnp.array([[1.0, 3.0], [0.0, 1.0]])).real.round(3)
    Array([[0., 3.],
           [0., 0.]], dtype=float32)
    """
    a = matrices.square("logm", creation.asarray(A))
    result = _logm(a)
    return result if disp else (result, _norm(expm_p.bind(result) - like(a, result)) / _norm(a))


def fractional_matrix_power(A: ArrayLike, t: ArrayLike) -> Array:  # noqa: N803
    """The principal power of each matrix for a real scalar `t`, always complex.

    A singular matrix gives NaN if `t` is negative, or if `t` is not whole and the eigenvalue zero
    is defective. Its power has a derivative only by `A`, and for a whole `t` that is not traced.

    >>> a = jnp.array([[4.0, 4.0], [0.0, 4.0]])
    >>> jax.scipy.linalg.fractional_matrix_power(a, 1.5).real.round(3)
    Array([[ 8., 12.],
           [ 0.,  8.]], dtype=float32)
    """
    a = matrices.square("fractional_matrix_power", creation.asarray(A))
    exponent = creation.asarray(t)
    if exponent.ndim or matrices.is_complex(exponent):
        raise ValueError(
            f"fractional_matrix_power needs a real scalar `t`, got {exponent.aval}. Use `vmap` for "
            "several."
        )
    if not isinstance(exponent, Tracer) and float(exponent).is_integer():
        return matrices.to_complex(solving.matrix_power(a, int(exponent)))
    return _fractional_power(a, exponent)


def _norm(a: Array) -> Array:
    return abs(a).sum(-2).max(-1, initial=0)


def _principal_log(z: Array) -> Array:
    """For a negative number it is above the axis, whatever its zero's sign."""
    return ops.log(ops.make_complex(z.real, choose(z.imag == 0, 0, z.imag)))


def _near_identity(t: Array, *changes: Array) -> tuple[Array, Array, list[Array]]:
    """`2 ** s`, and `t ** (1 / 2 ** s) - 1` with its derivatives times `2 ** s`, for enough `s`."""
    is_regular = (diagonal(t) != 0).all(-1)

    def is_far(t: Array) -> Array:
        off_identity = t - identity_like(t)
        is_finite = ops.is_finite(abs(off_identity)).all((-2, -1))
        return per_matrix(is_regular & is_finite & (_norm(off_identity) > _REACH))

    def halve(state: tuple[Array, Array, list[Array]]) -> tuple[Array, Array, list[Array]]:
        scale, t, changes = state
        root = triangular_function_p.bind(t, principal_root(diagonal(t)), is_root=True)
        goes_on = is_far(t)
        changes = [choose(goes_on, 2 * schur_sylvester_p.bind(root, root, x), x) for x in changes]
        return choose(goes_on, 2 * scale, scale), choose(goes_on, root, t), changes

    scale = choose(per_matrix(is_regular), ops.full_like(t[..., :1, :1], 1), math.nan)
    start = scale, t, [*changes]
    scale, root, changed = while_loop(lambda state: is_far(state[1]).any(), halve, start)
    # Subtracting 1 from the roots of the eigenvalues would cancel their digits.
    exact = ops.expm1(as_row(_principal_log(diagonal(t))) / scale)
    return scale, choose(on_diagonal(t), exact, root), changed


def _by_gauss(r: Array, numerator: Array, *, is_squared: bool) -> Array:
    """The integral of `numerator` divided by `1 + x r`, from the left or from both sides."""
    nodes, weights = np.polynomial.legendre.leggauss(_POINTS[r.dtype])

    def add(total: Array, point: tuple[Array, Array]) -> tuple[Array, None]:
        node, weight = point
        denominator = identity_like(r) + node * r
        term = triangular_solve(denominator, numerator, left_side=True)
        return total + weight * (triangular_solve(denominator, term) if is_squared else term), None

    points = ((nodes + 1) / 2).astype(r.dtype), (weights / 2).astype(r.dtype)
    return scan(add, ops.full_like(r, 0), points)[0]


def _triangular_log(t: Array) -> Array:
    scale, r, _ = _near_identity(t)
    result = scale * _by_gauss(r, r, is_squared=False)
    return choose(on_diagonal(t), as_row(_principal_log(diagonal(t))), result)


def _turned_back(a: Array, z: Array, t: Array, image: Array) -> Array:
    """The function of `a`, from that of its Schur form. It is exactly real where it should be."""
    result = product(z, image, adjoint(z))
    if matrices.is_complex(a):
        return result
    is_negative = (diagonal(t).imag == 0) & (diagonal(t).real < 0)
    return choose(per_matrix(is_negative.any(-1)), result, like(result.real, result))


@composite
def _logm(a: Array) -> Array:
    return _logarithm(a) if a.size else matrices.to_complex(a)


@custom_jvp
def _logarithm(a: Array) -> Array:
    t, z = complex_schur(a)
    return _turned_back(a, z, t, _triangular_log(t))


@_logarithm.defjvp
def _logarithm_jvp(primals: Sequence[Array], tangents: Sequence[Array]) -> tuple[Array, Array]:
    """It is the inverse of the exponential's derivative, from which higher orders follow."""
    result = _logarithm(*primals)
    t, z = complex_schur(ops.stop_gradient(primals[0]))

    def derivative(_: Any, direction: Array) -> Array:
        _, r, (change,) = _near_identity(t, product(adjoint(z), direction, z))
        return product(z, _by_gauss(r, change, is_squared=True), adjoint(z))

    return result, custom_linear_solve(
        lambda x: expm_frechet_p.bind(result, x),
        matrices.to_complex(tangents[0]),
        derivative,
        lambda _, y: transposed(derivative(None, transposed(y))),
    )


@composite
def _fractional_power(a: Array, exponent: Array) -> Array:
    exponent = ops.convert(exponent, dtypes.to_real(a.dtype))
    return _power(a, exponent) if a.size else matrices.to_complex(a)


@custom_jvp
def _power(a: Array, exponent: Array) -> Array:
    """A whole power of the Schur form, times a power below 1.

    With the eigenvalues that are zero sorted last, the second factor may take them for ones, since
    the first is zero in their rows.
    """
    t, z = complex_schur(a)
    t, z = reorder_schur_p.bind(t, z, diagonal(t) != 0)
    is_zero = diagonal(t) == 0
    exponent = ops.broadcast_to(exponent, t[..., :1, :1].shape)
    is_singular = per_matrix(is_zero.any(-1))
    whole = choose(is_singular, ops.ceil(exponent), ops.round(exponent))
    fraction = like(exponent - whole, t)
    regular = choose(on_diagonal(t) & as_row(is_zero), 1, t)
    logarithm = fraction * _triangular_log(regular)
    rest = choose(on_diagonal(t), as_row(ops.exp(diagonal(logarithm))), expm_p.bind(logarithm))
    noise = t.shape[-1] * matrices.epsilon(t) * _norm(t)
    is_defective = per_matrix(_norm(choose(matrices.as_column(is_zero), t, 0)) > noise)
    has_none = (is_defective & (fraction != 0)) | (is_singular & (exponent < 0))
    image = choose(has_none, math.nan, product(rest, _whole_power(t, whole)))
    return _turned_back(a, z, t, image)


def _whole_power(t: Array, count: Array) -> Array:
    """By repeated squaring, with a float `count` for each matrix."""

    def step(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        left, base, result = state
        result = choose(left % 2 == 1, product(result, base), result)
        return ops.floor(left / 2), product(base, base), result

    base = choose(count < 0, triangular_solve(t, identity_like(t), left_side=True), t)
    start = choose(ops.is_finite(count), abs(count), 0), base, identity_like(t)
    return while_loop(lambda state: (state[0] > 0).any(), step, start)[2]


@_power.defjvp
def _power_jvp(primals: Sequence[Array], tangents: Sequence[Array]) -> tuple[Array, Array]:
    def by_logarithm(a: Array, exponent: Array) -> Array:
        logarithm = _logarithm(a)
        return expm_p.bind(like(exponent, logarithm) * logarithm)

    return _power(*primals), jvp(by_logarithm, primals, tangents)[1]
