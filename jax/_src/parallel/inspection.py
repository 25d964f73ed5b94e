"""Showing how an array is laid out over devices."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jax._src.compiled.inspection import inspect_sharding_p
from jax._src.core.trace import Tracer, concrete
from jax._src.pytrees import tree
from jax._src.types.meshes import current_scope
from jax._src.types.shardings import Sharding


def visualize_sharding(
    shape: Sequence[int],
    sharding: Sharding,
    *,
    use_color: bool = True,
    scale: float = 1.0,
    min_width: int = 9,
    max_width: int = 80,
    color_map: Any = None,
) -> None:
    """Prints a grid of the parts of a vector or matrix, each with the devices that hold it.

    It is plain text, so of the options only `min_width`, that of a cell, has an effect.
    """
    if len(shape) not in (1, 2):
        raise ValueError(
            f"Only the sharding of a vector or matrix can be drawn, got shape {tuple(shape)}."
        )
    sharding.shard_shape(shape)
    devices = sharding._device_assignment
    rows, columns = ((0,) * len(devices), *sharding.tiles(len(shape)))[-2:]
    holders: dict[tuple[int, int], list[int]] = {}
    for device, row, column in zip(devices, rows, columns, strict=True):
        holders.setdefault((row, column), []).append(device.id)
    platform = devices[0].platform.upper()
    labels = {
        cell: f"{platform} {','.join(map(str, sorted(ids)))}" for cell, ids in holders.items()
    }
    width, count = max(min_width, *(len(label) + 2 for label in labels.values())), max(columns) + 1

    def rule(left: str, middle: str, right: str) -> str:
        return left + middle.join(["─" * width] * count) + right

    lines = [
        f"│{'│'.join(labels[row, c].center(width) for c in range(count))}│"
        for row in range(max(rows) + 1)
    ]
    print(
        rule("┌", "┬", "┐"), f"\n{rule('├', '┼', '┤')}\n".join(lines), rule("└", "┴", "┘"), sep="\n"
    )


def visualize_array_sharding(arr: Any, **kwargs: Any) -> None:
    """Prints which devices hold each part of a vector or matrix. See `visualize_sharding`."""
    if isinstance(arr, Tracer) and any(arr.aval.spec_axes) and (mesh := current_scope().mesh):
        return visualize_sharding(arr.shape, arr.aval.sharding.update(mesh=mesh), **kwargs)
    return visualize_sharding(arr.shape, concrete(arr, "Drawing a sharding").sharding, **kwargs)


def inspect_array_sharding(value: Any, *, callback: Callable[[Sharding], None]) -> None:
    """Calls `callback` with the sharding of each array in the pytree `value`.

    Under `jit`, that happens when the program is compiled, which takes a second compilation on a
    mesh. Inside a loop, a branch or `shard_map` the sharding says nothing of automatic axes.
    """
    for x in tree.leaves(value):
        inspect_sharding_p.bind(x, callback=callback)
