"""Eager slices and pads on an accelerator, whose offsets become an operand.

A loop over `x[i]`, or over its gradient, then compiles one program and not one for each `i`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from _javelin import native

from jax._src import ops
from jax._src.base import caches
from jax._src.compiled.programs import list_structure
from jax._src.core.primitive import Primitive
from jax._src.core.staging import stage
from jax._src.core.values import Array, ArrayImpl
from jax._src.devices.placements import Placements, placements_of
from jax._src.eager.replay import quickest_plan
from jax._src.ops.concatenate_pad import pad_p
from jax._src.ops.slicing import slice_p
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.shapes import Shape


def try_run(
    primitive: Primitive, operands: Sequence[ArrayImpl], params: dict[str, Any]
) -> ArrayImpl | None:
    """None for other operations, and where no offset can vary."""
    if primitive is not slice_p and primitive is not pad_p:
        return None
    x, placement = operands[0], operands[0]._placement
    if placement is None or placement.sharding._device_assignment[0].platform == "cpu":
        return None
    result = primitive.infer(*(operand.aval for operand in operands), **params)
    if primitive is slice_p:
        starts, steps = params["start_indices"], params["strides"] or (1,) * x.ndim
        function: Callable[..., Array] = _slice
        whole, part = x.shape, result.shape
    else:
        starts = tuple(low for low, _, _ in params["padding_config"])
        steps = tuple(between + 1 for _, _, between in params["padding_config"])
        function, whole, part = _pad, result.shape, x.shape
    spans = tuple(ops.dilated(size, step - 1) for size, step in zip(part, steps, strict=True))
    moving = [axis for axis, span in enumerate(spans) if span < whole[axis]]
    shard = placement.sharding.shard_shape(x.shape)
    if not moving or 0 in part or max(whole) >= 2**31 or any(shard[i] < x.shape[i] for i in moving):
        return None
    types = tuple(operand.aval for operand in operands)
    plan = _plan(function, types, whole, spans, steps, placements_of(operands))
    return plan.launch([*operands, _offsets(tuple(starts), placement)])[0]


@caches.memoize(1024)
def _offsets(starts: Shape, _placement: Any) -> ArrayImpl:
    """An array stays on the device where it was first used, so each placement has its own."""
    return native.copy_as(np.array(starts, np.int32), ArrayType((len(starts),), dtypes.int32))


@caches.memoize(1024)
def _plan(
    function: Callable[..., Array],
    types: tuple[ArrayType, ...],
    whole: Shape,
    spans: Shape,
    steps: Shape,
    placements: Placements,
) -> native.Plan:
    def run(*operands: Array) -> list[Array]:
        *arrays, offsets = operands
        columns = zip(ops.unstack(offsets), spans, whole, strict=True)
        starts = [x if span < extent else ops.constant(x, 0) for x, span, extent in columns]
        return [function(*arrays, starts, whole, spans, steps)]

    jaxpr = stage(run, [*types, ArrayType((len(whole),), dtypes.int32)])
    return quickest_plan(jaxpr, function.__name__[1:], list_structure(1), (*placements, None))


def _slice(x: Array, starts: list[Array], whole: Shape, spans: Shape, steps: Shape) -> Array:
    block = ops.dynamic_slice(x, starts, spans, allow_negative_indices=False)
    return ops.slice(block, [0] * x.ndim, spans, steps)


def _pad(
    x: Array, value: Array, starts: list[Array], whole: Shape, spans: Shape, steps: Shape
) -> Array:
    block = ops.pad(x, value, [(0, 0, step - 1) for step in steps])
    filled = ops.broadcast_in_dim(value, whole, ())
    return ops.dynamic_update_slice(filled, block, starts, allow_negative_indices=False)
