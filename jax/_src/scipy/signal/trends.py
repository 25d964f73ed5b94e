"""Removing the trend from a signal."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.linalg import matrices
from jax._src.numpy import creation
from jax._src.types import dtypes, shapes


def detrend(
    data: ArrayLike,
    axis: int = -1,
    type: str = "linear",
    bp: int | Sequence[int] = 0,
    overwrite_data: bool | None = None,
) -> Array:
    """`data` less its mean along `axis` for the `type` "constant", or less its best line.

    "linear" fits a line of its own between each two of the breakpoints `bp`. `overwrite_data` has
    no effect.
    """
    matrices.check_choice("detrend", "type", type, ("linear", "constant"))
    (x,) = matrices.inexact("detrend", creation.asarray(data))
    axis = shapes.as_axis(axis, x.ndim)
    if type == "constant":
        return x - x.mean(axis, keepdims=True)
    edges = tuple(sorted({0, x.shape[axis], *shapes.integers(np.ravel(bp))}))
    if (edges[0], edges[-1]) != (0, x.shape[axis]):
        raise ValueError(f"detrend needs breakpoints from 0 to {x.shape[axis]}, got {bp}.")
    return _without_lines(x, axis=axis, edges=edges) if x.size else x


@composite
def _without_lines(x: Array, *, axis: int, edges: tuple[int, ...]) -> Array:
    wide, parts = dtypes.accumulator(x.dtype), []
    for start, stop in itertools.pairwise(edges):
        part = ops.convert(ops.slice_in_dim(x, start, stop, axis=axis), wide)
        part, size = part - part.mean(axis, keepdims=True), stop - start
        ramp = ops.broadcasted_iota(wide, shapes.replaced([1] * x.ndim, axis, size), axis)
        ramp = (ramp - (size - 1) / 2) / max((size**3 - size) / 12, 0.5) ** 0.5
        parts.append(part - ramp * (ramp * part).sum(axis, keepdims=True))
    return ops.convert(ops.concatenate(parts, axis), x.dtype)
