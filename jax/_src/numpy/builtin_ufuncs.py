"""The functions of jax.numpy that are ufunc objects. Internal code calls those in `ufuncs`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.base.source import api_boundary, may_be_recalled
from jax._src.control.associative_scan import associative_scan
from jax._src.core.values import Array
from jax._src.eager.composite import composite
from jax._src.numpy import indexing, reductions, ufuncs
from jax._src.numpy.operands import widened
from jax._src.numpy.ufunc_objects import ufunc
from jax._src.numpy.ufuncs.selection import choose
from jax._src.types import dtypes
from jax._src.types.dimensions import is_symbolic_dim


class _Builtin(ufunc):
    def __init__(self, function: Callable[..., Array], nin: int = 2, **options: Any) -> None:
        call = api_boundary(function) if may_be_recalled(function) else function
        super().__init__(function, nin, 1, call=call, **options)
        self.__module__ = "jax.numpy"
        # Its function is ours, so its methods may be traced once, and recorded, as functions are.
        for name in ("_fold", "_running", "_slices"):
            setattr(self, name, composite(getattr(self, name)))
        for name in ("reduce", "accumulate", "reduceat", "outer"):
            setattr(self, name, api_boundary(getattr(ufunc, name).__wrapped__.__get__(self)))

    def __reduce__(self) -> str:
        return self.__name__


class _Associative(_Builtin):
    """Elements are combined in pairs, which takes few steps and keeps errors of rounding small."""

    def _fold(self, first: Array, rows: Array, marks: Array | None) -> Array:
        if is_symbolic_dim(rows.shape[0]):
            return super()._fold(first, rows, marks)
        wide = widened(rows if marks is None else choose(marks, rows, self.identity))
        while half := len(wide) // 2:
            pairs = self._step(wide[:half], wide[half : 2 * half])
            wide = ops.concatenate([pairs, wide[2 * half :]], 0) if len(wide) % 2 else pairs
        return ops.convert_like(self._step(widened(first), wide[0]), first) if len(wide) else first

    def _running(self, rows: Array) -> Array:
        if is_symbolic_dim(rows.shape[0]):
            return super()._running(rows)
        return ops.convert_like(associative_scan(self._step, widened(rows)), rows)

    def _slices(self, rows: Array, starts: Array, lengths: Array) -> Array:
        """After its first element, a slice is made of blocks whose lengths are powers of two."""
        if is_symbolic_dim(rows.shape[0]):
            return super()._slices(rows, starts, lengths)
        blocks, span = widened(rows), 1
        total, position, left = blocks[starts], starts + 1, ufuncs.maximum(lengths - 1, 0)
        while span < len(rows):
            total = choose(left & span != 0, self._step(total, blocks[position]), total)
            position += left.ravel() & span
            blocks, span = self._step(blocks[:-span], blocks[span:]), 2 * span
        return ops.convert_like(total, rows)


class _Subtract(_Builtin):
    """Narrow floats are subtracted in float32, so that a long difference does not stall."""

    def _fold(self, first: Array, rows: Array, marks: Array | None) -> Array:
        return ops.convert_like(super()._fold(widened(first), widened(rows), marks), first)

    def _running(self, rows: Array) -> Array:
        return ops.convert_like(super()._running(widened(rows)), rows)

    def _slices(self, rows: Array, starts: Array, lengths: Array) -> Array:
        return ops.convert_like(super()._slices(widened(rows), starts, lengths), rows)


class _Bitwise(_Associative):
    def __init__(
        self, function: Callable[..., Array], fold: Callable[..., Array], identity: int
    ) -> None:
        super().__init__(function, identity=identity)
        self._fold_axes = fold

    def _fold(self, first: Array, rows: Array, marks: Array | None) -> Array:
        rows = rows if marks is None else choose(marks, rows, self.identity)
        return self._step(first, self._fold_axes(rows, [0]))

    def _operand(self, method: str, a: Any, out: None = None) -> Array:
        x = super()._operand(method, a, out)
        if method == "reduce" and dtypes.is_inexact(x.dtype):
            raise ValueError(f"{self.__name__}.reduce needs integers or booleans, got {x.dtype}.")
        return x


class _LogAddExp(_Associative):
    def _running(self, rows: Array) -> Array:
        return super()._running(rows) if dtypes.kind(rows.dtype) == "c" else ops.cumlogsumexp(rows)


def _updating(how: str) -> Callable[..., Array]:
    def at(x: Array, indices: Any, values: Any) -> Array:
        if x.dtype == dtypes.bool_:
            return indexing.update(
                x, indices, {"add": "max", "multiply": "min"}.get(how, how), values
            )
        return indexing.update(x, indices, how, values)

    return at


def _in_dtype(function: Callable[..., Array]) -> Callable[..., Array]:
    """Gives `function` the argument `dtype`."""

    def method(x: Array, dtype: Any, **options: Any) -> Array:
        dtype = x.dtype if dtype is None else dtypes.requested(dtype, function.__name__)
        return function(ops.convert(x, dtype), **options)

    return method


def _on_truths(function: Callable[..., Array]) -> Callable[..., Array]:
    def method(x: Array, dtype: Any, **options: Any) -> Array:
        if dtype is not None and dtypes.as_dtype(dtype) != dtypes.bool_:
            raise ValueError(f"A logical reduction gives booleans, and cannot give {dtype}.")
        return function(x, dtype=bool, **options)

    return method


add = _Associative(
    ufuncs.add, identity=0, reduce=reductions.sum, accumulate=reductions.cumsum, at=_updating("add")
)
multiply = _Associative(
    ufuncs.multiply,
    identity=1,
    reduce=reductions.prod,
    accumulate=reductions.cumprod,
    at=_updating("multiply"),
)
maximum = _Associative(
    ufuncs.maximum,
    reduce=_in_dtype(reductions.max),
    accumulate=_in_dtype(ops.cummax),
    at=_updating("max"),
)
minimum = _Associative(
    ufuncs.minimum,
    reduce=_in_dtype(reductions.min),
    accumulate=_in_dtype(ops.cummin),
    at=_updating("min"),
)
logical_and = _Associative(ufuncs.logical_and, identity=True, reduce=_on_truths(reductions.prod))
logical_or = _Associative(ufuncs.logical_or, identity=False, reduce=_on_truths(reductions.sum))
logical_xor = _Associative(ufuncs.logical_xor, identity=False)
bitwise_and = _Bitwise(ufuncs.bitwise_and, ops.reduce_and, identity=-1)
bitwise_or = _Bitwise(ufuncs.bitwise_or, ops.reduce_or, identity=0)
bitwise_xor = _Bitwise(ufuncs.bitwise_xor, ops.reduce_xor, identity=0)
logaddexp = _LogAddExp(ufuncs.logaddexp, identity=-np.inf)
logaddexp2 = _Associative(ufuncs.logaddexp2, identity=-np.inf)
subtract = _Subtract(ufuncs.subtract, at=_updating("subtract"))
negative = _Builtin(ufuncs.negative, nin=1)
