"""What is particular to NVIDIA's and AMD's plugins: their options, and their drivers."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import math
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from jax._src.base.errors import JaxRuntimeError

_ALLOCATORS = ("default", "platform", "bfc", "cuda_async")


def _setting(variable: str, meaning: str, parse: Callable[[str], Any]) -> Any:
    """None if the variable is not set. `parse` gives None, or raises, for what it refuses."""
    if not (text := os.environ.get(variable, "").strip()):
        return None
    try:
        value = parse(text.lower())
    except ValueError:
        value = None
    if value is None:
        raise ValueError(f"{variable} must be {meaning}, got {text!r}.")
    return value


def device_numbers(variable: str) -> list[int] | None:
    """The devices that an environment variable lists. None stands for all."""
    if os.environ.get(variable) == "all":
        return None
    return _setting(variable, "numbers such as 0,2", lambda x: list(map(int, x.split(","))))


def client_options(name: str, device_ids: Sequence[int] | None) -> dict[str, Any]:
    """Memory is taken as it is needed, so by default it may grow to nearly all of the card's."""
    truths = {"true": True, "1": True, "false": False, "0": False}
    preallocate = bool(_setting("XLA_PYTHON_CLIENT_PREALLOCATE", "true or false", truths.get))
    fractions = [
        _setting(x, "a positive number", lambda x: float(x) if 0 < float(x) < math.inf else None)
        for x in ("XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION")
    ]
    allocator = _setting(
        "XLA_PYTHON_CLIENT_ALLOCATOR",
        f"one of {', '.join(_ALLOCATORS)}",
        lambda x: x if x in _ALLOCATORS else None,
    )
    if device_ids is None:
        device_ids = device_numbers(f"JAX_{name.upper()}_VISIBLE_DEVICES")
    options = {
        "preallocate": preallocate,
        "memory_fraction": next(filter(None, fractions), 0.75 if preallocate else 0.95),
        "allocator": allocator or "default",
    }
    return options | ({} if device_ids is None else {"visible_devices": list(device_ids)})


class _Vendor(NamedTuple):
    """The names of a driver's library and functions. Both vendors have the same signatures."""

    libraries: tuple[str, ...]
    to_host: str
    to_device: str
    wait: str


_VENDORS = {
    "cuda": _Vendor(
        ("libcuda.so.1",), "cuMemcpyDtoHAsync_v2", "cuMemcpyHtoDAsync_v2", "cuStreamSynchronize"
    ),
    "rocm": _Vendor(
        ("libamdhip64.so.7", "libamdhip64.so.6"),
        "hipMemcpyDtoHAsync",
        "hipMemcpyHtoDAsync",
        "hipStreamSynchronize",
    ),
}

Region = tuple[int, int]
"""An address on the device, and a size in bytes."""


def loaded_driver(name: str) -> ctypes.CDLL | None:
    """The copy that the plugin has loaded, which alone knows the plugin's streams."""
    for library in _VENDORS[name].libraries:
        with contextlib.suppress(OSError):
            return ctypes.CDLL(library, os.RTLD_NOLOAD)
    return None


def _call(name: str, function: str, *arguments: Any) -> None:
    if (driver := loaded_driver(name)) is None:
        raise JaxRuntimeError(
            f"NOT_FOUND: {function} is in {' or '.join(_VENDORS[name].libraries)}, which the "
            f"{name} plugin has not loaded."
        )
    if status := getattr(driver, function)(*arguments):
        raise JaxRuntimeError(f"INTERNAL: {function} failed with the status {status}.")


class Stream:
    """Copies in the order of a program's other work. Each method returns when they are done."""

    def __init__(self, name: str, handle: int) -> None:
        self._name, self._vendor = name, _VENDORS[name]
        self._handle = ctypes.c_void_p(handle)

    def read(self, regions: Sequence[Region]) -> list[memoryview]:
        copies = [memoryview(bytearray(size)) for _, size in regions]
        pairs = zip(regions, copies, strict=True)
        self._copy(self._vendor.to_host, [(_address(x), at, n) for (at, n), x in pairs if n])
        return copies

    def write(self, regions: Sequence[Region], contents: Sequence[memoryview]) -> None:
        pairs = zip(regions, contents, strict=True)
        self._copy(self._vendor.to_device, [(at, _address(x), n) for (at, n), x in pairs if n])

    def _copy(self, function: str, copies: Sequence[tuple[int, int, int]]) -> None:
        try:
            for target, source, size in copies:
                self._call(
                    function,
                    ctypes.c_void_p(target),
                    ctypes.c_void_p(source),
                    ctypes.c_size_t(size),
                )
        finally:  # The host's memory must outlive the copies that have begun.
            self._call(self._vendor.wait)

    def _call(self, function: str, *arguments: Any) -> None:
        _call(self._name, function, *arguments, self._handle)


def read_cuda_memory(region: Region, stream: int | None) -> tuple[memoryview, int]:
    """A copy of another library's memory once `stream` has filled it, and its card's number."""
    device_ordinal = 9  # Of the enumeration CUpointer_attribute.
    address, copy = ctypes.c_void_p(region[0]), memoryview(bytearray(region[1]))
    number, device, context = ctypes.c_int(), ctypes.c_int(), ctypes.c_void_p()
    call = functools.partial(_call, "cuda")
    call("cuPointerGetAttribute", ctypes.byref(number), device_ordinal, address)
    call("cuDeviceGet", ctypes.byref(device), number)
    with contextlib.ExitStack() as undoing:
        call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
        undoing.callback(call, "cuDevicePrimaryCtxRelease_v2", device)
        call("cuCtxPushCurrent_v2", context)
        undoing.callback(call, "cuCtxPopCurrent_v2", ctypes.byref(context))
        if stream is not None:
            call("cuStreamSynchronize", ctypes.c_void_p(stream))
        call(
            "cuMemcpyDtoH_v2", ctypes.c_void_p(_address(copy)), address, ctypes.c_size_t(len(copy))
        )
    return copy, number.value


def _address(memory: memoryview) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(memory))
