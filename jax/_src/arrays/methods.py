"""What only a concrete array can do: show its contents, and say where it is."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from _javelin import native

from jax._src import ops
from jax._src.arrays import dlpack
from jax._src.base.extension import extends
from jax._src.core import transfers
from jax._src.core.values import Array, ArrayImpl
from jax._src.devices import backends, shards
from jax._src.devices.placements import sharding_of
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.shardings import Format, Layout, Sharding


def to_numpy(array: ArrayImpl) -> np.ndarray:
    """A read-only view of the contents."""
    if isinstance(array.dtype, dtypes.ExtendedDType):
        raise TypeError(
            f"NumPy has no dtype for {array.dtype}, so it cannot take this array. Use "
            "`jax.random.key_data` to get the bits of a key."
        )
    if array.dtype is dtypes.float0:
        return np.zeros(array.shape, dtypes.float0)
    if array._placement is not None and transfers.is_guarded("device_to_host"):
        sharding = array._placement.sharding
        if array.platform() != "cpu" or not sharding.is_fully_replicated:
            transfers.report("device_to_host", f"{array.aval} from {sharding}")
    return native.view(array)


def unpickle_array(stored: np.ndarray, dtype_name: str, weak_type: bool) -> ArrayImpl:
    """Pickles refer to this function, so its name and its arguments must not change."""
    dtype = dtypes.float0 if dtype_name == "float0" else dtypes.from_name(dtype_name)
    rank = stored.ndim - len(dtypes.describe(dtype).storage_shape)
    return native.copy_as(stored, ArrayType(stored.shape[:rank], dtype, weak_type))


unpickle_array.__module__ = "jax._src.execute.arrays"  # As format 1 has it. See base/moved.py.


def _as_scalar(array: ArrayImpl) -> np.ndarray:
    if array.shape:
        raise TypeError(
            f"Only scalar arrays can be converted to Python scalars; got shape {array.shape}."
        )
    return to_numpy(array)


def _shows_numbers(array: ArrayImpl) -> bool:
    if array.is_deleted() or isinstance(array.dtype, dtypes.ExtendedDType):
        return False
    return array.is_fully_addressable or array.is_fully_replicated


@extends(ArrayImpl)
class _ConcreteMethods:
    def __array__(self: Any, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(to_numpy(self), dtype, copy=copy)

    def __bool__(self: Any) -> bool:
        if self.size != 1:
            count = "an empty array" if self.size == 0 else "an array with more than one element"
            raise ValueError(f"The truth value of {count} is ambiguous. Use a.any() or a.all().")
        return bool(to_numpy(self))

    def __int__(self: Any) -> int:
        return int(_as_scalar(self))

    def __float__(self: Any) -> float:
        return float(_as_scalar(self))

    def __complex__(self: Any) -> complex:
        return complex(_as_scalar(self))

    def __index__(self: Any) -> int:
        if self.shape or not dtypes.is_integer(self.dtype):
            raise TypeError(
                f"Only integer scalar arrays can be an index, got {self.aval.str_short()}."
            )
        return operator.index(to_numpy(self).item())

    def item(self: Any, *index: Any) -> Any:
        """One element, as a Python number."""
        return to_numpy(self).item(*index)

    def tolist(self: Any) -> Any:
        """The elements, as nested lists of Python numbers."""
        return to_numpy(self).tolist()

    def tobytes(self: Any, order: Any = "C") -> bytes:
        """The bytes of the elements."""
        return to_numpy(self).tobytes(order)

    def __format__(self: Any, spec: str) -> str:
        if not spec and (self.shape or not _shows_numbers(self)):
            return str(self)
        value = to_numpy(self)[()]
        # NumPy formats a scalar as the Python number of its value. Not all of our dtypes do.
        return format(value if self.shape else value.item(), spec)

    def __str__(self: Any) -> str:
        return str(to_numpy(self)) if _shows_numbers(self) else repr(self)

    def __repr__(self: Any) -> str:
        if self.is_deleted():
            return f"Array(<deleted>, shape={self.shape}, dtype={self.dtype})"
        if not (self.is_fully_addressable or self.is_fully_replicated):
            return f"Array(shape={self.shape}, dtype={self.dtype})"
        if isinstance(self.dtype, dtypes.ExtendedDType):
            return f"Array({self.shape}, dtype={self.dtype}) overlaying:\n{native.view(self)}"
        options = np.get_printoptions()
        ending = f"dtype={self.dtype}{', weak_type=True' * self.weak_type})"
        if self.size == 0:
            return f"Array([], shape={self.shape}, {ending}"
        text = "Array(" + np.array2string(
            to_numpy(self), separator=", ", prefix="Array(", suffix=","
        )
        fits = len(text.rpartition("\n")[2]) + len(ending) + 2 <= options["linewidth"]
        return text + (", " if fits else ",      ") + ending

    def __reduce__(self: Any) -> tuple[Any, ...]:
        name = "float0" if self.dtype is dtypes.float0 else self.dtype.name
        return unpickle_array, (native.view(self), name, self.weak_type)

    def __copy__(self: Any) -> ArrayImpl:
        return shards.duplicate(self)

    def __deepcopy__(self: Any, memo: Any) -> ArrayImpl:
        return shards.duplicate(self)

    def _exported_view(self: Any) -> np.ndarray:
        """What the buffer protocol shows."""
        if self._placement is not None and not self._placement.on_host:
            raise BufferError("Only an array on one CPU device has a buffer.")
        if not isinstance(self.dtype, np.dtype) or self.dtype.isbuiltin != 1:
            raise BufferError(f"The buffer protocol has no format for {self.dtype}.")
        return native.view(self)

    def __dlpack__(
        self: Any,
        *,
        stream: Any = None,
        max_version: Any = None,
        dl_device: Any = None,
        copy: bool | None = None,
    ) -> Any:
        return dlpack.to_capsule(self, max_version, dl_device, copy)

    def __dlpack_device__(self: Any) -> tuple[int, int]:
        return dlpack.device_of(self)

    @property
    def __cuda_array_interface__(self: Any) -> dict[str, Any]:
        return dlpack.cuda_array_interface(self)

    def unsafe_buffer_pointer(self: Any) -> int:
        """The address of the contents, in the memory of the array's device."""
        return dlpack.address_of(self)

    def copy_to_host_async(self: Any) -> None:
        """Starts to fetch the contents from an accelerator, so that reading them waits less."""
        native.start_download(self)

    def platform(self: Any) -> str:
        """That of the array's devices."""
        return self.sharding._device_assignment[0].platform

    def on_device_size_in_bytes(self: Any) -> int:
        """The bytes in all of the array's shards."""
        shard = shards.shard_type(self.aval, self.sharding).physical()
        return shard.size * shard.dtype.itemsize * self.sharding.num_devices

    @property
    def sharding(self: Any) -> Sharding:
        """How the array is laid out over devices."""
        return sharding_of(self._placement)

    @property
    def format(self: Any) -> Format:
        """The array's sharding, with the order of its axes in memory."""
        return Format(Layout(tuple(range(self.ndim))), self.sharding)

    @property
    def committed(self: Any) -> bool:
        """Whether the array, or one that it was computed from, was put on its device by name."""
        return self._placement is not None and self._placement.committed

    @property
    def device(self: Any) -> Any:
        """The device that holds the array, or its sharding if there are several."""
        sharding = self.sharding
        return sharding._device_assignment[0] if sharding.num_devices == 1 else sharding

    def devices(self: Any) -> set[backends.Device]:
        """The devices that hold parts of the array."""
        return self.sharding.device_set

    @property
    def is_fully_addressable(self: Any) -> bool:
        """Whether all of its devices belong to this process."""
        return self._placement is None or self.sharding.is_fully_addressable

    @property
    def is_fully_replicated(self: Any) -> bool:
        """Whether each of its devices holds the whole array."""
        return self._placement is None or self.sharding.is_fully_replicated

    @property
    def global_shards(self: Any) -> list[shards.Shard]:
        """The part on each device. Those of other processes have no data."""
        return shards.shards_of(self)

    @property
    def addressable_shards(self: Any) -> list[shards.Shard]:
        """The part on each of this process's devices."""
        return [shard for shard in shards.shards_of(self) if shard.data is not None]

    def addressable_data(self: Any, index: int) -> ArrayImpl:
        """The data of one of the `addressable_shards`."""
        return shards.local_parts(self)[index]


@extends(Array)
class _PlacementMethods:
    def to_device(self: Any, device: Any, *, stream: Any = None) -> Array:
        """The array, committed to a device or a sharding."""
        if stream is not None:
            raise NotImplementedError("to_device does not support the stream argument.")
        return ops.moved(self, device)
