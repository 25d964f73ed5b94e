"""Visiting the states of a loop from the last to the first, with room for only a few of them.

This is Griewank's binomial checkpointing. With `s` states in store, `C(s + r, s)` steps can be
reversed while none is computed more than `r` times.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from _javelin import native

from jax._src import ops
from jax._src.control.batched_while import most_of_lanes_p
from jax._src.core.values import Array, scalar
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType

Loop = Callable[..., Any]
"""`while_loop`, which is defined in terms of this module."""

State = list[Array]

CHECKPOINTS = 16

# Enough for every count that 64 bits hold.
_MOST_REPEATS = 100


def count(value: int) -> Array:
    return scalar(value, dtypes.int64)


def reverse_loop(
    loop: Loop,
    steps: Array,
    first: State,
    advance: Callable[[State], State],
    retreat: Callable[[State, State], State],
    adjoint: State,
    has_hazard: bool = False,
    **options: Any,
) -> State:
    """Runs `adjoint = retreat(state, adjoint)` for the state before each step, the last first.

    Under `vmap` all lanes follow the schedule of the longest. With one for each, every step would
    have to select between two copies of all checkpoints. `has_hazard` says that a step could hang
    or raise in a lane that has none left to take.
    """

    def unless_done(position: Array, step: Callable[[State], State], old: State) -> State:
        is_step = ops.lt(position, steps)
        if has_hazard:  # A loop of at most one step, since a loop protects its idle lanes.
            never = scalar(False, dtypes.bool_)
            return loop(lambda s: s[0], lambda s: (never, step(s[1])), (is_step, old))[1]
        return [ops.select(is_step, *pair) for pair in zip(step(old), old, strict=True)]

    def forward(item: tuple[Array, State]) -> tuple[Array, State]:
        position, state = item
        return _plus(position, 1), unless_done(position, advance, state)

    def backward(carry: Any) -> Any:
        end, top, store, adjoint = carry
        last = _plus(end, -1)

        def add_checkpoint(stack: tuple[Array, State]) -> tuple[Array, State]:
            top, store = stack
            position, *state = _load(store, top)
            target = ops.add(position, _stride(ops.sub(end, position), top))
            _, state = loop(lambda item: ops.lt(item[0], target), forward, (position, state))
            return _plus(top, 1), _save(store, _plus(top, 1), [target, *state])

        top, store = loop(
            lambda stack: ops.lt(_load(stack[1][:1], stack[0])[0], last),
            add_checkpoint,
            (top, store),
        )
        adjoint = unless_done(last, functools.partial(retreat, _load(store[1:], top)), adjoint)
        return last, _plus(top, -1), store, adjoint

    # The store is a stack of (position, state). The state to retreat over lies on the checkpoints.
    store = [ops.broadcast(x, [CHECKPOINTS + 1]) for x in [count(0), *first]]
    start = most_of_lanes_p.bind(steps), scalar(0, dtypes.int32), store, adjoint
    return loop(lambda carry: ops.gt(carry[0], count(0)), backward, start, **options)[3]


def _plus(x: Array, amount: int) -> Array:
    return ops.add(x, scalar(amount, x.dtype))


def _row(x: Array, index: Array) -> Array:
    return ops.dynamic_index_in_dim(x, index, keepdims=False, allow_negative_indices=False)


def _load(store: Sequence[Array], top: Array) -> State:
    return [_row(x, top) for x in store]


def _save(store: Sequence[Array], top: Array, values: Sequence[Array]) -> State:
    return [
        ops.dynamic_update_index_in_dim(stack, x, top, 0, allow_negative_indices=False)
        for stack, x in zip(store, values, strict=True)
    ]


@functools.cache
def _capacities() -> np.ndarray:
    """Row `top` has, for each `r`, how many steps the store from that place on can reverse."""
    highest = dtypes.highest(dtypes.int64)
    rows = [
        [min(math.comb(free + r, r), highest) for r in range(_MOST_REPEATS)]
        for free in range(CHECKPOINTS, -1, -1)
    ]
    return np.array(rows, np.int64)


def _stride(steps: Array, top: Array) -> Array:
    """How far to go from the checkpoint at `top`, `steps` before the end, to place the next."""
    table = native.copy_as(_capacities(), ArrayType(_capacities().shape, dtypes.int64))
    here, above = _row(table, top), _row(table, _plus(top, 1))
    too_few = ops.reduce_sum(ops.convert(ops.lt(here, steps), dtypes.int32), [0])
    repeats = _plus(too_few, -1)
    return ops.min(_row(here, repeats), ops.sub(steps, _row(above, repeats)))
