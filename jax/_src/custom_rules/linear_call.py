"""The call of a linear function whose transpose is given by a rule."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

from jax._src import ops
from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.core.primitive import Linear, Tangent
from jax._src.custom_rules.custom_call import CustomCall, ResultDims, as_function
from jax._src.custom_rules.custom_vjp import Backward, closed_backward, mapped_backward
from jax._src.custom_rules.custom_writes import Writes, add_tangents
from jax._src.transforms.jvp import jvp_call


class Transpose(NamedTuple):
    """The function is linear in all operands but the first, which are its residuals."""

    num_residuals: int
    backward: Backward


class LinearCall(CustomCall):
    batches_inexact_results = True
    split = None  # type: ignore[assignment]

    def with_captured(self, rule: Transpose, captured: Sequence[Any], used: int) -> Transpose:
        return Transpose(
            len(captured) + rule.num_residuals, closed_backward(rule.backward, captured)
        )

    def with_cells(self, rule: Transpose, cells: Mask, writes: Writes) -> NoReturn:
        raise TypeError("The functions of linear_call cannot take or close over a ref.")

    def mapped(self, rule: Transpose, dims: Sequence[int | None], results: ResultDims) -> Transpose:
        backward = mapped_backward(rule.backward, dims[: rule.num_residuals], dims, results)
        return rule._replace(backward=backward)

    def jvp(self, primals: Sequence[Any], tangents: Sequence[Tangent], /, **params: Any) -> Any:
        count = params["rule"].num_residuals
        results = self.bind(*primals, **params)
        terms: Sequence[Tangent] = [None] * len(results)
        if any(masks.present(tangents[count:])):
            linear = map(ops.materialize, tangents[count:], [x.aval for x in primals[count:]])
            terms = self.bind(*primals[:count], *linear, **params)
        if any(masks.present(tangents[:count])):
            others = [*tangents[:count], *[None] * (len(primals) - count)]
            _, more = jvp_call(as_function(params["call_jaxpr"]), primals, others)
            terms = list(map(add_tangents, terms, more))
        return results, terms

    def transpose(
        self, cotangents: Sequence[Tangent], *operands: Any, **params: Any
    ) -> list[Tangent]:
        """It is a linear call too, whose transpose is this function again."""
        call, (count, backward) = params["call_jaxpr"], params["rule"]
        if any(isinstance(x, Linear) for x in operands[:count]):
            raise ValueError("linear_call cannot be transposed in its residual arguments.")
        types = [x.aval for x in operands[count:]]

        def transposed(*inputs: Any) -> list[Any]:
            terms = backward(inputs[:count], inputs[count:])
            return list(map(ops.materialize, terms[count:], types))

        def original(residuals: Sequence[Any], terms: Sequence[Tangent]) -> list[Tangent]:
            results = as_function(call)(*residuals, *map(ops.materialize, terms, types))
            return [*[None] * count, *results]

        given = list(map(ops.materialize, cotangents, call.out_avals))
        params |= {"call_jaxpr": transposed, "rule": Transpose(count, original)}
        return [None] * count + list(self.bind(*operands[:count], *given, **params))


linear_call_p = LinearCall("linear_call")
