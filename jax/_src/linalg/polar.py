"""The polar decomposition."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jax._src import ops
from jax._src.api.custom_derivatives import custom_jvp
from jax._src.control.while_loop import while_loop
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.linalg import matrices
from jax._src.linalg.matrices import adjoint, choose, like, product
from jax._src.linalg.qr import qr
from jax._src.linalg.svd import svd
from jax._src.types import dtypes

# Six are enough in double precision, for any matrix whose condition that can tell.
_MOST_ITERATIONS = 10


@custom_jvp
def nearest_isometry(a: Array) -> Array:
    """The factor with orthonormal columns, of a matrix that is not wide."""
    u, _, vh = svd(a, full_matrices=False)
    return product(u, vh)


@nearest_isometry.defjvp
def _isometry_jvp(primals: Sequence[Array], tangents: Sequence[Array]) -> tuple[Array, Array]:
    """Unlike the rule of `svd`, this holds at equal singular values, as in a rotation."""
    (a,), (da,) = primals, tangents
    u, s, vh = svd(a, full_matrices=False)
    moved = product(da, adjoint(vh))
    within = product(adjoint(u), moved)
    weights = matrices.reciprocal_or_zero(matrices.as_row(s) + matrices.as_column(s))
    change = product(u, (within - adjoint(within)) * like(weights, a))
    if a.shape[-2] > a.shape[-1]:
        change += matrices.scale_columns(moved - product(u, within), 1 / s)
    return product(u, vh), product(change, vh)


def qdwh(
    x: ArrayLike,
    *,
    is_hermitian: bool = False,
    max_iterations: int | None = None,
    eps: float | None = None,
    dynamic_shape: tuple[Any, Any] | None = None,
) -> tuple[Array, Array, Array, Array]:
    """The polar decomposition `x = u @ h`, by the weighted Halley iteration of Nakatsukasa et al.

    Args:
      x: one matrix of full rank that is not wide.
      is_hermitian: promises that `x` is Hermitian, and makes `u` exactly so.
      max_iterations: the most steps to take.
      eps: the accuracy to stop at, by default that of the dtype.
      dynamic_shape: the rows and columns that count, if `x` is padded. They may be traced.

    Returns:
      `u`, `h`, the number of steps, and whether they converged.
    """
    (a,) = matrices.inexact("qdwh", x)
    if a.ndim != 2 or a.shape[0] < a.shape[1]:
        raise ValueError(f"qdwh needs one matrix with no more columns than rows, got {a.shape}.")
    if dynamic_shape is not None:
        rows, columns = (ops.convert(extent, dtypes.int32) for extent in dynamic_shape)
        a = choose((matrices.positions(a, 0) < rows) & (matrices.positions(a, 1) < columns), a, 0)
    return _qdwh(
        a,
        is_hermitian=bool(is_hermitian),
        most=_MOST_ITERATIONS if max_iterations is None else max_iterations,
        accuracy=matrices.epsilon(a) if eps is None else float(eps),
    )


@composite
def _qdwh(a: Array, *, is_hermitian: bool, most: int, accuracy: float) -> Any:
    def step(state: tuple[Any, ...]) -> tuple[Any, ...]:
        u, least, count, _ = state
        new_u, least = _halley_step(u, least)
        new_u = matrices.hermitian_part(new_u) if is_hermitian else new_u
        # Convergence is cubic.
        is_still = matrices.squared_size(new_u - u).sum() <= (5 * accuracy) ** (2 / 3)
        return (
            new_u,
            least,
            count + 1,
            is_still & (least >= 1 - 5 * max(accuracy, matrices.epsilon(a))),
        )

    sizes = abs(ops.stop_gradient(a))
    bound = ops.sqrt(sizes.sum(0).max(initial=0)) * ops.sqrt(sizes.sum(1).max(initial=0))
    start = (
        a / like(choose(bound == 0, 1, bound), a),
        ops.full((), matrices.epsilon(a), bound.dtype),
    )
    u, _, count, converged = while_loop(
        lambda state: (state[2] < most) & ~state[3], step, (*start, 0, False)
    )
    return u, matrices.hermitian_part(product(adjoint(u), a)), count, converged


def _halley_step(u: Array, least: Array) -> tuple[Array, Array]:
    """Moves singular values that lie between `least` and 1 as near to 1 as one step can."""
    square = ops.square(least)
    d = ops.cbrt(4 * (1 - square) / square) / ops.cbrt(square)
    root = ops.sqrt(1 + d)
    a = root + 0.5 * ops.sqrt(8 - 4 * d + 8 * (2 - square) / (square * root))
    b = ops.square(a - 1) / 4
    c = a + b - 1
    m, n = u.shape
    stacked = matrices.from_blocks([like(ops.sqrt(c), u) * u], [matrices.identity_like(u[:n])])
    q, _ = qr(stacked, full_matrices=False)
    new_u = like(b / c, u) * u + like((a - b / c) / ops.sqrt(c), u) * product(q[:m], adjoint(q[m:]))
    return new_u, ops.min(least * (a + b * square) / (1 + c * square), ops.constant(least, 1))
