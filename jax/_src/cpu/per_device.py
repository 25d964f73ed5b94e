"""From a graph on a mesh to the one that each device runs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from jax._src.cpu.partitions import NeedsPartitionerError, Partitions
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node, Region
from jax._src.transforms.lower import Lowering
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.partition_spec import SpecAxes
from jax._src.types.shardings import NamedSharding
from jax._src.xla.passes.manual_regions import close_manual_regions


def localize(
    out: Lowering,
    graph: Region,
    inputs: Sequence[NamedSharding],
    outputs: Sequence[NamedSharding | None],
) -> list[SpecAxes]:
    """Changes `graph`, which `out` built, and gives how its results are cut.

    Args:
      outputs: None leaves a result as it comes.

    Raises:
      NeedsPartitionerError: if the work around its manual regions is not of the simplest kinds.
    """
    close_manual_regions(out, graph)
    partitions = Partitions(out.mesh)
    natural = partitions.follow(graph, list(map(partitions.spec_of, inputs, graph.arguments)))
    specs = [
        partitions.spec_of(sharding, x) if sharding else spec
        for x, sharding, spec in zip(graph.results, outputs, natural, strict=True)
    ]
    with out.inside_manual(out.mesh, out.automatic_axes):
        _Localizer(out, partitions).change(graph, specs)
    for node in graph.walk():
        if node.operation == "axis_index":
            node.attributes = {
                "positions": tuple(out.mesh.positions((node.attributes["name"],)).tolist())
            }
    return specs


class _Localizer:
    """Gives each node the type of one device's part, and inlines the manual regions."""

    def __init__(self, out: Builder, partitions: Partitions) -> None:
        self._out, self._mesh, self._partitions = out, out.mesh, partitions

    def change(self, region: Region, results: Sequence[SpecAxes]) -> None:
        """Afterwards its results are cut as `results` says."""
        nodes, region.nodes = region.nodes, []
        outer, self._out.nodes = self._out.nodes, region.nodes
        for x in region.arguments:
            self._cut(x)
        for node in nodes:
            self._add(node)
        region.results = list(map(self._recut, region.results, results))
        self._out.nodes = outer

    def _cut(self, x: Node) -> None:
        parts = []
        for whole, spec in zip(x.result_types, self._partitions.results[x], strict=True):
            pairs = list(zip(whole.shape, map(self._mesh.extent, spec), strict=True))
            if any(extent % count for extent, count in pairs):
                raise NeedsPartitionerError
            parts.append(ArrayType([extent // count for extent, count in pairs], whole.dtype))
        x.type = tuple(parts) if type(x.type) is tuple else parts[0]

    def _add(self, node: Node) -> None:
        operands, specs = node.operands, self._partitions.results[node]
        if wanted := self._partitions.operands.get(node):
            operands = node.operands = tuple(map(self._recut, operands, wanted))
        self._cut(node)
        match node.operation:
            case "manual":
                (region,) = node.regions
                for inner, x in zip(region.arguments, operands, strict=True):
                    inner.become("relabel", x)
                self._out.nodes += region.arguments + region.nodes
                return
            case "result" if operands[0].operation == "manual":
                node.become("relabel", operands[0].regions[0].results[node.attributes["index"]])
            case "sharding_constraint":
                node.become("relabel", *operands)
            case "while":
                self.change(node.regions[0], [()])
                self.change(node.regions[1], specs)
            case "case":
                for region in node.regions:
                    self.change(region, specs)
        self._out.nodes.append(node)

    def _recut(self, x: Node, spec: SpecAxes) -> Node:
        """The device's part of `x` when that is cut as `spec` says."""
        out, mesh, dtype, own = self._out, self._mesh, x.dtype, self._partitions.of(x)
        changed = [axis for axis, names in enumerate(spec) if names != own[axis]]
        if not changed:
            return x
        part = out.op("relabel", x, type=x.type.physical())
        for axis in changed:
            if own[axis]:
                count = mesh.extent(own[axis])
                groups = out.replica_groups(own[axis], np.arange(count)[None])
                whole = part.type.update(
                    shapes.replaced(part.shape, axis, count * part.shape[axis])
                )
                part = out.op(
                    "all_gather", part, type=whole, all_gather_dim=axis, replica_groups=groups
                )
        sizes, starts = list(part.shape), [out.scalar(0, dtypes.int64)] * len(part.shape)
        for axis in changed:
            sizes[axis] //= mesh.extent(spec[axis])
            position = out.convert(out.axis_index(spec[axis]), dtypes.int64)
            starts[axis] = out.op("multiply", position, out.scalar(sizes[axis], dtypes.int64))
        part = out.op(
            "dynamic_slice", part, *starts, type=part.type.update(sizes), slice_sizes=tuple(sizes)
        )
        return out.op("relabel", part, type=ArrayType(sizes[: len(spec)], dtype))
