"""Telling a user's function how a value in a compiled program is laid out."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from jax._src.core.effects import Effect, Effects
from jax._src.core.jaxpr import Jaxpr, JaxprEqn
from jax._src.devices.placements import Target, result_sharding, sharding_of
from jax._src.ops.barriers import Sink
from jax._src.transforms.decompose import inline_calls
from jax._src.types.shardings import Sharding

INSPECTS = Effect()


class InspectSharding(Sink):
    _effects: Effects = frozenset([INSPECTS])

    def infer(self, x: Any, **params: Any) -> list[Any]:
        return []

    def impl(self, x: Any, **params: Any) -> list[Any]:
        params["callback"](x.sharding)
        return []

    def effects(self, x: Any, **params: Any) -> Effects:
        return self._effects

    def lower(self, *_: Any, **params: Any) -> list[Any]:
        return []

    expand = infer


inspect_sharding_p = InspectSharding("inspect_sharding")


def _inspections(jaxpr: Jaxpr) -> Iterator[JaxprEqn]:
    for eqn in jaxpr.eqns:
        if eqn.primitive is inspect_sharding_p:
            yield eqn
        for inner in eqn.subjaxprs():
            yield from _inspections(inner)


def report(jaxpr: Jaxpr, target: Target, results_of: Callable[[Jaxpr], Sequence[Sharding]]) -> None:
    """Calls the callbacks. The compiler shows only how it cuts results, so the values become such.

    Args:
      results_of: compiles a jaxpr, and gives the shardings of its results.
    """
    jaxpr, chosen = inline_calls(jaxpr), {}
    outermost = [eqn.invars[0] for eqn in jaxpr.eqns if eqn.primitive is inspect_sharding_p]
    if outermost and target.meshes:
        shardings = results_of(jaxpr.replace(outvars=jaxpr.outvars + outermost))
        chosen = dict(zip(map(id, outermost), shardings[len(jaxpr.outvars) :], strict=False))
    for eqn in _inspections(jaxpr):
        (x,) = eqn.invars
        if target.meshes:
            eqn.rule_params["callback"](
                chosen.get(id(x)) or result_sharding(target.meshes[0], x.aval)
            )
        else:
            eqn.rule_params["callback"](
                sharding_of(target.whole).with_memory_kind(x.aval.memory_kind)
            )
