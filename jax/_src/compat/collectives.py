"""JAX's parameters of the collectives, which name axes where ours have a `Team`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from jax._src.core.primitive import Primitive
from jax._src.ops import collectives as primitives
from jax._src.ops.collectives import Team
from jax._src.parallel import collectives

Params = dict[str, Any]

_OUR_NAMES = {
    "all_gather_dimension": "dimension",
    "concat_axis": "concat_dimension",
    "invariant": "invariant",
    "perm": "perm",
    "scatter_dimension": "dimension",
    "split_axis": "split_dimension",
}


class _AxesOf(tuple[Any, ...]):
    """A team's names. They keep it, for an equation that is made again where they are not bound."""

    team: Team


def _axes(team: Team) -> _AxesOf:
    axes = _AxesOf(team.axes)
    axes.team = team
    return axes


def _rule_params(primitive: Primitive, params: Params) -> Params:
    if "team" in params:
        return params
    if not params.get("tiled", True):
        raise NotImplementedError(
            f"An equation of {primitive} needs tiled=True. `bind` takes both."
        )
    axes = params["axes" if "axes" in params else "axis_name"]
    groups = params.get("axis_index_groups")
    is_unchanged = isinstance(axes, _AxesOf) and axes.team.groups == groups
    team = axes.team if is_unchanged else collectives._one_team(primitive.name, axes, groups)
    own = {"invariant": False} if primitive is primitives.all_gather_p else {}
    return own | {_OUR_NAMES[x]: params[x] for x in params.keys() & _OUR_NAMES} | {"team": team}


def _present(primitive: Primitive, show: Callable[..., Params], bind: Callable[..., Any]) -> None:
    """`show(team, **others)` gives JAX's parameters, and `bind(*operands, **those)` takes them."""

    def all_params(types: Sequence[Any], params: Params) -> Params:
        return show(**params)

    vars(primitive).update(
        optional=frozenset(["axes", "axis_name"]),
        all_params=all_params,
        rule_params=functools.partial(_rule_params, primitive),
        with_options=bind,
    )


def _grouped(team: Team) -> Params:
    return {"axis_name": _axes(team), "axis_index_groups": team.groups, "tiled": True}


def _all_gather(
    x: Any, *, all_gather_dimension: int, axis_size: int, invariant: bool = False, **params: Any
) -> Any:
    to = "invarying" if invariant else "varying"
    return collectives.all_gather(x, axis=all_gather_dimension, to=to, **params)


def _reducing(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, *, axes, **params: function(x, axes, **params)


for _name in ("psum", "pmax", "pmin"):
    _present(
        getattr(primitives, f"{_name}_p"),
        lambda team: {"axes": _axes(team), "axis_index_groups": team.groups},
        _reducing(getattr(collectives, _name)),
    )
_present(
    primitives.all_gather_p,
    lambda team, dimension, invariant: {
        **_grouped(team),
        "all_gather_dimension": dimension,
        "axis_size": team.group_size,
        **({"invariant": True} if invariant else {}),
    },
    _all_gather,
)
_present(
    primitives.reduce_scatter_p,
    lambda team, dimension: {
        **_grouped(team),
        "scatter_dimension": dimension,
        "axis_size": team.group_size,
    },
    lambda x, *, axis_size, **params: collectives.psum_scatter(x, **params),
)
_present(
    primitives.all_to_all_p,
    lambda team, split_dimension, concat_dimension: {
        **_grouped(team),
        "split_axis": split_dimension,
        "concat_axis": concat_dimension,
    },
    collectives.all_to_all,
)
_present(
    primitives.ppermute_p,
    lambda team, perm: {"axis_name": _axes(team), "perm": perm},
    collectives.ppermute,
)
_present(
    primitives.axis_index_p,
    lambda team: {"axis_name": _axes(team)},
    collectives.axis_index,
)
