"""Reading and writing a ref as a whole. Indexing is done on its value."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn

from jax._src import ops
from jax._src.base.masks import Mask
from jax._src.core import refs
from jax._src.core.effects import Effects, ReadEffect, WriteEffect
from jax._src.core.primitive import Primitive
from jax._src.core.refs import Ref
from jax._src.core.values import Array, ArrayImpl, snapshot_of
from jax._src.types.array_type import ArrayType, RefType


def read_ref(ref: Ref) -> Array:
    return get_p.bind(ref)


def write_ref(ref: Ref, value: Array) -> None:
    set_p.bind(ref, value)


def detached(value: Array) -> Array:
    """A ref shares no array object with the user, who may delete or donate it."""
    return snapshot_of(value) if isinstance(value, ArrayImpl) else value


class Get(Primitive):
    def infer(self, ref: RefType) -> ArrayType:
        return ref.inner_aval

    def effects(self, ref: RefType) -> Effects:
        return frozenset([ReadEffect(0)])

    def discharge(self, operands: Sequence[Ref], cells: Mask) -> Array:
        return detached(refs.load(operands[0]))


get_p = Get("get")


class Set(Primitive):
    """A transformation meets this only for a ref from outside it, which it cannot transform."""

    multiple_results = True

    def infer(self, ref: RefType, value: ArrayType) -> list[ArrayType]:
        if not ref.inner_aval.matches(value):
            raise ValueError(f"Cannot write {value.str_short()} to {ref}.")
        return []

    def effects(self, ref: RefType, value: ArrayType) -> Effects:
        return frozenset([WriteEffect(0)])

    def discharge(self, operands: Sequence[Any], cells: Mask) -> list[Array]:
        ref, value = operands
        self.infer(ref.aval, value.aval)
        refs.load(ref)
        refs.store(ref, detached(ops.convert(value, ref.dtype)))
        return []

    def jvp(self, *_: Any) -> NoReturn:
        raise TypeError(
            "A differentiated value was written to a ref from outside the differentiated function, "
            "where its derivative would be lost. Make the ref inside the function, or write "
            "`jax.lax.stop_gradient(value)`."
        )

    def batch(self, *_: Any) -> NoReturn:
        raise ValueError(
            "A batched value was written to a ref from outside `vmap`, which has room for one. "
            "Pass the ref as a mapped argument, or make it inside the function."
        )


set_p = Set("set")
