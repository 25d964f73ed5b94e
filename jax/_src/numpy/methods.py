"""Installs the operators and methods of arrays, tracers and refs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from jax._src.base.extension import extends
from jax._src.base.source import api_boundary, may_be_recalled, never_recalled
from jax._src.core import foreign_types
from jax._src.core.refs import Ref
from jax._src.core.trace import Tracer, raise_not_concrete
from jax._src.core.values import Array, as_array
from jax._src.devices import shards
from jax._src.numpy import (
    array_api,
    bits,
    choosing,
    creation,
    index_shortcuts,
    indexing,
    manipulation,
    products,
    reductions,
    repeating,
    searching,
    sorting,
    ufuncs,
)
from jax._src.numpy.at import At
from jax._src.numpy.operands import HOST_TYPES
from jax._src.types import shapes

_ARITHMETIC = {
    "add": ufuncs.add,
    "sub": ufuncs.subtract,
    "mul": ufuncs.multiply,
    "truediv": ufuncs.true_divide,
    "floordiv": ufuncs.floor_divide,
    "mod": ufuncs.remainder,
    "divmod": ufuncs.divmod,
    "pow": ufuncs.power,
    "matmul": products.matmul,
    "and": ufuncs.bitwise_and,
    "or": ufuncs.bitwise_or,
    "xor": ufuncs.bitwise_xor,
    "lshift": ufuncs.left_shift,
    "rshift": ufuncs.right_shift,
}
_COMPARISONS = {
    "eq": ufuncs.equal,
    "ne": ufuncs.not_equal,
    "lt": ufuncs.less,
    "le": ufuncs.less_equal,
    "gt": ufuncs.greater,
    "ge": ufuncs.greater_equal,
}
_OPERAND_TYPES = (Array, Ref, *HOST_TYPES)


def _operator(function: Callable[..., Any], reflected: bool) -> Callable[[Array, Any], Any]:
    def method(self: Array, other: Any) -> Any:
        if isinstance(other, _OPERAND_TYPES) or hasattr(other, "__jax_array__"):
            return function(other, self) if reflected else function(self, other)
        if foreign_types.is_registered(other):
            return method(self, as_array(other))
        # Python would go on to repeat a list, or to compare identities.
        if type(other) in (list, tuple, set, dict):
            raise TypeError(
                f"unsupported operand type(s) for {function.__name__}: an array and a "
                f"{type(other).__name__}. Convert it with `jnp.array`."
            )
        return NotImplemented

    return api_boundary(method if may_be_recalled(function) else never_recalled(method))


for _name, _function in (_ARITHMETIC | _COMPARISONS).items():
    setattr(Array, f"__{_name}__", _operator(_function, reflected=False))
for _name, _function in _ARITHMETIC.items():
    setattr(Array, f"__r{_name}__", _operator(_function, reflected=True))


def _one_or_many(values: Sequence[Any]) -> Any:
    """Methods such as `reshape` take a sequence, or its items."""
    return values[0] if len(values) == 1 else values


def _attribute(function: Callable[[Array], Array], doc: str) -> property:
    return property(api_boundary(function), doc=doc)


def _needing_contents(name: str) -> Callable[..., Any]:
    def method(self: Tracer, *_: Any, **__: Any) -> Any:
        raise_not_concrete(self, f"`{name}`")

    return api_boundary(method)


for _name in ("tobytes", "devices", "delete", "is_deleted", "unsafe_buffer_pointer"):
    setattr(Tracer, _name, _needing_contents(_name))


@extends(Array)
class _ArrayMethods:
    __array_priority__ = 100  # NumPy's operators then leave the work to ours.
    __hash__: Any = None

    __neg__, __pos__, __abs__, __invert__ = (
        ufuncs.negative,
        ufuncs.positive,
        ufuncs.absolute,
        ufuncs.invert,
    )
    all, any, sum, prod = reductions.all, reductions.any, reductions.sum, reductions.prod
    max, min, argmax, argmin = reductions.max, reductions.min, reductions.argmax, reductions.argmin
    mean, var, std = reductions.mean, reductions.var, reductions.std
    cumsum, cumprod, ptp = reductions.cumsum, reductions.cumprod, reductions.ptp
    sort, argsort, take = sorting.sort, sorting.argsort, indexing.take
    clip, round, conj, conjugate = ufuncs.clip, ufuncs.round, ufuncs.conjugate, ufuncs.conjugate
    dot, trace, copy = products.dot, products.trace, creation.copy
    ravel, flatten, squeeze = manipulation.ravel, manipulation.ravel, manipulation.squeeze
    swapaxes, repeat, diagonal = manipulation.swapaxes, repeating.repeat, manipulation.diagonal

    argpartition, choose, view = sorting.argpartition, choosing.choose, bits.view
    nonzero, searchsorted, byteswap = searching.nonzero, searching.searchsorted, bits.byteswap
    __array_namespace__, __array_module__ = array_api.namespace_of, array_api.module_for

    flat = _attribute(manipulation.ravel, "The elements as a vector, row by row.")
    T = _attribute(manipulation.transpose, "The array with its axes in reverse order.")
    mT = _attribute(manipulation.matrix_transpose, "The array with its last two axes exchanged.")  # noqa: N815
    real = _attribute(ufuncs.real, "The real part of each element.")
    imag = _attribute(ufuncs.imag, "The imaginary part of each element, which is 0 for a real one.")
    at = property(At, doc=At.__doc__)

    @property
    def itemsize(self: Any) -> int:
        """The number of bytes in one element."""
        return self.dtype.itemsize

    @property
    def nbytes(self: Any) -> int:
        """The number of bytes in all elements together."""
        return self.size * self.dtype.itemsize

    def astype(self: Any, dtype: Any, copy: bool = False, device: Any = None) -> Array:
        """Casts the array to another dtype.

        A float that becomes an integer is rounded towards zero.

        Args:
            dtype: the new dtype.
            copy: whether the result must survive the deletion or donation of this array.
            device: the device or sharding to put the result on.

        Returns:
            An array of `dtype` in the same shape. It is never weakly typed.

        Examples:
            >>> jnp.array([True, False]).astype(jnp.float32)
            Array([1., 0.], dtype=float32)
        """
        return creation.astype(self, dtype, copy=copy, device=device)

    def reshape(self: Any, *shape: Any, order: str = "C", out_sharding: Any = None) -> Array:
        """Returns the same elements in a new shape.

        Args:
            *shape: the new lengths, as separate arguments or as one sequence. One may be -1, and is
                then inferred. Must be static under `jit`.
            order: "C" if the last index changes fastest, or "F" if the first does.
            out_sharding: how the result is sharded over a mesh with explicit axes.

        Returns:
            An array of that shape.

        Examples:
            >>> jnp.arange(6).reshape(2, -1)
            Array([[0, 1, 2],
                   [3, 4, 5]], dtype=int32)
        """
        return manipulation.reshape(self, _one_or_many(shape), order, out_sharding=out_sharding)

    def compress(
        self: Any,
        condition: Any,
        axis: int | None = None,
        *,
        out: None = None,
        size: int | None = None,
        fill_value: Any = 0,
    ) -> Array:
        """Keeps the parts along `axis` for which `condition` holds. See `jnp.compress`."""
        return choosing.compress(condition, self, axis, size=size, fill_value=fill_value, out=out)

    def transpose(self: Any, *axes: Any) -> Array:
        """Permutes the axes, by default into reverse order.

        Args:
            *axes: for each axis of the result, the axis of this array that it is, as separate
                arguments or as one sequence.

        Returns:
            An array with the same elements and its axes permuted.

        Examples:
            >>> jnp.zeros((2, 3, 4)).transpose(0, 2, 1).shape
            (2, 4, 3)
        """
        order = _one_or_many(axes) if axes else None
        return manipulation.transpose(self, None if order is None else shapes.as_shape(order))

    def __round__(self: Any, ndigits: int | None = None) -> Array:
        return (
            ufuncs.round(self, ndigits)
            if ndigits is not None
            else creation.astype(ufuncs.round(self), int)
        )

    @never_recalled
    def __len__(self: Any) -> int:
        if self.ndim == 0:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    @never_recalled
    def __iter__(self: Any) -> Iterator[Array]:
        if self.ndim == 0:
            raise TypeError("iteration over a 0-d array")
        if isinstance(self, Tracer):  # The gradient is then one concatenation.
            return iter(manipulation.unstack(self))
        whole, cut = self, self._placement and self.sharding
        if cut and cut.is_fully_addressable and not cut.is_fully_replicated:
            whole = shards.gather(self)  # As in JAX, its rows are then free to go to any device.
        return (indexing.read(whole, i) for i in range(self.shape[0]))

    def __contains__(self: Any, item: Any) -> bool:
        if manipulation.ndim(item):
            raise ValueError(
                f"`in` looks for a scalar, got shape {manipulation.shape(item)}. Use `jnp.isin`."
            )
        return bool(reductions.any(self == item))

    @never_recalled
    def __getitem__(self: Any, index: Any) -> Array:
        part = index_shortcuts.try_read(self, index)
        return indexing.read(self, index) if part is None else part

    def __setitem__(self: Any, index: Any, value: Any) -> None:
        raise TypeError(
            "An array is immutable, so `x[index] = value` cannot change it. Write "
            "`x = x.at[index].set(value)`, or use `jax.new_ref`."
        )
