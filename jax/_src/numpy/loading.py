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
    """A vector of `count` elements, by default all, copied from the bytes after `offset`."""
    return asarray(np.frombuffer(buffer, dtype, count, offset))


def fromstring(string: str, dtype: DTypeLike = float, count: int = -1, *, sep: str) -> Array:
    """A vector of the numbers that `sep` separates in a text."""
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
    """A vector of the raw bytes in a file, or with `sep` of the numbers in its text."""
    _refuse_tracing("fromfile")
    return asarray(np.fromfile(file, dtype, count, sep, offset=offset))


def fromiter(iter: Iterable[Any], dtype: DTypeLike, count: int = -1) -> Array:
    """A vector of the first `count` numbers of an iterable, by default all."""
    _refuse_tracing("fromiter")
    return asarray(np.fromiter(iter, dtype, count))
