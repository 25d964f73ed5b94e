"""Nodes and regions.

A node's `operation` is one of StableHLO or CHLO, by its name there, or one of these:

  argument     an input of a region
  result       the result at `index` of its operand, which is a node with several
  tuple        gives its operands as its results
  relabel      its operand's bits, as a type that is stored in the same way
  extent       the value of the symbolic dimension `dim`
  cumulative   a running reduction along `axis`
  kernel       a call of the native kernel `name`
  host_call    a call of the Python `function`; those that say `has_effect` keep their order
  eager_call   a call of `function`, an eager kernel on NumPy's arrays
  manual       runs its region on each device's part of the operands
  axis_index   the device's position along the manual axis `name`
  place        its operand, in the memory `kind` of a device that has several
  call         runs its region, which uses no outer node, as XLA's `frontend` attributes say

A `while` that counts may have two hints. `is_parallel` says that no step touches an element of a
carry that another changes. `unread` lists the carries whose first values make no difference.

Attributes are plain data. Where a primitive has a parameter for one, it has that name and form.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from jax._src.types.array_type import ArrayType
from jax._src.types.dtypes import DType
from jax._src.types.shapes import Shape


@dataclasses.dataclass(slots=True, eq=False, repr=False)
class Node:
    """An operation, and the value that it gives.

    Attributes:
      type: an `ArrayType`, or a tuple of them if `result` nodes pick from it.
      label: the named scopes that profilers show.
    """

    operation: str
    operands: tuple[Node, ...]
    type: Any
    attributes: dict[str, Any]
    regions: Sequence[Region] = ()
    label: str = ""

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    @property
    def result_types(self) -> tuple[ArrayType, ...]:
        return self.type if type(self.type) is tuple else (self.type,)

    def become(self, operation: str, *operands: Node) -> None:
        """Changes how the value is computed, for all that use it."""
        self.operation, self.operands, self.attributes, self.regions = operation, operands, {}, ()


@dataclasses.dataclass(slots=True, eq=False, repr=False)
class Region:
    """A function, with its nodes in an order that they can run in. They may use outer nodes."""

    arguments: list[Node]
    nodes: list[Node]
    results: list[Node]

    def walk(self) -> Iterator[Node]:
        """All nodes, those of inner regions too."""
        for node in self.nodes:
            for region in node.regions:
                yield from region.walk()
            yield node


def argument(value_type: ArrayType) -> Node:
    return Node("argument", (), value_type, {})


def source(x: Node) -> Node:
    """The node that computes what `x` only passes on."""
    while x.operation == "relabel":
        x = x.operands[0]
    return x
