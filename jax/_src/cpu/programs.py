"""Decides whether our compiler can take a graph, and remembers what it made of equal ones."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import NamedTuple

from jax._src.base import caches, monitoring
from jax._src.core.values import ArrayImpl
from jax._src.cpu import per_device
from jax._src.cpu.executable import Executable
from jax._src.cpu.partitions import NeedsPartitionerError
from jax._src.graph.fingerprints import Fingerprint
from jax._src.graph.nodes import Region
from jax._src.host import disk_cache
from jax._src.options import config
from jax._src.transforms.lower import Lowering
from jax._src.types.partition_spec import PartitionSpec
from jax._src.types.shardings import NamedSharding
from jax._src.xla.module import Boundary

# A smaller program is planned as quickly as it is written to disk and read again.
_FEWEST_STORED_NODES = 500

_executables: caches.RecentlyUsed[Executable] = caches.RecentlyUsed(128)
caches.register(_executables)


class Lowered(NamedTuple):
    """The graph that each device runs. It takes the inputs of a jaxpr, and then `constants`.

    Attributes:
      aliases: maps an input to the output that may overwrite it.
      shardings: on a mesh, those of the results.
    """

    graph: Region
    constants: list[ArrayImpl]
    aliases: Mapping[int, int]
    calls_users_code: bool
    num_devices: int
    shardings: list[NamedSharding]

    def executable(self, name: str | None = None) -> Executable:
        """Compiles it, unless an equal one was compiled lately. Monitors are told of a `name`."""
        key, text = None, None
        if not self.calls_users_code:  # A cache must not keep a user's function alive.
            settings = self.num_devices, config.current().cpu_flush_subnormals
            key = (fingerprint := Fingerprint(self.graph)), *settings, *self.aliases.items()
            if known := _executables.get(key):
                return known
            if fingerprint.size >= _FEWEST_STORED_NODES and disk_cache.folder():
                text = repr(key)
        with contextlib.nullcontext() if name is None else monitoring.compiling(name):
            executable = Executable(self.graph, self.aliases, self.num_devices, text)
        if key:
            _executables.put(key, executable)
        return executable


def prepare(
    out: Lowering, graph: Region, aliases: Mapping[int, int], boundary: Boundary | None
) -> Lowered | None:
    """For a graph that `out` built, which this may change. None if it needs a partitioner."""
    calls_users_code = not out.used.isdisjoint(("host_call", "custom_call"))
    constants = [array for array, _ in out.hoisted.values()]
    graph.arguments += [node for _, node in out.hoisted.values()]
    if boundary is None:
        return Lowered(graph, constants, aliases, calls_users_code, 1, [])

    inputs = [*boundary.inputs, *map(boundary.of_constant, constants)]
    try:
        specs = per_device.localize(out, graph, inputs, boundary.outputs)
    except NeedsPartitionerError:
        return None
    shardings = [NamedSharding(boundary.mesh, PartitionSpec.of_spec_axes(x)) for x in specs]
    fitting = {
        i: j for i, j in aliases.items() if graph.arguments[i].shape == graph.results[j].shape
    }
    return Lowered(graph, constants, fitting, calls_users_code, boundary.mesh.size, shardings)
