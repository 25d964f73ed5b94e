"""Files that other installed packages hold."""

from __future__ import annotations

import importlib.util
import os


def installed_file(package: str, path: str) -> str | None:
    """Finds a file of a package, without running the package's code."""
    spec = importlib.util.find_spec(package)
    candidates = [
        os.path.join(folder, path) for folder in (spec and spec.submodule_search_locations) or []
    ]
    return next(filter(os.path.exists, candidates), None)
