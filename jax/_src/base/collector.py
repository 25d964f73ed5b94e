"""Keeps Python's garbage collector from searching modules again and again as they load."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator

# Python 3.12 counts a few hundred immortal objects as frozen. A `gc.freeze` takes far more.
_MOST_FROZEN_BY_PYTHON = 1000


@contextlib.contextmanager
def making_lasting_objects() -> Iterator[None]:
    """Pauses the collector, and then puts what the block made straight into the oldest generation.

    Otherwise each object is searched once for each generation, and their number soon brings on a
    full collection. That is a tenth of the time of `import jax`, and a fifth of a first `jit`.
    Nothing stays frozen, and a program that manages the collector itself is left alone.
    """
    if not gc.isenabled() or gc.get_freeze_count() > _MOST_FROZEN_BY_PYTHON:
        yield
        return
    gc.collect(1)  # The program's own young garbage must not grow old.
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.unfreeze()
        gc.enable()
