"""From StableHLO text to an executable."""

from __future__ import annotations

import enum
import time
from collections.abc import Mapping, Sequence
from typing import Any

from _javelin import native

from jax._src.base import caches, monitoring
from jax._src.base.platforms import GPUS
from jax._src.base.protobuf import field
from jax._src.devices import backends, cuda_installation, foreign_handlers
from jax._src.devices.backends import Device
from jax._src.options import config

_DISABLED_PASSES = "xla_disable_hlo_passes"
_UNSOUND_PASSES = (
    # It scrambles the result of a gather of columns from a constant table.
    "constant_folding",
    # These miscount the steps of a loop whose counter steps past its bound.
    "simplify-while-loops",
    "while-loop-trip-count-annotator",
)
# It applies the algebra of real numbers, such as log(exp(x)) = x, to floats and integers.
_SIMPLIFIER = "algsimp"

_executables: caches.RecentlyUsed[native.Executable] = caches.RecentlyUsed(1024)
caches.register(_executables)


Flags = tuple[tuple[str, bool | int | float | str], ...]


class CompilerEffortLevel(enum.Enum):
    """How hard XLA tries, for the options "optimization_level" and "memory_fitting_level"."""

    UNKNOWN, O0, O1, O2, O3 = 0, 9, 19, 29, 39


# These are no flags, but fields of XLA's ExecutableBuildOptionsProto.
_LEVEL_FIELDS = {"optimization_level": 24, "memory_fitting_level": 25}


def _level_number(name: str, level: Any) -> int:
    try:
        return (getattr(CompilerEffortLevel, str(level), None) or CompilerEffortLevel(level)).value
    except ValueError:
        names = ", ".join(CompilerEffortLevel.__members__)
        raise ValueError(f"The option {name} is one of {names}, got {level!r}.") from None


def as_flags(options: Mapping[str, Any] | None) -> Flags:
    """A user's compiler options."""
    flags = dict(options or {})
    for name in flags.keys() & _LEVEL_FIELDS:
        flags[name] = _level_number(name, flags[name] or 0)
    for name, value in flags.items():
        if not isinstance(name, str) or not isinstance(value, bool | int | float | str):
            raise TypeError(
                f"A compiler option is a name with a number or text, got {name!r}: {value!r}."
            )
    return tuple(sorted(flags.items()))


def _default_flags(backend: backends.Backend, num_devices: int) -> dict[str, Any]:
    """They go by the compiler that the plugin has, whatever name that is loaded under."""
    flags: dict[str, Any] = {}
    if backend.handle.platform == "cuda":
        flags[cuda_installation.TOOLKIT_FLAG] = cuda_installation.toolkit()
    if backend.handle.platform in GPUS and num_devices > 1:
        # It would fall back to this form of shardings by itself, but warn each time.
        flags["xla_enable_hlo_sharding_v3"] = False
    if backend.handle.platform != "cpu":
        return flags
    # Without its simplifier, it crashes on some programs that were lowered for another platform.
    passes = _UNSOUND_PASSES + (_SIMPLIFIER,) * (backend.name == "cpu")
    # With a fast minimum and maximum, NaN is dropped.
    return {"xla_cpu_enable_fast_min_max": False, _DISABLED_PASSES: ",".join(passes)}


def _over_defaults(flags: Flags, defaults: dict[str, Any]) -> dict[str, Any]:
    """A user's flag replaces ours, except that the passes which they disable add to ours."""
    merged = defaults | dict(flags)
    if _DISABLED_PASSES in defaults and merged[_DISABLED_PASSES] != defaults[_DISABLED_PASSES]:
        merged[_DISABLED_PASSES] = f"{defaults[_DISABLED_PASSES]},{merged[_DISABLED_PASSES]}"
    return merged


def _compile_options(
    devices: Sequence[Device], flags: Flags, open_outputs: Sequence[bool]
) -> bytes:
    """A CompileOptionsProto. Flags go in as overrides, which leave XLA's other defaults alone."""
    assignment = field(1, 1) + field(2, len(devices))
    assignment += b"".join(field(3, field(1, device.handle.id)) for device in devices)
    build = field(4, 1) + field(5, len(devices)) + field(9, assignment)
    backend = devices[0].client
    if backend.name != "cpu":
        build += field(1, -1)  # Left out, it would name card 0, which may not be ours.
    if len(devices) > 1:
        build += field(6, True) + field(19, True)  # Partitioning, by Shardy.
        build += b"".join(field(12, is_open) for is_open in open_outputs)
    merged = _over_defaults(flags, _default_flags(backend, len(devices)))
    for name, number in _LEVEL_FIELDS.items():
        level = merged.pop(name, getattr(config.current(), name))
        build += field(number, _level_number(name, level))
    options = field(3, build)
    for name, value in merged.items():
        number = [isinstance(value, kind) for kind in (str, bool, int, float)].index(True) + 1
        typed = field(number, value.encode() if isinstance(value, str) else value)
        options += field(7, field(1, name.encode()) + field(2, typed))
    return options


def backend_compile_and_load(
    backend: backends.Backend, text: str, devices: Sequence[Device], options: bytes
) -> native.Executable:
    """Loads a program from the disk cache, or compiles it. Libraries patch this, by its name."""
    from jax._src.host import disk_cache  # hashlib is slow to import.

    foreign_handlers.tell(backend)
    handles = backends.handles_of(devices)
    # Processes that compile a program together must all do so, or none.
    place = disk_cache.folder() if len(handles) == len(devices) else None
    if place is None:
        return native.Executable(handles, text, options)
    key = disk_cache.key_of(backend.fingerprint, devices[0].device_kind, options, text)
    with disk_cache.forgiving():
        if (serialized := disk_cache.read(place, key)) is not None:
            executable = native.Executable.deserialize(handles, serialized)
            monitoring.record_event("/jax/compilation_cache/cache_hits")
            return executable
    monitoring.record_event("/jax/compilation_cache/cache_misses")
    start = time.perf_counter()
    executable = native.Executable(handles, text, options)
    if time.perf_counter() - start >= config.current().persistent_cache_min_compile_time_secs:
        with disk_cache.forgiving():
            disk_cache.write(place, key, executable.serialize())
    return executable


def compile_uncached(text: str, devices: Sequence[Device], flags: Flags) -> None:
    """Runs XLA's compiler for what `flags` make it do on the side."""
    foreign_handlers.tell(devices[0].client)
    with foreign_handlers.explaining_errors():
        native.Executable(backends.handles_of(devices), text, _compile_options(devices, flags, ()))


def compile_module(
    text: str,
    name: str,
    devices: Sequence[Device],
    flags: Flags = (),
    open_outputs: Sequence[bool] = (),
) -> native.Executable:
    """Compiles `text`, unless the same text was compiled lately.

    Args:
      devices: one for each partition.
      open_outputs: for each output, whether the compiler chooses its sharding.
    """
    backend = devices[0].client
    if backend.handle is None:
        raise RuntimeError(
            "XLA's CPU plugin is missing. Install it with `pip install xla-cpu-pjrt`."
        )
    options = _compile_options(devices, flags, open_outputs)
    key = (text, options, backend)
    if executable := _executables.get(key):
        return executable
    with monitoring.compiling(name), foreign_handlers.explaining_errors():
        executable = backend_compile_and_load(backend, text, devices, options)
    _executables.put(key, executable)
    backends.executables[executable] = backend.name
    return executable
