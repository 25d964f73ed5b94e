"""Updates of part of an array, which XLA's CPU compiler makes in place."""

from __future__ import annotations

from collections.abc import Callable

from jax._src.stablehlo.builder import Builder, Value

# XLA fuses none of these with what uses their results.
_UNFUSED = {
    *("stablehlo.convolution", "stablehlo.custom_call", "stablehlo.dot_general", "stablehlo.while"),
    "mhlo.add_dependency",
}
# After this many values the search gives up, so that lowering takes linear time.
_LONGEST_SEARCH = 500


def read_before_writing(
    rule: Callable[..., Value], out: Builder, x: Value, update: Value, *starts: Value
) -> Value:
    """Stores the update first, if it may read the array that it changes.

    XLA computes the update in the loop that writes it. It sees the conflict in that only if both
    use the very same value, and misses it if one of them uses a reshape.
    """
    if update.type.size > 1 and _may_read(out, update, x):
        update = out.stored(update)
    return rule(out, x, update, *starts)


def _may_read(out: Builder, value: Value, x: Value) -> bool:
    """Whether a kernel that computes `value` could read the memory of `x`.

    An argument of the program or of a loop has its memory to itself. Any other array may turn out
    to share it with one of the same size.
    """
    is_argument = x.name in out.unshared
    pending, seen = [value], set()
    while pending:
        value = pending.pop()
        if value.name in seen:
            continue
        seen.add(value.name)
        name, operands = out.definitions.get(value.name, ("", ()))
        is_x = value.name == x.name if is_argument else value.type.size == x.type.size
        if is_x or len(seen) > _LONGEST_SEARCH:
            return True
        if name not in _UNFUSED:
            pending += operands
    return False
