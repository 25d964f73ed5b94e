"""Manual regions as Shardy takes them: closed, and without `axis_index`."""

from __future__ import annotations

from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node, Region, argument
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.partition_spec import SpecAxes
from jax._src.xla.passes.rewriting import for_each


@for_each("manual")
def close_manual_regions(out: Builder, node: Node) -> None:
    """Makes an operand of each node that the region uses from outside.

    XLA has no partition id in a region that is only partly manual, so a count is partitioned.
    """
    (region,), mesh = node.regions, node.attributes["mesh"]
    indices: dict[object, Node] = {}
    imported: dict[Node, Node] = {}
    own = set(region.arguments)

    def add_operand(x: Node, spec: SpecAxes) -> Node:
        node.operands += (x,)
        node.attributes["in_specs"].append(spec)
        region.arguments.append(part := argument(ArrayType((1,) if spec else x.shape, x.dtype)))
        own.add(part)
        return part

    def local(x: Node) -> Node:
        if x not in own and x not in imported:
            imported[x] = add_operand(x, ())
        return imported.get(x, x)

    def close(region: Region) -> None:
        own.update(region.arguments)
        for inner in region.nodes:
            if (
                inner.operation == "axis_index"
                and inner.attributes["name"] in node.attributes["axes"]
            ):
                if (name := inner.attributes["name"]) not in indices:
                    counts = ArrayType((mesh.shape[name],), dtypes.int32)
                    indices[name] = add_operand(
                        out.op("iota", type=counts, iota_dimension=0), ((name,),)
                    )
                inner.become("reshape", indices[name])
            inner.operands = tuple(map(local, inner.operands))
            for each in inner.regions:
                close(each)
            own.add(inner)
        region.results = list(map(local, region.results))

    close(region)


@for_each("manual")
def hoist_axis_indices(out: Builder, node: Node) -> None:
    """Moves the `axis_index` of an outer region's axis out of this one, which then imports it."""
    for inner in node.regions[0].walk():
        if inner.operation == "axis_index" and inner.attributes["name"] in out.manual_axes:
            inner.become("relabel", out.op("axis_index", type=inner.type, **inner.attributes))
