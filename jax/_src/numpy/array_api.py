"""Questions about dtypes and values, and the entry points of the Array API standard."""

from __future__ import annotations

import importlib
from collections.abc import Iterable
from types import ModuleType
from typing import Any

import numpy as np

from jax._src.core.values import Array
from jax._src.devices import backends
from jax._src.types import dtypes
from jax._src.types.dtypes import DType, DTypeLike

VERSION = "2025.12"

_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}
_STANDARD_DTYPES = (
    "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64 complex64 complex128"
)


def isdtype(dtype: DTypeLike, kind: Any) -> bool:
    """Tests whether a dtype is a given one, or is of a given kind.

    Args:
        dtype: the dtype to test.
        kind: a dtype, the name of a kind, or a tuple of those. The kinds are "bool", "signed
            integer", "unsigned integer", "integral", "real floating", "complex floating" and
            "numeric".

    Returns:
        A Python bool: whether `dtype` matches `kind`, or any entry of the tuple.

    Examples:
        >>> jnp.isdtype(jnp.bfloat16, ("integral", "real floating"))
        True
    """
    if isinstance(kind, tuple):
        return True in [isdtype(dtype, each) for each in kind]
    if not isinstance(kind, str):
        return dtypes.as_dtype(dtype) == dtypes.as_dtype(kind)
    if kind not in _KINDS:
        raise ValueError(f"isdtype knows the kinds {', '.join(map(repr, _KINDS))}, got {kind!r}.")
    return dtypes.kind(dtypes.as_dtype(dtype)) in _KINDS[kind]


def issubdtype(arg1: Any = ..., arg2: Any = ..., *, a: Any = ..., b: Any = ...) -> bool:
    """Tests whether a dtype is a given one, or belongs to a category such as `jnp.floating`.

    Unlike NumPy's function, it counts bfloat16 and the other narrow floats as floating.

    Args:
        arg1: the dtype to test.
        arg2: a dtype or a category.
        a: another name for `arg1`, as in `jax.dtypes.issubdtype`.
        b: another name for `arg2`.

    Returns:
        A Python bool.

    Examples:
        >>> jnp.issubdtype(jnp.bfloat16, jnp.floating)
        True
    """
    if (arg1 is ...) == (a is ...) or (arg2 is ...) == (b is ...):
        raise TypeError("issubdtype takes two dtypes, each given once.")
    return dtypes.issubdtype(arg1 if a is ... else a, arg2 if b is ... else b)


def isscalar(element: Any) -> bool:
    """Tests whether a value is a scalar, which unlike in NumPy includes an array with no axes.

    Args:
        element: any object.

    Returns:
        A Python bool, which is known also under `jit`.

    Examples:
        >>> jnp.isscalar(jnp.array(1.0)), jnp.isscalar(jnp.array([1.0]))
        (True, False)
    """
    if hasattr(element, "__jax_array__"):
        element = element.__jax_array__()
    return element.ndim == 0 if isinstance(element, Array | np.ndarray) else np.isscalar(element)


def namespace_of(self: Array, *, api_version: str | None = None) -> ModuleType:
    """The module that implements the Array API for this array: `jax.numpy`."""
    if api_version not in (None, VERSION):
        raise ValueError(f"The Array API is available in version {VERSION}, got {api_version!r}.")
    return importlib.import_module("jax.numpy")


def module_for(self: Array, types: Iterable[type]) -> Any:
    """`jax.numpy`, if it can work on arrays of all these types."""
    is_known = all(issubclass(each, Array | np.ndarray) for each in types)
    return namespace_of(self) if is_known else NotImplemented


class NamespaceInfo:
    """What the Array API's `__array_namespace_info__()` tells of `jax.numpy`."""

    def capabilities(self) -> dict[str, Any]:
        """Shapes that depend on values do not count, since they cannot be traced."""
        return {"boolean indexing": False, "data-dependent shapes": False, "max dimensions": 64}

    def default_device(self) -> None:
        """None, which leaves a new array uncommitted."""

    def devices(self) -> tuple[Any, ...]:
        """What a `device` argument can be."""
        return (None, *backends.devices())

    def default_dtypes(self, *, device: Any = None) -> dict[str, DType]:
        """The dtypes that Python numbers and indices get."""
        kinds = {"real floating": "f", "complex floating": "c", "integral": "i", "indexing": "i"}
        return {name: dtypes.default(kind) for name, kind in kinds.items()}

    def dtypes(self, *, device: Any = None, kind: Any = None) -> dict[str, DType]:
        """The standard's dtypes that are available, by name. `kind` is as for `isdtype`."""
        return {
            name: dtype
            for name in _STANDARD_DTYPES.split()
            if dtypes.narrowed(dtype := np.dtype(name)) == dtype
            and (kind is None or isdtype(dtype, kind))
        }
