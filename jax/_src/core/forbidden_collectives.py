"""`jax.sharding.no_collectives`: refusing the operations that communicate along some mesh axes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

from jax._src.base.errors import ForbiddenCollectiveError
from jax._src.core.primitive import Primitive
from jax._src.options import config
from jax._src.types.array_type import ArrayType
from jax._src.types.meshes import AxisName, current_scope


def check_collective(primitive: Primitive, axes: Iterable[AxisName]) -> None:
    """For an explicit collective. Along the axis of a `vmap`, nothing is sent."""
    for axis in config.current().no_collectives.intersection(axes):
        if axis in current_scope().abstract.manual_axes:
            _refuse(axis, f"`{primitive}` acts on it")


def check_shardings(primitive: Primitive, operands: Sequence[Any], results: Sequence[Any]) -> None:
    """An operation must communicate if its results are whole along an axis that cut an operand."""
    given, made = ([x for x in xs if isinstance(x, ArrayType)] for xs in (operands, results))
    if primitive.holds not in (None, "combiner") or not made:
        return  # The operations inside it are checked by themselves.
    for axis in config.current().no_collectives:
        places = [_place_of(axis, x) for x in given]
        if any(place is not None for place in places):
            if all(_place_of(axis, x) is None for x in made):
                _refuse(axis, f"`{primitive}` makes {made[0]} of {', '.join(map(str, given))}")
            if primitive.infers_annotations and places[0] not in (None, _place_of(axis, made[0])):
                _refuse(axis, f"`{primitive}` cuts {given[0]} anew, as {made[0]}")


def _place_of(axis: AxisName, aval: ArrayType) -> int | None:
    """The array's axis that a mesh axis cuts, or -1 if the array is unreduced along it."""
    if axis in aval.unreduced:
        return -1
    return next((i for i, names in enumerate(aval.spec_axes) if axis in names), None)


def _refuse(axis: AxisName, reason: str) -> NoReturn:
    raise ForbiddenCollectiveError(
        f"Collective across axis {axis!r} is forbidden by `no_collectives`, but {reason}."
    )
