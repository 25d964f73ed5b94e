"""Running a jaxpr under the current trace."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from _javelin import native

from jax._src.core.jaxpr import Atom, Jaxpr, JaxprEqn, Literal, Var
from jax._src.core.scopes import within
from jax._src.core.values import snapshot_of


class Environment(dict[Var, Any]):
    """The values of a jaxpr's variables."""

    def __init__(self, jaxpr: Jaxpr) -> None:
        super().__init__(zip(jaxpr.constvars, jaxpr.consts, strict=True))

    def read(self, atoms: Sequence[Atom]) -> list[Any]:
        return [atom.array if isinstance(atom, Literal) else self[atom] for atom in atoms]

    def write(self, variables: Sequence[Var], values: Sequence[Any]) -> None:
        self.update(zip(variables, values, strict=True))

    def run(self, eqn: JaxprEqn) -> None:
        """Binds the equation's primitive again, as if from the line that first did."""
        outer = native.swap_location(eqn.location)
        try:
            if eqn.scope:
                with within(eqn.scope):
                    result = eqn.primitive.bind(*self.read(eqn.invars), **eqn.rule_params)
            else:
                result = eqn.primitive.bind(*self.read(eqn.invars), **eqn.rule_params)
        finally:
            native.swap_location(outer)
        self.write(eqn.outvars, eqn.primitive.results(result))


def evaluate(jaxpr: Jaxpr, arguments: Sequence[Any]) -> list[Any]:
    environment = Environment(jaxpr)
    environment.write(jaxpr.invars, arguments)
    for eqn in jaxpr.eqns:
        environment.run(eqn)
    # Whoever gets a constant may donate it, and the jaxpr must outlive that.
    constants = set(jaxpr.constvars)
    return [
        snapshot_of(value)
        if (isinstance(atom, Literal) or atom in constants) and isinstance(value, native.ArrayImpl)
        else value
        for atom, value in zip(jaxpr.outvars, environment.read(jaxpr.outvars), strict=True)
    ]
