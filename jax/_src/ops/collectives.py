"""Communication along named axes, which are those of a `shard_map` or one of a `vmap`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from jax._src import ops
from jax._src.base.errors import ShardingTypeError
from jax._src.core.annotations import accepted
from jax._src.core.forbidden_collectives import check_collective
from jax._src.core.primitive import Axis, Batched, Primitive, Tangent
from jax._src.core.values import Array, as_array
from jax._src.graph import formulas
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.ops.families import LinearPrimitive
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.meshes import AxisName, AxisNames, current_scope


class Team(NamedTuple):
    """Who takes part in a collective.

    Attributes:
      axes: the names of manual mesh axes, or that of one vmap.
      size: the number of positions along those together.
      groups: the positions that communicate with each other. None is one group of all.
      checked: those of the axes along which types say whether a value varies.
    """

    axes: AxisNames
    size: int
    groups: tuple[tuple[int, ...], ...] | None = None
    checked: frozenset[AxisName] = frozenset()

    @classmethod
    def of_mesh_axes(cls, axes: AxisNames) -> Team:
        scope = current_scope()
        return cls(axes, scope.abstract.extent(axes), None, frozenset(axes) - scope.unchecked)

    @property
    def members(self) -> np.ndarray:
        """A row of positions for each group."""
        return np.array(self.groups or [range(self.size)], np.int32)

    @property
    def group_size(self) -> int:
        return len(self.groups[0]) if self.groups else self.size


def _take(x: Array, positions: np.ndarray) -> Array:
    """`x[positions]`."""
    offsets = tuple(range(positions.ndim, positions.ndim + x.ndim - 1))
    numbers = ops.GatherDimensionNumbers(offsets, (0,), (0,))
    indices = as_array(positions[..., None].astype(np.int32))
    return ops.gather(x, indices, numbers, (1, *x.shape[1:]), mode="promise_in_bounds")


def _merged(x: Array, source: int, target: int) -> Array:
    """Makes the axis `source` the coarser part of another, which is `target` in the result."""
    x = ops.move_axis(x, source, target)
    size = x.shape[target] * x.shape[target + 1]
    return ops.reshape(x, (*x.shape[:target], size, *x.shape[target + 2 :]))


def _parted(x: Array, axis: int, parts: int, target: int) -> Array:
    """Cuts `axis` into equal parts, which are stacked along `target`."""
    shape = (*x.shape[:axis], parts, x.shape[axis] // parts, *x.shape[axis + 1 :])
    return ops.move_axis(ops.reshape(x, shape), axis, target)


def _resized(x: ArrayType, axis: int, extent: int) -> ArrayType:
    resized = x.update(shapes.replaced(x.shape, axis, extent))
    if not any(x.spec_axes):
        return resized
    cuts = accepted(resized, x.mesh, enumerate(x.spec_axes))
    return resized.update(sharding=x.explicit_sharding.with_spec_axes(cuts))


class Collective(LinearPrimitive):
    """Parameters whose names end in `dimension` are axes of the operand."""

    infers_annotations = True

    def local_type(self, *types: Any, **params: Any) -> ArrayType:
        return types[0]

    def is_invariant(self, **params: Any) -> bool:
        return False

    def on_groups(self, *x: Any, **params: Any) -> Array:
        """Maps [group, member, ...] to the same, or to [group, ...] if members get one result."""
        raise NotImplementedError

    def emit(self, *out_result_x_and_groups: Any, **params: Any) -> Node:
        raise NotImplementedError

    def infer(self, x: ArrayType, *, team: Team, **params: Any) -> ArrayType:
        check_collective(self, team.axes)
        if marked := (x.unreduced | x.spec.reduced).intersection(team.axes):
            raise ValueError(
                f"{self} cannot take {x.str_short()} along {set(marked)}. Only psum and "
                "psum_scatter take an unreduced value, and lax.pcast makes a reduced one vary."
            )
        if x.unreduced and self.linear is None:
            raise ShardingTypeError(f"{self} is not linear, so it cannot take {x.str_short()}.")
        result = self.local_type(x, team=team, **params)
        is_invariant = self.is_invariant(team=team, **params)
        axes = x.manual_axes - team.checked if is_invariant else x.manual_axes | team.checked
        return result.annotated(result.explicit_sharding, axes)

    def mentions(self, *, team: Team, **params: Any) -> Iterable[Any]:
        return team.axes

    def impl(self, *_: Any, team: Team, **params: Any) -> Array:
        raise NameError(f"{self} got an unbound axis name: {', '.join(map(str, team.axes))}.")

    def batch(self, axis: Axis, x: Batched, *, team: Team, **params: Any) -> Batched:
        if team.axes != (axis.name,):
            moved = {k: x.physical_axis(v) for k, v in params.items() if k.endswith("dimension")}
            return Batched(self.bind(x.value, team=team, **params | moved), x.dim)
        stacked = ops.batched_at(x, 0, axis)
        grouped = _take(stacked, team.members) if team.groups else ops.expand_dims(stacked, [0])
        result = self.on_groups(grouped, team=team, **params)
        order = np.argsort(team.members.ravel())
        if result.ndim == stacked.ndim:
            if team.groups is None:
                return Batched(ops.squeeze(result, [0]), None)
            return Batched(_take(result, order // team.group_size), 0)
        result = _merged(result, 0, 0)
        return Batched(_take(result, order) if team.groups else result, 0)

    def lower(self, out: Builder, result: ArrayType, x: Node, *, team: Team, **params: Any) -> Node:
        if team.group_size == 1:
            return x
        return self.emit(out, result, x, out.replica_groups(team.axes, team.members), **params)


class AllReduce(Collective):
    def __init__(self, name: str, ufunc: np.ufunc, reduce: Callable[..., Array]) -> None:
        super().__init__(name)
        self.ufunc, self.reduce = ufunc, reduce

    def is_invariant(self, **params: Any) -> bool:
        return params["team"].groups is None

    def on_groups(self, x: Array, *, team: Team) -> Array:
        return self.reduce(x, (1,))

    def emit(self, out: Builder, result: ArrayType, x: Node, groups: np.ndarray) -> Node:
        return _reducing(out, "all_reduce", self.ufunc, x, result, replica_groups=groups)


class Sum(AllReduce):
    def transpose(self, cotangent: Array, x: Any, *, team: Team) -> list[Tangent]:
        if team.groups:
            return [self.bind(cotangent, team=team)]
        if unchecked := tuple(name for name in team.axes if name not in team.checked):
            rest = Team.of_mesh_axes(unchecked) if team.checked else team
            cotangent = self.bind(cotangent, team=rest)
        return [ops.vary(cotangent, team.checked)]


class Extremum(AllReduce):
    linear = None

    def jvp(self, primals: Sequence[Array], tangents: Sequence[Any], /, **params: Any) -> Any:
        """Tied positions share the derivative, as tied elements do in `max`."""
        result, total = self.bind(*primals, **params), functools.partial(psum_p.bind, **params)
        is_extreme = ops.eq(primals[0], result)
        wide = dtypes.accumulator(result.dtype)
        ties = ops.convert(total(ops.convert(is_extreme, dtypes.int32)), wide)
        tangent = ops.convert(tangents[0], wide)
        chosen = ops.select(is_extreme, tangent, ops.filled(tangent.aval, 0))
        return result, ops.convert_like(ops.div(total(chosen), ties), result)


def _reducing(
    out: Builder, name: str, ufunc: np.ufunc, x: Node, result: ArrayType, **attributes: Any
) -> Node:
    wide = out.convert(x, dtypes.accumulator(x.dtype) if ufunc is np.add else x.dtype)
    regions, result = [formulas.combiner(out, ufunc, wide.dtype)], result.update(dtype=wide.dtype)
    return out.convert(out.op(name, wide, type=result, regions=regions, **attributes), x.dtype)


class AllGather(Collective):
    """Concatenates the members' operands. If `invariant`, the type says that all agree."""

    structural = True

    def local_type(self, x: ArrayType, *, team: Team, dimension: int, invariant: bool) -> ArrayType:
        return _resized(x, dimension, x.shape[dimension] * team.group_size)

    def is_invariant(self, **params: Any) -> bool:
        return params["invariant"]

    def on_groups(self, x: Array, *, team: Team, dimension: int, invariant: bool) -> Array:
        return _merged(x, 1, dimension + 1)

    def transpose(
        self, cotangent: Array, x: Any, *, team: Team, dimension: int, invariant: bool
    ) -> list[Tangent]:
        if not invariant:
            return [reduce_scatter_p.bind(cotangent, team=team, dimension=dimension)]
        parts = _parted(cotangent, dimension, team.size, 0)
        return [ops.dynamic_index_in_dim(parts, axis_index_p.bind(team=team), keepdims=False)]

    def emit(
        self, out: Builder, result: ArrayType, x: Node, groups: np.ndarray, **params: Any
    ) -> Node:
        return out.op(
            "all_gather", x, type=result, all_gather_dim=params["dimension"], replica_groups=groups
        )


def _check_divides(primitive: Primitive, x: ArrayType, axis: int, team: Team) -> None:
    if x.shape[axis] % team.group_size:
        raise ValueError(
            f"{primitive} cuts axis {axis} of {x.str_short()} into {team.group_size} parts, but "
            f"{x.shape[axis]} is not divisible by that."
        )


class ReduceScatter(Collective):
    """Sums the members' operands, and gives each a part."""

    def local_type(self, x: ArrayType, *, team: Team, dimension: int) -> ArrayType:
        _check_divides(self, x, dimension, team)
        return _resized(x, dimension, x.shape[dimension] // team.group_size)

    def on_groups(self, x: Array, *, team: Team, dimension: int) -> Array:
        return _parted(ops.reduce_sum(x, (1,)), dimension + 1, team.group_size, 1)

    def transpose(self, cotangent: Array, x: Any, **params: Any) -> list[Tangent]:
        return [all_gather_p.bind(cotangent, invariant=False, **params)]

    def emit(
        self, out: Builder, result: ArrayType, x: Node, groups: np.ndarray, **params: Any
    ) -> Node:
        attributes = {"scatter_dimension": params["dimension"], "replica_groups": groups}
        return _reducing(out, "reduce_scatter", np.add, x, result, **attributes)


class AllToAll(Collective):
    """Each member cuts its operand into a part for each, and concatenates what it gets."""

    structural = True

    def local_type(
        self, x: ArrayType, *, team: Team, split_dimension: int, concat_dimension: int
    ) -> ArrayType:
        _check_divides(self, x, split_dimension, team)
        part = _resized(x, split_dimension, x.shape[split_dimension] // team.group_size)
        return _resized(part, concat_dimension, part.shape[concat_dimension] * team.group_size)

    def on_groups(
        self, x: Array, *, team: Team, split_dimension: int, concat_dimension: int
    ) -> Array:
        return _merged(_parted(x, split_dimension + 2, team.group_size, 1), 2, concat_dimension + 2)

    def transpose(
        self, cotangent: Array, x: Any, *, team: Team, split_dimension: int, concat_dimension: int
    ) -> list[Tangent]:
        return [
            self.bind(
                cotangent,
                team=team,
                split_dimension=concat_dimension,
                concat_dimension=split_dimension,
            )
        ]

    def emit(
        self, out: Builder, result: ArrayType, x: Node, groups: np.ndarray, **params: Any
    ) -> Node:
        params |= {"split_count": groups.shape[1], "replica_groups": groups}
        return out.op("all_to_all", x, type=result, **params)


class Permute(Collective):
    """Sends along pairs (source, destination). A position that nothing is sent to gets zeros."""

    structural = True

    def on_groups(self, x: Array, *, team: Team, perm: Sequence[tuple[int, int]]) -> Array:
        sources = np.full(team.size, team.size)
        for source, destination in perm:
            sources[destination] = source
        zeros = ops.filled(x.aval.update((1, *x.shape[2:])), 0)
        return ops.expand_dims(
            _take(ops.concatenate([ops.squeeze(x, [0]), zeros], 0), sources), [0]
        )

    def transpose(self, cotangent: Array, x: Any, *, team: Team, perm: Any) -> list[Tangent]:
        return [self.bind(cotangent, team=team, perm=tuple(pair[::-1] for pair in perm))]

    def lower(self, out: Builder, result: ArrayType, x: Node, *, team: Team, **params: Any) -> Node:
        if not (perm := params["perm"]):
            return out.full(0, result)
        if team.size == 1:
            return x
        pairs = out.replica_groups(team.axes, np.array(perm))
        return out.op("collective_permute", x, source_target_pairs=pairs)


class AxisIndex(Primitive):
    def infer(self, *, team: Team) -> ArrayType:
        return ArrayType((), dtypes.int32, manual_axes=team.checked)

    def mentions(self, *, team: Team) -> Iterable[Any]:
        return team.axes

    impl = Collective.impl

    def batch(self, axis: Axis, *, team: Team) -> Batched:
        return Batched(ops.iota(dtypes.int32, axis.size), 0)

    def lower(self, out: Builder, result: ArrayType, *, team: Team) -> Node:
        return out.axis_index(team.axes)


psum_p = Sum("psum", np.add, lambda *a: ops.reduce_sum(*a))
pmax_p = Extremum("pmax", np.maximum, lambda *a: ops.reduce_max(*a))
pmin_p = Extremum("pmin", np.minimum, lambda *a: ops.reduce_min(*a))
all_gather_p = AllGather("all_gather")
reduce_scatter_p = ReduceScatter("reduce_scatter")
all_to_all_p = AllToAll("all_to_all")
ppermute_p = Permute("ppermute")
axis_index_p = AxisIndex("axis_index")
