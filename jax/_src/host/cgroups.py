"""How much of the machine this process may use. In a container, that is not all of it."""

from __future__ import annotations

import contextlib
import functools
import math
import os
from collections.abc import Iterator


def _words(*parts: str) -> list[str]:
    try:
        with open(os.path.join(*parts), "rb") as file:
            return os.fsdecode(file.read()).split()
    except OSError:
        return []


def _folders(root: str, controller: str) -> Iterator[str]:
    """Those of this process's cgroups, of either version, and of all the cgroups above them."""
    for line in _words(root, "proc/self/cgroup"):
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            names = [name for name in path.split("/") if name]
            top = os.path.join(root, "sys/fs/cgroup", controllers and controller)
            yield from (os.path.join(top, *names[:depth]) for depth in range(len(names) + 1))


@functools.cache
def processor_quota(root: str = "/") -> float:
    """How many processors' worth of time the cgroups allow, rounded up. It may be infinite."""
    least = math.inf
    for folder in _folders(root, "cpu"):
        limit = _words(folder, "cpu.max") or [
            word for name in ("quota", "period") for word in _words(folder, f"cpu.cfs_{name}_us")
        ]
        with contextlib.suppress(ValueError):  # A quota of "max", or no such files.
            quota, period = map(int, limit)
            if quota > 0 and period > 0:
                least = min(least, math.ceil(quota / period))
    return least


def memory_limit(root: str = "/") -> int:
    """The most bytes that the process can ever hold, in memory and swap together."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for folder in _folders(root, "memory"):
        words = _words(folder, "memory.max") or _words(folder, "memory.limit_in_bytes")
        limits += [int(word) for word in words if word.isdecimal()]
    facts = _words(root, "proc/meminfo")
    swap = int(facts[facts.index("SwapTotal:") + 1]) << 10 if "SwapTotal:" in facts else 0
    return min(limits) + swap
