"""The call of a function whose reverse derivative is given by a forward and a backward rule."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

from jax._src import ops
from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.core import refs
from jax._src.core.primitive import Batched, Primitive, Tangent
from jax._src.custom_rules.custom_call import (
    CustomCall,
    ResultDims,
    check_closure_is_constant,
    in_cells,
    raise_batched_only_in_rule,
)
from jax._src.custom_rules.custom_writes import Writes, add_tangents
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
    passes_mapped_refs = True  # The backward rule may write to one.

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

    def discharge(self, operands: Sequence[Any], cells: Mask, **params: Any) -> Sequence[Any]:
        refs.require_distinct(masks.where(cells, operands))
        return super().discharge(operands, cells, **params)

    def with_captured(self, rule: VJPRule, captured: Sequence[Any], used: int) -> VJPRule:
        count = len(captured)

        def closed_rule(primals: Sequence[Any], perturbed: Mask) -> Forward:
            check_closure_is_constant(perturbed[:used])
            with SubstitutionTrace(captured, primals[:count]) as trace:
                forward = rule(primals[count:], perturbed[count:])

            residuals = [*primals[:count], *trace.replace(forward.residuals)]
            backward = closed_backward(forward.backward, captured)
            return Forward(trace.replace(forward.results), residuals, backward)

        return closed_rule

    def with_cells(self, rule: VJPRule, cells: Mask, writes: Writes) -> VJPRule:
        def pure_rule(primals: Sequence[Any], perturbed: Mask) -> Forward:
            inputs = in_cells(primals, cells)
            results, saved, inner_backward = rule(inputs, perturbed)
            own = masks.where(cells, inputs)
            is_own, count = [any(x is cell for cell in own) for x in saved], len(results)

            def backward(residuals: Sequence[Any], cotangents: Sequence[Tangent]) -> list[Tangent]:
                residuals, operands = residuals[: len(is_own)], residuals[len(is_own) :]
                given = in_cells(residuals, is_own)
                terms = inner_backward(given, cotangents[:count])
                pairs = masks.where(is_own, zip(given, residuals, strict=True))
                if any(refs.load(cell) is not value for cell, value in pairs):
                    raise NotImplementedError(
                        "A backward rule can write only to a ref that was made outside the "
                        "differentiated function."
                    )
                # The rule covers the results, but not what the refs hold after the call.
                ends = masks.spread(cells, cotangents[count:])
                through_refs = writes.cotangents(perturbed, operands, ends)
                return list(map(add_tangents, terms, through_refs))

            values = [refs.load(x) if flag else x for x, flag in zip(saved, is_own, strict=True)]
            values += primals if any(writes.written) else []
            return Forward([*results, *map(refs.load, own)], values, backward)

        return pure_rule

    def mapped(self, rule: VJPRule, dims: Sequence[int | None], results: ResultDims) -> VJPRule:
        def mapped_rule(primals: Sequence[Any], perturbed: Mask) -> Forward:
            with BatchTrace(results.axis) as trace:
                outputs, saved, backward = rule(list(map(trace.wrap, primals, dims)), perturbed)
            outputs, saved = list(map(trace.unwrap, outputs)), list(map(trace.unwrap, saved))
            results.batch_inexact |= any(x.dim is not None for x in outputs + saved)
            results.decide(outputs)
            backward = mapped_backward(backward, [x.dim for x in saved], dims, results)
            return Forward(results.place(outputs), [x.value for x in saved], backward)

        return mapped_rule


def closed_backward(backward: Backward, captured: Sequence[Any]) -> Backward:
    """A backward rule whose first residuals, and operands, are values for `captured`."""
    count = len(captured)

    def closed(residuals: Sequence[Any], cotangents: Sequence[Tangent]) -> list[Tangent]:
        with SubstitutionTrace(captured, residuals[:count]) as trace:
            return [None] * count + trace.replace(backward(residuals[count:], cotangents))

    return closed


def mapped_backward(
    backward: Backward,
    residual_dims: Sequence[int | None],
    operand_dims: Sequence[int | None],
    results: ResultDims,
) -> Backward:
    axis, count = results.axis, len(residual_dims)

    def collected(cotangent: Batched, dim: int | None) -> Tangent:
        if cotangent.value is None:
            return None
        if dim is not None:
            return ops.batched_at(cotangent, dim, axis)
        if any(masks.present(results.dims)):
            return ops.reduce_sum(ops.batched_at(cotangent, 0, axis), [0])
        return cotangent.value if cotangent.dim is None else raise_batched_only_in_rule()

    def mapped(residuals: Sequence[Any], cotangents: Sequence[Tangent]) -> list[Tangent]:
        terms = batch_call(
            axis,
            lambda *inputs: backward(inputs[:count], inputs[count:]),
            [*residuals, *cotangents],
            [*residual_dims, *results.dims],
        )
        return list(map(collected, terms, operand_dims))

    return mapped


custom_vjp_call_p = CustomVJPCall("custom_vjp_call")


class CustomLinear(Primitive):
    """The linear map of which only the transpose is known. It takes residuals, then tangents."""

    holds = "transpose_rule"
    infers_annotations = True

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
