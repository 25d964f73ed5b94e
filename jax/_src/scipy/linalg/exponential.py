"""The matrix exponential and its Fréchet derivative, by scaling and squaring."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from jax._src import ops
from jax._src.control.while_loop import while_loop
from jax._src.core.primitive import Linear, Tangent
from jax._src.core.values import Array, ArrayLike
from jax._src.linalg import lu, matrices
from jax._src.linalg.families import Core, MatrixPrimitive
from jax._src.linalg.matrices import as_column, as_row, choose, like, per_matrix, product
from jax._src.transforms.jvp import jvp_call
from jax._src.types import dtypes

# The degree of the Padé approximant, and a norm up to which its error is below rounding. Higham,
# "The scaling and squaring method for the matrix exponential revisited" (2005).
#
# Below 2 log 2 its denominator is also diagonally dominant, so solving exchanges no rows. Exchanges
# would put rounding errors where a nearly triangular matrix has zeros, and squaring magnifies
# those.
_APPROXIMANTS = {dtypes.float32: (5, 1.3), dtypes.float64: (7, 0.95)}
# The norms in which `max_squarings` counts, as in JAX.
_NOMINAL_REACH = {dtypes.float32: 3.925724783138660, dtypes.float64: 5.371920351148152}


def expm(
    A: ArrayLike,  # noqa: N803
    *,
    upper_triangular: bool = False,
    max_squarings: int | None = None,
) -> Array:
    """The exponential of each matrix, whatever its norm. One that is not finite gives NaN.

    Args:
      A: [..., n, n].
      upper_triangular: read only the upper triangle.
      max_squarings: give NaN for a matrix whose norm is more than about `10 * 2 ** max_squarings`.

    >>> jax.scipy.linalg.expm(jnp.array([[0.0, 3.0], [0.0, 0.0]])).tolist()
    [[1.0, 3.0], [0.0, 1.0]]
    """
    a = matrices.square("expm", A)
    a = matrices.upper_part(a) if upper_triangular else a
    result = expm_p.bind(a)
    if max_squarings is None:
        return result
    halvings = _halvings(a, _NOMINAL_REACH[dtypes.to_real(a.dtype)])
    return choose(per_matrix(halvings > max_squarings + 1), math.nan, result)


def expm_frechet(
    A: ArrayLike,  # noqa: N803
    E: ArrayLike,  # noqa: N803
    *,
    method: str | None = None,
    compute_expm: bool = True,
) -> Any:
    """`expm(A)` and its derivative in the direction `E`, or without `compute_expm` only the latter.

    `method` may name either of SciPy's, and has no effect.
    """
    matrices.check_choice("expm_frechet", "method", method, (None, "SPS", "blockEnlarge"))
    a, direction = matrices.inexact("expm_frechet", A, E)
    matrices.check_square("expm_frechet", a)
    derivative = expm_frechet_p.bind(*matrices.broadcast_batches("expm_frechet", a, direction))
    return (expm_p.bind(a), derivative) if compute_expm else derivative


def _halvings(a: Array, reach: float) -> Array:
    """How often to halve each matrix to bring its norm within reach. Zero if it is not finite."""
    # A norm may overflow although every entry is finite.
    spare_bits = 32
    norm = (abs(ops.stop_gradient(a)) * 2.0**-spare_bits).sum(-2).max(-1, initial=0)
    count = ops.ceil(ops.log(norm / reach) / math.log(2) + spare_bits)
    return choose((count > 0) & (count < math.inf), count, 0)


def _exponential_minus_identity(a: Array) -> Array:
    degree, _ = _APPROXIMANTS[dtypes.to_real(a.dtype)]
    weights = [math.comb(degree, k) / math.perm(2 * degree, k) for k in range(degree + 1)]
    powers = [matrices.identity_like(a), product(a, a)]
    while len(powers) <= degree // 2:
        powers.append(product(powers[1], powers[-1]))

    def polynomial(terms: Sequence[float]) -> Any:
        """In the square of `a`."""
        return sum(weight * power for weight, power in zip(terms, powers, strict=True))

    even, odd = polynomial(weights[::2]), product(a, polynomial(weights[1::2]))
    return lu.solve(even - odd, 2 * odd)


def _exponential(a: Array) -> Array:
    """Squares `diag(ones) + rest`, where each of `ones` is 1 until its diagonal entry has decayed.

    A slow mode beside a fast one is halved so often that adding 1 would round it away.
    """
    halvings = _halvings(a, _APPROXIMANTS[dtypes.to_real(a.dtype)][1])
    on_diagonal = matrices.on_diagonal(a)

    def square(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        left, ones, rest = state
        moved = choose(abs(ones + matrices.diagonal(rest)) < 0.5, ones, 0)
        ones, rest = ones - moved, choose(on_diagonal, rest + as_row(moved), rest)
        squared = product(rest, rest) + (as_row(ones) + as_column(ones)) * rest
        return left - 1, ones, choose(per_matrix(left > 0), squared, rest)

    # The whole factor could be subnormal.
    half = ops.floor(halvings / 2)
    for count in (half, halvings - half):
        a = a * per_matrix(like(ops.pow(ops.constant(count, 0.5), count), a))
    start = halvings, ops.full(a.shape[:-1], 1, a.dtype), _exponential_minus_identity(a)
    _, ones, rest = while_loop(lambda state: (state[0] > 0).any(), square, start)
    is_finite = per_matrix(ops.is_finite(abs(a)).all((-2, -1)))
    return choose(is_finite, choose(on_diagonal, rest + as_row(ones), rest), math.nan)


class Expm(MatrixPrimitive):
    """A primitive, since its loop has no fixed length, and so could not be transposed."""

    def cores(self, a: Any) -> list[Core]:
        return [Core(a.shape[-2:], a.dtype)]

    def expand(self, a: Array) -> Array:
        return _exponential(a)

    def jvp(self, primals: Sequence[Array], tangents: Sequence[Array]) -> tuple[Array, Array]:
        return self.bind(*primals), expm_frechet_p.bind(*primals, *tangents)


class ExpmFrechet(MatrixPrimitive):
    core_ranks = (2, 2)

    def cores(self, a: Any, direction: Any) -> list[Core]:
        if a.shape != direction.shape:
            raise ValueError(
                f"expm_frechet needs two equal shapes, got {a.shape} and {direction.shape}."
            )
        return [Core(a.shape[-2:], a.dtype)]

    def expand(self, a: Array, direction: Array) -> Array:
        return ops.materialize(
            jvp_call(lambda x: [_exponential(x)], [a], [direction])[1][0], a.aval
        )

    def jvp(self, primals: Sequence[Array], tangents: Sequence[Tangent]) -> tuple[Array, Array]:
        (a, direction), (da, turn) = primals, tangents
        terms = [] if turn is None else [self.bind(a, turn)]
        if da is not None:
            # The derivative is the corner of the exponential of [[a, direction], [0, a]].
            zeros, n = ops.full_like(a, 0), a.shape[-1]
            doubled = matrices.from_blocks([a, direction], [zeros, a])
            terms.append(
                self.bind(doubled, matrices.from_blocks([da, zeros], [zeros, da]))[..., :n, n:]
            )
        return self.bind(a, direction), sum(terms[1:], terms[0])

    def transpose(self, cotangent: Array, a: Any, direction: Any) -> list[Tangent]:
        if isinstance(a, Linear):
            raise self._missing("Transpose rule for the matrix")
        return [None, self.bind(matrices.transposed(a), cotangent)]


expm_p, expm_frechet_p = Expm("expm"), ExpmFrechet("expm_frechet")
