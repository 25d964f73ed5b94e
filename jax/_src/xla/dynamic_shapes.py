"""Operations on arrays whose extents are symbolic.

Such an extent is `?` in a type, and where an operation has it as an attribute, its dynamic form
takes it as an operand. Whoever runs the module refines it for the arguments' shapes first, which
folds all arithmetic on extents and leaves static operations.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node, Region
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.dimensions import Factor, Monomial, is_symbolic_dim, terms_of
from jax._src.types.dtypes import DType
from jax._src.types.shapes import Dim
from jax._src.xla.passes.rewriting import rewrite

_EXTENT = ArrayType((), dtypes.int64)

# An operation's dynamic form, and the attributes that become its operands.
_WITH_OPERANDS = {
    "slice": ("real_dynamic_slice", "start_indices limit_indices strides"),
    "gather": ("dynamic_gather", "slice_sizes"),
    "convolution": ("dynamic_conv", "padding"),
}
# These have only their result's type to tell its shape by.
_WITH_SHAPE = ("broadcast_in_dim", "iota", "reshape")


def is_symbolic(attribute: Any) -> bool:
    """Whether it is a symbolic extent, or a sequence that holds one."""
    if isinstance(attribute, tuple | list):
        return any(map(is_symbolic, attribute))
    return is_symbolic_dim(attribute)


class DynamicBuilder(Builder):
    """Replaces nodes by their dynamic forms. `variables` has the dimension variables."""

    def __init__(self) -> None:
        super().__init__("portable")
        self.variables: dict[str, Node] = {}
        self._extents: dict[Any, Node] = {}
        self._main = self.nodes

    def measure(self, x: Node, axis: int) -> Node:
        """The extent of an axis, as a scalar."""
        narrow = ArrayType((), dtypes.int32)
        size = self.op("get_dimension_size", x, type=narrow, dimension=axis)
        return self.convert(size, _EXTENT.dtype)

    def extent(self, extent: Dim) -> Node:
        """An extent as a scalar. It is computed once, outside all regions."""
        if extent not in self._extents:
            inner, self.nodes = self.nodes, self._main
            terms = [self._term(*term) for term in (terms_of(extent) or {(): 0}).items()]
            self._extents[extent] = self._fold("add", terms)
            self.nodes = inner
        return self._extents[extent]

    def _fold(self, name: str, values: Sequence[Node]) -> Node:
        return functools.reduce(lambda x, y: self.op(name, x, y, type=x.type), values)

    def _term(self, monomial: Monomial, weight: int) -> Node:
        factors = [self.scalar(weight, _EXTENT.dtype)] * (weight != 1 or not monomial)
        return self._fold("multiply", [*factors, *map(self._factor, monomial)])

    def _factor(self, factor: Factor) -> Node:
        if factor.operation is None:
            return self.variables[factor.text]
        x, y = map(self.extent, factor.operands)
        if factor.operation in ("max", "min"):
            return self._fold(f"{factor.operation}imum", [x, y])
        # StableHLO's remainder has the sign of the dividend, and ours that of the divisor.
        rest = self._fold("remainder", [self._fold("add", [self._fold("remainder", [x, y]), y]), y])
        if factor.operation == "mod":
            return rest
        return self._fold("divide", [self._fold("subtract", [x, rest]), y])

    def scalar(self, value: Any, dtype: DType) -> Node:
        if is_symbolic_dim(value):
            return self.convert(self.extent(value), dtype)
        return super().scalar(value, dtype)

    def _operand(self, extents: Sequence[Any]) -> Node:
        return self.integers(extents, _EXTENT.update(np.array(extents, object).shape))

    def require(self, condition: Node, message: str, *details: Node) -> None:
        """Makes refinement fail unless `condition` holds. In `message`, `{0}` is a detail."""
        form: Any = {"target": "shape_assertion", "has_side_effect": True, "error_message": message}
        self.op("custom_call", condition, *details, type=(), **form)

    def take_over(self, graph: Region) -> None:
        """Puts the nodes so far before those of `graph`, and gives those their dynamic forms."""
        earlier = self.nodes

        def visit(_: Builder, node: Node) -> Node | Sequence[Node] | None:
            self._main = graph.nodes
            return self._dynamic_form(node, *node.operands)

        rewrite(self, graph, None, visit)
        graph.nodes[:0] = earlier

    def _dynamic_form(self, node: Node, *operands: Node) -> Node | Sequence[Node] | None:
        name, attributes = node.operation, node.attributes
        if name == "extent":
            return self.extent(attributes["dim"])
        if name in _WITH_SHAPE and is_symbolic([node.shape, *(x.shape for x in operands)]):
            node.operation, node.operands = (
                f"dynamic_{name}",
                (*operands, self._operand(node.shape)),
            )
        elif name == "call_identity" and is_symbolic(node.shape):
            # Refinement gives a function one signature, so calls of other sizes cannot share one.
            node.operation = "optimization_barrier"
        elif not is_symbolic(list(attributes.values())):
            pass
        elif name == "dynamic_slice":
            return self._dynamic_slice(operands, node.type, **attributes)
        elif name == "reduce_window":
            return self._reduce_window(node, **attributes)
        elif name == "top_k":
            k, target = self.extent(attributes["k"]), "stablehlo.dynamic_top_k"
            return self.multi_op("custom_call", *operands, k, types=node.type, target=target)
        elif name == "pad":
            return self.pad(operands[0], operands[1], node.type, attributes["padding_config"])
        else:
            node.operation, moved = _WITH_OPERANDS.get(name, ("", ""))
            node.operands += tuple(self._operand(attributes.pop(key)) for key in moved.split())
            if left := {key: x for key, x in attributes.items() if is_symbolic(x)}:
                raise NotImplementedError(f"{name} has no form that takes the symbolic {left}.")
        return None

    def pad(self, x: Node, value: Node, result: ArrayType, padding: Sequence[Any]) -> Node:
        amounts = map(self._operand, zip(*padding, strict=True))
        return self.op("dynamic_pad", x, value, *amounts, type=result)

    def _dynamic_slice(
        self, operands: Sequence[Node], result: ArrayType, slice_sizes: Sequence[Dim]
    ) -> Node:
        """Refinement knows this sum for the size of the slice. The starts are in bounds."""
        x, *starts = operands
        first = self.stack([self.convert(start, _EXTENT.dtype) for start in starts])
        limits = self._fold("add", [first, self._operand(slice_sizes)])
        strides = self._operand([1] * len(starts))
        return self.op("real_dynamic_slice", x, first, limits, strides, type=result)

    def _reduce_window(
        self,
        node: Node,
        window_dimensions: Sequence[Dim],
        padding: Sequence[Any],
        window_strides: Sequence[Dim] = (),
        window_dilations: Sequence[Dim] = (),
    ) -> Node:
        ones = [1] * len(window_dimensions)
        window = [
            window_dimensions,
            window_strides or ones,
            ones,
            window_dilations or ones,
            padding,
        ]
        form: Any = {"target": "stablehlo.dynamic_reduce_window", "regions": node.regions}
        return self.op(
            "custom_call", *node.operands, *map(self._operand, window), type=node.type, **form
        )
