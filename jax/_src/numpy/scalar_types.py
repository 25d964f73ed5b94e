"""`jnp.float32` and its kin, which name a dtype and, when called, make an array of it."""

from __future__ import annotations

from typing import Any

from jax._src.base.source import api_boundary
from jax._src.core.values import Array
from jax._src.numpy.creation import asarray
from jax._src.types import dtypes


class ScalarType(type):
    dtype: Any

    @api_boundary
    def __call__(cls, x: Any) -> Array:
        return asarray(x, cls.dtype)

    def __eq__(cls, other: object) -> bool:
        return cls is other or cls.dtype.type == other

    def __hash__(cls) -> int:
        return hash(cls.dtype.type)

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, cls.dtype.type)


def _scalar_type(name: str) -> ScalarType:
    members = {
        "dtype": dtypes.from_name(name),
        "__module__": "jax.numpy",
        "__doc__": f"The dtype {name}. Calling it converts a value to an array of that dtype.",
    }
    return ScalarType(name, (), members)


bool_ = _scalar_type("bool")
int1 = _scalar_type("int1")
int2 = _scalar_type("int2")
int4 = _scalar_type("int4")
int8 = _scalar_type("int8")
int16 = _scalar_type("int16")
int32 = _scalar_type("int32")
int64 = _scalar_type("int64")
uint1 = _scalar_type("uint1")
uint2 = _scalar_type("uint2")
uint4 = _scalar_type("uint4")
uint8 = _scalar_type("uint8")
uint16 = _scalar_type("uint16")
uint32 = _scalar_type("uint32")
uint64 = _scalar_type("uint64")
float4_e2m1fn = _scalar_type("float4_e2m1fn")
float6_e2m3fn = _scalar_type("float6_e2m3fn")
float6_e3m2fn = _scalar_type("float6_e3m2fn")
float8_e3m4 = _scalar_type("float8_e3m4")
float8_e4m3 = _scalar_type("float8_e4m3")
float8_e4m3b11fnuz = _scalar_type("float8_e4m3b11fnuz")
float8_e4m3fn = _scalar_type("float8_e4m3fn")
float8_e4m3fnuz = _scalar_type("float8_e4m3fnuz")
float8_e5m2 = _scalar_type("float8_e5m2")
float8_e5m2fnuz = _scalar_type("float8_e5m2fnuz")
float8_e5m3fnu = _scalar_type("float8_e5m3fnu")
float8_e8m0fnu = _scalar_type("float8_e8m0fnu")
bfloat16 = _scalar_type("bfloat16")
float16 = _scalar_type("float16")
float32 = _scalar_type("float32")
float64 = _scalar_type("float64")
bcomplex32 = _scalar_type("bcomplex32")
complex32 = _scalar_type("complex32")
complex64 = _scalar_type("complex64")
complex128 = _scalar_type("complex128")
