"""Transformations of a loop's body that `scan` and `while` share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from jax._src import ops
from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.control.bodies import Groups, Layout
from jax._src.control.cotangent_sums import adding_in_place
from jax._src.core.jaxpr import Jaxpr, derived
from jax._src.core.primitive import Linear, Tangent
from jax._src.core.staging import stage
from jax._src.core.values import Array
from jax._src.transforms.discharge import discharge_jaxpr
from jax._src.transforms.jvp import jvp_jaxpr
from jax._src.transforms.transpose import cotangent_type, transpose_call
from jax._src.types import dtypes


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


def total_type(aval: Any) -> Any:
    return cotangent_type(aval).update(dtype=dtypes.accumulator(aval.dtype))


@derived
def transpose_body(body: Jaxpr, layout: Layout, linear: Mask, nonzero: Mask) -> Jaxpr:
    """The backward loop's body. Its carry starts with the running cotangents of the constants."""
    types, is_linear = layout.inputs(body.in_avals), layout.inputs(linear)
    consts = masks.where_not(is_linear.consts, types.consts)
    totals = [total_type(aval) for aval in masks.where(is_linear.consts, types.consts)]
    xs = masks.where_not(is_linear.scanned, types.scanned)
    ys = masks.where(nonzero, layout.outputs(body.out_avals).scanned)
    linear_types = masks.where(linear, body.in_avals)
    others = [cotangent_type(aval) for aval in linear_types[len(totals) :]]
    carry_types, ys = ([cotangent_type(aval) for aval in each] for each in (types.carry, ys))

    def step(*inputs: Any) -> list[Array]:
        known, carry, scanned = Layout(len(consts), len(totals) + layout.num_carry).inputs(inputs)
        operands = masks.merge(linear, map(Linear, linear_types), known + scanned[: len(xs)])
        given = carry[len(totals) :] + masks.spread(nonzero, scanned[len(xs) :])
        terms = masks.where(linear, transpose_call(body, operands, given))
        sums = [
            total if term is None else ops.add(total, ops.convert_like(term, total))
            for total, term in zip(carry[: len(totals)], terms, strict=False)
        ]
        return sums + list(map(ops.materialize, terms[len(totals) :], others))

    return adding_in_place(stage(step, consts + totals + carry_types + xs + ys))
