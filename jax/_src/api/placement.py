"""Moving arrays between the host and devices, and waiting for them."""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np
from _javelin import native

from jax._src import ops
from jax._src.api import arguments
from jax._src.base import source
from jax._src.core import transfers
from jax._src.core.annotations import agree
from jax._src.core.trace import is_eager
from jax._src.core.values import Array, ArrayImpl, as_array, snapshot_of
from jax._src.devices import backends, shards
from jax._src.ops.sharding_constraint import as_typed_here, sharding_constraint_p
from jax._src.pytrees import tree
from jax._src.types import dtypes, memory
from jax._src.types.partition_spec import PartitionSpec
from jax._src.types.shardings import NamedSharding, Sharding, as_sharding

T = TypeVar("T")


def shardings_for(name: str, prefix: Any, structure: tree.PyTreeDef) -> list[Sharding | None]:
    """A sharding or None for each leaf, from a pytree prefix of devices, specs or shardings."""
    return [as_sharding(where, name) for where in arguments.per_leaf(name, prefix, structure)]


@source.keeps_identity
@transfers.explicit
def device_put(
    x: Any, device: Any = None, *, src: Any = None, donate: Any = False, may_alias: Any = None
) -> Any:
    """Makes arrays of the leaves of a pytree, and puts them on a device or a sharding.

    An array that is put somewhere explicitly is committed: computations that use it run there.
    Later writes to a NumPy leaf do not change the result.

    Args:
      x: an array, a scalar, or a pytree of them.
      device: a device or a sharding to commit the arrays to, or a `jax.memory.Space` of their own
        devices, or a pytree prefix of those. With None, arrays stay where they are, and other
        leaves go to the default device.
      src: is ignored.
      donate: whether the arrays of `x` are deleted.
      may_alias: whether an array that is already in place is itself the result. If false, the
        result has memory of its own. By default, memory is shared wherever nobody could notice.

    Returns:
      A pytree like `x`, whose leaves are `jax.Array`s.

    Examples:
      >>> import numpy as np
      >>> x = jax.device_put(np.arange(3), jax.devices()[0])
      >>> x, x.committed
      (Array([0, 1, 2], dtype=int32), True)
    """
    leaves, structure = tree.flatten(x)
    if device is None and not donate and may_alias is None:
        return structure.unflatten([_put(leaf, None, None) for leaf in leaves])
    places = arguments.per_leaf("The device of device_put", device, structure)
    aliases, donated = (tree.broadcast_prefix(flags, structure) for flags in (may_alias, donate))
    if any(map(all, zip(aliases, donated, strict=True))):
        raise ValueError("device_put cannot both donate an array and return it, with may_alias.")
    arrays = list(map(_put, leaves, places, aliases))
    for leaf, is_donated in zip(leaves, donated, strict=True):
        if is_donated and isinstance(leaf, ArrayImpl) and is_eager():
            leaf.delete()
    return structure.unflatten(arrays)


def _put(leaf: Any, where: Any, may_alias: bool | None) -> Array:
    array = as_array(leaf, "An argument of device_put")
    if may_alias is False and isinstance(leaf, ArrayImpl):
        array = shards.duplicate(leaf)
    if isinstance(where, memory.Space):
        kinds = {memory.Space.Device: memory.DEVICE, memory.Space.Host: memory.PINNED_HOST}
        return ops.in_memory(array, kinds.get(where, array.aval.memory_kind))
    sharding = as_sharding(where, "The device of device_put")
    if not isinstance(array, ArrayImpl):
        return array if sharding is None else ops.moved(array, sharding)
    if may_alias and (sharding is None or (array.committed and array.sharding == sharding)):
        return array
    if sharding is not None:
        return ops.moved(array, sharding)
    return shards.upload(snapshot_of(array)) if is_eager() else snapshot_of(array)


def with_sharding_constraint(x: T, shardings: Any) -> T:
    """Tells the compiler how an intermediate value must be sharded.

    Under `jit`, an array axis that its automatic mesh axes do not divide is left to the compiler.
    Outside `jit`, the array is moved. Along explicit mesh axes `x` stays as it is, and on a mesh of
    only those this asserts how it is sharded: use `jax.reshard` to change that.

    Args:
      x: an array, or a pytree of arrays.
      shardings: a `NamedSharding`, a `PartitionSpec` for the current mesh, or a pytree prefix of
        those.

    Returns:
      A pytree with the values of `x`.

    Examples:
      >>> mesh = jax.make_mesh((1,), ("data",), (jax.sharding.AxisType.Auto,))
      >>> by_rows = jax.NamedSharding(mesh, jax.P("data"))
      >>> double = jax.jit(lambda x: jax.lax.with_sharding_constraint(2 * x, by_rows))
      >>> print(double(jnp.arange(4)))
      [0 2 4 6]
    """
    leaves, structure = tree.flatten(x)
    arrays = [as_array(leaf, "An array to shard") for leaf in leaves]
    wanted = shardings_for("shardings", shardings, structure)
    return structure.unflatten(map(_constrained, arrays, wanted))


def _constrained(x: Array, sharding: Sharding | None) -> Array:
    if not isinstance(sharding, NamedSharding):
        return x if sharding is None else ops.constrained(x, sharding)
    mesh, spec = as_typed_here(sharding).mesh, sharding.spec
    if mesh.explicit_axes and not mesh.auto_axes and not x.aval.mesh.empty:
        if not agree(x.aval, sharding_constraint_p.infer(x.aval, sharding=sharding)):
            raise AssertionError(
                f"On explicit axes, with_sharding_constraint asserts how an array is cut, but it "
                f"got {spec} for {x.aval.str_short()}. To change that, use jax.reshard."
            )
        return ops.placed(x, sharding)
    entries = [*spec.partitions, *[None] * (x.ndim - len(spec)) * any(x.aval.spec_axes)]
    for axis, (extent, names) in enumerate(zip(x.shape, spec.spec_axes(x.ndim), strict=False)):
        if kept := [
            n for n in x.aval.spec_axes[axis] if n in set(mesh.explicit_axes) - spec.cutting
        ]:
            entries[axis] = (*kept, *names)
        elif set(names) <= set(mesh.auto_axes) and extent % mesh.extent(names) and not is_eager():
            entries[axis] = PartitionSpec.UNCONSTRAINED
    return ops.constrained(x, sharding.update(spec=spec.update(entries)))


@transfers.explicit
def reshard(xs: T, out_shardings: Any) -> T:
    """Shards arrays in a new way along explicit mesh axes, and records that in their types.

    Args:
      xs: an array, or a pytree of arrays.
      out_shardings: a `NamedSharding`, a `PartitionSpec` for the current mesh, or a pytree prefix
        of those.

    Returns:
      A pytree with the values of `xs`.

    Examples:
      >>> with jax.set_mesh(jax.make_mesh((1,), ("data",))):
      ...     print(jax.typeof(jax.reshard(jnp.zeros((4, 2)), jax.P(None, "data"))))
      float32[4,2@data]
    """
    leaves, structure = tree.flatten(xs)
    wanted = arguments.per_leaf("The out_shardings of reshard", out_shardings, structure)
    if not all(isinstance(where, NamedSharding | PartitionSpec) for where in wanted):
        raise TypeError(f"reshard needs NamedShardings or PartitionSpecs, got {out_shardings!r}.")
    arrays = [as_array(leaf, "An array to reshard") for leaf in leaves]
    return structure.unflatten(map(ops.placed, arrays, wanted))


@source.keeps_identity
@transfers.explicit
def device_get(x: Any) -> Any:
    """Copies the arrays in a pytree to the host, as NumPy arrays.

    Args:
      x: an array or a pytree. Random keys and tracers in it stay as they are.

    Returns:
      A pytree like `x`, with a NumPy array in place of each array.

    Examples:
      >>> jax.device_get({"counts": jnp.arange(3)})
      {'counts': array([0, 1, 2], dtype=int32)}
    """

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
    """Waits until every array in a pytree has been computed.

    On an accelerator, an operation returns before it has finished. Call this before you stop a
    timer. Reading an array's values waits by itself.

    Args:
      x: an array or a pytree. Other leaves are ignored.

    Returns:
      `x` itself.

    Examples:
      >>> jax.block_until_ready(jnp.ones(2) * 3)
      Array([3., 3.], dtype=float32)
    """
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
    return backends.get_backend(platform).live_arrays()
