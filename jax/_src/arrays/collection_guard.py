"""`jax.array_garbage_collection_guard`: finding arrays that a cycle has kept in memory."""

from __future__ import annotations

import gc
import os
import sys
import weakref
from typing import Any

from _javelin import native

from jax._src.options import config

# While the collector runs, the arrays that were alive when it began, with their types.
_before: list[tuple[weakref.ref[native.ArrayImpl], Any]] = []


def _watch(phase: str, _: dict[str, int]) -> None:
    """The setting is that of the thread in which the collector happens to run."""
    if (level := config.current().array_garbage_collection_guard) in (None, "allow"):
        return
    if phase == "start":
        _before[:] = [(weakref.ref(x), x.aval) for x in native.live_arrays()]
        return
    freed = [aval.str_short() for reference, aval in _before if reference() is None]
    _before.clear()
    if freed:
        message = (
            "`jax.Array` was deleted by the Python garbage collector instead of reference "
            f"counting: {', '.join(freed[:8])}{', ...' * (len(freed) > 8)}. Break the reference "
            "cycle that kept it in memory."
        )
        print(message, file=sys.stderr, flush=True)  # Logging takes locks, which may be held.
        if level == "fatal":
            os.abort()  # The collector would ignore an exception.


def _install() -> None:
    if _watch not in gc.callbacks:
        gc.callbacks.insert(0, _watch)


config.array_garbage_collection_guard.on_first_use(_install)
