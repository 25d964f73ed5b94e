"""`jax.distributed`: joining and leaving a run of several processes."""

from __future__ import annotations

import atexit
import dataclasses
import functools
import operator
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from jax._src.devices import backends, gpus

if TYPE_CHECKING:
    from jax._src.processes.coordinator import Client, Coordinator
    from jax._src.processes.mpi import World


@dataclasses.dataclass
class State:
    """This process's part in a run. Libraries read it, as JAX's `global_state`."""

    process_id: int = 0
    num_processes: int = 1
    coordinator_address: str | None = None
    client: Client | None = None
    service: Coordinator | None = None
    world: World | None = None
    shutdown_timeout: float = 300


global_state = State()


def initialize(
    coordinator_address: str | None = None,
    num_processes: int | None = None,
    process_id: int | None = None,
    local_device_ids: int | Sequence[int] | None = None,
    cluster_detection_method: str | None = None,
    initialization_timeout: float = 300,
    heartbeat_timeout_seconds: float = 100,
    shutdown_timeout_seconds: float = 300,
    coordinator_bind_address: str | None = None,
) -> None:
    """Joins the other processes of a run, after which `jax.devices()` lists the devices of all.

    Call it before anything that uses a device. Under `mpiexec` or Slurm it needs no arguments.

    Args:
      coordinator_address: HOST:PORT, where process 0 listens. Whoever can connect there can take a
        process_id that is still free, unless all processes have a secret in JAX_COORDINATOR_TOKEN.
      num_processes: how many processes the run has.
      process_id: the number of this one, from 0.
      local_device_ids: which GPUs are this process's. By default they are JAX_LOCAL_DEVICE_IDS,
        or under a launcher the one with the process's number on its host, or else all.
      cluster_detection_method: "mpich", "ompi", "slurm" or "deactivate". By default, all are tried.
      initialization_timeout: the seconds to wait for the others, here and at each barrier.
      heartbeat_timeout_seconds: after how long a silent process counts as dead.
      shutdown_timeout_seconds: how long process 0 waits at its end for the others.
      coordinator_bind_address: where to listen, if not at `coordinator_address`.
    """
    # Most programs never need sockets, which are slow to import.
    from jax._src.processes import clusters, coordinator, mpi, plugin_store, programs

    state = global_state
    if state.coordinator_address is not None:
        raise RuntimeError("jax.distributed.initialize can be called only once.")
    if backends.are_loaded():
        raise RuntimeError(
            "jax.distributed.initialize must be called before the first jit, or look at a device."
        )
    address, count, rank = clusters.complete(
        coordinator_address,
        num_processes,
        process_id,
        cluster_detection_method,
        initialization_timeout,
    )
    device_ids = _device_ids(local_device_ids, clusters.rank_on_host(cluster_detection_method))
    backend, library = backends.get_backend("cpu"), mpi.library_path()
    try:
        if rank == 0:
            place = coordinator_bind_address or address
            state.service = coordinator.Coordinator(place, count, heartbeat_timeout_seconds)
        state.client = coordinator.Client(
            address, rank, count, initialization_timeout, heartbeat_timeout_seconds
        )
        offers = state.client.gather(
            "the start", [backend.local_device_count(), library is not None]
        )
        if count > 1 and library and all(has_mpi for _, has_mpi in offers):
            is_loopback = address.startswith(("127.", "localhost:", "[::1]:"))
            state.world = mpi.World(state.client, library, is_loopback)
    except BaseException:
        state.shutdown_timeout = 1
        shutdown()
        backends.forget()
        raise
    state.process_id, state.num_processes, state.coordinator_address = rank, count, address
    state.shutdown_timeout = shutdown_timeout_seconds
    backend.span_processes(
        rank, [size for size, _ in offers], functools.partial(programs.ProcessProgram, _world)
    )
    stores = functools.partial(plugin_store.PluginStore, state.client)
    backends.membership = backends.Membership(rank, count, device_ids, stores)
    atexit.register(_shut_down_in, os.getpid())


def _device_ids(given: int | Sequence[int] | None, on_host: str | None) -> list[int] | None:
    """`on_host` is the launcher's variable for this process's number on its host."""
    if given is not None:
        return list(map(operator.index, given if isinstance(given, Iterable) else [given]))
    variables = filter(None, ["JAX_LOCAL_DEVICE_IDS", on_host])
    return next(filter(None, (gpus.device_numbers(x, os.getenv(x)) for x in variables)), None)


def _shut_down_in(process: int) -> None:
    if process == os.getpid():  # A forked child is not a member.
        shutdown()


def _world() -> World:
    if global_state.client is None:
        raise RuntimeError("This process has left the others, by jax.distributed.shutdown.")
    if global_state.world is None:
        raise RuntimeError(
            "Collectives between CPU processes need MPI in each: pip install 'jax[mpi]'."
        )
    return global_state.world


def is_initialized() -> bool:
    """Whether this process has joined a run, and has not left it."""
    return global_state.client is not None


def shutdown() -> None:
    """Leaves the run, as the end of the program does. Process 0 waits for the others to leave."""
    state = global_state
    client, service, state.client, state.service = state.client, state.service, None, None
    if client is not None:
        client.leave()
    if service is not None:
        service.close(state.shutdown_timeout)
