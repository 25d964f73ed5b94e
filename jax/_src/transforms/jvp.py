"""Forward-mode differentiation."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from jax._src import ops
from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.base.repetition import FlatFunction, Recalled
from jax._src.core.evaluation import evaluate
from jax._src.core.jaxpr import Jaxpr, derived
from jax._src.core.primitive import Primitive, Tangent
from jax._src.core.staging import StagingTrace
from jax._src.core.trace import Trace, Tracer
from jax._src.core.values import Array, ArrayImpl
from jax._src.types import dtypes


class JVPTracer(Tracer):
    """A value with its tangent. A value whose tangent is zero is not wrapped."""

    __slots__ = ("primal", "tangent")

    def __init__(self, trace: JVPTrace, primal: Array, tangent: Array) -> None:
        self._trace, self.primal, self.tangent, self.aval = trace, primal, tangent, primal.aval

    def to_concrete_value(self) -> ArrayImpl | None:
        primal: Any = self.primal
        return primal.to_concrete_value() if isinstance(primal, Tracer) else primal

    def origin(self) -> str:
        if isinstance(self.primal, Tracer):
            return self.primal.origin()
        return (
            "It is being differentiated, and would lose its derivative outside of `jax.numpy` or "
            "in the closure of a function with a custom derivative."
        )

    def __repr__(self) -> str:
        return f"JVPTracer(primal={self.primal}, type={self.aval})"


class JVPTrace(Trace):
    def __init__(self, parent: Trace | None = None) -> None:
        super().__init__(parent)
        self.computes_on_arrays = self.parent.computes_on_arrays
        self.recalls, self.eager_lanes = self.parent.recalls, self.parent.eager_lanes

    def describe(self) -> str:
        return "differentiation"

    def wrap(self, primal: Any, tangent: Tangent) -> Any:
        if tangent is None or not dtypes.has_tangents(primal.aval.dtype):
            return primal
        if primal.aval.is_annotated:
            tangent = ops.cut_as(ops.vary(tangent, primal.aval.manual_axes), primal.aval)
        return JVPTracer(self, primal, tangent)

    def unwrap(self, values: Sequence[Any]) -> tuple[list[Any], list[Tangent]]:
        primals: list[Any] = list(values)
        tangents: list[Tangent] = [None] * len(values)
        for i, value in enumerate(values):
            if type(value) is JVPTracer and value._trace is self:
                primals[i], tangents[i] = value.primal, value.tangent
        return primals, tangents

    def process(self, primitive: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Any:
        for x in operands:
            if type(x) is JVPTracer and x._trace is self:
                break
        else:
            return primitive.bind(*operands, **params)
        result, tangent = primitive.jvp(*self.unwrap(operands), **params)
        if primitive.multiple_results:
            return [self.wrap(*pair) for pair in zip(result, tangent, strict=True)]
        return self.wrap(result, tangent)

    def recall(self, key: Hashable, function: FlatFunction, operands: list[Any]) -> Recalled | None:
        primals, tangents = self.unwrap(operands)
        if not any(perturbed := masks.present(tangents)):
            return self.parent.recall(key, function, operands)

        def differentiated(*inputs: Any) -> Recalled:
            given = masks.spread(perturbed, inputs[len(perturbed) :])
            with JVPTrace() as trace:
                outputs, facts = function(*map(trace.wrap, inputs, given))
                results, changes = trace.unwrap(outputs)
            return results + masks.drop_none(changes), (masks.present(changes), facts)

        inputs = primals + masks.drop_none(tangents)
        if not (recalled := self.parent.recall(("jvp", key, perturbed), differentiated, inputs)):
            return None
        results, (nonzero, facts) = recalled
        return list(map(self.wrap, results, masks.spread(nonzero, results[len(nonzero) :]))), facts


def jvp_call(
    function: Callable[..., Sequence[Any]], primals: Sequence[Any], tangents: Sequence[Tangent]
) -> tuple[list[Any], list[Tangent]]:
    """The results of a flat function, and their tangents."""
    with JVPTrace() as trace:
        return trace.unwrap(function(*map(trace.wrap, primals, tangents)))


class Differentiated(NamedTuple):
    """A jaxpr on tangents or cotangents, of which it takes and gives only the nonzero ones."""

    jaxpr: Jaxpr
    nonzero: Mask


def nonzero_results(
    tangents: Sequence[Tangent], types: Sequence[Any], required: Mask | None
) -> list[Tangent]:
    """`tangents`, with actual zeros wherever one is required."""
    return [
        ops.materialize(tangent, aval) if is_required else tangent
        for tangent, aval, is_required in zip(
            tangents, types, required or [False] * len(types), strict=True
        )
    ]


@derived
def jvp_jaxpr(jaxpr: Jaxpr, perturbed: Mask, required: Mask | None = None) -> Differentiated:
    """Maps (inputs, tangents of the `perturbed` inputs) to (outputs, their nonzero tangents).

    The tangents of the `required` outputs count as nonzero.
    """
    with StagingTrace() as trace:
        primals = [trace.new_input(aval) for aval in jaxpr.in_avals]
        given = [trace.new_input(x.aval.to_tangent_aval()) for x in masks.where(perturbed, primals)]
        results, tangents = jvp_call(
            lambda *xs: evaluate(jaxpr, xs), primals, masks.spread(perturbed, given)
        )
        tangents = nonzero_results(tangents, jaxpr.out_avals, required)
        return Differentiated(
            trace.finish(results + masks.drop_none(tangents)), masks.present(tangents)
        )
