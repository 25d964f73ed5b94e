"""Reductions, products and convolutions: as generated loops, or as calls of native kernels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from jax._src.cpu import movement
from jax._src.cpu.values import (
    ITEM_SIZES,
    SHORT_AXIS,
    Function,
    Layout,
    Reduction,
    Shape,
    Value,
    Values,
    dense_strides,
    is_contiguous,
)
from jax._src.ops.products import DimensionNumbers, roles
from jax._src.types import dtypes, shapes
from jax._src.types.dtypes import DType

# A long reduction goes in parts, which keeps sums accurate, and gives each thread its own.
_FEWEST_FOR_PARTS, _ROWS_PER_PART, _TERMS_PER_PART = 1 << 14, 128, 1 << 13
_MOST_PARTIAL_RESULTS = 1 << 22

# The kernel for products works on tiles, which a thinner or smaller one would not fill.
_FEWEST_ROWS, _FEWEST_COLUMNS, _LEAST_WORK = 3, 3, 1 << 9
# The kernel would drift on a longer sum, so it gets blocks of so many terms. Threads share those.
_TERMS_PER_BLOCK, _TERMS_PER_WIDE_BLOCK, _MOST_NARROW_RESULTS = 1 << 13, 1 << 16, 1 << 16
# A weight's gradient sums over examples. Cut there, each thread reads those that it has just made.
_FEWEST_SHARED_TERMS, _LEAST_SHARED_WORK = 512, 1 << 18


class Tensor(NamedTuple):
    """What a native kernel is told of an array.

    Attributes:
      code: its dtype, as XLA's FFI numbers them.
      offset: for an operand, the elements of the argument that come before it.
      is_shifted: whether one more argument adds to that.
    """

    code: int
    shape: Shape
    nbytes: int
    offset: int = 0
    is_shifted: bool = False


class NativeCall(NamedTuple):
    name: str
    options: tuple[int, ...]
    operands: tuple[Tensor, ...]
    results: tuple[Tensor, ...]
    flops: int


_CODES = dict(
    zip(
        [
            "bool",
            "int8",
            "int16",
            "int32",
            "int64",
            "uint8",
            "uint16",
            "uint32",
            "uint64",
            "float16",
            "float32",
            "float64",
            "complex64",
            "bfloat16",
            "complex128",
            "float8_e5m2",
            "float8_e4m3fn",
            "float8_e4m3b11fnuz",
            "float8_e5m2fnuz",
            "float8_e4m3fnuz",
            "float8_e4m3",
            "float8_e3m4",
            "float8_e8m0fnu",
        ],
        [*range(1, 13), 15, 16, 18, 19, 20, 23, 24, 25, 28, 29, 33],
        strict=True,
    )
)


def type_code(dtype: DType) -> int:
    """Its number in `XLA_FFI_DataType`."""
    return _CODES[dtypes.carrier(dtype).name]


def tensor(shape: Shape, dtype: str) -> Tensor:
    stored = dtypes.of_kind(dtype[0], int(dtype[1:]))
    return Tensor(type_code(stored), shape, math.prod(shape) * stored.itemsize)


def call_native(
    values: Values,
    name: str,
    options: Sequence[int],
    operands: Sequence[tuple[Value, Tensor]],
    results: Sequence[tuple[Shape, str, Tensor]],
    flops: int = 0,
    takes_strides: bool = False,
    is_foreign: bool = False,
    has_effect: bool = False,
) -> list[Value]:
    """A contiguous view is passed without a copy, and any view if the kernel `takes_strides`."""
    args, tensors = [], []
    for x, described in operands:
        if x.op == "view" and not (takes_strides or is_contiguous(x)):
            x = values.make("copy", (x,), x.shape, x.dtype)
        source, layout, shift = values.layout(x)
        args += [source] if shift is None else [source, shift]
        tensors.append(described._replace(offset=layout.offset, is_shifted=shift is not None))
    attr = NativeCall(name, tuple(options), tuple(tensors), tuple(x for *_, x in results), flops)
    # A user's handler may fail, so it must not leave a loop that takes no step.
    call = (values.pinned if is_foreign else values.make)("native", args, (), "bool", attr)
    values.block.effects += [call] * has_effect
    return [
        values.make("result", (call,), shape, dtype, i)
        for i, (shape, dtype, _) in enumerate(results)
    ]


def reduce(
    values: Values, arrays: Sequence[Value], initial: Sequence[Value], how: Reduction
) -> list[Value]:
    x, terms = arrays[0], math.prod(shapes.take(arrays[0].shape, how.axes))
    kept = shapes.without(x.shape, how.axes)
    if terms == 0:
        return [values.broadcast(start, kept) for start in initial]
    if x.dtype == "bool" and x.op == "param" and how.combiner in ("and", "or"):
        # A vector of bools is a mask, which LLVM would make of the bytes at each step.
        as_bytes, start = values.convert(x, "u8"), values.convert(initial[0], "u8")
        return [values.convert(reduce(values, [as_bytes], [start], how)[0], "bool")]
    long_axes = [axis for axis in how.axes if x.shape[axis] > 1]
    is_short = terms <= SHORT_AXIS or x.rows <= math.prod(x.shape[: long_axes[0]])
    parts = 1 if is_short or how.is_ordered else _count_parts(x, long_axes, terms)
    op, shape = "fold" if is_short else "reduce", kept if parts == 1 else (parts, *kept)
    results = [
        values.make(
            op, (*arrays, *initial), shape, start.dtype, how._replace(output=i, parts=parts)
        )
        for i, start in enumerate(initial)
    ]
    combiner = "add" if how.combiner == "dot" else how.combiner
    return results if parts == 1 else reduce(values, results, initial, Reduction((0,), combiner))


def _count_parts(x: Value, axes: list[int], terms: int) -> int:
    kept = (a for a in range(axes[0], len(x.shape)) if a not in axes and x.shape[a] > 1)
    end, results = next(kept, len(x.shape)), x.size // terms
    leading = math.prod(x.shape[axes[0] : end])
    # Threads can share no other loop, and the terms may be costly.
    parts = SHORT_AXIS if results <= SHORT_AXIS and x.size >= _FEWEST_FOR_PARTS // 16 else 1
    if x.size >= _FEWEST_FOR_PARTS:
        is_by_columns = math.prod(x.shape[end:]) > terms // leading * SHORT_AXIS
        parts = max(parts, terms // (_ROWS_PER_PART if is_by_columns else _TERMS_PER_PART))
    parts += -parts % SHORT_AXIS * (parts > 1)  # So that threads get equal shares.
    return max(min(leading, parts, _MOST_PARTIAL_RESULTS // results), 1)


def dot(values: Values, x: Value, y: Value, numbers: DimensionNumbers) -> Value:
    left, right = roles(numbers, len(x.shape), len(y.shape))
    batch, rows, terms = (shapes.take(x.shape, axes) for axes in left)
    columns = shapes.take(y.shape, right.free)
    shape = batch + rows + columns
    if x.size == 0:
        return values.broadcast(values.const(0, x.dtype), shape)
    x = values.transpose(x, left.batch + left.free + left.contracting)
    y = values.transpose(y, right.batch + right.free + right.contracting)
    m, n, k = map(math.prod, (rows, columns, terms))
    is_tiled = m >= _FEWEST_ROWS and n >= _FEWEST_COLUMNS and k > SHORT_AXIS
    if x.dtype[0] == "f" and is_tiled and m * n * k >= _LEAST_WORK:
        a, b = values.reshape(x, (*batch, m, k)), values.reshape(y, (*batch, n, k))
        return values.reshape(_matmul(values, a, b), shape)

    # The summed axes go before the columns if those are what lies together in memory.
    strides = values.layout(y)[1].strides
    is_by_rows = (
        n > SHORT_AXIS and 1 in strides[len(batch) : len(batch) + len(columns)] and k > SHORT_AXIS
    )
    first = len(batch + rows) + len(columns) * (not is_by_rows)
    summed = range(first, first + len(terms))
    space = (*shape[:first], *terms, *shape[first:])
    kept = shapes.other_axes(len(space), summed)
    x = values.broadcast(x, space, (*kept[: len(batch + rows)], *summed))
    y = values.broadcast(y, space, (*kept[: len(batch)], *kept[len(batch + rows) :], *summed))
    return reduce(values, [x, y], [values.const(0, x.dtype)], Reduction(tuple(summed), "dot"))[0]


def _matmul(values: Values, x: Value, y: Value) -> Value:
    """[batch..., m, k] times [batch..., n, k]."""
    *batch, m, k = x.shape
    n, rank = y.shape[-2], len(batch)
    block = _TERMS_PER_BLOCK if m * n <= _MOST_NARROW_RESULTS else _TERMS_PER_WIDE_BLOCK
    if k >= 2 * block:
        return _in_blocks(values, x, y, block)
    if (
        not batch
        and k >= max(_FEWEST_SHARED_TERMS, 4 * m, 4 * n)
        and m * n * k >= _LEAST_SHARED_WORK
    ):
        return _in_blocks(values, x, y, k // SHORT_AXIS)
    if y.block is not values.block and values.layout(y)[1].strides[-2] != 1:
        # The kernel would transpose it in each step of the loop.
        swap = (*range(rank), rank + 1, rank)
        turned = values.transpose(y, swap)
        y = values.transpose(values.make("copy", (turned,), turned.shape, y.dtype), swap)
    steps = [stride for z in (x, y) for stride in values.layout(z)[1].strides]
    operands, shape = [(z, tensor((), z.dtype)) for z in (x, y)], (*batch, m, n)
    result, flops = (shape, x.dtype, tensor(shape, x.dtype)), 2 * math.prod(shape) * k
    return call_native(values, "matmul", (*shape, k, *steps), operands, [result], flops, True)[0]


def _in_blocks(values: Values, x: Value, y: Value, block: int) -> Value:
    count, rest = divmod(x.shape[-1], block)
    blocks = [
        values.restrided(z, (count, *z.shape[:-1], block), lambda s: (s[-1] * block, *s))
        for z in (x, y)
    ]
    zero = values.const(0, x.dtype)
    (total,) = reduce(values, [_matmul(values, *blocks)], [zero], Reduction((0,), "add"))
    if rest == 0:
        return total
    first = (*[0] * (len(x.shape) - 1), count * block)
    rests = [values.restrided(z, (*z.shape[:-1], rest), tuple, first) for z in (x, y)]
    return values.elementwise("add", total, _matmul(values, *rests))


def convolve(
    values: Values, x: Value, kernel: Value, shape: Shape, params: dict[str, Any]
) -> Value:
    """For each group, the product of all windows with the kernel."""
    lhs_spec, rhs_spec, out_spec = params["dimension_numbers"]
    x, kernel = values.transpose(x, lhs_spec), values.transpose(kernel, rhs_spec)
    pairs = zip(params["padding"], params["lhs_dilation"], strict=True)
    padding = [(0, 0, 0), (0, 0, 0), *[(low, high, step - 1) for (low, high), step in pairs]]
    x = movement.pad(values, x, values.const(0, x.dtype), padding)
    if x.op == "concat":  # Each element is read by many windows.
        x = values.make("copy", (x,), x.shape, x.dtype)
    (batch, outputs, *counts), (_, inputs, *taps) = shapes.take(shape, out_spec), kernel.shape
    groups = params["feature_group_count"] * params["batch_group_count"]

    def strides(own: Shape) -> list[int]:
        group = own[0] * batch if params["batch_group_count"] > 1 else own[1] * inputs
        over = [s * step for s, step in zip(own[2:], params["window_strides"], strict=True)]
        within = [s * step for s, step in zip(own[2:], params["rhs_dilation"], strict=True)]
        return [group, own[0], *over, own[1], *within]

    windows = values.restrided(x, (groups, batch, *counts, inputs, *taps), strides)
    weights = values.reshape(kernel, (groups, outputs // groups, inputs, *taps))
    summed = tuple(range(2 + len(counts), len(windows.shape))), tuple(range(2, len(weights.shape)))
    sums = dot(values, windows, weights, (summed, ((0,), (0,))))
    sums = values.transpose(sums, (1, 0, len(sums.shape) - 1, *range(2, len(sums.shape) - 1)))
    sums = values.reshape(sums, (batch, outputs, *counts))
    return values.transpose(sums, shapes.inverse_permutation(out_spec))


def accumulate(
    values: Values,
    parts: Sequence[Value],
    initial: Sequence[Value],
    combiner: str | Function,
    axis: int,
    reverse: bool,
) -> list[Value]:
    """A running reduction."""

    def flipped(x: Value) -> Value:
        return movement.flipped(values, x, [axis] * reverse)

    args, shape = (*map(flipped, parts), *initial), parts[0].shape
    how = Reduction((axis,), combiner, is_ordered=True, is_running=True)
    if shape[axis] == 1:
        return list(parts)
    return [
        flipped(values.make("reduce", args, shape, x.dtype, how._replace(output=i)))
        for i, x in enumerate(parts)
    ]


def top_k(values: Values, x: Value, k: int) -> tuple[Value, Value]:
    """The kernel compares integers, which are made to be in the total order of `x`."""
    op, integer = values.elementwise, "i64" if ITEM_SIZES[x.dtype] == 8 else "i32"
    highest = values.const(2 ** (8 * ITEM_SIZES[integer] - 1) - 1, integer)
    if x.dtype[0] == "f":
        bits = op("bitcast", x, dtype=integer)
        is_negative = op("compare", bits, values.const(0, integer), dtype="bool", attr="LT")
        keys = op("select", is_negative, op("xor", bits, highest), bits)
    elif x.dtype in ("u32", "u64"):
        keys = op("xor", values.convert(x, integer), op("not", highest))
    else:
        keys = values.convert(x, integer)
    shape = (*x.shape[:-1], k)
    operands, results = [(keys, tensor(x.shape, integer))], [(shape, "i32", tensor(shape, "i32"))]
    (positions,) = call_native(values, "top_k", (), operands, results, x.size)
    layout = Layout(0, (*dense_strides(x.shape)[:-1], 0))
    return values.make("gather", (x, positions), shape, x.dtype, layout), positions
