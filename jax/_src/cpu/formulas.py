"""The elementwise operations that no instruction computes, as formulas of those that do."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jax._src.ops.special import elementary_functions, fits
from jax._src.ops.special.dual import Real
from jax._src.ops.special.language import INF, NAN, first_of, is_single
from jax._src.types import dtypes
from jax._src.types.dtypes import DType

# In units of 10 ** -_DIGITS.
_DIGITS = 62
_HALF_PI = 157079632679489661923132169163975144209858469968755291048747230
_LOG_2 = 69314718055994530941723212145817656807550013436025525412068001
# Beyond this, a multiple of pi / 2 is no longer subtracted exactly.
_LARGEST_ANGLE = 2.0**20
# Up to this, the series of the cosine cancels by at most a half.
_LARGEST_UNREDUCED = math.pi / 3


def _in_pieces(decimal: int, bits: int, count: int) -> list[float]:
    """Terms that add up to it. All but the last have so few bits that their multiples are exact."""
    pieces, point = [], 256
    rest = (decimal << point) // 10**_DIGITS
    for _ in range(count - 1):
        dropped = rest.bit_length() - bits
        pieces.append((rest + (1 << dropped - 1)) >> dropped << dropped)
        rest -= pieces[-1]
    return [piece / 2**point for piece in (*pieces, rest)]


def fma(x: Real, y: Real, z: Real) -> Real:
    """`x * y + z`, rounded once where the processor can."""
    return x.op("fma", *[x.like(x.embed(each)) for each in (y, z)])


def _polynomial(x: Real, coefficients: Sequence[float]) -> Real:
    """From the constant term on. A long one goes by halves, which run side by side."""
    if len(coefficients) > 5:
        square = x * x
        even, odd = (_horner(square, coefficients[first::2]) for first in (0, 1))
        return fma(x, odd, even)
    return _horner(x, coefficients)


def _horner(x: Real, coefficients: Sequence[Any]) -> Real:
    return functools.reduce(lambda total, c: fma(x, total, c), reversed(coefficients))


def _economized(taylor: Sequence[float], radius: float, count: int) -> list[float]:
    """The `count` coefficients that stay nearest to a longer series within `radius` of zero."""
    chebyshev = [np.array([1.0]), np.array([0, 1 / radius])]
    while len(chebyshev) < len(taylor):
        chebyshev.append(np.r_[0, 2 / radius * chebyshev[-1]] - np.r_[chebyshev[-2], 0, 0])
    series = np.array(taylor)
    while len(series) > count:
        highest = chebyshev[len(series) - 1]
        series = (series - series[-1] / highest[-1] * highest)[:-1]
    return series.tolist()


def _bits(x: Real) -> Real:
    return x.view(dtypes.of_kind("i", dtypes.bits(x.dtype)))


def copysign(size: Real, x: Real) -> Real:
    """`size`, which is not negative, with the sign of `x`."""
    bits = _bits(x)
    return (_bits(size) | bits & dtypes.lowest(bits.dtype)).view(x.dtype)


def call_library(name: str, *operands: Real, output: int = 0, is_complex: bool = False) -> Real:
    """A function of jaxlib/cpu/elementary.cc, which is called for each element."""
    bits = dtypes.bits(operands[0].dtype)
    symbol = f"{name}_c{2 * bits}" if is_complex else f"{name}_f{bits}"
    return operands[0].op("library", *operands[1:], attr=(symbol, output))


def unless(is_rare: Real, usual: Real, library: Real) -> Real:
    """`usual`, but where `is_rare` the result of `call_library`, which only then is called."""
    call = library.node
    operands = [usual.like(x) for x in call.operands]
    return usual.like(is_rare.op("library_if", usual, *operands, **call.attributes).node)


def _nearest(x: Real, factor: float) -> tuple[Real, Real]:
    """The integer nearest to `x * factor`, as a float and as an integer. It must be small."""
    shifter = x.dtype.type(1.5 * 2.0 ** dtypes.finfo(x.dtype).nmant)
    shifted = fma(x, factor, shifter)
    bits = _bits(shifted)
    return shifted - shifter, bits - int(shifter.view(bits.dtype))


def _reduced_expm1(x: Real, offset: Any = 0) -> tuple[Real, Real]:
    """`e` and `2**n`, such that `exp(x) * 2**offset` is `(1 + e) * 2**n`, and `abs(e) < 0.42`."""
    info = dtypes.finfo(x.dtype)
    # Added to this, a whole number becomes the lowest bits, with the bias of an exponent.
    shifter = offset + x.dtype.type(1.5 * 2.0**info.nmant + info.maxexp - 1)
    shifted = fma(x, 1 / math.log(2), shifter)
    for piece in _in_pieces(_LOG_2, 15 if is_single(x) else 40, 2):
        x = fma(shifted - shifter, -piece, x)
    taylor = [1 / math.factorial(k) for k in range(2, 16)]
    series = _polynomial(x, _economized(taylor, 0.347, 5 if is_single(x) else 10))
    return fma(x * x, series, x), (_bits(shifted) << info.nmant).view(x.dtype)


def _exp(x: Real) -> Real:
    """A last factor reaches the results whose power of two is out of range."""
    least, most = (-104, 89) if is_single(x) else (-746, 710)
    is_negative = _bits(x) < 0
    offset, factor = (
        np.where(is_negative, x.like(x.embed(a)), b) for a, b in [(64, -1), (2.0**-64, 2)]
    )
    excess, power = _reduced_expm1(np.minimum(np.maximum(x, least), most), offset)
    scaled, edge = fma(excess, power, power), x.dtype.type(dtypes.finfo(x.dtype).tiny * 2.0**64)
    # Processors take long to multiply into a subnormal, so those come from rounding a sum.
    shortfall = _bits(np.where(scaled < edge, scaled, edge) + edge) - int(
        (2 * edge).view(_bits(x).dtype)
    )
    return (_bits(np.maximum(scaled, edge) * factor) + shortfall).view(x.dtype)


def _expm1(x: Real) -> Real:
    excess, half = _reduced_expm1(np.minimum(np.maximum(x, -40), 89 if is_single(x) else 710), -1)
    return np.where(np.abs(x) < 2.0**-60, x, 2 * fma(half, excess, half - 0.5))


def _logistic(x: Real) -> Real:
    small = np.exp(-np.abs(x))
    return np.where(x < 0, small, 1) / (1 + small)


def _tanh(x: Real) -> Real:
    size = np.abs(x)
    excess, power = _reduced_expm1(np.minimum(size + size, 40))
    grown = fma(power, excess, power - 1)
    return copysign(grown / (grown + 2), x)


def positive_log(x: Real, more: Real | None = None) -> Real:
    """For a normal `x`. `more` is added to its exponent."""
    info, bits = dtypes.finfo(x.dtype), _bits(x)
    root_of_half = int(x.dtype.type(math.sqrt(0.5)).view(bits.dtype))
    shifted = bits - root_of_half
    # Processors convert only 32-bit integers several at a time.
    top = (
        shifted
        if is_single(x)
        else shifted.op("shift_right_logical", shifted.like(shifted.embed(32)))
    )
    exponent = (top.astype(dtypes.int32) >> info.nmant % 32).astype(x.dtype)
    exponent = exponent if more is None else exponent + more
    excess = ((shifted & 2**info.nmant - 1) + root_of_half).view(x.dtype) - 1
    # With s = excess / (2 + excess), log1p(excess) is 2 atanh(s), and 2 s is excess - s excess.
    s = excess / (2 + excess)
    square = s * s
    series = _polynomial(
        square, (fits.ATANH_REMAINDER.single if is_single(x) else fits.ATANH_REMAINDER.double)[0]
    )
    return fma(exponent, math.log(2), fma(s, fma(square + square, series, -excess), excess))


def _log(x: Real) -> Real:
    is_subnormal = x < float(dtypes.finfo(x.dtype).tiny)
    value = positive_log(np.where(is_subnormal, x * 2.0**64, x), np.where(is_subnormal, -64, 0))
    return first_of(((x > 0) & (x < INF), value), (x == 0, -INF), (x < 0, NAN), otherwise=x)


def _quarter_turns(x: Real) -> tuple[Real, Real, Real]:
    """The sine and cosine of `x` less its nearest multiple of pi / 2, and that multiple."""
    wide = x.astype(dtypes.float64)
    whole, n = _nearest(wide, 2 / math.pi)
    for piece in _in_pieces(_HALF_PI, 33, 2 if is_single(x) else 4):
        wide = fma(whole, -piece, wide)
    rest, last = wide.astype(x.dtype), 11 if is_single(x) else 19
    square = rest * rest
    odd, even = (
        [(-1) ** (k // 2) / math.factorial(k) for k in range(first, last, 2)] for first in (3, 2)
    )
    sine = fma(rest * square, _horner(square, odd), rest)
    return sine, fma(square, _horner(square, even), 1), n.astype(_bits(x).dtype)


def _wave(name: str, x: Real) -> Real:
    sine, cosine, n = _quarter_turns(x)
    n = n + 1 if name == "cosine" else n
    is_odd = n & 1 == 1
    if name == "tan":
        value = np.where(is_odd, -cosine, sine) / np.where(is_odd, sine, cosine)
    else:
        sign = n << dtypes.bits(x.dtype) - 2 & dtypes.lowest(n.dtype)
        value = (_bits(np.where(is_odd, cosine, sine)) ^ sign).view(x.dtype)
    value = value if name == "cosine" else np.where(x == 0, x, value)
    return unless(np.abs(x) > _LARGEST_ANGLE, value, call_library(name, x))


def wave_of_one_number(name: str, x: Real) -> Real:
    """A sine or cosine that the next step of a loop waits for. Branches suit that best."""
    is_sine, count = name == "sine", (4 if is_single(x) else 8)
    # The series after its first term, over the square. Its odd powers are absent.
    taylor = [(k % 2 - 1) * (-1) ** (k // 2) / math.factorial(k + 2 + is_sine) for k in range(21)]
    terms = _economized(taylor, _LARGEST_UNREDUCED, 2 * count - 1)[::2]
    square = x * x
    series = _horner(
        square * square, [_horner(square, terms[i : i + 2]) for i in range(0, count, 2)]
    )
    value = x * fma(square, series, 1) if is_sine else fma(square, series, 1)
    return unless(~(np.abs(x) <= _LARGEST_UNREDUCED), value, call_library(name, x))


def _power(x: Real, y: Real) -> Real:
    if not is_single(x):
        return call_library("power", x, y)
    size = np.abs(x)
    exponent = y.astype(dtypes.float64) * positive_log(size.astype(dtypes.float64))
    excess, power = _reduced_expm1(np.minimum(np.maximum(exponent, -200), 200))
    value = fma(excess, power, power).astype(x.dtype)
    value = np.where(x < 0, np.where(np.rint(0.5 * y) == 0.5 * y, value, -value), value)
    is_usual = (size > 0) & (size < INF) & (np.abs(y) < INF) & ((x > 0) | (np.rint(y) == y))
    return unless(~is_usual, value, call_library("power", x, y))


SMALL_EXPONENTS = (-2, -1.5, -1, -0.5, 0.5, 1, 1.5, 2, 2.5, 3)


def small_power(exponent: float, x: Real, y: Real) -> Real:
    """For a `y` that is known to be `exponent`."""
    whole, half = divmod(abs(exponent), 1)
    value = functools.reduce(np.multiply, [x] * int(whole) + [np.sqrt(x)] * bool(half))
    size, reach = x if half else np.abs(x), 2.0 ** (dtypes.finfo(x.dtype).maxexp // 4)
    is_usual = (size > 1 / reach) & (size < reach)
    return unless(~is_usual, 1 / value if exponent < 0 else value, call_library("power", x, y))


def _remainder(x: Real, y: Real) -> Real:
    """For float32, a moderate quotient and its product with `y` are exact in float64."""
    exact = call_library("remainder", x, y)
    if not is_single(x):
        return exact
    size, unit = np.abs(x).astype(dtypes.float64), np.abs(y).astype(dtypes.float64)
    times = np.floor(size / unit)
    rest = copysign((size - times * unit).astype(x.dtype), x)
    return unless(~((times < 2.0**28) & (unit < INF)), rest, exact)


def divide_integers(operation: str, x: Real, y: Real) -> Real:
    """For up to 32 bits, where no quotient in float64 is rounded across a whole number."""
    exact = x.astype(dtypes.float64) / y.astype(dtypes.float64)
    # In the sum, the whole part becomes the lowest bits. So it wraps as an integer does.
    bits = (copysign(np.floor(np.abs(exact)), exact) + 1.5 * 2.0**52).view(dtypes.int64)
    quotient = bits.astype(x.dtype)
    return quotient if operation == "divide" else x - quotient * y


def _cbrt(x: Real) -> Real:
    """A step of Newton's method, in float64, doubles the digits of `exp(log(x) / 3)`."""
    size = np.abs(x)
    root, wide = (y.astype(dtypes.float64) for y in (np.exp(np.log(size) * (1 / 3)), size))
    root = (root + (wide / (root * root) - root) * (1 / 3)).astype(x.dtype)
    return np.where((size > 0) & (size < INF), copysign(root, x), x)


def _erfc(x: Real) -> Real:
    if not is_single(x):
        return call_library("erfc", x)
    size = np.minimum(np.abs(x), 11)
    # The square of the leading bits is exact, and the exponential would magnify its rounding.
    head = (_bits(size) & -(1 << 12)).view(x.dtype)
    rest = _horner((head - size) * (head + size), [1 / math.factorial(k) for k in range(6)])
    inverse = 1 / size
    scaled = np.where(size < 4, fits.ERFCX_NEAR(size), inverse * fits.ERFCX_FAR(inverse * inverse))
    tail = scaled * rest * np.exp(-head * head)
    return np.where(x < 0, 2 - tail, tail)


def _erf(x: Real) -> Real:
    size = np.minimum(np.abs(x), 6)
    inverse = 1 / size
    scaled = fits.ERFCX_NEAR(size)
    if not is_single(x):
        scaled = np.where(size < 4, scaled, inverse * fits.ERFCX_FAR(inverse * inverse))
    far = copysign(1 - np.exp(-size * size) * scaled, x)
    return np.where(size < 1, x * fits.ERF(x * x), far)


def _round_away(x: Real) -> Real:
    size = np.abs(x)
    whole = np.floor(size)
    return copysign(np.where(size - whole >= 0.5, whole + 1, whole), x)


def _sign(x: Real) -> Real:
    return first_of((x > 0, 1), (x < 0, -1), otherwise=x)


def _next_after(x: Real, y: Real, bits: Real, goal: Real) -> Real:
    """`bits` and `goal` are those of `x` and `y` in their own format, as signed integers."""
    step = np.where((x < y) ^ (x < 0), bits + 1, bits - 1)
    from_zero = goal & dtypes.lowest(bits.dtype) | 1
    return first_of(
        (x != x, bits), ((y != y) | (x == y), goal), (x == 0, from_zero), otherwise=step
    )


def next_after(dtype: DType, x: Real, y: Real) -> Real:
    """Half precision comes as its bits."""
    a, b = (z if dtypes.working(dtype) == dtype else decode(dtype, z) for z in (x, y))
    return _next_after(a, b, _bits(x), _bits(y)).view(x.dtype)


def _reduce_precision(x: Real, exponent_bits: int, mantissa_bits: int) -> Real:
    info, size = dtypes.finfo(x.dtype), np.abs(x)
    if (dropped := info.nmant - mantissa_bits) > 0:
        size = (_rounded_off(_bits(size), dropped) << dropped).view(x.dtype)
    if exponent_bits < info.nexp:
        bias = 2 ** (exponent_bits - 1) - 1
        size = first_of(
            (size < 2.0 ** (1 - bias), 0), (size >= 2.0 ** (bias + 1), INF), otherwise=size
        )
    return np.where(x != x, x, copysign(size, x))


def _rounded_off(bits: Real, count: int) -> Real:
    """Without the lowest `count` bits. Ties go to even."""
    return bits + (bits >> count & 1) + ((1 << count - 1) - 1) >> count


def saturating_cast(dtype: DType, x: Real) -> Real:
    low, high = dtypes.lowest(dtype), dtypes.highest(dtype)
    whole = x.out.op(
        "truncate", np.maximum(x, float(low)).node, type=x.node.type.update(dtype=dtype)
    )
    inside = type(x)(x.out, whole)
    return np.where(x != x, 0, np.where(x >= float(high + 1), high, inside))


def _code_of(number: float, dtype: DType) -> int:
    with np.errstate(all="ignore"):
        return int(np.float32(number).astype(dtype).view(f"u{dtype.itemsize}"))


def encode(dtype: DType, x: Real) -> Real:
    """The bits of `x`, rounded to a narrow float."""
    info, wide, size = dtypes.finfo(dtype), dtypes.finfo(x.dtype), np.abs(x)
    word, sign = dtypes.of_kind("u", info.bits), 1 << info.bits - 1
    dropped, nan = wide.nmant - info.nmant, _code_of(NAN, dtype)
    if dtype == dtypes.bfloat16:
        return np.where(x != x, nan, _rounded_off(x.view(dtypes.uint32), dropped)).astype(word)
    rebias = (info.minexp - wide.minexp) << info.nmant
    if float(info.min) > 0:  # It has only powers of two, and its ties go up.
        code = np.maximum((_bits(size) + (1 << dropped - 1) >> dropped) - rebias - 1, 0)
        return np.where((x > 0) & (code < nan), code, nan).astype(word)
    # Added to this, a subnormal's steps are the lowest bits.
    shifter = x.dtype.type(2.0 ** (info.minexp + dropped))
    steps = _bits(size + shifter) - int(shifter.view(_bits(x).dtype))
    code = np.where(size < float(info.tiny), steps, _rounded_off(_bits(size), dropped) - rebias)
    code = np.where(code > _code_of(float(info.max), dtype), _code_of(INF, dtype), code)
    is_negative = _bits(x) < 0 if _code_of(-0.0, dtype) else (x < 0) & (code != 0)
    return np.where(x != x, nan, np.where(is_negative, code | sign, code)).astype(word)


def decode(dtype: DType, code: Real) -> Real:
    """A narrow float's bits as a float32."""
    info, code = dtypes.finfo(dtype), code.astype(dtypes.int32)
    dropped, sign, nan = 23 - info.nmant, 1 << info.bits - 1, _code_of(NAN, dtype)
    if dtype == dtypes.bfloat16:
        return (code << dropped).view(dtypes.float32)
    if float(info.min) > 0:
        power = np.maximum(code << 23, 1 << 22).view(dtypes.float32)
        return np.where(code == nan, NAN, power)
    steps = code & sign - 1
    normal = ((steps << dropped) + (info.minexp + 126 << 23)).view(dtypes.float32)
    subnormal = steps.astype(dtypes.float32) * 2.0 ** (info.minexp - info.nmant)
    size = np.where(steps < 1 << info.nmant, subnormal, normal)
    size = np.where((steps > _code_of(float(info.max), dtype)) | (code == nan), NAN, size)
    if _code_of(INF, dtype) != nan:
        size = np.where(steps == _code_of(INF, dtype), INF, size)
    return np.where(code >= sign, -size, size)


REAL: dict[str, Callable[..., Real]] = elementary_functions.FORMULAS | {
    "exponential": _exp,
    "exponential_minus_one": _expm1,
    "log": _log,
    "log_plus_one": elementary_functions.corrected_log1p,
    "tanh": _tanh,
    "logistic": _logistic,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "power": _power,
    "erf": _erf,
    "erfc": _erfc,
    "round_nearest_afz": _round_away,
    "is_finite": lambda x: np.abs(x) < INF,
    "sign": _sign,
    "reduce_precision": _reduce_precision,
    **{name: functools.partial(_wave, name) for name in ("sine", "cosine", "tan")},
    "cbrt": _cbrt,
    "remainder": _remainder,
}
"""For float32 and float64, by the graph's operation."""
