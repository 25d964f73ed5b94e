"""The two arrangements of a `while`.

In an equation, the operands are the condition's constants, the body's constants and the carry, and
each jaxpr takes only its own constants. Rules are simpler if both jaxprs take all operands.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.core.jaxpr import Jaxpr, Var, derived


class JointLoop(NamedTuple):
    """A condition and a body that take the same constants, and then the carry."""

    cond: Jaxpr
    body: Jaxpr

    def separate(self, operands: Sequence[Any], **others: Any) -> tuple[list[Any], dict[str, Any]]:
        """The operands and parameters of the equation."""
        in_cond, in_body, params = _separated(self.body, self.cond)
        return masks.where(in_cond, operands) + masks.where(in_body, operands), others | params


def take_loop(params: dict[str, Any]) -> JointLoop:
    """Takes the jaxprs and their counts out of an equation's parameters. Its operands suit."""
    cond, body = params.pop("cond_jaxpr"), params.pop("body_jaxpr")
    counts = params.pop("cond_nconsts"), params.pop("body_nconsts")
    return _joined(body, cond, *counts) if any(counts) else JointLoop(cond, body)


@derived
def _joined(body: Jaxpr, cond: Jaxpr, cond_nconsts: int, body_nconsts: int) -> JointLoop:
    own, carry = cond.invars[:cond_nconsts], cond.invars[cond_nconsts:]
    return JointLoop(
        cond.replace(invars=own + unused(body.in_avals[:body_nconsts]) + carry),
        body.replace(invars=unused(cond.in_avals[:cond_nconsts]) + body.invars) if own else body,
    )


@derived
def _separated(body: Jaxpr, cond: Jaxpr) -> tuple[Mask, Mask, dict[str, Any]]:
    count = len(body.invars) - len(body.outvars)

    def reduced(jaxpr: Jaxpr) -> tuple[Mask, Jaxpr]:
        read = {atom for eqn in jaxpr.eqns for atom in eqn.invars}.union(jaxpr.outvars)
        kept = tuple(i >= count or var in read for i, var in enumerate(jaxpr.invars))
        return kept, jaxpr if all(kept) else jaxpr.replace(invars=masks.where(kept, jaxpr.invars))

    (in_cond, cond), (in_body, body) = reduced(cond), reduced(body)
    return (
        in_cond[:count] + (False,) * len(body.outvars),
        in_body,
        {
            "cond_jaxpr": cond,
            "cond_nconsts": sum(in_cond[:count]),
            "body_jaxpr": body,
            "body_nconsts": sum(in_body[:count]),
        },
    )


def unused(types: Sequence[Any]) -> list[Var]:
    return list(map(Var, types))
