"""Derivatives with respect to the stored values of sparse arrays."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from jax._src import ops
from jax._src.api import arguments, differentiation, jacobians
from jax._src.base import source
from jax._src.core.values import Array
from jax._src.pytrees import tree, tree_nodes
from jax._src.sparse.conversion import to_bcoo
from jax._src.sparse.formats import BatchedSparse, is_sparse, replaced


@dataclasses.dataclass(frozen=True)
class _Data:
    """Stands for the sparse array with this number, of which only the data is differentiated."""

    data: Array
    number: int


tree_nodes.register_dataclass(_Data, ["data"], ["number"])


def _with_data(mat: Any, data: Array) -> Any:
    """`mat` with other data. Axes that the data has gained in front are batch axes."""
    leading = data.shape[: data.ndim - mat.data.ndim]
    if not leading:
        return replaced(mat, data=data)
    stored, static = (mat := mat if isinstance(mat, BatchedSparse) else to_bcoo(mat)).tree_flatten()
    indices = [ops.broadcast(x, leading) for x in stored[1:]]
    return type(mat)((data, *indices), **static | {"shape": leading + mat.shape})


def _by_data(
    transformation: Callable[..., Any],
    fun: Callable[..., Any],
    argnums: int | Sequence[int],
    **options: Any,
) -> Callable[..., Any]:
    arguments.check_callable(fun, transformation.__name__)
    positions, is_several = arguments.as_positions(argnums), isinstance(argnums, Iterable)

    @arguments.wraps(fun)
    @source.api_boundary
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        function, chosen = differentiation.fix_others(fun, positions, args, kwargs)
        leaves, structure = tree.flatten(chosen, is_sparse)
        inputs = [_Data(x.data, i) if is_sparse(x) else x for i, x in enumerate(leaves)]

        def restored(value: Any) -> Any:
            return tree.map(
                lambda x: _with_data(leaves[x.number], x.data) if isinstance(x, _Data) else x,
                value,
                is_leaf=lambda x: isinstance(x, _Data),
            )

        derivative = transformation(
            lambda *values: function(*restored(values)),
            tuple(range(len(chosen))) if is_several else 0,
            **options,
        )
        return restored(derivative(*structure.unflatten(inputs)))

    return differentiated


def value_and_grad(
    fun: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False, **kwargs: Any
) -> Callable[..., Any]:
    """Like `jax.value_and_grad`. See `sparse.grad`."""
    return _by_data(differentiation.value_and_grad, fun, argnums, has_aux=has_aux, **kwargs)


def grad(
    fun: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False, **kwargs: Any
) -> Callable[..., Any]:
    """Like `jax.grad`. The gradient for a sparse argument is sparse, with the same indices.

    >>> from jax.experimental import sparse
    >>> sparse.grad(lambda a: (a @ jnp.arange(2.0)).sum())(sparse.eye(2)).data
    Array([0., 1.], dtype=float32)
    """
    return _by_data(differentiation.grad, fun, argnums, has_aux=has_aux, **kwargs)


def jacfwd(
    fun: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False, **kwargs: Any
) -> Callable[..., Any]:
    """Like `jax.jacfwd`. For a sparse argument it is sparse, with the result's axes as batch."""
    return _by_data(jacobians.jacfwd, fun, argnums, has_aux=has_aux, **kwargs)


def jacrev(
    fun: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False, **kwargs: Any
) -> Callable[..., Any]:
    """Like `sparse.jacfwd`, in reverse mode."""
    return _by_data(jacobians.jacrev, fun, argnums, has_aux=has_aux, **kwargs)
