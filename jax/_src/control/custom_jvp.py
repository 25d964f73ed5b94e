"""The call of a function whose forward derivative is given by a rule."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jax._src.base import masks
from jax._src.control.custom_call import CustomCall, ResultDims, check_closure_is_constant
from jax._src.core.primitive import Tangent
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
