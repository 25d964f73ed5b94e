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


def file_stamp(path: str) -> str:
    """What changes when the file is replaced by another version. Empty if it is absent."""
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return f"{os.path.basename(path)} {status.st_size} {status.st_mtime_ns}"
