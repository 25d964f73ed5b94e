"""Traces, which interpret primitives, and tracers, the values that they hand out."""

from __future__ import annotations

import contextlib
import contextvars
import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, Self

from _javelin import native
from _javelin.native import Array, ArrayImpl

from jax._src.base import errors, source
from jax._src.base.repetition import FlatFunction, Recalled
from jax._src.types.array_type import ArrayType

if TYPE_CHECKING:
    from jax._src.core.primitive import Primitive
    from jax._src.core.refs import Ref

current_trace: Callable[[], Trace] = native.current_trace
swap_trace: Callable[[Trace], Trace] = native.swap_trace


class Trace:
    """An interpreter of primitives. `with trace:` makes it the one that `bind` calls.

    Each trace lies on top of the one that was current when it was made, and the chain ends at
    the root, which computes. A tracer is valid as long as its trace is in the current chain.
    """

    computes_on_arrays = False
    """Whether operations on concrete arrays reach the root as they are. Fast paths then apply."""

    eager_lanes: int | None = None
    """If operations reach the root, how many values the `vmap`s on the way make of each one."""

    recalls = False
    """Whether it is worth asking it to `recall`."""

    def __init__(self, parent: Trace | None = None) -> None:
        self.parent = parent or current_trace()

    def process(self, primitive: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Any:
        """Applies `primitive`. The parent is current meanwhile, so `bind` passes work on to it."""
        raise NotImplementedError

    def recall(self, key: Hashable, function: FlatFunction, operands: list[Any]) -> Recalled | None:
        """What `function(*operands)` gives, if a recording of it can tell. It binds nothing.

        Functions with equal keys must do the same for equal types. See base/repetition.py.
        """
        return None

    def made(self, value: Tracer | Ref) -> bool:
        return value._trace is self

    def owner_of_refs(self) -> Trace:
        """The trace that a ref belongs to if it is made under this one."""
        return self

    def interprets(self, value: Tracer | Ref) -> bool:
        """Whether `process` knows what `value` stands for."""
        return self.made(value)

    def describe(self) -> str:
        """What is being traced, for messages."""
        return "a transformation"

    def is_live(self, value: Tracer | Ref) -> bool:
        trace = self
        while not trace.interprets(value):
            if trace.parent is trace:
                return False
            trace = trace.parent
        return True

    def __enter__(self) -> Self:
        swap_trace(self)
        return self

    def __exit__(self, *exception: object) -> None:
        swap_trace(self.parent)
        if (ended := ended_traces.get()) is not None:
            ended.append(weakref.ref(self))


ended_traces: contextvars.ContextVar[list[weakref.ref[Trace]] | None] = contextvars.ContextVar(
    "ended_traces", default=None
)
"""Where traces sign off while leaks are looked for."""


def is_eager() -> bool:
    """Whether no transformation is active."""
    trace = current_trace()
    return trace.parent is trace


def root_trace() -> Trace:
    trace = current_trace()
    while trace.parent is not trace:
        trace = trace.parent
    return trace


@contextlib.contextmanager
def using(trace: Trace) -> Iterator[None]:
    """Makes `trace` current, wherever in the chain it lies."""
    previous = swap_trace(trace)
    try:
        yield
    finally:
        swap_trace(previous)


class Tracer(Array):
    """Stands for an array while a function is transformed."""

    __slots__ = ("__weakref__", "_trace", "aval")
    _trace: Trace
    aval: ArrayType

    def __init__(self, trace: Trace, aval: ArrayType) -> None:
        self._trace, self.aval = trace, aval

    def to_concrete_value(self) -> ArrayImpl | None:
        """The array that this stands for, if there is exactly one."""
        return None

    def computed(self) -> ArrayImpl | None:
        """Like `to_concrete_value`, for a value that is worth running a program for."""
        return None

    def origin(self) -> str:
        """Sentences on where the value comes from, for messages."""
        return f"It is traced by {self._trace.describe()}."

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.aval})"

    def __bool__(self) -> bool:
        return bool(concrete(self, "A Python condition", errors.TracerBoolConversionError))

    def __index__(self) -> int:
        return concrete(self, "A Python integer", errors.TracerIntegerConversionError).__index__()

    def __int__(self) -> int:
        return int(concrete(self, "`int`"))

    def item(self, *index: Any) -> Any:
        return concrete(self, "`item`").item(*index)

    # These refuse even where a value is at hand, since the result would drop its derivative.

    def __float__(self) -> float:
        raise_not_concrete(self, "`float`")

    def __complex__(self) -> complex:
        raise_not_concrete(self, "`complex`")

    def tolist(self) -> Any:
        raise_not_concrete(self, "`tolist`")

    def __reduce__(self) -> NoReturn:
        raise_not_concrete(self, "Pickling")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        raise_not_concrete(self, "NumPy", errors.TracerArrayConversionError)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __format__(self, spec: str) -> str:
        return format(concrete(self, "A format specification"), spec) if spec else repr(self)


_CURES: dict[type, str] = {
    errors.TracerBoolConversionError: "Use `jnp.where`, `lax.cond` or `lax.while_loop` in place of "
    "Python's control flow, or make the value static with `static_argnums`.",
    errors.TracerArrayConversionError: "Use `jax.numpy` in place of NumPy. To index a NumPy array "
    "with a traced value, convert the array with `jnp.asarray` first.",
}
_GENERAL_CURE = (
    "Keep the computation in `jax.numpy`, or make the value static with `static_argnums`."
)


def concrete(value: Any, use: str, error: type[Exception] = errors.ConcretizationTypeError) -> Any:
    """`value` without its tracers, or an error which says that `use` needs a concrete value."""
    if not isinstance(value, Tracer):
        return value
    array = value.to_concrete_value()
    if array is None and (array := value.computed()) is None:
        raise_not_concrete(value, use, error)
    return array


def raise_not_concrete(
    tracer: Tracer, use: str, error: type[Exception] = errors.ConcretizationTypeError
) -> NoReturn:
    raise error(
        f"{use} needs a concrete value, but got a traced array of type {tracer.aval.str_short()}.\n"
        f"  {tracer.origin()}\n  {_CURES.get(error, _GENERAL_CURE)}"
    )


def origin_of(value: Tracer | Ref) -> str:
    if isinstance(value, Tracer):
        return value.origin()
    return f"It is a ref of {value._trace.describe()}, from {source.describe(value._location)}"


def raise_escaped(value: Tracer | Ref) -> NoReturn:
    raise errors.UnexpectedTracerError(
        f"Encountered an unexpected tracer: a value of type {value.aval.str_short()} escaped from "
        f"the transformation that made it.\n  {origin_of(value)}\n"
        "  Return it from the transformed function, instead of storing it in a global, an "
        "attribute or a closure."
    )
