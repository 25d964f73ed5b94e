"""The compiler's form of a program: arrays of plain numbers, and few operations on them.

A value's `op` is an elementwise instruction (see instructions.py), or one of these:

  const      a scalar; `attr` is the integer, or the bits of the float
  data       a small array of constants; `attr` is its bytes
  empty      memory that nothing has written yet
  param      an input of a block
  iota       0, 1, 2 and so on
  view       elements of `args[0]` at a `Layout`, moved by the scalar `args[1]` if there is one
  gather     the same, moved for each element by the array `args[1]`
  concat     its arguments, joined along the axis `attr`
  copy       its argument, in memory of its own
  fold       a `Reduction` of so few terms that it is written out
  reduce     any other `Reduction`
  scatter    `args[0]`, with the elements of `args[2]` written where `args[1]` and a `Scatter` say;
             those of `args[3]`, if there is one, are imaginary parts, and each go one further
  native, host, exchange, while, case
             calls and control flow, whose outputs are their `result`s
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
import struct
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

Shape = tuple[int, ...]

ITEM_SIZES = {"bool": 1} | {f"{kind}{8 * n}": n for kind in "fiu" for n in (1, 2, 4, 8)}

_FORMATS = {"f32": "<f", "f64": "<d"}

SHORT_AXIS = 4
"""A trailing axis of at most this extent is short enough to be written out."""
LONGEST_ROW = 16
"""The most elements that are written out together."""


class Block:
    """The body of the program, of a loop or of a branch.

    Attributes:
      floor: the outermost block that values may be moved to from here. They leave loops, but not
        branches, which may never run.
      effects: the values that must be computed although nothing uses them.
    """

    def __init__(self, parent: Block | None = None, is_loop: bool = False) -> None:
        self.depth: int = parent.depth + 1 if parent else 0
        self.floor: Block = parent.floor if parent and is_loop else self
        self.params: list[Value] = []
        self.results: list[Value] = []
        self.effects: list[Value] = []


class Value:
    """An array in row-major order.

    Attributes:
      rows: its number of rows, where a row is the elements along its short trailing axes.
      label: the named scopes of its operation.
      number: values are made in an order that they can be computed in, and numbered so.
    """

    __slots__ = ("args", "attr", "block", "dtype", "label", "number", "op", "rows", "shape", "size")

    def __init__(
        self,
        op: str,
        args: tuple[Value, ...],
        shape: Shape,
        dtype: str,
        attr: Any,
        block: Block,
        label: str,
    ) -> None:
        self.op, self.args, self.shape, self.dtype, self.attr = op, args, shape, dtype, attr
        self.block, self.label, self.number = block, label, next(_numbers)
        self.size, self.rows = _size_and_rows(shape)
        if op == "concat" and attr == len(shape) - 1 and shape[-1] <= SHORT_AXIS:
            self.rows = min(self.rows, self.size // shape[-1])

    @property
    def nbytes(self) -> int:
        return self.size * ITEM_SIZES[self.dtype]


_numbers = itertools.count()


class Layout(NamedTuple):
    """Where a view's elements lie in its source. Views with different tags are never merged."""

    offset: int
    strides: Shape
    tag: int = 0


class Instruction(NamedTuple):
    """A step of a function of scalars. `args` are the positions of earlier ones."""

    op: str
    dtype: str
    args: tuple[int, ...]
    attr: Any = None


class Function(NamedTuple):
    """A function of scalars. The instruction `param` gives its argument number `attr`."""

    instructions: tuple[Instruction, ...]
    results: tuple[int, ...]


class Reduction(NamedTuple):
    """How the arguments, which are arrays and then as many initial values, are combined.

    Attributes:
      combiner: an instruction, "dot" for a sum of the products of two arrays, or a function.
      output: which of the combiner's results the value is.
      parts: if over 1, the first reduced axis is cut into so many parts, whose results are stacked.
      is_ordered: whether the terms must be taken one after another.
      is_running: whether the result has every partial result.
    """

    axes: Shape
    combiner: str | Function
    output: int = 0
    parts: int = 1
    is_ordered: bool = False
    is_running: bool = False

    @property
    def num_results(self) -> int:
        return 1 if isinstance(self.combiner, str) else len(self.combiner.results)


class Scatter(NamedTuple):
    """Attributes:
    combiner: what to make of the old element and the update. None takes the update.
    may_drop: whether some offsets may be negative, which drops their updates.
    apart: along so many leading axes, no two updates go to one element.
    """

    layout: Layout
    combiner: str | Function | None = None
    may_drop: bool = False
    apart: int = 0


@functools.lru_cache(4096)
def _size_and_rows(shape: Shape) -> tuple[int, int]:
    size, row, outer = math.prod(shape), 1, list(shape)
    while outer and outer[-1] <= SHORT_AXIS and 0 < row * outer[-1] <= LONGEST_ROW:
        row *= outer.pop()
    has_only_short_axes = outer and max(outer) <= SHORT_AXIS
    return size, size if has_only_short_axes else size // row


@functools.lru_cache(4096)
def dense_strides(shape: Shape) -> Shape:
    """Those of row-major order, and 0 along an axis of extent 1."""
    return tuple(math.prod(shape[a + 1 :]) * (n != 1) for a, n in enumerate(shape))


def is_contiguous(x: Value) -> bool:
    """For a view: whether its elements follow each other in its source."""
    return x.attr.strides == dense_strides(x.shape)


def runs(shape: Shape, strides: Shape) -> tuple[Shape, Shape]:
    """The fewest axes that reach the same elements in the same order."""
    merged: list[list[int]] = []
    for extent, stride in zip(shape, strides, strict=True):
        if merged and extent > 1 and merged[-1][1] == extent * stride:
            merged[-1] = [merged[-1][0] * extent, stride]
        elif extent > 1:
            merged.append([extent, stride])
    return tuple(n for n, _ in merged), tuple(stride for _, stride in merged)


def reshaped_strides(old: Shape, strides: Shape, new: Shape) -> Shape | None:
    """The strides at which the same elements have the shape `new`, if there are any."""
    pending, result = list(zip(*runs(old, strides), strict=True)), []
    for extent in reversed(new):
        if extent == 1:
            result.append(0)
            continue
        length, stride = pending.pop()
        if length % extent:
            return None
        result.append(stride)
        pending += [(length // extent, stride * extent)] * (length > extent)
    return tuple(reversed(result))


_COMPARISONS = {
    name: getattr(operator, name.lower()) for name in ("EQ", "NE", "LT", "LE", "GT", "GE")
}
_ON_INTEGERS: dict[str, Callable[..., int]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "maximum": max,
    "minimum": min,
    "and": operator.and_,
    "or": operator.or_,
    "convert": int,
}


def wrapped(number: int, dtype: str) -> int:
    if dtype == "bool":
        return int(number != 0)
    bits = 8 * ITEM_SIZES[dtype]
    half = (dtype[0] == "i") << bits - 1
    return (number + half) % (1 << bits) - half


def float_bits(number: float, dtype: str) -> int:
    return int.from_bytes(struct.pack(_FORMATS[dtype], number), "little")


class Values:
    """Makes values. It makes equal ones only once, and in the outermost block that it can.

    Args:
      is_function: whether the values are scalars that each stand for any element of an array.
    """

    def __init__(self, is_function: bool = False) -> None:
        self.is_function = is_function
        self.root = self.block = Block()
        self.label = ""
        self._made: dict[Any, Value] = {}

    def make(
        self, op: str, args: Sequence[Value], shape: Shape, dtype: str, attr: Any = None
    ) -> Value:
        home = self.root
        for x in args:
            if x.block.depth > home.depth:
                home = x.block
        key: tuple[Any, ...] = (op, tuple(args), shape, dtype, attr)
        if home.depth < self.block.floor.depth and args and key not in self._made:
            home = self.block.floor
            key += (home,)
        if (value := self._made.get(key)) is None:
            value = self._made[key] = Value(op, key[1], shape, dtype, attr, home, self.label)
        return value

    def pinned(
        self, op: str, args: Sequence[Value], shape: Shape, dtype: str, attr: Any = None
    ) -> Value:
        """A value that stays in the current block, and equals no other."""
        return Value(op, tuple(args), shape, dtype, attr, self.block, self.label)

    def results(self, call: Value, types: Iterable[tuple[Shape, str]]) -> list[Value]:
        return [self.pinned("result", (call,), *each, i) for i, each in enumerate(types)]

    def enter(self, is_loop: bool) -> Block:
        """Starts a block within the current one. Assign to `block` to leave it."""
        self.block = Block(self.block, is_loop)
        return self.block

    def const(self, number: float, dtype: str) -> Value:
        bits = float_bits(number, dtype) if dtype[0] == "f" else wrapped(int(number), dtype)
        return self.make("const", (), (), dtype, bits)

    def elementwise(self, op: str, *args: Value, dtype: str = "", attr: Any = None) -> Value:
        """The arguments have one shape, or are scalars. By default the dtype is the last one's."""
        dtype, shape = dtype or args[-1].dtype, max([x.shape for x in args], key=len)
        args = tuple([_as_scalar(x) for x in args])
        has_constant = args[0].op == "const" or args[-1].op == "const"
        if has_constant and (simpler := self._simplified(op, args, dtype, attr)):
            return self.broadcast(simpler, shape)
        if shape and not any(x.shape for x in args):
            return self.broadcast(self.make(op, args, (), dtype, attr), shape)
        return self.make(op, args, shape, dtype, attr)

    def _simplified(self, op: str, args: Sequence[Value], dtype: str, attr: Any) -> Value | None:
        """It folds only integers, which are what addresses are made of."""
        first, last = args[0], args[-1]
        if op == "select":
            return args[1 if first.attr else 2] if first.op == "const" else None
        if op == "divide" and dtype[0] == "f" and (divisor := known_float(last)):
            return self._by_reciprocal(first, divisor)
        if first.dtype[0] == "f":
            return None
        if all(x.op == "const" for x in args):
            fold = _COMPARISONS[attr] if op == "compare" else _ON_INTEGERS.get(op)
            is_exact = fold and (dtype[0] != "f" or abs(first.attr) <= 1 << 24)
            return self.const(fold(*[x.attr for x in args]), dtype) if fold and is_exact else None
        identity = {"add": 0, "multiply": 1}.get(op)
        for x, other in ((first, last), (last, first)):
            if x.op == "const" and x.attr == identity:
                return other
        return None

    def _by_reciprocal(self, x: Value, number: float) -> Value | None:
        """`x / number` as a product, which has the same bits if that is a power of two."""
        mantissa, exponent = math.frexp(number)
        is_exact = abs(mantissa) == 0.5 and abs(exponent) < 100
        return (
            self.elementwise("multiply", x, self.const(1 / number, x.dtype)) if is_exact else None
        )

    def convert(self, x: Value, dtype: str) -> Value:
        return x if x.dtype == dtype else self.elementwise("convert", x, dtype=dtype)

    def layout(self, x: Value) -> tuple[Value, Layout, Value | None]:
        """The value that `x` is a view of, where it lies in that, and its offset at run time."""
        if x.op != "view":
            return x, Layout(0, dense_strides(x.shape)), None
        return x.args[0], x.attr, x.args[1] if len(x.args) > 1 else None

    def view(
        self, source: Value, shape: Shape, layout: Layout, shift: Value | None = None
    ) -> Value:
        if 1 in shape:
            strides = tuple(
                [stride * (n != 1) for n, stride in zip(shape, layout.strides, strict=True)]
            )
            layout = Layout(layout.offset, strides, layout.tag)
        if shift is not None and shift.op == "const":
            layout, shift = layout._replace(offset=layout.offset + shift.attr), None
        if shift is not None and source.size > 1:
            return self.make("view", (source, shift), shape, source.dtype, layout)
        if shape == source.shape and layout == (0, dense_strides(shape), 0):
            return source
        return self.make("view", (source,), shape, source.dtype, layout)

    def restrided(
        self,
        x: Value,
        shape: Shape,
        change: Callable[[Shape], Iterable[int]],
        first: Sequence[int] = (),
    ) -> Value:
        """A view of `x` from its element `first` on, whose strides are `change` of those of `x`."""
        source, (offset, strides, tag), shift = self.layout(x)
        offset += sum(map(operator.mul, first, strides))
        return self.view(source, shape, Layout(offset, tuple(change(strides)), tag), shift)

    def broadcast(self, x: Value, shape: Shape, axes: Sequence[int] | None = None) -> Value:
        """`axes` says where those of `x` go. By default they stay."""
        if x.shape == shape and axes is None:
            return x
        places = range(len(x.shape)) if axes is None else axes

        def spread(strides: Shape) -> list[int]:
            placed = dict(zip(places, strides, strict=True))
            return [placed.get(axis, 0) for axis in range(len(shape))]

        return self.restrided(x, shape, spread)

    def transpose(self, x: Value, order: Sequence[int]) -> Value:
        shape = tuple([x.shape[axis] for axis in order])
        return self.restrided(x, shape, lambda strides: [strides[axis] for axis in order])

    def reshape(self, x: Value, shape: Shape) -> Value:
        source, layout, shift = self.layout(x)
        if (strides := reshaped_strides(x.shape, layout.strides, shape)) is None:
            return self.view(x, shape, Layout(0, dense_strides(shape)))
        return self.view(source, shape, layout._replace(strides=strides), shift)

    def in_memory(self, x: Value) -> Value:
        """A value that is no view, and whose memory is the elements of `x`."""
        while x.op == "view" and x.size == x.args[0].size and is_contiguous(x):
            x = x.args[0]
        if x.op in ("view", "const", "iota"):
            return self.pinned("copy", (x,), x.shape, x.dtype)
        return x

    def written_out(self, joined: Value) -> Value:
        """A concatenation along the last axis, stored by a nest that writes whole rows."""
        copy = self.make("copy", (joined,), joined.shape, joined.dtype)
        joined.rows = copy.rows = joined.size // joined.shape[-1]
        return copy

    def scatter(self, target: Value, shift: Value, updates: Sequence[Value], how: Scatter) -> Value:
        """`how.layout` refers to the elements of `target` in row-major order."""
        args = self.in_memory(target), _as_scalar(shift), *updates
        return self.pinned("scatter", args, target.shape, target.dtype, how)


def updates_may_meet(scatter: Value) -> bool:
    """Whether several updates may go to one element."""
    _, shift, updates, *_ = scatter.args
    strides = zip(updates.shape, scatter.attr.layout.strides, strict=True)
    return shift.size > 1 or any(extent > 1 and not stride for extent, stride in strides)


def _as_scalar(x: Value) -> Value:
    """The scalar that `x` repeats, or else `x`."""
    return x.args[0] if x.op == "view" and not x.args[0].shape and not x.attr.tag else x


def is_constant(x: Value) -> bool:
    """Whether all its elements are one known number."""
    return _as_scalar(x).op == "const"


def known_float(x: Value) -> float | None:
    """The constant that all elements of an array of floats are, if there is one."""
    if (x := _as_scalar(x)).op != "const":
        return None
    return struct.unpack(_FORMATS[x.dtype], x.attr.to_bytes(x.nbytes, "little"))[0]
