"""The call of a function whose mapped form is given by a rule."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jax._src import ops
from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.control.call import separate_tangents
from jax._src.core.evaluation import evaluate
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.mentions import mentioned_in
from jax._src.core.primitive import Axis, Batched, Tangent
from jax._src.core.values import Array
from jax._src.custom_rules.custom_call import CustomCall, as_function
from jax._src.transforms.batch import BatchTrace, batch_call, leading
from jax._src.transforms.jvp import jvp_call, jvp_jaxpr, nonzero_results
from jax._src.transforms.prune import prune_jaxpr
from jax._src.transforms.substitute import SubstitutionTrace

VmapRule = Callable[[Axis, Sequence[Any], Mask], tuple[Sequence[Array], Mask]]
"""Maps operands to results. The marked ones of each are stacked along their first axis."""


class CustomVmapCall(CustomCall):
    """It is closed before it is bound, so `call_jaxpr` is a jaxpr."""

    def with_captured(self, rule: VmapRule, captured: Sequence[Any], used: int) -> VmapRule:
        count = len(captured)

        def closed_rule(axis: Axis, values: Sequence[Any], batched: Mask) -> Any:
            if any(batched[:count]):
                raise ValueError(
                    "A custom_vmap function closes over a mapped value, which its rule does not "
                    "cover. Pass that value as an argument."
                )
            with SubstitutionTrace(captured, values[:count]) as trace:
                results, flags = rule(axis, values[count:], batched[count:])
                return trace.replace(results), flags

        return closed_rule

    def batch(self, axis: Axis, *operands: Batched, **params: Any) -> list[Batched]:
        batched = tuple(x.dim is not None for x in operands)
        values = [x.value if x.dim is None else ops.batched_at(x, 0, axis) for x in operands]
        if not any(batched):
            if axis.name in mentioned_in(params["call_jaxpr"]):  # The rule needs a mapped operand.
                return batch_call(axis, as_function(params["call_jaxpr"]), values, leading(batched))
            return [Batched(x, None) for x in self.bind(*values, **params)]
        results, flags = params["rule"](axis, values, batched)
        return list(map(Batched, results, leading(flags)))

    def jvp(
        self,
        primals: Sequence[Any],
        tangents: Sequence[Tangent],
        /,
        *,
        call_jaxpr: Jaxpr,
        **params: Any,
    ) -> Any:
        perturbed = masks.present(tangents)
        # The rule may depend on more than the function does.
        nonzero = tuple(aval.to_tangent_aval() is aval for aval in call_jaxpr.out_avals)
        derivative = jvp_jaxpr(call_jaxpr, perturbed, nonzero)
        params["rule"] = _differentiated(params["rule"], derivative.jaxpr, perturbed, nonzero)
        results = self.bind(
            *primals, *masks.drop_none(tangents), call_jaxpr=derivative.jaxpr, **params
        )
        return separate_tangents(results, nonzero)


def _differentiated(rule: VmapRule, jvp: Jaxpr, perturbed: Mask, nonzero: Mask) -> VmapRule:
    """The rule of a function's jvp is the jvp of its rule."""
    count = len(perturbed)

    def derivative(
        axis: Axis, primals: Sequence[Any], tangents: Sequence[Any], batched: Mask
    ) -> tuple[list[Any], Mask]:
        flags: list[bool] = []

        def run(*inputs: Any) -> Sequence[Array]:
            results, flags[:] = rule(axis, inputs, batched)
            return results

        results, changes = jvp_call(run, primals, tangents)
        changes = nonzero_results(changes, [x.aval for x in results], nonzero)
        return results + masks.where(nonzero, changes), (*flags, *masks.where(nonzero, flags))

    def jvp_rule(axis: Axis, values: Sequence[Any], batched: Mask) -> Any:
        primals, tangents = values[:count], masks.spread(perturbed, values[count:])
        in_primals = batched[:count]
        in_tangents = tuple(map(bool, masks.spread(perturbed, batched[count:])))
        if not any(in_primals):  # As in `jacfwd`, the function runs at one point.
            with BatchTrace(axis) as trace:
                mapped = list(map(trace.wrap, tangents, leading(in_tangents)))
                results, flags = derivative(axis, primals, mapped, in_primals)
            if not any(flags):
                unwrapped = list(map(trace.unwrap, results))
                is_mapped = tuple(x.dim is not None for x in unwrapped)
                return _stacked(unwrapped, is_mapped, axis), is_mapped
        if not any(in_tangents) and (
            shared := _shared_tangents(jvp, len(nonzero), values, batched)
        ):
            outputs, flags = rule(axis, primals, in_primals)
            return [*outputs, *shared], (*flags, *[False] * len(shared))
        either = masks.union(in_primals, in_tangents)
        primals, tangents = (
            _stacked(list(map(Batched, group, leading(marked))), either, axis)
            for group, marked in [(primals, in_primals), (tangents, in_tangents)]
        )
        return derivative(axis, primals, tangents, either)

    return jvp_rule


def _shared_tangents(jvp: Jaxpr, count: int, values: Sequence[Any], batched: Mask) -> list[Array]:
    """The outputs from `count` on, if none depends on a batched input, as in a linear function."""
    pruned = prune_jaxpr(jvp, tuple(i >= count for i in range(len(jvp.outvars))))
    if any(masks.where(pruned.used_inputs, batched)):
        return []
    return evaluate(pruned.taking(pruned.used_inputs), masks.where(pruned.used_inputs, values))


def _stacked(items: Sequence[Batched], wanted: Mask, axis: Axis) -> list[Any]:
    return [
        ops.batched_at(x, 0, axis) if flag and x.value is not None else x.value
        for x, flag in zip(items, wanted, strict=True)
    ]


custom_vmap_p = CustomVmapCall("custom_vmap_call")
