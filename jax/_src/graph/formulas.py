"""The notation of elementwise formulas, which is NumPy's.

A formula is a function of NumPy arrays. Given `Emitted` numbers, it adds nodes to a graph instead.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node, Region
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
    np.sinh: "sinh",
    np.cosh: "cosh",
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
    np.left_shift: "shift_left",
    np.right_shift: "shift_right_arithmetic",
    np.where: "select",
    np.absolute: "abs",
    np.real: "real",
    np.imag: "imag",
}
_COMPARISONS: dict[Any, str] = {
    np.equal: "EQ",
    np.not_equal: "NE",
    np.less: "LT",
    np.less_equal: "LE",
    np.greater: "GT",
    np.greater_equal: "GE",
}


def emit(out: Builder, formula: Callable[..., Any], *operands: Node, **params: Any) -> Node:
    """Adds the nodes of `formula(*operands, **params)`."""
    return formula(*[Emitted(out, x) for x in operands], **params).node


def combiner(out: Builder, formula: Callable[..., Any], dtype: DType) -> Region:
    """The region that applies a formula to two scalars."""
    return out.region([ArrayType((), dtype)] * 2, lambda x, y: [emit(out, formula, x, y)])


class Number(np.lib.mixins.NDArrayOperatorsMixin):
    """Something that stands in a formula in the place of a NumPy array.

    Of the operands of a NumPy function, the one with the highest `level` applies it.
    """

    level: tuple[int, ...] = ()

    def apply(self, function: Any, operands: Sequence[Any]) -> Any:
        raise NotImplementedError

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        return self.__array_function__(ufunc, (), operands, {})

    def __array_function__(self, function: Any, types: Any, operands: Any, options: Any) -> Any:
        highest = None
        for x in operands:
            if isinstance(x, Number) and (highest is None or x.level > highest.level):
                highest = x
        return (self if highest is None else highest).apply(function, operands)

    def __bool__(self) -> bool:
        raise TypeError("A formula cannot branch on a value. Use `np.where`.")


class Emitted(Number):
    """A node in a formula. `precision` is the real dtype of the constants that it meets."""

    def __init__(self, out: Builder, node: Node, precision: DType | None = None) -> None:
        self.out, self.node, self.dtype = out, node, node.type.dtype
        self.precision = dtypes.to_real(self.dtype) if precision is None else precision

    def apply(self, function: Any, operands: Sequence[Any]) -> Any:
        if function is np.power and isinstance(operands[1], int) and operands[1] == 2:
            return operands[0] * operands[0]
        if function is np.logaddexp:
            return _log_add_exp(*operands)
        if self.dtype.kind == "c" and function in _ON_COMPLEX_ORDER:
            return _in_complex_order(function, *operands)
        numbers = (x for x in operands if isinstance(x, Emitted) and x.dtype != dtypes.bool_)
        return next(numbers, self)._emit(function, operands)

    def _emit(self, function: Any, operands: Sequence[Any]) -> Emitted:
        nodes = list(map(self.embed, operands))
        shape = shapes.broadcast_shapes(*[x.shape for x in nodes])
        if any(dtypes.kind(x.dtype) == "c" for x in nodes):
            nodes = [self._as_complex(x) for x in nodes]
        nodes = [self.out.broadcast(x, shape) for x in nodes]
        if function in _COMPARISONS:
            return self.like(self.out.compare(_COMPARISONS[function], *nodes))
        name, dtype = _OPERATIONS[function], nodes[-1].dtype
        if name in ("abs", "real", "imag"):
            dtype = dtypes.to_real(dtype)
        elif function is np.right_shift and dtypes.kind(dtype) == "u":
            name = "shift_right_logical"
        return self.like(self.out.op(name, *nodes, type=ArrayType(shape, dtype)))

    def op(self, operation: str, *others: Emitted, **attributes: Any) -> Emitted:
        """An elementwise operation that NumPy has no function for."""
        operands = [x.node for x in (self, *others)]
        return self.like(self.out.op(operation, *operands, **attributes))

    def with_imag(self, imag: Emitted) -> Emitted:
        """The complex number that has this real part."""
        result = self.node.type.update(dtype=self._complex)
        return self.op("complex", imag, type=result)

    def like(self, node: Node) -> Emitted:
        return Emitted(self.out, node, self.precision)

    def embed(self, x: Any) -> Node:
        """The node of another such number, or of a constant."""
        if isinstance(x, Emitted):
            return x.node
        if isinstance(x, bool | np.bool_):
            return self.out.scalar(x, dtypes.bool_)
        with np.errstate(over="ignore"):
            return self.out.scalar(x, self._complex if np.iscomplexobj(x) else self.precision)

    def astype(self, dtype: DType) -> Emitted:
        return Emitted(self.out, self.out.convert(self.node, dtype))

    def view(self, dtype: DType) -> Emitted:
        result = self.node.type.update(dtype=dtype)
        return Emitted(self.out, self.out.op("bitcast_convert", self.node, type=result))

    def with_precision(self, precision: DType) -> Emitted:
        is_complex = dtypes.kind(self.dtype) == "c"
        return self.astype(np.result_type(precision, np.complex64) if is_complex else precision)

    def loop(self, body: Callable[..., list[Any]], state: list[Any], limit: int) -> list[Emitted]:
        """Repeats `active, *state = body(count, active, *state)`, where `active` starts as this.

        It stops when no element is active, or after `limit` rounds.
        """
        out, initial = self.out, list(map(self.embed, [self, *state]))
        shape = shapes.broadcast_shapes(*[x.shape for x in initial])

        def goes_on(count: Node, active: Node, *_: Node) -> list[Node]:
            return [(self.like(active)._any() & (self.like(count) <= limit)).node]

        def advance(*nodes: Node) -> list[Node]:
            count, *rest = map(self.like, nodes)
            moved = list(map(self.embed, body(count, *rest)))
            grown = shapes.broadcast_shapes(shape, *[x.shape for x in moved])
            return [(count + 1).node, *[out.broadcast(x, grown) for x in moved]]

        while True:  # The body may bring in arrays with more axes than the state has.
            carry = [self.embed(1), *[out.broadcast(x, shape) for x in initial]]
            types = [x.type for x in carry]
            step = out.region(types, advance)
            if step.results[1].shape == shape:
                regions = [out.region(types, goes_on), step]
                final = out.multi_op("while", *carry, types=types, regions=regions)
                return list(map(self.like, final[1:]))
            shape = step.results[1].shape

    def if_any(self, compute: Callable[[], list[Any]]) -> list[Emitted]:
        """What `compute` gives if some element of this is true. Otherwise zeros, at no cost."""
        out = self.out
        taken = out.region([], lambda: list(map(self.embed, compute())))
        types = [x.type for x in taken.results]
        skipped = out.region([], lambda: [out.full(0, each) for each in types])
        index = out.convert(self._any().node, dtypes.int32)
        return list(
            map(self.like, out.multi_op("case", index, types=types, regions=[skipped, taken]))
        )

    def _any(self) -> Emitted:
        if not self.node.shape:
            return self
        either = combiner(self.out, np.bitwise_or, dtypes.bool_)
        axes = tuple(range(len(self.node.shape)))
        return self.op("reduce", self.like(self.embed(False)), regions=[either], dimensions=axes)

    @property
    def _complex(self) -> DType:
        return np.result_type(self.precision, np.complex64)

    def _as_complex(self, x: Node) -> Node:
        return x if x.dtype == dtypes.bool_ else self.out.convert(x, self._complex)


_STRICT: dict[Any, Any] = {np.less_equal: np.less, np.greater_equal: np.greater}
_ON_COMPLEX_ORDER = {np.maximum, np.minimum, np.less, np.greater, *_STRICT}


def _in_complex_order(function: Any, x: Any, y: Any) -> Any:
    """As in NumPy, real parts decide first. NaN wins a maximum and a minimum."""
    if function in (np.maximum, np.minimum):
        return np.where((x >= y if function is np.maximum else x <= y) | (x != x), x, y)
    a, b, c, d = np.real(x), np.imag(x), np.real(y), np.imag(y)
    by_real_parts = _STRICT.get(function, function)(a, c) & ~((b != b) | (d != d))
    return np.where(a == c, function(b, d), by_real_parts)


def _log_add_exp(x: Any, y: Any) -> Any:
    high, low = np.maximum(x, y), np.minimum(x, y)
    gap = np.where(x == y, 0, low - high)  # Equal infinities have no difference.
    return high + np.log1p(np.exp(gap))
