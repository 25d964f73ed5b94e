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
    """Contracts the last axis of `a` with the second to last of `b`. A scalar just multiplies.

    Args:
      precision: how exactly an accelerator multiplies, as in `lax.dot_general`.
      preferred_element_type: the dtype of the result.
      reduction_order: with "linear", products are added one after another, which is slow.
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
    """Contracts the last axes of `a` and `b`. A scalar just multiplies."""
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
    """`a @ b`: products of the matrices in the last two axes. The others are broadcast.

    The options are those of `dot`.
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
    """Products of the matrices in `x1` with the vectors in `x2`. Leading axes are broadcast."""
    x, y = promote("matvec", x1, x2)
    return _stacked("matvec", x, y, ("ik", "k", "i"), multiplier())


def vecmat(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Products of the conjugated vectors in `x1` with the matrices in `x2`."""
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
    """Inner products along `axis`, with `x1` conjugated. The other axes are broadcast."""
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
    """Contracts the last `axes` axes of `a` with the first of `b`, or a pair of lists of axes."""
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
    """The inner product of the flattened arrays, with `a` conjugated."""
    x, y = map(manipulation.ravel, promote("vdot", a, b))
    return dot(
        ufuncs.conjugate(x), y, precision=precision, preferred_element_type=preferred_element_type
    )


def outer(a: ArrayLike, b: ArrayLike, out: None = None) -> Array:
    """The matrix of the products of each element of `a` with each of `b`."""
    refuse_out("outer", out)
    x, y = promote("outer", a, b)
    return ufuncs.multiply(ops.reshape(x, (x.size, 1)), ops.reshape(y, (1, y.size)))


def kron(a: ArrayLike, b: ArrayLike) -> Array:
    """The Kronecker product: a block for each element of `a`, which is that element times `b`."""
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
    """Cross products of the 3-vectors along `axisa` and `axisb`, which lie along `axisc`.

    `axis` sets all three. The other axes are broadcast.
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
    """The sum of a diagonal. Unlike that of `diagonal`, the `offset` may be traced."""
    if isinstance(offset, Tracer):
        repetition.refuse_recording()
        x = manipulation.moveaxis(operand("trace", a), (axis1, axis2), (-2, -1))
        is_on_it = creation.eye(x.shape[-2], x.shape[-1], offset, bool)
        return reductions.sum(x, (-2, -1), dtype, out, where=is_on_it)
    return reductions.sum(manipulation.diagonal(a, offset, axis1, axis2), -1, dtype, out)
