"""The product of a sparse matrix and a dense one as a primitive, so that cuSPARSE can compute it.

It is bound only where a GPU's kernels are installed. Elsewhere, products.py writes the gather and
the scatter that it expands to.
"""

from __future__ import annotations

import math
from typing import Any

from jax._src import ops
from jax._src.control.cond import cond
from jax._src.core.primitive import Axis, Batched, Linear, Tangent
from jax._src.core.values import Array
from jax._src.devices import gpu_libraries
from jax._src.linalg import gpu_kernels
from jax._src.linalg.families import SUPPORTED_DTYPES
from jax._src.linalg.matrices import as_column, resized
from jax._src.ops.arithmetic import known_factor
from jax._src.ops.families import Differentiable
from jax._src.ops.products import Roles
from jax._src.options import config
from jax._src.sparse import ordering
from jax._src.sparse.entries import LARGEST_INT32, Entries, densified, entries_of, lowered, read_at
from jax._src.sparse.formats import BCOO
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.dtypes import DType

# For fewer multiplications, waiting to learn whether the entries are in order costs too much.
FEWEST_FOR_LIBRARY = 2**16


def applies(mat: BCOO, roles: Roles, dtype: DType) -> bool:
    """Whether `mat` is a stack of matrices, and the other operand one matrix or a like stack."""
    return (
        gpu_libraries.any_installed()
        and (mat.n_sparse, mat.n_dense, len(roles.contracting)) == (2, 0, 1)
        and roles.contracting[0] >= mat.n_batch
        and roles.batch in ((), tuple(range(mat.n_batch)))
        and dtypes.accumulator(dtype) in SUPPORTED_DTYPES
    )


def multiply(mat: BCOO, x: Array, roles: Roles, dtype: DType) -> Array:
    """`x` has its batch axes first, and then the one to sum over."""
    entries, rank = entries_of(mat), len(roles.batch) + 1
    data, x = (ops.convert(z, dtypes.accumulator(dtype)) for z in (entries.data, x))
    result = sparse_product_p.bind(
        data,
        *entries.coordinates,
        entries.valid,
        ops.reshape(x, (*x.shape[:rank], math.prod(x.shape[rank:]))),
        shape=entries.extents,
        transposed=roles.contracting[0] == mat.n_batch,
    )
    return ops.reshape(result, result.shape[:-1] + x.shape[rank:])


def _rows_at(entries: Entries, axis: int, x: Array) -> Array:
    """For each entry, the row of `x` that its coordinate along `axis` names."""
    if x.ndim > 2:
        return read_at(entries.along([axis]), x)
    rows = read_at(lowered(entries).along([entries.n_batch + axis]), x)
    return ops.reshape(rows, entries.valid.shape + x.shape[-1:])


class SparseProduct(Differentiable, gpu_kernels.MayUseGpuKernel):
    """(data, rows, columns, valid, x) -> the product with `x`, which may lack the batch axes."""

    def infer(self, data: ArrayType, *others: ArrayType, shape: Any, transposed: bool) -> ArrayType:
        extents = (*data.shape[:-1], shape[transposed], others[-1].shape[-1])
        return data.update(extents, weak_type=False)

    def expand(
        self,
        data: Array,
        rows: Array,
        columns: Array,
        valid: Array,
        x: Array,
        *,
        shape: Any,
        transposed: bool,
    ) -> Array:
        entries = Entries(data, (rows, columns), valid, shape, rows.dtype)
        terms = as_column(entries.values()) * _rows_at(entries, not transposed, x)
        return densified(entries.along([int(transposed)]).replace(data=terms))

    def partial(self, index: int, tangent: Array, _: Array, *operands: Array, **params: Any) -> Any:
        return self.bind(*operands[:index], tangent, *operands[index + 1 :], **params)

    def transpose(
        self, cotangent: Array, data: Any, *others: Any, shape: Any, transposed: bool
    ) -> list[Tangent]:
        rows, columns, valid, x = others
        if isinstance(data, Linear):
            pattern = Entries(valid, (rows, columns), valid, shape, rows.dtype)
            read = _rows_at(pattern, not transposed, known_factor(x))
            return [(_rows_at(pattern, transposed, cotangent) * read).sum(-1), *[None] * 4]
        # Safe gradients change the multiplications that they see.
        apply = self.expand if config.current().safe_gradients else self.bind
        each = apply(data, rows, columns, valid, cotangent, shape=shape, transposed=not transposed)
        return [*[None] * 4, ops.reduce_sum(each, range(each.ndim - x.aval.ndim))]

    def batch(self, axis: Axis, *operands: Batched, **params: Any) -> Batched:
        *matrix, x = operands
        if all(part.dim is None for part in matrix):
            sides = ops.batched_at(x, len(x.shape), axis)
            y = self.bind(*[z.value for z in matrix], ops.collapse(sides, sides.ndim - 2), **params)
            return Batched(ops.reshape(y, y.shape[:-1] + sides.shape[-2:]), y.ndim)
        stored = [ops.batched_at(part, 0, axis) for part in matrix]
        sides = x.value
        if x.dim is not None or sides.ndim > 2:
            sides, rank = ops.batched_at(x, 0, axis), stored[0].ndim + 1
            sides = ops.expand_dims(sides, range(1, 1 + rank - sides.ndim))
            sides = ops.broadcast_to(sides, stored[0].shape[:-1] + sides.shape[-2:])
        return Batched(self.bind(*stored, sides, **params), 0)

    def suits_gpu(self, data: ArrayType, *others: ArrayType, shape: Any, **_: Any) -> bool:
        """A shared `x` is repeated, which must not take more room than the entries' terms."""
        x = others[-1]
        return (
            data.size * x.shape[-1] >= FEWEST_FOR_LIBRARY
            and (x.ndim > data.ndim or x.shape[0] <= data.shape[-1])
            and 0 < min(shape) <= max(shape) + data.shape[-1] < LARGEST_INT32
        )

    def on_gpu(self, *operands: Array, shape: Any, transposed: bool) -> Array:
        """The library needs entries in bounds, in order and distinct, which no flag can promise."""
        (data, rows, columns, valid, x), (m, n) = operands, shape
        # Each entry of padding gets a place of its own, in rows that are added below the matrix.
        steps = ops.broadcasted_iota(dtypes.int32, valid.shape, valid.ndim - 1)
        rows = ops.select(valid, rows, m + steps // n)
        columns = ops.select(valid, columns, steps % n)
        height = m + -(-valid.shape[-1] // n)
        rises, advances = (z[..., 1:] - z[..., :-1] for z in (rows, columns))
        is_in_order = ((rises > 0) | ((rises == 0) & (advances > 0))).all()

        def by_library() -> Array:
            width, every = x.shape[-1], ops.full(valid.shape, True)
            # Counting the rows' entries pays once each is used several times.
            is_compressed = width > 1
            # cuSPARSE wants the same batch count in all three operands.
            each = ops.broadcast_to(x, data.shape[:-1] + x.shape[-2:])
            (product,) = gpu_kernels.call(
                "sparse_product",
                ops.zero_unless(valid, data),
                ordering.offsets(rows, every, height) if is_compressed else rows,
                columns,
                resized(each, height, width) if transposed else each,
                ops.full((*data.shape[:-1], n if transposed else height, width), 0, x.dtype),
                overwrites=4,
                options=[transposed, is_compressed],
                by_columns=False,
            )
            return resized(product, shape[transposed], width)

        return cond(
            is_in_order,
            by_library,
            lambda: self.expand(*operands, shape=shape, transposed=transposed),
        )


sparse_product_p = SparseProduct("sparse_product")
