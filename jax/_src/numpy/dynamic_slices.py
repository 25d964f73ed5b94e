"""`jax.ds`: a slice whose start may be traced."""

from __future__ import annotations

import dataclasses
from typing import Any

from jax._src.numpy.operands import static_integer
from jax._src.pytrees.tree_nodes import register_pytree_node

_ABSENT: Any = object()


@dataclasses.dataclass(frozen=True)
class Slice:
    """`size` positions, `stride` apart. As a pytree, its leaf is `start` if that is an array."""

    start: Any
    size: int
    stride: int = 1


def _flatten(part: Slice) -> tuple[list[Any], Any]:
    if isinstance(part.start, int):
        return [], dataclasses.astuple(part)
    return [part.start], (part.size, part.stride)


register_pytree_node(Slice, _flatten, lambda static, leaves: Slice(*leaves, *static))


def ds(start: Any, size: Any = _ABSENT, stride: int | None = None) -> Slice | slice:
    """An index for `size` elements from `start`, which unlike the start of a slice may be traced.

    `ds(size)` starts at zero, and `ds(None)` is the whole axis. Out of bounds, the elements are
    clipped, filled or dropped together.
    """
    if size is _ABSENT or size is None:
        if start is None:
            return slice(None, None, stride)
        start, size = 0, start
    size = static_integer(size, "The size of `jax.ds`")
    stride = 1 if stride is None else static_integer(stride, "The stride of `jax.ds`")
    if size < 0 or stride < 1:
        raise ValueError(
            f"ds needs a nonnegative size and a positive stride, got {size}, {stride}."
        )
    return Slice(0 if start is None else start, size, stride)
