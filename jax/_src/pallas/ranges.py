"""Bounds on a kernel's integers and booleans, for all points of its grid at once."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from _javelin import native

from jax._src.core.jaxpr import Atom, Jaxpr, JaxprEqn, Literal
from jax._src.transforms.decompose import general_decomposition
from jax._src.types import dtypes

# No product of two bounds overflows in 64 bits. Values beyond this count as unknown.
_LIMIT = 2**31


class Range(NamedTuple):
    """At each point, a value's elements lie from `low` to `high`. Both broadcast to the grid."""

    low: Any
    high: Any


class Ranges:
    """The ranges of a jaxpr's variables, as far as `learn` has seen their equations."""

    def __init__(self, jaxpr: Jaxpr, inputs: Sequence[Range | None]) -> None:
        self._known: dict[Atom, Range | None] = dict(zip(jaxpr.invars, inputs, strict=True))

    @classmethod
    def of_results(cls, jaxpr: Jaxpr, inputs: Sequence[Range | None]) -> list[Range | None]:
        ranges = cls(jaxpr, inputs)
        for eqn in jaxpr.eqns:
            ranges.learn(eqn)
        return list(map(ranges.of, jaxpr.outvars))

    def of(self, atom: Atom) -> Range | None:
        """None if nothing is known."""
        if isinstance(atom, Literal) and dtypes.kind(atom.aval.dtype) in "biu":
            value = int(native.view(atom.array))
            return Range(np.int64(value), np.int64(value)) if abs(value) <= _LIMIT else None
        return self._known.get(atom) or (Range(0, 1) if _is_flag(atom) else None)

    def learn(self, eqn: JaxprEqn) -> None:
        if not any(dtypes.kind(var.aval.dtype) in "biu" for var in eqn.outvars):
            return
        operands, primitive = list(map(self.of, eqn.invars)), eqn.primitive
        is_compound = primitive.pointwise and primitive.name not in _RULES | _ON_FLAGS
        types = [atom.aval for atom in eqn.invars]
        if (primitive.transparent or is_compound) and (body := general_decomposition(eqn, types)):
            self._known.update(zip(eqn.outvars, self.of_results(body, operands), strict=True))
        elif len(eqn.outvars) == 1 and (found := _range_of(eqn, operands)):
            dtype = eqn.outvars[0].aval.dtype
            least, most = (
                (0, 1) if dtype == dtypes.bool_ else (dtypes.lowest(dtype), dtypes.highest(dtype))
            )
            if np.min(found.low) >= max(least, -_LIMIT) and np.max(found.high) <= min(most, _LIMIT):
                self._known[eqn.outvars[0]] = found


def _is_flag(atom: Atom) -> bool:
    return atom.aval.dtype == dtypes.bool_


def _range_of(eqn: JaxprEqn, operands: list[Any]) -> Range | None:
    """As if integers had no limits."""
    name, params = eqn.primitive.name, eqn.rule_params
    if name == "iota":
        extent = params["shape"][params["dimension"]]
        return Range(0, extent - 1) if isinstance(extent, int) else None
    if name == "clamp" and operands[0] and operands[2]:
        operands[1] = operands[1] or Range(operands[0].low, operands[2].high)
    is_on_flags = all(map(_is_flag, eqn.invars))
    if name == "convert_element_type" and _is_flag(eqn.outvars[0]) and not is_on_flags:
        name, operands = "ne", [*operands, Range(0, 0)]
    rule = _ON_FLAGS.get(name) if is_on_flags and name in _ON_FLAGS else _RULES.get(name)
    return rule(*operands) if rule and all(operands) else None


def _increasing(function: Callable[..., Any]) -> Callable[..., Range]:
    return lambda *xs: Range(*(function(*ends) for ends in zip(*xs, strict=True)))


def _product(x: Range, y: Range) -> Range:
    corners = [np.int64(a) * b for a in x for b in y]
    return Range(functools.reduce(np.minimum, corners), functools.reduce(np.maximum, corners))


def _flags(surely: Any, perhaps: Any) -> Range:
    return Range(np.asarray(surely, np.int64), np.asarray(perhaps, np.int64))


def _less(x: Range, y: Range) -> Range:
    return _flags(x.high < y.low, x.low < y.high)


def _equal(x: Range, y: Range) -> Range:
    return _flags((x.high <= y.low) & (y.high <= x.low), (x.low <= y.high) & (y.low <= x.high))


def _negated(x: Range) -> Range:
    return Range(1 - x.high, 1 - x.low)


def _selected(which: Range, *cases: Range) -> Range:
    """A number out of range picks the nearest case."""
    first, last = (np.clip(end, 0, len(cases) - 1) for end in which)
    low: Any = _LIMIT
    high: Any = -_LIMIT
    for i, case in enumerate(cases):
        may_be_chosen = (first <= i) & (i <= last)
        low = np.where(may_be_chosen, np.minimum(low, case.low), low)
        high = np.where(may_be_chosen, np.maximum(high, case.high), high)
    return Range(low, high)


def _is_known_divisor(y: Range) -> bool:
    return bool(np.all(y.low == y.high) and np.all(y.low > 0))


def _quotient(x: Range, y: Range) -> Range | None:
    if not _is_known_divisor(y):
        return None
    return Range(*(np.sign(end) * (np.abs(end) // y.low) for end in x))


def _remainder(x: Range, y: Range) -> Range | None:
    if (quotient := _quotient(x, y)) is None:
        return None
    is_one_run, base = quotient.low == quotient.high, quotient.low * y.low
    return Range(
        np.where(is_one_run, x.low - base, 1 - y.low),
        np.where(is_one_run, x.high - base, y.low - 1),
    )


_ON_FLAGS: dict[str, Callable[..., Range]] = {
    "and": _increasing(np.minimum),
    "or": _increasing(np.maximum),
    "not": _negated,
}
_RULES: dict[str, Callable[..., Range | None]] = {
    "add": _increasing(np.add),
    "sub": lambda x, y: Range(x.low - y.high, x.high - y.low),
    "neg": lambda x: Range(-x.high, -x.low),
    "mul": _product,
    "div": _quotient,
    "rem": _remainder,
    "sign": _increasing(np.sign),
    "max": _increasing(np.maximum),
    "min": _increasing(np.minimum),
    "clamp": _increasing(lambda low, x, high: np.minimum(np.maximum(x, low), high)),
    "lt": _less,
    "gt": lambda x, y: _less(y, x),
    "le": lambda x, y: _negated(_less(y, x)),
    "ge": lambda x, y: _negated(_less(x, y)),
    "eq": _equal,
    "ne": lambda x, y: _negated(_equal(x, y)),
    "select_n": _selected,
}
_RULES |= dict.fromkeys(
    [
        "broadcast_in_dim",
        "convert_element_type",
        "pvary",
        "reshape",
        "rev",
        "slice",
        "squeeze",
        "stage",
        "transpose",
    ],
    lambda x: x,
)
