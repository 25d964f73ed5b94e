"""Finds how each array of a graph on a mesh is cut, where that takes no partitioner.

The regions of `shard_map` say how they cut their operands and results. Around them there may be
loops and branches, elementwise work on shards, and cheap work on arrays that each device holds
whole.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from jax._src.cpu.elementwise import is_elementwise
from jax._src.graph.nodes import Node, Region
from jax._src.types.meshes import BaseMesh
from jax._src.types.partition_spec import PartitionSpec, SpecAxes
from jax._src.types.shardings import NamedSharding

# Each device may repeat these on whole arrays, if their results are small or no larger.
_REPEATED = {
    *("broadcast_in_dim", "concatenate", "dynamic_slice", "dynamic_update_slice", "gather", "iota"),
    *("optimization_barrier", "pad", "reduce", "reshape", "reverse", "slice", "transpose"),
}
_SMALL = 1 << 12


class NeedsPartitionerError(Exception):
    """Only XLA can share the work of this graph among devices."""


class Partitions:
    """Attributes:
    results: for each node, the spec of each of its results.
    operands: for each node that may cut its operands anew, the specs that it needs them in.
    """

    def __init__(self, mesh: BaseMesh) -> None:
        self._mesh = mesh
        self.results: dict[Node, Sequence[SpecAxes]] = {}
        self.operands: dict[Node, list[SpecAxes]] = {}

    def of(self, x: Node) -> SpecAxes:
        return self.results[x][0]

    def _normal(self, spec: SpecAxes, rank: int) -> SpecAxes:
        full = PartitionSpec(*spec).spec_axes(rank)[:rank]
        return tuple(tuple(name for name in names if self._mesh.shape[name] > 1) for names in full)

    def spec_of(self, sharding: NamedSharding, x: Node) -> SpecAxes:
        if sharding.is_fully_replicated:
            return _whole(x)
        if sharding.mesh.shape_tuple != self._mesh.shape_tuple:
            raise NeedsPartitionerError
        return self._normal(sharding.spec.spec_axes(), len(x.shape))

    def follow(self, region: Region, inputs: Sequence[SpecAxes]) -> list[SpecAxes]:
        """How the results of a region are cut, if its arguments are cut as `inputs` says."""
        self.results.update(zip(region.arguments, [[spec] for spec in inputs], strict=True))
        for node in region.nodes:
            self.results[node] = self._results(node)
        return list(map(self.of, region.results))

    def _results(self, node: Node) -> Sequence[SpecAxes]:
        operands = node.operands
        match node.operation:
            case "result":
                return [self.results[operands[0]][node.attributes["index"]]]
            case "manual":
                return self._manual(node)
            case "while":
                return self._loop(node)
            case "case":
                branches = [self.follow(region, ()) for region in node.regions]
                return list(map(_first_cut, zip(*branches, strict=True)))
            case "sharding_constraint":
                spec = self.spec_of(node.attributes["sharding"], node)
                if node.attributes["is_open"]:
                    spec = _first_cut([spec, self.of(operands[0])])
                self.operands[node] = [spec]
                return [spec]
        if any(any(self.of(x)) for x in operands):
            return [self._on_shards(node)]
        if not _is_repeated(node):
            raise NeedsPartitionerError
        self.operands.pop(node, None)  # An earlier round of a loop may have cut them.
        return [((),) * len(each.shape) for each in node.result_types]

    def _manual(self, node: Node) -> list[SpecAxes]:
        attributes = node.attributes
        if attributes["is_open"] or attributes["mesh"].shape_tuple != self._mesh.shape_tuple:
            raise NeedsPartitionerError
        ranks = [len(x.shape) for x in node.operands]
        self.operands[node] = list(map(self._normal, attributes["in_specs"], ranks))
        return list(map(self._normal, attributes["out_specs"], [len(x.shape) for x in node.type]))

    def _loop(self, node: Node) -> list[SpecAxes]:
        """A carry that enters whole is cut as the body leaves it."""
        cond, body = node.regions
        specs = list(map(self.of, node.operands))
        while (
            wider := list(map(_first_cut, zip(specs, self.follow(body, specs), strict=True)))
        ) != specs:
            specs = wider
        self.follow(cond, specs)
        self.operands[node] = specs
        return specs

    def _on_shards(self, node: Node) -> SpecAxes:
        """For a node with an operand that is cut. The first such operand decides."""
        places = [_kept_axes(node, x) for x in node.operands]
        first = next(i for i, x in enumerate(node.operands) if any(self.of(x)))
        cut = {axis: names for axis, names in enumerate(self.of(node.operands[first])) if names}
        if not cut.keys() <= places[first].keys():
            raise NeedsPartitionerError
        moved = {places[first][axis]: names for axis, names in cut.items()}
        specs = self.operands[node] = []
        for x, kept in zip(node.operands, places, strict=True):
            if x.shape and not moved.keys() <= set(kept.values()):
                raise NeedsPartitionerError
            specs.append(tuple([moved.get(kept.get(axis, -1), ()) for axis in range(len(x.shape))]))
        return tuple([moved.get(axis, ()) for axis in range(len(node.shape))])


def _whole(x: Node) -> SpecAxes:
    return ((),) * len(x.shape)


def _first_cut(specs: Iterable[SpecAxes]) -> SpecAxes:
    return max(specs, key=any)


def _kept_axes(node: Node, x: Node) -> dict[int, int]:
    """Maps the axes of the operand `x` that pass through the node unchanged to the result's.

    Besides elementwise operations, it knows those with which `scan` takes and stacks rows.
    """
    own: Sequence[int] = range(len(x.shape))
    places: Sequence[int] = ()
    if node.operation == "broadcast_in_dim":
        places = node.attributes["broadcast_dimensions"]
    elif node.operation == "reshape":
        own, places = ([a for a, n in enumerate(y.shape) if n != 1] for y in (x, node))
        if [x.shape[a] for a in own] != [node.shape[a] for a in places]:
            return {}
    elif node.operation in ("relabel", "dynamic_slice", "dynamic_update_slice") or is_elementwise(
        node
    ):
        places = range(len(node.shape))
    return {a: b for a, b in zip(own, places, strict=False) if x.shape[a] == node.shape[b]}


def _is_repeated(node: Node) -> bool:
    if node.operation in ("constant", "relabel") or is_elementwise(node):
        return True
    largest = max([_SMALL, *(x.type.size for x in node.operands)])
    is_filled = node.operation == "broadcast_in_dim" and node.operands[0].type.size == 1
    return node.operation in _REPEATED and (
        is_filled or all(x.size <= largest for x in node.result_types)
    )
