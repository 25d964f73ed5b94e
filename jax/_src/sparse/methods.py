"""Installs the constructors, operators and methods of the sparse formats."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from jax._src.base.extension import extends
from jax._src.base.source import api_boundary
from jax._src.core.values import Array
from jax._src.eager.composite import composite
from jax._src.numpy.operands import HOST_TYPES
from jax._src.sparse import bcoo, conversion
from jax._src.sparse.formats import (
    BCOO,
    BCSR,
    COO,
    CSC,
    CSR,
    BatchedSparse,
    JAXSparse,
    require_format,
)
from jax._src.sparse.transform import sparsify


def _densely(mat: Any, function: Callable[..., Any], *others: Any) -> Any:
    """`function(mat, *others)` as it would be for dense arrays."""
    return sparsify(function)(
        *[conversion.to_bcoo(x) if isinstance(x, COO | CSR | CSC) else x for x in (mat, *others)]
    )


@composite
def _mixed_matmul(lhs: Any, rhs: Any) -> Array:
    return _densely(lhs, operator.matmul, rhs)


def _operator(function: Callable[..., Any], reflected: bool) -> Callable[[Any, Any], Any]:
    def method(self: Any, other: Any) -> Any:
        if not isinstance(other, (Array, JAXSparse, *HOST_TYPES)):
            return NotImplemented
        lhs, rhs = (other, self) if reflected else (self, other)
        if function is operator.matmul and not isinstance(other, JAXSparse):
            return _mixed_matmul(lhs, rhs)
        if type(other) is int and function is operator.pow and not reflected:
            return _densely(self, lambda x: x**other)
        return _densely(lhs, function, rhs)

    return api_boundary(method)


for _name in ("add", "sub", "mul", "truediv", "pow", "matmul"):
    for _prefix in ("", "r"):
        _method = _operator(getattr(operator, _name), reflected=bool(_prefix))
        setattr(JAXSparse, f"__{_prefix}{_name}__", _method)
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    setattr(BCOO, f"__{_name}__", _operator(getattr(operator, _name), reflected=False))


@extends(JAXSparse)
class _SparseMethods:
    def todense(self: Any) -> Array:
        """The same array with every element stored."""
        return conversion.to_dense(self)

    def transpose(self: Any, axes: Sequence[int] | None = None) -> Any:
        """Permutes the axes, by default into reverse order."""
        if isinstance(self, BatchedSparse):
            return _densely(self, lambda x: x.transpose(axes))
        if axes is not None:
            raise NotImplementedError(f"{type(self).__name__}.transpose takes no `axes`.")
        if not isinstance(self, COO):
            return conversion.transposed_compressed(self)
        flags = {"rows_sorted": self.cols_sorted, "cols_sorted": self.rows_sorted}
        return COO((self.data, self.col, self.row), shape=self.shape[::-1], **flags)

    @property
    def T(self: Any) -> Any:  # noqa: N802
        """The array with its axes in reverse order."""
        return self.transpose()

    def sum(self: Any, *args: Any, **kwargs: Any) -> Any:
        """As for a dense array. The result is sparse, unless it is a scalar."""
        return _densely(self, lambda x: x.sum(*args, **kwargs))

    def __neg__(self: Any) -> Any:
        return _densely(self, operator.neg)

    def __pos__(self: Any) -> Any:
        return self

    def __abs__(self: Any) -> Any:
        return _densely(self, operator.abs)

    def __getitem__(self: Any, index: Any) -> Any:
        parts = index if isinstance(index, tuple) else (index,)
        # A mask decides the result's shape, so its values must stay known while it is traced.
        known = [np.asarray(x) if getattr(x, "dtype", None) == np.bool_ else x for x in parts]
        part = _densely(self, lambda x: x[tuple(known)])
        # An empty selection reads nothing, so nothing says that it is sparse.
        return part if isinstance(part, JAXSparse) else conversion.from_dense(BCOO, part, 0, None)

    def __iter__(self: Any) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))


@extends(BCOO, BCSR)
class _BatchedMethods:
    @classmethod
    @api_boundary
    def fromdense(
        cls: Any,
        mat: Any,
        *,
        nse: int | None = None,
        index_dtype: Any = np.int32,
        n_dense: int = 0,
        n_batch: int = 0,
    ) -> Any:
        """Stores the nonzeros of `mat`, with room for `nse`, as `bcoo_fromdense` does."""
        return conversion.from_dense(cls, mat, nse, index_dtype, n_batch, n_dense)

    @classmethod
    @api_boundary
    def from_scipy_sparse(
        cls: Any, mat: Any, *, index_dtype: Any = None, n_dense: int = 0, n_batch: int = 0
    ) -> Any:
        """Copies one of SciPy's sparse arrays or matrices."""
        return conversion.from_scipy(cls, mat, index_dtype, n_batch, n_dense)

    def astype(self: Any, *args: Any, **kwargs: Any) -> Any:
        """The elements, cast to another dtype."""
        return _densely(self, lambda x: x.astype(*args, **kwargs))

    def reshape(self: Any, *args: Any, **kwargs: Any) -> Any:
        """The same elements in a new shape. One extent may be -1."""
        return _densely(self, lambda x: x.reshape(*args, **kwargs))

    def sum_duplicates(self: Any, nse: int | None = None, remove_zeros: bool = True) -> Any:
        """Sorts the entries, and merges those at the same coordinates.

        Args:
          nse: the room for entries, as in `bcoo_fromdense`. It is needed under `jit`.
          remove_zeros: whether to drop stored zeros first.
        """
        merged = bcoo.without_duplicates(conversion.to_bcoo(self), nse, remove_zeros)
        return conversion.from_ordered(type(self), merged)


@extends(BCOO)
class _CoordinateMethods:
    def sort_indices(self: Any) -> BCOO:
        """The same array with its entries in lexicographic order."""
        return bcoo.bcoo_sort_indices(self)

    def update_layout(
        self: Any,
        *,
        n_batch: int | None = None,
        n_dense: int | None = None,
        on_inefficient: str | None = "error",
    ) -> BCOO:
        """The same array with other numbers of batch and dense axes. See `bcoo_update_layout`."""
        return conversion.update_layout(self, n_batch, n_dense, on_inefficient)


@extends(BCSR)
class _RowMethods:
    @classmethod
    @api_boundary
    def from_bcoo(cls: Any, arr: BCOO) -> BCSR:
        """Compresses the rows of a `BCOO` that has two sparse axes."""
        require_format("BCSR.from_bcoo", arr, BCOO)
        return conversion.to_bcsr(arr)

    def to_bcoo(self: Any) -> BCOO:
        """The same entries, with a row for each."""
        return conversion.to_bcoo(self)


@extends(COO, CSR, CSC)
class _MatrixMethods:
    @classmethod
    @api_boundary
    def fromdense(
        cls: Any, mat: Any, *, nse: int | None = None, index_dtype: Any = np.int32
    ) -> Any:
        """Stores the nonzeros of `mat`, with room for `nse`, as `bcoo_fromdense` does."""
        return conversion.from_dense(cls, mat, nse, index_dtype)
