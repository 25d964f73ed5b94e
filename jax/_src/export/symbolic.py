"""Making symbolic shapes, and finding their variables from actual ones."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from jax._src.core.values import type_described_by
from jax._src.export.bounds import Prover
from jax._src.export.expressions import Reader, evaluate
from jax._src.pytrees import tree
from jax._src.types import dimensions
from jax._src.types.array_type import ShapeDtypeStruct
from jax._src.types.dimensions import (
    Factor,
    Monomial,
    Terms,
    combined,
    rank,
    terms_of,
    variables_in,
)
from jax._src.types.shapes import Dim, Shape

_MOST_REWRITES = 1000


class Constraint(NamedTuple):
    left: str
    relation: str
    right: str

    @classmethod
    def parse(cls, text: str) -> Constraint:
        parts = re.split("(>=|<=|==)", text)
        if len(parts) != 3:
            raise ValueError(f"A constraint must contain one of >=, <= and ==, got {text!r}.")
        return cls(*map(str.strip, parts))

    def slack(self, value_of: Callable[[str], Any]) -> Any:
        """What the constraint says is zero, or at least zero."""
        difference = evaluate(self.left, value_of) - evaluate(self.right, value_of)
        return -difference if self.relation == "<=" else difference

    def holds(self, value_of: Callable[[str], Any]) -> bool:
        slack = self.slack(value_of)
        return slack == 0 if self.relation == "==" else dimensions.is_known_below(-1, slack)

    @property
    def variables(self) -> set[str]:
        return variables_in([self.slack(SymbolicScope().variable)])

    def __str__(self) -> str:
        return " ".join(self)


class SymbolicScope:
    """A family of dimension variables, with constraints such as `"a >= 2 * b"` between them.

    Dimensions of different scopes do not mix. An equality replaces its left side, which must be
    one product, by its right side wherever it appears.
    """

    def __init__(self, constraints_str: Sequence[str] = ()) -> None:
        if isinstance(constraints_str, str):
            raise ValueError(f"Constraints must be a sequence of strings, got {constraints_str!r}.")
        self.constraints = tuple(map(Constraint.parse, constraints_str))
        self._rules: list[tuple[Monomial, int, Terms]] = []
        self.prover = Prover()
        facts: list[Terms] = []
        for constraint in sorted(self.constraints, key=lambda x: x.relation != "=="):
            slack = terms_of(constraint.slack(self.variable))
            low, high = self.prover.interval(slack)
            if high < 0 or (constraint.relation == "==" and low > 0):
                raise ValueError(f"Unsatisfiable explicit constraint: {constraint}.")
            if constraint.relation != "==":
                facts.append(slack)
            elif slack:
                facts += self._add_equality(constraint)
            self.prover = Prover(tuple(facts))

    def _add_equality(self, constraint: Constraint) -> list[Terms]:
        """Returns what must be remembered of the left side, now that it will not be seen again."""
        left, right = (terms_of(evaluate(x, self.variable)) for x in constraint[::2])
        if re.match(r"(floordiv|mod)\b", constraint.left.lstrip("-0123456789* ")) and any(left):
            # Division by a negative number has another sign and offset in its normal form.
            sign = 1 if left[max(left, key=rank)] > 0 else -1
            offset = terms_of(left.get((), 0))
            left, right = (combined((sign, side), (-sign, offset)) for side in (left, right))
        if len(left) != 1 or () in left or min(left.values()) < 0:
            raise ValueError(
                f"Invalid equality constraint: {constraint}. Its left side must be a product of "
                "variables or operations, with no sum."
            )
        low = self.prover.least(left)
        self.replace(left, right)
        self.rewritten(left)
        return [combined((1, right), (-int(low), {(): 1}))] if low >= 0 else []

    def replace(self, product: Terms, terms: Terms) -> None:
        """From now on, writes `terms` wherever `product` stands, if that is one product."""
        if len(product) == 1:
            ((monomial, coefficient),) = product.items()
            if coefficient > 0 and (monomial, coefficient, terms) not in self._rules:
                self._rules.append((monomial, coefficient, terms))

    def variable(self, name: str) -> Dim:
        return dimensions.from_terms({(Factor(name),): 1}, self)

    def least(self, terms: Terms) -> float:
        return self.prover.least(terms)

    def rewritten(self, terms: Terms) -> Terms:
        for _ in range(_MOST_REWRITES):
            changes = (
                combined((c // weight, dimensions.product({rest: 1}, right)), (-c, {monomial: 1}))
                for left, weight, right in self._rules
                for monomial, c in terms.items()
                if c % weight == 0 and (rest := dimensions.cofactor(monomial, left)) is not None
            )
            if (change := next(changes, None)) is None:
                return terms
            terms = combined((1, terms), (1, change))
        raise ValueError(f"The equality constraints of {self} replace each other without end.")

    def __repr__(self) -> str:
        return f"SymbolicScope({list(map(str, self.constraints))})"


def _scope(constraints: Sequence[str], scope: SymbolicScope | None) -> SymbolicScope:
    if scope is not None and constraints:
        raise ValueError("Cannot specify both a `scope` and `constraints`: a scope has its own.")
    return scope or SymbolicScope(constraints)


def symbolic_shape(
    shape_spec: str | None,
    *,
    constraints: Sequence[str] = (),
    scope: SymbolicScope | None = None,
    like: Sequence[int | None] | None = None,
) -> Shape:
    """Makes a shape with variables in it, so that one export serves arrays of many sizes.

    Each variable stands for an integer of at least 1.

    Args:
      shape_spec: the extents, with commas between. They may use `+`, `-`, `*`, `^`, `floordiv`,
        `mod`, `max` and `min`. `_` is an extent of `like`, and `...` or None all that remain.
      constraints: comparisons by `>=`, `<=` or `==` that the sizes will satisfy.
      scope: that of other dimensions which these are to mix with. The default is a new one.
      like: a shape from which `_` and `...` take their extents.

    Returns:
      A tuple of integers and symbolic dimensions, which support arithmetic.

    Examples:
      >>> batch, width = jax.export.symbolic_shape("b, 2*w")
      >>> batch * width // 2
      b*w
    """
    if not isinstance(shape_spec, str | None):
        raise ValueError(f"A symbolic shape must be a string or None, got {shape_spec!r}.")
    text = "..." if shape_spec is None else shape_spec.strip()
    if re.fullmatch(r"\(([^()]|\(([^()]|\([^()]*\))*\))*\)", text):
        text = text[1:-1]
    reader = Reader(text, _scope(constraints, scope).variable)
    shape: list[Any] = []

    def from_like() -> Any:
        if like is None or len(shape) >= len(like) or like[len(shape)] is None:
            reader.fail(f"`like` has no extent for axis {len(shape)}, since it is {like}")
        return like[len(shape)]

    while reader.peek():
        if reader.accept("..."):
            while like is None or len(shape) < len(like):
                shape.append(from_like())
            reader.accept(",")
            break
        shape.append(from_like() if reader.accept("_") else reader.expression())
        if not reader.accept(","):
            break
    reader.expect("")
    if like is not None and (
        len(like) != len(shape)
        or any(type(x) is int and y not in (None, x) for x, y in zip(shape, like, strict=True))
    ):
        reader.fail(f"it does not fit the shape {tuple(like)}")
    return tuple(shape)


def symbolic_args_specs(
    args: Any,
    shapes_specs: Any,
    constraints: Sequence[str] = (),
    scope: SymbolicScope | None = None,
) -> Any:
    """A `ShapeDtypeStruct` for each array in `args`, with a shape as `symbolic_shape` reads it.

    `shapes_specs` is a pytree prefix of `args`, with a string or None for each leaf.

    >>> jax.export.symbolic_args_specs([jnp.ones((2, 3))], "b, ...")
    [ShapeDtypeStruct(shape=(b, 3), dtype=float32)]
    """
    scope = _scope(constraints, scope)
    if isinstance(args, tuple) and isinstance(shapes_specs, list):
        shapes_specs = tuple(shapes_specs)
    leaves, structure = tree.flatten(args)
    specs = tree.broadcast_prefix(shapes_specs, structure)
    return structure.unflatten(
        ShapeDtypeStruct(symbolic_shape(spec, scope=scope, like=aval.shape), aval.dtype)
        for spec, aval in zip(specs, map(type_described_by, leaves), strict=True)
    )


def symbolic_dim_bounds(dimension: Any) -> tuple[float, float]:
    """Bounds that a dimension is known to lie within, both included. They may be infinite."""
    dimension = dimensions.as_dim(dimension)
    if not dimensions.is_symbolic_dim(dimension):
        return dimension, dimension
    return dimension.scope.prover.interval(dimension.terms)


class Equation(NamedTuple):
    """The extent at `place`, an argument and its axis, is `expression`, and is `size`."""

    place: tuple[int, int]
    expression: str
    size: Dim


def solve(equations: Sequence[Equation], constraints: Sequence[Constraint]) -> dict[str, Dim]:
    """Takes one variable after another from an equation that is linear in it. Checks nothing."""
    plain = SymbolicScope()
    pending = [(evaluate(x.expression, plain.variable), x.size) for x in equations]
    pending += [(x.slack(plain.variable), 0) for x in constraints if x.relation == "=="]
    values: dict[str, Dim] = {}
    needed = variables_in(x for x, _ in pending).union(*(x.variables for x in constraints))
    for _ in pending:
        for extent, size in pending:
            unknown = variables_in([extent]) - values.keys()
            if len(unknown) == 1 and _is_linear(extent, name := unknown.pop()):
                offset, at_one = (evaluate(str(extent), (values | {name: x}).get) for x in (0, 1))
                values[name] = (size - offset) // ((at_one - offset) or 1)
        if values.keys() >= needed:
            break
    if unsolved := sorted(needed - values.keys()):
        raise ValueError(
            f"Cannot solve for values of dimension variables {unsolved} from the extents "
            f"{sorted({x.expression for x in equations})}. Each must be the only new variable of "
            "an extent, such as `2*b + 1`, that is linear in it."
        )
    return values


def _is_linear(extent: Any, name: str) -> bool:
    return all(
        monomial.count(Factor(name)) <= 1
        and not any(name in variables_in(factor.operands) for factor in monomial)
        for monomial in extent.terms
    )


def find_mismatch(
    equations: Sequence[Equation],
    constraints: Sequence[Constraint],
    values: Mapping[str, Dim],
    name_of: Callable[[int], str],
) -> str | None:
    """Why `values` are not a solution, if they are not."""
    for name, value in values.items():
        if not dimensions.is_known_below(0, value):
            return f"Expected value >= 1 for dimension variable '{name}'"
    for (argument, axis), expression, size in equations:
        if (expected := evaluate(expression, values.__getitem__)) != size:
            place = f"{name_of(argument)}.shape[{axis}]"
            return f"{place} is {size}, but the specification '{expression}' gives {expected}"
    for constraint in constraints:
        if not constraint.holds(values.__getitem__):
            return f"The constraint '{constraint}' does not hold"
    return None
