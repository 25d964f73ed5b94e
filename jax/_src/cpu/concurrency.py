"""Lets steps run side by side that do not depend on each other, and that each use one thread."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from jax._src.cpu.nests import all_stores
from jax._src.cpu.schedule import Branch, Buffer, Native, Repeat, Run

# A step must take longer than it takes to hand it to another thread.
_LEAST_SECONDS = 4e-6
# Their buffers are all in use at once.
_MOST_STEPS = 16


class Group(NamedTuple):
    """Steps that may run in any order, or at once."""

    steps: list[Run | Native]


def grouped(steps: Sequence[Any], serial_seconds: Callable[[Run | Native], float]) -> list[Any]:
    """The steps in their order, some of them as groups. Buffers must not be laid out yet.

    Args:
      serial_seconds: a guess at a step's time, or zero if it keeps all threads busy by itself.
    """
    result: list[Any] = []
    group: list[Run | Native] = []
    touched: set[Buffer] = set()
    written: set[Buffer] = set()
    for step in steps:
        is_long = isinstance(step, Run | Native) and serial_seconds(step) >= _LEAST_SECONDS
        uses, writes = _buffers_of(step) if is_long else (set(), set())
        if group and (
            not is_long or uses & written or writes & touched or len(group) == _MOST_STEPS
        ):
            result += _closed(group, touched)
            group, touched, written = [], set(), set()
        if is_long:
            group.append(step)
            touched |= uses
            written |= writes
        elif isinstance(step, Repeat):
            result.append(step._replace(body=grouped(step.body, serial_seconds)))
        elif isinstance(step, Branch):
            result.append(
                step._replace(branches=[grouped(x, serial_seconds) for x in step.branches])
            )
        else:
            result.append(step)
    return [*result, *_closed(group, touched)]


def _buffers_of(step: Run | Native) -> tuple[set[Buffer], set[Buffer]]:
    """All that it uses, and those of them that it writes."""
    if isinstance(step, Run):
        used, written = step.arrays, [step.arrays[x.array] for x in all_stores(step.nest)]
    else:
        read = [x for buffer, _, shift in step.operands for x in (buffer, shift) if x]
        used, written = read + step.results, step.results
    return {x.actual for x in used}, {x.actual for x in written}


def _closed(group: list[Run | Native], touched: set[Buffer]) -> Iterator[Any]:
    if len(group) < 2:
        yield from group
        return
    latest = max(buffer.first for buffer in touched)
    for buffer in touched:
        buffer.last = max(buffer.last, latest)
    yield Group(group)
