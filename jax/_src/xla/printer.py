"""Writes a graph as StableHLO, in MLIR's generic form."""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any

from jax._src.base import metadata
from jax._src.graph.nodes import Node, Region
from jax._src.xla import shardy, syntax
from jax._src.xla.attributes import spelled
from jax._src.xla.syntax import Attribute, tensor_type

Attributes = Mapping[str, Any]

_FRONTEND = "mhlo.frontend_attributes"
_CHLO = "acos acosh asin asinh atan atanh cosh erf erf_inv erfc next_after sinh top_k"
_NAMES = {name: f"chlo.{name}" for name in _CHLO.split()} | {
    "call": "func.call",
    "call_identity": "func.call",
    "kernel": "stablehlo.custom_call",
    "manual": "sdy.manual_computation",
    "place": "stablehlo.custom_call",
    "sharding_constraint": "sdy.sharding_constraint",
    "store": "mhlo.add_dependency",
}


def without_labels(text: str) -> str:
    return re.sub(r'(?m) loc\("[^"]*"\)$', "", text)


class Printer:
    """Writes one module. Besides StableHLO's operations, it knows these, which passes add:

    call_identity  a call of a function that gives its argument
    store          its operand, which XLA must compute in full before any use
    """

    def __init__(self) -> None:
        self.meshes = shardy.MeshTable()
        self._names: dict[Node, Any] = {}
        self._numbers, self._channels = itertools.count(), itertools.count(1)
        self._identities: dict[str, str] = {}
        self._functions: list[str] = []

    def module(
        self,
        name: str,
        graph: Region,
        arguments: Sequence[Attributes],
        results: Sequence[Attributes],
        attributes: Attributes,
    ) -> str:
        """The module whose `main` is `graph`, with attributes for its arguments and results."""
        pairs = zip(graph.arguments, arguments, strict=True)
        inputs = ", ".join(self._declaration(x) + _optional(given) for x, given in pairs)
        pairs = zip(graph.results, results, strict=True)
        outputs = ", ".join(tensor_type(x.type) + _optional(given) for x, given in pairs)
        body = self._body(graph, "func.return", "  ")
        lines = [
            *self.meshes.declarations(),
            f"func.func public @main({inputs}) -> ({outputs}) {{",
            *body,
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

    def _new_name(self) -> str:
        return f"%{next(self._numbers)}"

    def _declaration(self, x: Node) -> str:
        self._names[x] = self._new_name()
        return f"{self._names[x]}: {tensor_type(x.type)}"

    def _listed(self, nodes: Sequence[Node]) -> tuple[str, str]:
        """Their names, and their types."""
        names = ", ".join([self._names[x] for x in nodes])
        return names, ", ".join([tensor_type(x.type) for x in nodes])

    def _body(self, region: Region, end: str, indent: str) -> list[str]:
        lines: list[str] = []
        for node in region.nodes:
            if node.operation == "relabel":
                self._names[node] = self._names[node.operands[0]]
            elif node.operation == "result":
                self._names[node] = self._names[node.operands[0]][node.attributes["index"]]
            elif node.operation == "tuple":
                self._names[node] = [self._names[x] for x in node.operands]
            else:
                self._write(node, lines, indent)
        names, types = self._listed(region.results)
        return [*lines, f'{indent}"{end}"({names}) : ({types}) -> ()']

    def _block(self, region: Region, end: str, indent: str) -> list[str]:
        header = f"{indent}^bb0({', '.join(map(self._declaration, region.arguments))}):"
        return [header] * bool(region.arguments) + self._body(region, end, indent)

    def _write(self, node: Node, lines: list[str], indent: str) -> None:
        operation, regions, attributes = node.operation, node.regions, self._attributes(node)
        if node.label and operation != "constant" and (given := metadata.in_label(node.label)):
            attributes = attributes | {_FRONTEND: given | attributes.get(_FRONTEND, {})}
        taken, taken_types = self._listed(node.operands)
        if operation == "store":
            token = self._new_name()
            lines.append(f'{indent}{token} = "stablehlo.after_all"() : () -> !stablehlo.token')
            taken, taken_types = f"{taken}, {token}", f"{taken_types}, !stablehlo.token"
        elif operation == "custom_call" and regions:
            symbol, regions = self._function(*regions), ()
            attributes["called_computations"] = Attribute(f"[{symbol}]")
        elif operation == "call":
            attributes["callee"], regions = self._function(*regions), ()
        if type(node.type) is tuple:
            self._names[node] = [self._new_name() for _ in node.type]
            made, made_types = ", ".join(self._names[node]), ", ".join(map(tensor_type, node.type))
        else:
            self._names[node] = made = self._new_name()
            made_types = tensor_type(node.type)
        name = _NAMES.get(operation) or f"stablehlo.{operation}"
        line = f'{indent}{made}{" = " if made else ""}"{name}"({taken})'
        for i, region in enumerate(regions):
            end = "sdy.return" if operation == "manual" else "stablehlo.return"
            lines += [line + (", {" if i else " ({"), *self._block(region, end, indent + "  ")]
            line = indent + "}" + ")" * (i == len(regions) - 1)
        location = f" loc({syntax.string(node.label)})" if node.label else ""
        lines.append(f"{line}{_optional(attributes)} : ({taken_types}) -> ({made_types}){location}")

    def _attributes(self, node: Node) -> dict[str, Any]:
        """Those that refer to other parts of the module are spelled here."""
        given = node.attributes
        match node.operation:
            case "call_identity":
                symbol = f"@identity_{len(self._identities)}"
                return {
                    "callee": Attribute(self._identities.setdefault(tensor_type(node.type), symbol))
                }
            case "sharding_constraint":
                return {
                    "sharding": self.meshes.sharding(given["sharding"], node.type, given["is_open"])
                }
            case "manual":
                return self.meshes.manual([x.type for x in node.operands], node.type, **given)
        if "replica_groups" in given or "source_target_pairs" in given:
            channel = f"#stablehlo.channel_handle<handle = {next(self._channels)}, type = 1>"
            return spelled(node) | {"channel_handle": Attribute(channel)}
        return spelled(node)

    def _function(self, region: Region) -> Attribute:
        """Makes a function of a region that uses nothing from outside, and gives its symbol."""
        name = f"function_{next(self._numbers)}"
        taken, given = (
            ", ".join(tensor_type(x.type) for x in xs) for xs in (region.arguments, region.results)
        )
        signature = Attribute(f"({taken}) -> ({given})")
        attributes = {"sym_name": name, "sym_visibility": "private", "function_type": signature}
        body = self._block(region, "func.return", "  ")
        self._functions += ['"func.func"() ({', *body, f"}}){_optional(attributes)} : () -> ()"]
        return Attribute(f"@{name}")


def _optional(attributes: Attributes) -> str:
    return f" {syntax.dictionary(attributes)}" if attributes else ""
