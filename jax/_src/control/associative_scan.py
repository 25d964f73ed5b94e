"""Running totals of any associative operation, in logarithmic depth."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from jax._src import ops
from jax._src.core.functions import flatten_result
from jax._src.core.values import Array, as_array
from jax._src.pytrees import tree

Arrays = list[Array]


def associative_scan(
    fn: Callable[[Any, Any], Any], elems: Any, reverse: bool = False, axis: int = 0
) -> Any:
    """Computes the running totals of an associative operation, in parallel.

    For the elements `[a, b, c, ...]`, these are `[a, fn(a, b), fn(fn(a, b), c), ...]`. Where `scan`
    takes one step after another, the number of rounds here grows only with the logarithm of the
    length.

    Args:
      fn: an associative operation. It gets many pairs at once, stacked along `axis`.
      elems: an array, or a pytree of arrays that have one extent along `axis`.
      reverse: whether to start at the last element. The results keep their places.
      axis: the axis to run along.

    Returns:
      A pytree with the structure and the shapes of `elems`.

    Examples:
      >>> jax.lax.associative_scan(jnp.maximum, jnp.array([1, 3, 2, 5]))
      Array([1, 3, 3, 5], dtype=int32)

      The recurrence `h = a * h + b` is associative in the pairs `(a, b)`:

      >>> compose = lambda p, q: (p[0] * q[0], q[0] * p[1] + q[1])
      >>> jax.lax.associative_scan(compose, (jnp.array([2, 2, 2]), jnp.array([1, 0, 10])))[1]
      Array([ 1,  2, 14], dtype=int32)
    """
    if not callable(fn):
        raise TypeError(f"associative_scan: the fn argument should be callable, got {fn!r}.")
    leaves, structure = tree.flatten(elems)
    arrays = [as_array(leaf, "A leaf of the elems of associative_scan") for leaf in leaves]
    if not arrays:
        return elems
    axis, shapes = operator.index(axis), [x.shape for x in arrays]
    if axis < 0 <= axis + arrays[0].ndim:
        axis += arrays[0].ndim
    if not all(0 <= axis < x.ndim for x in arrays):
        raise ValueError(f"associative_scan: axis {axis} is out of bounds for shapes {shapes}.")
    if any(shape[axis] != shapes[0][axis] for shape in shapes):
        raise ValueError(
            f"Array inputs to associative_scan must have the same extent along axis {axis}, got "
            f"shapes {shapes}."
        )

    def combine(left: Arrays, right: Arrays) -> Arrays:
        results, returned = flatten_result(fn(*map(structure.unflatten, (left, right))), fn)
        if returned.num_leaves != len(left):
            raise TypeError(f"associative_scan: fn must return {structure}, got {returned}.")
        return results

    def ordered(xs: Arrays) -> Arrays:
        return [ops.rev(x, [axis]) for x in xs] if reverse else xs

    return structure.unflatten(ordered(_totals(combine, ordered(arrays), axis)))


def _totals(combine: Callable[[Arrays, Arrays], Arrays], xs: Arrays, axis: int) -> Arrays:
    """The totals of pairs are those at odd places, and one more step gives the others."""
    count = xs[0].shape[axis]
    if count < 2:
        return xs

    def part(arrays: Arrays, start: int, stop: int, stride: int = 1) -> Arrays:
        return [ops.slice_in_dim(x, start, stop, stride, axis) for x in arrays]

    def joined(*parts: Arrays) -> Arrays:
        return [ops.concatenate(pieces, axis) for pieces in zip(*parts, strict=True)]

    pairs = count // 2
    odd = _totals(combine, combine(part(xs, 0, count - 1, 2), part(xs, 1, count, 2)), axis)
    even = part(xs, 0, 1)
    if count > 2:
        even = joined(even, combine(part(odd, 0, (count - 1) // 2), part(xs, 2, count, 2)))
    woven = [_interleave(a, b, axis) for a, b in zip(part(even, 0, pairs), odd, strict=True)]
    return joined(woven, part(even, pairs, pairs + 1)) if count % 2 else woven


def _interleave(even: Array, odd: Array, axis: int) -> Array:
    both = ops.concatenate([ops.expand_dims(x, [axis + 1]) for x in (even, odd)], axis + 1)
    return ops.reshape(both, (*odd.shape[:axis], 2 * odd.shape[axis], *odd.shape[axis + 1 :]))
