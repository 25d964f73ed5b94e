"""Bounded caches, which `jax.clear_caches` empties together.

No entry keeps alive the objects that it is for. Those are its anchors: its owner, and whatever in
its key is equal only to itself. After each full garbage collection, the entries go whose anchors
nothing but caches can reach. jaxlib/python/reachability.h says how they are found.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import itertools
import operator
import sys
import weakref
from collections.abc import Callable, Hashable, Iterator
from typing import Any, Generic, Protocol, TypeVar, cast

from _javelin import native

from jax._src.options import config

F = TypeVar("F", bound=Callable[..., Any])
V = TypeVar("V")


class Clearable(Protocol):
    def cache_clear(self) -> None: ...


# Unlike a WeakSet, a set can be copied while other threads add to it.
_caches: set[weakref.ref[Clearable]] = set()


def register(cache: Clearable) -> None:
    _caches.add(weakref.ref(cache, _caches.discard))


def clear_caches() -> None:
    """Forgets all traced and compiled functions."""
    for reference in list(_caches):
        if (cache := reference()) is not None:
            cache.cache_clear()


def memoize(size: int) -> Callable[[F], F]:
    """Remembers the last `size` results, by positional arguments and the tracing context."""

    def decorate(function: F) -> F:
        table: RecentlyUsed[Any] = RecentlyUsed(size)
        register(table)

        @functools.wraps(function)
        def lookup(*args: Hashable) -> Any:
            key = (config.current().cache_key, args)
            if (result := table.get(key)) is None:
                table.put(key, result := function(*args))
            return result

        return cast(F, lookup)

    return decorate


class RecentlyUsed(Generic[V]):
    """A table that drops its least recently used entry. Threads may share it.

    An OrderedDict would not do: it breaks if another thread changes it while keys are compared.
    """

    def __init__(self, size: int) -> None:
        self._size, self._clock = size, itertools.count()
        # Each entry is [time of last use, key, value].
        self._entries: dict[Hashable, list[Any]] = {}

    def get(self, key: Hashable) -> V | None:
        if (entry := self._entries.get(key)) is None:
            return None
        entry[0] = next(self._clock)
        return entry[2]

    def put(self, key: Hashable, value: V) -> None:
        self._entries[key] = [next(self._clock), key, value]
        if (excess := len(self._entries) - self._size) > 0:
            # A few more go, so that the sorting is not done for each new entry.
            for old in self.keys()[: excess + self._size // 64]:
                self.discard(old)

    def keys(self) -> list[Hashable]:
        """From the least recently used on."""
        entries = sorted(self._entries.values(), key=operator.itemgetter(0))
        return [entry[1] for entry in entries]

    def discard(self, key: Hashable) -> None:
        self._entries.pop(key, None)

    def values(self) -> list[V]:
        return [entry[2] for entry in list(self._entries.values())]

    def entries(self) -> list[tuple[Hashable, object]]:
        """Each key, with the object that holds its value."""
        return [(entry[1], entry) for entry in list(self._entries.values())]

    def cache_clear(self) -> None:
        self._entries = {}  # `clear` can damage a dict in which another thread compares keys.


class PerObject(Generic[V]):
    """A `RecentlyUsed` table for each of some objects, which goes when its object does.

    Objects are told apart by identity, so they need not be hashable.
    """

    def __init__(self, objects: int, entries: int) -> None:
        self._entries = entries
        self._tables: RecentlyUsed[tuple[weakref.ref[Any], RecentlyUsed[V]]] = RecentlyUsed(objects)
        register(self)

    def table(self, owner: object) -> RecentlyUsed[V]:
        key = id(owner)
        if found := self._tables.get(key):
            return found[1]
        table: RecentlyUsed[V] = RecentlyUsed(self._entries)
        # An object without weak references gets a table that nobody keeps.
        with contextlib.suppress(TypeError):
            self._tables.put(key, (weakref.ref(owner, lambda _: self._tables.discard(key)), table))
        return table

    def tables(self) -> list[tuple[weakref.ref[Any], RecentlyUsed[V]]]:
        return self._tables.values()

    def forget(self, owner: object) -> None:
        self._tables.discard(id(owner))

    def cache_clear(self) -> None:
        self._tables.cache_clear()


_Entry = tuple[weakref.ref[Any] | None, Hashable, object]
"""The owner if there is one, the key, and the object that holds the value."""


def _all_entries() -> Iterator[tuple[weakref.ref[Any], _Entry]]:
    """Each with its table. A strong reference to a jitted function would count as a use of it."""
    for reference in list(_caches):
        cache = reference()
        if isinstance(cache, native.PlannedFunction):
            yield from ((reference, (reference, *entry)) for entry in cache._anchored_entries())
        elif isinstance(cache, RecentlyUsed):
            yield from ((reference, (None, *entry)) for entry in cache.entries())
        elif isinstance(cache, PerObject):
            for owner, table in cache.tables():
                yield from ((weakref.ref(table), (owner, *entry)) for entry in table.entries())


def _discard_unreachable_entries() -> bool:
    """Returns whether there were any."""
    if sys.is_finalizing():
        return False
    found = list(_all_entries())
    unreachable = native.unreachable_entries([entry for _, entry in found])
    for position in unreachable:
        reference, (_, key, _) = found[position]
        if isinstance(table := reference(), RecentlyUsed):
            table.discard(key)
        elif table is not None:
            table._discard(key)
    return bool(unreachable)


gc.callbacks.append(native.after_full_collections(_discard_unreachable_entries))
