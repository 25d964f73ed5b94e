"""What an equation does besides computing its results."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable


class Effect:
    """The base of all effects. An equation that has one is neither dropped nor recomputed."""


@dataclasses.dataclass(frozen=True)
class RefEffect(Effect):
    """An access to the ref at position `index`, among an equation's or a jaxpr's inputs."""

    index: int


class ReadEffect(RefEffect):
    """The one effect that may be dropped when nothing uses the result."""


class WriteEffect(RefEffect):
    """The ref's value changes."""


Effects = frozenset[Effect]
NO_EFFECTS: Effects = frozenset()


def reindexed(effects: Iterable[Effect], new_index: Callable[[int], int]) -> Effects:
    """The same effects, as seen by a caller that numbers the inputs differently."""
    return frozenset(
        type(effect)(new_index(effect.index)) if isinstance(effect, RefEffect) else effect
        for effect in effects
    )


def shifted(effects: Iterable[Effect], offset: int) -> Effects:
    return reindexed(effects, lambda index: index + offset)


def must_run(effects: Effects) -> bool:
    return any(not isinstance(effect, ReadEffect) for effect in effects)
