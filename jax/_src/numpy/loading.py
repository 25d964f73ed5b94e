"""Arrays from bytes, text, raw files and iterators, as NumPy reads them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from jax._src.base.source import never_recalled
from jax._src.core.trace import is_eager
from jax._src.core.values import Array
from jax._src.numpy.creation import asarray
from jax._src.types.dtypes import DTypeLike


def frombuffer(buffer: Any, dtype: DTypeLike = float, count: int = -1, offset: int = 0) -> Array:
    """Makes a vector from a copy of the raw bytes in a buffer.

    Args:
        buffer: an object such as `bytes` or a `memoryview`.
        dtype: how the bytes are read. The default is float64, which is then narrowed unless
            `jax_enable_x64` is set.
        count: the number of elements to read, or -1 for all.
        offset: the number of bytes to skip first.

    Returns:
        A vector of the elements.

    Examples:
        >>> jnp.frombuffer(b"abc", jnp.uint8)
        Array([97, 98, 99], dtype=uint8)
    """
    return asarray(np.frombuffer(buffer, dtype, count, offset))


def fromstring(string: str, dtype: DTypeLike = float, count: int = -1, *, sep: str) -> Array:
    """Parses a vector from a text of numbers that `sep` separates, by default all of them."""
    return asarray(np.fromstring(string, dtype, count, sep=sep))


def _refuse_tracing(function: str) -> None:
    if not is_eager():
        raise NotImplementedError(
            f"{function} consumes its input, which a transformed function would do only while it "
            "is traced. Call it outside, and pass the array in."
        )


@never_recalled
def fromfile(
    file: Any, dtype: DTypeLike = float, count: int = -1, sep: str = "", offset: int = 0
) -> Array:
    """Reads a vector from the raw bytes of a file, or with `sep` from the numbers in its text.

    It consumes its input, so it cannot be called under a transformation such as `jit`.
    """
    _refuse_tracing("fromfile")
    return asarray(np.fromfile(file, dtype, count, sep, offset=offset))


def fromiter(iter: Iterable[Any], dtype: DTypeLike, count: int = -1) -> Array:
    """Makes a vector from the first `count` numbers of an iterable, by default all.

    It consumes its input, so it cannot be called under a transformation such as `jit`.
    """
    _refuse_tracing("fromiter")
    return asarray(np.fromiter(iter, dtype, count))
