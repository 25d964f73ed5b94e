"""What a launcher's environment says of this process, and of where the coordinator is."""

from __future__ import annotations

import os
import re
import socket
from collections.abc import Callable
from typing import NamedTuple

from jax._src.processes import pmi

_OPEN_MPI_4_URI = "OMPI_MCA_orte_hnp_uri"
_OPEN_MPI_SIZE = "OMPI_COMM_WORLD_SIZE"
_FIRST_PORT, _PORTS = 61440, 4096


class Cluster(NamedTuple):
    """The names of the variables that a launcher sets."""

    rank: str
    size: str
    rank_on_host: str
    find_address: Callable[[float], str | None]
    others: tuple[str, ...] = ()

    @property
    def is_present(self) -> bool:
        return all(name in os.environ for name in (self.rank, self.size, *self.others))


def _slurm_address(timeout: float) -> str | None:
    """The first host of a list such as `node[007-009,012],other`."""
    first = re.match(
        r"([^,\[]+)(?:\[(\d+)[^\]]*\]([^,\[]*))?", os.environ.get("SLURM_STEP_NODELIST", "")
    )
    if first is None:
        return None
    port = _FIRST_PORT + int(os.environ.get("SLURM_JOB_ID", 0)) % _PORTS
    return f"{''.join(first.groups(''))}:{port}"


def _open_mpi_address(timeout: float) -> str | None:
    """The host of `mpiexec` itself, which also runs the first process."""
    if job := re.fullmatch(r"prterun-(.+)-(\d+)@\d+", os.environ.get("PMIX_NAMESPACE", "")):
        # Open MPI 5 names a job after the host and the process id of `mpiexec`.
        is_one_host = os.environ.get("OMPI_COMM_WORLD_LOCAL_SIZE") == os.environ[_OPEN_MPI_SIZE]
        return f"{'127.0.0.1' if is_one_host else job[1]}:{_FIRST_PORT + int(job[2]) % _PORTS}"
    uri = re.match(
        r"(\d+)\..*?tcp6?://\[?([^,\]]+?)(?:[,\]]|:\d+$)",
        os.environ.get(_OPEN_MPI_4_URI, ""),
    )
    return uri and f"{uri[2]}:{_FIRST_PORT + int(uri[1]) // 2**16 % _PORTS}"


def _mpich_address(timeout: float) -> str | None:
    if "PMI_FD" not in os.environ:
        return None
    address = None
    if os.environ["PMI_RANK"] == "0":
        is_one_host = os.environ.get("MPI_LOCALNRANKS") == os.environ["PMI_SIZE"]
        host = "127.0.0.1" if is_one_host else socket.gethostname()
        with socket.create_server((host, 0)) as probe:
            address = f"{host}:{probe.getsockname()[1]}"
    return pmi.broadcast_through_launcher(address, timeout)


# `mpiexec` comes first, since it may run inside an allocation of Slurm.
CLUSTERS = {
    "ompi": Cluster(
        "OMPI_COMM_WORLD_RANK",
        _OPEN_MPI_SIZE,
        "OMPI_COMM_WORLD_LOCAL_RANK",
        _open_mpi_address,
    ),
    "mpich": Cluster("PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", _mpich_address),
    # A batch script has the first three too, but only `srun` starts a step.
    "slurm": Cluster(
        "SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID", _slurm_address, ("SLURM_STEP_NODELIST",)
    ),
}


def _present(method: str | None) -> list[Cluster]:
    return [x for name, x in CLUSTERS.items() if method in (None, name) and x.is_present]


def rank_on_host(method: str | None) -> str | None:
    """The variable with this process's number on its host, if a launcher has started it."""
    return next((cluster.rank_on_host for cluster in _present(method)), None)


def complete(
    address: str | None, count: int | None, rank: int | None, method: str | None, timeout: float
) -> tuple[str, int, int]:
    """Fills in, from the environment, what the caller has not given."""
    if method not in (None, "deactivate", *CLUSTERS):
        raise ValueError(
            f"cluster_detection_method must be one of {[*CLUSTERS, 'deactivate']}, got {method!r}."
        )
    found = _present(method)

    def first(given: int | None, *variables: str) -> int | None:
        texts = [os.environ[name] for name in variables if os.environ.get(name)]
        return int(texts[0]) if given is None and texts else given

    count = first(count, "JAX_NUM_PROCESSES", *(cluster.size for cluster in found))
    rank = first(rank, "JAX_PROCESS_ID", *(cluster.rank for cluster in found))
    addresses = (cluster.find_address(timeout) for cluster in found)
    address = (
        address or os.environ.get("JAX_COORDINATOR_ADDRESS") or next(filter(None, addresses), None)
    )
    if address is None or count is None or rank is None:
        raise ValueError(
            "Without mpiexec or Slurm, jax.distributed.initialize needs coordinator_address, "
            f"num_processes and process_id, got {address}, {count} and {rank}."
        )
    if not isinstance(rank, int) or not isinstance(count, int) or not 0 <= rank < count:
        raise ValueError(
            f"process_id must be an integer below num_processes, got {rank!r} and {count!r}."
        )
    return address, count, rank
