"""The primitive of `shard_map`: a jaxpr that each device runs on its own part of the operands."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from jax._src import ops
from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.control.call import check_operands, is_trivial, separate_tangents
from jax._src.core import effects
from jax._src.core.evaluation import evaluate
from jax._src.core.jaxpr import Jaxpr, derived
from jax._src.core.mentions import mentioned_in
from jax._src.core.primitive import Axis, Batched, Linear, Primitive, PrunedCall, Tangent
from jax._src.core.staging import stage
from jax._src.core.values import Array
from jax._src.graph.nodes import Node
from jax._src.ops.collectives import Team, psum_p
from jax._src.transforms.batch import batch_jaxpr
from jax._src.transforms.discharge import discharge_jaxpr, with_values, written_inputs
from jax._src.transforms.jvp import jvp_jaxpr
from jax._src.transforms.lower import Lowering
from jax._src.transforms.prune import prune_jaxpr
from jax._src.transforms.split import SplitTrace, split_jaxpr
from jax._src.transforms.transpose import cotangent_type, linear_mask, transpose_call
from jax._src.types import memory, meshes, shapes
from jax._src.types.array_type import ArrayType, RefType
from jax._src.types.meshes import AxisNames, AxisType, BaseMesh, as_names
from jax._src.types.partition_spec import PartitionSpec, SpecAxes
from jax._src.types.shardings import NamedSharding


class Region(NamedTuple):
    """The axes of a mesh that become manual.

    Attributes:
      mesh: with the types that its axes have outside.
      checked: whether types inside say along which of the axes a value varies.
    """

    mesh: BaseMesh
    axes: AxisNames
    checked: bool

    @property
    def inner_mesh(self) -> meshes.AbstractMesh:
        return self.mesh.abstract_mesh.update_axis_types(dict.fromkeys(self.axes, AxisType.Manual))

    def entered(self) -> contextlib.AbstractContextManager[None]:
        outer = meshes.current_scope()
        unchecked = (
            outer.unchecked - set(self.axes) if self.checked else outer.unchecked | set(self.axes)
        )
        return meshes.scope(outer._replace(abstract=self.inner_mesh, unchecked=unchecked))

    def local_type(self, whole: Any, spec_axes: SpecAxes) -> Any:
        if isinstance(whole, RefType):
            return whole.update(self.local_type(whole.inner_aval, spec_axes))
        shape = NamedSharding(self.mesh, PartitionSpec(*spec_axes)).shard_shape(whole.shape)
        rest = [[name for name in names if name not in self.axes] for names in whole.spec_axes]
        spec, kind = whole.spec.update(rest), whole.memory_kind
        says_more = any(rest) or spec.unreduced or spec.reduced or kind != memory.DEVICE
        sharding = NamedSharding(self.inner_mesh, spec, memory_kind=kind) if says_more else None
        varying = whole.manual_axes.union(*spec_axes) if self.checked else whole.manual_axes
        return whole.update(shape).annotated(sharding, varying)

    def whole_type(self, local: ArrayType, spec_axes: SpecAxes) -> ArrayType:
        spec_axes = (*spec_axes, *[()] * (local.ndim - len(spec_axes)))
        shape = [
            n * self.mesh.extent(names) for n, names in zip(local.shape, spec_axes, strict=True)
        ]
        cuts = [outer + inner for outer, inner in zip(spec_axes, local.spec_axes, strict=True)]
        sharding = NamedSharding(self.mesh, local.spec.update(cuts), memory_kind=local.memory_kind)
        return local.update(shape).annotated(sharding, local.manual_axes - set(self.axes))

    def left_out(self, spec_axes: SpecAxes, local: ArrayType) -> AxisNames:
        """The axes along which an array with these cuts is merely repeated."""
        named = local.unreduced.union(local.spec.reduced, *spec_axes)
        return tuple(name for name in self.axes if name not in named)

    def varying(self, local: ArrayType) -> AxisNames:
        return tuple(name for name in self.axes if name in local.manual_axes or not self.checked)

    def share_of(self, axis: Axis, jaxpr: Jaxpr, specs: Iterable[SpecAxes]) -> AxisNames:
        """The manual axes along which each device takes a part of a mapped axis."""
        wanted = axis.mesh_axes or (() if axis.spmd_name is None else as_names(axis.spmd_name))
        names = tuple(name for name in wanted if name in self.axes)
        if taken := set(names).intersection(itertools.chain(*itertools.chain(*specs))):
            raise ValueError(
                f"{set(taken)} cuts the mapped axis of a vmap, through its spmd_axis_name or the "
                "types of its arguments, so it cannot appear in the specs of a shard_map inside."
            )
        is_used = any(name in mentioned_in(jaxpr) for name in (*names, axis.name))
        return () if is_used or axis.size % self.mesh.extent(names) != 0 else names


def _as_spec(spec_axes: SpecAxes) -> PartitionSpec:
    rank = max((axis + 1 for axis, names in enumerate(spec_axes) if names), default=0)
    return PartitionSpec(*(names or None for names in spec_axes[:rank]))


def _spec_axes(spec: PartitionSpec, aval: ArrayType) -> SpecAxes:
    return (*(meshes.as_names(entry or ()) for entry in spec), *[()] * (aval.ndim - len(spec)))


class ShardMap(Primitive):
    """`in_specs` and `out_specs` say how each operand is cut, and how each result is joined."""

    holds = "manual"

    multiple_results = True
    infers_annotations = True
    optional = frozenset(["check_vma", "mesh", "newly_manual_axes"])

    def all_params(self, types: Sequence[Any], params: dict[str, Any]) -> dict[str, Any]:
        mesh, axes, checked = params["region"][:3]
        return {
            "jaxpr": params["jaxpr"],
            "mesh": mesh,
            "newly_manual_axes": frozenset(axes),
            "check_vma": checked,
            **{name: tuple(map(_as_spec, params[name])) for name in ("in_specs", "out_specs")},
        }

    def rule_params(self, params: dict[str, Any]) -> dict[str, Any]:
        if "region" in params:
            return params
        jaxpr, mesh = params["jaxpr"], params["mesh"]
        axes = tuple(name for name in mesh.axis_names if name in params["newly_manual_axes"])
        return {
            "jaxpr": jaxpr,
            "region": Region(mesh, axes, params["check_vma"]),
            "in_specs": tuple(map(_spec_axes, params["in_specs"], jaxpr.in_avals)),
            "out_specs": tuple(map(_spec_axes, params["out_specs"], jaxpr.out_avals)),
        }

    def apply(
        self,
        operands: Sequence[Any],
        jaxpr: Jaxpr,
        region: Region,
        in_specs: Iterable[SpecAxes],
        out_specs: Iterable[SpecAxes],
    ) -> list[Array]:
        return self.bind(
            *operands,
            jaxpr=jaxpr,
            region=region,
            in_specs=tuple(in_specs),
            out_specs=tuple(out_specs),
        )

    def infer(
        self, *types: Any, jaxpr: Jaxpr, region: Region, in_specs: Any, out_specs: Any
    ) -> list[ArrayType]:
        check_operands(self, jaxpr.in_avals, list(map(region.local_type, types, in_specs)))
        return list(map(region.whole_type, jaxpr.out_avals, out_specs))

    def effects(self, *types: Any, jaxpr: Jaxpr, **params: Any) -> effects.Effects:
        return jaxpr.effects

    def mentions(self, *, region: Region, **params: Any) -> Iterable[Any]:
        return [region.mesh]

    def jvp(
        self,
        primals: Sequence[Any],
        tangents: Sequence[Tangent],
        /,
        *,
        jaxpr: Jaxpr,
        region: Region,
        in_specs: Any,
        out_specs: Any,
    ) -> tuple[list[Array], list[Tangent]]:
        perturbed = masks.present(tangents)
        with region.entered():
            derivative, nonzero = jvp_jaxpr(jaxpr, perturbed)
        results = self.apply(
            [*primals, *masks.drop_none(tangents)],
            derivative,
            region,
            [*in_specs, *masks.where(perturbed, in_specs)],
            [*out_specs, *masks.where(nonzero, out_specs)],
        )
        return separate_tangents(results, nonzero)

    def split(
        self,
        trace: SplitTrace,
        operands: Sequence[Any],
        unknown: Mask,
        *,
        jaxpr: Jaxpr,
        region: Region,
        in_specs: Any,
        out_specs: Any,
    ) -> list[Array]:
        with region.entered():
            parts = split_jaxpr(jaxpr, unknown)
            first, second, residual_specs = _stack_residuals(jaxpr, unknown, region)
        known, known_specs = masks.where_not(unknown, operands), masks.where_not(unknown, in_specs)
        known_out_specs = masks.where_not(parts.unknown_outputs, out_specs) + residual_specs
        results = (
            []
            if is_trivial(first)
            else self.apply(known, first, region, known_specs, known_out_specs)
        )
        residuals = parts.residuals(known, results[parts.num_known_outputs :])
        params = {
            "jaxpr": second,
            "region": region,
            "in_specs": (
                *parts.residuals(known_specs, residual_specs),
                *masks.where(unknown, in_specs),
            ),
            "out_specs": tuple(masks.where(parts.unknown_outputs, out_specs)),
        }
        later = trace.record(self, residuals + masks.where(unknown, operands), params)
        return masks.merge(parts.unknown_outputs, later, results)

    def transpose(
        self,
        cotangents: Sequence[Tangent],
        *operands: Any,
        jaxpr: Jaxpr,
        region: Region,
        in_specs: Any,
        out_specs: Any,
    ) -> list[Tangent]:
        linear, given = linear_mask(operands), masks.present(cotangents)
        with region.entered():
            transposed, nonzero = _transpose_body(jaxpr, region, linear, given, in_specs, out_specs)
        results = self.apply(
            masks.where_not(linear, operands) + masks.drop_none(cotangents),
            transposed,
            region,
            masks.where_not(linear, in_specs) + masks.where(given, out_specs),
            masks.where(nonzero, in_specs),
        )
        return masks.spread(nonzero, results)

    def batch(
        self,
        axis: Axis,
        *operands: Batched,
        jaxpr: Jaxpr,
        region: Region,
        in_specs: Any,
        out_specs: Any,
    ) -> list[Batched]:
        names = region.share_of(axis, jaxpr, in_specs + out_specs)

        def widened(spec_axes: SpecAxes, dim: int | None) -> SpecAxes:
            padded = (*spec_axes, *[()] * ((dim or 0) - len(spec_axes)))
            return spec_axes if dim is None else shapes.inserted(padded, dim, names)

        kept = tuple(name for name in axis.mesh_axes if name not in region.axes)
        inner = Axis(axis.size // region.mesh.extent(names), axis.name)
        inner = inner._replace(mesh=region.inner_mesh, mesh_axes=names + kept)
        dims = tuple(x.dim for x in operands)
        with region.entered():
            mapped = batch_jaxpr(jaxpr, inner, dims)
        values = [x.value for x in operands]
        results = self.apply(
            values,
            mapped.jaxpr,
            region,
            map(widened, in_specs, dims),
            map(widened, out_specs, mapped.dims),
        )
        return list(map(Batched, results, mapped.dims))

    def prune(
        self, used: Mask, *, jaxpr: Jaxpr, region: Region, in_specs: Any, out_specs: Any
    ) -> PrunedCall:
        pruned = prune_jaxpr(jaxpr, used)
        params = {
            "jaxpr": pruned.taking(pruned.used_inputs),
            "region": region,
            "in_specs": tuple(masks.where(pruned.used_inputs, in_specs)),
            "out_specs": tuple(masks.where(used, out_specs)),
        }
        return PrunedCall(pruned.used_inputs, used, params)

    def discharge(
        self,
        operands: Sequence[Any],
        cells: Mask,
        *,
        jaxpr: Jaxpr,
        region: Region,
        in_specs: Any,
        out_specs: Any,
    ) -> list[Array]:
        written = written_inputs([jaxpr], cells)
        with region.entered():
            pure = discharge_jaxpr(jaxpr, cells, written)
        specs = [*out_specs, *masks.where(written, in_specs)]
        return with_values(
            operands, cells, written, lambda xs: self.apply(xs, pure, region, in_specs, specs)
        )

    def lower(
        self,
        out: Lowering,
        result: list[Any],
        *operands: Node,
        jaxpr: Jaxpr,
        region: Region,
        in_specs: Any,
        out_specs: Any,
    ) -> list[Node]:
        with region.entered():
            return out.manual(
                region.mesh,
                region.axes,
                operands,
                in_specs,
                out_specs,
                lambda *parts: out.walk(jaxpr, parts),
            )


@derived
def _stack_residuals(
    jaxpr: Jaxpr, unknown: Mask, region: Region
) -> tuple[Jaxpr, Jaxpr, list[SpecAxes]]:
    """The parts of a split, whose computed residuals get an axis to join along, and its cuts."""
    parts = split_jaxpr(jaxpr, unknown)
    count = parts.num_known_outputs
    is_computed = [i is None for i in parts.forwarded]
    is_computed += [False] * (len(parts.unknown.invars) - len(is_computed))

    def stacked(x: Array) -> Array:
        """Outside, the axes may be automatic, and those cannot be unreduced or reduced."""
        x = ops.relabelled(x, x.aval.unreduced.intersection(region.axes), "varying")
        x = ops.relabelled(x, x.aval.spec.reduced.intersection(region.axes), "invariant")
        return ops.expand_dims(x, [0])

    def unstacked(x: Array, aval: ArrayType) -> Array:
        x = ops.relabelled(
            ops.squeeze(x, [0]), aval.unreduced.intersection(region.axes), "unreduced"
        )
        return ops.relabelled(x, aval.spec.reduced.intersection(region.axes), "reduced")

    def first(*inputs: Any) -> list[Array]:
        results = evaluate(parts.known, inputs)
        return results[:count] + list(map(stacked, results[count:]))

    def second(*inputs: Any) -> list[Array]:
        triples = zip(inputs, parts.unknown.in_avals, is_computed, strict=True)
        return evaluate(parts.unknown, [unstacked(x, t) if flag else x for x, t, flag in triples])

    known = stage(first, parts.known.in_avals)
    stacks = known.out_avals[count:]
    types = masks.merge(is_computed, stacks, masks.where_not(is_computed, parts.unknown.in_avals))
    return known, stage(second, types), [(region.varying(aval),) for aval in stacks]


@derived
def _transpose_body(
    jaxpr: Jaxpr,
    region: Region,
    linear: Mask,
    given: Mask,
    in_specs: Sequence[SpecAxes],
    out_specs: Sequence[SpecAxes],
) -> tuple[Jaxpr, Mask]:
    """Where types are checked, they bring about the sums. Elsewhere, the cuts have to."""
    fixed = masks.where_not(linear, jaxpr.in_avals)
    results = list(
        zip(masks.where(given, jaxpr.out_avals), masks.where(given, out_specs), strict=True)
    )
    nonzero: list[bool] = []

    def share(cotangent: Array, spec_axes: SpecAxes) -> Array:
        left_out = () if region.checked else region.left_out(spec_axes, cotangent.aval)
        copies = region.mesh.extent(left_out)
        return cotangent if copies == 1 else ops.div(cotangent, ops.constant(cotangent, copies))

    def total(cotangent: Array, spec_axes: SpecAxes) -> Array:
        axes = () if region.checked else region.left_out(spec_axes, cotangent.aval)
        return psum_p.bind(cotangent, team=Team.of_mesh_axes(axes)) if axes else cotangent

    def transposed(*inputs: Any) -> list[Array]:
        operands = masks.merge(linear, map(Linear, masks.where(linear, jaxpr.in_avals)), inputs)
        shares = [
            share(x, spec_axes)
            for x, (_, spec_axes) in zip(inputs[len(fixed) :], results, strict=True)
        ]
        terms = transpose_call(jaxpr, operands, masks.spread(given, shares))
        nonzero.extend(masks.present(terms))
        return [
            total(x, spec_axes)
            for x, spec_axes in zip(terms, in_specs, strict=True)
            if x is not None
        ]

    types = [
        region.local_type(region.whole_type(cotangent_type(aval), spec_axes), spec_axes)
        for aval, spec_axes in results
    ]
    return stage(transposed, fixed + types), tuple(nonzero)


shard_map_p = ShardMap("shard_map")
