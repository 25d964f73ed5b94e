"""Exchanging runs of rows, whose lengths are known only when the program runs."""

from __future__ import annotations

from typing import Any

from jax._src import ops
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.parallel.collectives import Groups, all_gather, all_to_all
from jax._src.types import dtypes


def ragged_all_to_all(
    operand: ArrayLike,
    output: ArrayLike,
    input_offsets: ArrayLike,
    send_sizes: ArrayLike,
    output_offsets: ArrayLike,
    recv_sizes: ArrayLike,
    *,
    axis_name: Any,
    axis_index_groups: Groups = None,
) -> Array:
    """`output`, in which the runs of rows that the positions send to this one are written.

    The four vectors have the same number of entries for each position along the named axis, in the
    order of those. Every position is sent the whole of each `operand`, and picks its rows.

    Args:
      operand: the rows to send.
      output: gives the rows of the result that no run covers.
      input_offsets, send_sizes: where in `operand` each run starts, and its length.
      output_offsets: where in its receiver's `output` each run goes.
      recv_sizes: the lengths of the runs that arrive here.
      axis_name, axis_index_groups: as for `all_to_all`.
    """
    x, target = as_array(operand, "The operand"), as_array(output, "The output")
    vectors = list(map(as_array, (input_offsets, send_sizes, output_offsets, recv_sizes)))
    if not x.ndim or not target.ndim or (x.shape[1:], x.dtype) != (target.shape[1:], target.dtype):
        raise ValueError(
            f"ragged_all_to_all needs an operand and an output with rows of one type, got "
            f"{x.aval.str_short()} and {target.aval.str_short()}."
        )
    if any(v.shape != (vectors[0].size,) or not dtypes.is_integer(v.dtype) for v in vectors):
        raise ValueError(
            "The offsets and sizes of ragged_all_to_all must be integer vectors of one length, got "
            f"{', '.join(v.aval.str_short() for v in vectors)}."
        )
    options: dict[str, Any] = {"axis_index_groups": axis_index_groups}
    sources, _, starts, sizes = (ops.convert(v, dtypes.default("i")) for v in vectors)
    sources, starts = all_to_all((sources, starts), axis_name, 0, 0, tiled=True, **options)
    rows = all_gather(x, axis_name, **options)
    if not (sizes.size and x.shape[0] and target.size):
        return target

    # A table with an entry for each row of the output and each run.
    shape = target.shape[0], sizes.size
    sources, starts, sizes = (ops.broadcast_to(v, shape) for v in (sources, starts, sizes))
    offset = ops.sub(ops.broadcasted_iota(int, shape, 0), starts)
    is_inside = ops.bitwise_and(ops.ge(offset, ops.constant(offset, 0)), ops.lt(offset, sizes))
    run = ops.broadcasted_iota(int, shape, 1)
    sender = ops.div(run, ops.constant(run, shape[1] // rows.shape[0]))
    place = ops.add(ops.mul(sender, ops.constant(run, x.shape[0])), ops.add(sources, offset))
    places = ops.reduce_max(ops.zero_unless(is_inside, place), [1])

    numbers = ops.GatherDimensionNumbers(tuple(range(1, x.ndim)), (0,), (0,))
    indices, sizes_of_row = ops.expand_dims(places, [1]), (1, *x.shape[1:])
    arrived = ops.gather(ops.collapse(rows, 0, 2), indices, numbers, sizes_of_row, mode="clip")
    is_written = ops.broadcast_in_dim(ops.reduce_or(is_inside, [1]), target.shape, [0])
    return ops.select(is_written, arrived, target)
