"""Partial evaluation: computing what is known now, and recording the rest for later."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.core.evaluation import evaluate
from jax._src.core.jaxpr import Jaxpr, derived
from jax._src.core.primitive import Primitive
from jax._src.core.staging import JitTracer, StagingTrace
from jax._src.core.values import ArrayImpl
from jax._src.transforms.prune import prune_jaxpr


class SplitTrace(StagingTrace):
    """Records the operations that depend on its inputs, and passes all others to its parent.

    The known values that recorded operations use, the residuals, become the jaxpr's constants.
    """

    def __init__(self) -> None:
        super().__init__()
        self.computes_on_arrays = self.parent.computes_on_arrays
        self.eager_lanes = self.parent.eager_lanes

    def describe(self) -> str:
        return "linearization"

    def is_unknown(self, value: Any) -> bool:
        return type(value) is JitTracer and value._trace is self

    def process(self, primitive: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Any:
        for x in operands:
            if type(x) is JitTracer and x._trace is self:
                break
        else:
            return primitive.bind(*operands, **params)
        if primitive.split is None:
            return self.record(primitive, operands, params)
        return primitive.split(self, operands, tuple(map(self.is_unknown, operands)), **params)


class Split(NamedTuple):
    """A jaxpr in two parts.

    Attributes:
      known: maps the known inputs to the known outputs, then the residuals that it computes.
      unknown: maps the residuals, then the unknown inputs, to the unknown outputs.
      forwarded: for each residual, its position among the known inputs, or None if it is computed.
    """

    known: Jaxpr
    unknown: Jaxpr
    unknown_outputs: Mask
    forwarded: tuple[int | None, ...]

    @property
    def num_known_outputs(self) -> int:
        return self.unknown_outputs.count(False)

    def residuals(self, known_inputs: Sequence[Any], computed: Sequence[Any]) -> list[Any]:
        remaining = iter(computed)
        return [next(remaining) if i is None else known_inputs[i] for i in self.forwarded]


@derived
def split_jaxpr(jaxpr: Jaxpr, unknown: Mask, required: Mask | None = None) -> Split:
    """Cuts `jaxpr` by dependence on the `unknown` inputs. `required` outputs count as unknown."""
    with StagingTrace() as first:
        known_inputs = [first.new_input(aval) for aval in masks.where_not(unknown, jaxpr.in_avals)]
        with SplitTrace() as second:
            unknown_inputs = [
                second.new_input(aval) for aval in masks.where(unknown, jaxpr.in_avals)
            ]
            results = evaluate(jaxpr, masks.merge(unknown, unknown_inputs, known_inputs))
            outputs = tuple(map(second.is_unknown, results))
            outputs = masks.union(outputs, required or outputs)
            rest = prune_jaxpr(second.finish(masks.where(outputs, results))).jaxpr
        rest, residuals = rest.open(lambda value: not isinstance(value, ArrayImpl))
        positions = {id(value): i for i, value in enumerate(known_inputs)}
        computed = [value for value in residuals if id(value) not in positions]
        known = prune_jaxpr(first.finish(masks.where_not(outputs, results) + computed)).jaxpr
    return Split(known, rest, outputs, tuple(positions.get(id(value)) for value in residuals))
