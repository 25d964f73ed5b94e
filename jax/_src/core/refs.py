"""Mutable references to arrays.

A ref belongs to the trace that was current when it was made. There it is just a cell: reading and
writing it are pure operations on the value that it holds, so no transformation needs rules for
state. Only a trace further in sees the ref itself, and records reads and writes as effects.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast

from _javelin import native
from _javelin.native import Array

from jax._src.base import source
from jax._src.types.array_type import RefType
from jax._src.types.dtypes import DType
from jax._src.types.shapes import Shape
from jax._src.types.shardings import Sharding

if TYPE_CHECKING:
    from jax._src.core.jaxpr import Var
    from jax._src.core.primitive import Batched
    from jax._src.core.trace import Trace

T = TypeVar("T")

numbers = itertools.count()
"""Refs are numbered in the order in which they are made."""


class Ref:
    """A mutable array. Read it with `ref[index]`, and write it with `ref[index] = value`."""

    # Native code reads and writes `_value`.
    __slots__ = (
        "__weakref__",
        "_is_lent",
        "_location",
        "_mapped",
        "_number",
        "_trace",
        "_value",
        "_var",
        "aval",
    )

    def __init__(
        self,
        trace: Trace,
        aval: RefType,
        *,
        value: Array | None = None,
        var: Var | None = None,
        mapped: Batched | None = None,
    ) -> None:
        """A cell has a `value`. The input of a function that is being staged has a `var`.

        Under `vmap`, a ref that stands for each row of a ref from outside has that as `mapped`.
        """
        self._trace, self.aval, self._value = trace, aval, value
        self._var, self._mapped, self._is_lent = var, mapped, False
        self._location, self._number = source.capture(), next(numbers)

    @property
    def shape(self) -> Shape:
        return self.aval.shape

    @property
    def dtype(self) -> DType:
        return self.aval.dtype

    @property
    def ndim(self) -> int:
        return self.aval.inner_aval.ndim

    @property
    def size(self) -> int:
        return self.aval.inner_aval.size

    @property
    def sharding(self) -> Sharding:
        is_concrete = isinstance(value := self._value, native.ArrayImpl)
        return cast(Any, value if is_concrete else self.aval.inner_aval).sharding

    @property
    def committed(self) -> bool:
        return getattr(self._value, "_placement", None) is not None and self._value.committed  # type: ignore[union-attr]

    def unsafe_buffer_pointer(self) -> int:
        return cast(Any, load(self)).unsafe_buffer_pointer()

    def __copy__(self) -> Ref:
        """Another name for the same ref."""
        return self

    def __deepcopy__(self, memo: Any) -> Ref:
        return new_cell(self[...], self.aval.kind)

    def __repr__(self) -> str:
        if isinstance(self._value, native.ArrayImpl):
            return "Ref" + repr(self._value).removeprefix("Array").replace("\n  ", "\n")
        return repr(self.aval)

    if TYPE_CHECKING:  # Installed with the methods of arrays.

        def __getitem__(self, index: Any) -> Array: ...
        def __setitem__(self, index: Any, value: Any) -> None: ...


class ViewBase:
    """Stands for elements of a ref, as `ref.at[index]` does. It is a pytree that holds the ref."""


def new_cell(value: Array, kind: Any = None) -> Ref:
    """A ref of the current trace. `value` must not be weakly typed."""
    return Ref(native.current_trace().owner_of_refs(), RefType(value.aval, None, kind), value=value)


def is_cell(operand: Any) -> bool:
    """Whether `operand` is a ref that holds its value in the current trace."""
    if type(operand) is not Ref or operand._var is not None or operand._mapped is not None:
        return False
    return native.current_trace().made(operand)


def load(cell: Ref) -> Array:
    require_at_hand(cell)
    if cell._value is None:
        raise ValueError("The ref was frozen or freed, and cannot be used afterwards.")
    return cell._value


_ONLY_ONE = (
    "A function received the same ref twice, as arguments or through its closure. Only one "
    "reference to a ref may be passed."
)


def require_distinct(operands: Iterable[Any]) -> None:
    """A function works on a copy of each ref, so one that it got twice would lose a write."""
    given = [id(x) for x in operands if type(x) is Ref]
    if len(set(given)) != len(given):
        raise ValueError(_ONLY_ONE)


def require_at_hand(ref: Ref) -> None:
    if ref._is_lent:
        raise ValueError(_ONLY_ONE)


def while_lent(lent: Sequence[Ref], function: Callable[..., T], *args: Any) -> T:
    """Calls a function that works on copies of these refs, and must not use them themselves."""
    require_distinct(lent)
    try:
        for ref in lent:
            ref._is_lent = True
        return function(*args)
    finally:
        for ref in lent:
            ref._is_lent = False


def store(cell: Ref, value: Array | None) -> None:
    cell._value = value


native.install_hooks(ref_class=Ref)
