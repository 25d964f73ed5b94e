"""The elements at some places of the sorted order, which the CPU finds in linear time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jax._src import ops
from jax._src.core.primitive import Axis, Batched, Primitive, Tangent
from jax._src.core.values import Array
from jax._src.host.cpu_kernels import KernelCall
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.dimensions import is_symbolic_dim


def order_statistics(x: Array, ranks: Array) -> Array:
    """`take_along_axis(sort(x), ranks, -1)`, with the ranks clipped. Other axes are the same."""
    return order_statistics_p.bind(x, ranks)


def _take(rows: Array, indices: Array) -> Array:
    return ops.gather_along(rows, indices, rows.ndim - 1, mode="clip")


class OrderStatistics(Primitive):
    def infer(self, x: ArrayType, ranks: ArrayType) -> ArrayType:
        fits = x.ndim == ranks.ndim > 0 and x.shape[:-1] == ranks.shape[:-1]
        if (
            x.dtype not in (dtypes.float32, dtypes.float64)
            or ranks.dtype != dtypes.int32
            or not fits
        ):
            raise TypeError(
                f"{self} needs rows of float32 or float64, and as many of int32, got "
                f"{x.str_short()} and {ranks.str_short()}."
            )
        if not (is_symbolic_dim(x.shape[-1]) or 0 < x.shape[-1] < 2**31):
            raise ValueError(f"{self} needs from 1 to 2**31 - 1 elements in a row, got {x.shape}.")
        return x.update(ranks.shape)

    def native_kernel(self, x: ArrayType, ranks: ArrayType) -> KernelCall:
        return KernelCall(self.name)

    def expand(self, x: Array, ranks: Array) -> Array:
        return _take(ops.sort(x), ranks)

    def jvp(self, primals: Sequence[Array], tangents: Sequence[Any], /) -> tuple[Array, Tangent]:
        """Sorts after all, since equal elements must be told apart by their positions."""
        x, ranks = primals
        _, order = ops.sort_key_val(x, ops.broadcasted_iota(dtypes.int32, x.shape, x.ndim - 1))
        positions = _take(order, ranks)
        return _take(x, positions), _take(tangents[0], positions)

    def batch(self, axis: Axis, x: Batched, ranks: Batched) -> Batched:
        if x.dim is not None:
            return Batched(self.bind(*[ops.batched_at(z, 0, axis) for z in (x, ranks)]), 0)
        *rows, count = ranks.shape
        joined = ops.reshape(ops.batched_at(ranks, len(rows), axis), (*rows, axis.size * count))
        return Batched(
            ops.reshape(self.bind(x.value, joined), (*rows, axis.size, count)), len(rows)
        )


order_statistics_p = OrderStatistics("order_statistics")
