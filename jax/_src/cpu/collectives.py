"""Collectives, as exchanges of memory between devices with ordinary work before and after."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from jax._src.cpu.values import Value, Values
from jax._src.types import shapes


class Exchange(NamedTuple):
    """The `attr` of an `exchange`. Each device gets a piece from each device in one list.

    Attributes:
      sources: the lists, one after another. From -1, a device gets zeros.
      choices: for each device, where its list starts, and which of their pieces it takes.
    """

    piece_bytes: int
    pieces: int
    sources: tuple[int, ...]
    choices: tuple[tuple[int, int], ...]


def _exchanged(values: Values, x: Value, shape: tuple[int, ...], how: Exchange) -> Value:
    call = values.pinned("exchange", [values.in_memory(x)], (), "bool", how)
    return values.pinned("result", (call,), (how.pieces, *shape), x.dtype, 0)


def _in_groups(values: Values, x: Value, groups: np.ndarray, is_split: bool) -> Value:
    count, places = groups.shape[1], np.argsort(groups.ravel()).tolist()
    choices = tuple([(place - place % count, place % count * is_split) for place in places])
    how = Exchange(
        x.nbytes // (count if is_split else 1), count, tuple(groups.ravel().tolist()), choices
    )
    return _exchanged(values, x, x.shape[is_split:], how)


def gathered(values: Values, x: Value, groups: np.ndarray) -> Value:
    """The arrays of all members of the device's group, stacked."""
    return _in_groups(values, x, groups, is_split=False)


def dealt(values: Values, x: Value, groups: np.ndarray, axis: int) -> Value:
    """The device's own share along `axis` of each member's array, stacked."""
    count, before, after = groups.shape[1], x.shape[:axis], x.shape[axis + 1 :]
    shares = values.reshape(x, (*before, count, x.shape[axis] // count, *after))
    shares = values.transpose(shares, (axis, *shapes.other_axes(len(shares.shape), (axis,))))
    return _in_groups(values, shares, groups, is_split=True)


def joined(values: Values, stack: Value, axis: int) -> Value:
    """The arrays of a stack, concatenated."""
    count, *shape = stack.shape
    order = (*range(1, axis + 1), 0, *range(axis + 1, len(stack.shape)))
    return values.reshape(
        values.transpose(stack, order), shapes.replaced(shape, axis, count * shape[axis])
    )


def permuted(values: Values, x: Value, pairs: np.ndarray, num_devices: int) -> Value:
    sources = np.full(num_devices, -1)
    sources[pairs[:, 1]] = pairs[:, 0]
    how = Exchange(
        x.nbytes, 1, tuple(sources.tolist()), tuple([(i, 0) for i in range(num_devices)])
    )
    return values.reshape(_exchanged(values, x, x.shape, how), x.shape)
