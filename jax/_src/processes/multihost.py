"""Values and agreement between the processes of a run."""

from __future__ import annotations

import signal
import threading
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.values import ArrayImpl, as_array
from jax._src.devices import backends, shards
from jax._src.processes.distributed import global_state
from jax._src.pytrees import tree
from jax._src.types.meshes import Mesh
from jax._src.types.partition_spec import PartitionSpec
from jax._src.types.shardings import NamedSharding, replicated


def _gather(name: str, value: Any) -> list[Any]:
    client = global_state.client
    return [value] if client is None else client.gather(name, value)


def sync_global_devices(name: str) -> None:
    """Returns once all processes have called this, which they must do with the same name."""
    names = _gather("sync_global_devices", str(name))
    if len(set(names)) > 1:
        raise AssertionError(f"sync_global_devices name mismatch: the processes gave {names}.")


def _stacked(x: Any) -> np.ndarray:
    """The `x` of each process."""
    local = np.asarray(as_array(x, "A value to share between processes"))[None]
    if backends.process_count() == 1:
        return local
    types = _gather("an exchange of values", f"{local.dtype}{list(local.shape[1:])}")
    if len(set(types)) > 1:
        raise ValueError(f"The processes must give values of one type, got {types}.")
    firsts = [backends.local_devices(process)[0] for process in backends.process_indices()]
    mesh = Mesh(firsts, "processes")
    whole = host_local_array_to_global_array(local, mesh, PartitionSpec("processes"))
    return np.asarray(ops.moved(whole, replicated(mesh)))


def process_allgather(in_tree: Any, tiled: bool = False) -> Any:
    """For each leaf, a NumPy array of all processes' values: stacked, or if `tiled` concatenated.

    An array that already spans processes needs `tiled`, and comes back whole.
    """

    def gather(x: Any) -> np.ndarray:
        if (
            isinstance(x, ArrayImpl)
            and x._placement
            and not x._placement.sharding.is_fully_addressable
        ):
            if not tiled:
                raise ValueError("Gathering an array that spans processes needs tiled=True.")
            return np.asarray(ops.moved(x, replicated(x._placement.sharding.mesh)))
        rows = _stacked(x)
        return np.concatenate(rows) if tiled and rows.ndim > 1 else rows

    return tree.map(gather, in_tree)


def broadcast_one_to_all(in_tree: Any, is_source: bool | None = None) -> Any:
    """The pytree of one process, by default the first, as NumPy arrays. All give the same types."""
    claims = _gather(
        "a broadcast", backends.process_index() == 0 if is_source is None else bool(is_source)
    )
    if claims.count(True) != 1:
        raise ValueError(f"Exactly one process must be the source, got {claims}.")
    return tree.map(lambda x: _stacked(x)[claims.index(True), ...], in_tree)


def assert_equal(in_tree: Any, fail_message: str = "") -> None:
    """Raises AssertionError in every process, unless all have the same values."""
    for rows in map(_stacked, tree.leaves(in_tree)):
        if any(not np.array_equal(row, rows[0], equal_nan=True) for row in rows):
            raise AssertionError(
                f"{fail_message} The processes have different values: {rows}.".lstrip()
            )


def _convert(values: Any, specs: Any, source: Mesh, target: Mesh) -> Any:
    leaves, structure = tree.flatten(values)
    pairs = zip(leaves, tree.broadcast_prefix(specs, structure), strict=True)
    return structure.unflatten(
        shards.reinterpreted(
            ops.moved(as_array(x), NamedSharding(source, spec or PartitionSpec())), target
        )
        for x, spec in pairs
    )


def host_local_array_to_global_array(local_inputs: Any, global_mesh: Mesh, pspecs: Any) -> Any:
    """Arrays on the whole mesh, of which each process gives the block that its devices hold."""
    return _convert(local_inputs, pspecs, global_mesh.local_mesh, global_mesh)


def global_array_to_host_local_array(global_inputs: Any, global_mesh: Mesh, pspecs: Any) -> Any:
    """The block of each array that this process's devices hold."""
    return _convert(global_inputs, pspecs, global_mesh, global_mesh.local_mesh)


_is_preempted = threading.Event()


def reached_preemption_sync_point(step_id: int) -> bool:
    """Whether any process has had SIGTERM since the last True. All get the same answer at a step.

    All must call it at each step, from their main threads. From the first call on, SIGTERM no
    longer ends the process, so save and exit once this is True. Outside a run it is False.
    """
    if global_state.client is None:
        return False
    if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, lambda *_: _is_preempted.set())
    reports = _gather("the preemption sync point", [int(step_id), _is_preempted.is_set()])
    if len({step for step, _ in reports}) > 1:
        raise ValueError(f"The processes are at different steps: {[step for step, _ in reports]}.")
    if reached := any(is_preempted for _, is_preempted in reports):
        _is_preempted.clear()
    return reached
