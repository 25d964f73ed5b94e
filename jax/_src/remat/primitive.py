"""The call that `jax.checkpoint` makes: its derivative recomputes what it would otherwise save."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jax._src import ops
from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.control.call import Call
from jax._src.core.evaluation import evaluate
from jax._src.core.jaxpr import Jaxpr, derived
from jax._src.core.staging import stage
from jax._src.core.values import Array
from jax._src.remat.residuals import Policy, sort_by_policy
from jax._src.transforms.prune import prune_jaxpr
from jax._src.transforms.split import Split, SplitTrace, split_jaxpr


@derived
def _split_by_policy(jaxpr: Jaxpr, unknown: Mask, policy: Policy | None) -> Split:
    """Like `split_jaxpr`, with only inputs and what `policy` allows as residuals."""
    parts = split_jaxpr(jaxpr, unknown)
    forward, replay, _, _ = sort_by_policy(parts.known, policy)
    count, num_inputs = parts.num_known_outputs, len(forward.invars)
    needed = parts.residuals(replay.invars, replay.outvars[count:])
    pruned = prune_jaxpr(replay.replace(outvars=needed))
    recompute = pruned.taking(pruned.used_inputs)

    def second_part(*inputs: Any) -> list[Array]:
        size = len(recompute.invars)
        return evaluate(parts.unknown, [*evaluate(recompute, inputs[:size]), *inputs[size:]])

    positions = {var: i for i, var in enumerate(replay.invars[:num_inputs])}
    saved = [var for var in recompute.invars if var not in positions]
    return Split(
        known=prune_jaxpr(forward.replace(outvars=forward.outvars[:count] + saved)).jaxpr,
        unknown=stage(second_part, recompute.in_avals + masks.where(unknown, jaxpr.in_avals)),
        unknown_outputs=parts.unknown_outputs,
        forwarded=tuple(map(positions.get, recompute.invars)),
    )


class Remat(Call):
    holds = "call"

    def impl(self, *operands: Array, jaxpr: Jaxpr, **params: Any) -> list[Array]:
        return evaluate(jaxpr, operands)

    def body(
        self, *, jaxpr: Jaxpr, differentiated: bool, prevent_cse: bool, **_: Any
    ) -> Jaxpr | None:
        return None if differentiated and prevent_cse else jaxpr

    def expand(self, *operands: Array, jaxpr: Jaxpr, **params: Any) -> list[Array]:
        """Without the barrier, a compiler would see the repeated work and save the results."""
        return evaluate(jaxpr, ops.optimization_barrier(operands))

    def run_known(self, operands: Sequence[Any], known: Jaxpr, **params: Any) -> list[Array]:
        return evaluate(known, operands)

    def split(
        self,
        trace: SplitTrace,
        operands: Sequence[Any],
        unknown: Mask,
        *,
        jaxpr: Jaxpr,
        **params: Any,
    ) -> list[Array]:
        parts = _split_by_policy(jaxpr, unknown, params["policy"])
        if params["differentiated"] and all(parts.unknown_outputs):
            # A transposition is sorting its operands, and nothing is to run a third time.
            return trace.record(self, operands, params | {"jaxpr": jaxpr})
        return self.apply_split(
            trace, operands, unknown, parts, **params | {"differentiated": True}
        )


remat_p = Remat("remat2")
