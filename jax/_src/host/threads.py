"""One limit on the threads of XLA, BLAS, FFT and our own kernels."""

from __future__ import annotations

import functools
import os
from typing import Any

import numpy as np
from _javelin import kernels

from jax._src.host import cgroups
from jax._src.options import config

# What NumPy's BLAS may call the functions that get and set its number of threads.
_BLAS_FUNCTIONS = (
    "scipy_openblas_{}_num_threads64_",
    "openblas_{}_num_threads64_",
    "openblas_{}_num_threads",
)

_xla_has_started = False


def _count_for(setting: int) -> int:
    return int(min(len(os.sched_getaffinity(0)), setting or cgroups.processor_quota()))


def count() -> int:
    """The most threads that one computation uses."""
    return _count_for(config.current().num_threads)


def xla_count() -> str:
    """The size of XLA's pools. Its own variables count unless `jax_num_threads` is set."""
    given = os.environ.get("PJRT_NPROC") or os.environ.get("NPROC")
    return given if given and not config.current().num_threads else str(count())


def start_xla() -> dict[str, str]:
    """The environment in which to make a CPU client. The limit cannot change after this."""
    global _xla_has_started
    _xla_has_started = True
    return {"PJRT_NPROC": xla_count()}


@functools.cache
def _numpy_blas() -> tuple[Any, int] | None:
    """The function that sets the threads of NumPy's OpenBLAS, and how many it began with."""
    import ctypes

    # A look-up in this module of NumPy's also searches the libraries that it links to.
    library = ctypes.CDLL(vars(np.linalg)["_umath_linalg"].__file__)
    for name in _BLAS_FUNCTIONS:
        if hasattr(library, name.format("set")):
            return library[name.format("set")], library[name.format("get")]()
    return None


def _limit(threads: int) -> None:
    kernels.set_thread_limit(threads)
    # Eager matrix products are NumPy's.
    if blas := _numpy_blas():
        set_threads, at_first = blas
        set_threads(min(threads, at_first))


def _before_update(setting: Any) -> None:
    threads = _count_for(config.num_threads.checked(setting))
    if threads == count():
        return
    if _xla_has_started:
        raise RuntimeError(
            "jax_num_threads must be set before XLA starts, which it does at the first look at a "
            "device and for the first program that it compiles."
        )
    _limit(threads)


config.num_threads.before_update = _before_update
if count() < len(os.sched_getaffinity(0)):
    _limit(count())
