"""Leaving out the equations that exist only for their effect, such as prints and checks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jax._src.core.effects import Effects
from jax._src.core.jaxpr import Jaxpr, derived
from jax._src.core.primitive import Primitive
from jax._src.core.trace import Trace, using


def map_jaxprs(params: dict[str, Any], transform: Callable[[Jaxpr], Jaxpr]) -> dict[str, Any]:
    """The parameters of an equation, with each jaxpr among them transformed."""

    def mapped(param: Any) -> Any:
        if isinstance(param, tuple) and any(isinstance(item, Jaxpr) for item in param):
            items = list(map(mapped, param))
            return tuple(items) if type(param) is tuple else type(param)(*items)
        return transform(param) if isinstance(param, Jaxpr) else param

    return {name: mapped(param) for name, param in params.items()}


@derived
def strip_effects(jaxpr: Jaxpr, effects: Effects) -> Jaxpr:
    """`jaxpr` without `effects`, as far as they are those of equations that have no results."""
    if effects.isdisjoint(jaxpr.effects):
        return jaxpr
    eqns = []
    for eqn in jaxpr.eqns:
        if effects.isdisjoint(eqn.effects):
            eqns.append(eqn)
        elif eqn.outvars or not eqn.effects <= effects:
            eqns.append(eqn.replace(params=_strip_params(eqn.rule_params, effects)))
    return jaxpr.replace(eqns=eqns)


def strip_function_effects(function: Callable[..., Any], effects: Effects) -> Callable[..., Any]:
    """The same for a Python function, such as a custom derivative rule."""

    def stripped(*args: Any) -> Any:
        with _SilencingTrace(effects):
            return function(*args)

    return stripped


def _strip_params(params: dict[str, Any], effects: Effects) -> dict[str, Any]:
    params = map_jaxprs(params, lambda jaxpr: strip_effects(jaxpr, effects))
    if callable(params.get("rule")):
        params["rule"] = strip_function_effects(params["rule"], effects)
    return params


class _SilencingTrace(Trace):
    def __init__(self, effects: Effects) -> None:
        super().__init__()
        self._effects = effects

    def process(self, primitive: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Any:
        if primitive.close is not None:
            with using(self):
                operands, params = primitive.close(operands, params)
        types = [x.aval for x in operands]
        found = primitive.effects(*types, **params)
        if found and found <= self._effects and primitive.infer(*types, **params) == []:
            return []
        if primitive.close is not None or not self._effects.isdisjoint(found):
            params = _strip_params(params, self._effects)
        return primitive.bind(*operands, **params)
