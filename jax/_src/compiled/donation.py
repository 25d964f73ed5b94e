"""Which result of a program takes the memory of which donated argument."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jax._src.base import source
from jax._src.types.array_type import ArrayType
from jax._src.types.memory import DEVICE
from jax._src.types.shardings import Sharding


def stored_types(types: Sequence[Any], shardings: Sequence[Sharding | None]) -> list[Any]:
    """The types of the leading values, as far as those say how they are stored."""

    def stored(aval: Any, sharding: Sharding | None) -> Any:
        if not isinstance(aval, ArrayType) or not (aval.is_annotated or sharding):
            return aval
        aval = aval.annotated(sharding) if sharding else aval
        says_more = any(aval.spec_axes) or aval.unreduced or aval.memory_kind != DEVICE
        return aval if says_more else aval.annotated()

    return list(map(stored, types, shardings))


def match(donors: Sequence[int], inputs: Sequence[Any], outputs: Sequence[Any]) -> dict[int, int]:
    """Gives each donated input the first free output that is stored in the same way."""
    free: dict[Any, list[int]] = {}
    for position, aval in reversed(list(enumerate(outputs))):
        free.setdefault(aval.physical(), []).append(position)
    matches = {}
    for donor in donors:
        if candidates := free.get(inputs[donor].physical()):
            matches[donor] = candidates.pop()
    if unusable := [inputs[donor].str_short() for donor in donors if donor not in matches]:
        source.warn(
            f"Some donated buffers were not usable: {', '.join(unusable)}. A donated argument "
            "needs a result of the same shape and dtype."
        )
    return matches
