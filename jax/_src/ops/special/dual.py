"""Numbers that carry derivatives through a formula, loops and all."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from jax._src.graph.formulas import Number

Real = Any
"""What a formula computes with: a NumPy array, a Python number, or a `Number`."""

Level = tuple[int, ...]
"""The order to which a number is known in each nested variable. A plain number has none."""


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
_LINEAR: set[Any] = {np.add, np.subtract, np.negative, np.absolute, np.real, np.imag}
# The terms, as a function and the position of an operand, that are multiples of the result.
_PROPORTIONAL: set[Any] = {(np.exp, 0), (np.power, 1)}


class Dual(Number):
    """A value and its Taylor coefficients, of which there are `level[-1]`, and usually just one.

    All of them may be duals of lower levels, for derivatives by other variables.
    """

    def __init__(self, level: Level, value: Real, *terms: Real) -> None:
        self.level, self.value, self.terms = level, value, terms

    def apply(self, function: Any, operands: Sequence[Real]) -> Real:
        if function in _STEPPED:
            return function(*map(plain, operands))
        level = self.level
        moved = [i for i, x in enumerate(operands) if getattr(x, "level", ()) == level]
        values = list(operands)
        for i in moved:
            values[i] = operands[i].value
        result = function(*values)
        if function is np.where:
            pairs = zip(*[terms_at(level, x) for x in operands[1:]], strict=True)
            return Dual(level, result, *[np.where(values[0], *pair) for pair in pairs])
        if level[-1] > 1 and not _is_linear(function, moved):
            return _expanded(level, function, operands, moved, result)
        terms = [
            _total([_TERMS[function][i](operands[i].terms[k], result, *values) for i in moved])
            for k in range(level[-1])
        ]
        return Dual(level, result, *terms)


def _is_linear(function: Any, moved: Sequence[int]) -> bool:
    if function is np.multiply:
        return len(moved) == 1
    return 1 not in moved if function is np.divide else function in _LINEAR


def _expanded(
    level: Level, function: Any, operands: Sequence[Real], moved: Sequence[int], result: Real
) -> Dual:
    """A function of series, by the classical recurrences."""
    x, y = coefficients(level, operands[0]), coefficients(level, operands[-1])
    orders, z = range(1, level[-1] + 1), [result]
    if function is np.multiply:
        z += [_total([x[j] * y[k - j] for j in range(k + 1)]) for k in orders]
    elif function is np.divide:
        for k in orders:
            z.append((x[k] - _total([z[j] * y[k - j] for j in range(k)])) / y[0])
    elif function is np.sqrt:
        for k in orders:
            z.append(_total([x[k], *[-z[j] * z[k - j] for j in range(1, k)]]) / (2 * result))
    elif function is np.power and isinstance(operands[1], int) and operands[1] > 0:
        z += functools.reduce(operator.mul, [operands[0]] * operands[1]).terms
    else:  # It solves z' = a + b * z.
        shorter = [truncated(level, each) for each in operands]
        slopes = {i: _TERMS[function][i](slope(operands[i]), 1.0, *shorter) for i in moved}
        series = {i: coefficients(shortened(level), each) for i, each in slopes.items()}
        for k in orders:
            parts = []
            for i, c in series.items():
                is_proportional = (function, i) in _PROPORTIONAL
                parts += [z[j] * c[k - 1 - j] for j in range(k)] if is_proportional else [c[k - 1]]
            z.append(_total(parts) / k)
    return Dual(level, *z)


def _total(parts: Sequence[Real]) -> Real:
    return sum(parts[1:], parts[0])


def level_of(*numbers: Real) -> Level:
    if len(numbers) == 1:  # Eager derivatives ask this of each operand of each step.
        return getattr(numbers[0], "level", ())
    return max([getattr(x, "level", ()) for x in numbers])


def shortened(level: Level) -> Level:
    """The level with one term fewer, which may be none at all."""
    return (*level[:-1], level[-1] - 1)


def from_coefficients(level: Level, series: Sequence[Real]) -> Real:
    """The number that has these, of which the first is its value."""
    return Dual(level, *series) if level[-1] else series[0]


def coefficients(level: Level, x: Real) -> list[Real]:
    """The inverse of `from_coefficients`."""
    return [value_at(level, x), *terms_at(level, x)]


def value_at(level: Level, x: Real) -> Real:
    return x.value if level_of(x) == level else x


def terms_at(level: Level, x: Real) -> Sequence[Real]:
    """Constants have the derivative zero, except that NaN marks where there is none."""
    if level_of(x) == level:
        return x.terms
    return [math.nan if isinstance(x, float) and math.isnan(x) else 0.0] * level[-1]


def truncated(level: Level, x: Real) -> Real:
    """`x` without its last term, as far as its `slope` is known."""
    if level_of(x) != level:
        return x
    return from_coefficients(shortened(level), [x.value, *x.terms[:-1]])


def slope(x: Dual) -> Real:
    """The derivative of the series."""
    terms = [term * k if k > 1 else term for k, term in enumerate(x.terms, 1)]
    return from_coefficients(shortened(x.level), terms)


def last_term(level: Level, partials: Sequence[Real], moved: Sequence[Dual]) -> Real:
    """That of a function of `moved`, given its partial derivatives at the `truncated` operands."""
    order = level[-1]
    parts: list[Real] = []
    for partial, x in zip(partials, moved, strict=True):
        factors = coefficients(shortened(level), partial)
        parts += map(operator.mul, reversed(factors), coefficients(shortened(level), slope(x)))
    return _total(parts) / order if order > 1 else _total(parts)


def plain(x: Real) -> Real:
    """`x` without its derivatives."""
    while isinstance(x, Dual):
        x = x.value
    return x


def components(level: Level, x: Real) -> list[Real]:
    """All the plain numbers in `x`."""
    if not level:
        return [x]
    return [part for c in coefficients(level, x) for part in components(level[:-1], c)]


def assemble(level: Level, parts: Iterator[Real]) -> Real:
    """The inverse of `components`."""
    if not level:
        return next(parts)
    return Dual(level, *[assemble(level[:-1], parts) for _ in range(level[-1] + 1)])


def differentiate(function: Callable[..., Real], index: int) -> Callable[..., Real]:
    """The partial derivative of a function that closes over no dual."""

    def derivative(*operands: Real) -> Real:
        level = (*level_of(*operands), 1)
        moved = [Dual(level, x, 1.0) if i == index else x for i, x in enumerate(operands)]
        result = function(*moved)
        value, (tangent,) = plain(result), terms_at(level, result)
        if isinstance(value, Number):
            return tangent
        # The eager engine skips branches, so a NaN may have met no dual on its way.
        return np.where((value != value) & (tangent == 0), math.nan, tangent)

    return derivative
