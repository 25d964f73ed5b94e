"""What XLA's CPU compiler may compute in the same kernel as a value."""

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


def may_use(out: Builder, value: Value, is_sought: Callable[[Value], bool]) -> bool:
    """Whether the kernel that computes `value` could read or compute one that `is_sought`."""
    pending, seen = [value], set()
    while pending:
        value = pending.pop()
        if value.name in seen:
            continue
        seen.add(value.name)
        if is_sought(value) or len(seen) > _LONGEST_SEARCH:
            return True
        name, sources = out.definitions.get(value.name, ("", ()))
        if name not in _UNFUSED:
            pending += sources
    return False
