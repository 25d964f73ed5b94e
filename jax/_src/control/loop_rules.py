"""Transformations of a loop's body that `scan` and `while` share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from jax._src import ops
from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.control.bodies import Groups, Layout
from jax._src.core.jaxpr import Jaxpr, derived
from jax._src.core.primitive import Tangent
from jax._src.core.values import Array
from jax._src.transforms.discharge import discharge_jaxpr
from jax._src.transforms.jvp import jvp_jaxpr


class DifferentiatedBody(NamedTuple):
    """A body in each of whose groups the tangents follow the primals."""

    jaxpr: Jaxpr
    primal_layout: Layout
    perturbed: Mask
    nonzero: Mask

    @property
    def layout(self) -> Layout:
        primal, tangent = self.primal_layout, self.primal_layout.restricted(self.perturbed)
        return Layout(primal.num_consts + tangent.num_consts, primal.num_carry + tangent.num_carry)

    def operands(self, primals: Sequence[Any], tangents: Sequence[Any]) -> list[Any]:
        """Merges primals and the tangents of the perturbed ones."""
        layout = self.primal_layout
        return (
            layout.inputs(primals).joined(layout.restricted(self.perturbed).inputs(tangents)).flat()
        )

    def start(self, primals: Sequence[Any], tangents: Sequence[Tangent]) -> list[Any]:
        """The loop's operands. A carry may be perturbed only in later steps, and start as zero."""
        pairs = masks.where(self.perturbed, zip(tangents, primals, strict=True))
        return self.operands(primals, [ops.materialize(t, primal.aval) for t, primal in pairs])

    def separate(self, results: Sequence[Array]) -> tuple[list[Array], list[Tangent]]:
        _, carry, scanned = self.layout.outputs(results)
        count = self.primal_layout.num_carry
        rest = len(self.nonzero) - count
        return carry[:count] + scanned[:rest], masks.spread(
            self.nonzero, carry[count:] + scanned[rest:]
        )


@derived
def jvp_body(body: Jaxpr, layout: Layout, perturbed: Mask) -> DifferentiatedBody:
    groups = layout.spread_through_carry(perturbed, lambda mask: jvp_jaxpr(body, mask).nonzero)
    jaxpr, nonzero = jvp_jaxpr(body, groups.mask(), layout.carry_outputs(groups.carry, body))
    result = DifferentiatedBody(jaxpr, layout, groups.mask(), nonzero)
    invars = result.operands(jaxpr.invars[: len(perturbed)], jaxpr.invars[len(perturbed) :])
    primals, tangents = jaxpr.outvars[: len(nonzero)], jaxpr.outvars[len(nonzero) :]
    outvars = layout.outputs(primals).joined(layout.restricted(groups.mask()).outputs(tangents))
    return result._replace(jaxpr=jaxpr.replace(invars, outvars.flat()))


def carrying(layout: Layout, written: Mask, items: Sequence[Any]) -> Groups:
    """Moves the `written` refs from the constants to the end of the carry."""
    consts, carry, scanned = layout.inputs(items)
    moved = written[: layout.num_consts]
    return Groups(masks.where_not(moved, consts), carry + masks.where(moved, consts), scanned)


@derived
def discharge_body(body: Jaxpr, layout: Layout, cells: Mask, written: Mask) -> Jaxpr:
    """A body without the refs `cells`, whose inputs are arranged by `carrying`."""
    pure, count = discharge_jaxpr(body, cells, written), len(body.outvars)
    _, carry, scanned = layout.outputs(pure.outvars[:count])
    return pure.replace(
        carrying(layout, written, pure.invars).flat(), carry + pure.outvars[count:] + scanned
    )
