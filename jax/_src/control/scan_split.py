"""Partial evaluation of a scan, which stacks only the residuals that change between steps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.control.bodies import Groups, Layout
from jax._src.core.jaxpr import Atom, Jaxpr, derived
from jax._src.transforms.decompose import inline_calls
from jax._src.transforms.prune import prune_jaxpr
from jax._src.transforms.split import split_jaxpr


class SplitScan(NamedTuple):
    """The parts of a scan's body.

    Attributes:
      unknown_inputs: the given ones, and the carries that come to depend on them.
      hoisted: maps the known constants to the residuals that are the same in each step.
      known: the first loop's body. Its last outputs are the residuals to stack.
      unknown: the second loop's body. Its first constants are the hoisted residuals. Its first
        scanned inputs are the `reused` ones of the first loop, then the stacked residuals.
    """

    unknown_inputs: Mask
    unknown_outputs: Mask
    hoisted: Jaxpr
    known: Jaxpr
    unknown: Jaxpr
    reused: tuple[int, ...]


@derived
def split_body(body: Jaxpr, layout: Layout, unknown: Mask) -> SplitScan:
    groups = layout.spread_through_carry(
        unknown, lambda mask: split_jaxpr(body, mask).unknown_outputs
    )
    parts = split_jaxpr(body, groups.mask(), layout.carry_outputs(groups.carry, body))
    known, count = inline_calls(parts.known), parts.num_known_outputs
    inputs = layout.restricted([not flag for flag in groups.flat()]).inputs(known.invars)

    varying: set[Atom] = {*inputs.carry, *inputs.scanned}
    invariant_eqns = []
    for eqn in known.eqns:
        if eqn.effects or not varying.isdisjoint(eqn.invars):
            varying.update(eqn.outvars)
        else:
            invariant_eqns.append(eqn)

    residuals = parts.residuals(known.invars, known.outvars[count:])
    positions = {var: i for i, var in enumerate(inputs.scanned)}
    is_invariant = [atom not in varying for atom in residuals]
    is_reused = [atom in positions for atom in residuals]
    is_stacked = [not flag for flag in masks.union(is_invariant, is_reused)]

    def by_kind(items: Sequence[Any]) -> list[list[Any]]:
        return [masks.where(kind, items) for kind in (is_invariant, is_reused, is_stacked)]

    invariant, reused, stacked = by_kind(residuals)
    invariant_in, reused_in, stacked_in = by_kind(parts.unknown.invars[: len(residuals)])
    later = layout.restricted(groups.mask()).inputs(parts.unknown.invars[len(residuals) :])
    return SplitScan(
        unknown_inputs=groups.mask(),
        unknown_outputs=parts.unknown_outputs,
        hoisted=prune_jaxpr(
            Jaxpr(inputs.consts, invariant, invariant_eqns, known.constvars, known.consts)
        ).jaxpr,
        known=prune_jaxpr(known.replace(outvars=known.outvars[:count] + stacked)).jaxpr,
        unknown=parts.unknown.replace(
            Groups(invariant_in, [], reused_in + stacked_in).joined(later).flat()
        ),
        reused=tuple(positions[var] for var in reused),
    )
