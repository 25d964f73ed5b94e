"""The functions on polynomials that need eigenvalues or least squares.

They import those on first use, since `import jax` loads this file and no other linear algebra.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import creation, grids, manipulation, reductions, ufuncs
from jax._src.numpy.operands import checked, inexact, promote, strong, whole_number, widened
from jax._src.numpy.polynomials import coefficients, short_scan, trimmed
from jax._src.numpy.ufuncs.selection import choose
from jax._src.types import dtypes


def _eigenvalues(matrix: Array) -> Array:
    from jax._src.linalg.decompositions import eigvals

    return eigvals(matrix)


@composite
def _from_roots(zeros: Array) -> Array:
    terms = ops.full((len(zeros) + 1,), 0, widened(zeros).dtype).at[0].set(1)

    def step(terms: Array, zero: Array) -> tuple[Array, Array]:
        return terms - zero * ops.shifted(terms, 1, 0, 0), zero

    terms, _ = short_scan(step, terms, widened(zeros))
    return ops.convert(terms, zeros.dtype)


def poly(seq_of_zeros: ArrayLike) -> Array:
    """The polynomial with these roots and a leading 1, or the characteristic one of a matrix.

    >>> jnp.poly(jnp.array([1, 2]))
    Array([ 1., -3.,  2.], dtype=float32)
    """
    zeros = manipulation.with_rank(inexact("poly", seq_of_zeros), 1)
    if zeros.ndim == 2 and zeros.shape[0] == zeros.shape[1] != 0:
        zeros = _eigenvalues(widened(zeros))
    if zeros.ndim != 1:
        raise ValueError(f"poly needs a vector or a square matrix, got shape {zeros.shape}.")
    return _from_roots(zeros) if zeros.size else ops.full((), 1, zeros.dtype)


def _companion_roots(p: Array) -> Array:
    shift = creation.eye(len(p) - 2, len(p) - 1, dtype=p.dtype)
    return _eigenvalues(ops.concatenate([-p[None, 1:] / p[0], shift], 0))


@composite
def _padded_roots(p: Array) -> Array:
    """Leading zeros go to the end, where each adds a root at zero, which becomes NaN."""
    is_term = p != 0
    leading = choose(reductions.any(is_term), reductions.argmax(is_term), len(p))
    found = _companion_roots(choose(reductions.any(is_term), manipulation.roll(p, -leading), 1))
    _, found = ops.sort_key_val(found == 0, found)
    is_root = ops.iota(leading.dtype, len(found)) < len(found) - leading
    return choose(is_root, found, complex(np.nan, np.nan))


def roots(p: ArrayLike, *, strip_zeros: bool = True) -> Array:
    """The complex roots of a polynomial, in no particular order.

    Leading zeros lower the number of roots, so under `jit` it needs `strip_zeros=False`. The
    result then ends with a NaN for each of them.
    """
    (terms,) = coefficients("roots", p)
    terms = strong(widened(terms))
    if strip_zeros and len(terms) > 1:
        terms = trimmed("`jnp.roots` with strip_zeros=True", terms)
    if len(terms) < 2:
        real = dtypes.to_real(terms.dtype)
        return ops.full((0,), 0, dtypes.of_kind("c", 2 * dtypes.bits(real)))
    return _companion_roots(terms) if strip_zeros else _padded_roots(terms)


def polyfit(
    x: ArrayLike,
    y: ArrayLike,
    deg: int,
    rcond: float | None = None,
    full: bool = False,
    w: ArrayLike | None = None,
    cov: bool | str = False,
) -> Any:
    """The polynomial of degree `deg` with the least squared error at the points `(x, y)`.

    Each column of a matrix `y` is fitted by itself.

    Args:
      x: a vector of points.
      y: the values, with a row for each point.
      deg: the degree, which must be static under `jit`.
      rcond: singular values below this share of the largest count as zero.
      full: also return the sum of squared errors, the rank, the singular values and `rcond`.
      w: a factor for the error at each point.
      cov: also return the covariance of the coefficients. It is scaled by the errors that are
        left, unless this is "unscaled".
    """
    from jax._src.linalg.least_squares import lstsq
    from jax._src.linalg.solving import inv

    given = promote("polyfit", x, y, *([] if w is None else [w]), adjust=dtypes.to_inexact)
    points, values, *weights = (strong(widened(array)) for array in given)
    count = whole_number(deg, "The degree of `jnp.polyfit`") + 1
    if count < 1:
        raise ValueError(f"polyfit needs a nonnegative degree, got {count - 1}.")
    if points.ndim != 1 or points.size == 0 or values.ndim > 2 or values.shape[:1] != points.shape:
        raise TypeError(
            "polyfit needs a vector `x` that is not empty, and an element or a row of `y` for each "
            f"of its elements, got shapes {points.shape} and {values.shape}."
        )
    design, sides = (
        grids.vander(points, count),
        ops.reshape(values, (len(points), values.size // len(points))),
    )
    for weight in weights:
        if weight.shape != points.shape:
            raise TypeError(f"polyfit needs `w` of shape {points.shape}, got {weight.shape}.")
        design, sides = design * weight[:, None], sides * weight[:, None]
    real = dtypes.to_real(points.dtype)
    if rcond is None:
        share = ops.convert(len(points) * float(dtypes.finfo(real).eps), real)
    else:
        share = ops.convert(checked("polyfit", rcond, 3), real, type(rcond) is float)

    # Columns of one length make the problem better conditioned. They are first brought near it,
    # since the squares of high powers may overflow.
    peaks = reductions.max(abs(design), 0, keepdims=True)
    peaks = ops.stop_gradient(choose(peaks == 0, 1, peaks))
    squares = reductions.sum(ufuncs.square(abs(design) / peaks), 0, keepdims=True)
    lengths = ops.convert_like(peaks * ops.sqrt(choose(squares == 0, 1, squares)), design)
    design /= lengths
    solution, errors, rank, singular_values = lstsq(design, sides, share)
    fit = ops.reshape(solution / lengths.T, (count, *values.shape[1:]))
    if full:
        return fit, errors, rank, singular_values, share
    if not cov:
        return fit
    covariance = inv(ops.dot(design.T, design, precision="highest")) / lengths / lengths.T
    if cov == "unscaled":
        variances = ops.full((1,), 1, real)
    elif len(points) > count:
        variances = errors / (len(points) - count)
    else:
        raise ValueError(f"polyfit needs more than {count} points to scale the covariance.")
    covariance = covariance[..., None] * ops.convert_like(variances, covariance)[None, None]
    return fit, covariance if values.ndim == 2 else covariance[..., 0]
