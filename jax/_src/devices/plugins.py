"""Which PJRT plugins are installed, besides the CPU's. None is loaded here."""

from __future__ import annotations

import functools
import importlib.util
import os
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from jax._src.base import source

# The `__init__` of these packages is written for Google's jaxlib, so only their library is used.
_GPU_PACKAGE = r"xla_(cuda|rocm)(\d*)"
_GPU_PRIORITY = 200
_ENTRY_POINTS = "jax_plugins"

# The dialect in which modules are written.
_STABLEHLO_VERSION = [1, 13]

Options = Mapping[str, bool | int | float | str | list[int]]


class Plugin(NamedTuple):
    """A library that exports `GetPjrtApi`. The default is the first, by priority, to load."""

    path: str
    priority: int
    options: Options | Callable[[], Options] | None = None


_registered: dict[str, Plugin] = {}


def register_plugin(
    plugin_name: str,
    *,
    priority: int = 400,
    library_path: str | os.PathLike[str],
    options: Options | Callable[[], Options] | None = None,
) -> None:
    """Offers a PJRT plugin as the platform `plugin_name`. It is loaded when it is first needed.

    Args:
      plugin_name: the name for `jax.devices` and `JAX_PLATFORMS`.
      priority: the highest becomes the default platform. The CPU has 0, and GPUs have 200.
      library_path: the plugin's shared library.
      options: for the plugin's client, or a function that gives them.
    """
    _registered[_checked(plugin_name)] = Plugin(os.fspath(library_path), priority, options)


def installed() -> dict[str, Plugin]:
    """The plugins that are found without a search of all packages, unless one hints at itself."""
    gpus, has_others = _in_namespace()
    if has_others:
        run_entry_points()
    return gpus | _registered | _in_environment()


@functools.cache
def _in_namespace() -> tuple[dict[str, Plugin], bool]:
    """The GPU plugins in the package `jax_plugins`, and whether it holds anything else."""
    spec = importlib.util.find_spec("jax_plugins")
    found, has_others = [], False
    for folder in filter(os.path.isdir, (spec and spec.submodule_search_locations) or []):
        for package in os.listdir(folder):
            if match := re.fullmatch(_GPU_PACKAGE, package):
                path = os.path.join(folder, package, f"xla_{match[1]}_plugin.so")
                found += [(int(match[2] or 0), match[1], path)] * os.path.exists(path)
            else:
                has_others |= not package.startswith("_")
    return {name: Plugin(path, _GPU_PRIORITY) for _, name, path in sorted(found)}, has_others


def _in_environment() -> dict[str, Plugin]:
    found = {}
    for entry in filter(None, os.environ.get("PJRT_NAMES_AND_LIBRARY_PATHS", "").split(",")):
        name, _, path = entry.strip().partition(":")
        if not path:
            raise ValueError(
                f"PJRT_NAMES_AND_LIBRARY_PATHS has the form NAME:PATH,NAME:PATH, got {entry!r}."
            )
        found[_checked(name)] = Plugin(path, 400)
    return found


def _checked(given: str) -> str:
    name = given.lower()
    if not name.isidentifier() or name in ("gpu", "portable", "default"):
        raise ValueError(f"{given!r} cannot be the name of a platform.")
    return name


_entry_points_have_run = False


def run_entry_points() -> None:
    """Calls `initialize` in each module that a package names, which is to register its plugin."""
    global _entry_points_have_run
    if _entry_points_have_run:
        return
    _entry_points_have_run = True
    from importlib import metadata  # Slow to import, and slower to search.

    for entry in metadata.entry_points(group=_ENTRY_POINTS):
        if not re.fullmatch(rf"jax_plugins\.{_GPU_PACKAGE}", entry.module):
            try:
                entry.load().initialize()
            except Exception as error:
                source.warn(f"The plugin {entry.value} failed to register: {error!r}")


def check_stablehlo(attributes: Mapping[str, Any]) -> None:
    """A plugin that states no version is given the benefit of the doubt."""
    newest = attributes.get("stablehlo_current_version", _STABLEHLO_VERSION)[:2]
    oldest = attributes.get("stablehlo_minimum_version", _STABLEHLO_VERSION)[:2]
    if not oldest <= _STABLEHLO_VERSION <= newest:
        old, new, ours = (".".join(map(str, x)) for x in (oldest, newest, _STABLEHLO_VERSION))
        raise RuntimeError(f"It reads StableHLO {old} to {new}, but Javelin writes {ours}.")
