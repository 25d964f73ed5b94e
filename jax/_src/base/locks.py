"""Locks that no forked child finds held by a thread that it lacks."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


def held_across_forks() -> threading.RLock:
    """A lock for a module's state. A fork waits for it, and takes later ones before earlier."""
    lock = threading.RLock()
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
    )
    return lock


compiler = held_across_forks()
"""Held to load our compiler, and inside LLVM. A forked child must find neither half done."""


class cached_property(Generic[T]):  # noqa: N801
    """Like that of `functools`, which before Python 3.12 has one lock for all instances.

    If two threads compute the value at once, both get the one that was ready first.
    """

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        return vars(instance).setdefault(self._compute.__name__, self._compute(instance))
