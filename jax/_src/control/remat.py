"""The call that `jax.checkpoint` makes: its derivative recomputes what it would otherwise save."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jax._src import ops
from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.control.call import Call
from jax._src.core.evaluation import evaluate
from jax._src.core.jaxpr import Jaxpr, JaxprEqn, derived
from jax._src.core.staging import stage
from jax._src.core.values import Array
from jax._src.transforms.expand import inline_calls
from jax._src.transforms.prune import prune_jaxpr
from jax._src.transforms.split import Split, SplitTrace, split_jaxpr

Policy = Callable[..., bool]
"""`policy(primitive, *operand_types, **params)`: whether that operation's results may be saved."""


@derived
def _split_by_policy(jaxpr: Jaxpr, unknown: Mask, policy: Policy | None) -> Split:
    """Like `split_jaxpr`, with only inputs and what `policy` allows as residuals."""
    parts = split_jaxpr(jaxpr, unknown)
    known, count = inline_calls(parts.known), parts.num_known_outputs

    def is_saved(eqn: JaxprEqn) -> bool:
        types = [atom.aval for atom in eqn.invars]
        return bool(
            eqn.effects or (policy is not None and policy(eqn.primitive, *types, **eqn.params))
        )

    saved = tuple(map(is_saved, known.eqns))
    candidates = known.invars + [
        var for eqn in masks.where(saved, known.eqns) for var in eqn.outvars
    ]
    needed = parts.residuals(known.invars, known.outvars[count:])
    pruned = prune_jaxpr(
        Jaxpr(candidates, needed, masks.where_not(saved, known.eqns), known.constvars, known.consts)
    )
    recompute = pruned.taking(pruned.used_inputs)

    def second_part(*inputs: Any) -> list[Array]:
        size = len(recompute.invars)
        return evaluate(parts.unknown, [*evaluate(recompute, inputs[:size]), *inputs[size:]])

    positions = {var: i for i, var in enumerate(known.invars)}
    computed = [var for var in recompute.invars if var not in positions]
    return Split(
        known=prune_jaxpr(known.replace(outvars=known.outvars[:count] + computed)).jaxpr,
        unknown=stage(second_part, recompute.in_avals + masks.where(unknown, jaxpr.in_avals)),
        unknown_outputs=parts.unknown_outputs,
        forwarded=tuple(map(positions.get, recompute.invars)),
    )


class Remat(Call):
    def impl(self, *operands: Array, jaxpr: Jaxpr, **params: Any) -> list[Array]:
        return evaluate(jaxpr, operands)

    def body(
        self, *, jaxpr: Jaxpr, differentiated: bool, prevent_cse: bool, **_: Any
    ) -> Jaxpr | None:
        return None if differentiated and prevent_cse else jaxpr

    def expand(self, *operands: Array, jaxpr: Jaxpr, **params: Any) -> list[Array]:
        """Without the barrier, XLA would notice the repeated work, and save the first results."""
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
        return self.apply_split(
            trace, operands, unknown, parts, **params | {"differentiated": True}
        )


remat_p = Remat("remat2")
