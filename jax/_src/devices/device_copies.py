"""Cutting an array anew between the devices of one accelerator, without the host's memory."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from _javelin import native

from jax._src import ops
from jax._src.core.values import ArrayImpl
from jax._src.devices.backends import Device
from jax._src.devices.placements import placement_of
from jax._src.types.shapes import Shape
from jax._src.types.shardings import Index, SingleDeviceSharding

Box = tuple[range, ...]
"""The positions of a block along each axis."""


def box_of(index: Index, shape: Shape) -> Box:
    return tuple(range(extent)[part] for part, extent in zip(index, shape, strict=True))


def assemble(wanted: Box, device: Device, sources: Sequence[tuple[Box, ArrayImpl]]) -> ArrayImpl:
    """The block `wanted` on `device`, from blocks that form a grid. Some may be there twice."""
    pieces: dict[tuple[int, ...], Any] = {}
    for box, block in sorted(sources, key=lambda source: _device_of(source[1]) is not device):
        starts = tuple(max(a.start, b.start) for a, b in zip(box, wanted, strict=True))
        sizes = [min(a.stop, b.stop) - i for a, b, i in zip(box, wanted, starts, strict=True)]
        if starts not in pieces and all(size > 0 for size in sizes):
            first = [start - own.start for start, own in zip(starts, box, strict=True)]
            limits = [start + size for start, size in zip(first, sizes, strict=True)]
            pieces[starts] = _on(device, ops.slice(_on(_device_of(block), block), first, limits))
    for axis in reversed(range(len(wanted))):
        rows = itertools.groupby(sorted(pieces), lambda starts: starts[:axis])  # noqa: B023
        pieces = {start: ops.concatenate([pieces[i] for i in row], axis) for start, row in rows}
    return pieces[()]


def _device_of(block: ArrayImpl) -> Device:
    return block.sharding._device_assignment[0]


def _on(device: Device, block: Any) -> ArrayImpl:
    """Committed, so that operations on it stay there under any mesh."""
    return native.transfer(block, device.handle, placement_of(SingleDeviceSharding(device), True))
