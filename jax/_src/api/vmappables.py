"""Types that decide for themselves which of their arrays `vmap` maps over."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from jax._src import ops
from jax._src.core.primitive import Axis, Batched
from jax._src.core.trace import using
from jax._src.core.values import as_array
from jax._src.transforms.batch import BatchTrace
from jax._src.types import dtypes, shapes


class _Rules(NamedTuple):
    spec_type: type
    to_elt: Callable[..., Any]
    from_elt: Callable[..., Any]


REGISTERED: dict[type, _Rules] = {}


def register_vmappable(
    data_type: type,
    spec_type: type,
    axis_size_type: type,
    to_elt: Callable[..., Any],
    from_elt: Callable[..., Any],
    make_iota: Callable[..., Any] | None,
) -> None:
    """Makes `vmap` take instances of `data_type` whole, with a `spec_type` in place of an axis.

    The size of the mapped axis must follow from another argument, or from `axis_size`.

    Args:
      data_type: the class of the values to map.
      spec_type: the class of their entries in `in_axes` and `out_axes`.
      axis_size_type, make_iota: have no effect, since a size is always a number.
      to_elt: `to_elt(enter, get_index, value, spec)` gives what the mapped function sees.
        `enter(array, axis)` does that for one array, and `get_index()` is the position on the axis.
      from_elt: `from_elt(leave, size, value, spec)` gives the stacked result.
        `leave(size, array, axis)` does that for one array.
    """
    REGISTERED[data_type] = _Rules(spec_type, to_elt, from_elt)


def unregister_vmappable(data_type: type) -> None:
    """Undoes `register_vmappable`."""
    del REGISTERED[data_type]


def is_whole(value: Any) -> bool:
    return type(value) in REGISTERED


def is_spec(value: Any) -> bool:
    return any(type(value) is rules.spec_type for rules in REGISTERED.values())


class Whole:
    """A registered value with its spec, as one leaf that is not mapped."""

    def __init__(self, value: Any, spec: Any) -> None:
        self.value, self.spec = value, spec

    def entering(self, trace: BatchTrace) -> Any:
        def index() -> Any:
            with using(trace.parent):
                return trace.wrap(ops.iota(dtypes.int32, trace.axis.size), 0)

        def enter(x: Any, spec: Any) -> Any:
            if is_whole(x):
                return REGISTERED[type(x)].to_elt(enter, index, x, spec)
            if spec is None:
                return x
            array = as_array(x, f"A mapped part of a {type(self.value).__name__}")
            dim = shapes.as_axis(spec, array.ndim)
            if array.shape[dim] != trace.axis.size:
                raise ValueError(
                    f"vmap maps over {trace.axis.size} elements, but axis {dim} of a part of a "
                    f"{type(self.value).__name__} has {array.shape[dim]}."
                )
            return trace.wrap(array, dim)

        return enter(self.value, self.spec)

    def leaving(self, trace: BatchTrace, stacked: Callable[[Batched, Any, Axis], Any]) -> Any:
        def leave(size: Any, x: Any, spec: Any) -> Any:
            if is_whole(x):
                return REGISTERED[type(x)].from_elt(leave, size, x, spec)
            result = trace.unwrap(x)
            if spec is None and result.dim is not None:
                raise ValueError(
                    f"A part of a {type(self.value).__name__} differs along the mapped axis, but "
                    "its entry in vmap's out_axes is None."
                )
            return stacked(result, spec, trace.axis)

        return leave(trace.axis.size, self.value, self.spec)


def set_aside(leaves: list[Any], axes: list[Any]) -> None:
    """Puts a `Whole` in the place of each registered leaf, and None in that of its axis."""
    for i, leaf in enumerate(leaves):
        if is_whole(leaf):
            leaves[i], axes[i] = Whole(leaf, axes[i]), None
