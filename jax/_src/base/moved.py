"""Modules that are imported by another name than their own."""

from __future__ import annotations

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# A pickled `PyTreeDef` names the classes of its nodes, and those of their static data.
_NEW_PLACES = {
    "jax._src.base.tree": "jax._src.pytrees.tree",
    "jax._src.base.tree_nodes": "jax._src.pytrees.tree_nodes",
    "jax._src.control.logs": "jax._src.custom_rules.logs",
    "jax._src.execute": "jax._src.arrays",
    "jax._src.execute.arrays": "jax._src.arrays.methods",
    "jax._src.execute.backends": "jax._src.devices.backends",
    "jax._src.linalg.fft": "jax._src.fft.primitive",
    "jax._src.nn.image": "jax._src.image.resizing",
    "jax._src.nn.optimizers": "jax._src.example_libraries.optimizers",
    "jax._src.numpy.refs": "jax._src.refs.interface",
    "jax._src.random.threefry2x32": "jax._src.aliases.threefry2x32",
    # Google's may be installed too, where a library required it. Its classes are not ours.
    "jaxlib": "jax._src.aliases.jaxlib",
}


class MovedModules:
    """A finder and loader for `sys.meta_path`, which imports a module by such a name."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader) if name in _NEW_PLACES else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(_NEW_PLACES[module.__name__])
