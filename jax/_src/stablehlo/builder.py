"""Builds the text of a module, one operation at a time."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jax._src.stablehlo import shardy, syntax
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.dtypes import DType
from jax._src.types.shapes import Shape

Attributes = Mapping[str, Any]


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


class Region(NamedTuple):
    """The text of an operation's body, and the values that it returns."""

    lines: list[str]
    results: Sequence[Value]


def without_labels(text: str) -> str:
    return re.sub(r'(?m) loc\("[^"]*"\)$', "", text)


class Builder:
    """Writes the body of one function, in MLIR's generic form.

    Attributes:
      result_types: what `op` and `multi_op` return unless they are told otherwise. While a
        primitive is lowered, these are the types of its results.
      label: what to name the operations that are written, if anything.
      definitions: for each result, the name of its operation and the values that it is made from:
        the operands, and what the regions return.
      constants: the elements of each constant, by its name.
      afterwards: for the name of an operation, `function(builder, result, *operands)` gives what
        `op` returns in the place of its result.
      unshared: the names of values that never share their memory with another.
    """

    def __init__(self) -> None:
        self.result_types: Sequence[ArrayType] = ()
        self.label = ""
        self.definitions: dict[str, tuple[str, Sequence[Value]]] = {}
        self.constants: dict[str, np.ndarray] = {}
        self.afterwards: Mapping[str, Callable[..., Value]] = {}
        self.unshared: set[str] = set()
        self.meshes = shardy.MeshTable()
        self._lines: list[str] = []
        self._numbers = itertools.count()
        self._identities: dict[str, str] = {}
        self._functions: list[str] = []

    @property
    def result_type(self) -> ArrayType:
        return self.result_types[0]

    def new_value(self, value_type: ArrayType) -> Value:
        return Value(f"%{next(self._numbers)}", value_type)

    def arguments(self, types: Sequence[ArrayType]) -> list[Value]:
        """New arguments for the function or for a region."""
        values = list(map(self.new_value, types))
        self.unshared.update(x.name for x in values)
        return values

    def op(self, name: str, *operands: Value, type: ArrayType | None = None, **more: Any) -> Value:
        """Writes an operation with one result."""
        types = (self.result_types[0] if type is None else type,)
        (result,) = self.multi_op(name, *operands, types=types, **more)
        return self.afterwards[name](self, result, *operands) if name in self.afterwards else result

    def multi_op(
        self,
        name: str,
        *operands: Value,
        types: Sequence[ArrayType] | None = None,
        regions: Sequence[Region] = (),
        **attributes: Any,
    ) -> list[Value]:
        """Writes an operation. Other keyword arguments are its attributes."""
        results = list(map(self.new_value, self.result_types if types is None else types))
        sources = operands + tuple(x for r in regions for x in r.results) if regions else operands
        for result in results:
            self.definitions[result.name] = name, sources
        made, made_types = _listed(results)
        taken, taken_types = _listed(operands)
        line = f'{made} = "{name}"({taken})' if results else f'"{name}"({taken})'
        if regions:
            for i, region in enumerate(regions):
                self._lines.append(line + (", {" if i else " ({"))
                self._lines += ["  " + text for text in region.lines]
                line = "}"
            line += ")"
        if attributes:
            line += f" {syntax.dictionary(attributes)}"
        location = f" loc({syntax.string(self.label)})" if self.label else ""
        self._lines.append(f"{line} : ({taken_types}) -> ({made_types}){location}")
        return results

    def define(self, result: Value, name: str, **attributes: Any) -> None:
        """Writes an operation without operands, whose result already has its name."""
        signature = f"() -> {syntax.tensor_type(result.type)}"
        self._lines.append(f'{result.name} = "{name}"(){_optional(attributes)} : {signature}')

    def region(self, types: Sequence[ArrayType], body: Callable[..., Sequence[Value]]) -> Region:
        """Writes what `body(*arguments)` builds as a region. It may use values from outside."""
        arguments = self.arguments(types)
        return self.block(arguments, lambda: body(*arguments), "stablehlo.return")

    def block(
        self, arguments: list[Value], body: Callable[[], Sequence[Value]], end: str
    ) -> Region:
        """A region that ends with the operation `end`. `body` may add to `arguments`."""
        outer, result_types = self._lines, self.result_types
        self._lines = []
        results = body()
        self.multi_op(end, *results, types=())
        lines, self._lines, self.result_types = self._lines, outer, result_types
        header = [f"^bb0({', '.join(map(_declaration, arguments))}):"] * bool(arguments)
        return Region(header + lines, results)

    def combiner(self, name: str, dtype: DType) -> Region:
        """The region that applies a binary operation to two scalars."""
        scalar = ArrayType((), dtype)
        return self.region([scalar, scalar], lambda x, y: [self.op(name, x, y, type=scalar)])

    def function(
        self, inputs: Sequence[ArrayType], outputs: Sequence[ArrayType], region: Region
    ) -> syntax.Attribute:
        """Makes a function of a region that uses nothing from outside, and gives its symbol."""
        name = f"function_{next(self._numbers)}"
        taken, given = (", ".join(map(syntax.tensor_type, types)) for types in (inputs, outputs))
        signature = syntax.Attribute(f"({taken}) -> ({given})")
        attributes = {"sym_name": name, "sym_visibility": "private", "function_type": signature}
        body = [*region.lines[:-1], region.lines[-1].replace("stablehlo.return", "func.return")]
        self._functions += ['"func.func"() ({', *body, f"}}){_optional(attributes)} : () -> ()"]
        return syntax.Attribute(f"@{name}")

    def constant(self, values: np.ndarray, value_type: ArrayType) -> Value:
        x = self.op("stablehlo.constant", type=value_type, value=syntax.dense(values, value_type))
        self.constants[x.name] = values
        return x

    def scalar(self, value: Any, dtype: DType) -> Value:
        return self.constant(np.asarray(value, dtype), ArrayType((), dtype))

    def integers(self, values: Sequence[Any], value_type: ArrayType) -> Value:
        """An array of extents, or of indices that are computed from them."""
        array = np.array(values, value_type.dtype).reshape(value_type.shape)
        return self.constant(array, value_type)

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

    def stored(self, x: Value) -> Value:
        """`x`, which XLA must then compute in full before any use.

        An optimization barrier would not do, since the CPU compiler drops those before it fuses.
        """
        token, result = f"%{next(self._numbers)}", self.new_value(x.type)
        tensor = syntax.tensor_type(x.type)
        self.definitions[result.name] = "mhlo.add_dependency", (x,)
        self._lines += [
            f'{token} = "stablehlo.after_all"() : () -> !stablehlo.token',
            f'{result.name} = "mhlo.add_dependency"({x.name}, {token}) : '
            f"({tensor}, !stablehlo.token) -> {tensor}",
        ]
        return result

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
        arguments: Sequence[tuple[Value, Attributes]],
        results: Sequence[tuple[Value, Attributes]],
        attributes: Attributes | None = None,
    ) -> str:
        """The text of a module whose `main` is all that was written."""
        inputs = ", ".join(_declaration(x) + _optional(given) for x, given in arguments)
        outputs = ", ".join(syntax.tensor_type(x.type) + _optional(given) for x, given in results)
        self.multi_op("func.return", *[x for x, _ in results], types=())
        lines = [
            *self.meshes.declarations(),
            f"func.func public @main({inputs}) -> ({outputs}) {{",
            *(f"  {line}" for line in self._lines),
            "}",
            *(
                f"func.func private {symbol}(%x: {tensor}) -> {tensor} {{ return %x : {tensor} }}"
                for tensor, symbol in self._identities.items()
            ),
            *self._functions,
        ]
        header = f"module @{re.sub(r'[^A-Za-z0-9_]', '_', name)}"
        header += f" attributes{_optional(attributes)}" if attributes else ""
        return f"{header} {{\n  " + "\n  ".join(lines) + "\n}\n"


def _optional(attributes: Attributes) -> str:
    return f" {syntax.dictionary(attributes)}" if attributes else ""


def _listed(values: Sequence[Value]) -> tuple[str, str]:
    """Their names, and their types."""
    if len(values) == 1:
        return values[0].name, syntax.tensor_type(values[0].type)
    names, types = zip(*values, strict=False) if values else ((), ())
    return ", ".join(names), ", ".join(map(syntax.tensor_type, types))


def _declaration(value: Value) -> str:
    return f"{value.name}: {syntax.tensor_type(value.type)}"
