"""A `while` under `vmap`, whose lanes, the points of the mapped axis, stop at different times."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from jax._src import ops
from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.control.bodies import Layout
from jax._src.control.idle_lanes import borrowed, by_lane, evaluate_active
from jax._src.core.effects import IOEffect, WriteEffect
from jax._src.core.evaluation import evaluate
from jax._src.core.jaxpr import Jaxpr, derived
from jax._src.core.primitive import Axis, Batched, Primitive, Tangent
from jax._src.core.staging import stage
from jax._src.core.values import Array
from jax._src.transforms.batch import Dims, batch_call, batch_jaxpr, leading
from jax._src.types.array_type import ArrayType


class BatchedLoop(NamedTuple):
    cond: Jaxpr
    body: Jaxpr
    batched: Mask


@derived
def batch_loop(body: Jaxpr, cond: Jaxpr, layout: Layout, axis: Axis, dims: Dims) -> BatchedLoop:
    """Maps the condition and the body. The carries that are `batched` get the axis first."""

    def input_dims(carry: Sequence[bool]) -> Dims:
        return dims[: layout.num_consts] + leading(carry)

    batched = masks.least_fixed_point(
        masks.present(dims[layout.num_consts :]),
        lambda carry: batch_jaxpr(body, axis, input_dims(carry)).batched,
    )
    shared = batch_jaxpr(cond, axis, input_dims(batched))
    if not shared.batched[0]:
        step = batch_jaxpr(body, axis, input_dims(batched), batched).jaxpr
        return BatchedLoop(shared.jaxpr, step, batched)
    if any(isinstance(effect, WriteEffect) for effect in body.effects):
        raise NotImplementedError(
            "vmap of a while_loop with a batched condition cannot write to a ref from outside, "
            "which would need a value for each number of steps. Pass the ref as a mapped argument."
        )

    if any(isinstance(effect, IOEffect) for effect in body.effects):
        raise NotImplementedError(
            "vmap of a while_loop with a batched condition cannot have an io_callback, which would "
            "be called for the examples that are done too. Use lax.map."
        )

    axis = Axis(*axis)  # The result is shared with equal axes, so it must not know this one.
    batched = (True,) * layout.num_carry
    dims = input_dims(batched)
    each = batch_jaxpr(cond, axis, dims, (True,)).jaxpr

    def step_of_lane(is_going: Array, *inputs: Any) -> list[Array]:
        # Some lane is going whenever the step runs, so a hazard needs no condition around it.
        return evaluate_active(lambda _, part, xs: evaluate(part, xs), is_going, body, inputs)

    # The loop runs until all are done, and those that are done keep their values.
    def guarded_step(*inputs: Any) -> list[Array]:
        (going,) = evaluate(each, inputs)
        marked = _with_idle_lanes_marked(going, inputs, dims)
        results = batch_call(axis, step_of_lane, [going, *marked], [0, *dims])
        pairs = zip(results, inputs[layout.num_consts :], strict=True)
        return [by_lane(going, 0, ops.batched_at(new, 0, axis), old) for new, old in pairs]

    any_going = stage(lambda *xs: [ops.reduce_or(evaluate(each, xs)[0], [0])], each.in_avals)
    return BatchedLoop(any_going, stage(guarded_step, each.in_avals), batched)


def _with_idle_lanes_marked(going: Array, inputs: Sequence[Any], dims: Dims) -> list[Any]:
    # Shared arrays go through it too, so that it is differentiated whenever the step is.
    is_array = [isinstance(x, Array) for x in inputs]
    own = masks.where(is_array, inputs)
    marked = idle_lanes_p.bind(*own, *borrowed(going, own, masks.where(is_array, dims)))
    return masks.merge(is_array, marked, masks.where_not(is_array, inputs))


class IdleLanes(Primitive):
    """Takes a step's inputs, then the same with a running lane's values in the idle lanes.

    What an idle lane computes is thrown away, so the first will do, and cost nothing. But a check
    that fails there would be reported, and an infinite slope would spoil a shared gradient. So
    checks and derivatives get the second.
    """

    multiple_results = True

    def infer(self, *types: ArrayType) -> list[ArrayType]:
        return list(types[: len(types) // 2])

    def impl(self, *operands: Array) -> list[Array]:
        return self.expand(*operands)

    def expand(self, *operands: Array) -> list[Array]:
        return list(operands[: len(operands) // 2])

    def when_inspected(self, operands: Sequence[Any]) -> list[Any]:
        return list(operands[len(operands) // 2 :])

    def jvp(self, primals: Sequence[Array], tangents: Sequence[Tangent], /) -> Any:
        return self.when_inspected(primals), self.when_inspected(tangents)

    def batch(self, axis: Axis, *operands: Batched) -> list[Batched]:
        """A value that this axis shares stays shared, and so goes without a substitute."""
        own, count = operands[: len(operands) // 2], len(operands) // 2
        substitutes = [
            x.value if x.dim is None else ops.batched_at(other, x.dim, axis)
            for x, other in zip(own, operands[count:], strict=True)
        ]
        results = self.bind(*[x.value for x in own], *substitutes)
        return [Batched(result, x.dim) for result, x in zip(results, own, strict=True)]


idle_lanes_p = IdleLanes("idle_lanes")


class MostOfLanes(Primitive):
    """A count, which under `vmap` becomes the largest of all lanes, and so stays shared."""

    def infer(self, count: ArrayType) -> ArrayType:
        return count

    def expand(self, count: Array) -> Array:
        return count

    def batch(self, axis: Axis, count: Batched) -> Batched:
        if axis.size == 0:
            return Batched(ops.filled(count.value.aval.without_axis(count.dim), 0), None)
        assert count.dim is not None
        return Batched(self.bind(ops.reduce_max(count.value, [count.dim])), None)


most_of_lanes_p = MostOfLanes("most_of_lanes")
