"""The collectives of `jax.lax`, which name axes of a `shard_map`, a `pmap` or a `vmap`."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from jax._src import ops
from jax._src.core.named_axes import named_axes
from jax._src.core.primitive import Primitive
from jax._src.core.values import Array, as_array
from jax._src.ops import collectives
from jax._src.ops.collectives import Team
from jax._src.pytrees import tree
from jax._src.types import dtypes, shapes
from jax._src.types.meshes import as_names, current_scope
from jax._src.types.partition_spec import UnreducedKind

Groups = Sequence[Sequence[int]] | None


def _teams(axis_name: Any, groups: Groups = None) -> list[Team]:
    """One for each named vmap and for each run of mesh axes, in the order of the names."""
    names, mesh = as_names(axis_name), current_scope().abstract
    if len(set(names)) != len(names):
        raise ValueError(f"A collective got the same axis name twice: {axis_name}.")
    mapped = {axis.name: axis.size for axis in reversed(named_axes())}
    teams: list[Team] = []
    for name in names:
        if name in mapped:
            teams.append(Team((name,), mapped[name]))
        elif name not in mesh.manual_axes:
            bound = ", ".join(map(repr, [*mapped, *mesh.manual_axes])) or "none"
            raise NameError(
                f"Found an unbound axis name: {name}. The names that shard_map, pmap or "
                f"vmap(axis_name=...) have bound here: {bound}."
            )
        elif teams and teams[-1].axes[0] not in mapped:
            teams[-1] = Team.of_mesh_axes((*teams[-1].axes, name))
        else:
            teams.append(Team.of_mesh_axes((name,)))
    if groups is None:
        return teams
    if len(teams) != 1:
        raise ValueError("axis_index_groups needs the axes of one mesh, or that of one vmap.")
    rows = tuple(tuple(map(operator.index, group)) for group in groups)
    if sorted(i for row in rows for i in row) != list(range(teams[0].size)):
        raise ValueError(
            f"axis_index_groups must cover all {teams[0].size} indices exactly once, got {groups}."
        )
    if len(set(map(len, rows))) != 1:
        raise ValueError(f"axis_index_groups must all be the same size, got {groups}.")
    return [teams[0]._replace(groups=rows)]


def _one_team(name: str, axis_name: Any, groups: Groups = None) -> Team:
    teams = _teams(axis_name, groups)
    if len(teams) != 1:
        raise NotImplementedError(
            f"{name} needs axes of one mesh, or that of one vmap, got {axis_name}."
        )
    return teams[0]


def _each(function: Callable[[Array], Array], x: Any) -> Any:
    return tree.map(lambda leaf: function(as_array(leaf, "An operand of a collective")), x)


def _reduce(primitive: Primitive, x: Array, teams: Sequence[Team]) -> Array:
    for team in teams:
        x = primitive.bind(x, team=team)
    return x


def _as_terms(x: Array, teams: Sequence[Team]) -> Array:
    """An unreduced array as what the devices hold of it, for a sum of those."""
    axes = x.aval.unreduced.intersection(name for team in teams for name in team.checked)
    if axes and (x.aval.spec.unreduced_kind is not UnreducedKind.sum or teams[0].groups):
        raise ValueError(f"Only a whole sum can reduce {x.aval.str_short()}. Use jax.reshard.")
    return ops.relabelled(x, axes, "varying")


def axis_size(axis_name: Any) -> int:
    """The number of positions along one named axis, or along several together."""
    return math.prod(team.size for team in _teams(axis_name))


def axis_index(axis_name: Any) -> Array:
    """Returns the number of the current position along a named axis.

    Args:
      axis_name: the name of an axis of `vmap`, `pmap` or `shard_map`. Of a tuple of names, the last
        varies fastest.

    Returns:
      An integer scalar, from 0 up.

    Examples:
      >>> jax.vmap(lambda x: x + jax.lax.axis_index("i"), axis_name="i")(jnp.full(3, 10))
      Array([10, 11, 12], dtype=int32)
    """
    if not (teams := _teams(axis_name)):
        return as_array(0)
    first, *others = teams
    index = collectives.axis_index_p.bind(team=first)
    for team in others:
        scaled = ops.mul(index, ops.constant(index, team.size))
        index = ops.add(scaled, collectives.axis_index_p.bind(team=team))
    return index


def psum(x: Any, axis_name: Any, *, axis_index_groups: Groups = None) -> Any:
    """Sums a value over all positions along a named axis, and gives each of them the total.

    A position is a device under `shard_map` and `pmap`, and an example under `vmap`.

    Args:
      x: an array or a pytree. Booleans are counted.
      axis_name: the name of an axis of `vmap`, `pmap` or `shard_map`, or a tuple of such names.
      axis_index_groups: lists of positions along the axis, all of one length. Each list then
        communicates on its own.

    Returns:
      The sum, which has the structure and the shapes of `x`.

    Examples:
      >>> share = lambda x: x / jax.lax.psum(x, "i")
      >>> jax.vmap(share, axis_name="i")(jnp.array([1.0, 3.0]))
      Array([0.25, 0.75], dtype=float32)
    """
    teams = _teams(axis_name, axis_index_groups)

    def total(leaf: Any) -> Any:
        if isinstance(leaf, int | float | complex):
            return leaf * math.prod(team.group_size for team in teams)
        array = as_array(leaf, "An operand of psum")
        array = _as_terms(array, teams)
        counted = ops.convert(array, dtypes.int32) if array.dtype == dtypes.bool_ else array
        return _reduce(collectives.psum_p, counted, teams)

    return tree.map(total, x)


def pmean(x: Any, axis_name: Any, *, axis_index_groups: Groups = None) -> Any:
    """Averages a value over all positions along a named axis.

    In data-parallel training, this combines the gradients that the devices have computed.

    Args:
      x: an array or a pytree.
      axis_name: the name of an axis of `vmap`, `pmap` or `shard_map`, or a tuple of such names.
      axis_index_groups: lists of positions along the axis, all of one length. Each list then
        communicates on its own.

    Returns:
      The mean, the same at every position, with the structure and the shapes of `x`.

    Examples:
      >>> centre = lambda x: x - jax.lax.pmean(x, "batch")
      >>> jax.vmap(centre, axis_name="batch")(jnp.array([1.0, 2.0, 6.0]))
      Array([-2., -1.,  3.], dtype=float32)
    """
    teams = _teams(axis_name, axis_index_groups)

    def mean(leaf: Array) -> Array:
        dtype = leaf.dtype if dtypes.is_inexact(leaf.dtype) else dtypes.to_inexact(leaf.dtype)
        total = _reduce(collectives.psum_p, ops.convert(leaf, dtypes.accumulator(dtype)), teams)
        count = ops.constant(total, math.prod(team.group_size for team in teams))
        return ops.convert(ops.div(total, count), dtype, leaf.weak_type)

    return _each(mean, x)


def pmax(x: Any, axis_name: Any, *, axis_index_groups: Groups = None) -> Any:
    """Takes the elementwise maximum of a value over all positions along a named axis.

    Args:
      x: an array or a pytree.
      axis_name: the name of an axis of `vmap`, `pmap` or `shard_map`, or a tuple of such names.
      axis_index_groups: lists of positions along the axis, all of one length. Each list then
        communicates on its own.

    Returns:
      The maximum, the same at every position, with the structure and the shapes of `x`.

    Examples:
      >>> jax.vmap(lambda x: jax.lax.pmax(x, "i"), axis_name="i")(jnp.array([1, 7, 3]))
      Array([7, 7, 7], dtype=int32)
    """
    teams = _teams(axis_name, axis_index_groups)
    return _each(lambda leaf: _reduce(collectives.pmax_p, leaf, teams), x)


def pmin(x: Any, axis_name: Any, *, axis_index_groups: Groups = None) -> Any:
    """The minimum of the pytree `x` along named axes."""
    teams = _teams(axis_name, axis_index_groups)
    return _each(lambda leaf: _reduce(collectives.pmin_p, leaf, teams), x)


def all_gather(
    x: Any,
    axis_name: Any,
    *,
    axis_index_groups: Groups = None,
    axis: int = 0,
    tiled: bool = False,
    to: str = "varying",
) -> Any:
    """Gives each position along a named axis the values of all positions.

    Args:
      x: an array or a pytree.
      axis_name: the name of an axis of `vmap`, `pmap` or `shard_map`, or a tuple of such names.
      axis_index_groups: lists of positions along the axis, all of one length. Each list then
        communicates on its own.
      axis: the axis of the result along which the values lie.
      tiled: whether they are concatenated along an axis that `x` has, and not stacked along a new
        one.
      to: what the result's type says under `shard_map`. With "varying" it may differ between
        positions. With "invarying", all positions agree. With "reduced", the gradient with respect
        to it is also unreduced.

    Returns:
      The values of all positions, in order.

    Examples:
      >>> jax.vmap(lambda x: jax.lax.all_gather(x, "i"), axis_name="i")(jnp.array([4, 5]))
      Array([[4, 5],
             [4, 5]], dtype=int32)
    """
    if to != "varying" and (to not in ("invarying", "reduced") or axis_index_groups is not None):
        raise ValueError(
            "all_gather's `to` is 'varying', or without groups 'invarying' or 'reduced', got "
            f"{to!r}."
        )
    teams = _teams(axis_name, axis_index_groups)

    def gather(leaf: Array) -> Array:
        dimension = shapes.as_axis(axis, leaf.ndim + (not tiled))
        leaf = leaf if tiled else ops.expand_dims(leaf, [dimension])
        for team in reversed(teams):
            invariant = to == "invarying" and bool(team.checked)
            leaf = collectives.all_gather_p.bind(
                leaf, team=team, dimension=dimension, invariant=invariant
            )
            if to == "reduced":
                leaf = ops.relabelled(leaf, team.checked, to)
        return leaf

    return _each(gather, x) if teams else x


def _check_extent(name: str, x: Array, axis: int, size: int) -> None:
    if x.shape[axis] != size:
        raise ValueError(
            f"Without tiled=True, {name} needs axis {axis} of {x.aval.str_short()} to have the "
            f"size of the named axis, {size}."
        )


def psum_scatter(
    x: Any,
    axis_name: Any,
    *,
    scatter_dimension: int = 0,
    axis_index_groups: Groups = None,
    tiled: bool = False,
) -> Any:
    """Sums a value along a named axis, and gives each position only its own slice of the sum.

    Args:
      x: an array or a pytree.
      axis_name: the name of an axis of `vmap`, `pmap` or `shard_map`, or a tuple of such names.
      scatter_dimension: the axis of `x` that has a slice for each position.
      axis_index_groups: lists of positions along the axis, all of one length. Each list then
        communicates on its own.
      tiled: whether that axis is cut into equal blocks and kept, and not removed.

    Returns:
      This position's slice or block of what `psum` would give.

    Examples:
      >>> column_sum = lambda row: jax.lax.psum_scatter(row, "i")
      >>> jax.vmap(column_sum, axis_name="i")(jnp.array([[1, 2], [10, 20]]))
      Array([11, 22], dtype=int32)
    """
    teams = _teams(axis_name, axis_index_groups)

    def scatter(leaf: Array) -> Array:
        leaf, dimension = _as_terms(leaf, teams), shapes.as_axis(scatter_dimension, leaf.ndim)
        if not tiled:
            _check_extent("psum_scatter", leaf, dimension, math.prod(t.group_size for t in teams))
        for team in teams:
            leaf = collectives.reduce_scatter_p.bind(leaf, team=team, dimension=dimension)
        return leaf if tiled else ops.squeeze(leaf, [dimension])

    return _each(scatter, x)


class Future(NamedTuple):
    """The result of a collective that has been started."""

    result: Any

    def done(self) -> Any:
        """The result. The compiler may do other work until this is used."""
        return self.result


def psum_scatter_start(x: Any, axis_name: Any, **options: Any) -> Future:
    """Starts a `psum_scatter`, whose result `.done()` gives."""
    return Future(psum_scatter(x, axis_name, **options))


def all_to_all(
    x: Any,
    axis_name: Any,
    split_axis: int,
    concat_axis: int,
    *,
    axis_index_groups: Groups = None,
    tiled: bool = False,
) -> Any:
    """Sends a different slice to each position along a named axis, and collects one from each.

    Args:
      x: an array or a pytree.
      axis_name: the name of an axis of `vmap`, `pmap` or `shard_map`, or a tuple of such names.
      split_axis: the axis of `x` that has a slice for each position.
      concat_axis: the axis of the result along which the slices that arrive are stacked.
      axis_index_groups: lists of positions along the axis, all of one length. Each list then
        communicates on its own.
      tiled: whether equal blocks are cut and concatenated in place of single slices. The length of
        `split_axis` may then be any multiple of the number of positions.

    Returns:
      What the positions sent to this one, in their order.

    Examples:
      >>> exchange = lambda row: jax.lax.all_to_all(row, "i", 0, 0)
      >>> jax.vmap(exchange, axis_name="i")(jnp.array([[1, 2], [3, 4]]))
      Array([[1, 3],
             [2, 4]], dtype=int32)
    """
    team = _one_team("all_to_all", axis_name, axis_index_groups)

    def exchange(leaf: Array) -> Array:
        split, concat = (shapes.as_axis(a, leaf.ndim) for a in (split_axis, concat_axis))
        if not tiled:
            _check_extent("all_to_all", leaf, split, team.group_size)
        result = collectives.all_to_all_p.bind(
            leaf, team=team, split_dimension=split, concat_dimension=concat if tiled else split
        )
        return result if tiled else ops.move_axis(result, split, concat)

    return _each(exchange, x)


def pswapaxes(x: Any, axis_name: Any, axis: int, *, axis_index_groups: Groups = None) -> Any:
    """Exchanges a named axis with one of the array's, which must have the same size."""
    return all_to_all(x, axis_name, axis, axis, axis_index_groups=axis_index_groups)


def ppermute(x: Any, axis_name: Any, perm: Sequence[tuple[int, int]]) -> Any:
    """Sends a value from some positions along a named axis to others.

    Args:
      x: an array or a pytree.
      axis_name: the name of an axis of `vmap`, `pmap` or `shard_map`, or a tuple of such names.
      perm: static pairs `(source, destination)`. No two have the same source or destination.

    Returns:
      The value that was sent to this position, or zeros if none was.

    Examples:
      >>> ring = [(0, 1), (1, 2), (2, 0)]
      >>> jax.vmap(lambda x: jax.lax.ppermute(x, "i", ring), axis_name="i")(jnp.array([7, 8, 9]))
      Array([9, 7, 8], dtype=int32)
    """
    team = _one_team("ppermute", axis_name)
    pairs = tuple((operator.index(a) % team.size, operator.index(b) % team.size) for a, b in perm)
    if any(len({pair[side] for pair in pairs}) != len(pairs) for side in (0, 1)):
        raise ValueError(f"ppermute's sources and destinations must each be unique, got {perm}.")
    return _each(lambda leaf: collectives.ppermute_p.bind(leaf, team=team, perm=pairs), x)


def pshuffle(x: Any, axis_name: Any, perm: Sequence[int]) -> Any:
    """Position `i` gets the value of position `perm[i]`."""
    if sorted(perm) != list(range(axis_size(axis_name))):
        raise ValueError(f"pshuffle needs a permutation of the positions, got {perm}.")
    return ppermute(x, axis_name, list(zip(perm, range(len(perm)), strict=True)))


def pbroadcast(x: Any, axis_name: Any, source: int) -> Any:
    """Gives every position the value of position `source`."""
    if not 0 <= source < axis_size(axis_name):
        raise ValueError(
            f"pbroadcast got the source {source} for an axis of size {axis_size(axis_name)}."
        )
    return _each(
        lambda leaf: ops.index_in_dim(all_gather(leaf, axis_name), source, keepdims=False), x
    )


def pcast(x: Any, axis_name: Any, *, to: str) -> Any:
    """The pytree `x`, with types that say something else of it along manual axes.

    Args:
      x: a pytree of arrays, inside `shard_map`.
      axis_name: a mesh axis, or a tuple of them.
      to: "varying" takes an invariant or a reduced value, and the gradient is then a sum.
        "unreduced" takes one that varies, as the terms of a sum. "reduced" takes an invariant one.
    """
    if to not in ("varying", "unreduced", "reduced"):
        raise ValueError(f"pcast's `to` is 'varying', 'unreduced' or 'reduced', got {to!r}.")
    axes = frozenset(name for team in _teams(axis_name) for name in team.checked)

    def cast(leaf: Array) -> Array:
        own = leaf.aval.manual_axis_type
        unfit = {
            "varying": own.unreduced,
            "unreduced": axes - own.varying,
            "reduced": own.varying | own.unreduced | own.reduced,
        }
        if not axes.isdisjoint(unfit[to]):
            raise ValueError(
                f"Unsupported pcast of {leaf.aval.str_short()} to {to!r} along {axis_name}. Only a "
                "value that varies becomes unreduced, and only an invariant one reduced."
            )
        return ops.vary(leaf, axes) if to == "varying" else ops.relabelled(leaf, axes, to)

    return _each(cast, x)
