"""Determinants, with derivatives that are right at singular matrices too."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jax._src import ops
from jax._src.api.custom_derivatives import custom_jvp
from jax._src.api.signature import SymbolicZero
from jax._src.api.transposition import linear_call
from jax._src.control.call import jit_p
from jax._src.core.primitive import Primitive, Tangent
from jax._src.core.staging import JitTracer
from jax._src.core.values import Array, ArrayLike
from jax._src.linalg import lu, matrices, qr
from jax._src.linalg.families import SUPPORTED_DTYPES, Core, Elimination, MatrixPrimitive
from jax._src.linalg.matrices import (
    adjoint,
    as_column,
    as_row,
    choose,
    diagonal,
    like,
    per_matrix,
    positions,
    product,
    transposed,
)
from jax._src.linalg.svd import svd
from jax._src.linalg.triangular import triangular_solve
from jax._src.transforms.decompose import trace_rule
from jax._src.transforms.jvp import jvp_call
from jax._src.types import dtypes


class SlogdetResult(NamedTuple):
    """A determinant as `sign * exp(logabsdet)`."""

    sign: Array
    logabsdet: Array


def slogdet(a: ArrayLike, *, method: str | None = None) -> SlogdetResult:
    """Computes the sign of a determinant, and the logarithm of its magnitude.

    Args:
      a: a square matrix, or a stack of them, of shape `[..., n, n]`.
      method: the factorization to use: "lu", the default, or "qr".

    Returns:
      The named tuple `(sign, logabsdet)`. For a complex matrix, the sign is a phase. A singular
      matrix gives 0 and minus infinity.

    Examples:
      >>> sign, logarithm = jnp.linalg.slogdet(10 * jnp.eye(100))  # Too large for float32.
      >>> print(sign, (logarithm / jnp.log(10)).round())
      1.0 100.0
    """
    matrices.check_choice("slogdet", "method", method, (None, "lu", "qr"))
    a = matrices.square("slogdet", a)
    return SlogdetResult(*_bind_by_name(slogdet_by_qr_p if method == "qr" else slogdet_p, a))


def _bind_by_name(primitive: Primitive, a: Array) -> Any:
    """In a jaxpr it is a `jit` of its name, by which libraries such as folx pick their rules."""
    if type(a) is not JitTracer:
        return primitive.bind(a)
    jaxpr = trace_rule(primitive.bind, primitive, [a.aval], {})
    results = jit_p.bind(a, jaxpr=jaxpr, name=primitive.name)
    return results if primitive.multiple_results else results[0]


class SlogdetRules(MatrixPrimitive):
    multiple_results = True

    def cores(self, a: Any) -> list[Core]:
        return [Core((), a.dtype), Core((), dtypes.to_real(a.dtype))]

    def jvp(
        self, primals: Sequence[Array], tangents: Sequence[Array]
    ) -> tuple[list[Array], list[Tangent]]:
        (a,), (da,) = primals, tangents
        sign, _ = results = self.bind(a)
        derivative = (transposed(lu.inverse(a)) * da).sum((-2, -1))
        turn = (
            (derivative - ops.conj(derivative)) * (sign * 0.5) if matrices.is_complex(a) else None
        )
        return results, [turn, derivative.real]


class Slogdet(SlogdetRules, Elimination):
    def expand(self, a: Array) -> list[Array]:
        factors, pivots, _ = lu.lu(a)
        return _from_pivots(diagonal(factors), _parity(pivots, a))


class SlogdetByQr(SlogdetRules):
    def expand(self, a: Array) -> list[Array]:
        packed, taus = qr.geqrf_p.bind(a)
        signs = choose(taus == 0, 1, -taus / matrices.conjugate(taus))
        return _from_pivots(diagonal(packed), signs.prod(-1))


slogdet_p, slogdet_by_qr_p = Slogdet("slogdet"), SlogdetByQr("slogdet_by_qr")


def _parity(pivots: Array, a: Array) -> Array:
    return (1 - 2 * ops.convert(pivots != positions(pivots, -1), a.dtype)).prod(-1)


def _from_pivots(pivots: Array, sign: Array) -> list[Array]:
    sign = sign * ops.sign(pivots).prod(-1)
    return [choose(sign == 0, 0, sign), ops.log(abs(pivots)).sum(-1)]


def det(a: ArrayLike) -> Array:
    """Computes the determinant of a matrix.

    That of a large matrix easily overflows or underflows, which `slogdet` avoids.

    Args:
      a: a square matrix, or a stack of them, of shape `[..., n, n]`.

    Returns:
      An array of shape `[...]`, with a number for each matrix.

    Examples:
      >>> print(jnp.linalg.det(jnp.array([[1.0, 2.0], [3.0, 4.0]])))
      -2.0
    """
    a = matrices.square("det", a)
    if a.dtype in SUPPORTED_DTYPES:
        return _bind_by_name(det_p, a)
    return like(det_p.bind(ops.convert(a, dtypes.accumulator(a.dtype))), a)


class Det(Elimination):
    def cores(self, a: Any) -> list[Core]:
        return [Core((), a.dtype)]

    def jvp(self, primals: Sequence[Array], tangents: Sequence[Array]) -> tuple[Array, Array]:
        (a,), (da,) = primals, tangents
        cofactors = _few_cofactors(a) if a.shape[-1] <= 3 else _cofactors(a)
        return self.bind(a), (cofactors * da).sum((-2, -1))

    def expand(self, a: Array) -> Array:
        if a.shape[-1] != 2:
            factors, pivots, _ = lu.lu(a)
            return _parity(pivots, a) * _product(diagonal(factors))
        # The two products may overflow where their difference does not.
        plain, scale = _crosswise(a), like(abs(a).max((-2, -1)), a)
        scaled = _crosswise(a / per_matrix(scale)) * scale * scale
        return choose(ops.is_finite(abs(plain)) | (scaled != scaled), plain, scaled)


det_p = Det("det")


def _crosswise(a: Array) -> Array:
    return a[..., 0, 0] * a[..., 1, 1] - a[..., 0, 1] * a[..., 1, 0]


def _product(x: Array) -> Array:
    """The product along the last axis, by logarithms if a partial product leaves the range."""
    plain = x.prod(-1)
    sign, logarithm = _from_pivots(x, ops.constant(x, 1))
    in_range = ops.is_finite(abs(plain)) & (abs(plain) >= float(dtypes.finfo(x.dtype).tiny))
    return choose(in_range, plain, sign * like(ops.exp(logarithm), x))


def _few_cofactors(a: Array) -> Array:
    if a.shape[-1] <= 1:
        return ops.full_like(a, 1)
    if a.shape[-1] == 2:
        return choose(matrices.on_diagonal(a), a[..., ::-1, ::-1], -a[..., ::-1, ::-1])
    cyclic = matrices.from_blocks([a, a], [a, a])
    return (
        cyclic[..., 1:4, 1:4] * cyclic[..., 2:5, 2:5]
        - cyclic[..., 1:4, 2:5] * cyclic[..., 2:5, 1:4]
    )


@custom_jvp
def _cofactors(a: Array) -> Array:
    factors, pivots, permutation = lu.lu(a)
    adjugate = triangular_solve(factors, _upper_adjugate(factors), lower=True, unit_diagonal=True)
    cofactors = matrices.take(transposed(adjugate), matrices.inverse_permutation(permutation), -2)
    return cofactors * per_matrix(_parity(pivots, a))


def _upper_adjugate(factors: Array) -> Array:
    """The adjugate of the upper triangle.

    An entry of its inverse is a sum over ascending paths of indices, each divided by the pivots on
    its way. Times the determinant, only the paths through every zero pivot are left. These are put
    together from stretches that lead from one zero pivot to the next.
    """
    pivots, identity = diagonal(factors), matrices.identity_like(factors)
    is_zero, index = pivots == 0, positions(pivots, -1)
    blocked = choose(as_column(is_zero), identity, factors)
    stretches = triangular_solve(blocked, identity, left_side=True)
    onward = identity - product(
        choose(as_column(is_zero), matrices.upper_part(factors, 1), 0), stretches
    )
    count = ops.cumsum(ops.convert(is_zero, dtypes.int32), index.ndim - 1)
    are_adjacent = as_column(is_zero) & as_row(is_zero) & (as_column(count) + 1 == as_row(count))
    first = choose(as_row(is_zero & (count == 1)), stretches, 0).sum(-1, keepdims=True)
    last = choose(as_column(is_zero & (count == count[..., -1:])), onward, 0).sum(-2, keepdims=True)
    links = choose(is_zero & (count > 1), choose(are_adjacent, onward, 0).sum(-2), 1)
    paths = choose(per_matrix(is_zero.any(-1)), first * last, stretches)
    return paths * per_matrix(_product(choose(is_zero, links, pivots)))


@_cofactors.defjvp
def _cofactors_jvp(primals: Sequence[Array], tangents: Sequence[Array]) -> tuple[Array, Array]:
    # The map is the Hessian of the determinant, and so its own transpose.
    (a,), (da,) = primals, tangents
    return _cofactors(a), linear_call(_cofactors_tangent, _cofactors_tangent, a, da)


@custom_jvp
def _cofactors_tangent(a: Array, da: Array) -> Array:
    """For a diagonal matrix, each entry of the tangent has a product of all values but two."""
    u, s, vh = svd(a)
    change, n = product(adjoint(u), da, adjoint(vh)), a.shape[-1]
    inverses, index = matrices.reciprocal_or_zero(s), positions(s, -1)
    earlier, later = (choose(index == k, 1, s[..., k : k + 1] * inverses) for k in (n - 2, n - 1))
    others = matrices.upper_part(as_column(earlier) * as_row(later), 1)
    others = like((others + transposed(others)) * per_matrix(s[..., :-2].prod(-1)), a)
    on_diagonal = (others * as_row(diagonal(change))).sum(-1, keepdims=True)
    turned = choose(matrices.on_diagonal(a), on_diagonal, -others * transposed(change))
    phase = per_matrix(det_p.bind(u) * det_p.bind(vh))
    return phase * product(matrices.conjugate(u), turned, matrices.conjugate(vh))


@functools.partial(_cofactors_tangent.defjvp, symbolic_zeros=True)
def _cofactors_tangent_jvp(primals: Sequence[Array], tangents: Sequence[Any]) -> tuple[Array, Any]:
    """Singular vectors have no derivative at equal values, so higher orders take another way."""
    (a, da), (change, second) = primals, tangents
    terms: list[Any] = [] if isinstance(second, SymbolicZero) else [_cofactors_tangent(a, second)]
    if not isinstance(change, SymbolicZero):
        terms += jvp_call(lambda x: [_tangent_from_neighbours(x, da)], [a], [change])[1]
    return _cofactors_tangent(a, da), functools.reduce(ops.add, terms)


def _tangent_from_neighbours(a: Array, da: Array) -> Array:
    """A function whose derivatives of every order by `a` are those of `_cofactors_tangent`.

    Those are polynomials of degree below `n - 2`. So each is the mean of its values at `n - 2`
    points on a complex circle around `a`. The circle lifts the smallest singular values, so that
    the matrices on it have inverses.
    """
    u, s, vh = svd(ops.stop_gradient(a))
    n = a.shape[-1]
    # The three smallest are lifted to the size of the fourth, and so are all that are as good as 0.
    is_kept = (positions(s, -1) < n - 3) & (s > n * matrices.epsilon(s) * s[..., :1])
    radius = choose(is_kept, s, choose(s[..., :1] == 0, 1, s[..., :1])).min(-1, keepdims=True)
    lift = product(matrices.scale_columns(u, choose(s < radius / 2, radius, 0)), vh)
    centre, lift, direction = (
        ops.broadcast(matrices.to_complex(x), [n - 2]) for x in (a, lift, da)
    )
    turns = np.exp(2j * np.pi * np.arange(n - 2) / (n - 2)).astype(centre.dtype)
    points = centre + ops.broadcast_in_dim(turns, centre.shape, [0]) * lift
    inverse = transposed(lu.inverse(points))
    trace = per_matrix((inverse * direction).sum((-2, -1)))
    values = trace * inverse - product(inverse, transposed(direction), inverse)
    sign, logarithm = slogdet_p.bind(points)
    return like((per_matrix(sign * like(ops.exp(logarithm), sign)) * values).mean(0), a)
