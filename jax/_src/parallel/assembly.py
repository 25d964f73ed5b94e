"""Making a sharded array out of its parts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.base import masks
from jax._src.core.values import Array, ArrayImpl, as_array
from jax._src.devices import shards
from jax._src.devices.placements import placement_of
from jax._src.pytrees import tree
from jax._src.types import dtypes, narrowing, shapes
from jax._src.types.shardings import Index, Sharding, as_sharding


def _given(sharding: Any, name: str) -> Sharding:
    if (found := as_sharding(sharding, name)) is None:
        raise ValueError(f"{name} needs a sharding, got {sharding!r}.")
    return found


def _joined(shape: Any, sharding: Sharding, parts: Sequence[Any], dtype: Any) -> Array:
    shape = shapes.as_shape(shape)
    dtype = parts[0].dtype if dtype is None else dtypes.canonicalize_dtype(dtype)
    expected = sharding.shard_shape(shape)
    for part in parts:
        if not isinstance(part, ArrayImpl):
            raise ValueError(f"The parts of an array must be concrete, got {part!r}.")
        if (part.shape, part.dtype) != (expected, dtype):
            raise ValueError(
                f"Each part of an array of shape {shape} under {sharding} must have the shape "
                f"{expected} and the dtype {dtype}, but one is {part.aval.str_short()}."
            )
    whole = [
        shards.gather(part) if part._placement and part.sharding.num_devices > 1 else part
        for part in parts
    ]
    return shards.join(parts[0].aval.annotated().update(shape), placement_of(sharding, True), whole)


def make_array_from_callback(
    shape: Sequence[int], sharding: Any, data_callback: Callable[[Index], Any], dtype: Any = None
) -> Array:
    """An array whose part on each of this process's devices is `data_callback(index)`.

    The index is a tuple of slices. A part that several devices hold is asked for once.
    """
    sharding = _given(sharding, "make_array_from_callback")

    def part(index: Index) -> Array:
        data = data_callback(index)
        if not narrowing.is_wide_integer(data) or dtype is None:
            data = as_array(data, "The result of data_callback")
        return data if dtype is None else ops.convert_element_type(data, dtype)

    return _joined(shape, sharding, shards.make_parts(tuple(shape), sharding, part), dtype)


def make_array_from_single_device_arrays(
    shape: Sequence[int], sharding: Any, arrays: Sequence[Array], *, dtype: Any = None
) -> Array:
    """An array whose parts are `arrays`, one on each of this process's devices, in any order."""
    sharding = _given(sharding, "make_array_from_single_device_arrays")
    if not isinstance(arrays, list | tuple) or not all(isinstance(x, ArrayImpl) for x in arrays):
        raise TypeError(
            f"make_array_from_single_device_arrays needs a list of concrete arrays, got {arrays!r}."
        )
    by_device = {x.device: x for x in arrays}
    if len(arrays) != len(sharding.local_devices) or set(by_device) != sharding.addressable_devices:
        raise ValueError(
            f"One array is needed on each of {list(sharding.local_devices)}, but they are on "
            f"{[x.device for x in arrays]}."
        )
    return _joined(shape, sharding, [by_device[device] for device in sharding.local_devices], dtype)


def make_array_from_process_local_data(
    sharding: Any, local_data: Any, global_shape: Any = None
) -> Any:
    """An array of which each process gives what its devices hold, concatenated in order.

    Along an axis where `global_shape` equals the local data's extent, the data is the whole axis.
    `local_data` may be a pytree, of which the other two arguments are prefixes.
    """
    leaves, structure = tree.flatten(local_data)
    shardings = tree.broadcast_prefix(sharding, structure)
    is_one_shape = global_shape is None or (
        isinstance(global_shape, tuple | list)
        and all(isinstance(n, int | np.integer) for n in global_shape)
    )
    wholes = [global_shape] * len(leaves) if is_one_shape else structure.flatten_up_to(global_shape)
    return structure.unflatten(map(_from_local_data, shardings, leaves, wholes))


def _from_local_data(sharding: Any, local_data: Any, global_shape: Any) -> Array:
    sharding, data = _given(sharding, "make_array_from_process_local_data"), np.asarray(local_data)
    is_local = [device.is_addressable for device in sharding._device_assignment]
    tiles = sharding.tiles(data.ndim)
    held = [sorted(set(masks.where(is_local, along))) for along in tiles]
    counts = [max(along) + 1 for along in tiles]
    if global_shape is None:
        global_shape = [
            n // len(mine) * count for n, mine, count in zip(data.shape, held, counts, strict=True)
        ]
    part = sharding.shard_shape(global_shape)
    if len(part) != data.ndim or any(
        n not in (whole, size * len(mine))
        for n, whole, size, mine in zip(data.shape, global_shape, part, held, strict=True)
    ):
        raise ValueError(
            f"Local data of shape {data.shape} does not fill this process's part of an array under "
            f"{sharding}."
        )

    def local(axis: int, index: slice) -> slice:
        if data.shape[axis] == global_shape[axis]:
            return index
        start = held[axis].index(index.start // part[axis]) * part[axis]
        return slice(start, start + part[axis])

    return make_array_from_callback(
        global_shape, sharding, lambda index: data[tuple(map(local, range(data.ndim), index))]
    )
