"""StableHLO for a function with symbolic shapes, which finds its variables from its arguments."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jax._src.base.errors import InconclusiveDimensionOperation
from jax._src.core.jaxpr import Jaxpr, JaxprEqn
from jax._src.export.expressions import evaluate
from jax._src.export.symbolic import Constraint, Equation, SymbolicScope, solve
from jax._src.graph.nodes import Node, argument
from jax._src.transforms.decompose import general_decomposition
from jax._src.transforms.lower import Lowering
from jax._src.xla import passes
from jax._src.xla.dynamic_shapes import DynamicBuilder, is_symbolic
from jax._src.xla.printer import Printer

_MISMATCH = "Input shapes do not match the polymorphic shapes specification."


class _SymbolicLowering(Lowering):
    def choose_decomposition(self, eqn: JaxprEqn, types: Sequence[Any]) -> Jaxpr | None:
        """Where sizes would decide between two ways, takes the one that is not for small sizes."""
        try:
            return super().choose_decomposition(eqn, types)
        except InconclusiveDimensionOperation:
            pass
        try:
            return None if self.supports(eqn, types) else general_decomposition(eqn, types)
        except InconclusiveDimensionOperation as error:
            raise NotImplementedError(
                f"The StableHLO of '{eqn.primitive}' on {list(types)} depends on the sizes. Make "
                "those axes static."
            ) from error


def lower_symbolic(
    jaxpr: Jaxpr, name: str, constraints: Sequence[Constraint], name_of: Callable[[int], str]
) -> str:
    """The text of a portable module that checks its arguments' shapes. `name_of` names those."""
    lowering, out = _SymbolicLowering("portable"), DynamicBuilder()
    graph = lowering.graph_of(jaxpr)
    passes.cure(lowering, graph)
    inputs = list(map(argument, jaxpr.in_avals))
    shortfalls = _find_variables(out, inputs, constraints, name_of)
    for old, new, shortfall in zip(graph.arguments, inputs, shortfalls, strict=True):
        old.become("relabel", _as_declared(out, new, shortfall))
        out.nodes.append(old)
    graph.arguments = inputs
    out.take_over(graph)
    attributes = {"jax.uses_shape_polymorphism": True}
    return Printer().module(
        f"jit_{name}", graph, [{}] * len(inputs), [{}] * len(graph.results), attributes
    )


def _find_variables(
    out: DynamicBuilder,
    inputs: Sequence[Node],
    constraints: Sequence[Constraint],
    name_of: Callable[[int], str],
) -> list[list[Any]]:
    """Solves for the variables in terms of the sizes, in a scope that assumes nothing of them.

    Returns how much each axis of each input lacks of its declared extent, which must be nothing.
    """
    sizes, equations = SymbolicScope(), []
    for i, x in enumerate(inputs):
        for axis, extent in enumerate(x.shape):
            if type(extent) is not int:
                # A variable is at least 1, and a size may be 0. No user's variable has this name.
                size, name = out.measure(x, axis), f"#{i}.{axis}"
                out.variables[name] = out.op("add", size, out.extent(1), type=size.type)
                equations.append(Equation((i, axis), str(extent), sizes.variable(name) - 1))
    values = solve(equations, constraints)

    def require(left: Any, direction: str, right: Any, message: str) -> None:
        sides = out.extent(left), out.extent(right)
        out.require(out.compare(direction, *sides), f"{_MISMATCH} {message}.", *sides)

    for name, value in values.items():
        out.variables[name] = out.extent(value)
        require(
            value, "GE", 1, f"Expected value >= {{1}} for dimension variable '{name}', got {{0}}"
        )
    shortfalls: list[list[Any]] = [[0] * len(x.shape) for x in inputs]
    for (i, axis), expression, given in equations:
        place = f"{name_of(i)}.shape[{axis}]".replace("{", "(").replace("}", ")")
        message = f"{place} is {{0}}, but the specification '{expression}' gives {{1}}"
        declared = evaluate(expression, values.__getitem__)
        require(given, "EQ", declared, message)
        shortfalls[i][axis] = declared - given
    for constraint in constraints:
        left, right = (evaluate(side, values.__getitem__) for side in constraint[::2])
        direction = {">=": "GE", "<=": "LE", "==": "EQ"}[constraint.relation]
        message = f"The constraint '{constraint}' does not hold: its sides are {{0}} and {{1}}"
        require(left, direction, right, message)
    return shortfalls


def _as_declared(out: DynamicBuilder, x: Node, shortfall: Sequence[Any]) -> Node:
    """Refinement comes before the assertions, and would fail on a wrong shape with its own text."""
    if not is_symbolic(shortfall) or x.type.physical().shape != x.shape:
        return x
    return out.pad(x, out.scalar(0, x.dtype), x.type, [(0, n, 0) for n in shortfall])
