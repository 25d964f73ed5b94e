"""Picking from, and merging, sequences by a tuple of booleans."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
Mask = tuple[bool, ...]


def where(mask: Iterable[bool], items: Iterable[T]) -> list[T]:
    return [item for keep, item in zip(mask, items, strict=True) if keep]


def where_not(mask: Iterable[bool], items: Iterable[T]) -> list[T]:
    return [item for drop, item in zip(mask, items, strict=True) if not drop]


def merge(mask: Iterable[bool], if_true: Iterable[Any], if_false: Iterable[Any]) -> list[Any]:
    """The inverse of `where` and `where_not`."""
    sources = iter(if_false), iter(if_true)
    return [next(sources[flag]) for flag in mask]


def spread(mask: Iterable[bool], items: Iterable[T]) -> list[T | None]:
    """Puts `items` where the mask is true, and None elsewhere."""
    return merge(mask, items, itertools.repeat(None))


def present(items: Iterable[Any]) -> Mask:
    return tuple([item is not None for item in items])


def drop_none(items: Iterable[T | None]) -> list[T]:
    return [item for item in items if item is not None]


def union(*masks: Sequence[bool]) -> Mask:
    return tuple(map(any, zip(*masks, strict=True)))


def least_fixed_point(start: Sequence[bool], step: Callable[[Mask], Sequence[bool]]) -> Mask:
    """The smallest mask that contains `start`, and to which `step` adds nothing."""
    mask = tuple(start)
    while (grown := union(mask, step(mask))) != mask:
        mask = grown
    return mask
