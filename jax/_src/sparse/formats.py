"""The classes of sparse arrays: what each one stores. `methods` adds what they can do."""

from __future__ import annotations

import copy
import math
import operator
from collections.abc import Sequence
from typing import Any, ClassVar, NoReturn, Self

from jax._src import ops
from jax._src.api.shaped_nodes import register_shaped_node
from jax._src.core.values import Array, as_array
from jax._src.numpy.creation import asarray
from jax._src.pytrees import tree_nodes
from jax._src.types import dtypes, shapes
from jax._src.types.dtypes import DType
from jax._src.types.shapes import Shape


class SparseEfficiencyError(ValueError):
    """Raised where a sparse array would be stored in a wasteful layout."""


class SparseEfficiencyWarning(UserWarning):
    """Issued where a sparse array is stored in a wasteful layout."""


class CuSparseEfficiencyWarning(SparseEfficiencyWarning):
    """For warning filters. It is never issued: a program learns as it runs if cuSPARSE applies."""


class JAXSparse:
    """The base of all sparse arrays: pytrees whose leaves are the stored arrays."""

    _stored: ClassVar[tuple[str, ...]] = ("data",)
    _static: ClassVar[tuple[str, ...]] = ("shape",)

    data: Array
    shape: Shape

    __hash__: Any = None
    __array_ufunc__ = None  # NumPy's operators then leave the work to ours.

    def __init__(self, args: Sequence[Any], *, shape: Sequence[int]) -> None:
        self.shape = shapes.as_shape(shape)

    def _store(self, args: Sequence[Any]) -> None:
        if not isinstance(args, tuple | list) or len(args) != len(self._stored):
            raise ValueError(
                f"{type(self).__name__} takes the tuple ({', '.join(self._stored)}). To convert a "
                "dense array, use `fromdense`."
            )
        for name, value in zip(self._stored, args, strict=True):
            array = value if isinstance(value, Array) else asarray(value)
            if name != "data" and not dtypes.is_integer(array.dtype):
                raise TypeError(
                    f"The {name} of a {type(self).__name__} must be integers, got {array.dtype}."
                )
            setattr(self, name, array)

    def _invalid(self, expected: str) -> NoReturn:
        given = ", ".join(f"{name}.shape={getattr(self, name).shape}" for name in self._stored)
        raise ValueError(
            f"Invalid {type(self).__name__} of shape {self.shape}: got {given}. Give {expected}."
        )

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self.data.dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements, stored or not."""
        return math.prod(self.shape)

    @property
    def nse(self) -> int:
        """The number of stored entries, padding included, for each index of the batch axes."""
        return self.data.size

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __bool__(self) -> bool:
        raise ValueError("The truth value of a sparse array is ambiguous. Use `todense` or `sum`.")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        raise TypeError(f"{self} is not made dense implicitly. Use `todense`.")

    def _details(self) -> str:
        return ""

    def __repr__(self) -> str:
        try:
            contents = f"{self.dtype}{list(self.shape)}, nse={self.nse}{self._details()}"
        except (AttributeError, IndexError):  # The leaves of a pytree may be anything.
            contents = "<invalid>"
        return f"{type(self).__name__}({contents})"

    def block_until_ready(self) -> Self:
        """Waits until the stored arrays are computed."""
        for array in self.tree_flatten()[0]:
            array.block_until_ready()
        return self

    def tree_flatten(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The stored arrays, and the constructor's keyword arguments."""
        stored = tuple(getattr(self, name) for name in self._stored)
        return stored, {name: getattr(self, name) for name in self._static}

    @classmethod
    def tree_unflatten(cls, aux_data: Any, children: Sequence[Any]) -> Self:
        """The inverse of `tree_flatten`. It checks nothing."""
        self = object.__new__(cls)
        vars(self).update(zip(cls._stored, children, strict=True))
        vars(self).update(aux_data)
        return self


def replaced(mat: Any, **attributes: Any) -> Any:
    """A copy of a sparse array with other attributes. It checks nothing."""
    result = copy.copy(mat)
    vars(result).update(attributes)
    return result


class BatchedSparse(JAXSparse):
    """A format with leading batch axes, then sparse axes, then dense axes."""

    _static = ("shape", "indices_sorted", "unique_indices")

    indices: Array
    n_batch: Any
    n_sparse: Any

    def __init__(
        self,
        args: Sequence[Any],
        *,
        shape: Sequence[int],
        indices_sorted: bool = False,
        unique_indices: bool = False,
    ) -> None:
        super().__init__(args, shape=shape)
        self.indices_sorted, self.unique_indices = bool(indices_sorted), bool(unique_indices)
        self._store(args)
        self._check()

    def _check(self) -> None:
        raise NotImplementedError

    def _is_consistent(self) -> bool:
        batch, n_batch = self.shape[: self.n_batch], self.n_batch
        return (
            self.n_dense >= 0
            and self.data.shape[n_batch:] == (self.nse, *self.shape[n_batch + self.n_sparse :])
            and all(
                shapes.try_broadcast([array.shape[:n_batch], batch]) == batch
                for array in self.tree_flatten()[0]
            )
        )

    @property
    def nse(self) -> int:
        """The number of stored entries, padding included, for each index of the batch axes."""
        return self.indices.shape[self.n_batch]

    @property
    def n_dense(self) -> int:
        """The number of trailing axes along which each entry stores a dense block."""
        return self.ndim - self.n_batch - self.n_sparse

    def _details(self) -> str:
        counts = {"n_batch": self.n_batch, "n_dense": self.n_dense}
        return "".join(f", {name}={count}" for name, count in counts.items() if count)

    def _unshared(self) -> Self:
        """The same array, with each stored array at the full extent of the batch axes."""
        stored, static = self.tree_flatten()
        batch = self.shape[: self.n_batch]
        full = [ops.broadcast_to(as_array(x), batch + x.shape[len(batch) :]) for x in stored]
        return self.tree_unflatten(static, full)

    def _entering_vmap(self, axis: int) -> tuple[Self, int]:
        position = axis + self.ndim * (axis < 0)
        if not 0 <= position < self.n_batch:
            raise ValueError(
                f"Cannot map in_axis={axis} for {self}, since only batch axes can be mapped. "
                "Make it one with `update_layout(n_batch=...)`."
            )
        return replaced(self._unshared(), shape=shapes.without(self.shape, [position])), position

    def _leaving_vmap(self, axis: int, size: int) -> tuple[Self, int]:
        position = axis + (self.ndim + 1) * (axis < 0)
        if not 0 <= position <= self.n_batch:
            raise ValueError(
                f"Cannot add out_axis={axis} to {self}, since the mapped axis becomes a batch "
                "axis, and those come first."
            )
        return replaced(self, shape=shapes.inserted(self.shape, position, size)), position


class BCOO(BatchedSparse):
    """A sparse array of any rank, as a list of coordinates and values.

    Entries at the same coordinates add up. One that is out of bounds is padding, and is ignored.

    Args:
      args: `(data, indices)`, of shapes `(*batch, nse, *dense)` and `(*batch, nse, n_sparse)`.
        Along a batch axis, either may have extent 1 and is then shared.
      shape: `(*batch, *sparse, *dense)`.
      indices_sorted: a promise that the coordinates are in lexicographic order.
      unique_indices: a promise that no two entries have the same coordinates.

    >>> from jax.experimental.sparse import BCOO
    >>> BCOO((jnp.array([1.0, 2.0]), jnp.array([[0, 1], [1, 0]])), shape=(2, 2)) @ jnp.ones(2)
    Array([1., 2.], dtype=float32)
    """

    _stored = ("data", "indices")

    def _check(self) -> None:
        if self.indices.ndim < 2 or not self._is_consistent():
            self._invalid("data (*batch, nse, *dense) and indices (*batch, nse, n_sparse)")

    @property
    def n_batch(self) -> int:
        """The number of leading axes for each index of which there is a list of entries."""
        return self.indices.ndim - 2

    @property
    def n_sparse(self) -> int:
        """The number of axes along which an entry has a coordinate."""
        return self.indices.shape[-1]


class BCSR(BatchedSparse):
    """Sparse matrices in compressed rows, with batch and dense axes as in `BCOO`.

    `args` is `(data, indices, indptr)`, of shapes `(*batch, nse, *dense)`, `(*batch, nse)` and
    `(*batch, rows + 1)`. Row `i` has the entries from `indptr[i]` up to `indptr[i + 1]`, and
    `indices` holds their columns.
    """

    _stored = ("data", "indices", "indptr")

    indptr: Array
    n_sparse = 2

    def _check(self) -> None:
        if not (
            self.indices.ndim >= 1
            and self._is_consistent()
            and self.indptr.shape[self.n_batch :] == (self.shape[self.n_batch] + 1,)
        ):
            self._invalid(
                "data (*batch, nse, *dense), indices (*batch, nse) and indptr (*batch, rows + 1)"
            )

    @property
    def n_batch(self) -> int:
        """The number of leading axes for each index of which there is a matrix."""
        return self.indices.ndim - 1


class COO(JAXSparse):
    """A sparse matrix from `args = (data, row, col)`, three vectors. `BCOO` can do much more."""

    _stored = ("data", "row", "col")
    _static = ("shape", "rows_sorted", "cols_sorted")

    row: Array
    col: Array

    def __init__(
        self,
        args: Sequence[Any],
        *,
        shape: Sequence[int],
        rows_sorted: bool = False,
        cols_sorted: bool = False,
    ) -> None:
        super().__init__(args, shape=shape)
        self.rows_sorted, self.cols_sorted = bool(rows_sorted), bool(cols_sorted)
        self._store(args)
        if self.ndim != 2 or not self.data.shape == self.row.shape == self.col.shape == (self.nse,):
            self._invalid("two axes, and three vectors of one length")


class Compressed(JAXSparse):
    """A matrix whose entries are grouped by their coordinate along one axis."""

    _stored = ("data", "indices", "indptr")
    _axis: ClassVar[int]

    indices: Array
    indptr: Array

    def __init__(self, args: Sequence[Any], *, shape: Sequence[int]) -> None:
        super().__init__(args, shape=shape)
        self._store(args)
        if not (
            self.ndim == 2
            and self.data.shape == self.indices.shape == (self.nse,)
            and self.indptr.shape == (self.shape[self._axis] + 1,)
        ):
            lines = ("rows", "columns")[self._axis]
            self._invalid(f"two axes, data (nse,), indices (nse,) and indptr ({lines} + 1,)")


class CSR(Compressed):
    """A sparse matrix in compressed rows, from `args = (data, indices, indptr)` as in SciPy."""

    _axis = 0


class CSC(Compressed):
    """A sparse matrix in compressed columns, from `args = (data, indices, indptr)` as in SciPy."""

    _axis = 1


def is_sparse(value: Any) -> bool:
    return isinstance(value, JAXSparse)


def require_format(function: str, value: Any, expected: type) -> None:
    if not isinstance(value, expected):
        raise TypeError(f"{function} needs a {expected.__name__}, got {type(value).__name__}.")


def _register(cls: type[JAXSparse]) -> None:
    stored = operator.attrgetter(*cls._stored)

    # Static data is hashed, so it cannot be the dictionary that `tree_flatten` gives.
    def flatten(mat: JAXSparse) -> tuple[Any, Any]:
        return stored(mat), tuple([(name, getattr(mat, name)) for name in cls._static])

    tree_nodes.register_pytree_node(cls, flatten, cls.tree_unflatten)
    if issubclass(cls, BatchedSparse):
        register_shaped_node(cls)


for _format in (BCOO, BCSR, COO, CSR, CSC):
    _register(_format)
