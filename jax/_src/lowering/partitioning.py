"""Writing a program for several devices: constraints, manual regions and groups of devices."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jax._src.stablehlo import shardy, syntax
from jax._src.stablehlo.builder import Builder, Value
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.meshes import AxisNames, BaseMesh
from jax._src.types.partition_spec import Cuts, PartitionSpec
from jax._src.types.shardings import NamedSharding


@dataclasses.dataclass
class _ManualRegion:
    """It can see no value from outside, so what it turns out to need is added to its operands.

    Attributes:
      indices: for each of its axes that was asked for, the count that it cuts up.
    """

    mesh: BaseMesh
    axes: AxisNames
    operands: list[tuple[Value, Cuts]] = dataclasses.field(default_factory=list)
    arguments: list[Value] = dataclasses.field(default_factory=list)
    imported: dict[str, Value] = dataclasses.field(default_factory=dict)
    indices: dict[Any, Value] = dataclasses.field(default_factory=dict)


class PartitionedBuilder(Builder):
    """A builder for the devices of `mesh`, or for one device if that is None."""

    def __init__(self, mesh: BaseMesh | None) -> None:
        super().__init__()
        self._program_mesh = mesh
        self._regions: list[_ManualRegion] = []
        self._channels = itertools.count(1)

    @property
    def mesh(self) -> BaseMesh:
        mesh = self._regions[-1].mesh if self._regions else self._program_mesh
        assert mesh is not None
        return mesh

    @property
    def manual_axes(self) -> AxisNames:
        return tuple(name for region in self._regions for name in region.axes)

    @property
    def automatic_axes(self) -> AxisNames:
        """The axes along which the compiler partitions what is being written."""
        if self._program_mesh is None:
            return ()
        manual = self.manual_axes
        return tuple(n for n, size in self.mesh.shape_tuple if size > 1 and n not in manual)

    def constrain(self, x: Value, sharding: NamedSharding, is_open: bool = False) -> Value:
        if not self.automatic_axes:
            return x
        if sharding.mesh.size != self.mesh.size:
            raise ValueError(
                f"A sharding constraint on {sharding.mesh} does not fit the program's {self.mesh}."
            )
        if manual := set(self.manual_axes).intersection(itertools.chain(*sharding.spec.cuts())):
            raise ValueError(f"{sharding.spec} names {manual}, which shard_map has made manual.")
        attribute = self.meshes.sharding(sharding, x.type, is_open)
        return self.op("sdy.sharding_constraint", x, type=x.type, sharding=attribute)

    def whole_along(self, x: Value, axes: Sequence[int]) -> Value:
        """`x`, which the compiler may cut up only along its other axes."""
        if not self.automatic_axes or not x.shape:
            return x
        spec = [None if a in axes else PartitionSpec.UNCONSTRAINED for a in range(len(x.shape))]
        return self.constrain(x, NamedSharding(self.mesh, PartitionSpec(*spec)))

    def imported(self, x: Value, start: int = 0) -> Value:
        """A value from outside the manual regions from `start` on, as the innermost one sees it."""
        for region in self._regions[start:]:
            if x.name not in region.imported:
                region.imported[x.name] = self._add_operand(region, x, ())
            x = region.imported[x.name]
        return x

    def _add_operand(self, region: _ManualRegion, x: Value, cuts: Cuts) -> Value:
        shape = NamedSharding(region.mesh, PartitionSpec(*cuts)).shard_shape(x.shape)
        region.operands.append((x, cuts))
        region.arguments.append(self.new_value(ArrayType(shape, x.dtype)))
        return region.arguments[-1]

    def manual(
        self,
        mesh: BaseMesh,
        axes: AxisNames,
        operands: Sequence[tuple[Value, Cuts]],
        result_cuts: Sequence[Cuts],
        body: Callable[..., Sequence[Value]],
    ) -> list[Value]:
        """Runs `body` on each device's part of the operands, and joins the results."""
        if mesh.extent(axes) == 1:
            return list(body(*[x for x, _ in operands]))
        region = _ManualRegion(mesh, axes)
        inputs = [self._add_operand(region, *operand) for operand in operands]
        local: list[Value] = []

        def write_body() -> list[Value]:
            local.extend(body(*inputs))
            return local

        self._regions.append(region)
        block = self.block(region.arguments, write_body, "sdy.return")
        is_open = bool(self.automatic_axes)
        self._regions.pop()
        for counts in region.indices.values():
            self.define(counts, "stablehlo.iota", iota_dimension=0)
        types = [
            ArrayType(
                [
                    n * mesh.extent(c)
                    for n, c in zip(x.shape, (*cuts, *[()] * len(x.shape)), strict=False)
                ],
                x.dtype,
            )
            for x, cuts in zip(local, result_cuts, strict=True)
        ]

        def shardings(avals: Sequence[ArrayType], cuts: Sequence[Cuts]) -> syntax.Attribute:
            named = [NamedSharding(mesh, PartitionSpec(*c)) for c in cuts]
            return self.meshes.shardings(list(zip(named, avals, strict=True)), is_open)

        values = [x for x, _ in region.operands]
        return self.multi_op(
            "sdy.manual_computation",
            *values,
            types=types,
            regions=[block],
            in_shardings=shardings([x.type for x in values], [c for _, c in region.operands]),
            out_shardings=shardings(types, result_cuts),
            manual_axes=shardy.manual_axes(mesh, axes),
        )

    def axis_index(self, axes: AxisNames) -> Value:
        """XLA has no partition id in a region that is only partly manual, so a count is cut up."""
        scalar = ArrayType((), dtypes.int32)
        position = self.scalar(0, dtypes.int32)
        for depth, name in [
            (d, n) for n in axes for d, r in enumerate(self._regions) if n in r.axes
        ]:
            region, size = self._regions[depth], self.mesh.shape[name]
            if name not in region.indices:
                counts = region.indices[name] = self.new_value(ArrayType((size,), dtypes.int32))
                region.imported[counts.name] = self._add_operand(region, counts, ((name,),))
            own = self.op(
                "stablehlo.reshape", self.imported(region.indices[name], depth), type=scalar
            )
            position = self.op(
                "stablehlo.multiply", position, self.scalar(size, dtypes.int32), type=scalar
            )
            position = self.op("stablehlo.add", position, own, type=scalar)
        return position

    def among(self, axes: AxisNames, members: np.ndarray) -> dict[str, Any]:
        """The attributes of a collective between the positions in each row of `members`."""
        mesh = self.mesh
        others = tuple(name for name in mesh.axis_names if name not in axes)
        devices = np.argsort(mesh.positions(others + axes)).reshape(-1, mesh.extent(axes))
        groups = devices[:, members].reshape(-1, members.shape[1])
        channel = f"#stablehlo.channel_handle<handle = {next(self._channels)}, type = 1>"
        return {
            "replica_groups": syntax.dense(groups, ArrayType(groups.shape, dtypes.int64)),
            "channel_handle": syntax.Attribute(channel),
            "use_global_device_ids": syntax.Attribute("unit"),
        }
