"""Sharing arrays with other libraries, by DLPack and `__cuda_array_interface__`."""

from __future__ import annotations

import contextlib
import ctypes
import math
from typing import Any

import numpy as np
from _javelin import native

from jax._src import ops
from jax._src.core.values import Array, ArrayImpl
from jax._src.devices import backends, gpus
from jax._src.devices.placements import placement_of, sharding_of
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.shardings import SingleDeviceSharding

_CPU = (1, 0)
_GPU_TYPES = {"cuda": 2, "rocm": 10}
_HOST_TYPES = (1, 3, 11)  # With the memory that CUDA and ROCm pin.
_ALIGNMENT = 64  # Enough for the arguments of every XLA.
_NEEDS_COPY = (
    "from_dlpack got copy=False, but the tensor needs a copy: it is strided or unaligned, has a "
    "64-bit dtype while jax_enable_x64 is off, or has booleans whose bytes are not 0 and 1."
)
_CODES_BY_KIND = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
_FLOAT8 = ["e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu"]
_CODES_BY_NAME = {"bfloat16": 4} | {f"float8_{name}": i for i, name in enumerate(_FLOAT8, 7)}


def _code(dtype: Any) -> tuple[int, int, int] | None:
    """DLPack's (code, bits, lanes)."""
    if not isinstance(dtype, np.dtype) or dtype not in dtypes.ALL:
        return None
    if dtype.name in _CODES_BY_NAME:
        return _CODES_BY_NAME[dtype.name], 8 * dtype.itemsize, 1
    return (_CODES_BY_KIND[dtype.kind], 8 * dtype.itemsize, 1) if dtype.isbuiltin == 1 else None


def is_supported_dtype(dtype: Any) -> bool:
    """Whether arrays of `dtype` can cross by DLPack."""
    return _code(dtypes.as_dtype(dtype)) is not None


def _accelerator_of(array: ArrayImpl) -> backends.Device | None:
    if array._placement is None or array._placement.on_host:
        return None
    device, *others = sharding_of(array._placement)._device_assignment
    if others:
        raise BufferError(
            "DLPack needs an array on one device. Take one of its addressable_shards."
        )
    return None if device.platform == "cpu" else device


def device_of(array: ArrayImpl) -> tuple[int, int]:
    if (device := _accelerator_of(array)) is None:
        return _CPU
    if device.client.name not in _GPU_TYPES:
        raise BufferError(f"DLPack has no type of device for {device}. Move the array to the CPU.")
    return _GPU_TYPES[device.client.name], device.handle.hardware_id()


def to_capsule(array: ArrayImpl, max_version: Any, dl_device: Any, copy: bool | None) -> Any:
    """It waits for the contents, so they are ready on whatever stream the consumer has."""
    device = _accelerator_of(array)
    location = tuple(dl_device or device_of(array))
    if device is not None and location == _CPU and copy is not False:
        device, copy = None, True
    elif location != device_of(array):
        raise BufferError(f"The array cannot be exported to the DLPack device {dl_device}.")
    if (code := _code(array.dtype)) is None:
        raise BufferError(f"DLPack has no type for {array.dtype}.")
    versioned = max_version is not None and max_version[0] >= 1
    handle = device.handle if device else None
    return native.to_dlpack(array, code[0], code[1], versioned, bool(copy), handle, location)


_host_address = ArrayImpl.unsafe_buffer_pointer


def address_of(array: ArrayImpl) -> int:
    devices = sharding_of(array._placement)._device_assignment if array._placement else ()
    if not devices or devices[0].platform == "cpu":
        return _host_address(array)
    if len(devices) > 1:
        raise ValueError("The array is on several devices. Take one of its addressable_shards.")
    return native.device_address(array, devices[0].handle)


def cuda_array_interface(array: ArrayImpl) -> dict[str, Any]:
    """Raises AttributeError where there is none, since consumers ask with `hasattr`."""
    device, *others = (
        sharding_of(array._placement)._device_assignment if array._placement else [None]
    )
    if others or device is None or device.client.name != "cuda":
        raise AttributeError("Only an array on one NVIDIA GPU has __cuda_array_interface__.")
    if not isinstance(array.dtype, np.dtype) or array.dtype.isbuiltin != 1:
        raise AttributeError(f"__cuda_array_interface__ has no type for {array.dtype}.")
    address = address_of(array) if array.size else 0
    return {
        "shape": array.shape,
        "typestr": array.dtype.str,
        "data": (address, True),
        "strides": None,
        "stream": None,
        "version": 3,
    }


def from_cuda_array_interface(described: dict[str, Any]) -> tuple[np.ndarray, Any]:
    """A copy on the host of what `__cuda_array_interface__` describes, and the GPU that has it."""
    if described.get("mask") is not None:
        raise TypeError("An array cannot hold the mask that __cuda_array_interface__ gives.")
    dtype, shape = np.dtype(described["typestr"]), list(described["shape"])
    if dtype.kind not in "biufc":
        raise TypeError(f"An array holds only booleans and numbers, got the dtype {dtype}.")
    first, *_ = backends.local_devices(backend="cuda")
    if 0 in shape:
        return np.empty(shape, dtype), first
    dense = [dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    steps = described.get("strides") or dense
    before, size = _span(dtype, shape, steps)
    region = described["data"][0] - before, size
    memory, number = gpus.read_cuda_memory(region, described.get("stream"))
    return np.ndarray(shape, dtype, memory, before, steps), _gpu_at((_GPU_TYPES["cuda"], number))


def _gpu_at(location: tuple[int, int]) -> backends.Device | None:
    """None for the host."""
    kind, number = location
    if kind in _HOST_TYPES:
        return None
    for name in (name for name, known in _GPU_TYPES.items() if known == kind):
        for device in backends.local_devices(backend=name):
            if device.local_hardware_id == number:
                return device
    raise BufferError(
        f"The tensor is on the DLPack device {location}, which Javelin does not have."
    )


def _take(producer: Any, **arguments: Any) -> native.ForeignTensor:
    try:
        capsule = producer.__dlpack__(max_version=(1, 0), **arguments)
    except TypeError:  # The producer is older than that argument.
        capsule = producer.__dlpack__(**arguments)
    return native.ForeignTensor(capsule)


def _take_to_host(producer: Any) -> native.ForeignTensor:
    with contextlib.suppress(TypeError, ValueError, NotImplementedError):
        tensor = _take(producer, dl_device=_CPU)
        if tensor.describe()[-1][0] in _HOST_TYPES:
            return tensor
    raise BufferError(
        "The tensor must be copied by way of the host, which its library does not offer. Pass one "
        "that is contiguous and aligned, in a dtype that jax_enable_x64 allows, without copy=True."
    )


def from_dlpack(external_array: Any, device: Any = None, copy: bool | None = None) -> Array:
    """An array with the contents of any object that has `__dlpack__`.

    It shares the object's memory where that is dense, so nothing may write there afterwards.

    Args:
      external_array: an array of NumPy, PyTorch or another library.
      device: where to put the result. By default, where the object lies.
      copy: True always copies. False raises where a copy would be needed.
    """
    if not hasattr(external_array, "__dlpack__"):
        raise TypeError(f"from_dlpack needs an object with __dlpack__, got {type(external_array)}.")
    gpu = _gpu_at(getattr(external_array, "__dlpack_device__", lambda: _CPU)())
    stream = gpu.handle.stream_for_imports() if gpu else 0
    tensor = _take(external_array, **({"stream": stream} if stream else {}))
    address, code, shape, strides, location = tensor.describe()
    if _gpu_at(location) is not gpu:
        raise BufferError(f"The tensor is on {location}, unlike what __dlpack_device__ says.")
    dtype = next((dtype for dtype in dtypes.ALL if _code(dtype) == code), None)
    if dtype is None:
        raise BufferError(f"The DLPack type {code}, as (code, bits, lanes), is not supported.")
    aval = ArrayType(shape, dtypes.narrowed(dtype))
    dense = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    if gpu is not None:
        steps = zip(shape, dense, strides or dense, strict=True)
        is_dense = all(extent == 1 or step == given for extent, step, given in steps)
        placement = placement_of(SingleDeviceSharding(gpu), True)
        if (
            aval.size
            and is_dense
            and address % _ALIGNMENT == 0
            and aval.dtype == dtype
            and not copy
        ):
            # Compiled code relies on true being the byte 1, and the host cannot see whether it is.
            is_cleaned = dtype == dtypes.bool_ and copy is None
            stored = aval.update(dtype=np.dtype(np.uint8)) if is_cleaned else aval
            array = tensor.alias_on(stored, gpu.handle, stream, placement)
            return ops.moved(ops.convert(array, dtype), device)
        if copy is False and aval.size:
            raise ValueError(_NEEDS_COPY)
        tensor, device = _take_to_host(external_array), device or gpu
        address, _, _, strides, _ = tensor.describe()
    view = _strided(address, dtype, shape, dense if strides is None else strides)
    if (
        view.size
        and view.flags.c_contiguous
        and view.flags.aligned
        and aval.dtype == dtype
        and not copy
        and (dtype != dtypes.bool_ or view.view(np.uint8).max() <= 1)
    ):
        return ops.moved(tensor.alias(aval), device)
    if copy is False and view.size:
        raise ValueError(_NEEDS_COPY)
    return ops.moved(native.copy_as(view, aval), device)


def _span(dtype: np.dtype, shape: list[int], steps: list[int]) -> tuple[int, int]:
    """The bytes of a strided array that lie before its first element, and all of its bytes."""
    reaches = [step * (extent - 1) for step, extent in zip(steps, shape, strict=True)]
    return -sum(min(reach, 0) for reach in reaches), sum(map(abs, reaches)) + dtype.itemsize


def _strided(address: int, dtype: np.dtype, shape: list[int], strides: list[int]) -> np.ndarray:
    if 0 in shape:
        return np.empty(shape, dtype)
    steps = [stride * dtype.itemsize for stride in strides]
    before, size = _span(dtype, shape, steps)
    memory = (ctypes.c_char * size).from_address(address - before)
    return np.ndarray(shape, dtype, memoryview(memory), before, steps)


def from_dlpack_as_numpy(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Array:
    """An array with the contents of any object that has `__dlpack__`. See `jax.dlpack`."""
    return from_dlpack(x, device, copy)
