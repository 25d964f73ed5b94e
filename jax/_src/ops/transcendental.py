"""Elementwise roots, exponentials, logarithms and error functions.

Derivatives are written to keep their relative accuracy where a function saturates.
"""

from __future__ import annotations

import dataclasses
import enum
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.primitive import LARGE, Tangent
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.host.cpu_kernels import KernelCall
from jax._src.ops.arithmetic import div, mul, neg, plus, square, sub, times
from jax._src.ops.creation import constant
from jax._src.ops.families import FEWEST_FOR_KERNEL, FLOAT, INEXACT, Composed, Elementwise
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.dimensions import is_known_below
from jax._src.types.dtypes import DType

_LOG_2 = math.log(2)
_TAKE_ACCURACY = [
    "cbrt",
    "cos",
    "erfc",
    "exp",
    "exp2",
    "expm1",
    "log",
    "log1p",
    "log2",
    "logistic",
    "rsqrt",
    "sin",
    "sqrt",
    "tan",
    "tanh",
]


class AccuracyMode(enum.Enum):
    """How accurately to compute a function. `HIGHEST` computes in 64 bits, and rounds once."""

    HIGHEST = 1
    DEFAULT = 2


@dataclasses.dataclass(frozen=True)
class Tolerance:
    """The error to allow in a function. Any tolerance is met as `AccuracyMode.HIGHEST` would."""

    atol: float = 0.0
    rtol: float = 0.0
    ulps: int = 0

    def __post_init__(self) -> None:
        if min(self.atol, self.rtol, self.ulps) < 0 or not (self.atol or self.rtol or self.ulps):
            raise ValueError(f"Tolerances must be nonnegative, and one positive, got {self}.")


Accuracy = Tolerance | AccuracyMode | None


def _computed_in(dtype: DType, accuracy: Accuracy) -> DType:
    if accuracy is None:
        return dtypes.working(dtype)
    return dtypes.complex128 if dtypes.kind(dtype) == "c" else dtypes.float64


class Transcendental(Elementwise):
    """Narrow floats are computed in float32, and rounded once."""

    def __init__(self, name: str, *args: Any, **kwargs: Any) -> None:
        super().__init__(name, *args, **kwargs)
        self.defaults = {"accuracy": None} if name in _TAKE_ACCURACY else {}

    def apply(self, x: ArrayLike, accuracy: Accuracy) -> Array:
        if accuracy is None or accuracy is AccuracyMode.DEFAULT:
            return self.bind(x)
        if not isinstance(accuracy, Tolerance | AccuracyMode):
            raise NotImplementedError(
                f"{self} takes a Tolerance or an AccuracyMode as its accuracy, got {accuracy!r}."
            )
        return self.bind(x, accuracy=accuracy)

    def eager(self, *operands: np.ndarray, accuracy: Accuracy = None, **params: Any) -> np.ndarray:
        if accuracy is None:
            return super().eager(*operands, **params)
        (x,) = operands
        return super().eager(x.astype(_computed_in(x.dtype, accuracy))).astype(x.dtype)

    def ufunc_for(self, dtype: DType) -> Any:
        return self.kernel

    def partial(self, *arguments: Any, accuracy: Accuracy = None, **params: Any) -> Tangent:
        return super().partial(*arguments, **params)

    def compiled_in(self, dtype: DType, accuracy: Accuracy = None, **params: Any) -> DType:
        return _computed_in(dtype, accuracy)


class WithFloat32Kernel(Transcendental):
    """One that the kernel of its name computes, unless NumPy has a loop and the array is small.

    A compiler would rather fuse it, and a large array is worth compiling for.
    """

    def native_kernel(self, x: ArrayType, accuracy: Accuracy = None) -> KernelCall | None:
        fewest = FEWEST_FOR_KERNEL if isinstance(self.kernel, np.ufunc) else 1
        suits = (
            x.dtype == dtypes.float32
            and is_known_below(fewest - 1, x.size)
            and is_known_below(x.size, LARGE)
        )
        return KernelCall(self.name, when_compiled=False) if suits and accuracy is None else None


def _bell(x: Array) -> Array:
    return times(2 / math.sqrt(math.pi), exp(neg(square(x))))


def in_float64(ufunc: np.ufunc) -> Callable[[np.ndarray], np.ndarray]:
    """For a function whose float32 loop for AVX-512 misses whole results, as `log10(1000)`."""
    return lambda x: ufunc(x, dtype=np.float64 if x.dtype == np.float32 else None)


def _from_scipy(name: str) -> Callable[[np.ndarray], np.ndarray]:
    def kernel(x: np.ndarray) -> np.ndarray:
        import scipy.special  # Slow to import, and most programs never need it.

        return getattr(scipy.special, name)(x)

    return kernel


def sqrt(x: ArrayLike, *, accuracy: Accuracy = None) -> Array:
    """The elementwise square root."""
    return sqrt_p.apply(x, accuracy)


sqrt_p = Transcendental(
    "sqrt", INEXACT, np.sqrt, "sqrt", lambda t, y, x: mul(t, div(constant(y, 0.5), y))
)


def rsqrt(x: ArrayLike, *, accuracy: Accuracy = None) -> Array:
    """Elementwise `1 / sqrt(x)`."""
    return rsqrt_p.apply(x, accuracy)


rsqrt_p = Transcendental(
    "rsqrt",
    INEXACT,
    lambda x: 1 / np.sqrt(x),
    "rsqrt",
    lambda t, y, x: mul(t, times(-0.5, div(y, x))),
    exact=True,
)


def cbrt(x: ArrayLike, *, accuracy: Accuracy = None) -> Array:
    """The elementwise cube root."""
    return cbrt_p.apply(x, accuracy)


cbrt_p = Transcendental(
    "cbrt", FLOAT, in_float64(np.cbrt), "cbrt", lambda t, y, x: div(t, times(3, square(y)))
)


def exp(x: ArrayLike, *, accuracy: Accuracy = None) -> Array:
    """The elementwise exponential."""
    return exp_p.apply(x, accuracy)


exp_p = WithFloat32Kernel("exp", INEXACT, np.exp, "exponential", lambda t, y, x: mul(t, y))


def expm1(x: ArrayLike, *, accuracy: Accuracy = None) -> Array:
    """Elementwise `exp(x) - 1`, accurate near zero."""
    return expm1_p.apply(x, accuracy)


expm1_p = Transcendental(
    "expm1", INEXACT, np.expm1, "exponential_minus_one", lambda t, y, x: mul(t, exp(x))
)


def exp2(x: ArrayLike, *, accuracy: Accuracy = None) -> Array:
    """Elementwise `2 ** x`, exact for integers."""
    return exp2_p.apply(x, accuracy)


exp2_p = Transcendental(
    "exp2", INEXACT, in_float64(np.exp2), lambda x: 2.0**x, lambda t, y, x: mul(t, times(_LOG_2, y))
)


def exp2m1(x: ArrayLike) -> Array:
    """Elementwise `2 ** x - 1`, accurate near zero."""
    return exp2m1_p.bind(x)


def _exp2m1(x: Array) -> Array:
    is_small = ops.lt(ops.abs(x), constant(x, 1))
    return ops.select(is_small, expm1(times(_LOG_2, x)), plus(-1, exp2(x)))


exp2m1_p = Composed("exp2m1", FLOAT, _exp2m1, lambda t, y, x: mul(t, times(_LOG_2, exp2(x))))


def log(x: ArrayLike, *, accuracy: Accuracy = None) -> Array:
    """The elementwise natural logarithm."""
    return log_p.apply(x, accuracy)


log_p = WithFloat32Kernel("log", INEXACT, np.log, "log", lambda t, y, x: div(t, x))


def log1p(x: ArrayLike, *, accuracy: Accuracy = None) -> Array:
    """Elementwise `log(1 + x)`, accurate near zero."""
    return log1p_p.apply(x, accuracy)


def _log1p(x: np.ndarray) -> np.ndarray:
    if x.dtype.kind != "c":
        return np.log1p(x)
    # NumPy forms the complex 1 + x, which loses the real part near zero.
    real = 0.5 * np.log1p(x.real * (2 + x.real) + x.imag * x.imag)
    return np.where(np.abs(x) < 0.5, real + 1j * np.arctan2(x.imag, 1 + x.real), np.log1p(x))


class Log1p(Transcendental):
    def ufunc_for(self, dtype: DType) -> Any:
        return None if dtypes.kind(dtype) == "c" else np.log1p


log1p_p = Log1p("log1p", INEXACT, _log1p, "log_plus_one", lambda t, y, x: div(t, plus(1, x)))


def log2(x: ArrayLike, *, accuracy: Accuracy = None) -> Array:
    """The elementwise logarithm to base 2, exact for powers of 2."""
    return log2_p.apply(x, accuracy)


def _lower_log2(x: Any) -> Any:
    result = np.log(x) * (1 / _LOG_2)
    if dtypes.kind(x.dtype) == "c":
        return result
    power = x.op("reduce_precision", exponent_bits=dtypes.finfo(x.dtype).nexp, mantissa_bits=0)
    return np.where(x == power, np.rint(result), result)


log2_p = Transcendental(
    "log2", INEXACT, np.log2, _lower_log2, lambda t, y, x: div(t, times(_LOG_2, x))
)


def log2p1(x: ArrayLike) -> Array:
    """Elementwise `log2(1 + x)`, accurate near zero."""
    return log2p1_p.bind(x)


def _log2p1(x: Array) -> Array:
    is_small = ops.lt(ops.abs(x), constant(x, 0.5))
    return ops.select(is_small, times(1 / _LOG_2, log1p(x)), log2(plus(1, x)))


log2p1_p = Composed("log2p1", FLOAT, _log2p1, lambda t, y, x: div(t, times(_LOG_2, plus(1, x))))


def erf(x: ArrayLike) -> Array:
    """The elementwise error function."""
    return erf_p.bind(x)


erf_p = WithFloat32Kernel("erf", FLOAT, _from_scipy("erf"), "erf", lambda t, y, x: mul(t, _bell(x)))


def erfc(x: ArrayLike, *, accuracy: Accuracy = None) -> Array:
    """Elementwise `1 - erf(x)`, accurate in the right tail."""
    return erfc_p.apply(x, accuracy)


erfc_p = Transcendental(
    "erfc", FLOAT, _from_scipy("erfc"), "erfc", lambda t, y, x: mul(t, neg(_bell(x)))
)


def erf_inv(x: ArrayLike) -> Array:
    """The elementwise inverse of `erf`."""
    return erf_inv_p.bind(x)


erf_inv_p = Transcendental(
    "erf_inv", FLOAT, _from_scipy("erfinv"), "erf_inv", lambda t, y, x: div(t, _bell(y))
)


def _logistic(x: np.ndarray) -> np.ndarray:
    y = 1 / (1 + np.exp(-x))
    # The exponential overflows while the result is still a subnormal.
    return y if y.all() else np.where(y == 0, np.exp(x), y)


def logistic(x: ArrayLike, *, accuracy: Accuracy = None) -> Array:
    """Elementwise `1 / (1 + exp(-x))`."""
    return logistic_p.apply(x, accuracy)


logistic_p = WithFloat32Kernel(
    "logistic",
    INEXACT,
    _logistic,
    "logistic",
    lambda t, y, x: mul(t, times(0.25, ops.sech_squared(times(0.5, x)))),
)


def pow(x: ArrayLike, y: ArrayLike) -> Array:
    """Elementwise `x ** y`, for an inexact `x`. `y` has the same dtype, or is an integer."""
    x, y = as_array(x), as_array(y)
    if dtypes.is_inexact(x.dtype) and dtypes.is_integer(y.dtype):
        return _power_of_integers(x, y)
    return pow_p.bind(x, y)


def _power_of_integers(x: Array, y: Array) -> Array:
    base = ops.convert(x, dtypes.working(x.dtype), x.weak_type)
    result = pow_p.bind(base, ops.convert(y, base.dtype, True))
    if dtypes.kind(x.dtype) == "f" and dtypes.bits(y.dtype) > 16:
        # As a float, a large exponent is always even.
        limit = 2.0 ** (dtypes.finfo(base.dtype).nmant + 1)
        is_odd = ops.eq(ops.bitwise_and(y, constant(y, 1)), constant(y, 1))
        is_rounded = ops.ge(ops.abs(ops.convert(y, base.dtype)), constant(base, limit))
        flips = ops.bitwise_and(ops.bitwise_and(is_odd, is_rounded), ops.lt(x, constant(x, 0)))
        result = ops.select(flips, neg(result), result)
    return ops.convert_like(result, x)


def _base_partial(tangent: Array, result: Array, x: Array, y: Array) -> Array:
    # In half precision, `y - 1` would be rounded, and the power overflow sooner than the
    # derivative.
    x, y = (ops.convert(z, dtypes.working(z.dtype), z.weak_type) for z in (x, y))
    # x ** 0 is constant, also at x = 0, where x ** -1 is not finite.
    at_origin = ops.bitwise_and(ops.eq(x, constant(x, 0)), ops.eq(y, constant(y, 0)))
    x = ops.broadcast_to(x, result.shape)
    base = ops.select(at_origin, ops.full_like(x, 1), x)
    return mul(tangent, ops.convert_like(mul(y, pow(base, sub(y, constant(y, 1)))), result))


def _exponent_partial(tangent: Array, result: Array, x: Array, y: Array) -> Array:
    base = ops.select(ops.eq(x, constant(x, 0)), ops.full_like(x, 1), x)
    return mul(tangent, mul(log(base), result))


pow_p = Transcendental("pow", INEXACT, np.power, "power", _base_partial, _exponent_partial)
