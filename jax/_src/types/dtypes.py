"""The dtypes that arrays can have, and how they are stored."""

from __future__ import annotations

import functools
import types
from typing import Any, NamedTuple, TypeAlias

import ml_dtypes
import numpy as np
from _javelin import native

from jax._src.base import source
from jax._src.options import config

DType: TypeAlias = Any
"""A `np.dtype` or an `ExtendedDType`."""
DTypeLike: TypeAlias = Any


class extended(np.generic):  # noqa: N801
    """The abstract scalar type of dtypes that NumPy lacks."""


class prng_key(extended):  # noqa: N801
    """The scalar type of random keys."""


class ExtendedDType:
    """A dtype whose element is stored as an array of an ordinary dtype."""

    kind = "X"

    tangent: DType = None
    """The dtype of its tangents, if it has any."""

    def __init__(
        self, name: str, scalar_type: type, storage: np.dtype[Any], storage_shape: tuple[int, ...]
    ) -> None:
        self.name, self.type = name, scalar_type
        self.storage, self.storage_shape = storage, storage_shape
        self.itemsize = storage.itemsize * int(np.prod(storage_shape))
        _extended_dtypes.setdefault(name, self)

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return from_name, (self.name,)


_extended_dtypes: dict[str, ExtendedDType] = {}

bool_ = np.dtype(np.bool_)
int32, int64 = np.dtype(np.int32), np.dtype(np.int64)
uint32, uint64 = np.dtype(np.uint32), np.dtype(np.uint64)
bfloat16, float16 = np.dtype(ml_dtypes.bfloat16), np.dtype(np.float16)
float32, float64 = np.dtype(np.float32), np.dtype(np.float64)
complex64, complex128 = np.dtype(np.complex64), np.dtype(np.complex128)
bcomplex32, complex32 = np.dtype(ml_dtypes.bcomplex32), np.dtype(ml_dtypes.complex32)

token = ExtendedDType("token", extended, uint32, (1,))

float0 = np.dtype([("float0", np.void, 0)])
"""The dtype of the tangent of an integer or a boolean. Its only value is zero."""


# ml_dtypes has this one only from release 0.7 on.
_OWN_FLOAT8 = vars(native)["float8_e5m3fnu"]
np.sctypeDict.setdefault("float8_e5m3fnu", _OWN_FLOAT8)


class _Facts(NamedTuple):
    kind: str
    bits: int
    pjrt_code: int | None  # In the enumeration PJRT_Buffer_Type. See `carrier` for None.


_FACTS: dict[DType, _Facts] = {
    np.dtype(getattr(ml_dtypes, name, name)): _Facts(*facts)
    for name, facts in {
        "bool": ("b", 8, 1),
        "int1": ("i", 1, None),
        "int2": ("i", 2, None),
        "int4": ("i", 4, None),
        "int8": ("i", 8, 2),
        "int16": ("i", 16, 3),
        "int32": ("i", 32, 4),
        "int64": ("i", 64, 5),
        "uint1": ("u", 1, None),
        "uint2": ("u", 2, None),
        "uint4": ("u", 4, None),
        "uint8": ("u", 8, 6),
        "uint16": ("u", 16, 7),
        "uint32": ("u", 32, 8),
        "uint64": ("u", 64, 9),
        "float4_e2m1fn": ("f", 4, None),
        "float6_e2m3fn": ("f", 6, None),
        "float6_e3m2fn": ("f", 6, None),
        "float8_e3m4": ("f", 8, 27),
        "float8_e4m3": ("f", 8, 26),
        "float8_e4m3b11fnuz": ("f", 8, 18),
        "float8_e4m3fn": ("f", 8, 17),
        "float8_e4m3fnuz": ("f", 8, 20),
        "float8_e5m2": ("f", 8, 16),
        "float8_e5m2fnuz": ("f", 8, 19),
        "float8_e5m3fnu": ("f", 8, None),
        "float8_e8m0fnu": ("f", 8, 28),
        "bfloat16": ("f", 16, 13),
        "float16": ("f", 16, 10),
        "float32": ("f", 32, 11),
        "float64": ("f", 64, 12),
        "bcomplex32": ("c", 32, None),
        "complex32": ("c", 32, None),
        "complex64": ("c", 64, 14),
        "complex128": ("c", 128, 15),
    }.items()
}
ALL = tuple(_FACTS)
_KINDS = {dtype: facts.kind for dtype, facts in _FACTS.items()} | {float0: "0"}
_NARROWED: dict[DType, DType] = {
    int64: int32,
    uint64: uint32,
    float64: float32,
    complex128: complex64,
}
_WIDEST = {"b": bool_, "i": int64, "u": uint64, "f": float64, "c": complex128}
PYTHON_KINDS: dict[Any, str] = {bool: "b", int: "i", float: "f", complex: "c"}
_ABSTRACT_KINDS: dict[Any, str] = {
    np.generic: "biufc0X",
    np.number: "iufc",
    np.integer: "iu",
    np.signedinteger: "i",
    np.unsignedinteger: "u",
    np.inexact: "fc",
    np.floating: "f",
    np.complexfloating: "c",
}


def kind(dtype: DType) -> str:
    """NumPy's letter b, i, u, f or c, also for bfloat16 and its kin. float0 is 0, extended X."""
    return _KINDS.get(dtype, "X")


def bits(dtype: DType) -> int:
    return _FACTS[dtype].bits


def itemsize_bits(dtype: DTypeLike) -> int:
    """The number of bits in one element. NumPy gives each a byte at least."""
    dtype = as_dtype(dtype)
    return bits(dtype) if dtype in _FACTS else 8 * dtype.itemsize


def carrier(dtype: DType) -> DType:
    """What compiled programs hold `dtype` as: itself, or its bits as an integer.

    XLA lacks the half-precision complex types and some of fp8. It has some types narrower than a
    byte, but its CPU client fails at random as it packs them.
    """
    return dtype if _FACTS[dtype].pjrt_code else of_kind("u", 8 * dtype.itemsize)


def scalar_type_of(x: Any) -> type:
    """Which of Python's `bool`, `int`, `float` and `complex` suits an array, scalar or dtype."""
    if type(x) in PYTHON_KINDS:
        return type(x)
    dtype = as_dtype(x if isinstance(x, type) else getattr(x, "dtype", x))
    if dtype not in _FACTS:
        raise TypeError(f"No Python scalar has the dtype {dtype}.")
    return {"b": bool, "i": int, "u": int, "f": float, "c": complex}[kind(dtype)]


def is_inexact(dtype: DType) -> bool:
    return _KINDS.get(dtype, "X") in "fc"


def is_integer(dtype: DType) -> bool:
    return kind(dtype) in "iu"


def from_name(name: str) -> DType:
    """The inverse of `str(dtype)`. Pickles refer to this function."""
    return _extended_dtypes.get(name) or np.dtype(getattr(ml_dtypes, name, name))


def as_dtype(dtype: DTypeLike) -> DType:
    """The dtype that a name, a scalar type or a dtype stands for, before any narrowing."""
    if isinstance(dtype, ExtendedDType):
        return dtype
    if dtype is None:
        raise TypeError("Expected a dtype, got None.")
    result = np.dtype(dtype)
    if result not in _KINDS:
        result = result.newbyteorder("=")
        if result not in _KINDS:
            raise TypeError(
                f"Dtype {result} is not a valid JAX array type. Only booleans and numbers are."
            )
    return result


def canonicalize_dtype(dtype: DTypeLike, allow_extended_dtype: bool = False) -> DType:
    """The dtype that arrays get for `dtype`: 32 bits in place of 64 unless x64 is enabled."""
    result = as_dtype(float if dtype is None else dtype)
    if isinstance(result, ExtendedDType) and not allow_extended_dtype:
        raise ValueError(f"canonicalize_dtype got the extended dtype {result}.")
    return narrowed(result)


def narrowed(dtype: DType) -> DType:
    return dtype if config.current().enable_x64 else _NARROWED.get(dtype, dtype)


def kept(dtype: DType) -> DType:
    """Like `narrowed`, for a dtype that the user has named, or that an array has already."""
    return dtype if is_kept_on_request(dtype) else narrowed(dtype)


def is_kept_on_request(dtype: DType) -> bool:
    """Whether it has 64 bits, which only `jax_explicit_x64_dtypes` allows at the moment."""
    if dtype not in _NARROWED:
        return False
    context = config.current()
    return context.explicit_x64_dtypes == "allow" and not context.enable_x64


def named(dtype: DTypeLike, function: str = "an operation") -> DType:
    """Like `as_dtype` for a user's `dtype=`, as far as `jax_explicit_x64_dtypes` allows it."""
    wanted = as_dtype(float if dtype is None else dtype)
    mode = config.current().explicit_x64_dtypes
    if mode == "warn" or narrowed(wanted) is wanted:
        return wanted
    if dtype is None or _is_python_type(dtype):
        return narrowed(wanted) if mode == "allow" else wanted
    if mode == "error":
        raise ValueError(f"{_unavailable(wanted, function)}. {_X64_CURE}")
    return wanted


def requested(dtype: DTypeLike, function: str) -> DType:
    """The dtype for a user's `dtype=` argument, with a warning if it has to be narrowed."""
    wanted = as_dtype(dtype)
    if narrowed(wanted) is wanted:
        return wanted
    result = kept(named(dtype, function))
    if result is not wanted and not _is_python_type(dtype):
        source.warn(
            f"{_unavailable(wanted, function)}, and will be truncated to dtype {result}. "
            + _X64_CURE
        )
    return result


_X64_CURE = "Set jax_enable_x64 to allow 64-bit dtypes."


def _unavailable(dtype: DType, function: str) -> str:
    return f"Explicitly requested dtype {dtype} in {function} is not available"


def _is_python_type(dtype: DTypeLike) -> bool:
    return isinstance(dtype, type) and dtype in PYTHON_KINDS


def default(dtype_kind: str) -> DType:
    """The dtype that Python scalars of this kind get."""
    return narrowed(_WIDEST[dtype_kind])


def of_kind(dtype_kind: str, width: int) -> DType:
    return next(d for d, f in reversed(_FACTS.items()) if (f.kind, f.bits) == (dtype_kind, width))


def to_inexact(dtype: DType) -> DType:
    """The dtype in which functions such as `sin` compute on `dtype`."""
    if kind(dtype) not in "biu":
        return dtype
    return float64 if bits(dtype) == 64 else float32


PARTS = {bcomplex32: bfloat16, complex32: float16, complex64: float32, complex128: float64}
"""The dtype of the real and imaginary parts of each complex dtype."""


def to_real(dtype: DType) -> DType:
    return PARTS.get(dtype, dtype)


def is_native(dtype: DType) -> bool:
    """Whether NumPy has all its loops for it."""
    return isinstance(dtype, np.dtype) and dtype.isbuiltin == 1 and working(dtype) is dtype


def accumulator(dtype: DType) -> DType:
    """The dtype in which sums of `dtype` are formed: float32 for narrower floats."""
    return working(dtype) if is_inexact(dtype) else dtype


_WORKING = {
    dtype: of_kind(facts.kind, least)
    for dtype, facts in _FACTS.items()
    if facts.bits < (least := {"f": 32, "c": 64}.get(facts.kind, 8))
}


def working(dtype: DType) -> DType:
    """A dtype that holds `dtype` exactly, and in which both engines have every operation."""
    return _WORKING.get(dtype, dtype)


def tangent_dtype(dtype: DType) -> DType:
    if isinstance(dtype, ExtendedDType) and dtype.tangent is not None:
        return dtype.tangent
    return dtype if is_inexact(dtype) else float0


def has_tangents(dtype: DType) -> bool:
    return kind(dtype) in "fc" or tangent_dtype(dtype) is not float0


def primal_tangent_dtype(
    primal_dtype: DTypeLike, tangent_dtype: DTypeLike, name: str | None = None
) -> ExtendedDType:
    """A dtype that is stored as `primal_dtype`, and whose tangents have `tangent_dtype`.

    So a quantized array can have a gradient, through a `custom_vjp`. Its arrays can be moved
    around, and converted from and to `primal_dtype`, but not computed with.
    """
    primal, tangent = as_dtype(primal_dtype), as_dtype(tangent_dtype)
    if kind(primal) not in "biufc" or not is_inexact(tangent):
        raise TypeError(
            f"primal_tangent_dtype needs a dtype of numbers, and a floating one for its tangents, "
            f"got {primal} and {tangent}."
        )
    return _with_tangents(primal, tangent, name or f"PrimalTangentDType{{{primal}/{tangent}}}")


@functools.cache
def _with_tangents(primal: DType, tangent: DType, name: str) -> ExtendedDType:
    dtype = ExtendedDType(name, extended, _SINGLETONS[primal], (1,))
    dtype.tangent = _SINGLETONS[tangent]
    return dtype


def lowest(dtype: DType) -> Any:
    """The identity of `max`."""
    if kind(dtype) in "iu":
        return int(iinfo(dtype).min)
    if kind(dtype) == "c":
        return complex(-np.inf, -np.inf)
    if dtype == bool_:
        return False
    return -np.inf if has_infinity(dtype) else float(finfo(dtype).min)


def highest(dtype: DType) -> Any:
    """The identity of `min`."""
    if kind(dtype) in "iu":
        return int(iinfo(dtype).max)
    if dtype == bool_:
        return True
    if kind(dtype) == "c":
        return complex(np.inf, np.inf)
    return np.inf if has_infinity(dtype) else float(finfo(dtype).max)


def has_infinity(dtype: DType) -> bool:
    return dtype not in _FINITE


_FINITE = frozenset(dtype for dtype in ALL if "fn" in dtype.name)


def issubdtype(a: DTypeLike, b: DTypeLike) -> bool:
    """Like `np.issubdtype`, and also right for bfloat16, the other narrow dtypes and keys."""
    if isinstance(a, ExtendedDType):
        return a is b or (isinstance(b, type) and issubclass(a.type, b))
    if isinstance(b, ExtendedDType):
        return False
    if any(isinstance(x, type) and issubclass(x, extended) for x in (a, b)):
        return isinstance(a, type) and isinstance(b, type) and issubclass(a, b)
    is_abstract = isinstance(a, type) and a in _ABSTRACT_KINDS
    if not is_abstract and isinstance(b, type) and b in _ABSTRACT_KINDS and np.dtype(a) in _KINDS:
        return kind(np.dtype(a)) in _ABSTRACT_KINDS[b]
    return bool(np.issubdtype(a, b))


def finfo(dtype: DTypeLike) -> Any:
    """The limits of a floating dtype, or of the parts of a complex one, as `np.finfo` has them."""
    if not isinstance(dtype, type | str):
        dtype = getattr(dtype, "dtype", type(dtype) if isinstance(dtype, float) else dtype)
    if np.dtype(dtype).type is not _OWN_FLOAT8:
        return ml_dtypes.finfo(np.dtype(dtype))
    values = {"eps": 2**-3, "epsneg": 2**-4, "max": 1.75 * 2**16, "min": 0, "resolution": 0.1}
    values |= {"tiny": 2**-14, "smallest_normal": 2**-14, "smallest_subnormal": 2**-17}
    counts = {"bits": 8, "nexp": 5, "iexp": 5, "nmant": 3, "precision": 1}
    counts |= {"machep": -3, "negep": -4, "minexp": -14, "maxexp": 17}
    scalars = {name: _OWN_FLOAT8(value) for name, value in values.items()}
    return types.SimpleNamespace(dtype=np.dtype(dtype), **counts, **scalars)


iinfo = ml_dtypes.iinfo


class DtypeDescription(NamedTuple):
    """What native code knows of a dtype. See `Dtype` in jaxlib/python/array_type.h."""

    dtype: DType
    storage: np.dtype[Any]
    storage_shape: tuple[int, ...]
    pjrt_code: int
    narrowed: DType
    absorbs_int: bool
    absorbs_float: bool


_SINGLETONS: dict[DType, DType] = {dtype: dtype for dtype in _KINDS}


@functools.cache
def describe(dtype_like: DTypeLike) -> DtypeDescription:
    dtype = as_dtype(dtype_like)
    dtype = _SINGLETONS.get(dtype, dtype)
    shape: tuple[int, ...] = ()
    storage: DType = bool_ if dtype is float0 else dtype
    if isinstance(dtype, ExtendedDType):
        storage, shape = dtype.storage, dtype.storage_shape
    return DtypeDescription(
        dtype=dtype,
        storage=storage,
        storage_shape=shape,
        pjrt_code=_FACTS[carrier(storage)].pjrt_code or 0,
        narrowed=_NARROWED.get(dtype, dtype),
        absorbs_int=kind(dtype) in "iufc",
        absorbs_float=kind(dtype) in "fc",
    )


native.install_hooks(describe_dtype=describe)
