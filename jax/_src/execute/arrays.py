"""What only a concrete array can do: show its contents, and say where it is."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from _javelin import native

from jax._src.base.extension import extends
from jax._src.core.values import ArrayImpl, snapshot_of
from jax._src.execute import backends
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType


def to_numpy(array: ArrayImpl) -> np.ndarray:
    """A read-only view of the contents."""
    if isinstance(array.dtype, dtypes.ExtendedDType):
        raise TypeError(
            f"An array of dtype {array.dtype} cannot be converted to a NumPy array. Use "
            "`jax.random.key_data` to get the bits of a key."
        )
    if array.dtype is dtypes.float0:
        return np.zeros(array.shape, dtypes.float0)
    return native.view(array)


def unpickle_array(stored: np.ndarray, dtype_name: str, weak_type: bool) -> ArrayImpl:
    """Pickles refer to this function, so its place and its arguments must not change."""
    dtype = dtypes.float0 if dtype_name == "float0" else dtypes.from_name(dtype_name)
    rank = stored.ndim - len(dtypes.describe(dtype).storage_shape)
    return native.copy_as(stored, ArrayType(stored.shape[:rank], dtype, weak_type))


def _as_scalar(array: ArrayImpl) -> np.ndarray:
    if array.shape:
        raise TypeError(
            f"Only scalar arrays can be converted to Python scalars; got shape {array.shape}."
        )
    return to_numpy(array)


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
        return format(to_numpy(self)[()], spec) if spec else str(self)

    def __str__(self: Any) -> str:
        is_plain = not (self.is_deleted() or isinstance(self.dtype, dtypes.ExtendedDType))
        return str(to_numpy(self)) if is_plain else repr(self)

    def __repr__(self: Any) -> str:
        if self.is_deleted():
            return f"Array(<deleted>, shape={self.shape}, dtype={self.dtype})"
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
        return snapshot_of(self)

    def __deepcopy__(self: Any, memo: Any) -> ArrayImpl:
        return snapshot_of(self)

    @property
    def sharding(self: Any) -> backends.SingleDeviceSharding:
        """How the array is laid out over devices."""
        return self._placement or backends.SingleDeviceSharding(backends.devices()[0])

    @property
    def committed(self: Any) -> bool:
        """Whether the array, or one that it was computed from, was put on its device by name."""
        return self._placement is not None

    @property
    def device(self: Any) -> backends.Device:
        """The device that holds the array."""
        return self.sharding.device

    def devices(self: Any) -> set[backends.Device]:
        """The devices that hold parts of the array."""
        return self.sharding.device_set
