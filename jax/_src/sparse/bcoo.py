"""The functions `bcoo_*`. Most mean for a `BCOO` what their namesake in `lax` means."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from jax._src import ops
from jax._src.api.tracing import eval_shape
from jax._src.core.values import Array, ArrayLike
from jax._src.numpy import ufuncs
from jax._src.numpy.creation import asarray
from jax._src.ops.products import DotDimensionNumbers
from jax._src.sparse import conversion, elementwise, ordering, products, structure
from jax._src.sparse.capacity import check_room
from jax._src.sparse.formats import BCOO, replaced, require_format
from jax._src.sparse.rules import type_of
from jax._src.sparse.transform import sparsify
from jax._src.types import dtypes, shapes


def _as_lax(name: str, function: Callable[..., Any], mat: BCOO, *arrays: Any) -> Any:
    require_format(name, mat, BCOO)
    return sparsify(function)(mat, *arrays)


def require_any(name: str, cls: type, operands: Sequence[Any]) -> None:
    if not any(isinstance(x, cls) for x in operands):
        given = ", ".join(type(x).__name__ for x in operands)
        raise TypeError(f"{name} needs a {cls.__name__} among its operands, got ({given}).")


def bcoo_fromdense(
    mat: ArrayLike,
    *,
    nse: int | None = None,
    n_batch: int = 0,
    n_dense: int = 0,
    index_dtype: Any = dtypes.int32,
) -> BCOO:
    """Stores the nonzeros of `mat`, with room for `nse`. Without that, `mat` must be concrete.

    Too small an `nse` is a ValueError. For a traced array of floats, it makes the data NaN.
    """
    return conversion.from_dense(BCOO, mat, nse, index_dtype, n_batch, n_dense)


def bcoo_todense(mat: BCOO) -> Array:
    """The same array with every element stored."""
    require_format("bcoo_todense", mat, BCOO)
    return conversion.to_dense(mat)


def bcoo_extract(sparr: BCOO, arr: ArrayLike, *, assume_unique: bool | None = None) -> BCOO:
    """The elements of the dense `arr` at the indices of `sparr`, which has the same shape.

    Of entries at the same coordinates only the first gets the element, unless `assume_unique` is
    set. It defaults to `sparr.unique_indices`.
    """
    require_format("bcoo_extract", sparr, BCOO)
    x = asarray(arr)
    if x.shape != sparr.shape:
        raise ValueError(
            f"bcoo_extract needs arrays of one shape, got {sparr.shape} and {x.shape}."
        )
    is_unique = sparr.unique_indices if assume_unique is None else bool(assume_unique)
    return replaced(sparr, data=conversion.extract(sparr, x, assume_unique=is_unique))


def bcoo_update_layout(
    mat: BCOO,
    *,
    n_batch: int | None = None,
    n_dense: int | None = None,
    on_inefficient: str | None = "error",
) -> BCOO:
    """The same array with other numbers of batch and dense axes.

    More of either can multiply what is stored. `on_inefficient` says what then happens: 'error',
    'warn', or None for nothing.
    """
    require_format("bcoo_update_layout", mat, BCOO)
    return conversion.update_layout(mat, n_batch, n_dense, on_inefficient)


def bcoo_sort_indices(mat: BCOO) -> BCOO:
    """The same array with its entries in lexicographic order, and the padding last."""
    require_format("bcoo_sort_indices", mat, BCOO)
    return ordering.sort_indices(mat)


def without_duplicates(mat: BCOO, nse: int | None, remove_zeros: bool) -> BCOO:
    name, remove_zeros = "sum_duplicates", bool(remove_zeros)
    if nse is None:
        nse = ordering.largest_count(ordering.count_distinct(mat, remove_zeros=remove_zeros), name)
        return ordering.sum_duplicates(mat, nse=nse, remove_zeros=remove_zeros)[0]
    nse = conversion.as_nse(name, nse)
    result, needed = ordering.sum_duplicates(mat, nse=nse, remove_zeros=remove_zeros)
    has_room = nse >= min(mat.nse, math.prod(mat.shape[mat.n_batch :][: mat.n_sparse]))
    return result if has_room else check_room(name, result, needed)


def bcoo_sum_duplicates(mat: BCOO, nse: int | None = None) -> BCOO:
    """Sorts the entries, and merges those at the same coordinates.

    `nse` is as for `bcoo_fromdense`. Without it, the indices must be concrete.
    """
    require_format("bcoo_sum_duplicates", mat, BCOO)
    return without_duplicates(mat, nse, remove_zeros=False)


def bcoo_transpose(mat: BCOO, *, permutation: Sequence[int]) -> BCOO:
    """`lax.transpose`. A batch or dense axis that is moved out of its group becomes sparse."""
    return _as_lax("bcoo_transpose", lambda x: ops.transpose(x, permutation), mat)


def bcoo_reshape(
    mat: BCOO,
    *,
    new_sizes: Sequence[int],
    dimensions: Sequence[int] | None = None,
    sharding: Any = None,
) -> BCOO:
    """`lax.reshape`. A batch or dense axis that is merged with a sparse one becomes sparse."""
    return _as_lax(
        "bcoo_reshape", lambda x: ops.reshape(x, new_sizes, dimensions, out_sharding=sharding), mat
    )


def bcoo_squeeze(arr: BCOO, *, dimensions: Sequence[int]) -> BCOO:
    """`lax.squeeze`."""
    require_format("bcoo_squeeze", arr, BCOO)
    eval_shape(lambda x: ops.squeeze(x, dimensions), type_of(arr))
    return structure.squeeze(arr, dimensions=shapes.as_axes(tuple(dimensions), arr.ndim))


def bcoo_broadcast_in_dim(
    mat: BCOO, *, shape: Sequence[int], broadcast_dimensions: Sequence[int], sharding: Any = None
) -> BCOO:
    """`lax.broadcast_in_dim`. New axes in front of the sparse ones are batch axes."""

    def broadcast(x: Array) -> Array:
        return ops.broadcast_in_dim(x, shape, broadcast_dimensions, out_sharding=sharding)

    return _as_lax("bcoo_broadcast_in_dim", broadcast, mat)


def bcoo_rev(operand: BCOO, dimensions: Sequence[int]) -> BCOO:
    """`lax.rev`."""
    return _as_lax("bcoo_rev", lambda x: ops.rev(x, dimensions), operand)


def bcoo_slice(
    mat: BCOO,
    *,
    start_indices: Sequence[int],
    limit_indices: Sequence[int],
    strides: Sequence[int] | None = None,
) -> BCOO:
    """`lax.slice`."""
    return _as_lax("bcoo_slice", lambda x: ops.slice(x, start_indices, limit_indices, strides), mat)


def bcoo_dynamic_slice(mat: BCOO, start_indices: Sequence[Any], slice_sizes: Sequence[int]) -> BCOO:
    """`lax.dynamic_slice`."""
    return _as_lax(
        "bcoo_dynamic_slice", lambda x: ops.dynamic_slice(x, start_indices, slice_sizes), mat
    )


def bcoo_gather(
    operand: BCOO,
    start_indices: ArrayLike,
    dimension_numbers: ops.GatherDimensionNumbers,
    slice_sizes: Sequence[int],
    *,
    unique_indices: bool = False,
    indices_are_sorted: bool = False,
    mode: str | ops.GatherScatterMode | None = None,
    fill_value: Any = None,
) -> BCOO:
    """`lax.gather`. The mode 'fill' needs `fill_value=0`."""

    def gather(x: Array, starts: Array) -> Array:
        return ops.gather(
            x, starts, dimension_numbers, slice_sizes, mode=mode, fill_value=fill_value
        )

    return _as_lax("bcoo_gather", gather, operand, asarray(start_indices))


def bcoo_concatenate(operands: Sequence[BCOO], *, dimension: int) -> BCOO:
    """`lax.concatenate`."""
    require_any("bcoo_concatenate", BCOO, operands)
    return sparsify(lambda *xs: ops.concatenate(xs, dimension))(*operands)


def bcoo_reduce_sum(mat: BCOO, *, axes: Sequence[int]) -> BCOO:
    """The sum over `axes`. It is sparse even if it is a scalar."""
    require_format("bcoo_reduce_sum", mat, BCOO)
    return elementwise.reduce_sum(mat, axes=shapes.as_axes(tuple(axes), mat.ndim))


def bcoo_multiply_dense(sp_mat: BCOO, v: ArrayLike) -> Array:
    """The data of `sp_mat * v`, whose indices are those of `sp_mat`."""
    product = _as_lax("bcoo_multiply_dense", ufuncs.multiply, sp_mat, asarray(v))
    if product.shape != sp_mat.shape:
        raise ValueError(
            f"bcoo_multiply_dense needs a factor that broadcasts to {sp_mat.shape}, but the "
            f"product has shape {product.shape}. Use `*`."
        )
    return product.data


def bcoo_multiply_sparse(lhs: BCOO, rhs: BCOO) -> BCOO:
    """The elementwise product of two sparse arrays."""
    require_format("bcoo_multiply_sparse", rhs, BCOO)
    return _as_lax("bcoo_multiply_sparse", ufuncs.multiply, lhs, rhs)


def bcoo_dot_general(
    lhs: BCOO | ArrayLike,
    rhs: BCOO | ArrayLike,
    *,
    dimension_numbers: DotDimensionNumbers,
    precision: Any = None,
    preferred_element_type: Any = None,
    out_sharding: Any = None,
) -> BCOO | Array:
    """`lax.dot_general`. The result is sparse if both operands are. `precision` has no effect."""

    def dot(x: Array, y: Array) -> Array:
        return ops.dot_general(
            x, y, dimension_numbers, None, preferred_element_type, out_sharding=out_sharding
        )

    return sparsify(dot)(lhs, rhs)


def bcoo_dot_general_sampled(
    A: ArrayLike,  # noqa: N803
    B: ArrayLike,  # noqa: N803
    indices: ArrayLike,
    *,
    dimension_numbers: DotDimensionNumbers,
) -> Array:
    """The elements of `lax.dot_general(A, B)` at the `indices` of a `BCOO`, and only those.

    The result is the data of that `BCOO`.
    """
    lhs, rhs, places = asarray(A), asarray(B), asarray(indices)
    shape = eval_shape(lambda x, y: ops.dot_general(x, y, dimension_numbers), lhs, rhs).shape
    pattern = pattern_of("bcoo_dot_general_sampled", places, shape)
    numbers: Any = tuple(tuple(map(shapes.integers, pair)) for pair in dimension_numbers)
    return products.sampled_dot(pattern, lhs, rhs, numbers=numbers)


def pattern_of(function: str, indices: Array, shape: shapes.Shape) -> BCOO:
    """A `BCOO` of which only the indices matter."""
    n_batch = indices.ndim - 2
    if n_batch < 0 or n_batch + indices.shape[-1] > len(shape):
        raise ValueError(
            f"{function} needs indices of shape (*batch, nse, n_sparse) for an array of shape "
            f"{shape}, got {indices.shape}."
        )
    blocks = (*shape[:n_batch], indices.shape[-2], *shape[n_batch + indices.shape[-1] :])
    return BCOO((ops.full(blocks, False), indices), shape=shape)


def bcoo_conv_general_dilated(
    lhs: BCOO | ArrayLike,
    rhs: BCOO | ArrayLike,
    *,
    window_strides: Sequence[int],
    padding: Any,
    lhs_dilation: Sequence[int] | None = None,
    rhs_dilation: Sequence[int] | None = None,
    dimension_numbers: Any = None,
    feature_group_count: int = 1,
    batch_group_count: int = 1,
    precision: Any = None,
    preferred_element_type: Any = None,
    out_sharding: Any = None,
) -> BCOO:
    """`lax.conv_general_dilated`, with a sparse result. `precision` has no effect."""
    require_any("bcoo_conv_general_dilated", BCOO, [lhs, rhs])

    def convolve(x: Array, kernel: Array) -> Array:
        return ops.conv_general_dilated(
            x,
            kernel,
            window_strides,
            padding,
            lhs_dilation,
            rhs_dilation,
            dimension_numbers,
            feature_group_count,
            batch_group_count,
            preferred_element_type=preferred_element_type,
            out_sharding=out_sharding,
        )

    return sparsify(convolve)(lhs, rhs)
