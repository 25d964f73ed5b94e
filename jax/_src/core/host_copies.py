"""One copy of a NumPy array for all its uses under transformations.

The user may write to the array between two uses, so an earlier copy serves again only if it still
has the same contents. Comparing takes about as long as copying, but no memory.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from _javelin import native
from _javelin.native import ArrayImpl

from jax._src.options import config

_ELEMENTS_COMPARED_AT_ONCE = 1 << 15
# Data that is read in batches has a view for each, and those never come again.
_MOST_VIEWS = 4096

Convert = Callable[..., Any]
_Copies = dict[Hashable, native.WeakStorage]
# By the id of the array that owns the memory. Neither it nor its copies are kept alive.
_copies: dict[int, tuple[weakref.ref[np.ndarray], _Copies]] = {}


def copied_once(value: Any, convert: Convert, *options: Hashable) -> Any:
    """`convert(value, *options)`, which must work element by element, or an earlier result."""
    trace = native.current_trace()
    is_array = type(value) in (np.ndarray, np.memmap) and value.ndim > 0 and value.size > 0
    if trace.parent is trace or not is_array:
        return convert(value, *options)
    copies = _copies_of(value)
    address = value.__array_interface__["data"][0]
    key = (address, value.shape, value.strides, value.dtype, convert, options, config.current())
    earlier = known.array() if (known := copies.get(key)) else None
    if earlier is not None and _is_current(earlier, value, lambda part: convert(part, *options)):
        return earlier
    if len(copies) >= _MOST_VIEWS:
        copies.clear()
    copy = convert(value, *options)
    copies[key] = native.WeakStorage(copy)
    return copy


def _copies_of(array: np.ndarray) -> _Copies:
    while isinstance(array.base, np.ndarray):
        array = array.base
    key, forget = id(array), _copies.pop
    if key not in _copies:
        _copies[key] = weakref.ref(array, lambda _: forget(key, None)), {}
    return _copies[key][1]


def _is_current(copy: ArrayImpl, value: np.ndarray, convert: Convert) -> bool:
    """Bytes are compared, since NaN equals nothing and the two zeros equal each other."""
    copied, start = native.view(copy).reshape(-1), 0
    flags: Any = ["external_loop", "buffered"]
    part: Any
    for part in np.nditer(value, flags, order="C", buffersize=_ELEMENTS_COMPARED_AT_ONCE):
        if native.view(convert(part)).tobytes() != copied[start : start + part.size].tobytes():
            return False
        start += part.size
    return True
