"""Moving arrays between the host and devices, and waiting for them."""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np
from _javelin import native

from jax._src import ops
from jax._src.api import arguments
from jax._src.base import source
from jax._src.core import transfers
from jax._src.core.trace import is_eager
from jax._src.core.values import Array, ArrayImpl, as_array, snapshot_of
from jax._src.devices import backends, shards
from jax._src.devices.placements import sharding_of
from jax._src.pytrees import tree
from jax._src.types import dtypes
from jax._src.types.partition_spec import PartitionSpec
from jax._src.types.shardings import NamedSharding, Sharding, as_sharding

T = TypeVar("T")


def shardings_for(name: str, prefix: Any, structure: tree.PyTreeDef) -> list[Sharding | None]:
    """A sharding or None for each leaf, from a pytree prefix of devices, specs or shardings."""
    return [as_sharding(where, name) for where in arguments.per_leaf(name, prefix, structure)]


@transfers.explicit
def device_put(
    x: Any, device: Any = None, *, src: Any = None, donate: Any = False, may_alias: Any = None
) -> Any:
    """Makes an array of each leaf of `x`. Later writes to a NumPy leaf do not change it.

    Args:
      device: a device or a sharding to commit the arrays to, or a pytree prefix of those.
      src, may_alias: ignored. Memory is shared wherever nobody could notice.
      donate: whether the arrays of `x` are deleted.
    """
    leaves, structure = tree.flatten(x)
    if device is None and not donate:
        return structure.unflatten([_put(leaf, None) for leaf in leaves])
    arrays = list(map(_put, leaves, shardings_for("The device of device_put", device, structure)))
    for leaf, is_donated in zip(leaves, tree.broadcast_prefix(donate, structure), strict=True):
        if is_donated and isinstance(leaf, ArrayImpl) and is_eager():
            leaf.delete()
    return structure.unflatten(arrays)


def _put(leaf: Any, sharding: Sharding | None) -> Array:
    array = as_array(leaf, "An argument of device_put")
    if sharding is not None:
        return ops.placed(array, sharding)
    if not isinstance(array, ArrayImpl):
        return array
    return shards.upload(snapshot_of(array)) if is_eager() else snapshot_of(array)


def with_sharding_constraint(x: T, shardings: Any) -> T:
    """The pytree `x`, which the compiler must lay out as `shardings` says. Outside `jit`, it moves.

    Args:
      shardings: a `NamedSharding`, or a `PartitionSpec` for the current mesh, or a pytree prefix.
        Under `jit`, an axis that automatic mesh axes do not divide is left to the compiler.
    """
    leaves, structure = tree.flatten(x)
    arrays = [as_array(leaf, "An array to shard") for leaf in leaves]
    wanted = shardings_for("shardings", shardings, structure)
    if not is_eager():
        wanted = list(map(_as_far_as_it_divides, wanted, arrays))
    return structure.unflatten(map(ops.placed, arrays, wanted))


def _as_far_as_it_divides(sharding: Sharding | None, x: Array) -> Sharding | None:
    """Leaves an axis to the compiler if automatic mesh axes cannot cut it into equal parts."""
    if not isinstance(sharding, NamedSharding):
        return sharding
    mesh, entries = sharding.mesh, list(sharding.spec)
    for axis, (extent, names) in enumerate(zip(x.shape, sharding.spec.spec_axes(), strict=False)):
        if set(names) <= set(mesh.auto_axes) and extent % mesh.extent(names) != 0:
            entries[axis] = PartitionSpec.UNCONSTRAINED
    return sharding.update(spec=PartitionSpec(*entries))


@transfers.explicit
def reshard(xs: T, out_shardings: Any) -> T:
    """The pytree `xs`, cut along explicit mesh axes as `out_shardings` says, in its types too."""
    return with_sharding_constraint(xs, out_shardings)


@source.keeps_identity
@transfers.explicit
def device_get(x: Any) -> Any:
    """Makes a NumPy array of each array in the pytree `x`. Keys and tracers stay as they are."""

    def get(leaf: Any) -> Any:
        is_plain = isinstance(leaf, ArrayImpl) and not isinstance(leaf.dtype, dtypes.ExtendedDType)
        return np.asarray(leaf) if is_plain else leaf

    leaves, structure = tree.flatten(x)
    for leaf in leaves:
        if isinstance(leaf, ArrayImpl) and leaf._placement and leaf.sharding.num_devices == 1:
            native.start_download(leaf)  # So that the copies overlap.
    return structure.unflatten(map(get, leaves))


@source.keeps_identity
def block_until_ready(x: T) -> T:
    """Waits until every array in the pytree `x` is computed, and returns `x`."""
    for leaf in tree.leaves(x):
        if hasattr(leaf, "block_until_ready"):
            leaf.block_until_ready()
    return x


@source.keeps_identity
def copy_to_host_async(x: T) -> T:
    """Starts to fetch the arrays in the pytree `x` from their accelerator, and returns `x`."""
    for leaf in tree.leaves(x):
        if hasattr(leaf, "copy_to_host_async"):
            leaf.copy_to_host_async()
    return x


@source.keeps_identity
def live_arrays(platform: str | None = None) -> list[Array]:
    """All arrays on a platform that have not been freed or deleted, Javelin's own among them."""
    wanted = backends.get_backend(platform).platform
    return [
        x
        for x in native.live_arrays()
        if sharding_of(x._placement).local_devices[0].platform == wanted
    ]
