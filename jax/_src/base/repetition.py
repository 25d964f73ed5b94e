"""Calls of library functions that come again and again, outside `jit`.

Such a call need not run its Python each time. The current trace is asked whether it can `recall`
the results, and a transformation passes that question on, for the transformed function. At the
bottom, eager/repeated.py answers it from a recording. A recording gives the very bits that the
function does, so nothing but the time depends on how often a call was made.
"""

from __future__ import annotations

import contextvars
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from _javelin import native

Recalled = tuple[list[Any], Any]
"""The arrays that a function gives, and what else it has to say, which follows from types alone."""

FlatFunction = Callable[..., Recalled]

recording = contextvars.ContextVar("recording", default=False)
"""Whether a call is being recorded."""


class UnrepeatableError(Exception):
    """The function that is being recorded would not do the same on arrays."""


def refuse_recording() -> None:
    """For code that warns, or that treats tracers and arrays differently without raising."""
    if recording.get():
        raise UnrepeatableError


def call(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """`function(*args, **kwargs)`, for one that only applies primitives to its arguments."""
    trace = native.current_trace()
    if trace.recalls and (found := native.read_call(function, args, kwargs)):

        def flat(*arrays: Any) -> Recalled:
            remaining = iter(arrays)
            given = _with_arrays(args, remaining)
            keywords = {name: _with_arrays(x, remaining) for name, x in kwargs.items()}
            return _flattened(function(*given, **keywords))

        if recalled := trace.recall(found[0], flat, found[1]):
            results, structure = recalled
            return results[0] if structure is None else structure.unflatten(results)
    return function(*args, **kwargs)


def _with_arrays(value: Any, arrays: Iterator[Any]) -> Any:
    if type(value) in (tuple, list):
        return type(value)([_with_arrays(item, arrays) for item in value])
    return next(arrays) if isinstance(value, native.Array) else value


def _flattened(result: Any) -> Recalled:
    leaves: Sequence[Any]
    leaves, structure = native.flatten(result, None)
    if not leaves or not all(isinstance(leaf, native.Array) for leaf in leaves):
        raise UnrepeatableError
    return list(leaves), None if leaves[0] is result else structure
