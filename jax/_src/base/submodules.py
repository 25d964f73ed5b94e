"""Modules that load on first use, so that `import jax` stays quick."""

from __future__ import annotations

import importlib
import importlib.util
from collections.abc import Callable
from types import ModuleType
from typing import Any


def on_first_use(package: str) -> Callable[[str], ModuleType]:
    """A `__getattr__` for `package`, which imports its public submodules."""

    def load(name: str) -> ModuleType:
        is_public = name.isidentifier() and not name.startswith("_")
        if is_public and _is_module(f"{package}.{name}"):
            return importlib.import_module(f"{package}.{name}")
        raise AttributeError(f"module '{package}' has no attribute '{name}'")

    return load


def from_aliases(package: str) -> Callable[[str], Any]:
    """A `__getattr__` for a package of ours that has the path of a private module of JAX.

    It gives what libraries take from that module, out of the file with this path in `aliases`.
    """

    def load(name: str) -> Any:
        # `from package import submodule` asks here before it imports the submodule.
        if name.isidentifier() and name[:2] != "__" and not _is_module(f"{package}.{name}"):
            aliases = importlib.import_module(package.replace("._src.", "._src.aliases."))
            if hasattr(aliases, name):
                return getattr(aliases, name)
        raise AttributeError(f"module '{package}' has no attribute '{name}'")

    return load


def _is_module(name: str) -> bool:
    return importlib.util.find_spec(name) is not None
