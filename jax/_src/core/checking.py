"""Which jaxprs are legal."""

from __future__ import annotations

from jax._src.base.errors import JaxprTypeError
from jax._src.core.jaxpr import Atom, Jaxpr, Literal, Var


def check_jaxpr(jaxpr: Jaxpr) -> None:
    """Raises JaxprTypeError unless each variable is assigned once, before use, and well typed."""
    defined: set[Var] = set()

    def define(var: Var) -> None:
        if var in defined:
            raise JaxprTypeError(f"{var} is assigned twice in\n{jaxpr}")
        defined.add(var)

    def use(atom: Atom) -> None:
        if not isinstance(atom, Literal) and atom not in defined:
            raise JaxprTypeError(f"{atom} is used before it is assigned in\n{jaxpr}")

    for var in [*jaxpr.constvars, *jaxpr.invars]:
        define(var)
    for eqn in jaxpr.eqns:
        for atom in eqn.invars:
            use(atom)
        for subjaxpr in eqn.subjaxprs():
            check_jaxpr(subjaxpr)
        primitive = eqn.primitive
        inferred = primitive.results(
            primitive.infer(*[a.aval for a in eqn.invars], **eqn.rule_params)
        )
        declared = [var.aval for var in eqn.outvars]
        if len(inferred) != len(declared) or not all(
            map(lambda a, b: a.matches(b), inferred, declared)
        ):
            raise JaxprTypeError(f"{primitive} gives {inferred}, not {declared}, in\n{jaxpr}")
        for var in eqn.outvars:
            define(var)
    for atom in jaxpr.outvars:
        use(atom)
