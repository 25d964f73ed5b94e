"""The spelling of types, constants and attributes."""

from __future__ import annotations

import functools
import itertools
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.dimensions import is_symbolic_dim
from jax._src.types.dtypes import DType

_ELEMENT_NAMES = {
    "bool": "i1",
    "bfloat16": "bf16",
    "complex64": "complex<f32>",
    "complex128": "complex<f64>",
}
_ELEMENT_PREFIXES = {"i": "i", "u": "ui", "f": "f"}


class Attribute(str):
    """An attribute that is spelled already, as opposed to a string that needs quoting."""

    __slots__ = ()


def element_type(dtype: DType) -> str:
    dtype = dtypes.carrier(dtype)
    if dtype.name.startswith("float8_"):
        return "f8" + dtype.name.removeprefix("float8_").upper()
    if dtype.name in _ELEMENT_NAMES:
        return _ELEMENT_NAMES[dtype.name]
    return f"{_ELEMENT_PREFIXES[dtypes.kind(dtype)]}{dtypes.bits(dtype)}"


@functools.lru_cache(4096)
def tensor_type(array_type: ArrayType) -> str:
    stored = array_type.physical()
    extents = "".join("?x" if is_symbolic_dim(extent) else f"{extent}x" for extent in stored.shape)
    return f"tensor<{extents}{element_type(stored.dtype)}>"


@functools.lru_cache(1024)
def string(text: str) -> str:
    """Quotes `text`, so that no character in it can be read as syntax."""
    escaped = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}"
        for byte in text.encode(errors="backslashreplace")
    )
    return f'"{"".join(escaped)}"'


def attribute(value: Any) -> str:
    if isinstance(value, Attribute):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return f"{value} : i64"
    if isinstance(value, str):
        return string(value)
    if isinstance(value, dict):
        return dictionary(value)
    if isinstance(value, np.ndarray):
        return _typed(value)
    return f"array<i64: {', '.join(map(str, value))}>" if value else "array<i64>"


def _typed(array: np.ndarray) -> str:
    """A scalar or vector that keeps its dtype."""
    element = element_type(array.dtype)
    # Floats go by their bits, which loses nothing.
    items = [
        hex(x) if array.dtype.kind == "f" else str(x)
        for x in array.view(array.dtype.str.replace("f", "u")).ravel().tolist()
    ]
    if array.ndim == 0:
        return f"{items[0]} : {element}"
    if array.dtype.kind == "u":
        return f"dense<{array.tolist() or ''}> : tensor<{len(items)}x{element}>"
    return f"array<{element}{': ' * bool(items)}{', '.join(items)}>"


def int32(value: int) -> Attribute:
    return Attribute(f"{value} : i32")


def enum(name: str, case: str) -> Attribute:
    return Attribute(f"#stablehlo<{name} {case}>")


def attribute_list(items: Sequence[Attribute]) -> Attribute:
    return Attribute(f"[{', '.join(items)}]")


def dictionary(entries: Mapping[str, Any]) -> Attribute:
    pairs = [f"{_key(key)} = {attribute(value)}" for key, value in entries.items()]
    return Attribute(f"{{{', '.join(pairs)}}}")


@functools.lru_cache(1024)
def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.]*", name) else string(name)


def record(name: str, **fields: int | Sequence[int]) -> Attribute:
    """A structured attribute, such as the dimension numbers of `dot` or `gather`."""
    parts = [
        f"{field} = {value if isinstance(value, int) else list(value)}"
        for field, value in fields.items()
        if value != ()
    ]
    return Attribute(f"#stablehlo.{name}<{', '.join(parts)}>")


def layouts(types: Sequence[ArrayType], given: Sequence[Sequence[int] | None]) -> Attribute:
    """For a custom call: the axes of each of its arrays, from the minor to the major."""
    pairs = itertools.zip_longest(types, given)
    orders = [list(order or range(x.physical().ndim))[::-1] for x, order in pairs]
    return attribute_list([Attribute(f"dense<{x or ''}> : tensor<{len(x)}xindex>") for x in orders])


def output_aliases(pairs: Sequence[tuple[int, int]], num_results: int) -> Attribute:
    """For a custom call: pairs of an operand and the result that overwrites it."""
    return attribute_list(
        [
            Attribute(
                "#stablehlo.output_operand_alias<"
                f"output_tuple_indices = {[result] * (num_results > 1)}, "
                f"operand_index = {operand}, operand_tuple_indices = []>"
            )
            for operand, result in pairs
        ]
    )


def convolution_layouts(*specs: Sequence[int]) -> Attribute:
    """For the input, the kernel and the result: where the two named axes lie, then the others."""
    x, kernel, result = (
        ", ".join([*letters, *map(str, range(len(spec) - 2))][spec.index(i)] for i in sorted(spec))
        for letters, spec in zip(("bf", "oi", "bf"), specs, strict=True)
    )
    return Attribute(f"#stablehlo.conv<[{x}]x[{kernel}]->[{result}]>")


def dense(values: np.ndarray, array_type: ArrayType) -> Attribute:
    """The exact contents of a constant."""
    values = values.view(dtypes.carrier(values.dtype))
    kind = dtypes.kind(values.dtype)
    if values.size == 0:
        contents = ""
    elif kind in "biu":
        contents = str(values.tolist()).lower()
    elif kind == "f" and values.ndim == 0 and math.isfinite(values):
        contents = np.format_float_scientific(float(values), min_digits=1)
    else:
        contents = f'"0x{values.tobytes().hex()}"'
    return Attribute(f"dense<{contents}> : {tensor_type(array_type)}")
