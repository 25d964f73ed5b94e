"""Elementary functions that XLA's CPU compiler gets wrong at special arguments."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from jax._src.core.primitive import Primitive
from jax._src.lowering import elementary
from jax._src.lowering.cures import fusion
from jax._src.ops import casting, elements
from jax._src.ops.special.emitted import Emitted
from jax._src.stablehlo.builder import Builder, Value
from jax._src.types import dtypes

# XLA's float32 formula is constant from here on, where erf is within one rounding of 1.
_ERF_SATURATES = 3.83


def _number(out: Builder, x: Value) -> Any:
    return Emitted(out, casting.widen(out, x), dtypes.working(x.dtype))


def keep_known_nan(out: Builder, result: Value, x: Value) -> Value:
    """If LLVM finds that the operand of a float32 exponential is NaN, it writes no result."""

    def may_be_known_nan(value: Value) -> bool:
        if value.name in out.constants:
            return bool((out.constants[value.name] != out.constants[value.name]).any())
        # Constants pass through a call before any arithmetic on them.
        return out.definitions.get(value.name, ("",))[0] == "func.call"

    if x.dtype != dtypes.float32 or not fusion.may_use(out, x, may_be_known_nan):
        return result
    return elements.apply(out, "select", elements.is_nan(out, x), x, result)


def by_our_formula(primitive: Primitive) -> Callable[..., Value]:
    """The cure of a function that XLA computes with an error of up to 500 roundings."""

    def cure(rule: Callable[..., Value], out: Builder, x: Value) -> Value:
        if dtypes.kind(x.dtype) == "c":
            return rule(out, x)
        return elementary.lower(elementary.FORMULAS[primitive], out, x)

    return cure


def saturating_erf(rule: Callable[..., Value], out: Builder, x: Value) -> Value:
    """XLA's float32 formula ends a little below or above 1."""
    result = rule(out, x)
    if x.dtype == dtypes.float64:
        return result
    argument, value = _number(out, x), _number(out, result)
    is_saturated = (np.abs(argument) >= _ERF_SATURATES) | (np.abs(value) > 1)
    mended: Any = np.where(is_saturated, np.sign(argument), value)
    return casting.cast(out, mended.value, x.dtype)


def atan2_away_from_origin(rule: Callable[..., Value], out: Builder, y: Value, x: Value) -> Value:
    """Of zeros that it knows, XLA makes NaN. The infinity of `x`'s sign gives the same angle."""
    if dtypes.kind(x.dtype) == "c":
        return rule(out, y, x)
    height, width = (_number(out, out.broadcast(z, out.result_type.shape)) for z in (y, x))
    moved: Any = np.where((height == 0) & (width == 0), 1 / width, width)
    return rule(out, height.value, moved.value)
