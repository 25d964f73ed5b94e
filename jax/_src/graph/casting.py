"""Casts, also for the dtypes that a graph only carries as their bits."""

from __future__ import annotations

from typing import Any

import numpy as np

from jax._src.graph.builder import Builder
from jax._src.graph.formulas import emit
from jax._src.graph.nodes import Node
from jax._src.types import dtypes
from jax._src.types.dtypes import DType

_MANTISSA_BITS, _BIAS = 23, 127  # Of float32.
_UINT8, _UINT16 = dtypes.of_kind("u", 8), dtypes.of_kind("u", 16)


def cast(out: Builder, x: Node, dtype: DType) -> Node:
    """Converts as `convert_element_type` does, but not from complex to real."""
    if x.dtype == dtype:
        return x
    x = widen(out, x)
    if dtype == dtypes.bool_:
        return out.compare("NE", x, out.full(0, x.type))
    if dtypes.is_integer(dtype) and dtypes.bits(dtype) < 8:
        return relabel(out, emit(out, _integer_code, x, dtype=dtype), dtype)
    if dtypes.carrier(dtype) == dtype:
        return out.convert(x, dtype)
    encode = _complex_code if dtypes.kind(dtype) == "c" else _float_code
    code = emit(out, encode, out.convert(x, dtypes.working(dtype)), dtype=dtype)
    return relabel(out, code, dtype)


def widen(out: Builder, x: Node) -> Node:
    """`x` in its working dtype."""
    if dtypes.carrier(x.dtype) == x.dtype:
        return out.convert(x, dtypes.working(x.dtype))
    decode = {"f": _float_value, "c": _complex_value}.get(dtypes.kind(x.dtype), _integer_value)
    return emit(out, decode, relabel(out, x, dtypes.carrier(x.dtype)), dtype=x.dtype)


def relabel(out: Builder, x: Node, dtype: DType) -> Node:
    """The same bits as another dtype that has the same carrier."""
    return out.op("relabel", x, type=x.type.update(dtype=dtype))


def _integer_code(x: Any, dtype: DType) -> Any:
    if dtypes.kind(x.dtype) == "f":
        x = np.minimum(np.maximum(x, dtypes.lowest(dtype)), dtypes.highest(dtype))
        x = x.astype(dtypes.working(dtype))
    return x.astype(_UINT8) & 2 ** dtypes.bits(dtype) - 1


def _integer_value(code: Any, dtype: DType) -> Any:
    spare = 8 - dtypes.bits(dtype)
    return code.astype(dtypes.working(dtype)) << spare >> spare


def _complex_code(x: Any, dtype: DType) -> Any:
    halves = [part(x).astype(dtypes.to_real(dtype)) for part in (np.real, np.imag)]
    real, imag = (half.view(_UINT16).astype(dtypes.uint32) for half in halves)
    return real | imag << 16


def _complex_value(code: Any, dtype: DType) -> Any:
    halves = [bits.astype(_UINT16).view(dtypes.to_real(dtype)) for bits in (code, code >> 16)]
    real, imag = (half.astype(dtypes.float32) for half in halves)
    return real.with_imag(imag)


def _float_code(x: Any, dtype: DType) -> Any:
    info = dtypes.finfo(dtype)
    is_signed = float(info.min) < 0
    size = np.minimum(np.abs(x), float(info.max) * (1 if is_signed else 2))
    field = size.view(dtypes.int32) >> _MANTISSA_BITS & 255
    exponent = np.maximum(field - _BIAS, info.minexp)
    steps = np.rint(size / _power_of_two(exponent - info.nmant)).astype(dtypes.int32)
    code = (exponent - info.minexp << info.nmant) + steps
    if not is_signed:
        return np.where(x >= 0, np.minimum(code, 255), 255).astype(_UINT8)
    code = np.where(x != x, 0, code)
    # As in ml_dtypes, NaN becomes the zero of the other sign.
    is_negative = (x.view(dtypes.int32) < 0) ^ (x != x)
    return np.where(is_negative, code | 1 << info.bits - 1, code).astype(_UINT8)


def _float_value(code: Any, dtype: DType) -> Any:
    info, code = dtypes.finfo(dtype), code.astype(dtypes.int32)
    magnitude = code & 2 ** (info.nexp + info.nmant) - 1
    exponent = np.maximum(magnitude >> info.nmant, 1) - 1
    steps = (magnitude - (exponent << info.nmant)).astype(dtypes.float32)
    size = steps * _power_of_two(exponent + (info.minexp - info.nmant))
    if float(info.min) < 0:
        return np.where(code == magnitude, size, -size)
    return np.where(code == 255, np.nan, size)


def _power_of_two(exponent: Any) -> Any:
    return (exponent + _BIAS << _MANTISSA_BITS).view(dtypes.float32)
