"""Environment variables for a native library that reads them once, as it starts."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping

from jax._src.base import locks

_changing = locks.held_across_forks()


@contextlib.contextmanager
def variables(settings: Mapping[str, str]) -> Iterator[None]:
    """Sets them for a block, so that child processes do not inherit them."""
    with _changing:
        before = {name: os.environ[name] for name in settings if name in os.environ}
        os.environ.update(settings)
        try:
            yield
        finally:
            for name in settings:
                del os.environ[name]
            os.environ.update(before)
