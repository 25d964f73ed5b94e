"""Contracting two arrays whose axes have labels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jax._src import ops
from jax._src.control.scan import scan
from jax._src.core.values import Array
from jax._src.numpy import manipulation, ufuncs
from jax._src.numpy.reductions.common import is_linear, merged_first
from jax._src.types import dtypes, shapes
from jax._src.types.dtypes import DType, DTypeLike

Multiply = Callable[[Array, Array, Any], Array]
"""`multiply(x, y, dimension_numbers)`."""


class Labelled:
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

    def keeping(self, kept: Any) -> Labelled:
        """Sums over the other axes."""
        summed = self.axes([label for label in self.labels if label not in kept])
        if not summed:
            return self
        reduce = ops.reduce_or if self.array.dtype == dtypes.bool_ else ops.total
        return Labelled(reduce(self.array, summed), list(shapes.without(self.labels, summed)))

    def without_broadcast_axes(self, other: Labelled) -> Labelled:
        axes = self.axes(
            [label for label, n in self.extents.items() if n == 1 != other.extents.get(label, 1)]
        )
        return Labelled(ops.squeeze(self.array, axes), list(shapes.without(self.labels, axes)))

    def arranged(self, labels: Sequence[Any]) -> Array:
        return ops.transpose(self.array, self.axes(labels))


def multiplier(
    precision: Any = None,
    preferred_element_type: DTypeLike | None = None,
    reduction_order: str | None = None,
    dot_general: Callable[..., Array] = ops.dot_general,
) -> Multiply:
    """`dot_general` with a user's options filled in."""
    dtype = preferred_element_type
    dtype = None if dtype is None else dtypes.requested(dtype, "preferred_element_type")
    product = _in_order if is_linear(reduction_order) else dot_general
    return lambda x, y, numbers: product(x, y, numbers, precision, preferred_element_type=dtype)


def _in_order(
    x: Array, y: Array, numbers: Any, precision: Any, preferred_element_type: DType | None
) -> Array:
    """Adds the products one after another."""
    contracting, batch = numbers = tuple(tuple(map(tuple, pair)) for pair in numbers)
    result = ops.dot_general_p.infer(
        x.aval,
        y.aval,
        dimension_numbers=numbers,
        precision=None,
        preferred_element_type=preferred_element_type,
    )
    working = dtypes.accumulator(result.dtype)
    terms = [
        merged_first(ops.convert(z, working), tuple(axes))
        for z, axes in zip((x, y), contracting, strict=True)
    ]
    batch = [
        [axis - sum(other < axis for other in gone) for axis in axes]
        for axes, gone in zip(batch, contracting, strict=True)
    ]

    def add(total: Array, pair: list[Array]) -> tuple[Array, None]:
        product = ops.dot_general(pair[0], pair[1], (((), ()), batch), precision)
        return ufuncs.add(total, product), None

    return ops.convert(scan(add, ops.full(result.shape, 0, working), terms)[0], result.dtype)


def contract(x: Labelled, y: Labelled, result: Sequence[Any], multiply: Multiply) -> Array:
    """Sums over the labels that `result` lacks. Axes of extent 1 are broadcast."""
    x, y = x.without_broadcast_axes(y), y.without_broadcast_axes(x)
    x, y = x.keeping([*result, *y.labels]), y.keeping([*result, *x.labels])
    shared = [label for label in x.labels if label in y.labels]
    batch = [label for label in result if label in shared]
    summed = [label for label in shared if label not in batch]

    def order(first: Labelled, second: Labelled) -> list[Any]:
        return batch + [label for label in first.labels + second.labels if label not in shared]

    if order(y, x) == list(result) != order(x, y):
        x, y = y, x
    numbers = (x.axes(summed), y.axes(summed)), (x.axes(batch), y.axes(batch))
    return Labelled(multiply(x.array, y.array, numbers), order(x, y)).arranged(result)
