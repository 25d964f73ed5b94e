"""Mutable arrays, as users see them."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

from jax._src import ops
from jax._src.api.jit import jit
from jax._src.base.extension import extends
from jax._src.core import refs
from jax._src.core.refs import Ref
from jax._src.core.staging import stage
from jax._src.core.trace import is_eager
from jax._src.core.values import Array, ArrayLike, as_array, typeof
from jax._src.numpy import index_shortcuts, manipulation, methods  # noqa: F401  For `__len__`.
from jax._src.numpy.operands import checked
from jax._src.ops.conversion import convert_implicitly
from jax._src.ops.parts import Part, as_start
from jax._src.ops.ref_access import add_to_ref, is_in_host_memory, own_value, swap_ref
from jax._src.refs.views import RefView, Reshaped, Transposed, View, is_padded, located
from jax._src.types import promotion, shapes
from jax._src.types.array_type import ShapeDtypeStruct

NO_GRAD = "no_grad_no_remat"
"""The kind of ref to which values are written without their derivatives."""

# To copy a smaller array costs less than to launch a program that changes it in place.
_FEWEST_UPDATED_BY_A_PROGRAM = 1 << 14


def new_ref(
    init_val: ArrayLike, *, memory_space: Any = None, kind: Any = None, pin: bool = False
) -> Ref:
    """Makes a mutable array, called a ref.

    Read it with `ref[index]`, and write it with `ref[index] = value`. It works under `jit`, `grad`
    and `vmap`, and in loops, but cannot be returned from those.

    Args:
      init_val: the array that it holds at first. Writes to the ref do not change that array.
      memory_space: names a memory of an accelerator, and has no effect.
      kind: with "no_grad_no_remat", derivatives do not pass through the ref, so a differentiated
        function may log to it.
      pin: has no effect either.

    Returns:
      A `jax.Ref` with the shape and dtype of `init_val`.

    Examples:
      >>> counts = jax.new_ref(jnp.zeros(3, int))
      >>> @jax.jit
      ... def record(i):
      ...     counts[i] += 1
      >>> record(1)
      >>> record(1)
      >>> counts[...]
      Array([0, 2, 0], dtype=int32)
    """
    value = as_array(init_val, "The initial value of a ref")
    value = ops.stop_gradient(value) if kind == NO_GRAD else value
    return refs.new_cell(ops.detached(ops.convert(value, value.dtype)), kind)


def empty_ref(ty: Any, memory_space: Any = None, pin: bool = False) -> Ref:
    """A ref with the shape and dtype of `ty`, whose contents are not specified."""
    return new_ref(ops.filled(typeof(ShapeDtypeStruct(ty.shape, ty.dtype)), 0))


def free_ref(ref: Ref) -> tuple[()]:
    """Gives up the memory of a ref, which cannot be used afterwards."""
    freeze(ref)
    return ()


def freeze(ref: Ref) -> Array:
    """The final value of a ref, which cannot be used afterwards."""
    if not isinstance(ref, Ref):
        raise TypeError(f"Expected a Ref, got {type(ref).__name__}.")
    if not refs.is_cell(ref):
        raise ValueError("A ref can be frozen only in the function that made it.")
    value = refs.load(ref)
    refs.store(ref, None)
    return value


def get(ref: Ref | View, idx: Any = None) -> Array:
    """`ref[idx]`, by default the whole array."""
    return _read(ref, ... if idx is None else idx)


def set(ref: Ref | View, idx: Any, value: ArrayLike) -> None:
    """`ref[idx] = value`."""
    _write(ref, ... if idx is None else idx, value)


def swap(ref: Ref | View, idx: Any, value: ArrayLike) -> Array:
    """Sets `ref[idx]` to `value`, and returns what was there."""
    if is_eager() or is_padded(ref):
        old = get(ref, idx)
        set(ref, idx, value)
        return old
    home, part = located(ref, ... if idx is None else idx)
    return swap_ref(home, fitted(value, home, part), part)


def addupdate(ref: Ref | View, idx: Any, x: ArrayLike) -> None:
    """Adds `x` to `ref[idx]`, once for each time that an element is selected."""
    index = ... if idx is None else idx
    if not _try_in_numpy(ref, index, x, adds=True):
        home, part = located(ref, index)
        _update(home, fitted(x, home, part), part, add_to_ref)


def _read(ref: Ref | View, index: Any) -> Array:
    if type(ref) is Ref:
        if index is ...:
            return ops.read_ref(ref)
        if refs.is_cell(ref) and (x := index_shortcuts.try_read(ref._value, index)) is not None:
            return x
    home, part = located(ref, index)
    value = ops.read_ref(home, part)
    if part.mask is None or not is_padded(ref):
        return value
    return ops.select(ops.broadcast_to(part.mask, part.shape), value, ops.filled(value.aval, 0))


def _write(ref: Ref | View, index: Any, value: ArrayLike) -> None:
    if not _try_in_numpy(ref, index, value):
        home, part = located(ref, index)
        _update(home, fitted(value, home, part), part, ops.write_ref)


def _try_in_numpy(ref: Ref | View, index: Any, value: Any, adds: bool = False) -> bool:
    if type(ref) is not Ref or not refs.is_cell(ref) or not is_in_host_memory(refs.load(ref)):
        return False
    if index is ... and not adds:  # The ref can share the value's memory.
        return False
    return index_shortcuts.try_in_place(own_value(ref), index, _converted(value, ref), adds)


def _converted(value: Any, ref: Ref) -> Array:
    given = promotion.element_type(value := checked("A write to a ref", value))
    if given.dtype != ref.dtype and not (
        given.weak_type and promotion.result_type(ref.dtype, value) == ref.dtype
    ):
        raise ValueError(
            f"Cannot write a value of dtype {given.dtype} to {ref.aval}. Cast it first."
        )
    return convert_implicitly(value, ref.dtype, False)


def fitted(value: ArrayLike, ref: Ref, part: Part) -> Array:
    """`value` as an array that can be written to this part of `ref`."""
    x = _converted(value, ref)
    sources = [array.aval.manual_axes for array in (x, *part.arrays)]
    if varying := frozenset().union(*sources) - ref.aval.inner_aval.manual_axes:
        raise TypeError(
            f"A value that varies along {list(varying)} cannot be written to {ref.aval}, which "
            "does not. Make the ref from `lax.pcast(start, axis_name, to='varying')`."
        )
    x = ops.stop_gradient(x) if ref.aval.kind == NO_GRAD else x
    if x.shape == part.shape:
        return x
    if (extra := x.ndim - len(part.shape)) > 0 and x.shape[:extra] == (1,) * extra:
        x = ops.squeeze(x, range(extra))
    return manipulation.broadcast_to(x, part.shape)


def _update(ref: Ref, value: Array, part: Part, how: Any) -> None:
    if not is_eager() or ref.size < _FEWEST_UPDATED_BY_A_PROGRAM or part.shape == ref.shape:
        return how(ref, value, part)
    if not refs.is_cell(ref) or is_in_host_memory(refs.load(ref), value, *part.arrays):
        return how(ref, value, part)
    # With all starts as arguments, one program serves every position.
    part = part._replace(lines=tuple(x._replace(start=as_start(x.start)) for x in part.lines))
    return _update_in_place(
        ref, value, part.arrays, part.with_arrays([...] * len(part.arrays)), how
    )


@functools.partial(jit, static_argnums=(3, 4))
def _update_in_place(ref: Ref, value: Array, arrays: list[Array], part: Part, how: Any) -> None:
    how(ref, value, part.with_arrays(arrays))


class _At:
    def __init__(self, ref: Ref | View) -> None:
        self._ref = ref

    def __getitem__(self, index: Any) -> RefView:
        return RefView(self._ref, index)


@extends(Ref, View)
class _Methods:
    at = property(_At, doc="`ref.at[index]` is a view of a part of the ref.")
    __len__ = Array.__len__

    def __getitem__(self: Any, index: Any) -> Array:
        return _read(self, index)

    def __setitem__(self: Any, index: Any, value: ArrayLike) -> None:
        _write(self, index, value)

    def __iter__(self: Any) -> Iterator[Array]:
        return iter(get(self))

    def get(self: Any, idx: Any = None) -> Array:
        """`self[idx]`."""
        return get(self, idx)

    def set(self: Any, value: ArrayLike, idx: Any = None) -> None:
        """`self[idx] = value`."""
        set(self, idx, value)

    def swap(self: Any, value: ArrayLike, idx: Any = None) -> Array:
        """Sets `self[idx]` to `value`, and returns what was there."""
        return swap(self, idx, value)

    def addupdate(self: Any, x: ArrayLike, idx: Any = ()) -> None:
        """Adds `x` to `self[idx]`."""
        addupdate(self, idx, x)

    def reshape(self: Any, *shape: Any) -> View:
        """A view of the same elements in another shape. One extent may be -1."""
        wanted = shape[0] if len(shape) == 1 else shape
        jaxpr = stage(lambda x: [manipulation.reshape(x, wanted)], [self.aval.inner_aval])
        return Reshaped(self, jaxpr.out_avals[0].shape)

    def transpose(self: Any, permutation: Any = None) -> View:
        """A view whose axes are those that `permutation` lists, by default in reverse."""
        order = range(self.ndim)[::-1] if permutation is None else permutation
        order = [shapes.as_axis(axis, self.ndim) for axis in order]
        if sorted(order) != list(range(self.ndim)):
            raise ValueError(f"{permutation} is no permutation of the axes of {self.aval}.")
        return Transposed(self, order)

    T = property(transpose, doc="A view with the axes in reverse.")
