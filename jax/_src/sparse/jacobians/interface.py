"""The public functions. They import the rest on first use, since that loads SciPy."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from jax._src.api import arguments
from jax._src.api.chunking import check_chunk_size
from jax._src.api.differentiation import grad
from jax._src.api.jacobians import Evaluation, jacobian_function
from jax._src.base import source
from jax._src.core.staging import StagingTrace
from jax._src.core.values import Array, typeof
from jax._src.linalg.matrices import check_choice
from jax._src.pytrees import tree
from jax._src.types import dtypes

if TYPE_CHECKING:
    from jax._src.sparse.jacobians.dependence import Pattern


def _passes(name: str, sparsity: Any, mode: str, chunk_size: int | None, **options: bool) -> Any:
    from jax._src.sparse.jacobians.passes import SparseJacobian

    check_choice(name, "mode", mode, ("auto", "fwd", "rev"))
    check_chunk_size(name, chunk_size)
    return SparseJacobian(name, sparsity, mode, chunk_size, **options).compute


def sparse_jacobian(
    fun: Callable[..., Any],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    *,
    sparsity: Any = None,
    mode: str = "auto",
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """Like `jax.jacfwd`, with a `BCOO` for each block, in a few passes however many columns it has.

    Columns that share no row are computed in one pass.

    Args:
      fun: the function to differentiate.
      argnums, has_aux, holomorphic: as for `jax.jacfwd`.
      sparsity: where the Jacobian may be nonzero, as a matrix of all the result's elements by all
        the argument's: a SciPy sparse matrix, a `BCOO` or a mask, which is not traced. An entry
        that it lacks makes others wrong. None finds it as `jacobian_sparsity` does, at each call
        or trace.
      mode: "fwd" or "rev" uses only that kind of pass. "auto" gives long rows to reverse passes.
      chunk_size: how many passes to make at once. The default is all.

    >>> from jax.experimental import sparse
    >>> jacobian = sparse.sparse_jacobian(lambda x: x[1:] * x[:-1])(jnp.array([1.0, 2.0, 3.0]))
    >>> jacobian.nse, jacobian.todense().tolist()
    (4, [[2.0, 1.0, 0.0], [0.0, 3.0, 2.0]])
    """
    compute = _passes("sparse_jacobian", sparsity, mode, chunk_size, holomorphic=holomorphic)
    return jacobian_function(fun, argnums, has_aux, compute, with_value=False)


def value_and_sparse_jacobian(
    fun: Callable[..., Any],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    *,
    sparsity: Any = None,
    mode: str = "auto",
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """Like `sparse_jacobian`, but gives the pair (what `fun` returns, the Jacobian).

    >>> from jax.experimental import sparse
    >>> value, jacobian = sparse.value_and_sparse_jacobian(jnp.square)(jnp.array([1.0, 3.0]))
    >>> value.tolist(), jacobian.data.tolist()
    ([1.0, 9.0], [2.0, 6.0])
    """
    compute = _passes("sparse_jacobian", sparsity, mode, chunk_size, holomorphic=holomorphic)
    return jacobian_function(fun, argnums, has_aux, compute, with_value=True)


def sparse_hessian(
    fun: Callable[..., Any],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    *,
    sparsity: Any = None,
    mode: str = "auto",
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """The `sparse_jacobian` of the gradient of a scalar function. One triangle of `sparsity` will
    do.

    >>> from jax.experimental import sparse
    >>> hessian = sparse.sparse_hessian(lambda x: x[0] * x[2] + x[1] ** 2)(jnp.ones(3))
    >>> hessian.indices.tolist(), hessian.data.tolist()
    ([[0, 2], [1, 1], [2, 0]], [1.0, 2.0, 1.0])
    """
    compute = _passes(
        "sparse_hessian", sparsity, mode, chunk_size, holomorphic=holomorphic, is_symmetric=True
    )
    gradient = grad(fun, argnums, has_aux, holomorphic)
    return jacobian_function(gradient, argnums, has_aux, compute, with_value=False)


def jacobian_sparsity(
    fun: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Pattern]:
    """A function with the arguments of `fun` that finds where its Jacobian can be nonzero.

    That is a SciPy `csr_array` of booleans: all the result's elements by all the argument's. It may
    have too many entries, but never too few, for any values of the floating arguments and of what
    is traced. Other arguments, and constants that `fun` closes over, are taken as they are.

    >>> from jax.experimental import sparse
    >>> sparse.jacobian_sparsity(jnp.diff)(jnp.zeros(3)).toarray().astype(int).tolist()
    [[1, 1, 0], [0, 1, 1]]
    """
    from jax._src.sparse.jacobians.passes import found_pattern

    def compute(function: Callable[[Any], Any], inputs: Any) -> Evaluation:
        return Evaluation(None, found_pattern(function, inputs), None)

    find = jacobian_function(fun, argnums, has_aux, compute, with_value=True)

    @arguments.wraps(fun)
    @source.api_boundary
    def sparsity(*args: Any, **kwargs: Any) -> Any:
        with StagingTrace() as trace:
            args, kwargs = tree.map(functools.partial(_traced_if_floating, trace), (args, kwargs))
            return find(*args, **kwargs)[1]

    return sparsity


def _traced_if_floating(trace: StagingTrace, leaf: Any) -> Any:
    is_array = isinstance(leaf, Array | np.ndarray | np.generic)
    is_floating = dtypes.is_inexact(leaf.dtype) if is_array else isinstance(leaf, float | complex)
    return trace.new_input(typeof(leaf)) if is_floating else leaf


def hessian_sparsity(
    fun: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Pattern]:
    """The `jacobian_sparsity` of the gradient of a real scalar function.

    >>> from jax.experimental import sparse
    >>> sparse.hessian_sparsity(lambda x: x[0] * x[1] + x[2])(jnp.zeros(3)).nnz
    2
    """
    return jacobian_sparsity(grad(fun, argnums, has_aux), argnums, has_aux)
