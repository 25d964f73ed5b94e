"""The call of a function whose reverse derivative is given by a forward and a backward rule."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

from jax._src import ops
from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.control.custom_call import (
    CustomCall,
    ResultDims,
    check_closure_is_constant,
    raise_batched_only_in_rule,
)
from jax._src.core.primitive import Batched, Primitive, Tangent
from jax._src.transforms.batch import BatchTrace, batch_call
from jax._src.transforms.substitute import SubstitutionTrace

Backward = Callable[[Sequence[Any], Sequence[Tangent]], Sequence[Tangent]]
"""Maps the residuals and the cotangents of the results to those of the operands."""


class Forward(NamedTuple):
    results: Sequence[Any]
    residuals: Sequence[Any]
    backward: Backward


VJPRule = Callable[[Sequence[Any], Mask], Forward]
"""Takes the operands, and which of them are perturbed."""


class CustomVJPCall(CustomCall):
    # The cotangent of a shared result is a sum over the axis, which the backward rule would take
    # for that of each point.
    batches_inexact_results = True

    def jvp(
        self, primals: Sequence[Any], tangents: Sequence[Tangent], /, *, rule: VJPRule, **_: Any
    ) -> Any:
        perturbed = masks.present(tangents)
        results, residuals, backward = rule(primals, perturbed)
        types = tuple(x.aval.to_tangent_aval() for x in results)
        return results, custom_lin_p.bind(
            *residuals,
            *masks.drop_none(tangents),
            backward=backward,
            perturbed=perturbed,
            types=types,
        )

    def with_captured(self, rule: VJPRule, captured: Sequence[Any], used: int) -> VJPRule:
        count = len(captured)

        def closed_rule(primals: Sequence[Any], perturbed: Mask) -> Forward:
            check_closure_is_constant(perturbed[:used])
            with SubstitutionTrace(captured, primals[:count]) as trace:
                forward = rule(primals[count:], perturbed[count:])

            def backward(residuals: Sequence[Any], cotangents: Sequence[Tangent]) -> list[Tangent]:
                with SubstitutionTrace(captured, residuals[:count]) as trace:
                    return [None] * count + trace.replace(
                        inner_backward(residuals[count:], cotangents)
                    )

            inner_backward = forward.backward
            residuals = [*primals[:count], *trace.replace(forward.residuals)]
            return Forward(trace.replace(forward.results), residuals, backward)

        return closed_rule

    def mapped(self, rule: VJPRule, dims: Sequence[int | None], results: ResultDims) -> VJPRule:
        axis = results.axis

        def collected(cotangent: Batched, dim: int | None) -> Tangent:
            if cotangent.value is None:
                return None
            if dim is not None:
                return ops.batched_at(cotangent, dim, axis)
            if any(masks.present(results.dims)):
                return ops.reduce_sum(ops.batched_at(cotangent, 0, axis), [0])
            return cotangent.value if cotangent.dim is None else raise_batched_only_in_rule()

        def mapped_rule(primals: Sequence[Any], perturbed: Mask) -> Forward:
            with BatchTrace(axis) as trace:
                outputs, saved, inner_backward = rule(
                    list(map(trace.wrap, primals, dims)), perturbed
                )
            outputs, saved = list(map(trace.unwrap, outputs)), list(map(trace.unwrap, saved))
            results.batch_inexact |= any(x.dim is not None for x in outputs + saved)
            results.decide(outputs)
            saved_dims = [x.dim for x in saved]

            def flat_backward(*inputs: Any) -> Sequence[Tangent]:
                return inner_backward(inputs[: len(saved_dims)], inputs[len(saved_dims) :])

            def backward(residuals: Sequence[Any], cotangents: Sequence[Tangent]) -> list[Tangent]:
                terms = batch_call(
                    axis, flat_backward, [*residuals, *cotangents], saved_dims + results.dims
                )
                return list(map(collected, terms, dims))

            return Forward(results.place(outputs), [x.value for x in saved], backward)

        return mapped_rule


custom_vjp_call_p = CustomVJPCall("custom_vjp_call")


class CustomLinear(Primitive):
    """The linear map of which only the transpose is known. It takes residuals, then tangents."""

    multiple_results = True

    def infer(self, *_: Any, types: tuple[Any, ...], **params: Any) -> list[Any]:
        return list(types)

    def transpose(
        self,
        cotangents: Sequence[Tangent],
        *operands: Any,
        backward: Backward,
        perturbed: Mask,
        types: Any,
    ) -> list[Tangent]:
        residuals = operands[: len(operands) - sum(perturbed)]
        return [None] * len(residuals) + masks.where(perturbed, backward(residuals, cotangents))

    def refuse(self, *_: Any, **params: Any) -> NoReturn:
        raise TypeError(
            "can't apply forward-mode autodiff (jvp) to a custom_vjp function. Use custom_jvp, "
            "which gives both modes."
        )

    impl = lower = jvp = batch = discharge = refuse


custom_lin_p = CustomLinear("custom_lin")
