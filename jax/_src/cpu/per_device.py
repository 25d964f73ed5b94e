"""From a graph on a mesh to the one that each device runs, where that takes no partitioner.

The regions of `shard_map` are such programs already. Around them there may be elementwise work on
shards, and cheap work on arrays that each device holds whole.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from jax._src.cpu.elementwise import is_elementwise
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node, Region
from jax._src.transforms.lower import Lowering
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.partition_spec import PartitionSpec, SpecAxes
from jax._src.types.shardings import NamedSharding
from jax._src.xla.passes.manual_regions import close_manual_regions

# Each device may repeat these on whole arrays, if their results are small or no larger.
_REPEATED = {
    *("broadcast_in_dim", "concatenate", "dynamic_slice", "dynamic_update_slice", "gather", "iota"),
    *("optimization_barrier", "pad", "reduce", "reshape", "reverse", "slice", "transpose"),
}
_SMALL = 1 << 12


class NeedsPartitionerError(Exception):
    """Only XLA can share the work of this graph among devices."""


def localize(
    out: Lowering,
    graph: Region,
    inputs: Sequence[NamedSharding],
    outputs: Sequence[NamedSharding | None],
) -> list[SpecAxes]:
    """Changes `graph`, which `out` built, and gives how its results are cut.

    Args:
      outputs: None leaves a result as it comes.
    """
    close_manual_regions(out, graph)
    localizer = _Localizer(out)
    for x, sharding in zip(graph.arguments, inputs, strict=True):
        localizer.cut(x, localizer.spec_of(sharding, x))
    nodes, graph.nodes = graph.nodes, []
    out.nodes = graph.nodes
    specs = [
        localizer.spec_of(sharding, x) if sharding else None
        for x, sharding in zip(graph.results, outputs, strict=True)
    ]
    with out.inside_manual(out.mesh, out.automatic_axes):
        for node in nodes:
            localizer.add(node)
        found = [
            localizer.spec(x) if spec is None else spec
            for x, spec in zip(graph.results, specs, strict=True)
        ]
        graph.results = list(map(localizer.recut, graph.results, found))
    for node in graph.walk():
        if node.operation == "axis_index":
            node.attributes = {
                "positions": tuple(out.mesh.positions((node.attributes["name"],)).tolist())
            }
    return found


class _Localizer:
    """Gives each node the type of one device's part."""

    def __init__(self, out: Builder) -> None:
        self._out, self._mesh = out, out.mesh
        self._specs: dict[Node, SpecAxes] = {}
        self._inner_results: dict[Node, list[tuple[Node, SpecAxes]]] = {}

    def _normal(self, spec: SpecAxes, x: Node) -> SpecAxes:
        full = PartitionSpec(*spec).spec_axes(len(x.shape))[: len(x.shape)]
        return tuple(tuple(name for name in names if self._mesh.shape[name] > 1) for names in full)

    def spec(self, x: Node) -> SpecAxes:
        return self._specs.get(x) or ((),) * len(x.shape)

    def spec_of(self, sharding: NamedSharding, x: Node) -> SpecAxes:
        if sharding.mesh.shape_tuple != self._mesh.shape_tuple and not sharding.is_fully_replicated:
            raise NeedsPartitionerError
        return self._normal(() if sharding.is_fully_replicated else sharding.spec.spec_axes(), x)

    def cut(self, x: Node, spec: SpecAxes) -> None:
        """For a node that still has the type of the whole."""
        counts = list(map(self._mesh.extent, spec))
        if any(extent % count for extent, count in zip(x.shape, counts, strict=True)):
            raise NeedsPartitionerError
        shape = [extent // count for extent, count in zip(x.shape, counts, strict=True)]
        x.type, self._specs[x] = ArrayType(shape, x.dtype), spec

    def add(self, node: Node) -> None:
        operation, operands = node.operation, node.operands
        cuts = [self._specs[x] for x in operands if any(self._specs.get(x, ()))]
        if operation == "manual":
            return self._inline(node)
        if operation == "result" and operands[0] in self._inner_results:
            x, spec = self._inner_results[operands[0]][node.attributes["index"]]
            node.become("relabel", x)
            self.cut(node, self._normal(spec, node))
        elif operation == "sharding_constraint":
            spec = self.spec_of(node.attributes["sharding"], node)
            spec = cuts[0] if cuts and node.attributes["is_open"] and not any(spec) else spec
            self.cut(node, spec)
            node.become("relabel", self.recut(operands[0], spec))
        elif is_elementwise(node) or (
            operation == "relabel" and len(node.shape) == len(operands[0].shape)
        ):
            if cuts:
                node.operands = tuple([self.recut(x, cuts[0]) if x.shape else x for x in operands])
                self.cut(node, cuts[0])
        elif cuts or not _is_repeated(node):
            raise NeedsPartitionerError
        self._out.nodes.append(node)

    def _inline(self, node: Node) -> None:
        (region,), attributes = node.regions, node.attributes
        if attributes["is_open"] or attributes["mesh"].shape_tuple != self._mesh.shape_tuple:
            raise NeedsPartitionerError
        for inner, x, spec in zip(
            region.arguments, node.operands, attributes["in_specs"], strict=True
        ):
            inner.become("relabel", self.recut(x, self._normal(spec, x)))
        self._out.nodes += region.arguments + region.nodes
        self._inner_results[node] = list(zip(region.results, attributes["out_specs"], strict=True))

    def recut(self, x: Node, spec: SpecAxes) -> Node:
        """The device's part of `x` when that is cut as `spec` says."""
        out, mesh, dtype, own = self._out, self._mesh, x.dtype, self.spec(x)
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


def _is_repeated(node: Node) -> bool:
    if node.operation in ("constant", "result", "relabel"):
        return True
    largest = max([_SMALL, *(x.type.size for x in node.operands if type(x.type) is not tuple)])
    is_filled = node.operation == "broadcast_in_dim" and node.operands[0].type.size == 1
    return node.operation in _REPEATED and (
        is_filled or all(x.size <= largest for x in node.result_types)
    )
