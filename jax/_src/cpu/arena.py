"""Lays out scratch buffers in one block of memory, so that those in use at once do not overlap."""

from __future__ import annotations

import bisect
import heapq
from collections.abc import Sequence

from jax._src.cpu.schedule import SCRATCH, Buffer

_ALIGNMENT = 64
# Arrays that are a multiple of a page apart compete for the same sets of the cache.
_PAGE, _SKEW = 4096, 192


def lay_out(buffers: Sequence[Buffer], slot: int = SCRATCH) -> int:
    """Gives each in `slot` the best gap that there is as its offset. Returns the block's size."""
    gaps: list[tuple[int, int]] = []  # Start and end, in order.
    in_use: list[tuple[int, int, int]] = []  # A heap of the last time, the start and the end.
    top = 0
    for buffer in sorted(
        [x for x in buffers if x.slot == slot], key=lambda x: (x.first, -x.nbytes)
    ):
        while in_use and in_use[0][0] < buffer.first:
            _free(gaps, *heapq.heappop(in_use)[1:])
        size = -(-buffer.nbytes // _ALIGNMENT) * _ALIGNMENT + _SKEW * (buffer.nbytes >= _PAGE)
        if size == 0:
            continue
        fitting = [
            (end - start, i)
            for i, (start, end) in enumerate(gaps[-64:], max(len(gaps) - 64, 0))
            if end - start >= size
        ]
        if fitting:
            i = min(fitting)[1]
            buffer.offset, end = gaps[i]
            gaps[i : i + 1] = [(buffer.offset + size, end)] * (buffer.offset + size < end)
        else:
            buffer.offset = gaps.pop()[0] if gaps and gaps[-1][1] == top else top
            top = buffer.offset + size
        heapq.heappush(in_use, (buffer.last, buffer.offset, buffer.offset + size))
    return top


def _free(gaps: list[tuple[int, int]], start: int, end: int) -> None:
    i = bisect.bisect(gaps, (start, end))
    if i < len(gaps) and gaps[i][0] == end:
        end = gaps.pop(i)[1]
    if i > 0 and gaps[i - 1][1] == start:
        i, start = i - 1, gaps.pop(i - 1)[0]
    gaps.insert(i, (start, end))
