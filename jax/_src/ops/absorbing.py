"""Products and quotients in which a zero wins against NaN and infinity.

Their derivatives follow the ordinary rules. A `select` on the zero would drop its tangent.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.base import masks
from jax._src.core.values import Array
from jax._src.ops.arithmetic import div_p, mul_p
from jax._src.ops.families import INEXACT, Elementwise

Flags = tuple[bool, bool]


def mul(x: Array, y: Array, absorbing: Flags) -> Array:
    """`x * y`, which is zero wherever an operand that is marked as `absorbing` is."""
    return absorbing_mul_p.bind(x, y, absorbing=absorbing)


def div(x: Array, y: Array) -> Array:
    """`x / y`, which is zero wherever `x` is."""
    return absorbing_div_p.bind(x, y, absorbing=(True, False))


def _kernel(ufunc: np.ufunc) -> Callable[..., np.ndarray]:
    def absorb(x: np.ndarray, y: np.ndarray, *, absorbing: Flags) -> np.ndarray:
        result = np.asarray(ufunc(x, y))
        for operand, absorbs in zip((x, y), absorbing, strict=True):
            if absorbs:
                np.copyto(result, 0, where=operand == 0)
        return result

    return absorb


def _formula(ufunc: np.ufunc) -> Callable[..., Any]:
    def absorb(*operands: Any, absorbing: Flags) -> Any:
        result = ufunc(*operands)
        for operand in masks.where(absorbing, operands):
            result = np.where(operand == 0, 0, result)
        return result

    return absorb


class Absorbing(Elementwise):
    def transpose(self, cotangent: Array, *operands: Any, absorbing: Flags) -> Any:
        """The cotangent absorbs, and the other operand goes on doing so."""
        plain = mul_p if self is absorbing_mul_p else div_p
        is_first = not isinstance(operands[0], Array)
        linear, other = operands if is_first else operands[::-1]
        if not isinstance(other, Array) or (self is absorbing_div_p and not is_first):
            return plain.transpose(cotangent, *operands)  # It is not linear, which this reports.
        term = self.bind(cotangent, other, absorbing=(True, absorbing[is_first]))
        term = ops.unbroadcast(term, linear.aval.shape)
        return [term, None] if is_first else [None, term]


absorbing_mul_p = Absorbing(
    "absorbing_mul",
    INEXACT,
    _kernel(np.multiply),
    _formula(np.multiply),
    lambda t, _, x, y, absorbing: mul(t, y, absorbing),
    lambda t, _, x, y, absorbing: mul(x, t, absorbing),
    linear="in_each",
)

absorbing_div_p = Absorbing(
    "absorbing_div",
    INEXACT,
    _kernel(np.divide),
    _formula(np.divide),
    lambda t, _, x, y, absorbing: div(t, y),
    lambda t, quotient, x, y, absorbing: mul(div(quotient, y), ops.neg(t), (True, False)),
    linear="in_first",
)
