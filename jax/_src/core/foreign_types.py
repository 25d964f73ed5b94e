"""Types of other packages that are registered as standing for arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType


def _type_of_numpy(x: Any) -> ArrayType:
    return ArrayType(x.shape, dtypes.canonicalize_dtype(x.dtype))


pytype_aval_mappings: dict[type, Callable[[Any], Any]] = {np.ndarray: _type_of_numpy}
"""For a class, the function that gives the type of an instance. It is then taken for an array."""

canonicalize_dtype_handlers: dict[type, Callable[[Any], Any]] = {np.ndarray: np.asarray}
"""For such a class, the function that gives an instance's array. By default, NumPy converts it."""


def _entry(table: dict[type, Any], value: Any) -> Any:
    return next((table[c] for c in type(value).__mro__ if c in table and c is not np.ndarray), None)


def is_registered(value: Any) -> bool:
    return len(pytype_aval_mappings) > 1 and _entry(pytype_aval_mappings, value) is not None


def registered_type(value: Any) -> Any:
    """None if the class is not registered."""
    rule = _entry(pytype_aval_mappings, value)
    return rule and rule(value)


def registered_contents(value: Any) -> Any:
    """What to make an array of, in the place of an instance of a registered class."""
    handler = _entry(canonicalize_dtype_handlers, value)
    if handler is None and not hasattr(value, "__array__"):
        raise TypeError(
            f"{type(value).__name__} has an entry in pytype_aval_mappings, but no way to its "
            "elements. Give it `__array__`, or an entry in `xla.canonicalize_dtype_handlers`."
        )
    contents = (handler or np.asarray)(value)
    if type(contents) is type(value):
        raise TypeError(f"The handler of {type(value).__name__} must convert it to an array.")
    return contents
