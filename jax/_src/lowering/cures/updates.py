"""Updates of part of an array, which XLA's CPU compiler makes in place."""

from __future__ import annotations

from collections.abc import Callable

from jax._src.lowering.cures import fusion
from jax._src.stablehlo.builder import Builder, Value


def read_before_writing(
    rule: Callable[..., Value], out: Builder, x: Value, update: Value, *starts: Value
) -> Value:
    """Stores the update first, if it may read the array that it changes.

    XLA computes the update in the loop that writes it. It sees the conflict in that only if both
    use the very same value, and misses it if one of them uses a reshape.
    """

    def may_share_memory(value: Value) -> bool:
        """Any array but an argument may turn out to be the same as another of its size."""
        return value.name == x.name if x.name in out.unshared else value.type.size == x.type.size

    if update.type.size > 1 and fusion.may_use(out, update, may_share_memory):
        update = out.stored(update)
    return rule(out, x, update, *starts)
