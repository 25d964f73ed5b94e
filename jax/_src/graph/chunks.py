"""Elementwise work that has loops or branches, on one chunk of a large array at a time.

On whole arrays each round of a loop would go through memory, and all elements would wait for the
slowest. A chunk stays in the cache, and threads take different ones.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node, source
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType

_CHUNK, _FEWEST_CHUNKS = 512, 8


def by_chunks(
    out: Builder, result: ArrayType, operands: Sequence[Node], compute: Callable[..., Node]
) -> Node:
    """`compute(*operands)`, which must be elementwise, and take scalars in place of any operand."""
    size, operands = result.size, list(map(_unbroadcast, operands))
    is_large = type(size) is int and _FEWEST_CHUNKS * _CHUNK <= size < 2**31
    if out.platform != "cpu" or out.automatic_axes or not is_large:
        return compute(*operands)
    count, counter = -(-size // _CHUNK), ArrayType((), dtypes.int32)
    types = [counter, ArrayType((count, _CHUNK), result.dtype)]
    flat = [
        out.reshape(out.broadcast(x, result.shape), (size,)) if x.shape else x for x in operands
    ]

    def number(value: int) -> Node:
        return out.scalar(value, counter.dtype)

    def step(i: Node, rows: Node) -> list[Node]:
        start = out.op("multiply", i, number(_CHUNK))  # The last chunk moves back, so that it fits.
        parts = [
            out.op("dynamic_slice", x, start, type=x.type.update((_CHUNK,)), slice_sizes=(_CHUNK,))
            if x.shape
            else x
            for x in flat
        ]
        row = out.reshape(out.broadcast(compute(*parts), (_CHUNK,)), (1, _CHUNK))
        filled = out.op("dynamic_update_slice", rows, row, i, number(0), type=rows.type)
        return [out.op("add", i, number(1)), filled]

    body = out.region(types, step)
    if not any(x.operation in ("while", "case") for x in body.nodes):
        return compute(*operands)
    goes_on = out.region(types, lambda i, _: [out.compare("LT", i, number(count))])
    _, rows = out.multi_op(
        "while",
        number(0),
        out.full(0, types[1]),
        types=types,
        regions=[goes_on, body],
        is_parallel=True,
    )
    return out.reshape(_without_overlap(out, rows, size), result.shape)


def _unbroadcast(x: Node) -> Node:
    """The scalar that `x` repeats, if it does, so that what follows from that is computed once."""
    origin = source(x)
    is_filled = origin.operation == "broadcast_in_dim" and not origin.operands[0].shape
    return origin.operands[0] if is_filled and origin.dtype == x.dtype else x


def _without_overlap(out: Builder, rows: Node, size: int) -> Node:
    length = rows.type.size
    flat = out.reshape(rows, (length,))
    if length == size:
        return flat
    parts = [
        out.op(
            "slice",
            flat,
            type=flat.type.update((end - start,)),
            start_indices=(start,),
            limit_indices=(end,),
            strides=(1,),
        )
        for start, end in [(0, length - _CHUNK), (2 * length - _CHUNK - size, length)]
    ]
    return out.op("concatenate", *parts, type=flat.type.update((size,)), dimension=0)
