"""Builds a graph, one node at a time."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from jax._src.graph.nodes import Node, Region, argument
from jax._src.host.cpu_kernels import KernelCall
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.dimensions import is_symbolic_dim
from jax._src.types.dtypes import DType
from jax._src.types.meshes import AxisNames, BaseMesh
from jax._src.types.partition_spec import PartitionSpec, SpecAxes
from jax._src.types.shapes import Axes, Shape
from jax._src.types.shardings import NamedSharding

Body = Callable[..., Sequence[Node]]


class Builder:
    """Adds nodes to a region, for the devices of `mesh`, or for one device if that is None.

    Attributes:
      platform: what the graph is for. A "portable" one has no kernels, and holds all constants.
      nodes: those of the region that is being built.
      used: the operations of all nodes so far.
      manual_axes: the axes of the `manual` nodes around the region.
      automatic_axes: the mesh's other axes, along which the compiler partitions it.
      label: what new nodes are labelled with.
    """

    def __init__(self, platform: str, mesh: BaseMesh | None = None) -> None:
        self.platform, self.label = platform, ""
        self.nodes: list[Node] = []
        self.used: set[str] = set()
        self.mesh: Any = mesh
        self.manual_axes: AxisNames = ()
        self.automatic_axes = _axes_to_partition(mesh, ()) if mesh else ()

    def op(
        self,
        operation: str,
        *operands: Node,
        type: Any = None,
        regions: Sequence[Region] = (),
        **attributes: Any,
    ) -> Node:
        """Adds a node. By default it has the type of its last operand."""
        result_type = operands[-1].type if type is None else type
        node = Node(operation, operands, result_type, attributes, regions, self.label)
        self.nodes.append(node)
        self.used.add(operation)
        return node

    def multi_op(
        self, operation: str, *operands: Node, types: Sequence[ArrayType], **attributes: Any
    ) -> list[Node]:
        """Adds a node with any number of results, and gives those."""
        node = self.op(operation, *operands, type=tuple(types), **attributes)
        return [self.op("result", node, type=each, index=i) for i, each in enumerate(types)]

    def region(self, types: Sequence[ArrayType], body: Body) -> Region:
        """What `body(*arguments)` builds."""
        region = Region(list(map(argument, types)), [], [])
        outer, self.nodes = self.nodes, region.nodes
        region.results += body(*region.arguments)
        self.nodes = outer
        return region

    def constant(self, values: np.ndarray, value_type: ArrayType) -> Node:
        return self.op("constant", type=value_type, value=values)

    def scalar(self, value: Any, dtype: DType) -> Node:
        if is_symbolic_dim(value):
            return self.convert(
                self.op("extent", type=ArrayType((), dtypes.int64), dim=value), dtype
            )
        return self.constant(np.asarray(value, dtype), ArrayType((), dtype))

    def full(self, value: Any, like: ArrayType) -> Node:
        return self.broadcast(self.scalar(value, like.dtype), like.shape)

    def integers(self, values: Sequence[Any], value_type: ArrayType) -> Node:
        """An array of extents, or of indices that are computed from them."""
        flat = np.array(values, object).ravel()
        if not any(map(is_symbolic_dim, flat)):
            array = flat.astype(value_type.dtype).reshape(value_type.shape)
            return self.constant(array, value_type)
        vector = self.stack([self.scalar(x, value_type.dtype) for x in flat])
        return self.reshape(vector, value_type.shape)

    def stack(self, scalars: Sequence[Node]) -> Node:
        rows = [self.reshape(x, (1,)) for x in scalars]
        return self.op("concatenate", *rows, type=rows[0].type.update((len(rows),)), dimension=0)

    def broadcast(self, x: Node, shape: Shape) -> Node:
        """Repeats a scalar, or along the axes of extent 1 in an array of the same rank."""
        if x.type.shape == shape:
            return x
        axes = tuple(range(x.type.ndim))
        return self.op("broadcast_in_dim", x, type=x.type.update(shape), broadcast_dimensions=axes)

    def reshape(self, x: Node, shape: Shape) -> Node:
        return self.op("reshape", x, type=x.type.update(shape))

    def transpose(self, x: Node, order: Axes | None) -> Node:
        if order is None or list(order) == sorted(order):
            return x
        result = x.type.update(shapes.take(x.shape, order))
        return self.op("transpose", x, type=result, permutation=tuple(order))

    def convert(self, x: Node, dtype: DType) -> Node:
        return x if x.dtype == dtype else self.op("convert", x, type=x.type.update(dtype=dtype))

    def compare(self, direction: str, x: Node, y: Node) -> Node:
        return self.op("compare", x, y, type=ArrayType(x.shape, dtypes.bool_), direction=direction)

    def kernel(
        self, call: KernelCall, operands: Sequence[Node], types: Sequence[ArrayType]
    ) -> list[Node]:
        """Calls a native kernel of the CPU."""
        results = self.multi_op(
            "kernel",
            *map(self.transpose, call.picked(operands), call.operand_orders()),
            types=[x.update(call.result_shape(x.shape)) for x in types],
            name=call.name,
            options=tuple(map(int, call.options)),
            flops=call.flops,
        )
        return [self.transpose(x, call.restoring_order()) for x in results]

    def constrain(
        self, x: Node, sharding: NamedSharding, is_open: bool = False, is_implied: bool = False
    ) -> Node:
        """`x` with this sharding. If `is_open`, the compiler may partition it further.

        One that a type implies gives way to another that follows at once, as an `out_sharding`
        does.
        """
        if not self.automatic_axes:
            return x
        if self.nodes and x is self.nodes[-1] and x.attributes.get("is_implied"):
            x.become("relabel", *x.operands)
        if sharding.mesh.size != self.mesh.size:
            raise ValueError(
                f"A sharding constraint on {sharding.mesh} does not fit the program's {self.mesh}."
            )
        named = itertools.chain(*sharding.spec.spec_axes())
        if manual := set(self.manual_axes).intersection(named):
            raise ValueError(f"{sharding.spec} names {manual}, which shard_map has made manual.")
        return self.op(
            "sharding_constraint", x, sharding=sharding, is_open=is_open, is_implied=is_implied
        )

    def place(self, x: Node, kind: str) -> Node:
        """`x` in this kind of memory. The CPU has only one."""
        return x if self.platform in ("cpu", "portable") else self.op("place", x, kind=kind)

    @contextlib.contextmanager
    def inside_manual(self, mesh: BaseMesh, axes: AxisNames) -> Iterator[None]:
        outer = self.mesh, self.manual_axes, self.automatic_axes
        self.mesh, self.manual_axes = mesh, self.manual_axes + axes
        self.automatic_axes = _axes_to_partition(mesh, self.manual_axes)
        yield
        self.mesh, self.manual_axes, self.automatic_axes = outer

    def manual(
        self,
        mesh: BaseMesh,
        axes: AxisNames,
        operands: Sequence[Node],
        in_specs: Sequence[SpecAxes],
        out_specs: Sequence[SpecAxes],
        body: Body,
    ) -> list[Node]:
        """Runs `body` on each device's part of the operands, and joins the results."""
        if mesh.extent(axes) == 1:
            return list(body(*operands))
        parts = [
            ArrayType(NamedSharding(mesh, PartitionSpec(*spec)).shard_shape(x.shape), x.dtype)
            for x, spec in zip(operands, in_specs, strict=True)
        ]
        with self.inside_manual(mesh, axes):
            region, is_open = self.region(parts, body), bool(self.automatic_axes)

        def joined(x: Node, spec: SpecAxes) -> ArrayType:
            counts = itertools.chain(map(mesh.extent, spec), itertools.repeat(1))
            return ArrayType(
                [n * count for n, count in zip(x.shape, counts, strict=False)], x.dtype
            )

        return self.multi_op(
            "manual",
            *operands,
            types=list(map(joined, region.results, out_specs)),
            regions=[region],
            mesh=mesh,
            axes=axes,
            in_specs=list(in_specs),
            out_specs=list(out_specs),
            is_open=is_open,
        )

    def replicated(self, operands: Sequence[Node], count: int, body: Body) -> list[Node]:
        """Runs `body`, which has `count` results, on whole operands on each device."""
        if not self.automatic_axes:
            return list(body(*operands))
        specs: list[SpecAxes] = [()] * len(operands)
        return self.manual(self.mesh, self.automatic_axes, operands, specs, [()] * count, body)

    def axis_index(self, axes: AxisNames) -> Node:
        """The device's position along some manual axes together."""
        position = self.scalar(0, dtypes.int32)
        for name in axes:
            if name in self.manual_axes and (size := self.mesh.shape[name]) > 1:
                own = self.op("axis_index", type=position.type, name=name)
                position = self.op("multiply", position, self.scalar(size, dtypes.int32))
                position = self.op("add", position, own)
        return position

    def replica_groups(self, axes: AxisNames, members: np.ndarray) -> np.ndarray:
        """The numbers of the devices whose positions along `axes` are a row of `members`."""
        others = tuple(name for name in self.mesh.axis_names if name not in axes)
        devices = np.argsort(self.mesh.positions(others + axes)).reshape(-1, self.mesh.extent(axes))
        return devices[:, members].reshape(-1, members.shape[1])


def _axes_to_partition(mesh: BaseMesh, manual: AxisNames) -> AxisNames:
    return tuple(name for name, size in mesh.shape_tuple if size > 1 and name not in manual)
