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
from jax._src.host.installed import file_stamp
from jax._src.options import config

_ALLOCATORS = ("default", "platform", "bfc", "cuda_async", "vmm")


def _parsed(name: str, text: str | None, meaning: str, parse: Callable[[str], Any]) -> Any:
    """None if there is no text. `parse` gives None, or raises, for what it refuses."""
    if not (text := (text or "").strip()):
        return None
    try:
        value = parse(text.lower())
    except ValueError:
        value = None
    if value is None:
        raise ValueError(f"{name} must be {meaning}, got {text!r}.")
    return value


def _setting(variable: str, meaning: str, parse: Callable[[str], Any]) -> Any:
    return _parsed(variable, os.environ.get(variable), meaning, parse)


def device_numbers(name: str, text: str | None) -> list[int] | None:
    """The devices that the variable or option `name` lists. None stands for all."""
    if text == "all":
        return None
    return _parsed(name, text, "numbers such as 0,2", lambda x: list(map(int, x.split(","))))


def client_options(name: str, device_ids: Sequence[int] | None) -> dict[str, Any]:
    """What the environment and `jax.config` ask of a GPU's client."""
    if device_ids is None:
        option = f"{name}_visible_devices"
        device_ids = device_numbers(f"jax_{option}", getattr(config.current(), option))
    visible = {} if device_ids is None else {"visible_devices": list(device_ids)}
    return _memory_options(name) | visible


def _memory_options(name: str) -> dict[str, Any]:
    """Memory that was freed must serve a request of any size.

    XLA's own allocator never joins the regions that it has taken one by one, so it takes one region
    at the start unless the user forbids that. The driver's pool needs no such region, but it can
    keep to no limit.
    """
    truths = {"true": True, "1": True, "false": False, "0": False}
    preallocate = _setting("XLA_PYTHON_CLIENT_PREALLOCATE", "true or false", truths.get)
    fractions = [
        _setting(x, "a positive number", lambda x: float(x) if 0 < float(x) < math.inf else None)
        for x in ("XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION")
    ]
    fraction = next(filter(None, fractions), None)
    allocator = _setting(
        "XLA_PYTHON_CLIENT_ALLOCATOR",
        f"one of {', '.join(_ALLOCATORS)}",
        lambda x: x if x in _ALLOCATORS else None,
    )
    if allocator in (None, "default"):
        uses_pool = name == "cuda" and not preallocate and fraction is None and _has_pools()
        allocator = "cuda_async" if uses_pool else "bfc"
    if preallocate is None:
        preallocate = allocator == "bfc"
    return {
        "allocator": allocator,
        "preallocate": preallocate,
        "memory_fraction": fraction or (0.75 if preallocate else 0.95),
    }


def without_gaps(options: dict[str, Any]) -> dict[str, Any]:
    """For one process by itself, where XLA compiles only for devices whose ids count from 0.

    Its ids are the cards' numbers, unless it is told that collectives are only imitated.
    """
    cards = sorted(set(options.get("visible_devices", ())))
    if cards == list(range(len(cards))):
        return options
    if len(cards) == 1:  # It has no collectives.
        return options | {"enable_mock_nccl": True}
    if options["preallocate"]:
        raise ValueError(
            f"XLA cannot take the cards {cards} and preallocate their memory, since it would take "
            "that of the cards between them too. Choose them with CUDA_VISIBLE_DEVICES or "
            "HIP_VISIBLE_DEVICES."
        )
    return options | {"visible_devices": list(range(cards[-1] + 1))}


def with_least_memory(options: dict[str, Any]) -> dict[str, Any]:
    """The options of a client that takes one of the same cards, and none of its memory."""
    return {"allocator": "platform", "visible_devices": options.get("visible_devices", [0])[:1]}


def _has_pools() -> bool:
    """Some virtual cards have none, and XLA would then end the process."""
    supports_pools = 115  # Of the enumeration CUdevice_attribute.
    count, supported = ctypes.c_int(), ctypes.c_int()
    try:
        driver = ctypes.CDLL(_VENDORS["cuda"].libraries[0])
    except OSError:
        return False
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return False
    return all(
        not driver.cuDeviceGetAttribute(ctypes.byref(supported), supports_pools, _cuda_device(i))
        and supported.value
        for i in range(count.value)
    )


def keep_freed_memory(number: int, fraction: float) -> None:
    """As XLA sets up a card's pool, each wait would give all free memory back, which is slow."""
    release_threshold = 4  # Of the enumeration CUmemPool_attribute.
    device, pool, total = _cuda_device(number), ctypes.c_void_p(), ctypes.c_size_t()
    _call("cuda", "cuDeviceTotalMem_v2", ctypes.byref(total), device)
    _call("cuda", "cuDeviceGetDefaultMemPool", ctypes.byref(pool), device)
    kept = ctypes.c_uint64(int(total.value * fraction))
    _call("cuda", "cuMemPoolSetAttribute", pool, release_threshold, ctypes.byref(kept))


def _cuda_device(number: int) -> ctypes.c_int:
    device = ctypes.c_int()
    _call("cuda", "cuDeviceGet", ctypes.byref(device), number)
    return device


def rocm_versions(driver: ctypes.CDLL | None) -> list[str]:
    """ROCm's compiler and libraries are released together with its runtime."""
    version = ctypes.c_int()
    if driver is not None:
        driver.hipRuntimeGetVersion(ctypes.byref(version))
    return [str(version.value), file_stamp(f"{os.getenv('ROCM_PATH', '/opt/rocm')}/.info/version")]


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
    number, context = ctypes.c_int(), ctypes.c_void_p()
    call = functools.partial(_call, "cuda")
    call("cuPointerGetAttribute", ctypes.byref(number), device_ordinal, address)
    device = _cuda_device(number.value)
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
