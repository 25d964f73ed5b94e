"""Back ends, meshes and layouts, in the forms in which libraries ask JAX for them."""

from __future__ import annotations

import contextlib
from typing import Any, NamedTuple, TypeVar

import numpy as np

from jax._src.api import arguments
from jax._src.core.values import typeof
from jax._src.devices import plugins
from jax._src.devices.backends import Backend, Device, get_backend, local_devices
from jax._src.options import config
from jax._src.pytrees import tree
from jax._src.types.meshes import Mesh, current_scope
from jax._src.types.shardings import Layout

T = TypeVar("T")


def backends() -> dict[str, Backend]:
    """The platforms that can be used here, by their names."""
    found = {"cpu": get_backend("cpu")}
    for name in list(plugins.installed()):
        with contextlib.suppress(RuntimeError):  # It has no device, or is not in `jax_platforms`.
            found[name] = get_backend(name)
    return found


def get_default_device() -> Device:
    """Where an array goes that nothing else places."""
    chosen = config.current().default_device
    return chosen if isinstance(chosen, Device) else local_devices(backend=chosen)[0]


class _Resources(NamedTuple):
    physical_mesh: Mesh


class _ThreadResources:
    @property
    def env(self) -> _Resources:
        entered = current_scope().entered
        return _Resources(entered[-1] if entered else Mesh(np.empty((), object), ()))


thread_resources = _ThreadResources()
"""Its `env.physical_mesh` is that of the innermost `with mesh:` block, or else an empty mesh."""


def with_layout_constraint(x: T, layouts: Any) -> T:
    """The pytree `x`, whose arrays are to have the `Layout`s of the pytree prefix `layouts`.

    Every array is row-major, as is every `Layout`, so this only checks that they fit.
    """
    leaves, structure = tree.flatten(x)
    for leaf, layout in zip(leaves, arguments.per_leaf("layouts", layouts, structure), strict=True):
        if not isinstance(layout, Layout):
            raise ValueError(f"with_layout_constraint needs a Layout, got {layout!r}.")
        if len(layout.major_to_minor) != typeof(leaf).ndim:
            raise ValueError(f"{layout} does not fit an array of the type {typeof(leaf)}.")
    return x
