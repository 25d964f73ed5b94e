"""Mutable arrays, as users see them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.base import locks, masks
from jax._src.base.extension import extends
from jax._src.core import refs
from jax._src.core.refs import Ref
from jax._src.core.staging import stage
from jax._src.core.values import Array, ArrayLike, as_array, typeof
from jax._src.numpy import indexing, methods  # noqa: F401  It gives arrays `__len__`.
from jax._src.pytrees import tree
from jax._src.pytrees.tree_nodes import register_pytree_node
from jax._src.types import promotion
from jax._src.types.array_type import RefType, ShapeDtypeStruct


def new_ref(
    init_val: ArrayLike, *, memory_space: Any = None, kind: Any = None, pin: bool = False
) -> Ref:
    """A mutable array that starts as `init_val`.

    It works under `jit`, `grad` and `vmap`, and in loops. It cannot be returned from those.
    The keyword arguments place a ref in the memories of accelerator kernels, and have no effect.

    >>> counts = jax.new_ref(jnp.zeros(3))
    >>> counts[1] += 2.0
    >>> counts[...]
    Array([0., 2., 0.], dtype=float32)
    """
    value = as_array(init_val, "The initial value of a ref")
    return refs.new_cell(ops.detached(ops.convert(value, value.dtype)))


def empty_ref(ty: Any, memory_space: Any = None, pin: bool = False) -> Ref:
    """A ref with the shape and dtype of `ty`, whose contents are not specified."""
    return new_ref(ops.filled(typeof(ShapeDtypeStruct(ty.shape, ty.dtype)), 0))


def free_ref(ref: Ref) -> tuple[()]:
    """Gives up the memory of a ref, which cannot be used afterwards."""
    freeze(ref)
    return ()


class RefView:
    """`ref.at[index]`: a part of a ref, which is read and written as a ref is."""

    def __init__(self, ref: Ref | RefView, index: Any) -> None:
        self.ref, self.index = ref, index

    @locks.cached_property
    def aval(self) -> RefType:
        return RefType(stage(lambda: [get(self)], []).out_avals[0])

    shape, dtype, ndim, size = Ref.shape, Ref.dtype, Ref.ndim, Ref.size

    def __getitem__(self, index: Any) -> Array:
        return get(self, (None,) if index is None else index)

    def __setitem__(self, index: Any, value: ArrayLike) -> None:
        set(self, index, value)

    def __len__(self) -> int:
        return self.aval.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return iter(get(self))

    def __repr__(self) -> str:
        return f"{self.ref!r}.at[{self.index!r}]"


def _flatten_view(view: RefView) -> tuple[list[Any], Any]:
    """Arrays in the index are traced. Its other items are static, and a slice is not hashable."""
    items, structure = tree.flatten(view.index)
    is_array = tuple(isinstance(item, Array | np.ndarray) for item in items)
    static = tuple(
        (x.start, x.stop, x.step) if isinstance(x, slice) else x
        for x in masks.where_not(is_array, items)
    )
    return [view.ref, *masks.where(is_array, items)], (structure, is_array, static)


def _unflatten_view(data: Any, children: Any) -> RefView:
    (structure, is_array, static), (ref, *arrays) = data, children
    others = [slice(*x) if isinstance(x, tuple) else x for x in static]
    return RefView(ref, structure.unflatten(masks.merge(is_array, arrays, others)))


register_pytree_node(RefView, _flatten_view, _unflatten_view)


class _At:
    def __init__(self, ref: Ref | RefView) -> None:
        self._ref = ref

    def __getitem__(self, index: Any) -> RefView:
        return RefView(self._ref, index)


@extends(Ref, RefView)
class _Methods:
    at = property(_At, doc="`ref.at[index]` is a view of a part of the ref.")

    def addupdate(self: Any, x: ArrayLike, idx: Any = ()) -> None:
        """Adds `x` to `self[idx]`."""
        addupdate(self, idx, x)


@extends(Ref)
class _Indexing:
    def __getitem__(self: Any, index: Any) -> Array:
        return indexing.read(ops.read_ref(self), index)

    def __setitem__(self: Any, index: Any, value: Any) -> None:
        set(self, index, value)

    __len__ = Array.__len__

    def __iter__(self: Any) -> Iterator[Array]:
        # Without this, Python would index until an IndexError, and indices are clipped.
        return iter(ops.read_ref(self))


def _checked(ref: Any) -> Ref:
    if not isinstance(ref, Ref):
        raise TypeError(f"Expected a Ref, got {type(ref).__name__}.")
    return ref


def _read(ref: Ref | RefView) -> Array:
    if isinstance(ref, RefView):
        return indexing.read(_read(ref.ref), ref.index)
    return ops.read_ref(_checked(ref))


def _write(ref: Ref | RefView, value: Array) -> None:
    if isinstance(ref, RefView):
        _write(ref.ref, indexing.update(_read(ref.ref), ref.index, "set", value))
    elif varying := value.aval.manual_axes - ref.aval.inner_aval.manual_axes:
        raise TypeError(
            f"A value that varies along {list(varying)} cannot be written to {ref.aval}, which "
            "does not. Make the ref from `lax.pcast(start, axis_name, to='varying')`."
        )
    else:
        ops.write_ref(ref, value)


def get(ref: Ref | RefView, idx: Any = None) -> Array:
    """`ref[idx]`, by default the whole array."""
    return indexing.read(_read(ref), ... if idx is None else idx)


def _update(ref: Ref | RefView, index: Any, how: str, value: ArrayLike) -> Array:
    """Returns the whole array as it was before."""
    before, given = _read(ref), promotion.element_type(value)
    if given.dtype != before.dtype and not (
        given.weak_type and promotion.result_type(before.dtype, value) == before.dtype
    ):
        raise ValueError(
            f"Cannot write a value of dtype {given.dtype} to {ref.aval}. Cast it first."
        )
    _write(ref, indexing.update(before, ... if index is None else index, how, value))
    return before


def set(ref: Ref | RefView, idx: Any, value: ArrayLike) -> None:
    """`ref[idx] = value`."""
    _update(ref, idx, "set", value)


def swap(ref: Ref | RefView, idx: Any, value: ArrayLike) -> Array:
    """Sets `ref[idx]` to `value`, and returns what was there."""
    return indexing.read(_update(ref, idx, "set", value), ... if idx is None else idx)


def addupdate(ref: Ref | RefView, idx: Any, x: ArrayLike) -> None:
    """Adds `x` to `ref[idx]`, once for each time that an element is selected."""
    _update(ref, idx, "add", x)


def freeze(ref: Ref) -> Array:
    """The final value of a ref, which cannot be used afterwards."""
    if not refs.is_cell(_checked(ref)):
        raise ValueError("A ref can be frozen only in the function that made it.")
    value = refs.load(ref)
    refs.store(ref, None)
    return value
