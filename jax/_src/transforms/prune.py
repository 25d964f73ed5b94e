"""Dropping what no result depends on."""

from __future__ import annotations

from typing import NamedTuple

from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.core import effects
from jax._src.core.jaxpr import Atom, Jaxpr, JaxprEqn, derived


class Pruned(NamedTuple):
    """A jaxpr that still takes every input, and which of those it uses."""

    jaxpr: Jaxpr
    used_inputs: Mask

    def taking(self, inputs: Mask) -> Jaxpr:
        """The jaxpr with only these inputs, which must include the used ones."""
        return _taking(self.jaxpr, inputs)


@derived
def _taking(jaxpr: Jaxpr, inputs: Mask) -> Jaxpr:
    return jaxpr if all(inputs) else jaxpr.replace(invars=masks.where(inputs, jaxpr.invars))


@derived
def prune_jaxpr(jaxpr: Jaxpr, used_outputs: Mask | None = None) -> Pruned:
    """Keeps the given outputs, by default all, and whatever they or an effect need."""
    outvars = jaxpr.outvars if used_outputs is None else masks.where(used_outputs, jaxpr.outvars)
    needed: set[Atom] = set(outvars)
    kept = []
    for eqn in reversed(jaxpr.eqns):
        if needed.isdisjoint(eqn.outvars) and not effects.must_run(eqn.effects):
            continue
        if eqn.primitive.prune is not None:
            call = eqn.primitive.prune(
                tuple(var in needed for var in eqn.outvars), **eqn.rule_params
            )
            invars = masks.where(call.operands, eqn.invars)
            results = masks.where(call.results, eqn.outvars)
            eqn = JaxprEqn(eqn.primitive, invars, results, call.params, eqn.location, eqn.scope)
        needed.update(eqn.invars)
        kept.append(eqn)
    constants = [var in needed for var in jaxpr.constvars]
    constvars = masks.where(constants, jaxpr.constvars)
    consts = masks.where(constants, jaxpr.consts)
    pruned = Jaxpr(jaxpr.invars, outvars, kept[::-1], constvars, consts)
    return Pruned(pruned, tuple(var in needed for var in jaxpr.invars))
