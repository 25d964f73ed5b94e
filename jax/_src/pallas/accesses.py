"""Masked loads and stores, and atomic updates."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jax._src import ops
from jax._src.control.associative_scan import associative_scan
from jax._src.control.cond import cond
from jax._src.core.refs import Ref
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.numpy import manipulation
from jax._src.ops.parts import Line, Part, with_part
from jax._src.ops.ref_access import add_to_ref
from jax._src.refs.indices import Edge
from jax._src.refs.interface import fitted
from jax._src.refs.views import View, located
from jax._src.types import dtypes


def _flags(mask: ArrayLike, part: Part) -> Array:
    flags = as_array(mask, "A mask")
    if flags.dtype != dtypes.bool_:
        raise TypeError(f"A mask must have the dtype bool, got {flags.aval.str_short()}.")
    return manipulation.broadcast_to(flags, part.shape)


def _at(ref: Ref | View, index: Any, mask: ArrayLike | None, access: Callable[..., Any]) -> Any:
    """Calls `access(ref, part)`. With a mask, a window may reach over the ends of the ref."""
    if mask is None:
        return access(*located(ref, index))
    home, window = located(ref, index, Edge.BY_WINDOW)
    flags = _flags(mask, window)

    def as_window() -> Any:
        return access(home, window._replace(mask=flags))

    def by_elements() -> Any:
        return access(home, located(ref, index, Edge.BY_ELEMENT)[1].masked(flags))

    if window.mask is None:
        return as_window()
    # Only a window that lies within the ref can be moved as one piece of memory, which is quicker.
    return by_elements() if window.mask.shape else cond(window.mask, as_window, by_elements)


def _loaded(ref: Ref, part: Part, other: ArrayLike) -> Array:
    value = ops.read_ref(ref, part)
    if part.mask is None:
        return value
    filler = manipulation.broadcast_to(ops.convert(other, value.dtype), part.shape)
    return ops.select(ops.broadcast_to(part.mask, part.shape), value, filler)


def load(
    ref: Ref | View,
    *,
    mask: ArrayLike | None = None,
    other: ArrayLike | None = None,
    cache_modifier: Any = None,
    eviction_policy: Any = None,
    volatile: bool = False,
) -> Array:
    """`ref[...]` where `mask` holds, and `other`, by default zero, elsewhere.

    Elements that are masked out may lie outside the array. The other options have no effect.
    """
    if mask is None and other is not None:
        raise ValueError("load got `other` but no mask.")
    if mask is None:
        return ref[...]
    filler = False if other is None else other
    return _at(ref, ..., mask, lambda home, part: _loaded(home, part, filler))


def store(
    ref: Ref | View, val: ArrayLike, *, mask: ArrayLike | None = None, eviction_policy: Any = None
) -> None:
    """`ref[...] = val` where `mask` holds. Elements that are masked out may lie outside."""
    _at(ref, ..., mask, lambda home, part: ops.write_ref(home, fitted(val, home, part), part))


Combine = Callable[[Array, Array], Array]


def _atomic(name: str, combine: Combine, does: str) -> Callable[..., Array]:
    def update(ref: Ref, part: Part, value: Array) -> Array:
        old = ops.read_ref(ref, part)
        if not part.may_repeat:
            ops.write_ref(ref, combine(old, value), part)
            return old
        old, new, is_last = _in_turn(combine, part, ref, old, value)
        if combine is ops.add:  # This needs no sorting, which is pruned unless `old` is used.
            add_to_ref(ref, value, part)
        else:
            ops.write_ref(ref, new, part.masked(is_last))
        return old

    def atomic(
        x_ref_or_view: Ref | View, idx: Any, val: ArrayLike, *, mask: ArrayLike | None = None
    ) -> Array:
        def access(home: Ref, part: Part) -> Array:
            return update(home, part, fitted(val, home, part))

        return _at(x_ref_or_view, ... if idx is None else idx, mask, access)

    atomic.__name__ = atomic.__qualname__ = name
    atomic.__doc__ = f"""{does} where `mask` holds, and returns what was there.

    An element that `idx` selects several times is updated once for each, in row-major order.
    """
    return atomic


def _in_turn(combine: Combine, part: Part, ref: Ref, old: Array, value: Array) -> list[Array]:
    """What each update finds and leaves in its place, and whether it is the last one there."""
    places = part.offsets(ref.shape)
    if part.mask is not None:
        is_on = ops.broadcast_to(part.mask, part.shape)
        places = ops.select(is_on, places, ops.filled(places.aval, -1))
    columns = [ops.reshape(x, (old.size,)) for x in (places, old, value)]
    places, old, value, order = ops.sort([*columns, ops.iota(dtypes.default("i"), old.size)])

    def rolled(x: Array, amount: int) -> Array:
        return ops.concatenate([x[-amount:], x[:-amount]], 0)

    is_first = ops.bitwise_or(ops.ne(places, rolled(places, 1)), _is_at_start(old.size))

    def joined(left: tuple[Array, Array], right: tuple[Array, Array]) -> tuple[Array, Array]:
        return ops.bitwise_or(left[0], right[0]), ops.select(
            right[0], right[1], combine(left[1], right[1])
        )

    _, new = associative_scan(joined, (is_first, ops.select(is_first, combine(old, value), value)))
    found = [ops.select(is_first, old, rolled(new, 1)), new, rolled(is_first, -1)]
    unsorted = Part(old.shape, (Line(order),))
    return [ops.reshape(with_part(x, unsorted, x), part.shape) for x in found]


def _is_at_start(size: int) -> Array:
    positions = ops.iota(dtypes.default("i"), size)
    return ops.eq(positions, ops.constant(positions, 0))


atomic_add = _atomic("atomic_add", ops.add, "Adds `val` to `ref[idx]`")
atomic_max = _atomic("atomic_max", ops.max, "Raises `ref[idx]` to at least `val`")
atomic_min = _atomic("atomic_min", ops.min, "Lowers `ref[idx]` to at most `val`")
atomic_and = _atomic("atomic_and", ops.bitwise_and, "Does `ref[idx] &= val`")
atomic_or = _atomic("atomic_or", ops.bitwise_or, "Does `ref[idx] |= val`")
atomic_xor = _atomic("atomic_xor", ops.bitwise_xor, "Does `ref[idx] ^= val`")
atomic_xchg = _atomic("atomic_xchg", lambda _, new: new, "Sets `ref[idx]` to `val`")


def atomic_cas(ref: Ref | View, cmp: ArrayLike, val: ArrayLike) -> Array:
    """Sets the elements of `ref` that equal `cmp` to `val`, and returns what was there."""
    home, part = located(ref, ...)
    old, expected, new = ops.read_ref(home, part), fitted(cmp, home, part), fitted(val, home, part)
    ops.write_ref(home, ops.select(ops.eq(old, expected), new, old), part)
    return old
