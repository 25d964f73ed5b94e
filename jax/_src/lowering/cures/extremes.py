"""Keeps NaN in a maximum or minimum that is taken across devices.

The collectives of XLA's CPU plugin drop it, and so do NCCL's. So floats travel as integers that are
in the same order, with NaN as the one that wins.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jax._src import ops
from jax._src.core.primitive import Primitive
from jax._src.core.values import Array
from jax._src.stablehlo.builder import Value
from jax._src.types import dtypes


def _flip_negatives(bits: Array) -> Array:
    """Turns a sign and a magnitude into two's complement, or back."""
    flipped = ops.bitwise_xor(bits, ops.constant(bits, dtypes.highest(bits.dtype)))
    return ops.select(ops.lt(bits, ops.constant(bits, 0)), flipped, bits)


def _as_ordered_integers(x: Array, is_maximum: bool) -> Array:
    """The greatest and the least integer are both the bits of a NaN."""
    wide = ops.convert(x, dtypes.working(x.dtype))
    integer = dtypes.of_kind("i", dtypes.bits(wide.dtype))
    ordered = _flip_negatives(ops.bitcast_convert_type(wide, integer))
    winner = dtypes.highest(integer) if is_maximum else dtypes.lowest(integer)
    return ops.select(ops.ne(wide, wide), ops.full_like(ordered, winner), ordered)


def as_integers(primitive: Primitive, is_maximum: bool) -> Callable[..., Value]:
    """The cure of a primitive that takes the extremes of its floating operands."""

    def on_integers(x: Array, *others: Array, **params: Any) -> Array:
        operands = [
            _as_ordered_integers(y, is_maximum) if y.dtype == x.dtype else y for y in (x, *others)
        ]
        bits = _flip_negatives(primitive.bind(*operands, **params))
        return ops.convert_like(ops.bitcast_convert_type(bits, dtypes.working(x.dtype)), x)

    def cure(rule: Callable[..., Value], out: Any, x: Value, *others: Value, **params: Any) -> Any:
        if dtypes.kind(x.dtype) != "f" or x.type.size == 0:
            return rule(out, x, *others, **params)
        return out.write_instead(primitive, on_integers, x, *others, **params)

    return cure
