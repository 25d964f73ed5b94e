"""Products of vectors, matrices and tensors."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from jax._src import ops
from jax._src.base import repetition
from jax._src.core.trace import Tracer
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import creation, manipulation, reductions, ufuncs
from jax._src.numpy.operands import operand, promote, refuse_out, static_integer, widened
from jax._src.numpy.products.contraction import Labelled, Multiply, contract, multiplier
from jax._src.types import shapes
from jax._src.types.dtypes import DTypeLike


def _along(x: Array, y: Array, x_axis: int, y_axis: int, multiply: Multiply) -> Array:
    """Contracts one axis of each. A scalar just multiplies."""
    contracting = ((x_axis,), (y_axis,)) if x.ndim and y.ndim else ((), ())
    return multiply(x, y, (contracting, ((), ())))


def dot(
    a: ArrayLike,
    b: ArrayLike,
    *,
    precision: Any = None,
    preferred_element_type: DTypeLike | None = None,
    out_sharding: Any = None,
    reduction_order: str | None = None,
) -> Array:
    """Multiplies vectors, matrices or tensors, by summing over one axis of each.

    The last axis of `a` is contracted with the second to last of `b`, or with its only one. A
    scalar just multiplies. For stacks of matrices you most likely want `matmul`, which pairs the
    leading axes where this keeps those of both.

    Args:
        a: the left factor.
        b: the right factor.
        precision: how exactly an accelerator multiplies, as in `jax.lax.dot_general`.
        preferred_element_type: the dtype of the result, by default the common dtype of the
            operands.
        out_sharding: how the result is sharded over a mesh with explicit axes.
        reduction_order: with "linear", products are added one after another, which is slow.

    Returns:
        An array with the remaining axes of `a`, and then those of `b`.

    Examples:
        >>> jnp.dot(jnp.array([1, 2, 3]), jnp.array([1, 10, 100]))
        Array(321, dtype=int32)
        >>> jnp.dot(jnp.ones((5, 2, 3)), jnp.ones((5, 3, 4))).shape
        (5, 2, 5, 4)
    """
    x, y = promote("dot", a, b)
    multiply = multiplier(precision, preferred_element_type, reduction_order)
    return ops.placed_sum(
        _along(x, y, x.ndim - 1, max(y.ndim - 2, 0), multiply), out_sharding, x, y
    )


def inner(
    a: ArrayLike,
    b: ArrayLike,
    *,
    precision: Any = None,
    preferred_element_type: DTypeLike | None = None,
) -> Array:
    """Sums products over the last axis of both arrays. A scalar just multiplies.

    Args:
        a: the first factor. It is not conjugated.
        b: the second factor, whose last axis is as long as that of `a`.
        precision: how exactly an accelerator multiplies, as in `jax.lax.dot_general`.
        preferred_element_type: the dtype of the result, by default the common dtype of the
            operands.

    Returns:
        An array of shape `a.shape[:-1] + b.shape[:-1]`.

    Examples:
        >>> rows = jnp.array([[1, 0], [1, 2]])
        >>> jnp.inner(rows, rows)
        Array([[1, 1],
               [1, 5]], dtype=int32)
    """
    x, y = promote("inner", a, b)
    return _along(x, y, x.ndim - 1, y.ndim - 1, multiplier(precision, preferred_element_type))


def _stacked(
    function: str, x: Array, y: Array, cores: tuple[str, str, str], multiply: Multiply
) -> Array:
    """The product over last axes that `cores` labels, in which `k` is summed over."""
    if x.ndim < len(cores[0]) or y.ndim < len(cores[1]):
        raise ValueError(
            f"{function} needs at least {len(cores[0])} and {len(cores[1])} axes, got shapes "
            f"{x.shape} and {y.shape}."
        )
    stacks = [z.shape[: z.ndim - len(core)] for z, core in zip((x, y), cores, strict=False)]
    batch = shapes.try_broadcast(stacks)
    if batch is None:
        raise ValueError(f"Incompatible shapes for {function} arguments: {x.shape} and {y.shape}")
    labels = range(len(batch))
    left, right = (
        Labelled(z, [*labels[len(batch) - len(stack) :], *core])
        for z, stack, core in zip((x, y), stacks, cores, strict=False)
    )
    if left.extents["k"] != right.extents["k"]:
        raise (TypeError if function == "matmul" else ValueError)(
            f"{function} requires contracting dimensions to have the same shape, got {x.shape} "
            f"and {y.shape}."
        )
    return contract(left, right, [*labels, *cores[2]], multiply)


def matmul(
    a: ArrayLike,
    b: ArrayLike,
    *,
    precision: Any = None,
    preferred_element_type: DTypeLike | None = None,
    out_sharding: Any = None,
    reduction_order: str | None = None,
) -> Array:
    """Multiplies matrices, or stacks of them, as `a @ b` does.

    The matrices lie in the last two axes, and the other axes are broadcast. A vector counts as a
    row on the left and as a column on the right, and the result lacks that added axis.

    Args:
        a: an array of shape `(..., m, k)` or `(k,)`.
        b: an array of shape `(..., k, n)` or `(k,)`.
        precision: how exactly an accelerator multiplies, as in `jax.lax.dot_general`.
        preferred_element_type: the dtype of the result, by default the common dtype of the
            operands.
        out_sharding: how the result is sharded over a mesh with explicit axes.
        reduction_order: with "linear", products are added one after another, which is slow.

    Returns:
        The products, for matrices of shape `(..., m, n)`.

    Examples:
        >>> jnp.matmul(jnp.array([[1, 2], [3, 4]]), jnp.array([1, 10]))
        Array([21, 43], dtype=int32)
        >>> jnp.matmul(jnp.ones((5, 2, 3)), jnp.ones((3, 4))).shape
        (5, 2, 4)
    """
    x, y = promote("matmul", a, b)
    if x.ndim == 0 or y.ndim == 0:
        raise ValueError(
            f"matmul needs at least one axis in each operand, got shapes {x.shape} and {y.shape}."
        )
    multiply = multiplier(precision, preferred_element_type, reduction_order)
    if x.ndim == 1 or y.ndim <= 2:
        return ops.placed_sum(
            _along(x, y, x.ndim - 1, max(y.ndim - 2, 0), multiply), out_sharding, x, y
        )
    return ops.placed_sum(
        _stacked("matmul", x, y, ("ik", "kj", "ij"), multiply), out_sharding, x, y
    )


def matvec(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Multiplies matrices by vectors, and broadcasts the leading axes.

    Args:
        x1: matrices of shape `(..., m, k)`.
        x2: vectors of shape `(..., k)`. Unlike in `matmul`, two axes mean a stack of vectors.

    Returns:
        Vectors of shape `(..., m)`.

    Examples:
        >>> swap = jnp.array([[0, 1], [1, 0]])
        >>> jnp.matvec(swap, jnp.array([[1, 2], [3, 4], [5, 6]]))
        Array([[2, 1],
               [4, 3],
               [6, 5]], dtype=int32)
    """
    x, y = promote("matvec", x1, x2)
    return _stacked("matvec", x, y, ("ik", "k", "i"), multiplier())


def vecmat(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Multiplies conjugated row vectors by matrices, and broadcasts the leading axes.

    Args:
        x1: vectors of shape `(..., k)`.
        x2: matrices of shape `(..., k, n)`.

    Returns:
        Vectors of shape `(..., n)`.

    Examples:
        >>> jnp.vecmat(jnp.array([1, 10]), jnp.array([[1, 2], [3, 4]]))
        Array([31, 42], dtype=int32)
    """
    x, y = promote("vecmat", x1, x2)
    return _stacked("vecmat", ufuncs.conjugate(x), y, ("k", "kj", "j"), multiplier())


def vecdot(
    x1: ArrayLike,
    x2: ArrayLike,
    /,
    *,
    axis: int = -1,
    precision: Any = None,
    preferred_element_type: DTypeLike | None = None,
) -> Array:
    """Computes the inner product of each pair of vectors in two stacks.

    Args:
        x1: the first vectors, which are conjugated.
        x2: the second vectors. The other axes broadcast with those of `x1`.
        axis: the axis along which the vectors lie. Must be static under `jit`.
        precision: how exactly an accelerator multiplies, as in `jax.lax.dot_general`.
        preferred_element_type: the dtype of the result, by default the common dtype of the
            operands.

    Returns:
        The inner products, in an array without that axis.

    Examples:
        >>> rows = jnp.array([[3, 4], [1, 1]])
        >>> jnp.vecdot(rows, rows)
        Array([25,  2], dtype=int32)
    """
    x, y = (manipulation.moveaxis(z, axis, -1) for z in promote("vecdot", x1, x2))
    multiply = multiplier(precision, preferred_element_type)
    return _stacked("vecdot", ufuncs.conjugate(x), y, ("k", "k", ""), multiply)


def tensordot(
    a: ArrayLike,
    b: ArrayLike,
    axes: Any = 2,
    *,
    precision: Any = None,
    preferred_element_type: DTypeLike | None = None,
    out_sharding: Any = None,
) -> Array:
    """Sums products over any chosen axes of two arrays.

    Args:
        a: the first factor.
        b: the second factor.
        axes: a number `n`, for the last `n` axes of `a` and the first `n` of `b`, or a pair of
            lists with the axes of each. Must be static under `jit`.
        precision: how exactly an accelerator multiplies, as in `jax.lax.dot_general`.
        preferred_element_type: the dtype of the result, by default the common dtype of the
            operands.
        out_sharding: how the result is sharded over a mesh with explicit axes.

    Returns:
        An array with the remaining axes of `a`, and then those of `b`.

    Examples:
        >>> jnp.tensordot(jnp.ones((2, 3, 4)), jnp.ones((3, 4, 5))).shape
        (2, 5)
        >>> jnp.tensordot(jnp.ones((2, 3, 4)), jnp.ones((5, 2)), axes=([0], [1])).shape
        (3, 4, 5)
    """
    x, y = promote("tensordot", a, b)
    if not isinstance(axes, Sequence):
        count = static_integer(axes, "The `axes` of `jnp.tensordot`")
        if not 0 <= count <= min(x.ndim, y.ndim):
            raise TypeError(
                f"tensordot cannot contract {count} axes of shapes {x.shape} and {y.shape}."
            )
        axes = range(-count, 0), range(count)
    if len(axes) != 2:
        raise TypeError(
            f"tensordot takes a number of axes, or a pair of lists of them, got {axes}."
        )
    if len({len(x) if isinstance(x, Sequence) else 1 for x in axes}) > 1:
        raise TypeError(f"tensordot needs two lists of axes of the same length, got {axes}.")
    contracting = shapes.as_axes(axes[0], x.ndim), shapes.as_axes(axes[1], y.ndim)
    multiply = multiplier(precision, preferred_element_type)
    return ops.placed_sum(multiply(x, y, (contracting, ((), ()))), out_sharding, x, y)


def vdot(
    a: ArrayLike,
    b: ArrayLike,
    *,
    precision: Any = None,
    preferred_element_type: DTypeLike | None = None,
) -> Array:
    """Computes the inner product of two flattened arrays, with the first conjugated.

    Args:
        a: the array that is conjugated.
        b: an array with as many elements.
        precision: how exactly an accelerator multiplies, as in `jax.lax.dot_general`.
        preferred_element_type: the dtype of the result, by default the common dtype of the
            operands.

    Returns:
        A scalar array.

    Examples:
        >>> z = jnp.array([3j, 4])
        >>> jnp.vdot(z, z).real
        Array(25., dtype=float32)
    """
    x, y = map(manipulation.ravel, promote("vdot", a, b))
    return dot(
        ufuncs.conjugate(x), y, precision=precision, preferred_element_type=preferred_element_type
    )


def outer(a: ArrayLike, b: ArrayLike, out: None = None) -> Array:
    """Multiplies each element of one vector by each element of another.

    Args:
        a: the factor for each row. It is flattened.
        b: the factor for each column. It is flattened too.
        out: must be None, since arrays are immutable.

    Returns:
        A matrix of shape `(a.size, b.size)`.

    Examples:
        >>> jnp.outer(jnp.array([1, 10]), jnp.array([1, 2, 3]))
        Array([[ 1,  2,  3],
               [10, 20, 30]], dtype=int32)
    """
    refuse_out("outer", out)
    x, y = promote("outer", a, b)
    return ufuncs.multiply(ops.reshape(x, (x.size, 1)), ops.reshape(y, (1, y.size)))


def kron(a: ArrayLike, b: ArrayLike) -> Array:
    """Computes the Kronecker product, which has a copy of `b` scaled by each element of `a`.

    Args:
        a: the factor of each block.
        b: the block. The array with fewer axes gets leading ones of length 1.

    Returns:
        An array whose length along each axis is the product of theirs.

    Examples:
        >>> jnp.kron(jnp.eye(2, dtype=int), jnp.array([[1, 2]]))
        Array([[1, 2, 0, 0],
               [0, 0, 1, 2]], dtype=int32)
    """
    x, y = promote("kron", a, b)
    rank = max(x.ndim, y.ndim)
    x, y = manipulation.with_rank(x, rank), manipulation.with_rank(y, rank)
    blocks = ufuncs.multiply(
        ops.expand_dims(x, range(1, 2 * rank, 2)), ops.expand_dims(y, range(0, 2 * rank, 2))
    )
    return ops.reshape(blocks, list(map(operator.mul, x.shape, y.shape)))


@composite
def _cross(x: Array, y: Array, *, axis: int) -> Array:
    rank = max(x.ndim, y.ndim)
    u, v = (manipulation.unstack(manipulation.with_rank(widened(z), rank), axis=-1) for z in (x, y))
    parts = [ops.sub(ops.mul(u[i], v[j]), ops.mul(u[j], v[i])) for i, j in [(1, 2), (2, 0), (0, 1)]]
    return ops.convert(manipulation.stack(parts, axis), x.dtype)


def cross(
    a: ArrayLike,
    b: ArrayLike,
    axisa: int = -1,
    axisb: int = -1,
    axisc: int = -1,
    axis: int | None = None,
) -> Array:
    """Computes the cross products of vectors in three dimensions.

    Args:
        a: the left vectors, of length 3. Those of length 2 are refused.
        b: the right vectors. The other axes broadcast with those of `a`.
        axisa: the axis along which the vectors of `a` lie.
        axisb: the axis along which the vectors of `b` lie.
        axisc: the axis along which the vectors of the result lie.
        axis: if given, it sets all three.

    Returns:
        Vectors that are perpendicular to both factors.

    Examples:
        >>> jnp.cross(jnp.array([1, 0, 0]), jnp.array([0, 1, 0]))
        Array([0, 0, 1], dtype=int32)
    """
    if axis is not None:
        axisa = axisb = axisc = axis
    x, y = promote("cross", a, b)
    x, y = manipulation.moveaxis(x, axisa, -1), manipulation.moveaxis(y, axisb, -1)
    if x.shape[-1] != 3 or y.shape[-1] != 3:
        raise ValueError(f"cross needs vectors of length 3, got {x.shape[-1]} and {y.shape[-1]}.")
    shapes.broadcast_shapes(x.shape, y.shape)
    return _cross(x, y, axis=axisc)


def trace(
    a: ArrayLike,
    offset: Any = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: DTypeLike | None = None,
    out: None = None,
) -> Array:
    """Adds up a diagonal of a matrix, or of each matrix that two axes span.

    Args:
        a: an array with at least two axes.
        offset: how far the diagonal lies above the main one. Unlike in `diagonal`, it may be
            traced.
        axis1: the axis of the rows. For a stack of matrices, give -2. Must be static under `jit`.
        axis2: the axis of the columns. For a stack of matrices, give -1. Must be static under
            `jit`.
        dtype: the dtype of the result, by default as in `sum`.
        out: must be None, since arrays are immutable.

    Returns:
        An array without the two axes.

    Examples:
        >>> jnp.trace(jnp.array([[1, 2], [3, 4]]))
        Array(5, dtype=int32)
    """
    if isinstance(offset, Tracer):
        repetition.refuse_recording()
        x = manipulation.moveaxis(operand("trace", a), (axis1, axis2), (-2, -1))
        is_on_it = creation.eye(x.shape[-2], x.shape[-1], offset, bool)
        return reductions.sum(x, (-2, -1), dtype, out, where=is_on_it)
    return reductions.sum(manipulation.diagonal(a, offset, axis1, axis2), -1, dtype, out)
