"""Whole matrices of derivatives."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ParamSpec, TypeVar

from jax._src import ops
from jax._src.api import arguments
from jax._src.api.differentiation import check_input, fix_others, jvp, vjp
from jax._src.api.vmap import vmap
from jax._src.base import source
from jax._src.core.values import Array, as_array
from jax._src.pytrees import tree
from jax._src.types import dtypes

P = ParamSpec("P")
R = TypeVar("R")


def _basis(values: Any) -> Any:
    """All unit vectors of a pytree, stacked along a new first axis of each leaf."""
    leaves, structure = tree.flatten(values)
    total = sum(leaf.size for leaf in leaves)

    def block(leaf: Array, start: int) -> Array:
        rows, columns = (ops.broadcasted_iota(int, (total, leaf.size), axis) for axis in (0, 1))
        is_one = ops.eq(rows, ops.add(columns, ops.constant(columns, start)))
        return ops.reshape(ops.convert(is_one, leaf.dtype), (total, *leaf.shape))

    return structure.unflatten(
        map(block, leaves, itertools.accumulate((x.size for x in leaves), initial=0))
    )


def _by_leaf(stacked: Array, axis: int, values: Any) -> Any:
    """Turns the axis that runs over the `_basis` of `values` back into that pytree."""
    leaves, structure = tree.flatten(values)
    parts = ops.split(stacked, [leaf.size for leaf in leaves], axis)
    before, after = stacked.shape[:axis], stacked.shape[axis:][1:]
    return structure.unflatten(
        ops.reshape(part, before + leaf.shape + after)
        for part, leaf in zip(parts, leaves, strict=True)
    )


def _as_weak_as(block: Array, model: Array) -> Array:
    is_inexact = dtypes.is_inexact(block.dtype)
    return ops.convert(block, block.dtype, model.weak_type) if is_inexact else block


def _check(name: str, role: str, values: Any, holomorphic: bool) -> None:
    for leaf in tree.leaves(values):
        if dtypes.kind(leaf.dtype) != ("c" if holomorphic else "f"):
            kind = "complex" if holomorphic else "real"
            raise TypeError(
                f"{name} with holomorphic={holomorphic} requires {kind}-valued {role}, but "
                f"got {leaf.dtype}."
            )


def _jacobian(
    fun: Callable[..., Any], argnums: Any, has_aux: bool, compute: Callable[..., Any]
) -> Callable[..., Any]:
    arguments.check_callable(fun, "a Jacobian")

    @arguments.wraps(fun)
    @source.api_boundary
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        function, chosen = fix_others(fun, arguments.as_positions(argnums), args, kwargs)
        several = isinstance(argnums, Iterable)

        def with_aux(inputs: Any) -> Any:
            result = function(*inputs) if several else function(inputs)
            return result if has_aux else (result, None)

        result, aux = compute(with_aux, tree.map(as_array, tuple(chosen) if several else chosen[0]))
        return (result, aux) if has_aux else result

    return jacobian


def jacfwd(
    fun: Callable[P, R],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
) -> Callable[P, Any]:
    """The Jacobian of `fun`, column by column in forward mode. The arguments are those of `grad`.

    Each leaf of the result becomes a pytree like the argument, with the result's axes first.
    """

    def compute(function: Callable[..., Any], inputs: Any) -> tuple[Any, Any]:
        _check("jacfwd", "inputs", inputs, holomorphic)

        def push(tangent: Any) -> tuple[Any, Any]:
            outputs, column, aux = jvp(function, (inputs,), (tangent,), True)
            return tree.map(_as_weak_as, column, outputs), aux

        columns, aux = vmap(push, out_axes=(-1, None))(_basis(inputs))
        if holomorphic:
            _check("jacfwd", "outputs", columns, holomorphic)
        return tree.map(lambda column: _by_leaf(column, -1, inputs), columns), aux

    return _jacobian(fun, argnums, has_aux, compute)


def jacrev(
    fun: Callable[P, R],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
) -> Callable[P, Any]:
    """Like `jacfwd`, row by row in reverse mode, which is cheaper when there are fewer rows."""

    def compute(function: Callable[..., Any], inputs: Any) -> tuple[Any, Any]:
        for leaf in tree.leaves(inputs):
            check_input(leaf.aval, holomorphic, allow_int)
        outputs, pull, aux = vjp(function, inputs, has_aux=True)
        _check("jacrev", "outputs", outputs, holomorphic)
        (rows,) = vmap(pull)(_basis(outputs))
        rows = tree.map(_as_weak_as, rows, inputs)
        by_input = tree.map(lambda row: _by_leaf(row, 0, outputs), rows)
        return tree.transpose(tree.structure(inputs), tree.structure(outputs), by_input), aux

    return _jacobian(fun, argnums, has_aux, compute)


def hessian(
    fun: Callable[P, R],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
) -> Callable[P, Any]:
    """The second derivatives of `fun`: `jacfwd` of `jacrev`."""
    return jacfwd(jacrev(fun, argnums, has_aux, holomorphic), argnums, has_aux, holomorphic)
