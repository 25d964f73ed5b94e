"""Elementwise arithmetic, extremes and integer powers."""

from __future__ import annotations

import builtins
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.primitive import Linear, usual
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.graph import casting
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.ops import checked
from jax._src.ops.creation import constant
from jax._src.ops.families import ANY, INEXACT, NUMBER, REAL, Composed, Elementwise, is_plain
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.dimensions import as_dim
from jax._src.types.dtypes import DType, DTypeLike


def add(x: ArrayLike, y: ArrayLike) -> Array:
    """Elementwise `x + y`."""
    return add_p.bind(x, y)


add_p = Elementwise(
    "add",
    NUMBER,
    np.add,
    "add",
    *[lambda t, *_: t] * 2,
    transposes=[lambda t, *_: t] * 2,
    linear="jointly",
)


def sub(x: ArrayLike, y: ArrayLike) -> Array:
    """Elementwise `x - y`."""
    return sub_p.bind(x, y)


def _subtrahend_cotangent(cotangent: Array, _: Any, y: Any) -> Array:
    """Summed first, there is less to negate."""
    return neg(ops.unbroadcast(cotangent, y.aval.shape))


sub_p = Elementwise(
    "sub",
    NUMBER,
    np.subtract,
    "subtract",
    lambda t, *_: t,
    lambda t, *_: neg(t),
    transposes=[lambda t, *_: t, _subtrahend_cotangent],
    linear="jointly",
)


def neg(x: ArrayLike) -> Array:
    """Elementwise `-x`."""
    return neg_p.bind(x)


neg_p = Elementwise(
    "neg",
    NUMBER,
    np.negative,
    "negate",
    lambda t, *_: neg(t),
    transposes=[lambda t, _: neg(t)],
    linear="jointly",
)


def mul(x: ArrayLike, y: ArrayLike, *, out_dtype: DTypeLike | None = None) -> Array:
    """Elementwise `x * y`. With `out_dtype`, both are first cast to that."""
    if out_dtype is not None:
        x, y = ops.convert_element_type(x, out_dtype), ops.convert_element_type(y, out_dtype)
    return mul_p.bind(x, y)


def known_factor(operand: Array | Linear) -> Array:
    if isinstance(operand, Linear):
        raise ValueError(
            "Cannot transpose a function that is not linear: it multiplies its inputs."
        )
    return operand


class Multiplication(Elementwise):
    defaults = usual(out_dtype=None)
    with_options = staticmethod(mul)


mul_p = Multiplication(
    "mul",
    NUMBER,
    np.multiply,
    "multiply",
    lambda t, _, x, y: mul(t, y),
    lambda t, _, x, y: mul(x, t),
    transposes=[lambda t, x, y: mul(t, known_factor(y)), lambda t, x, y: mul(known_factor(x), t)],
    linear="in_each",
)


def times(factor: float, x: Array) -> Array:
    return mul(constant(x, factor), x)


def plus(term: float, x: Array) -> Array:
    return add(constant(x, term), x)


def div(x: ArrayLike, y: ArrayLike) -> Array:
    """Elementwise `x / y`. Integers round towards zero, and a zero divisor gives all ones."""
    return div_p.apply(x, y)


def _divide(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    if dtypes.is_inexact(x.dtype):
        return np.divide(x, y)
    return np.where(y == 0, ~np.zeros((), x.dtype), (x - np.fmod(x, y)) // y)


def _lower_division(function: np.ufunc, x: Any, y: Any) -> Any:
    """A graph leaves the division of integers by zero undefined."""
    if dtypes.is_inexact(x.dtype):
        return function(x, y)
    by_zero = y == 0
    fallback = x if function is np.fmod else ~np.zeros((), x.dtype)
    return np.where(by_zero, fallback, function(x, np.where(by_zero, 1, y)))


class Division(Elementwise):
    exact = True
    # Libraries that invert a product bind its parameters here.
    optional = frozenset(Multiplication.defaults)

    def apply(self, x: ArrayLike, y: ArrayLike) -> Array:
        result = self.bind(x, y)
        checked.require_nonzero_divisor(self.name, x, y)
        return result

    def ufunc_for(self, dtype: DType) -> Any:
        return np.divide if self is div_p and dtypes.is_inexact(dtype) else None


div_p = Division(
    "div",
    NUMBER,
    _divide,
    functools.partial(_lower_division, np.divide),
    lambda t, _, x, y: div(t, y),
    lambda t, quotient, x, y: mul(t, div(neg(quotient), y)),
    transposes=[lambda t, x, y: div(t, known_factor(y)), None],
    linear="in_first",
)


def rem(x: ArrayLike, y: ArrayLike) -> Array:
    """The remainder of `div`, which has the sign of `x`. For integers, `rem(x, 0)` is `x`."""
    return rem_p.apply(x, y)


def _remainder(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.fmod(x, y) if dtypes.is_inexact(x.dtype) else np.where(y == 0, x, np.fmod(x, y))


rem_p = Division(
    "rem",
    REAL,
    _remainder,
    functools.partial(_lower_division, np.fmod),
    lambda t, *_: t,
    lambda t, rest, x, y: mul(t, ops.round(div(sub(rest, x), y))),
)


def _shares(beats: Callable[[Array, Array], Array]) -> list[Callable[..., Array]]:
    """An operand's tangent counts where it wins, and half of it in a tie.

    The result is not looked at, since compiled code may round an operand anew for each use.
    """

    def share(tangent: Array, result: Array, own: Array, other: Array) -> Array:
        half = ops.zero_unless(ops.eq(own, other), ops.full_like(result, 0.5))
        return mul(tangent, ops.select(beats(own, other), ops.full_like(result, 1), half))

    return [share, lambda t, result, x, y: share(t, result, y, x)]


def max(x: ArrayLike, y: ArrayLike) -> Array:
    """The elementwise maximum. NaN wins, and complex numbers are in lexicographic order."""
    return max_p.bind(x, y)


max_p = Elementwise("max", ANY, np.maximum, None, *_shares(lambda x, y: ops.gt(x, y)))


def min(x: ArrayLike, y: ArrayLike) -> Array:
    """The elementwise minimum. NaN wins, and complex numbers are in lexicographic order."""
    return min_p.bind(x, y)


min_p = Elementwise("min", ANY, np.minimum, None, *_shares(lambda x, y: ops.lt(x, y)))


def clamp(min: ArrayLike, x: ArrayLike, max: ArrayLike) -> Array:
    """`x`, raised to `min` and then lowered to `max`."""
    return clamp_p.bind(min, x, max)


def _where_all(tangent: Array, result: Array, *conditions: Array) -> Array:
    mask = ops.broadcast_to(functools.reduce(ops.bitwise_and, conditions), result.shape)
    return ops.zero_unless(mask, ops.broadcast_to(tangent, result.shape))


clamp_p = Elementwise(
    "clamp",
    ANY,
    lambda low, x, high: np.minimum(np.maximum(x, low), high),
    None,
    lambda t, y, low, x, high: _where_all(t, y, ops.gt(low, x), ops.lt(low, high)),
    lambda t, y, low, x, high: _where_all(t, y, ops.gt(x, low), ops.lt(x, high)),
    lambda t, y, low, x, high: _where_all(t, y, ops.lt(high, max(x, low))),
    exact=True,
)


def abs(x: ArrayLike) -> Array:
    """The elementwise magnitude, which is real also for complex numbers."""
    return abs_p.bind(x)


def _abs_partial(tangent: Array, result: Array, x: Array) -> Array:
    if dtypes.kind(x.dtype) == "c":
        return ops.real(mul(tangent, ops.conj(sign(x))))
    return ops.select(ops.ge(x, constant(x, 0)), tangent, neg(tangent))


abs_p = Elementwise("abs", "ifc", np.abs, "abs", _abs_partial, result_dtype=dtypes.to_real)


def sign(x: ArrayLike) -> Array:
    """-1, 0 or 1 for real numbers, with NaN and signed zeros kept, and `x / abs(x)` for complex."""
    x = as_array(x)
    return min(x, constant(x, 1)) if dtypes.kind(x.dtype) == "u" else sign_p.bind(x)


def _sign_partial(tangent: Array, result: Array, x: Array) -> Array | None:
    if dtypes.kind(x.dtype) != "c":
        return None
    size = abs(x)
    size = ops.select(ops.eq(size, constant(size, 0)), ops.full_like(size, np.inf), size)
    turn = div(ops.imag(mul(tangent, ops.conj(result))), size)
    return mul(result, ops.make_complex(constant(turn, 0), turn))


sign_p = Elementwise(
    "sign",
    "ifc",
    lambda x: np.where(x == 0, x, np.sign(x)),
    "sign",
    _sign_partial,
    exact=True,
)


def integer_pow(x: ArrayLike, y: int) -> Array:
    """Raises each element to a fixed integer power, by repeated multiplication."""
    power = int(y) if isinstance(y, float) and y % 1 == 0 else as_dim(y)
    return integer_pow_p.bind(x, y=power)


def square(x: ArrayLike) -> Array:
    """Elementwise `x * x`."""
    return square_p.bind(x)


class Square(Elementwise):
    exact = True

    def compiled_in(self, dtype: DType, **params: Any) -> DType:
        return dtypes.working(dtype)

    def expand(self, x: Array) -> Array:
        return integer_pow(x, 2)


square_p = Square("square", NUMBER, np.square, lambda x: x * x, lambda t, _, x: mul(t, times(2, x)))


def one_minus_square(x: ArrayLike) -> Array:
    """Elementwise `1 - x * x`, accurate near 1 and -1."""
    return one_minus_square_p.bind(x)


one_minus_square_p = Composed(
    "one_minus_square",
    NUMBER,
    lambda x: mul(add(constant(x, 1), x), sub(constant(x, 1), x)),
    lambda t, y, x: mul(t, mul(constant(x, -2), x)),
)


def reciprocal(x: ArrayLike) -> Array:
    """Elementwise `1 / x`."""
    return integer_pow(x, -1)


def _by_squaring(x: Any, exponent: int, multiply: Callable[[Any, Any], Any]) -> Any:
    result = x
    for digit in bin(exponent)[3:]:
        result = multiply(result, result)
        if digit == "1":
            result = multiply(result, x)
    return result


def _integer_pow(x: np.ndarray, *, y: int) -> np.ndarray:
    if y == 0:
        return np.ones_like(x)
    power = _by_squaring(x, builtins.abs(y), np.multiply)
    return power if y > 0 else 1 / power


def _integer_pow_partial(tangent: Array, result: Array, x: Array, *, y: int) -> Array | None:
    if y in (0, 1):
        return tangent if y else None
    return mul(tangent, mul(constant(x, y), x if y == 2 else integer_pow(x, y - 1)))


class IntegerPow(Elementwise):
    exact = True

    def infer(self, *types: ArrayType, **params: Any) -> ArrayType:
        if params["y"] < 0 and dtypes.kind(types[0].dtype) not in INEXACT:
            raise TypeError(f"Integers cannot be raised to negative powers, got {params['y']}.")
        return super().infer(*types)

    def compiled_in(self, dtype: DType, **params: Any) -> DType:
        return dtypes.working(dtype)

    def lower(self, out: Builder, result: ArrayType, *operands: Node, **params: Any) -> Node:
        if params["y"] == 0:
            return casting.cast(out, out.full(1, result.update(dtype=dtypes.int32)), result.dtype)
        return super().lower(out, result, *operands, **params)

    def is_worth_compiling(self, result: ArrayType, *types: ArrayType) -> bool:
        return not is_plain(result.dtype) and super().is_worth_compiling(result, *types)


integer_pow_p = IntegerPow("integer_pow", NUMBER, _integer_pow, None, _integer_pow_partial)
