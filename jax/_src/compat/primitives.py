"""The methods that JAX's primitives have, and finding ours by JAX's names."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Sequence
from typing import Any

from jax._src.base.extension import extends
from jax._src.compat.jaxprs import ParamDict, jaxpr_as_fun
from jax._src.compat.wrapped_functions import wrap_init
from jax._src.control.decomposed import Decomposed
from jax._src.core.effects import Effects
from jax._src.core.primitive import REGISTRY, Primitive
from jax._src.core.staging import stage
from jax._src.core.trace import Trace, using
from jax._src.custom_rules.custom_call import CustomCall


@extends(Primitive)
class _JaxMethods:
    call_primitive = False

    def get_bind_params(self: Any, params: ParamDict) -> ParamDict:
        """What to pass to `bind`, to apply an equation with these parameters again."""
        if isinstance(self, CustomCall):
            return params | {"subfuns": (wrap_init(jaxpr_as_fun(params["call_jaxpr"])),)}
        return dict(params)

    def abstract_eval(self: Any, /, *types: Any, **params: Any) -> tuple[Any, Effects]:
        """The type of the result, and the effects."""
        params = self.rule_params(params)
        if self.with_options is not None and not self.optional.isdisjoint(params):
            jaxpr = stage(lambda *xs: self.results(self.bind(*xs, **params)), types)
            return jaxpr.out_avals if self.multiple_results else jaxpr.out_avals[0], jaxpr.effects
        return self.infer(*types, **params), self.effects(*types, **params)

    def def_effectful_abstract_eval(self: Any, rule: Callable[..., Any]) -> Callable[..., Any]:
        """Sets a rule that gives what `abstract_eval` does."""
        self.infer = lambda *types, **params: rule(*types, **params)[0]
        self.effects = lambda *types, **params: frozenset(rule(*types, **params)[1])
        return rule

    def bind_with_trace(self: Any, trace: Trace, args: Sequence[Any], *rest: Any) -> Any:
        """`bind` under `trace`. The last argument is the dict of parameters."""
        with using(trace):
            return self.bind(*args, **rest[-1])


class _CallPrimitive(Decomposed):
    call_primitive = True


def create_call_primitive(name: str, inline_jax_late: bool = True) -> Primitive:
    """A primitive that calls its parameter `call_jaxpr`. A transformation inlines it."""
    primitive = Primitive(name)
    register_call_primitive_rules(primitive)
    return primitive


def register_call_primitive_rules(
    prim: Primitive,
    name: str | None = None,
    transpose_rule: Any = None,
    inline_jax_late: bool = True,
) -> None:
    """Gives `prim` the rules of a primitive from `create_call_primitive`."""
    if transpose_rule is not None:
        raise NotImplementedError("A call primitive is inlined, and has no transpose rule.")
    for rule in {*vars(Decomposed), *vars(_CallPrimitive)} & vars(Primitive).keys():
        if not rule.startswith("_"):
            setattr(prim, rule, getattr(call_p, rule))


call_p, closed_call_p = _CallPrimitive("call"), _CallPrimitive("closed_call")

_OUR_NAMES = {
    "add_jaxvals_p": "add",
    "linear_solve_p": "custom_linear_solve",
    "remat_p": "remat2",
    "regularized_incomplete_beta_p": "betainc",
}


def with_primitives(others: Callable[[str], Any]) -> Callable[[str], Any]:
    """A module's `__getattr__`, which adds the primitives to what `others` finds."""
    return lambda name: primitive_called(name) if name.endswith("_p") else others(name)


@functools.cache
def primitive_called(attribute: str) -> Primitive:
    """A module's `__getattr__`, for which `sin_p` is the primitive with the name `sin`."""
    if attribute.endswith("_p"):
        importlib.import_module("jax.lax.linalg")  # It is loaded on first use.
        for name in (attribute[:-2], attribute[:-2].replace("_", "-"), _OUR_NAMES.get(attribute)):
            if name in REGISTRY:
                return REGISTRY[name]
    raise AttributeError(f"Javelin has no primitive {attribute}.")
