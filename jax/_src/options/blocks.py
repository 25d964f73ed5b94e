"""Settings that hold for a `with` block, or for each call of a decorated function."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


class Block:
    """Calls `begin`, and at the end `end` with what that gave.

    Unlike a context manager that is made of a generator, it may be kept and entered many times.
    """

    __slots__ = ("_begin", "_end", "_open")

    def __init__(self, begin: Callable[[], Any], end: Callable[[Any], Any]) -> None:
        self._begin, self._end = begin, end
        self._open: list[Any] = []

    def __enter__(self) -> None:
        self._open.append(self._begin())

    def __exit__(self, *exception: object) -> None:
        self._end(self._open.pop())

    def __call__(self, function: F) -> F:
        def inside(*args: Any, **kwargs: Any) -> Any:
            with Block(self._begin, self._end):  # Threads must not share `_open`.
                return function(*args, **kwargs)

        update_wrapper(inside, function)
        return cast(F, inside)


def update_wrapper(wrapper: Any, function: Callable[..., Any]) -> None:
    """Gives `wrapper` the name, docstring and annotations of a user's function.

    Unlike that of `functools`, it leaves out what is unfit. A proxy, or a module that was rebuilt
    from its leaves, may have anything as its `__name__`.
    """
    for name in functools.WRAPPER_ASSIGNMENTS:
        with contextlib.suppress(AttributeError, TypeError):
            value = getattr(function, name)
            if isinstance(value, str) or name not in ("__module__", "__name__", "__qualname__"):
                setattr(wrapper, name, value)
    wrapper.__wrapped__ = function
