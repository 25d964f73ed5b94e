"""Symbolic extents: polynomials with integer coefficients, in variables that are at least 1."""

from __future__ import annotations

import collections
import dataclasses
import math
import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NoReturn, Protocol, TypeAlias

import numpy as np

from jax._src.base.errors import InconclusiveDimensionOperation


@dataclasses.dataclass(frozen=True, order=True)
class Factor:
    """A variable, or one of `OPERATIONS` on two extents, which arithmetic cannot take apart."""

    text: str
    operation: str | None = dataclasses.field(default=None, compare=False)
    operands: tuple[Any, ...] = dataclasses.field(default=(), compare=False)


Monomial: TypeAlias = tuple[Factor, ...]
"""A sorted product, in which a power is a repetition. The empty one is 1."""
Terms: TypeAlias = dict[Monomial, int]
"""A polynomial: the nonzero coefficient of each monomial."""


class Scope(Protocol):
    """What is known about some variables."""

    def rewritten(self, terms: Terms) -> Terms: ...
    def least(self, terms: Terms) -> float: ...
    def replace(self, product: Terms, terms: Terms) -> None: ...


def terms_of(extent: Any) -> Terms:
    return extent.terms if type(extent) is SymbolicDim else {(): extent} if extent else {}


def combined(*parts: tuple[int, Terms]) -> Terms:
    """The sum of some polynomials, each with a weight."""
    total: Terms = collections.defaultdict(int)
    for weight, terms in parts:
        for monomial, coefficient in terms.items():
            total[monomial] += weight * coefficient
    return {monomial: coefficient for monomial, coefficient in total.items() if coefficient}


def product(left: Terms, right: Terms) -> Terms:
    return combined(
        *((c, {tuple(sorted(m + n)): d for n, d in right.items()}) for m, c in left.items())
    )


def cofactor(monomial: Monomial, divisor: Monomial) -> Monomial | None:
    """What is left of `monomial` without `divisor`, if that divides it."""
    rest = collections.Counter(monomial)
    rest.subtract(divisor)
    return None if min(rest.values(), default=0) < 0 else tuple(sorted(rest.elements()))


def rank(monomial: Monomial) -> tuple[int, Monomial]:
    """Orders monomials, in a way that multiplying them all by another one preserves."""
    return len(monomial), monomial


def from_terms(terms: Terms, scope: Scope) -> Any:
    """An extent in its normal form, which for a constant is an `int`."""
    terms = scope.rewritten(terms)
    return SymbolicDim(terms, scope) if any(terms) else terms.get((), 0)


def _is_integer_array(value: Any) -> bool:
    return type(value) is np.ndarray and value.ndim == 0 and value.dtype.kind in "iu"


def _operator(name: str, rule: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    """With anything but an extent, a dimension takes part as an array."""

    def method(self: SymbolicDim, other: Any) -> Any:
        if isinstance(other, int | np.integer) or _is_integer_array(other):
            other = int(other)
        elif type(other) is not SymbolicDim:
            if not (isinstance(other, float | complex) or hasattr(other, "dtype")):
                return NotImplemented
            function, array = getattr(operator, name), self.__jax_array__()
            return function(other, array) if reflected else function(array, other)
        return rule(other, self) if reflected else rule(self, other)

    return method


def _scope_of(x: Any, y: Any) -> Scope:
    first, *others = (z.scope for z in (x, y) if type(z) is SymbolicDim)
    if others and others[0] is not first:
        raise ValueError(
            f"Invalid mixing of symbolic scopes: '{x}' and '{y}' come from different ones. Make "
            "them in one call of `symbolic_shape`, or pass the same `scope` to each."
        )
    return first


def _add(x: Any, y: Any, sign: int = 1) -> Any:
    return from_terms(combined((1, terms_of(x)), (sign, terms_of(y))), _scope_of(x, y))


def _subtract(x: Any, y: Any) -> Any:
    return _add(x, y, -1)


def _multiply(x: Any, y: Any) -> Any:
    return from_terms(product(terms_of(x), terms_of(y)), _scope_of(x, y))


def _power(x: Any, y: Any) -> Any:
    if type(y) is int and y >= 0:
        return math.prod([x] * y)
    if type(y) is int:
        raise ValueError(
            f"The dimension '{x}' is an integer, and has no negative power. Use `{x} ** {y}.0`."
        )
    base, exponent = (z.__jax_array__() if type(z) is SymbolicDim else z for z in (x, y))
    return base**exponent


def _opaque(operation: str, x: Any, y: Any) -> Any:
    return from_terms({(Factor(f"{operation}({x}, {y})", operation, (x, y)),): 1}, _scope_of(x, y))


def _divided(x: Any, y: Any) -> tuple[Any, Any]:
    """`q` and `r` with `x == q * y + r`, where `r` has no term that the first of `y` divides."""
    scope, rest, divisor = _scope_of(x, y), terms_of(x), terms_of(y)
    if not divisor:
        raise ZeroDivisionError(f"The dimension '{x}' is divided by zero.")
    first, quotient, remainder = max(divisor, key=rank), {}, {}
    while rest:
        monomial = max(rest, key=rank)
        other = cofactor(monomial, first)
        if other is None or (monomial and rest[monomial] % divisor[first]):
            remainder[monomial] = rest[monomial]
        else:
            quotient[other], left = divmod(rest[monomial], divisor[first])
            remainder[monomial] = left
            rest = combined((1, rest), (-quotient[other], product({other: 1}, divisor)))
        rest = {m: c for m, c in rest.items() if m != monomial}
    return from_terms(combined((1, quotient)), scope), from_terms(combined((1, remainder)), scope)


def _leading_coefficient(x: Any) -> int:
    terms = terms_of(x)
    return terms[max(terms, key=rank)] if terms else 0


def _floor_divide(x: Any, y: Any) -> Any:
    if type(x) is int and type(y) is int:
        return x // y
    if is_known_below(y, 0):
        return -x // -y
    quotient, rest = _divided(x, y)
    if rest == 0 or (is_known_below(rest, y) and is_known_below(-1, rest)):
        return quotient
    if type(y) is int and type(rest) is int:
        return quotient + rest // y
    if _leading_coefficient(rest) < 0 and is_known_below(0, y):
        return quotient - (y - 1 - rest) // y  # So that both ways of rounding up agree.
    part = _opaque("floordiv", rest, y)
    if type(part) is SymbolicDim and _modulo(rest, y) == 0:
        part.scope.replace(product(part.terms, terms_of(y)), terms_of(rest))
    return quotient + part


def _modulo(x: Any, y: Any) -> Any:
    if is_known_below(y, 0):
        return -(-x % -y)
    scope = _scope_of(x, y)
    _, rest = _divided(x, y)
    if rest == 0 or (is_known_below(rest, y) and is_known_below(-1, rest)):
        return rest
    if (simpler := from_terms(_congruent(terms_of(rest), y), scope)) != rest:
        return simpler % y
    return rest % y if type(y) is int and type(rest) is int else _opaque("mod", rest, y)


def _congruent(terms: Terms, y: Any) -> Terms:
    """The same modulo `y`, with small coefficients, and no remainders by multiples of `y`."""
    parts: list[tuple[int, Terms]] = []
    for monomial, coefficient in terms.items():
        if len(monomial) == 1 and monomial[0].operation == "mod":
            whole, divisor = monomial[0].operands
            if divisor == y or (type(divisor) is type(y) is int and divisor % y == 0):
                parts.append((coefficient, terms_of(whole)))
                continue
        if monomial and type(y) is int:
            coefficient = (coefficient + (y - 1) // 2) % y - (y - 1) // 2
        parts.append((coefficient, {monomial: 1}))
    return combined(*parts)


def is_known_below(x: Any, y: Any) -> bool:
    """Whether `x < y` for certain."""
    if type(x) is not SymbolicDim and type(y) is not SymbolicDim:
        return x < y
    gap = y - x
    return gap.scope.least(gap.terms) > 0 if type(gap) is SymbolicDim else gap > 0


def _comparison(symbol: str, ordered: Callable[[Any, Any], tuple[Any, Any]]) -> Callable[..., bool]:
    """`ordered(x, y)` gives a pair whose first is less than its second just if `x symbol y`."""

    def compare(x: Any, y: Any) -> bool:
        low, high = ordered(x, y)
        if is_known_below(low, high):
            return True
        if is_known_below(high, low + 1):
            return False
        raise InconclusiveDimensionOperation(
            f"Symbolic dimension comparison '{x}' {symbol} '{y}' is inconclusive: it depends on "
            "the sizes. Give `symbolic_shape` a constraint that decides it, or use "
            "`jax.core.max_dim` and `min_dim`."
        )

    return compare


class SymbolicDim:
    """An extent that is not constant. It equals only what has the same normal form."""

    __slots__ = ("_hash", "scope", "terms")
    is_symbolic = True
    __array_priority__ = 1000

    as_array: Any
    """`as_array(dtype, weak_type)` gives its value in a traced program. `ops` installs these."""
    __jax_array__: Any

    def __init__(self, terms: Terms, scope: Scope) -> None:
        self.terms, self.scope, self._hash = terms, scope, hash(frozenset(terms.items()))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if type(other) is SymbolicDim:
            return self.scope is other.scope and self.terms == other.terms
        return False if isinstance(other, int | np.generic | np.ndarray) else NotImplemented

    def __repr__(self) -> str:
        words = []
        for monomial in sorted(self.terms, key=rank, reverse=True):
            coefficient, powers = self.terms[monomial], collections.Counter(monomial).items()
            parts = [factor.text + f"^{power}" * (power > 1) for factor, power in powers]
            if abs(coefficient) != 1 or not parts:
                parts.insert(0, str(abs(coefficient)))
            words += ["-" if coefficient < 0 else "+", "*".join(parts)]
        return " ".join(words).removeprefix("+ ")

    def __index__(self) -> NoReturn:
        raise InconclusiveDimensionOperation(
            f"Symbolic dimension '{self}' used in a context that requires a constant. Use "
            "`x.shape[0]` in place of `len(x)`, and `lax.scan` in place of a Python loop."
        )

    def __copy__(self) -> SymbolicDim:
        return self

    def __deepcopy__(self, memo: Any) -> SymbolicDim:
        return self

    def __neg__(self) -> Any:
        return 0 - self

    def __pos__(self) -> SymbolicDim:
        return self

    def __abs__(self) -> Any:
        return max_dim(self, -self)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def __truediv__(self, other: Any) -> Any:
        return self.__jax_array__() / other

    def __rtruediv__(self, other: Any) -> Any:
        return other / self.__jax_array__()

    __add__ = __radd__ = _operator("add", _add)
    __mul__ = __rmul__ = _operator("mul", _multiply)
    __sub__, __rsub__ = _operator("sub", _subtract), _operator("sub", _subtract, True)
    __pow__, __rpow__ = _operator("pow", _power), _operator("pow", _power, True)
    __mod__, __rmod__ = _operator("mod", _modulo), _operator("mod", _modulo, True)
    __floordiv__ = _operator("floordiv", _floor_divide)
    __rfloordiv__ = _operator("floordiv", _floor_divide, True)
    __lt__ = _operator("lt", _comparison("<", lambda x, y: (x, y)))
    __le__ = _operator("le", _comparison("<=", lambda x, y: (x, y + 1)))
    __gt__ = _operator("gt", _comparison(">", lambda x, y: (y, x)))
    __ge__ = _operator("ge", _comparison(">=", lambda x, y: (y, x + 1)))


def is_symbolic_dim(p: Any) -> bool:
    """Whether `p` is an extent that is known only when an exported function is called."""
    return type(p) is SymbolicDim


def as_dim(value: Any) -> Any:
    """Like `operator.index`, and lets a symbolic dimension through."""
    return value if type(value) is SymbolicDim else operator.index(value)


def max_dim(d1: Any, d2: Any) -> Any:
    """The larger of two extents, also where their order depends on symbolic dimensions."""
    if type(d1) is not SymbolicDim and type(d2) is not SymbolicDim:
        return max(d1, d2)
    return _extreme("max", as_dim(d1), as_dim(d2))


def min_dim(d1: Any, d2: Any) -> Any:
    """The smaller of two extents, also where their order depends on symbolic dimensions."""
    if type(d1) is not SymbolicDim and type(d2) is not SymbolicDim:
        return min(d1, d2)
    return _extreme("min", as_dim(d1), as_dim(d2))


def _extreme(operation: str, x: Any, y: Any) -> Any:
    for low, high in ((x, y), (y, x)):
        if is_known_below(low, high + 1):
            return high if operation == "max" else low
    return _opaque(operation, *sorted((x, y), key=lambda z: (type(z) is int, str(z))))


OPERATIONS: Mapping[str, Callable[[Any, Any], Any]] = {
    "floordiv": operator.floordiv,
    "mod": operator.mod,
    "max": max_dim,
    "min": min_dim,
}


def variables_in(extents: Iterable[Any]) -> set[str]:
    factors = {factor for extent in extents for monomial in terms_of(extent) for factor in monomial}
    return set().union(*(variables_in(f.operands) if f.operation else {f.text} for f in factors))
