"""Numbers that write StableHLO when NumPy's operators and functions are applied to them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jax._src.stablehlo.builder import Builder, Value
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.dtypes import DType

_OPERATIONS: dict[Any, str] = {
    np.add: "add",
    np.subtract: "subtract",
    np.multiply: "multiply",
    np.divide: "divide",
    np.negative: "negate",
    np.power: "power",
    np.fmod: "remainder",
    np.sqrt: "sqrt",
    np.exp: "exponential",
    np.expm1: "exponential_minus_one",
    np.log: "log",
    np.log1p: "log_plus_one",
    np.sin: "sine",
    np.cos: "cosine",
    np.arctan2: "atan2",
    np.floor: "floor",
    np.rint: "round_nearest_even",
    np.sign: "sign",
    np.maximum: "maximum",
    np.minimum: "minimum",
    np.bitwise_and: "and",
    np.bitwise_or: "or",
    np.bitwise_xor: "xor",
    np.invert: "not",
    np.right_shift: "shift_right_arithmetic",
}
_REAL_RESULTS: dict[Any, str] = {np.absolute: "abs", np.real: "real", np.imag: "imag"}
_COMPARISONS: dict[Any, str] = {
    np.equal: "EQ",
    np.not_equal: "NE",
    np.less: "LT",
    np.less_equal: "LE",
    np.greater: "GT",
    np.greater_equal: "GE",
}


class Number(np.lib.mixins.NDArrayOperatorsMixin):
    """Something that stands in a formula in the place of a NumPy array.

    Of the operands of a NumPy function, the one with the highest `level` applies it.
    """

    level = 0

    def apply(self, function: Any, operands: Sequence[Any]) -> Any:
        raise NotImplementedError

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        return self.__array_function__(ufunc, (), operands, {})

    def __array_function__(self, function: Any, types: Any, operands: Any, options: Any) -> Any:
        numbers = [x for x in operands if isinstance(x, Number)]
        return max(numbers, key=lambda x: x.level).apply(function, operands)

    def __bool__(self) -> bool:
        raise TypeError("A formula cannot branch on a value. Use `np.where`.")


def corrected_log1p(x: Any, log: Callable[[Any], Any] = np.log) -> Any:
    """XLA's own does not vectorize, and in float64 is off by hundreds of units near -0.4.

    This is the logarithm of the rounded `1 + x`, corrected by what the rounding lost.
    """
    rounded = x + 1
    # The maximum keeps XLA from cancelling the two ones.
    correction = (x - (np.maximum(rounded, 0) - 1)) / rounded
    value = log(rounded) + np.where(correction == correction, correction, 0)
    return np.where(rounded == 1, x, value)


class Emitted(Number):
    """A value in a program. `precision` is the real dtype of the constants that it meets."""

    def __init__(self, out: Builder, value: Value, precision: DType) -> None:
        self.out, self.value, self.precision = out, value, precision

    def apply(self, function: Any, operands: Sequence[Any]) -> Any:
        if function is np.power and isinstance(operands[1], int) and operands[1] == 2:
            return operands[0] * operands[0]
        if function is np.log1p and self.value.dtype == dtypes.float64:
            return corrected_log1p(*operands)
        return self._emit(function, operands)

    def _emit(self, function: Any, operands: Sequence[Any]) -> Emitted:
        values = list(map(self.embed, operands))
        shape = shapes.broadcast_shapes(*[x.shape for x in values])
        if any(dtypes.kind(x.dtype) == "c" for x in values):
            values = [self._as_complex(x) for x in values]
        values = [self.out.broadcast(x, shape) for x in values]
        if function in _COMPARISONS:
            return self.like(self.out.compare(_COMPARISONS[function], *values))
        if function in _REAL_RESULTS:
            name, dtype = _REAL_RESULTS[function], self.precision
        else:
            name = "select" if function is np.where else _OPERATIONS[function]
            dtype = values[-1].dtype
        return self.like(self.out.op(f"stablehlo.{name}", *values, type=ArrayType(shape, dtype)))

    def like(self, value: Value) -> Emitted:
        return Emitted(self.out, value, self.precision)

    def embed(self, x: Any) -> Value:
        """The value of another such number, or of a constant."""
        if isinstance(x, Emitted):
            return x.value
        if isinstance(x, bool | np.bool_):
            return self.out.scalar(x, dtypes.bool_)
        with np.errstate(over="ignore"):
            return self.out.scalar(x, self._complex if np.iscomplexobj(x) else self.precision)

    def with_precision(self, precision: DType) -> Emitted:
        moved = Emitted(self.out, self.value, precision)
        is_complex = dtypes.kind(self.value.dtype) == "c"
        return moved.like(self.out.convert(self.value, moved._complex if is_complex else precision))

    def loop(self, body: Callable[..., list[Any]], state: list[Any], limit: int) -> list[Emitted]:
        """Repeats `active, *state = body(count, active, *state)`, where `active` starts as this.

        It stops when no element is active, or after `limit` rounds.
        """
        out, shape = self.out, self.out.result_type.shape

        def carried(count: Any, arrays: Sequence[Any]) -> list[Value]:
            return [self.embed(count), *[out.broadcast(self.embed(x), shape) for x in arrays]]

        def goes_on(count: Value, active: Value, *_: Value) -> list[Value]:
            return [(self.like(active)._any() & (self.like(count) <= limit)).value]

        def advance(*values: Value) -> list[Value]:
            count, *rest = map(self.like, values)
            return carried(count + 1, body(count, *rest))

        initial = carried(1, [self, *state])
        types = [x.type for x in initial]
        regions = [out.region(types, goes_on), out.region(types, advance)]
        final = out.multi_op("stablehlo.while", *initial, types=types, regions=regions)
        return list(map(self.like, final[1:]))

    def _any(self) -> Emitted:
        if not self.value.shape:
            return self
        reduced = self.out.op(
            "stablehlo.reduce",
            self.value,
            self.embed(False),
            type=ArrayType((), dtypes.bool_),
            regions=[self.out.combiner("stablehlo.or", dtypes.bool_)],
            dimensions=tuple(range(len(self.value.shape))),
        )
        return self.like(reduced)

    @property
    def _complex(self) -> DType:
        return np.result_type(self.precision, np.complex64)

    def _as_complex(self, x: Value) -> Value:
        return x if x.dtype == dtypes.bool_ else self.out.convert(x, self._complex)
