"""Limits on memory: what one request may take, and how much is kept once it is freed."""

from __future__ import annotations

from _javelin import kernels, native

from jax._src.host import cgroups
from jax._src.options import config

_limit = 0


def set_limit(size: int) -> None:
    """Refuses what can never fit. Linux may grant it, and then kill the process."""
    global _limit
    _limit = size
    native.set_memory_limit(size)
    kernels.set_memory_limit(size)


def limit() -> int:
    """The most bytes that one array, kernel or program may need."""
    return _limit


def _retain(megabytes: int) -> None:
    """In a small container, most of the memory must stay free for others."""
    size = config.cpu_retained_memory_mb.checked(megabytes) << 20
    native.set_retained_memory(min(size, _limit // 8))


set_limit(cgroups.memory_limit())
_retain(config.cpu_retained_memory_mb.value)
config.cpu_retained_memory_mb.before_update = _retain
