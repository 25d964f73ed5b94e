"""Products of vectors, matrices and tensors."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.numpy import manipulation, reductions, ufuncs
from jax._src.numpy.operands import promote, refuse_out
from jax._src.types import dtypes, shapes
from jax._src.types.dtypes import DTypeLike
from jax._src.types.shapes import Shape


def dot(
    a: ArrayLike,
    b: ArrayLike,
    *,
    precision: Any = None,
    preferred_element_type: DTypeLike | None = None,
) -> Array:
    """Contracts the last axis of `a` with the second to last of `b`. A scalar just multiplies."""
    x, y = promote("dot", a, b)
    contracting = ((x.ndim - 1,), (max(y.ndim - 2, 0),)) if x.ndim and y.ndim else ((), ())
    return ops.dot_general(x, y, (contracting, ((), ())), precision, preferred_element_type)


def matmul(
    a: ArrayLike,
    b: ArrayLike,
    *,
    precision: Any = None,
    preferred_element_type: DTypeLike | None = None,
) -> Array:
    """`a @ b`: products of the matrices in the last two axes. The others are broadcast."""
    x, y = promote("matmul", a, b)
    if x.ndim == 0 or y.ndim == 0:
        raise ValueError(
            f"matmul needs at least one axis in each operand, got shapes {x.shape} and {y.shape}."
        )
    if x.ndim == 1 or y.ndim <= 2:
        return dot(x, y, precision=precision, preferred_element_type=preferred_element_type)
    batch = shapes.try_broadcast([x.shape[:-2], y.shape[:-2]])
    if batch is None:
        raise ValueError(f"Incompatible shapes for matmul arguments: {x.shape} and {y.shape}")
    if x.shape[-1] != y.shape[-2]:
        raise TypeError(
            f"matmul requires contracting dimensions to have the same shape, got {x.shape} "
            f"and {y.shape}."
        )
    labels = list(range(len(batch)))
    left = _Labelled(x, [*labels[len(batch) + 2 - x.ndim :], "row", "inner"])
    right = _Labelled(y, [*labels[len(batch) + 2 - y.ndim :], "inner", "column"])
    return _contract(left, right, [*labels, "row", "column"], precision, preferred_element_type)


def tensordot(
    a: ArrayLike,
    b: ArrayLike,
    axes: Any = 2,
    *,
    precision: Any = None,
    preferred_element_type: DTypeLike | None = None,
) -> Array:
    """Contracts the last `axes` axes of `a` with the first of `b`, or a pair of lists of axes."""
    x, y = promote("tensordot", a, b)
    if not isinstance(axes, Sequence):
        axes = range(-axes, 0), range(axes)
    contracting = shapes.as_axes(axes[0], x.ndim), shapes.as_axes(axes[1], y.ndim)
    return ops.dot_general(x, y, (contracting, ((), ())), precision, preferred_element_type)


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


def trace(
    a: ArrayLike,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: DTypeLike | None = None,
    out: None = None,
) -> Array:
    """The sum of a diagonal."""
    return reductions.sum(manipulation.diagonal(a, offset, axis1, axis2), -1, dtype, out)


def einsum(
    subscripts: str,
    /,
    *operands: ArrayLike,
    out: None = None,
    optimize: Any = "auto",
    precision: Any = None,
    preferred_element_type: DTypeLike | None = None,
) -> Array:
    """Sums products over axes that are named by letters. opt_einsum chooses the order.

    >>> jnp.einsum("ij,j->i", jnp.ones((2, 3)), jnp.arange(3.0))
    Array([3., 3.], dtype=float32)
    """
    refuse_out("einsum", out)
    if not isinstance(subscripts, str):
        raise NotImplementedError("einsum takes its subscripts as one string, before the operands.")
    arrays = promote("einsum", *operands)
    strategy = tuple(map(tuple, optimize)) if isinstance(optimize, list) else optimize
    for positions, inputs, output in _steps(subscripts, tuple(x.shape for x in arrays), strategy):
        terms = [
            _Labelled(arrays.pop(i), list(labels))
            for i, labels in zip(positions, inputs, strict=True)
        ]
        while len(terms) > 1:
            left, right, *terms = terms
            later = {*output, *(label for term in terms for label in term.labels)}
            kept = [label for label in dict.fromkeys(left.labels + right.labels) if label in later]
            labels = kept if terms else list(output)
            terms.append(
                _Labelled(_contract(left, right, labels, precision, preferred_element_type), labels)
            )
        arrays.append(terms[0].keeping(output).arranged(output))
    if preferred_element_type is None:
        return arrays[0]
    return ops.convert_element_type(arrays[0], preferred_element_type)


@functools.lru_cache(1024)
def _steps(
    subscripts: str, operand_shapes: tuple[Shape, ...], strategy: Any
) -> list[tuple[Any, list[str], str]]:
    """For each step, the positions of its operands, their labels, and the labels of its result."""
    import opt_einsum  # Slow to import.

    if strategy is False:
        strategy = [(0, 1)] * (len(operand_shapes) - 1) or [(0,)]
    _, steps = opt_einsum.contract_path(
        subscripts,
        *operand_shapes,
        shapes=True,
        einsum_call=True,
        use_blas=False,
        optimize=list(strategy) if isinstance(strategy, tuple) else strategy,
    )
    equations = [(step[0], step[2].split("->")) for step in steps]
    return [(positions, inputs.split(","), output) for positions, (inputs, output) in equations]


class _Labelled:
    """An array with a distinct name for each axis. A name that is given twice takes a diagonal."""

    def __init__(self, array: Array, labels: list[Any]) -> None:
        while repeated := [label for label in labels if labels.count(label) > 1]:
            first = labels.index(repeated[0])
            second = labels.index(repeated[0], first + 1)
            array = manipulation.diagonal(array, 0, first, second)
            labels = [*shapes.without(labels, [first, second]), repeated[0]]
        self.array, self.labels = array, labels
        self.extents = dict(zip(labels, array.shape, strict=True))

    def axes(self, labels: Sequence[Any]) -> list[int]:
        return [self.labels.index(label) for label in labels]

    def keeping(self, kept: Any) -> _Labelled:
        """Sums over the other axes."""
        summed = self.axes([label for label in self.labels if label not in kept])
        reduce = ops.reduce_or if self.array.dtype == dtypes.bool_ else ops.reduce_sum
        return _Labelled(reduce(self.array, summed), list(shapes.without(self.labels, summed)))

    def without_broadcast_axes(self, other: _Labelled) -> _Labelled:
        axes = self.axes(
            [label for label, n in self.extents.items() if n == 1 != other.extents.get(label, 1)]
        )
        return _Labelled(ops.squeeze(self.array, axes), list(shapes.without(self.labels, axes)))

    def arranged(self, labels: Sequence[Any]) -> Array:
        return ops.transpose(self.array, self.axes(labels))


def _contract(
    x: _Labelled, y: _Labelled, result: Sequence[Any], precision: Any, dtype: Any
) -> Array:
    x, y = x.without_broadcast_axes(y), y.without_broadcast_axes(x)
    x, y = x.keeping([*result, *y.labels]), y.keeping([*result, *x.labels])
    shared = [label for label in x.labels if label in y.labels]
    batch = [label for label in result if label in shared]
    summed = [label for label in shared if label not in batch]

    def order(first: _Labelled, second: _Labelled) -> list[Any]:
        return batch + [label for label in first.labels + second.labels if label not in shared]

    if order(y, x) == list(result) != order(x, y):
        x, y = y, x
    numbers = (x.axes(summed), y.axes(summed)), (x.axes(batch), y.axes(batch))
    return _Labelled(
        ops.dot_general(x.array, y.array, numbers, precision, dtype), order(x, y)
    ).arranged(result)
