"""From a program on a mesh to the one that a single device of it runs.

XLA's CPU plugin partitions nothing across processes. So `shard_map` is inlined here, and each
collective becomes a callback. Outside of it, values must be whole, or be combined element by
element.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jax._src import ops
from jax._src.callbacks.callback import io_callback_p
from jax._src.core.jaxpr import Jaxpr, JaxprEqn, Literal, Var
from jax._src.core.staging import stage
from jax._src.core.values import Array, scalar
from jax._src.ops import collectives
from jax._src.ops.collectives import Collective, Team
from jax._src.ops.manual_types import pcast_p, pvary_p
from jax._src.ops.sharding_constraint import sharding_constraint_p
from jax._src.parallel.manual import shard_map_p
from jax._src.processes.exchange import Exchange
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.meshes import BaseMesh
from jax._src.types.partition_spec import PartitionSpec, SpecAxes
from jax._src.types.shardings import NamedSharding

Part = tuple[Array, SpecAxes]
"""A device's part of a value, and how the value is cut."""


def _whole(x: Array) -> Part:
    return x, ((),) * x.ndim


class Localizer:
    """For the device at `position` in `mesh`. `exchange` gives that of the current launch."""

    def __init__(self, mesh: BaseMesh, position: int, exchange: Callable[[], Exchange]) -> None:
        self._mesh, self._position, self._exchange = mesh, position, exchange

    def localize(
        self, jaxpr: Jaxpr, inputs: Sequence[SpecAxes], outputs: Sequence[SpecAxes | None]
    ) -> tuple[Jaxpr, list[SpecAxes]]:
        """The device's program, and how its results are cut. None leaves a result as it comes."""
        found: list[SpecAxes] = []

        def run(*operands: Array) -> list[Array]:
            results = self._walk(jaxpr, list(zip(operands, inputs, strict=True)))
            found.extend(
                own if spec_axes is None else spec_axes
                for (_, own), spec_axes in zip(results, outputs, strict=True)
            )
            return list(map(self._recut, results, found))

        return stage(run, list(map(self._part_type, jaxpr.in_avals, inputs))), found

    def _part_type(self, aval: ArrayType, spec_axes: SpecAxes) -> ArrayType:
        shape = NamedSharding(self._mesh, PartitionSpec(*spec_axes)).shard_shape(aval.shape)
        return aval.annotated().update(shape)

    def _walk(self, jaxpr: Jaxpr, inputs: Sequence[Part]) -> list[Part]:
        values: dict[Var, Part] = dict(zip(jaxpr.invars, inputs, strict=True))
        values.update(zip(jaxpr.constvars, map(_whole, jaxpr.consts), strict=True))

        def read(atoms: Sequence[Any]) -> list[Part]:
            return [_whole(a.array) if isinstance(a, Literal) else values[a] for a in atoms]

        for eqn in jaxpr.eqns:
            values.update(zip(eqn.outvars, self._apply(eqn, read(eqn.invars)), strict=True))
        return read(jaxpr.outvars)

    def _apply(self, eqn: JaxprEqn, operands: list[Part]) -> list[Part]:
        primitive, params, arrays = eqn.primitive, eqn.rule_params, [x for x, _ in operands]
        if primitive is shard_map_p:
            self._check_mesh(params["region"].mesh)
            parts = list(map(_whole, map(self._recut, operands, params["in_specs"])))
            results = [self._recut(x, ()) for x in self._walk(params["jaxpr"], parts)]
            return [
                (x, PartitionSpec(*spec_axes).spec_axes(x.ndim))
                for x, spec_axes in zip(results, params["out_specs"], strict=True)
            ]
        if primitive is sharding_constraint_p and isinstance(params["sharding"], NamedSharding):
            self._check_mesh(params["sharding"].mesh)
            spec_axes = params["sharding"].spec_axes(eqn.invars[0].aval.shape)
            return [(self._recut(operands[0], spec_axes), spec_axes)]
        if primitive in (pcast_p, pvary_p, sharding_constraint_p):
            return operands
        if primitive is collectives.axis_index_p:
            return [_whole(scalar(self._index(params["team"].axes), dtypes.int32))]
        if primitive.transparent and (body := primitive.body(**params)):
            return self._walk(body, operands)
        cut = [
            spec_axes
            for _, spec_axes in operands
            if self._mesh.extent(n for names in spec_axes for n in names) > 1
        ]
        if not cut and isinstance(primitive, Collective):
            return [_whole(self._communicate(primitive, arrays[0], **params))]
        if not cut:
            inner = {name: self._inside(param) for name, param in params.items()}
            return list(map(_whole, primitive.results(primitive.bind(*arrays, **inner))))
        is_elementwise = primitive.pointwise
        shape = eqn.outvars[0].aval.shape if eqn.outvars else ()
        if not is_elementwise or any(atom.aval.shape not in ((), shape) for atom in eqn.invars):
            raise NotImplementedError(
                f"On the CPU, {primitive} cannot be partitioned automatically over several "
                "processes. Put the computation in jax.shard_map, over all of the mesh's axes."
            )
        arrays = [self._recut(part, cut[0] if part[0].ndim else ()) for part in operands]
        return [(primitive.bind(*arrays, **params), cut[0])]

    def _check_mesh(self, mesh: BaseMesh) -> None:
        if mesh.shape_tuple != self._mesh.shape_tuple:
            raise NotImplementedError(
                f"On the CPU, a program over several processes has one mesh, got {self._mesh} and "
                f"{mesh}."
            )

    def _inside(self, param: Any) -> Any:
        """A loop or branch takes and gives whole values."""
        if isinstance(param, Jaxpr):
            inputs = [((),) * aval.ndim for aval in param.in_avals]
            return self.localize(param, inputs, [()] * len(param.outvars))[0]
        return tuple(map(self._inside, param)) if type(param) is tuple else param

    def _index(self, axes: Any) -> int:
        return int(self._mesh.positions(axes)[self._position])

    def _recut(self, part: Part, spec_axes: SpecAxes) -> Array:
        x, own = part
        changes = [
            c
            for c in zip(
                range(x.ndim), own, PartitionSpec(*spec_axes).spec_axes(x.ndim), strict=True
            )
            if c[1] != c[2]
        ]
        for axis, names, _ in changes:
            team = Team(names, self._mesh.extent(names))
            x = self._communicate(
                collectives.all_gather_p, x, team=team, dimension=axis, invariant=False
            )
        for axis, _, names in changes:
            size = x.shape[axis] // self._mesh.extent(names)
            x = ops.slice_in_dim(
                x, self._index(names) * size, (self._index(names) + 1) * size, axis=axis
            )
        return x

    def _communicate(self, primitive: Collective, x: Array, **params: Any) -> Array:
        if not params["team"].axes:
            return x

        def collective(operands: Sequence[Any], types: Any) -> list[Array]:
            return [
                self._exchange().run(primitive, operands[0], self._position, self._mesh, params)
            ]

        result = primitive.infer(x.aval, **params).annotated()
        return io_callback_p.bind(x, callback=collective, result_avals=(result,), ordered=True)[0]
