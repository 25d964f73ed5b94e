"""The functions of Triton's kernels that mean the same on any device."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

from jax._src import ops
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.types import dtypes

T = TypeVar("T")


def dot(
    a: ArrayLike,
    b: ArrayLike,
    trans_a: bool = False,
    trans_b: bool = False,
    allow_tf32: bool | None = None,
    precision: Any = None,
) -> Array:
    """The product of two matrices, either of which may be transposed, in at least 32 bits."""
    x, y = as_array(a), as_array(b)
    if x.ndim != 2 or y.ndim != 2:
        raise ValueError(f"dot needs two matrices, got the shapes {x.shape} and {y.shape}.")
    if allow_tf32 is not None:
        if precision is not None:
            raise ValueError("dot takes allow_tf32 or precision, not both.")
        precision = ops.Precision.HIGH if allow_tf32 else ops.Precision.HIGHEST
    wide = dtypes.int32 if dtypes.is_integer(x.dtype) else dtypes.float32
    return ops.dot_general(
        x,
        y,
        (((int(not trans_a),), (int(trans_b),)), ((), ())),
        precision=precision,
        preferred_element_type=wide if dtypes.bits(x.dtype) < 32 else x.dtype,
    )


def approx_tanh(x: ArrayLike) -> Array:
    """`tanh`, as accurate as ever."""
    return ops.tanh(x)


def max_contiguous(x: T, values: int | Sequence[int]) -> T:
    """`x`, with a promise of how its values follow each other that only Triton uses."""
    return x


def debug_barrier() -> None:
    """Waits for a point's other threads. It has none."""
