"""The methods that JAX's primitives have, and finding ours by JAX's names."""

from __future__ import annotations

import functools
import importlib
import re
from collections.abc import Callable, Sequence
from typing import Any

from jax._src.base.extension import extends
from jax._src.compat import collectives as _collectives  # noqa: F401
from jax._src.compat.custom_calls import with_subfunctions
from jax._src.compat.jaxprs import ParamDict
from jax._src.control.decomposed import Decomposed
from jax._src.core.effects import Effects
from jax._src.core.primitive import REGISTRY, Primitive
from jax._src.core.staging import stage
from jax._src.core.trace import Trace, using
from jax._src.custom_rules.custom_jvp import custom_jvp_call_p
from jax._src.custom_rules.custom_vjp import custom_vjp_call_p


@extends(Primitive)
class _JaxMethods:
    call_primitive = False

    def get_bind_params(self: Any, params: ParamDict) -> ParamDict:
        """What to pass to `bind`, to apply an equation with these parameters again."""
        if self in (custom_jvp_call_p, custom_vjp_call_p):
            return with_subfunctions(self, params)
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

_NAMES = {
    "add_jaxvals_p": "add_any",
    "empty2_p": "empty",
    "linear_solve_p": "custom_linear_solve",
    "remat_p": "remat2",
}

_IN_LAX = """after_all create_token ragged_all_to_all
    abs acos acosh acospi add all_gather all_to_all and approx_top_k argmax argmin asin
asinh
    asinpi atan atan2 atan2pi atanh atanpi axis_index bitcast_convert_type broadcast_in_dim cbrt
    ceil clamp clz complex concatenate cond conj conv_general_dilated convert_element_type copy cos
    cosh cospi cumlogsumexp cummax cummin cumprod cumsum device_put div dot_general dynamic_slice
    dynamic_update_slice eq eq_to erf erf_inv erfc exp exp2 exp2m1 expm1 floor fma fmuladd gather ge
    gt imag integer_pow iota is_finite le le_to linear_solve log log1p log2 log2p1 logistic lt lt_to
    max min mul mulhi ne neg nextafter not one_minus_square optimization_barrier or pad pmax pmin
    polynomial population_count pow ppermute psum real reduce reduce_and reduce_max reduce_min
    reduce_or reduce_precision reduce_prod reduce_sum reduce_window reduce_window_max
    reduce_window_min reduce_window_sum reduce_xor rem reshape rev round rsqrt scan scatter
    scatter_add scatter_max scatter_min scatter_mul scatter_sub select_and_gather_add
    select_and_scatter_add select_n sharding_constraint shift_left shift_right_arithmetic
    shift_right_logical sign sin sinh sinpi slice sort split sqrt square squeeze stack stage sub tan
    tanh tanpi tile top_k transpose
    unstack while xor"""


def with_primitives(others: Callable[[str], Any]) -> Callable[[str], Any]:
    """A module's `__getattr__`, which adds the primitives to what `others` finds."""
    return lambda name: primitive_called(name) if name.endswith("_p") else others(name)


def listing_primitives(namespace: dict[str, Any]) -> Callable[[], list[str]]:
    """A `__dir__` to go with that."""
    return lambda: sorted({*namespace, *(f"{name}_p" for name in _IN_LAX.split())})


@functools.cache
def primitive_called(attribute: str) -> Primitive:
    """A module's `__getattr__`, for which `sin_p` is the primitive with the name `sin`."""
    if attribute.endswith("_p"):
        name = re.sub("^scatter_", "scatter-", _NAMES.get(attribute, attribute[:-2]))
        for home in ("jax.lax.linalg", "jax.random"):
            if name not in REGISTRY:  # These are loaded on first use.
                importlib.import_module(home)
        if name in REGISTRY:
            return REGISTRY[name]
        unrecorded = importlib.import_module("jax._src.compat.unrecorded").PRIMITIVES
        if name in unrecorded:
            return unrecorded[name]
    raise AttributeError(f"Javelin has no primitive {attribute}.")
