"""What a bug report needs to know."""

from __future__ import annotations

import os
import platform
import sys

import numpy as np

from jax._src.devices import backends


def print_environment_info(return_string: bool = False) -> str | None:
    """Prints, or returns, the versions, devices and variables that affect results."""
    import importlib.metadata  # Slow to import.

    lines = [f"{d.name}: {d.version}" for d in importlib.metadata.distributions(name="jax")]
    lines += [
        f"numpy: {np.__version__}",
        f"python: {sys.version}",
        f"platform: {platform.platform()}",
        f"devices: {backends.devices()}",
        f"process_count: {backends.process_count()}",
        *(f"{k}={v}" for k, v in sorted(os.environ.items()) if k.startswith(("JAX_", "XLA_"))),
    ]
    if return_string:
        return "\n".join(lines)
    print(*lines, sep="\n")
    return None
