"""The kinds of memory that a device can reach."""

from __future__ import annotations

import enum

DEVICE, PINNED_HOST = "device", "pinned_host"
KINDS = (DEVICE, PINNED_HOST, "unpinned_host")


class Space(enum.Enum):
    """Where a type says that an array is: in its device's own memory, or pinned in the host's."""

    Device = enum.auto()
    Host = enum.auto()
    Any = enum.auto()

    def __repr__(self) -> str:
        return f"MemorySpace.{self.name}"

    __str__ = __repr__


def checked_kind(kind: str | None) -> str:
    """None stands for a device's own memory."""
    if kind is not None and kind not in KINDS:
        raise ValueError(f"There is no memory kind {kind!r}. The kinds are {KINDS}.")
    return kind or DEVICE
