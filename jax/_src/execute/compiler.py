"""From StableHLO text to an executable."""

from __future__ import annotations

import time

from _javelin import native

from jax._src.base import caches, config
from jax._src.execute.backends import Device

_XLA_FLAGS: dict[str, bool | str] = {
    # With this, a maximum drops NaN.
    "xla_cpu_enable_fast_min_max": False,
    # This pass scrambles the result of a gather, as in `table[:, columns] + 1` on constants.
    "xla_disable_hlo_passes": "constant_folding",
}

_executables: caches.RecentlyUsed[native.Executable] = caches.RecentlyUsed(1024)
caches.register(_executables)


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number: int, value: int | bytes) -> bytes:
    """One field of a protocol buffer. These few lines spare every user the protobuf package."""
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    return _varint(number << 3 | 2) + _varint(len(value)) + value


def _compile_options() -> bytes:
    """A CompileOptionsProto. Flags go in as overrides, which leave XLA's other defaults alone."""
    one_replica, one_partition = _field(4, 1), _field(5, 1)
    options = _field(3, one_replica + one_partition)
    for name, value in _XLA_FLAGS.items():
        typed = _field(1, value.encode()) if isinstance(value, str) else _field(2, value)
        options += _field(7, _field(1, name.encode()) + _field(2, typed))
    return options


def compile_module(text: str, name: str, device: Device) -> native.Executable:
    """Compiles `text`, unless the same text was compiled lately."""
    if executable := _executables.get((text, device)):
        return executable
    start = time.perf_counter()
    executable = native.Executable(device.handle, text, _compile_options())
    if config.current().log_compiles:
        import logging  # Slow to import.

        seconds = time.perf_counter() - start
        logging.getLogger("jax").warning(
            "Finished XLA compilation of %s in %.3f sec", name, seconds
        )
    _executables.put((text, device), executable)
    return executable
