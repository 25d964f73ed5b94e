"""The collectives of one launch, between this process's devices and those of the others."""

from __future__ import annotations

import collections
import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from _javelin import native

from jax._src import ops
from jax._src.core.primitive import Axis, Batched
from jax._src.core.values import Array, ArrayImpl
from jax._src.devices.backends import Device
from jax._src.ops.collectives import Collective, Team, psum_p
from jax._src.processes.mpi import World
from jax._src.types.meshes import BaseMesh


class Exchange:
    """Each local device has a thread. They meet here, and one of them talks to MPI."""

    def __init__(self, world: Callable[[], World], devices: Sequence[Device]) -> None:
        self._world, self._size = world, len(devices)
        self._counts = dict(sorted(collections.Counter(d.process_index for d in devices).items()))
        # MPI gives the operands by process, and a mesh may have its devices in another order.
        self._arrival = sorted(range(len(devices)), key=lambda i: devices[i].process_index)
        self.local = [i for i, device in enumerate(devices) if device.is_addressable]
        self._operands: dict[int, np.ndarray] = {}
        self._meeting = threading.Barrier(len(self.local))
        self._outcome: Any = None

    @contextlib.contextmanager
    def taking_part(self) -> Iterator[None]:
        """A device that fails must not leave the others waiting."""
        try:
            yield
        except BaseException:
            self._meeting.abort()
            raise

    def run(
        self,
        primitive: Collective,
        x: ArrayImpl,
        position: int,
        mesh: BaseMesh,
        params: dict[str, Any],
    ) -> Array:
        team: Team = params["team"]
        is_total = primitive is psum_p and team.group_size == self._size and World.can_sum(x.dtype)
        self._operands[position] = native.view(x)
        if self._meeting.wait() == 0:
            rows, ranks = np.stack([self._operands[i] for i in self.local]), tuple(self._counts)
            if is_total:
                self._outcome = self._world().sum(rows.sum(0, rows.dtype), ranks)
            else:
                self._outcome = self._world().gather(rows, ranks, list(self._counts.values()))
        self._meeting.wait()
        if is_total:
            return native.copy_as(self._outcome, x.aval)
        # The rule for vmap computes the collective, from the operands along its axes.
        across = mesh.positions(tuple(name for name in mesh.axis_names if name not in team.axes))
        along = mesh.positions(team.axes)
        members = sorted(np.flatnonzero(across == across[position]), key=along.__getitem__)
        rows = self._outcome[np.argsort(self._arrival)[members]]
        stacked = Batched(native.copy_as(rows, x.aval.with_axis(0, team.size)), 0)
        named = params | {"team": team._replace(axes=("members",))}
        result = primitive.batch(Axis(team.size, "members"), stacked, **named)
        if result.dim is None:
            return result.value
        return ops.index_in_dim(result.value, int(along[position]), result.dim, keepdims=False)
