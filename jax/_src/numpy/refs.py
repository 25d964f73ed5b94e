"""Mutable arrays, as users see them."""

from __future__ import annotations

from typing import Any

from jax._src import ops
from jax._src.core import refs
from jax._src.core.refs import Ref
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.numpy import indexing
from jax._src.types import promotion


def new_ref(init_val: ArrayLike) -> Ref:
    """A mutable array that starts as `init_val`.

    It works under `jit`, `grad` and `vmap`, and in loops. It cannot be returned from those.

    >>> counts = jax.new_ref(jnp.zeros(3))
    >>> counts[1] += 2.0
    >>> counts[...]
    Array([0., 2., 0.], dtype=float32)
    """
    value = as_array(init_val, "The initial value of a ref")
    return refs.new_cell(ops.detached(ops.convert(value, value.dtype)))


def _checked(ref: Any) -> Ref:
    if not isinstance(ref, Ref):
        raise TypeError(f"Expected a Ref, got {type(ref).__name__}.")
    return ref


def get(ref: Ref, idx: Any = None) -> Array:
    """`ref[idx]`, by default the whole array."""
    return indexing.read(ops.read_ref(_checked(ref)), ... if idx is None else idx)


def _update(ref: Ref, index: Any, how: str, value: ArrayLike) -> Array:
    """Returns the whole array as it was before."""
    given = promotion.element_type(value)
    if given.dtype != _checked(ref).dtype and not (
        given.weak_type and promotion.result_type(ref.dtype, value) == ref.dtype
    ):
        raise ValueError(
            f"Cannot write a value of dtype {given.dtype} to {ref.aval}. Cast it first."
        )
    before = ops.read_ref(ref)
    ops.write_ref(ref, indexing.update(before, ... if index is None else index, how, value))
    return before


def set(ref: Ref, idx: Any, value: ArrayLike) -> None:
    """`ref[idx] = value`."""
    _update(ref, idx, "set", value)


def swap(ref: Ref, idx: Any, value: ArrayLike) -> Array:
    """Sets `ref[idx]` to `value`, and returns what was there."""
    return indexing.read(_update(ref, idx, "set", value), ... if idx is None else idx)


def addupdate(ref: Ref, idx: Any, x: ArrayLike) -> None:
    """Adds `x` to `ref[idx]`, once for each time that an element is selected."""
    _update(ref, idx, "add", x)


def freeze(ref: Ref) -> Array:
    """The final value of a ref, which cannot be used afterwards."""
    if not refs.is_cell(_checked(ref)):
        raise ValueError("A ref can be frozen only in the function that made it.")
    value = refs.load(ref)
    refs.store(ref, None)
    return value
