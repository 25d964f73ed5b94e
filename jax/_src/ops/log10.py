"""The logarithm to base 10, which is exact at the powers of 10."""

from __future__ import annotations

import math

import numpy as np

from jax._src import ops
from jax._src.core.values import Array
from jax._src.ops.creation import constant
from jax._src.ops.families import INEXACT, Composed
from jax._src.ops.transcendental import in_float64, times
from jax._src.types import dtypes

_OF_E = 1 / math.log(10)
# The logarithm of 2, as a part whose multiples are exact, and the rest.
_OF_TWO_HEAD, _OF_TWO_TAIL = 1233 / 4096, 4.605038981195214e-06


def _near_one(x: Array) -> tuple[Array, Array]:
    """`m` within a factor of sqrt(2) from 1 and a whole `e`, with `x = m * 2**e`.

    What is not positive and normal is left as it is.
    """
    info, integer = dtypes.finfo(x.dtype), dtypes.of_kind("i", dtypes.bits(x.dtype))
    bits = ops.bitcast_convert_type(x, integer)
    least = constant(bits, int(np.array(math.sqrt(0.5), x.dtype).view(integer)))
    width = constant(bits, info.nmant)
    is_normal = ops.bitwise_and(ops.ge(x, constant(x, float(info.tiny))), ops.is_finite(x))
    exponent = ops.zero_unless(is_normal, ops.shift_right_arithmetic(ops.sub(bits, least), width))
    mantissa = ops.bitcast_convert_type(ops.sub(bits, ops.shift_left(exponent, width)), x.dtype)
    return mantissa, ops.convert(exponent, x.dtype)


def _log10(x: Array) -> Array:
    """A graph has only the natural logarithm, and a multiple of that misses whole numbers."""
    if dtypes.kind(x.dtype) == "c":
        natural = ops.log(x)
        return ops.make_complex(*[times(_OF_E, part(natural)) for part in (ops.real, ops.imag)])
    mantissa, exponent = _near_one(x)
    small = ops.add(times(_OF_E, ops.log(mantissa)), times(_OF_TWO_TAIL, exponent))
    return ops.add(times(_OF_TWO_HEAD, exponent), small)


log10_p = Composed(
    "log10",
    INEXACT,
    _log10,
    lambda t, _, x: ops.mul(t, ops.div(constant(x, _OF_E), x)),
    kernel=in_float64(np.log10),
)
