"""Calls with custom derivatives as JAX passes them around: as flat wrapped functions, `subfuns`.

They are the function and `jvp(*primals, *tangents)`, which gives the results and then their
tangents. Or they are the function, `fwd` and `bwd`. `fwd` takes each primal and then whether it is
perturbed, and gives the residuals and then the results. `bwd(*residuals, *cotangents)` gives a
pair, whose first entry is the cotangents.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jax._src import ops
from jax._src.api.signature import SymbolicZero
from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.compat.differentiation import Zero
from jax._src.compat.wrapped_functions import WrappedFun, wrap_init
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.primitive import Tangent
from jax._src.core.staging import stage
from jax._src.core.values import Array, as_array
from jax._src.custom_rules.custom_call import CustomCall, as_function
from jax._src.custom_rules.custom_jvp import custom_jvp_call_p
from jax._src.custom_rules.custom_vjp import Forward, custom_vjp_call_p
from jax._src.pytrees import tree
from jax._src.types import dtypes

Params = dict[str, Any]


def _inward(tangent: Any) -> Tangent:
    if tangent is None or isinstance(tangent, Zero | SymbolicZero):
        return None
    array = as_array(tangent, "A tangent")
    return None if array.dtype == dtypes.float0 else array


def _outward(tangent: Tangent, aval: Any, symbolic_zeros: bool = False) -> Any:
    if tangent is None and symbolic_zeros:
        return SymbolicZero(aval.to_tangent_aval())
    return ops.materialize(tangent, aval)


def _halves(items: Sequence[Any]) -> tuple[Sequence[Any], Sequence[Any]]:
    return items[: len(items) // 2], items[len(items) // 2 :]


class _Subfunctions:
    """The flat functions of one of our calls."""

    def __init__(self, params: Params) -> None:
        self.params = params
        self._forward: Forward | None = None

    def function(self, *operands: Any) -> Sequence[Array]:
        return as_function(self.params["call_jaxpr"])(*map(as_array, operands))

    def jvp(self, *inputs: Any) -> list[Array]:
        primals, tangents = _halves(inputs)
        rule = self.params["rule"]
        results, changes = rule(list(map(as_array, primals)), list(map(_inward, tangents)))
        if self.params.get("builtin"):
            # JAX's functions compute their tangents. A trace may hold a result and its tangent in
            # different forms if one is computed and the other only passed on.
            given = set(map(id, tangents))
            changes = [ops.mul(x, ops.constant(x, 1)) if id(x) in given else x for x in changes]
        return [*results, *map(_outward, changes, [x.aval for x in results])]

    def fwd(self, *inputs: Any) -> list[Array]:
        primals = list(map(as_array, inputs[::2]))
        found = self.params["rule"](primals, tuple(map(bool, inputs[1::2])))
        self._types = [x.aval for x in primals]
        self._forward = Forward(
            [0] * len(found.results), [0] * len(found.residuals), found.backward
        )
        return [*found.residuals, *found.results]

    def out_trees(self) -> tuple[tree.PyTreeDef, tree.PyTreeDef, list[None]]:
        assert self._forward is not None
        results, residuals, _ = self._forward
        return tree.structure(results), tree.structure(residuals), [None] * len(residuals)

    def bwd(self, *inputs: Any) -> tuple[list[Array], None]:
        assert self._forward is not None
        count = len(self._forward.residuals)
        terms = self._forward.backward(inputs[:count], list(map(_inward, inputs[count:])))
        return list(map(_outward, terms, self._types)), None


def with_subfunctions(primitive: CustomCall, params: Params) -> Params:
    """The parameters of a call in JAX's form, which `bind` takes too."""
    parts = _Subfunctions(primitive.rule_params(params))
    if primitive is custom_jvp_call_p:
        subfuns = wrap_init(parts.function), wrap_init(parts.jvp)
        return {"subfuns": subfuns, "symbolic_zeros": False}
    flat = tuple(map(wrap_init, (parts.function, parts.fwd, parts.bwd)))
    return {"subfuns": flat, "out_trees": parts.out_trees, "symbolic_zeros": False}


def _untouched(subfuns: Sequence[WrappedFun]) -> Params | None:
    """The parameters that they were made from, unless something has been done to them since."""
    owners = [None if x.transforms else getattr(x.f, "__self__", None) for x in subfuns]
    is_ours = isinstance(owners[0], _Subfunctions) and all(x is owners[0] for x in owners)
    return owners[0].params if is_ours and owners[0] else None


def _jvp_rule(jvp: WrappedFun, *, symbolic_zeros: bool) -> Callable[..., Any]:
    def rule(primals: Sequence[Any], tangents: Sequence[Tangent]) -> Any:
        pairs = zip(tangents, primals, strict=True)
        given = [_outward(tangent, x.aval, symbolic_zeros) for tangent, x in pairs]
        results, changes = _halves(_call(jvp, *primals, *given))
        return list(map(as_array, results)), list(map(_inward, changes))

    return rule


def _vjp_rule(
    fwd: WrappedFun, bwd: WrappedFun, *, out_trees: Callable[[], Any], symbolic_zeros: bool
) -> Callable[..., Any]:
    def rule(primals: Sequence[Any], perturbed: Mask) -> Forward:
        inputs = [x for pair in zip(primals, perturbed, strict=True) for x in pair]
        outputs = list(map(as_array, _call(fwd, *inputs)))
        count = len(outputs) - out_trees()[0].num_leaves
        types = [x.aval for x in outputs[count:]]

        def backward(residuals: Sequence[Any], cotangents: Sequence[Tangent]) -> list[Tangent]:
            given = [
                _outward(*pair, symbolic_zeros) for pair in zip(cotangents, types, strict=True)
            ]
            return list(map(_inward, _call(bwd, *residuals, *given)[0]))

        return Forward(outputs[count:], outputs[:count], backward)

    return rule


def _call(function: WrappedFun, *args: Any) -> Any:
    """A rule may run more than once, and each run stores its side results."""
    for store in function.stores:
        store.reset()
    return function.call_wrapped(*args)


def _binding(primitive: CustomCall, make_rule: Callable[..., Any]) -> Callable[..., Any]:
    def with_options(*operands: Any, subfuns: Any = None, **params: Any) -> Any:
        if subfuns is None:
            return primitive.bind(*operands, **primitive.rule_params(params))
        if (own := _untouched(subfuns)) is not None:
            return primitive.bind(*operands, **own)
        function, *rules = subfuns
        return primitive.bind(
            *operands,
            call_jaxpr=lambda *xs: list(map(as_array, _call(function, *xs))),
            rule=make_rule(*rules, **params),
            closure=(),
            name=function.__name__,
        )

    return with_options


def _shown_jvp_params(types: Sequence[Any], params: Params) -> Params:
    def jvp_jaxpr(*is_zero: bool) -> tuple[Jaxpr, list[Any], list[bool]]:
        """From the operands and their nonzero tangents to the results and theirs."""
        nonzero = [not flag for flag in is_zero]
        zero_results: list[bool] = []

        def run(*inputs: Array) -> list[Array]:
            given = masks.spread(nonzero, inputs[len(types) :])
            results, changes = params["rule"](inputs[: len(types)], list(map(_inward, given)))
            zero_results.extend(change is None for change in changes)
            return [*results, *masks.drop_none(changes)]

        tangent_types = [x.to_tangent_aval() for x in masks.where(nonzero, types)]
        jaxpr = stage(run, [*types, *tangent_types])
        return jaxpr, jaxpr.consts, zero_results

    return {**params, **CustomCall.hints, "jvp_jaxpr_fun": wrap_init(jvp_jaxpr)}


vars(custom_jvp_call_p).update(
    optional=frozenset([*CustomCall.hints, "jvp_jaxpr_fun", "subfuns"]),
    all_params=_shown_jvp_params,
    with_options=_binding(custom_jvp_call_p, _jvp_rule),
)
vars(custom_vjp_call_p).update(
    optional=frozenset([*CustomCall.hints, "out_trees", "subfuns"]),
    with_options=_binding(custom_vjp_call_p, _vjp_rule),
)
