"""The call of a function whose forward derivative is given by a rule."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jax._src import ops
from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.core import refs
from jax._src.core.primitive import Tangent
from jax._src.custom_rules.custom_call import (
    CustomCall,
    ResultDims,
    check_closure_is_constant,
    in_cells,
)
from jax._src.custom_rules.custom_writes import Writes
from jax._src.transforms.batch import batch_call
from jax._src.transforms.substitute import SubstitutionTrace

JVPRule = Callable[[Sequence[Any], Sequence[Tangent]], tuple[Sequence[Any], Sequence[Tangent]]]


class CustomJVPCall(CustomCall):
    def jvp(
        self, primals: Sequence[Any], tangents: Sequence[Tangent], /, *, rule: JVPRule, **_: Any
    ) -> Any:
        return rule(primals, tangents)

    def with_captured(self, rule: JVPRule, captured: Sequence[Any], used: int) -> JVPRule:
        count = len(captured)

        def closed_rule(primals: Sequence[Any], tangents: Sequence[Tangent]) -> Any:
            check_closure_is_constant(masks.present(tangents[:used]))
            with SubstitutionTrace(captured, primals[:count]) as trace:
                return tuple(map(trace.replace, rule(primals[count:], tangents[count:])))

        return closed_rule

    def with_cells(self, rule: JVPRule, cells: Mask, writes: Writes) -> JVPRule:
        def pure_rule(primals: Sequence[Any], tangents: Sequence[Tangent]) -> Any:
            # The tangent of a ref is a ref, which the rule may keep up to date.
            starts: list[Any] = [
                ops.materialize(t, x.aval) if is_written else t
                for x, t, is_written in zip(primals, tangents, writes.written, strict=True)
            ]
            is_ref = [c and t is not None for c, t in zip(cells, starts, strict=True)]
            inputs, given = in_cells(primals, cells), in_cells(starts, is_ref)
            results, changes = rule(inputs, given)
            ends = [refs.load(t) if flag else t for t, flag in zip(given, is_ref, strict=True)]
            left_out = tuple(
                is_written and end is start
                for is_written, start, end in zip(writes.written, starts, ends, strict=True)
            )
            if any(left_out):
                derived = writes.tangents(left_out, primals, tangents)
                ends = masks.merge(left_out, derived, masks.where_not(left_out, ends))
            finals = map(refs.load, masks.where(cells, inputs))
            return [*results, *finals], [*changes, *masks.where(cells, ends)]

        return pure_rule

    def mapped(self, rule: JVPRule, dims: Sequence[int | None], results: ResultDims) -> JVPRule:
        def flat_rule(*inputs: Any) -> list[Any]:
            outputs, tangents = rule(inputs[: len(dims)], inputs[len(dims) :])
            return [*outputs, *tangents]

        def mapped_rule(primals: Sequence[Any], tangents: Sequence[Tangent]) -> Any:
            both = batch_call(results.axis, flat_rule, [*primals, *tangents], [*dims, *dims])
            outputs, output_tangents = both[: len(both) // 2], both[len(both) // 2 :]
            results.decide(outputs, output_tangents)
            return results.place(outputs), results.place(output_tangents)

        return mapped_rule


custom_jvp_call_p = CustomJVPCall("custom_jvp_call")
