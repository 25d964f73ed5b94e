"""Which dtype a mix of dtypes is promoted to: the least upper bound in a lattice.

Python's `int`, `float` and `complex` stand in the lattice for weakly typed values, which adopt the
width of whatever they meet.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from jax._src.base.errors import TypePromotionError
from jax._src.options import config
from jax._src.types import dtypes
from jax._src.types.dimensions import SymbolicDim
from jax._src.types.dtypes import DType

_WEAK_NODES = {"i": "int", "u": "int", "f": "float", "c": "complex"}


def _narrow(kinds: str, bits: int) -> str:
    """The dtypes that lie directly above a weak type."""
    return " ".join(
        str(d) for d in dtypes.ALL if dtypes.kind(d) in kinds and dtypes.bits(d) <= bits
    )


_STANDARD = {
    "bool": "int",
    "int": _narrow("iu", 8),
    "uint8": "uint16 int16",
    "uint16": "uint32 int32",
    "uint32": "uint64 int64",
    "uint64": "float",
    "int8": "int16",
    "int16": "int32",
    "int32": "int64",
    "int64": "float",
    "float": f"{_narrow('f', 16)} complex",
    "bfloat16": "float32",
    "float16": "float32",
    "float32": "float64 complex64",
    "float64": "complex128",
    "complex": _narrow("c", 64),
    "complex64": "complex128",
}
_STRICT = {
    node: " ".join([wider, *(str(d) for d in dtypes.ALL if dtypes.kind(d) in kinds)])
    for node, wider, kinds in [
        ("int", "float", "iu"),
        ("float", "complex", "f"),
        ("complex", "", "c"),
    ]
}


class ElementType(NamedTuple):
    dtype: DType
    weak_type: bool


@functools.cache
def _upper_bounds(node: str, strict: bool) -> frozenset[str]:
    wider = (_STRICT if strict else _STANDARD).get(node, "").split()
    return frozenset([node]).union(*(_upper_bounds(other, strict) for other in wider))


@functools.cache
def _join(operands: frozenset[tuple[DType, bool]], context: config.Context) -> ElementType:
    distinct = {dtype for dtype, _ in operands}
    all_weak = all(weak for _, weak in operands)
    stays_wide = any(not weak and dtypes.is_kept_on_request(dtype) for dtype, weak in operands)
    narrowed = dtypes.kept if stays_wide else dtypes.narrowed
    if len(distinct) == 1:
        return ElementType(narrowed(distinct.pop()), all_weak)
    if any(dtypes.kind(dtype) in "0X" for dtype in distinct):
        raise TypeError(
            f"The dtypes {', '.join(sorted(map(str, distinct)))} cannot be combined. Keys and "
            "float0 arrays take no part in arithmetic."
        )
    strict = context.numpy_dtype_promotion == "strict"
    # Among themselves, weak values keep their widths.
    nodes = {
        _WEAK_NODES.get(dtypes.kind(dtype), "bool")
        if weak and (strict or not all_weak)
        else str(dtype)
        for dtype, weak in operands
    }
    bounds = frozenset.intersection(*(_upper_bounds(node, strict) for node in nodes))
    least = next((node for node in bounds if bounds <= _upper_bounds(node, strict)), None)
    if least is None:
        reason = " under jax_numpy_dtype_promotion=strict" if strict else ""
        raise TypePromotionError(
            f"Input dtypes {tuple(sorted(nodes))} have no available implicit dtype promotion "
            f"path{reason}. Cast the inputs with `x.astype(...)`."
        )
    if least in _WEAK_NODES.values():
        return ElementType(dtypes.default(least[0]), True)
    return ElementType(narrowed(dtypes.from_name(least)), all_weak)


def join(operands: Iterable[tuple[DType, bool]]) -> ElementType:
    """The common dtype and weakness of some pairs (dtype, is weak)."""
    return _join(frozenset(operands), config.current().cache_key)


def element_type(value: Any) -> ElementType:
    """The dtype and weakness of an array, a scalar or a dtype, without converting it."""
    if aval := getattr(value, "aval", None):
        return ElementType(aval.dtype, aval.weak_type)
    if type(value) is SymbolicDim:
        value = int
    python_type = value if isinstance(value, type) else type(value)
    if kind := dtypes.PYTHON_KINDS.get(python_type):
        return ElementType(dtypes.default(kind), kind != "b")
    if isinstance(value, int | float | complex) and not isinstance(value, np.generic):
        return element_type(next(x for x in dtypes.PYTHON_KINDS if isinstance(value, x)))
    if isinstance(value, np.ndarray | np.generic):
        return ElementType(dtypes.narrowed(dtypes.as_dtype(value.dtype)), False)
    if not isinstance(value, type):
        value = getattr(value, "dtype", value)
    return ElementType(dtypes.kept(dtypes.as_dtype(value)), False)


def _named_type(value: Any) -> ElementType:
    """Where a dtype is expected, None is the default float, as in NumPy."""
    return element_type(dtypes.default("f") if value is None else value)


def result_type(*args: Any, return_weak_type_flag: bool = False) -> Any:
    """The dtype that an operation on these arrays, scalars or dtypes promotes to.

    With `return_weak_type_flag`, the result is a pair of it and whether it is weak.

    >>> jnp.result_type(jnp.int8, 1.0)
    dtype('float32')
    """
    if not args:
        raise ValueError("result_type needs at least one array or dtype.")
    dtype, weak_type = join(map(_named_type, args))
    dtype = dtypes.default(dtypes.kind(dtype)) if weak_type else dtype
    return (dtype, weak_type) if return_weak_type_flag else dtype


def promote_types(a: Any, b: Any) -> DType:
    """The dtype that `a` and `b` are promoted to, before any narrowing to 32 bits.

    Without x64, a signed integer and uint32 meet in int32, as their arrays do.
    """
    with config.enable_x64(True):
        pair = [_named_type(a), _named_type(b)]
        dtype = join(pair).dtype
    is_widened = dtype == dtypes.int64 and all(dtypes.bits(given) < 64 for given, _ in pair)
    return dtypes.canonicalize_dtype(dtype) if is_widened else dtype
