"""Numbers that carry a derivative through a formula, loops and all."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from jax._src.graph.formulas import Number

Real = Any
"""What a formula computes with: a NumPy array, a Python number, or a `Number`."""


def _base_term(t: Real, result: Real, x: Real, y: Real) -> Real:
    return t * y * np.power(np.where((x == 0) & (y == 0), 1.0, x), y - 1)


# For each operand, `term(tangent, result, *operands)`. Other functions are constant in pieces.
_TERMS: dict[Any, Sequence[Callable[..., Real]]] = {
    np.add: [lambda t, *_: t, lambda t, *_: t],
    np.subtract: [lambda t, *_: t, lambda t, *_: -t],
    np.multiply: [lambda t, _, x, y: t * y, lambda t, _, x, y: t * x],
    np.divide: [lambda t, _, x, y: t / y, lambda t, z, x, y: -z * (t / y)],
    np.negative: [lambda t, *_: -t],
    np.absolute: [lambda t, _, x: t * np.sign(x)],
    np.power: [_base_term, lambda t, z, x, y: t * z * np.log(np.where(x == 0, 1.0, x))],
    np.sqrt: [lambda t, z, x: 0.5 * t / z],
    np.exp: [lambda t, z, x: t * z],
    np.expm1: [lambda t, z, x: t * np.exp(x)],
    np.log: [lambda t, z, x: t / x],
    np.log1p: [lambda t, z, x: t / (1 + x)],
    np.sin: [lambda t, z, x: t * np.cos(x)],
    np.cos: [lambda t, z, x: -t * np.sin(x)],
    np.arctan2: [
        lambda t, _, y, x: t * x / (x * x + y * y),
        lambda t, _, y, x: -t * y / (x * x + y * y),
    ],
    np.real: [lambda t, *_: np.real(t)],
    np.imag: [lambda t, *_: np.imag(t)],
}
_STEPPED: set[Any] = {np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal}
_STEPPED |= {np.floor, np.rint, np.sign}


class Dual(Number):
    """A value and its derivative. Both may be duals of lower levels, for higher derivatives."""

    def __init__(self, level: int, value: Real, tangent: Real) -> None:
        self.level, self.value, self.tangent = level, value, tangent

    def apply(self, function: Any, operands: Sequence[Real]) -> Real:
        if function in _STEPPED:
            return function(*map(plain, operands))
        values = [value_at(self.level, x) for x in operands]
        result = function(*values)
        if function is np.where:
            tangents = [tangent_at(self.level, x) for x in operands[1:]]
            return Dual(self.level, result, np.where(values[0], *tangents))
        terms = [
            term(x.tangent, result, *values)
            for term, x in zip(_TERMS[function], operands, strict=True)
            if level_of(x) == self.level
        ]
        return Dual(self.level, result, sum(terms[1:], terms[0]))


def level_of(*numbers: Real) -> int:
    return max([getattr(x, "level", 0) for x in numbers])


def value_at(level: int, x: Real) -> Real:
    return x.value if level_of(x) == level else x


def tangent_at(level: int, x: Real) -> Real:
    """Constants have the derivative zero, except that NaN marks where there is none."""
    if level_of(x) == level:
        return x.tangent
    return math.nan if isinstance(x, float) and math.isnan(x) else 0.0


def plain(x: Real) -> Real:
    """`x` without its derivatives."""
    while isinstance(x, Dual):
        x = x.value
    return x


def components(level: int, x: Real) -> list[Real]:
    """The `2 ** level` plain numbers in `x`."""
    if level == 0:
        return [x]
    return components(level - 1, value_at(level, x)) + components(level - 1, tangent_at(level, x))


def assemble(level: int, parts: Iterator[Real]) -> Real:
    """The inverse of `components`."""
    if level == 0:
        return next(parts)
    return Dual(level, assemble(level - 1, parts), assemble(level - 1, parts))


def differentiate(function: Callable[..., Real], index: int) -> Callable[..., Real]:
    """The partial derivative of a function that closes over no dual."""

    def derivative(*operands: Real) -> Real:
        level = level_of(*operands) + 1
        moved = [Dual(level, x, 1.0) if i == index else x for i, x in enumerate(operands)]
        result = function(*moved)
        value, tangent = plain(result), tangent_at(level, result)
        if isinstance(value, Number):
            return tangent
        # The eager engine skips branches, so a NaN may have met no dual on its way.
        return np.where((value != value) & (tangent == 0), math.nan, tangent)

    return derivative
