"""Progress bars for compiled loops."""

from __future__ import annotations

import dataclasses
import itertools
import time
from collections.abc import Callable, Iterable
from typing import Any

from jax._src import ops
from jax._src.control.reversal import Loop, State, count
from jax._src.core.primitive import Primitive
from jax._src.core.values import Array
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.types.array_type import ArrayType

_SECONDS_BETWEEN_UPDATES = 0.25

# The first steps may be much quicker than later ones, so the stretches grow only this fast.
_MOST_GROWTH = 16


def bar(items: Iterable[Any] | None = None, total: int | None = None) -> Any:
    """A tqdm bar that suits the terminal or notebook."""
    from tqdm.auto import tqdm  # Slow to import.

    return tqdm(items, total=total, miniters=1)


class _Meter:
    """The bar of one run of a loop."""

    def __init__(self, left: int, later: int) -> None:
        self._bar, self._left, self._time = bar(total=left + later), left, time.perf_counter()
        self._later = later

    def advance(self, left: int) -> int:
        """Shows that `left` steps are left, and says how many are to be at the next call."""
        done, now = self._left - left, time.perf_counter()
        pace = min(_SECONDS_BETWEEN_UPDATES / max(now - self._time, 1e-9), _MOST_GROWTH)
        self._left, self._time = left, now
        self._bar.update(done if left else done + self._later)
        if not left:
            self._bar.close()
        return max(left - max(int(done * pace), 1), 0)


_meters: dict[int, _Meter] = {}
_NEW, _CLOSED = 0, -1
_numbers = itertools.count(1)


@dataclasses.dataclass(frozen=True)
class Progress:
    """The parameter of a loop with a bar, and its callback. The bar counts `later` steps more."""

    later: int

    def __call__(self, *operands: Array) -> list[Array]:
        """Maps (the meter's number, steps left) to (its number, steps left at the next call)."""
        number, left = map(int, operands)
        if number == _NEW:
            number = next(_numbers)
            _meters[number] = _Meter(left, self.later)
        pause = (_meters[number] if left else _meters.pop(number)).advance(left)
        return [count(number if left else _CLOSED), count(pause)]


class ShowProgress(Primitive):
    """Calls a `Progress`. It is bound only while a loop is lowered, so nothing transforms it."""

    multiple_results = True

    def infer(self, *types: ArrayType, progress: Progress) -> list[ArrayType]:
        return [count(0).aval] * 2

    def lower(self, out: Builder, result: Any, *operands: Node, progress: Progress) -> list[Node]:
        return out.multi_op(
            "host_call", *operands, types=result, function=progress, has_effect=False
        )


show_progress_p = ShowProgress("show_progress")


def run_with_bar(
    loop: Loop, step: Callable[[State], State], state: State, progress: Progress
) -> State:
    """Steps until the first array, which counts the steps that are left, is zero in every lane.

    A callback in each step would cost more than a small step does. So an inner loop runs for as
    many steps as the last callback expects to take a quarter of a second. No result depends on it.
    """

    def left(state: State) -> Array:
        lanes = state[0]
        return ops.max(ops.reduce_max(lanes, range(lanes.ndim)), count(0)) if lanes.ndim else lanes

    # The program declares no effect, so only their results keep the callbacks in place.
    def stretch(carry: tuple[Array, Array, State]) -> tuple[Array, Array, State]:
        number, pause, state = carry
        state = loop(lambda state: ops.gt(left(state), pause), step, state)
        number, pause = show_progress_p.bind(number, left(state), progress=progress)
        return number, pause, state

    start = count(_NEW), left(state), state
    return loop(lambda carry: ops.ne(carry[0], count(_CLOSED)), stretch, start)[2]
