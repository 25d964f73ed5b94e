"""NumPy's .npy and .npz files, also for the dtypes that their format has no name for.

An element of bfloat16 is two raw bytes, as in JAX's files. One of another such dtype is a record
with one field of raw bytes, whose name is "jax.numpy." and that of the dtype. NumPy reads both.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from jax._src.base.source import never_recalled
from jax._src.numpy.creation import asarray
from jax._src.types import dtypes

_STORED_AS = {
    dtype: np.dtype([(f"jax.numpy.{dtype}", f"V{dtype.itemsize}")])
    for dtype in dtypes.ALL
    if dtype.type.__module__ != "numpy"
} | {dtypes.bfloat16: np.dtype("V2")}
_LOADED_AS = {stored: dtype for dtype, stored in _STORED_AS.items()}


def _relabelled(value: Any, new_dtypes: dict[Any, Any]) -> Any:
    is_listed = isinstance(value, np.ndarray) and value.dtype in new_dtypes
    return value.view(new_dtypes[value.dtype]) if is_listed else value


def _stored(value: Any) -> Any:
    return _relabelled(np.asanyarray(value), _STORED_AS)


@never_recalled
def save(file: Any, arr: Any, allow_pickle: bool = True) -> None:
    """Writes an array to a .npy file, in a form from which `load` restores any dtype.

    Args:
        file: a path, or a file that is open in binary mode.
        arr: the array to write. It cannot be traced.
        allow_pickle: whether arrays of Python objects may be pickled.

    Examples:
        >>> import io
        >>> file = io.BytesIO()
        >>> jnp.save(file, jnp.array([1, 2], jnp.bfloat16))
        >>> jnp.load(io.BytesIO(file.getvalue()))
        Array([1, 2], dtype=bfloat16)
    """
    np.save(file, _stored(arr), allow_pickle)


@never_recalled
def savez(file: Any, *args: Any, allow_pickle: bool = True, **kwds: Any) -> None:
    """Writes several arrays to one .npz file, in a form from which `load` restores any dtype.

    Args:
        file: a path, or a file that is open in binary mode.
        *args: arrays to store under the names "arr_0", "arr_1" and so on.
        allow_pickle: whether arrays of Python objects may be pickled.
        **kwds: arrays to store under their keywords.

    Examples:
        >>> import io
        >>> file = io.BytesIO()
        >>> jnp.savez(file, weights=jnp.ones(2), bias=jnp.zeros(1))
        >>> jnp.load(io.BytesIO(file.getvalue())).files
        ['weights', 'bias']
    """
    named = {name: _stored(value) for name, value in kwds.items()}
    np.savez(file, *map(_stored, args), allow_pickle=allow_pickle, **named)


@never_recalled
def load(file: Any, *args: Any, **kwargs: Any) -> Any:
    """Reads arrays from a .npy or .npz file.

    Elements of two raw bytes are read as bfloat16.

    Args:
        file: a path, or a file that is open in binary mode.
        *args: further arguments for `numpy.load`.
        **kwargs: keyword arguments for `numpy.load`, such as `allow_pickle`.

    Returns:
        For a .npy file of numbers, a JAX array. For a .npz file, a mapping from names to NumPy
        arrays.

    Examples:
        >>> import io
        >>> file = io.BytesIO()
        >>> jnp.save(file, jnp.arange(3))
        >>> jnp.load(io.BytesIO(file.getvalue()))
        Array([0, 1, 2], dtype=int32)
    """
    loaded = _relabelled(np.load(file, *args, **kwargs), _LOADED_AS)
    if isinstance(loaded, np.lib.npyio.NpzFile):
        loaded.__class__ = _Archive  # It owns the open file, so it is not copied.
    is_numeric = isinstance(loaded, np.ndarray) and (
        loaded.dtype.kind in "biufc" or loaded.dtype in _STORED_AS
    )
    return asarray(loaded) if is_numeric else loaded


class _Archive(np.lib.npyio.NpzFile):
    def __getitem__(self, key: str) -> Any:
        return _relabelled(super().__getitem__(key), _LOADED_AS)
