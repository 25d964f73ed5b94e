"""Vector quantization."""

from __future__ import annotations

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy.operands import promote
from jax._src.numpy.ufuncs import where
from jax._src.types import dtypes


def vq(obs: ArrayLike, code_book: ArrayLike, check_finite: bool = True) -> tuple[Array, Array]:
    """For each row of `obs`, the index of the nearest row of `code_book`, and the distance to it.

    Two vectors count as rows of one feature. `check_finite` has no effect.

    >>> jax.scipy.cluster.vq.vq(jnp.array([0.0, 9.0]), jnp.array([1.0, 7.0]))
    (Array([0, 1], dtype=int32), Array([1., 2.], dtype=float32))
    """
    points, codes = promote("vq", obs, code_book, adjust=dtypes.to_inexact)
    if points.ndim not in (1, 2) or not codes.shape or points.shape[1:] != codes.shape[1:]:
        raise ValueError(
            "vq needs two vectors, or two matrices with as many columns, got the shapes "
            f"{points.shape} and {codes.shape}."
        )
    return _vq(*[x if x.ndim == 2 else x[:, None] for x in (points, codes)])


@composite
def _vq(points: Array, codes: Array) -> tuple[Array, Array]:
    x, y = (ops.convert(rows, dtypes.accumulator(rows.dtype)) for rows in (points, codes))
    nearest = ops.square(abs(x[:, None] - y[None])).sum(2).argmin(1)
    squares = ops.square(abs(x - y[nearest])).sum(1)
    distances = where(squares == 0, 0, ops.sqrt(where(squares == 0, 1, squares)))
    return nearest, ops.convert(distances, dtypes.to_real(points.dtype))
