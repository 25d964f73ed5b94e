"""Whole matrices of derivatives."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, ParamSpec, TypeVar

from jax._src import ops
from jax._src.api import arguments
from jax._src.api.chunking import check_chunk_size
from jax._src.api.differentiation import check_input, fix_others, jvp, vjp
from jax._src.api.vmap import vmap
from jax._src.base import source
from jax._src.core.values import Array, as_array
from jax._src.pytrees import tree
from jax._src.types import dtypes

P = ParamSpec("P")
R = TypeVar("R")


def _unit_vectors(values: Any, indices: Array) -> Any:
    """Pytrees like `values` that are 1 at the flat `indices`, whose axes lead each leaf."""
    leaves, structure = tree.flatten(values)

    def block(leaf: Array, start: int) -> Array:
        shape = (*indices.shape, leaf.size)
        rows = ops.broadcast_in_dim(indices, shape, range(indices.ndim))
        columns = ops.broadcasted_iota(int, shape, indices.ndim)
        is_one = ops.eq(rows, ops.add(columns, ops.constant(columns, start)))
        return ops.reshape(ops.convert(is_one, leaf.dtype), indices.shape + leaf.shape)

    return structure.unflatten(
        map(block, leaves, itertools.accumulate((x.size for x in leaves), initial=0))
    )


def _over_basis(
    function: Callable[[Any], Any], values: Any, out_axes: Any, chunk_size: int | None
) -> Any:
    """Maps `function` over all unit vectors of a pytree. A chunk makes only those that it needs."""
    indices = ops.iota(int, sum(leaf.size for leaf in tree.leaves(values)))
    if chunk_size is None:
        return vmap(function, out_axes=out_axes)(_unit_vectors(values, indices))
    return vmap(
        lambda index: function(_unit_vectors(values, index)),
        out_axes=out_axes,
        chunk_size=chunk_size,
    )(indices)


def _by_leaf(stacked: Array, axis: int, values: Any) -> Any:
    """Turns the axis that runs over the unit vectors of `values` back into that pytree."""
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


def check_kinds(name: str, role: str, values: Any, holomorphic: bool) -> None:
    for leaf in tree.leaves(values):
        if dtypes.kind(leaf.dtype) != ("c" if holomorphic else "f"):
            kind = "complex" if holomorphic else "real"
            raise TypeError(
                f"{name} with holomorphic={holomorphic} requires {kind}-valued {role}, but "
                f"got {leaf.dtype}."
            )


class Evaluation(NamedTuple):
    value: Any
    jacobian: Any
    aux: Any


def jacobian_function(
    fun: Callable[..., Any],
    argnums: Any,
    has_aux: bool,
    compute: Callable[[Callable[[Any], Any], Any], Evaluation],
    *,
    with_value: bool,
) -> Callable[..., Any]:
    """The user's function around `compute(function, inputs)`, whose function always has an aux."""
    arguments.check_callable(fun, "a Jacobian")

    @arguments.wraps(fun)
    @source.api_boundary
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        function, chosen = fix_others(fun, arguments.as_positions(argnums), args, kwargs)
        several = isinstance(argnums, Iterable)

        def with_aux(inputs: Any) -> Any:
            result = function(*inputs) if several else function(inputs)
            return result if has_aux else (result, None)

        inputs = tree.map(as_array, tuple(chosen) if several else chosen[0])
        value, result, aux = compute(with_aux, inputs)
        if with_value:
            return ((value, aux) if has_aux else value), result
        return (result, aux) if has_aux else result

    return jacobian


def _forward(
    holomorphic: bool, chunk_size: int | None, with_value: bool
) -> Callable[..., Evaluation]:
    check_chunk_size("jacfwd", chunk_size)

    def compute(function: Callable[..., Any], inputs: Any) -> Evaluation:
        check_kinds("jacfwd", "inputs", inputs, holomorphic)

        def push(tangent: Any) -> tuple[Any, Any, Any]:
            outputs, column, aux = jvp(function, (inputs,), (tangent,), True)
            return outputs if with_value else None, tree.map(_as_weak_as, column, outputs), aux

        outputs, columns, aux = _over_basis(push, inputs, (None, -1, None), chunk_size)
        if holomorphic:
            check_kinds("jacfwd", "outputs", columns, holomorphic)
        return Evaluation(outputs, tree.map(lambda x: _by_leaf(x, -1, inputs), columns), aux)

    return compute


def _reverse(
    holomorphic: bool, allow_int: bool, chunk_size: int | None
) -> Callable[..., Evaluation]:
    check_chunk_size("jacrev", chunk_size)

    def compute(function: Callable[..., Any], inputs: Any) -> Evaluation:
        for leaf in tree.leaves(inputs):
            check_input(leaf.aval, holomorphic, allow_int)
        outputs, pull, aux = vjp(function, inputs, has_aux=True)
        check_kinds("jacrev", "outputs", outputs, holomorphic)
        (rows,) = _over_basis(pull, outputs, 0, chunk_size)
        rows = tree.map(_as_weak_as, rows, inputs)
        by_input = tree.map(lambda row: _by_leaf(row, 0, outputs), rows)
        by_output = tree.transpose(tree.structure(inputs), tree.structure(outputs), by_input)
        return Evaluation(outputs, by_output, aux)

    return compute


def jacfwd(
    fun: Callable[P, R],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    *,
    chunk_size: int | None = None,
) -> Callable[P, Any]:
    """Makes a function that computes the Jacobian of `fun` column by column, in forward mode.

    The cost grows with the number of inputs, so prefer this to `jax.jacrev` when there are no more
    inputs than outputs.

    Args:
      fun: the function to differentiate. Its arguments and results may be pytrees.
      argnums: the position of the argument to differentiate with respect to, or several positions,
        which give a tuple.
      has_aux: whether `fun` returns a pair `(result, aux)`, of which `aux` is not differentiated.
      holomorphic: a promise that `fun` is holomorphic, with complex inputs and results.
      chunk_size: how many columns to compute at once, which bounds memory. By default, all.

    Returns:
      A function that takes the arguments of `fun`, and returns the Jacobian, or with `has_aux`,
      `(jacobian, aux)`. For arrays, its shape is `result.shape + argument.shape`. For pytrees, each
      leaf of the result becomes a pytree like the argument.

    Examples:
      >>> jax.jacfwd(jnp.cumsum)(jnp.ones(3))
      Array([[1., 0., 0.],
             [1., 1., 0.],
             [1., 1., 1.]], dtype=float32)
    """
    compute = _forward(holomorphic, chunk_size, with_value=False)
    return jacobian_function(fun, argnums, has_aux, compute, with_value=False)


def value_and_jacfwd(
    fun: Callable[P, R],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    *,
    chunk_size: int | None = None,
) -> Callable[P, tuple[R, Any]]:
    """Makes a function that computes both `fun` and its Jacobian, in forward mode.

    Both come from one evaluation of `fun`, which suits Newton's method.

    Args:
      fun: the function to differentiate.
      argnums: the position of the argument to differentiate with respect to, or several positions,
        which give a tuple.
      has_aux: whether `fun` returns a pair `(result, aux)`, of which `aux` is not differentiated.
      holomorphic: a promise that `fun` is holomorphic, with complex inputs and results.
      chunk_size: how many columns to compute at once, which bounds memory. By default, all.

    Returns:
      A function that returns `(value, jacobian)`, where the Jacobian is that of `jax.jacfwd`. With
      `has_aux`, it returns `((value, aux), jacobian)`.

    Examples:
      >>> value, jacobian = jax.value_and_jacfwd(jnp.square)(jnp.array([1.0, 3.0]))
      >>> value.tolist(), jacobian.tolist()
      ([1.0, 9.0], [[2.0, 0.0], [0.0, 6.0]])
    """
    compute = _forward(holomorphic, chunk_size, with_value=True)
    return jacobian_function(fun, argnums, has_aux, compute, with_value=True)


def jacrev(
    fun: Callable[P, R],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
    *,
    chunk_size: int | None = None,
) -> Callable[P, Any]:
    """Makes a function that computes the Jacobian of `fun` row by row, in reverse mode.

    The cost grows with the number of outputs, so prefer this to `jax.jacfwd` when there are fewer
    outputs than inputs. `jax.jacobian` is another name for it.

    Args:
      fun: the function to differentiate. Its arguments and results may be pytrees.
      argnums: the position of the argument to differentiate with respect to, or several positions,
        which give a tuple.
      has_aux: whether `fun` returns a pair `(result, aux)`, of which `aux` is not differentiated.
      holomorphic: a promise that `fun` is holomorphic, with complex inputs and results.
      allow_int: whether integer inputs are allowed. Their derivatives have the dtype float0.
      chunk_size: how many rows to compute at once, which bounds memory. By default, all.

    Returns:
      A function that takes the arguments of `fun`, and returns the Jacobian, laid out as by
      `jax.jacfwd`. With `has_aux`, it returns `(jacobian, aux)`.

    Examples:
      >>> jax.jacrev(lambda x: x[:2] * x[2])(jnp.array([1.0, 2.0, 3.0]))
      Array([[3., 0., 1.],
             [0., 3., 2.]], dtype=float32)
    """
    compute = _reverse(holomorphic, allow_int, chunk_size)
    return jacobian_function(fun, argnums, has_aux, compute, with_value=False)


def value_and_jacrev(
    fun: Callable[P, R],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
    *,
    chunk_size: int | None = None,
) -> Callable[P, tuple[R, Any]]:
    """Makes a function that computes both `fun` and its Jacobian, in reverse mode.

    Both come from one evaluation of `fun`.

    Args:
      fun: the function to differentiate.
      argnums: the position of the argument to differentiate with respect to, or several positions,
        which give a tuple.
      has_aux: whether `fun` returns a pair `(result, aux)`, of which `aux` is not differentiated.
      holomorphic: a promise that `fun` is holomorphic, with complex inputs and results.
      allow_int: whether integer inputs are allowed. Their derivatives have the dtype float0.
      chunk_size: how many rows to compute at once, which bounds memory. By default, all.

    Returns:
      A function that returns `(value, jacobian)`, where the Jacobian is that of `jax.jacrev`. With
      `has_aux`, it returns `((value, aux), jacobian)`.

    Examples:
      >>> value, jacobian = jax.value_and_jacrev(jnp.prod)(jnp.array([2.0, 3.0]))
      >>> value.tolist(), jacobian.tolist()
      (6.0, [3.0, 2.0])
    """
    compute = _reverse(holomorphic, allow_int, chunk_size)
    return jacobian_function(fun, argnums, has_aux, compute, with_value=True)


def hessian(
    fun: Callable[P, R],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    *,
    chunk_size: int | None = None,
) -> Callable[P, Any]:
    """Makes a function that computes all second derivatives of `fun`.

    It is `jax.jacfwd` of `jax.jacrev`. The result has the square of the input's size, so to
    multiply a large Hessian by a vector, take the `jax.jvp` of the gradient instead.

    Args:
      fun: the function to differentiate twice. It usually returns a scalar.
      argnums: the position of the argument to differentiate with respect to, or several positions,
        which give a tuple.
      has_aux: whether `fun` returns a pair `(result, aux)`, of which `aux` is not differentiated.
      holomorphic: a promise that `fun` is holomorphic, with complex inputs and results.
      chunk_size: that of both Jacobians, which bounds memory.

    Returns:
      A function that takes the arguments of `fun`, and returns the Hessian, or with `has_aux`,
      `(hessian, aux)`. For arrays, its shape is `result.shape + argument.shape + argument.shape`.

    Examples:
      >>> jax.hessian(lambda v: v[0] ** 2 * v[1])(jnp.array([2.0, 3.0]))
      Array([[6., 4.],
             [4., 0.]], dtype=float32)
    """
    check_chunk_size("hessian", chunk_size)
    first = jacrev(fun, argnums, has_aux, holomorphic, chunk_size=chunk_size)
    return jacfwd(first, argnums, has_aux, holomorphic, chunk_size=chunk_size)
