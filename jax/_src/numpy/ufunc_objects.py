"""Elementwise functions as objects, whose methods apply them along axes and at indices."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from jax._src import ops
from jax._src.base.source import api_boundary, never_recalled
from jax._src.control.scan import scan
from jax._src.core.values import Array, ArrayLike
from jax._src.numpy import by_value, creation, indexing, manipulation, vectorizing
from jax._src.numpy.operands import checked, operand, refuse_out
from jax._src.numpy.reductions.common import (
    Axis,
    axes_of,
    kept,
    mask_for,
    merged_first,
    scalar_initial,
)
from jax._src.numpy.ufuncs.selection import choose
from jax._src.ops.conversion import convert_implicitly
from jax._src.options import config
from jax._src.types import dtypes
from jax._src.types.dtypes import DTypeLike

Method = Callable[..., Any] | None


class ufunc:  # noqa: N801
    """Applies a function of scalars elementwise, and has the methods of NumPy's ufuncs.

    `jnp.add`, `jnp.multiply` and `jnp.maximum` are such objects, among others, and `frompyfunc`
    makes new ones. The methods loop over the elements, unless a quicker function with the method's
    signature is given to the constructor. `call` likewise is `func` for whole arrays.

    Examples:
        >>> jnp.multiply.accumulate(jnp.array([1, 2, 3]))
        Array([1, 2, 6], dtype=int32)
    """

    def __init__(
        self,
        func: Callable[..., Any],
        /,
        nin: int,
        nout: int,
        *,
        name: str | None = None,
        nargs: int | None = None,
        identity: Any = None,
        call: Method = None,
        reduce: Method = None,
        accumulate: Method = None,
        at: Method = None,
        reduceat: Method = None,
    ) -> None:
        self.__name__ = name or getattr(func, "__name__", type(func).__name__)
        self.__doc__ = func.__doc__
        self.nin, self.nout = operator.index(nin), operator.index(nout)
        self.nargs, self.identity = self.nin if nargs is None else operator.index(nargs), identity
        self._func, self._call = func, call
        self._reduce, self._accumulate, self._at, self._reduceat = reduce, accumulate, at, reduceat

    def __repr__(self) -> str:
        return f"<jnp.ufunc {self.__name__!r}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ufunc) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> tuple[Any, ...]:
        methods = self._call, self._reduce, self._accumulate, self._at, self._reduceat
        return self._func, self.__name__, self.nin, self.nout, repr(self.identity), *methods

    @api_boundary
    @never_recalled
    def __call__(self, *args: ArrayLike, out: None = None, where: None = None) -> Any:
        if out is not None or where is not None:
            refuse_out(self.__name__, out)
            raise NotImplementedError(
                f"{self.__name__} takes no `where`. Use `jnp.where` on its result."
            )
        if len(args) != self.nin:
            raise TypeError(f"{self.__name__} takes {self.nin} arguments, got {len(args)}.")
        return self._apply(*args) if self._call is None else self._call(*args)

    def _apply(self, *args: Any) -> Any:
        if self._call is not None:
            return self._call(*args)
        return vectorizing.vectorize(self._func)(*[operand(self.__name__, x) for x in args])

    def _operand(self, method: str, a: ArrayLike, out: None = None) -> Array:
        """The first argument of a method that needs a function of two to one."""
        name = f"{self.__name__}.{method}"
        if (self.nin, self.nout) != (2, 1):
            raise ValueError(f"{name} is defined only for two arguments and one result.")
        refuse_out(name, out)
        return operand(name, a)

    def _elements(self, x: Array, dtype: DTypeLike | None) -> Array:
        """`x` in `dtype`, by default that which the function gives."""
        if dtype is not None:
            return ops.convert(x, dtypes.requested(dtype, self.__name__))
        empty = ops.full((0,), 0, x.dtype)
        return convert_implicitly(x, self._apply(empty, empty).dtype)

    def _step(self, total: Array, element: Array) -> Array:
        return ops.convert_like(self._apply(total, element), total)

    @api_boundary
    def reduce(
        self,
        a: ArrayLike,
        axis: Axis = 0,
        dtype: DTypeLike | None = None,
        out: None = None,
        keepdims: bool = False,
        initial: ArrayLike | None = None,
        where: ArrayLike | None = None,
    ) -> Array:
        """Combines the elements along an axis into one, by applying the function repeatedly.

        Args:
            a: the array to reduce.
            axis: the axis or axes to reduce, or None for all. Unlike in `sum`, the default is 0.
            dtype: the dtype that the elements are cast to, and that of the result.
            out: must be None, since arrays are immutable.
            keepdims: whether the reduced axes stay in the result, with length 1.
            initial: the scalar to begin with, by default the function's identity.
            where: a boolean mask of the elements to include. Without an identity, it needs
                `initial`.

        Returns:
            An array without the reduced axes.

        Examples:
            >>> jnp.bitwise_or.reduce(jnp.array([1, 4, 5]))
            Array(5, dtype=int32)
        """
        x = self._operand("reduce", a, out)
        if self._reduce is not None:
            return self._reduce(
                x, axis=axis, dtype=dtype, keepdims=keepdims, initial=initial, where=where
            )
        x, axes = self._elements(x, dtype), tuple(sorted(axes_of(x, axis)))
        rows = merged_first(x, axes)
        marks = None if where is None else merged_first(mask_for(x, where), axes)
        start = self.identity if initial is None else initial
        if start is not None:
            first = ops.full(rows.shape[1:], ops.convert(scalar_initial(start), x.dtype))
        elif where is not None or rows.shape[0] == 0:
            raise ValueError(
                f"{self.__name__} has no identity, so `where` and empty axes need an `initial` "
                "value."
            )
        else:
            first, rows = rows[0], rows[1:]
        return kept(self._fold(first, rows, marks), axes, keepdims)

    def _fold(self, first: Array, rows: Array, marks: Array | None) -> Array:
        def step(total: Array, item: tuple[Array, Array | None]) -> tuple[Array, None]:
            combined = self._step(total, item[0])
            return combined if item[1] is None else choose(item[1], combined, total), None

        return scan(step, first, (rows, marks))[0]

    @api_boundary
    def accumulate(
        self, a: ArrayLike, axis: int | None = 0, dtype: DTypeLike | None = None, out: None = None
    ) -> Array:
        """Combines the elements along an axis, and keeps each intermediate result.

        Args:
            a: the array to run along.
            axis: the axis to run along, or None for the flattened array.
            dtype: the dtype that the elements are cast to, and that of the result.
            out: must be None, since arrays are immutable.

        Returns:
            The reductions of the first element, of the first two, and so on.

        Examples:
            >>> jnp.maximum.accumulate(jnp.array([1, 3, 2, 5]))
            Array([1, 3, 3, 5], dtype=int32)
        """
        x, axis = manipulation.along_axis("accumulate", self._operand("accumulate", a, out), axis)
        if self._accumulate is not None:
            return self._accumulate(x, axis=axis, dtype=dtype)
        rows = ops.move_axis(self._elements(x, dtype), axis, 0)
        return ops.move_axis(rows if rows.shape[0] in (0, 1) else self._running(rows), 0, axis)

    def _running(self, rows: Array) -> Array:
        def step(total: Array, row: Array) -> tuple[Array, Array]:
            combined = self._step(total, row)
            return combined, combined

        return ops.concatenate([rows[:1], scan(step, rows[0], rows[1:])[1]], 0)

    @api_boundary
    def reduceat(
        self,
        a: ArrayLike,
        indices: Any,
        axis: int = 0,
        dtype: DTypeLike | None = None,
        out: None = None,
    ) -> Array:
        """Reduces the slices that reach from each index to the next, or to the end.

        Args:
            a: the array to reduce.
            indices: a vector with the start of each slice. Those out of bounds are clipped.
            axis: the axis to slice along.
            dtype: the dtype that the elements are cast to, and that of the result.
            out: must be None, since arrays are immutable.

        Returns:
            An array of length `len(indices)` along `axis`. A slice that would be empty gives the
            element at its start.

        Examples:
            >>> jnp.add.reduceat(jnp.array([1, 2, 10, 20, 30]), jnp.array([0, 2]))
            Array([ 3, 60], dtype=int32)
        """
        x, axis = manipulation.along_axis("reduceat", self._operand("reduceat", a, out), axis)
        if self._reduceat is not None:
            return self._reduceat(x, indices, axis=axis, dtype=dtype)
        starts = creation.asarray(indices)
        if starts.ndim != 1 or (starts.size and not dtypes.is_integer(starts.dtype)):
            raise ValueError(f"reduceat needs a vector of integers, got {starts.aval.str_short()}.")
        rows = ops.move_axis(self._elements(x, dtype), axis, 0)
        if starts.size == 0:
            return ops.move_axis(rows[:0], 0, axis)
        if rows.shape[0] == 0:
            raise IndexError("reduceat cannot index an axis that is empty.")
        starts = by_value.saturated(starts, dtypes.default("i")).clip(0, rows.shape[0])
        ends = ops.shifted(starts, -1, 0, rows.shape[0])
        lengths = ops.expand_dims(ends - starts, range(1, rows.ndim))
        with config.checked(False):  # What is read beyond the end of a slice is not used.
            return ops.move_axis(self._slices(rows, starts, lengths), 0, axis)

    def _slices(self, rows: Array, starts: Array, lengths: Array) -> Array:
        def step(total: Array, offset: Array) -> tuple[Array, None]:
            return choose(offset < lengths, self._step(total, rows[starts + offset]), total), None

        return scan(step, rows[starts], ops.iota(starts.dtype, rows.shape[0])[1:])[0]

    @api_boundary
    def at(
        self, a: ArrayLike, indices: Any, b: ArrayLike | None = None, /, *, inplace: bool = True
    ) -> Array:
        """Returns a copy of an array in which the function is applied at some indices.

        Args:
            a: the array to update.
            indices: any index. An element is updated as often as it is selected.
            b: the second operand, for a function of two arguments.
            inplace: must be given as False, since arrays are immutable.

        Returns:
            The updated array.

        Examples:
            >>> jnp.add.at(jnp.zeros(3), jnp.array([0, 0, 2]), 1.0, inplace=False)
            Array([2., 0., 1.], dtype=float32)
        """
        name = f"{self.__name__}.at"
        if inplace:
            raise NotImplementedError(
                f"{name} cannot work in place, since arrays are immutable. Write "
                f"`a = jnp.{name}(a, ..., inplace=False)`."
            )
        others = [] if b is None else [checked(name, b, 2)]
        if (self.nin, self.nout) != (1 + len(others), 1):
            raise ValueError(
                f"{name} needs `b` if and only if the function has two arguments, and one result."
            )
        x = operand(name, a)
        if self._at is not None:
            return self._at(x, indices, *others)
        numbered = ops.reshape(ops.iota(int, x.size), x.shape)
        places = indexing.read(numbered, indices, mode="fill", fill_value=x.size)
        items = [
            manipulation.broadcast_to(item, places.shape).ravel() for item in (places, *others)
        ]

        def step(flat: Array, item: list[Array]) -> tuple[Array, None]:
            new = ops.convert_like(self._apply(flat[item[0]], *item[1:]), flat)
            return flat.at[item[0]].set(new, mode="drop"), None

        return ops.reshape(scan(step, x.ravel(), items)[0], x.shape) if x.size else x

    @api_boundary
    def outer(self, A: ArrayLike, B: ArrayLike, /) -> Array:  # noqa: N803
        """Applies the function to each element of one array with each element of another.

        Args:
            A: the first operands.
            B: the second operands.

        Returns:
            An array of shape `A.shape + B.shape`.

        Examples:
            >>> jnp.subtract.outer(jnp.array([10, 20]), jnp.array([1, 2, 3]))
            Array([[ 9,  8,  7],
                   [19, 18, 17]], dtype=int32)
        """
        x, y = self._operand("outer", A), self._operand("outer", B)
        rank = x.ndim + y.ndim
        return self._apply(
            ops.expand_dims(x, range(x.ndim, rank)), ops.expand_dims(y, range(x.ndim))
        )


def frompyfunc(func: Callable[..., Any], /, nin: int, nout: int, *, identity: Any = None) -> ufunc:
    """Makes a `ufunc` from a function of scalars.

    Args:
        func: the function. Unlike in NumPy, it must be traceable, and its results are ordinary
            arrays.
        nin: the number of its arguments.
        nout: the number of its results.
        identity: what `reduce` begins with.

    Returns:
        A function that broadcasts, with methods such as `reduce`, `accumulate` and `outer`.

    Examples:
        >>> append_digit = jnp.frompyfunc(lambda total, digit: 10 * total + digit, 2, 1)
        >>> append_digit.reduce(jnp.array([4, 0, 7]))
        Array(407, dtype=int32)
    """
    return ufunc(func, nin, nout, identity=identity)
