"""The loop whose steps are known to be independent. It is bound only while a kernel is lowered."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jax._src.core.jaxpr import Jaxpr
from jax._src.core.primitive import Primitive
from jax._src.core.staging import stage
from jax._src.core.values import Array
from jax._src.graph.nodes import Node
from jax._src.pallas.blocks import PROGRAM_ID
from jax._src.transforms.lower import Lowering
from jax._src.transforms.prune import prune_jaxpr
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType


def parallel_loop(
    length: int, step: Callable[..., Sequence[Array]], carry: Sequence[Array], unread: Sequence[int]
) -> list[Array]:
    """Runs `carry = step(i, *carry)` for each `i` below `length`, in any order or at once.

    No step may touch an element that another changes. The first values of the carries whose
    positions are `unread` make no difference.
    """
    jaxpr, consts = prune_jaxpr(stage(step, [PROGRAM_ID, *(x.aval for x in carry)])).jaxpr.open()
    return parallel_loop_p.bind(*consts, *carry, jaxpr=jaxpr, length=length, unread=tuple(unread))


class ParallelLoop(Primitive):
    multiple_results = True

    def infer(self, *types: ArrayType, jaxpr: Jaxpr, **params: Any) -> list[ArrayType]:
        return jaxpr.out_avals

    def lower(
        self,
        out: Lowering,
        result: list[ArrayType],
        *operands: Node,
        jaxpr: Jaxpr,
        length: int,
        unread: tuple[int, ...],
    ) -> list[Node]:
        consts, carry = operands[: -len(result)], operands[-len(result) :]

        def goes_on(i: Node, *_: Node) -> list[Node]:
            return [out.compare("LT", i, out.scalar(length, dtypes.int32))]

        def step(i: Node, *state: Node) -> list[Node]:
            following = out.op("add", i, out.scalar(1, dtypes.int32))
            return [following, *out.walk(jaxpr, [*consts, i, *state])]

        start = [out.scalar(0, dtypes.int32), *carry]
        counter, *lasts = out.loop(start, [PROGRAM_ID, *result], goes_on, step)
        counter.operands[0].attributes |= {
            "is_parallel": True,
            "unread": tuple(i + 1 for i in unread),
        }
        return lasts


parallel_loop_p = ParallelLoop("parallel_loop")
