"""Vectorization: running a function on stacks of values at once."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, cast

from jax._src import ops
from jax._src.base import masks, source
from jax._src.base.masks import Mask
from jax._src.base.repetition import FlatFunction, Recalled
from jax._src.core import refs
from jax._src.core.evaluation import evaluate
from jax._src.core.jaxpr import Jaxpr, derived
from jax._src.core.mentions import mentions
from jax._src.core.primitive import Axis, Batched, Primitive
from jax._src.core.refs import Ref
from jax._src.core.staging import StagingTrace
from jax._src.core.trace import Trace, Tracer, using
from jax._src.core.values import Array

Dims = tuple[int | None, ...]


class BatchTracer(Tracer):
    """One of the values that `val` stacks along `batch_dim`. A shared value is not wrapped."""

    __slots__ = ("_location", "batch_dim", "val")
    _trace: BatchTrace

    def __init__(self, trace: BatchTrace, value: Array, dim: int) -> None:
        self._trace, self.val, self.batch_dim = trace, value, dim
        self.aval = value.aval.without_axis(dim)
        self._location = source.capture()

    def origin(self) -> str:
        return (
            f"It differs along the axis of a vmap, and comes from {source.describe(self._location)}"
        )


class BatchTrace(Trace):
    """Traces with the very same `Axis` object interpret each other's tracers.

    So a function that closed over a tracer can be run later, as a custom derivative is.
    """

    def __init__(self, axis: Axis) -> None:
        super().__init__()
        self.axis = axis
        self.recalls = self.parent.recalls and axis.spmd_name is None and not axis.mesh_axes
        if self.parent.eager_lanes is not None and type(axis.size) is int:
            self.eager_lanes = self.parent.eager_lanes * axis.size

    def describe(self) -> str:
        return "vmap"

    def made(self, value: Tracer | Ref) -> bool:
        return type(value._trace) is BatchTrace and value._trace.axis is self.axis

    def wrap(self, value: Any, dim: int | None) -> Any:
        if dim is None or value is None:
            return value
        if type(value) is Ref:
            return Ref(self, value.aval.without_axis(dim), mapped=Batched(cast(Any, value), dim))
        return BatchTracer(self, value, dim)

    def unwrap(self, value: Any) -> Batched:
        if type(value) is BatchTracer and value._trace.axis is self.axis:
            return Batched(value.val, value.batch_dim)
        if type(value) is Ref and value._mapped is not None and self.made(value):
            return value._mapped
        return Batched(value, None)

    def process(self, primitive: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Any:
        batched = [self.unwrap(operand) for operand in operands]
        # A Python function among the parameters may have closed over a batched value.
        if primitive.close is None:
            if all(x.dim is None for x in batched) and not self._concerns(primitive, params):
                return primitive.bind(*operands, **params)
            # Mistakes are reported in the shapes that the user's function sees.
            primitive.check(operands, params)
        if (
            primitive.discharge
            and not primitive.passes_mapped_refs
            and self.has_mapped_ref(operands)
        ):
            return self.bind_on_copies(primitive, operands, params)
        result = primitive.batch(self.axis, *batched, **params)
        wrap = self._wrap_on_mesh if self.axis.mesh_axes else self.wrap
        if primitive.multiple_results:
            return [wrap(*item) for item in result]
        return wrap(*result)

    def _wrap_on_mesh(self, value: Any, dim: int | None) -> Any:
        """A rule need not keep the mapped axis cut."""
        if dim is not None and isinstance(value, Array):
            value = ops.laid_out(value, dim, self.axis)
        return self.wrap(value, dim)

    def recall(self, key: Hashable, function: FlatFunction, operands: list[Any]) -> Recalled | None:
        if not operands:
            return self.parent.recall(key, function, operands)
        values, dims = zip(*map(self.unwrap, operands), strict=True)

        def mapped(*inputs: Any) -> Recalled:
            with BatchTrace(Axis(self.axis.size)) as trace:
                outputs, facts = function(*map(trace.wrap, inputs, dims))
                results = list(map(trace.unwrap, outputs))
            return [x.value for x in results], ([x.dim for x in results], facts)

        recalled = self.parent.recall(("vmap", key, dims, self.axis.size), mapped, list(values))
        if recalled is None:
            return None
        results, (result_dims, facts) = recalled
        return list(map(self.wrap, results, result_dims)), facts

    def has_mapped_ref(self, operands: Sequence[Any]) -> bool:
        return any(type(x) is Ref and self.unwrap(x).dim is not None for x in operands)

    def bind_on_copies(self, primitive: Primitive, operands: Sequence[Any], params: Any) -> Any:
        """Applies the primitive to cells in the place of the mapped refs, and then writes those."""
        refs.require_distinct(self.unwrap(x).value for x in operands)
        is_mapped = [self.has_mapped_ref([x]) for x in operands]
        with using(self):
            mapped = masks.where(is_mapped, operands)
            values = list(map(ops.read_ref, mapped))
            cells = list(map(refs.new_cell, values))
            others = masks.where_not(is_mapped, operands)
            result = primitive.bind(*masks.merge(is_mapped, cells, others), **params)
            for ref, cell, value in zip(mapped, cells, values, strict=True):
                if refs.load(cell) is not value:
                    ops.write_ref(ref, refs.load(cell))
        return result

    def _concerns(self, primitive: Primitive, params: dict[str, Any]) -> bool:
        name = self.axis.name
        return primitive.batches_shared or (
            name is not None and name in mentions(primitive, params)
        )


def batch_call(
    axis: Axis,
    function: Callable[..., Sequence[Any]],
    values: Sequence[Any],
    dims: Sequence[int | None],
) -> list[Batched]:
    """Maps a flat function over `axis`. None may stand in place of a value, in and out."""
    with BatchTrace(axis) as trace:
        return [trace.unwrap(result) for result in function(*map(trace.wrap, values, dims))]


class BatchedJaxpr(NamedTuple):
    jaxpr: Jaxpr
    dims: Dims

    @property
    def batched(self) -> Mask:
        return tuple(dim is not None for dim in self.dims)


def leading(mask: Sequence[bool]) -> Dims:
    return tuple(0 if is_batched else None for is_batched in mask)


@derived
def batch_jaxpr(jaxpr: Jaxpr, axis: Axis, dims: Dims, required: Mask | None = None) -> BatchedJaxpr:
    """Maps `jaxpr` over inputs stacked along `dims`. `required` outputs get axis 0."""
    axis = Axis(*axis)  # The result is shared with equal axes, so it must not know this one.
    with StagingTrace() as trace:
        inputs = [
            trace.new_input(aval if dim is None else axis.stacked_type(aval, dim))
            for aval, dim in zip(jaxpr.in_avals, dims, strict=True)
        ]
        results = batch_call(axis, lambda *xs: evaluate(jaxpr, xs), inputs, dims)
        results = [
            Batched(ops.batched_at(result, 0, axis), 0) if is_required else result
            for result, is_required in zip(results, required or [False] * len(results), strict=True)
        ]
        return BatchedJaxpr(trace.finish([x.value for x in results]), tuple(x.dim for x in results))
