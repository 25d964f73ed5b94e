"""Finding tracers that outlive their transformation."""

from __future__ import annotations

import contextlib
import functools
import gc
import weakref
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

from jax._src.base import errors
from jax._src.core.refs import Ref
from jax._src.core.trace import Trace, Tracer, ended_traces, origin_of
from jax._src.options import config

F = TypeVar("F", bound=Callable[..., Any])

_pardoned: weakref.WeakValueDictionary[int, Tracer | Ref] = weakref.WeakValueDictionary()


def checking_leaks() -> contextlib.AbstractContextManager[None]:
    """Inside this block, a transformation raises as it returns if one of its tracers is still held.

    It runs the garbage collector, so use it only to debug.
    """
    return config.check_tracer_leaks(True)


def pardon(values: Iterable[Tracer | Ref]) -> None:
    """Marks tracers that a custom derivative's rule keeps on purpose, and those that they wrap."""
    for value in values:
        _pardoned[id(value)] = value
        pardon(filter(_is_traced, gc.get_referents(value)))


def _is_traced(value: Any) -> bool:
    # `isinstance` would wake the proxies and lazy modules among arbitrary objects.
    return type(value) is Ref or Tracer in type(value).__mro__


def reports_leaks(transformation: F) -> F:
    """Checks the traces that ended in a call. It must come after the frames that used them."""

    @functools.wraps(transformation)
    def checked(*args: Any, **kwargs: Any) -> Any:
        if not config.current().check_tracer_leaks:
            return transformation(*args, **kwargs)
        return _call_and_report(transformation, args, kwargs)

    return cast(F, checked)


def _call_and_report(transformation: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Apart from the wrapper, since cloudpickle stores that one's globals, and no ContextVar."""
    ended: list[weakref.ref[Trace]] = []
    token = ended_traces.set(ended)
    try:
        result = transformation(*args, **kwargs)
    finally:
        ended_traces.reset(token)
    if any(trace() is not None for trace in ended):
        gc.collect()
        _report([trace for reference in ended if (trace := reference()) is not None])
    return result


def _report(traces: list[Trace]) -> None:
    leaked = [
        value
        for value in (gc.get_referrers(*traces) if traces else [])
        if _is_traced(value) and value._trace in traces and id(value) not in _pardoned
    ]
    if leaked:
        lines = "".join(f"  {value.aval.str_short()}: {origin_of(value)}\n" for value in leaked)
        raise errors.UnexpectedTracerError(
            f"Leaked trace of {leaked[0]._trace.describe()}. Leaked tracer(s):\n{lines}"
            "  Return values from the transformed function, instead of storing them in a global, "
            "an attribute or a closure."
        )
