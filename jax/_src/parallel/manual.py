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
from jax._src.core.primitive import Axis, Batched, Linear, Primitive, PrunedCall, Tangent
from jax._src.core.staging import stage
from jax._src.core.values import Array
from jax._src.graph.nodes import Node
from jax._src.ops.collectives import Team, psum_p
from jax._src.transforms.batch import batch_jaxpr
from jax._src.transforms.jvp import jvp_jaxpr
from jax._src.transforms.lower import Lowering
from jax._src.transforms.prune import prune_jaxpr
from jax._src.transforms.split import SplitTrace, split_jaxpr
from jax._src.transforms.transpose import linear_mask, transpose_call
from jax._src.types import meshes
from jax._src.types.array_type import ArrayType
from jax._src.types.meshes import AxisNames, AxisType, BaseMesh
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

    def local_type(self, whole: ArrayType, spec_axes: SpecAxes) -> ArrayType:
        shape = NamedSharding(self.mesh, PartitionSpec(*spec_axes)).shard_shape(whole.shape)
        rest = [[name for name in names if name not in self.axes] for names in whole.spec_axes]
        sharding = NamedSharding(self.inner_mesh, PartitionSpec(*rest)) if any(rest) else None
        varying = whole.manual_axes.union(*spec_axes) if self.checked else whole.manual_axes
        return whole.update(shape).annotated(sharding, varying)

    def whole_type(self, local: ArrayType, spec_axes: SpecAxes) -> ArrayType:
        spec_axes = (*spec_axes, *[()] * (local.ndim - len(spec_axes)))
        shape = [
            n * self.mesh.extent(names) for n, names in zip(local.shape, spec_axes, strict=True)
        ]
        spec = PartitionSpec(
            *(outer + inner for outer, inner in zip(spec_axes, local.spec_axes, strict=True))
        )
        varying = local.manual_axes - set(self.axes)
        return local.update(shape).annotated(NamedSharding(self.mesh, spec), varying)

    def left_out(self, spec_axes: SpecAxes) -> AxisNames:
        """The axes along which an array with these cuts is repeated."""
        return tuple(name for name in self.axes if name not in set(itertools.chain(*spec_axes)))

    def varying(self, local: ArrayType) -> AxisNames:
        return tuple(name for name in self.axes if name in local.manual_axes or not self.checked)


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
        def widened(spec_axes: SpecAxes, dim: int | None) -> SpecAxes:
            return (
                spec_axes
                if dim is None or dim >= len(spec_axes)
                else (*spec_axes[:dim], (), *spec_axes[dim:])
            )

        dims = tuple(x.dim for x in operands)
        with region.entered():
            mapped = batch_jaxpr(jaxpr, axis._replace(spmd_name=None), dims)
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

    def first(*inputs: Any) -> list[Array]:
        results = evaluate(parts.known, inputs)
        return results[:count] + [ops.expand_dims(x, [0]) for x in results[count:]]

    def second(*inputs: Any) -> list[Array]:
        pairs = zip(inputs, is_computed, strict=True)
        return evaluate(parts.unknown, [ops.squeeze(x, [0]) if flag else x for x, flag in pairs])

    types = [
        x.with_axis(0 if flag else None, 1)
        for x, flag in zip(parts.unknown.in_avals, is_computed, strict=True)
    ]
    spec_axes: list[SpecAxes] = [(region.varying(aval),) for aval in parts.known.out_avals[count:]]
    return stage(first, parts.known.in_avals), stage(second, types), spec_axes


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
        copies = 1 if region.checked else region.mesh.extent(region.left_out(spec_axes))
        return cotangent if copies == 1 else ops.div(cotangent, ops.constant(cotangent, copies))

    def total(cotangent: Array, spec_axes: SpecAxes) -> Array:
        axes = () if region.checked else region.left_out(spec_axes)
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
        region.local_type(region.whole_type(aval, spec_axes), spec_axes)
        for aval, spec_axes in results
    ]
    return stage(transposed, fixed + types), tuple(nonzero)


shard_map_p = ShardMap("shard_map")
