"""Products that keep the bits which a plain multiplication loses, and polynomials."""

from __future__ import annotations

import operator
from collections.abc import Sequence

from jax._src import ops
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.ops.arithmetic import add, mul, sub
from jax._src.ops.conversion import reinterpret
from jax._src.ops.creation import constant
from jax._src.ops.families import FLOAT, INTEGER, Composed
from jax._src.types import dtypes, promotion, shapes


def mulhi(x: ArrayLike, y: ArrayLike, /) -> Array:
    """The upper half of the bits of each full product of integers."""
    return mulhi_p.bind(x, y)


def _upper_half(x: Array, y: Array, width: int) -> Array:
    kind = dtypes.kind(x.dtype)
    shift = ops.shift_right_arithmetic if kind == "i" else ops.shift_right_logical
    if width < 64:
        x, y = (ops.convert(z, dtypes.of_kind(kind, max(2 * width, 8))) for z in (x, y))
        return shift(mul(x, y), constant(x, width))

    def halves(z: Array) -> tuple[Array, Array]:
        return shift(z, constant(z, 32)), ops.bitwise_and(z, constant(z, 2**32 - 1))

    (a, b), (c, d) = halves(x), halves(y)
    carry, rest = halves(add(mul(a, d), ops.shift_right_logical(mul(b, d), constant(x, 32))))
    return add(add(mul(a, c), carry), halves(add(mul(b, c), rest))[0])


class MulHi(Composed):
    def expand(self, *operands: Array, **params: object) -> Array:
        return super().expand(*operands, width=dtypes.bits(operands[0].dtype))


mulhi_p = MulHi("mulhi", INTEGER, _upper_half)


def _two_sum(x: Array, y: Array) -> tuple[Array, Array]:
    """The rounded sum and its exact error, after Knuth."""
    total = add(x, y)
    share = sub(total, x)
    return total, add(sub(x, sub(total, share)), sub(y, share))


def _sum_to_odd(x: Array, y: Array) -> Array:
    """A float64 sum whose last bit is set if it is inexact, so that it can be rounded again."""
    total, error = _two_sum(x, y)
    bits, zero = reinterpret(total, dtypes.int64), constant(x, 0)
    overshot = ops.convert(ops.ne(ops.lt(error, zero), ops.lt(total, zero)), dtypes.int64)
    odd = reinterpret(ops.bitwise_or(sub(bits, overshot), constant(bits, 1)), dtypes.float64)
    return ops.select(ops.gt(ops.abs(error), zero), odd, total)


def _fused(a: Array, b: Array, c: Array) -> Array:
    """After Boldo and Melquiond, since neither NumPy nor StableHLO has the operation."""
    if a.dtype != dtypes.float64:
        a, b, c = (ops.convert(x, dtypes.float64) for x in (a, b, c))
        return _sum_to_odd(mul(a, b), c)

    def halves(x: Array) -> tuple[Array, Array]:
        high = ops.reduce_precision(x, 11, 25)
        return high, sub(x, high)

    # Each product is exact, so it does no harm if the compiler fuses it with a sum.
    (a_high, a_low), (b_high, b_low) = halves(a), halves(b)
    high, low = _two_sum(mul(a_high, b_high), add(mul(a_high, b_low), mul(a_low, b_high)))
    product, product_error = _two_sum(high, add(low, mul(a_low, b_low)))
    total, error = _two_sum(c, product)
    result = add(total, _sum_to_odd(error, product_error))
    # Infinities, and the sign of a zero, are lost in the steps above.
    is_exact_zero = ops.bitwise_and(ops.eq(result, constant(a, 0)), ops.eq(c, constant(a, 0)))
    is_special = ops.bitwise_or(is_exact_zero, ops.bitwise_not(ops.is_finite(result)))
    return ops.select(is_special, add(mul(a, b), c), result)


_PARTIALS = [lambda t, _, a, b, c: mul(t, b), lambda t, _, a, b, c: mul(a, t), lambda t, *_: t]


def fma(a: ArrayLike, b: ArrayLike, c: ArrayLike) -> Array:
    """Elementwise `a * b + c`, rounded only once. `fmuladd` is much cheaper."""
    return fma_p.bind(a, b, c)


fma_p = Composed("fma", FLOAT, _fused, *_PARTIALS)


def fmuladd(a: ArrayLike, b: ArrayLike, c: ArrayLike) -> Array:
    """Elementwise `a * b + c`, rounded once or twice, whichever is faster."""
    return fmuladd_p.bind(a, b, c)


fmuladd_p = Composed("fmuladd", FLOAT, lambda a, b, c: add(mul(a, b), c), *_PARTIALS)


def polynomial(
    x: ArrayLike, coeffs: Sequence[ArrayLike] | Array, *, unroll: int | None = None
) -> Array:
    """`coeffs[0] + coeffs[1] * x + coeffs[2] * x**2 + ...`, by Horner's scheme.

    Each coefficient is a scalar or has the rank of `x`. The steps are always unrolled.

    >>> jax.lax.polynomial(2, [1, 0, 3])
    Array(13, dtype=int32, weak_type=True)
    """
    if unroll is not None:
        operator.index(unroll)
    arrays = [as_array(value) for value in (x, *coeffs)]
    dtype, weak_type = promotion.join((array.dtype, array.weak_type) for array in arrays)
    point, *terms = (ops.convert(array, dtypes.accumulator(dtype), weak_type) for array in arrays)
    result = terms.pop() if terms else ops.full_like(point, 0)
    for term in reversed(terms):
        result = add(mul(result, point), term)
    result = ops.broadcast_to(result, shapes.broadcast_shapes(result.shape, point.shape))
    return ops.convert(result, dtype, weak_type)
