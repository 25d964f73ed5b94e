"""Making a mesh, and setting the one to work on."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.api import arguments
from jax._src.api.placement import reshard
from jax._src.core.trace import is_eager
from jax._src.core.values import Array
from jax._src.devices import backends
from jax._src.pytrees import tree
from jax._src.types import meshes
from jax._src.types.meshes import AbstractMesh, AxisType, Mesh, MeshScope, as_names, current_scope
from jax._src.types.partition_spec import PartitionSpec
from jax._src.types.shardings import NamedSharding


def make_mesh(
    axis_sizes: Sequence[int],
    axis_names: Sequence[str],
    axis_types: Any = None,
    *,
    devices: Sequence[Any] | None = None,
) -> Mesh:
    """Arranges devices in a grid with named axes, over which arrays can be sharded.

    Args:
      axis_sizes: the shape of the grid. It takes the first so many devices.
      axis_names: a name for each axis, by which `PartitionSpec`s and collectives refer to it.
      axis_types: a `jax.sharding.AxisType` for each axis. By default all are `Explicit`, so that an
        array's type says how it is sharded. Along an `Auto` axis, the compiler decides.
      devices: the devices to take from. By default, `jax.devices()`.

    Returns:
      A `jax.sharding.Mesh`.

    Examples:
      >>> jax.make_mesh((1, 1), ("data", "model"))
      Mesh('data': 1, 'model': 1, axis_types=(Explicit, Explicit))
    """
    available = list(backends.devices() if devices is None else devices)
    count = math.prod(axis_sizes)
    if not 0 < count <= len(available):
        raise ValueError(
            f"A mesh of shape {tuple(axis_sizes)} needs {count} devices, but the number of devices "
            f"is {len(available)}. The option jax_num_cpu_devices gives the CPU more."
        )
    types = (AxisType.Explicit,) * len(axis_sizes) if axis_types is None else axis_types
    return Mesh(create_device_mesh(axis_sizes, available[:count]), axis_names, types)


def create_device_mesh(
    mesh_shape: Sequence[int],
    devices: Sequence[Any] | None = None,
    *,
    contiguous_submeshes: bool = False,
    allow_split_physical_axes: bool = False,
) -> np.ndarray:
    """All of `devices` as an array, in which neighbours lie along the last axis.

    A function in `device_kind_handler_dict` may arrange a kind of device in another way. Only such
    a function uses the two flags.
    """
    devices = list(backends.devices() if devices is None else devices)
    if math.prod(mesh_shape) != len(devices):
        raise ValueError(
            f"The number of devices, {len(devices)}, must equal the product of {tuple(mesh_shape)}."
        )
    if handler := device_kind_handler_dict.get(devices[-1].device_kind):
        arranged = handler(mesh_shape, devices, contiguous_submeshes=contiguous_submeshes)
        if arranged is not None:
            return arranged
    return np.array(devices, object).reshape(mesh_shape)


device_kind_handler_dict: dict[str, Callable[..., np.ndarray | None]] = {}


def create_hybrid_device_mesh(
    mesh_shape: Sequence[int],
    dcn_mesh_shape: Sequence[int],
    devices: Sequence[Any] | None = None,
    *,
    process_is_granule: bool = False,
    should_sort_granules_by_key: bool = True,
    allow_split_physical_axes: bool = False,
) -> np.ndarray:
    """An array of `dcn_mesh_shape` blocks of `mesh_shape`, each the devices of one process."""
    blocks: dict[int, list[Any]] = {}
    for device in backends.devices() if devices is None else devices:
        blocks.setdefault(device.process_index, []).append(device)
    if len(blocks) != math.prod(dcn_mesh_shape) or len(mesh_shape) != len(dcn_mesh_shape):
        raise ValueError(
            f"{len(blocks)} processes cannot fill {tuple(dcn_mesh_shape)} blocks of "
            f"{tuple(mesh_shape)}."
        )
    keys = sorted(blocks) if should_sort_granules_by_key else blocks
    grid = np.reshape(
        [create_device_mesh(mesh_shape, blocks[key]) for key in keys],
        (*dcn_mesh_shape, *mesh_shape),
    )
    rank = len(mesh_shape)
    interleaved = grid.transpose([axis + offset for axis in range(rank) for offset in (0, rank)])
    return interleaved.reshape(np.multiply(dcn_mesh_shape, mesh_shape))


class set_mesh:  # noqa: N801
    """Makes a mesh the current one of this thread, from now on or for a `with` block.

    Computations that nothing else places run on it, and a bare `PartitionSpec` refers to it. It
    cannot be set inside a traced function.

    Args:
      mesh: a `jax.sharding.Mesh`, or None for no mesh.

    Examples:
      >>> with jax.set_mesh(jax.make_mesh((1,), ("data",))):
      ...     x = jax.device_put(jnp.zeros((4, 2)), jax.P("data", None))
      >>> print(jax.typeof(x))
      float32[4@data,2]
    """

    def __init__(self, mesh: Mesh | None) -> None:
        if not isinstance(mesh, Mesh | None):
            raise ValueError(
                f"set_mesh needs a Mesh, got {mesh!r}. See jax.sharding.use_abstract_mesh."
            )
        if not is_eager():
            raise ValueError("set_mesh cannot be used in a traced function. Use use_abstract_mesh.")
        is_set = mesh is not None and not mesh.empty
        self._outer = meshes.scope.swap(
            MeshScope(mesh, mesh.abstract_mesh) if mesh and is_set else MeshScope()
        )

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        meshes.scope.swap(self._outer)


def get_mesh() -> Mesh:
    """The mesh from `set_mesh`, or an empty one."""
    return current_scope().mesh or Mesh(np.empty((), object), ())


def get_abstract_mesh() -> AbstractMesh:
    """The current mesh's axes, with the types that they have here, as Manual in `shard_map`."""
    return current_scope().abstract


def use_abstract_mesh(mesh: AbstractMesh) -> contextlib.AbstractContextManager[None]:
    """Sets the mesh that tracing sees, for a block. The arguments then bring the devices."""
    if not isinstance(mesh, AbstractMesh):
        raise ValueError(f"use_abstract_mesh needs an AbstractMesh, got {mesh!r}.")
    return meshes.scope(current_scope()._replace(abstract=mesh))


def _outer_mesh(name: str, shardings: Any) -> AbstractMesh:
    """The current mesh, or else that of the shardings."""
    named = [x.mesh.abstract_mesh for x in tree.leaves(shardings) if isinstance(x, NamedSharding)]
    for mesh in (get_abstract_mesh(), *named):
        if not mesh.empty:
            return mesh
    raise ValueError(f"{name} needs a mesh. Set one with jax.set_mesh, or pass a NamedSharding.")


def _retyped(mesh: AbstractMesh, axes: Any, kind: AxisType) -> AbstractMesh:
    names = (
        [n for n in mesh.axis_names if n not in mesh.manual_axes]
        if axes is None
        else as_names(axes)
    )
    return mesh.update_axis_types(dict.fromkeys(names, kind))


def _moved_to(mesh: AbstractMesh, values: Any) -> Any:
    """The same arrays, cut as they are, with the types that they have on `mesh`."""

    def move(x: Any) -> Any:
        if not isinstance(x, Array):
            return x
        entries = [names or PartitionSpec.UNCONSTRAINED for names in x.aval.spec_axes]
        spec, names = x.aval.spec, frozenset(mesh.explicit_axes)
        spec = spec.update(entries, unreduced=spec.unreduced & names, reduced=spec.reduced & names)
        return ops.constrained(x, NamedSharding(mesh, spec))

    return tree.map(move, values)


def auto_axes(
    f: Callable[..., Any] | None = None, /, *, axes: Any = None, out_sharding: Any = None
) -> Any:
    """Runs `f` with some explicit axes, by default all, left to the compiler.

    The results are cut as `out_sharding` says, which each call may give instead.
    """
    if f is None:
        return functools.partial(auto_axes, axes=axes, out_sharding=out_sharding)

    @arguments.wraps(f)
    def automatic(*args: Any, out_sharding: Any = out_sharding, **kwargs: Any) -> Any:
        if out_sharding is None:
            raise TypeError("auto_axes needs an out_sharding.")
        mesh = _retyped(_outer_mesh("auto_axes", out_sharding), axes, AxisType.Auto)
        with use_abstract_mesh(mesh):
            args, kwargs = _moved_to(mesh, (args, kwargs))
            results = f(*args, **kwargs)
        return reshard(results, out_sharding)

    return automatic


def explicit_axes(
    f: Callable[..., Any] | None = None, /, *, axes: Any = None, in_sharding: Any = None
) -> Any:
    """Runs `f` with some automatic axes, by default all, made explicit.

    The arguments are cut as `in_sharding` says, which each call may give instead.
    """
    if f is None:
        return functools.partial(explicit_axes, axes=axes, in_sharding=in_sharding)

    @arguments.wraps(f)
    def explicit(*args: Any, in_sharding: Any = in_sharding, **kwargs: Any) -> Any:
        if in_sharding is None:
            raise TypeError("explicit_axes needs an in_sharding.")
        outer = _outer_mesh("explicit_axes", in_sharding)
        with use_abstract_mesh(_retyped(outer, axes, AxisType.Explicit)):
            specs = tree.map(lambda where: getattr(where, "spec", where), in_sharding)
            results = f(*reshard(args, specs), **kwargs)
        return _moved_to(outer, results)

    return explicit
