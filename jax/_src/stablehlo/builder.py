"""Builds the text of a module, one operation at a time."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jax._src.stablehlo import syntax
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.dtypes import DType
from jax._src.types.shapes import Shape

Region = list[str]


class Value(NamedTuple):
    """A value in the program that is being written."""

    name: str
    type: ArrayType

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def dtype(self) -> DType:
        return self.type.dtype


class Builder:
    """Writes the body of one function, in MLIR's generic form.

    Attributes:
      result_types: what `op` and `multi_op` return unless they are told otherwise. While a
        primitive is lowered, these are the types of its results.
    """

    def __init__(self) -> None:
        self.result_types: Sequence[ArrayType] = ()
        self._lines: list[str] = []
        self._numbers = itertools.count()
        self._identities: dict[str, str] = {}

    @property
    def result_type(self) -> ArrayType:
        return self.result_types[0]

    def new_value(self, value_type: ArrayType) -> Value:
        return Value(f"%{next(self._numbers)}", value_type)

    def op(self, name: str, *operands: Value, type: ArrayType | None = None, **more: Any) -> Value:
        """Writes an operation with one result."""
        return self.multi_op(name, *operands, types=[type or self.result_types[0]], **more)[0]

    def multi_op(
        self,
        name: str,
        *operands: Value,
        types: Sequence[ArrayType] | None = None,
        regions: Sequence[Region] = (),
        **attributes: Any,
    ) -> list[Value]:
        """Writes an operation. Other keyword arguments are its attributes."""
        results = [self.new_value(t) for t in (self.result_types if types is None else types)]
        line = f'{_names(results)} = "{name}"' if results else f'"{name}"'
        line += f"({_names(operands)})"
        for i, region in enumerate(regions):
            self._lines += [line + (", {" if i else " ({"), *("  " + text for text in region)]
            line = "}"
        line += ")" if regions else ""
        if attributes:
            line += f" {syntax.dictionary(attributes)}"
        self._lines.append(f"{line} : ({_types(operands)}) -> ({_types(results)})")
        return results

    def region(self, types: Sequence[ArrayType], body: Callable[..., Sequence[Value]]) -> Region:
        """Writes what `body(*arguments)` builds as a region. It may use values from outside."""
        arguments = [self.new_value(argument_type) for argument_type in types]
        outer, result_types = self._lines, self.result_types
        self._lines = [f"^bb0({', '.join(map(_declaration, arguments))}):"] if arguments else []
        self.multi_op("stablehlo.return", *body(*arguments), types=())
        region, self._lines, self.result_types = self._lines, outer, result_types
        return region

    def combiner(self, name: str, dtype: DType) -> Region:
        """The region that applies a binary operation to two scalars."""
        scalar = ArrayType((), dtype)
        return self.region([scalar, scalar], lambda x, y: [self.op(name, x, y, type=scalar)])

    def constant(self, values: np.ndarray, value_type: ArrayType) -> Value:
        return self.op(
            "stablehlo.constant", type=value_type, value=syntax.dense(values, value_type)
        )

    def scalar(self, value: Any, dtype: DType) -> Value:
        return self.constant(np.asarray(value, dtype), ArrayType((), dtype))

    def broadcast(self, x: Value, shape: Shape) -> Value:
        """Stretches a scalar, or the axes of extent 1 in an array of the same rank."""
        if x.shape == shape:
            return x
        axes = tuple(range(len(x.shape)))
        return self.op(
            "stablehlo.broadcast_in_dim", x, type=x.type.update(shape), broadcast_dimensions=axes
        )

    def convert(self, x: Value, dtype: DType) -> Value:
        if x.dtype == dtype:
            return x
        return self.op("stablehlo.convert", x, type=x.type.update(dtype=dtype))

    def opaque(self, x: Value) -> Value:
        """`x` as the result of a call, which StableHLO's passes cannot see through."""
        name = f"@identity_{len(self._identities)}"
        name = self._identities.setdefault(syntax.tensor_type(x.type), name)
        return self.op("func.call", x, type=x.type, callee=syntax.Attribute(name))

    def compare(self, direction: str, x: Value, y: Value) -> Value:
        # The comparison type is optional, but without it constants are folded as if unsigned.
        kind = {"i": "SIGNED", "u": "UNSIGNED", "b": "UNSIGNED"}.get(dtypes.kind(x.dtype), "FLOAT")
        return self.op(
            "stablehlo.compare",
            x,
            y,
            type=ArrayType(x.shape, dtypes.bool_),
            comparison_direction=syntax.enum("comparison_direction", direction),
            compare_type=syntax.enum("comparison_type", kind),
        )

    def custom_call(self, target: str, *operands: Value, **attributes: Any) -> list[Value]:
        """Calls a handler that was registered through XLA's FFI."""
        return self.multi_op(
            "stablehlo.custom_call",
            *operands,
            call_target_name=target,
            api_version=syntax.int32(4),
            backend_config=syntax.dictionary(attributes),
        )

    def finish(
        self,
        name: str,
        arguments: Sequence[Value],
        results: Sequence[Value],
        aliases: Mapping[int, int],
    ) -> str:
        """The text of a module whose `main` is all that was written.

        `aliases` maps the position of an argument to that of the result which may overwrite it.
        """
        declarations = [
            _declaration(argument)
            + (f" {{tf.aliasing_output = {syntax.int32(aliases[i])}}}" if i in aliases else "")
            for i, argument in enumerate(arguments)
        ]
        self.multi_op("func.return", *results, types=())
        body = "".join(f"    {line}\n" for line in self._lines)
        identities = "".join(
            f"  func.func private {symbol}(%x: {tensor}) -> {tensor} {{ return %x : {tensor} }}\n"
            for tensor, symbol in self._identities.items()
        )
        return (
            f"module @{re.sub(r'[^A-Za-z0-9_]', '_', name)} {{\n"
            f"  func.func public @main({', '.join(declarations)}) -> ({_types(results)}) {{\n"
            f"{body}  }}\n{identities}}}\n"
        )


def _names(values: Sequence[Value]) -> str:
    return ", ".join([value.name for value in values])


def _types(values: Sequence[Value]) -> str:
    return ", ".join([syntax.tensor_type(value.type) for value in values])


def _declaration(value: Value) -> str:
    return f"{value.name}: {syntax.tensor_type(value.type)}"
