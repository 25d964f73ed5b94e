"""Loops that are written with `scan` and `while_loop`."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from jax._src import ops
from jax._src.base import caches, source
from jax._src.control.scan import scan
from jax._src.control.while_loop import loop_with_progress, while_loop
from jax._src.core.functions import flatten_result
from jax._src.core.primitive import Axis
from jax._src.core.trace import Tracer
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.options import config
from jax._src.pytrees import tree
from jax._src.transforms.batch import batch_call
from jax._src.types import dtypes
from jax._src.types.dimensions import is_known_below, is_symbolic_dim, max_dim

T = TypeVar("T")


def fori_loop(
    lower: ArrayLike,
    upper: ArrayLike,
    body_fun: Callable[[Any, T], T],
    init_val: T,
    *,
    unroll: int | bool | None = None,
    progress: bool = False,
) -> T:
    """Runs `value = body_fun(i, value)` for each `i` in `range(lower, upper)`, as compiled code.

    The body is traced once. With bounds that are not traced the loop is a `scan`, and otherwise a
    `while_loop`.

    Args:
      lower: the first index, an integer scalar.
      upper: the index to stop before. If it is not above `lower`, there are no steps.
      body_fun: takes the index and the value, and returns a value of the same structure, shapes and
        dtypes. The index is traced, so it can index a JAX array, but not a list.
      init_val: the first value, an array or a pytree.
      unroll: how many steps to compile into one iteration. It needs bounds that are not traced.
      progress: whether to show a progress bar while it runs.

    Returns:
      The value after the last step.

    Examples:
      >>> print(jax.lax.fori_loop(1, 6, lambda i, product: product * i, 1))  # 5 factorial.
      120
    """
    if not callable(body_fun):
        raise TypeError(f"fori_loop needs a function, got {body_fun!r}.")
    start, stop = _bounds(lower, upper)
    body = _Body.of(body_fun)
    bounds: list[Any] = [
        x.to_concrete_value() if isinstance(x, Tracer) else x for x in (lower, upper)
    ]
    if all(bound is not None for bound in bounds):
        first, last = (bound if is_symbolic_dim(bound) else int(bound) for bound in bounds)
        length = max_dim(last - first, 0)
        if length == 0 and config.current().disable_jit:
            return init_val
        has_own_dtype = isinstance(lower, Array) and start.dtype != dtypes.default("i")
        is_plain = not (has_own_dtype or is_known_below(2**31 - 1, last))
        counter = as_array(first, "The lower bound") if is_plain else start
        state, unroll = (counter, init_val), 1 if unroll is None else unroll
        return scan(body.for_scan, state, length=length, unroll=unroll, progress=progress)[0][1]
    if unroll not in (None, False, 1) or unroll is True:
        raise ValueError("fori_loop can unroll only if its bounds are not traced.")
    if not progress:
        return while_loop(_is_unfinished, body.for_while, (start, stop, init_val))[2]
    if not dtypes.is_integer(start.dtype):
        raise TypeError(f"fori_loop needs integer bounds to show progress, got {start.aval}.")
    steps = ops.sub(*(ops.convert(x, dtypes.int64) for x in (ops.max(start, stop), start)))
    return loop_with_progress(steps, body.for_while, (start, stop, init_val))[2]


def _bounds(lower: ArrayLike, upper: ArrayLike) -> tuple[Array, Array]:
    start, stop = as_array(lower, "The lower bound"), as_array(upper, "The upper bound")
    if (
        start.weak_type != stop.weak_type
        and dtypes.is_integer(start.dtype)
        and dtypes.is_integer(stop.dtype)
    ):
        typed = stop if start.weak_type else start
        start, stop = (
            x if x is typed else ops.convert(bound, typed.dtype, True)
            for x, bound in [(start, lower), (stop, upper)]
        )
    if start.dtype != stop.dtype or start.shape or stop.shape:
        raise TypeError(
            f"fori_loop needs scalar bounds of one dtype, got {start.aval} and {stop.aval}."
        )
    return start, stop


def _is_unfinished(state: tuple[Array, Array, Any]) -> Array:
    return ops.lt(state[0], state[1])


class _Body:
    """A user's body in the forms that the loops take. Traces are cached by these functions."""

    _known: caches.PerObject[_Body] = caches.PerObject(objects=2048, entries=1)

    def __init__(self, function: Callable[[], Any]) -> None:
        def for_scan(state: tuple[Array, Any], _: None) -> tuple[Any, None]:
            i, value = state
            return (ops.add(i, ops.constant(i, 1)), function()(i, value)), None

        def for_while(state: tuple[Array, Array, Any]) -> tuple[Array, Array, Any]:
            (i, value), _ = for_scan((state[0], state[2]), None)
            return i, state[1], value

        for_scan.__name__ = for_while.__name__ = source.function_name(function())
        for_scan.__module__ = for_while.__module__ = str(getattr(function(), "__module__", ""))
        self.for_scan, self.for_while = for_scan, for_while

    @classmethod
    def of(cls, function: Callable[..., Any]) -> _Body:
        if not type(function).__weakrefoffset__:
            return cls(lambda: function)
        table = cls._known.table(function)
        if (body := table.get(None)) is None:
            table.put(None, body := cls(weakref.ref(function)))
        return body


def map(
    f: Callable[[Any], Any], xs: Any, *, batch_size: int | None = None, progress: bool = False
) -> Any:
    """Applies a function to each element along the first axis in turn, and stacks the results.

    It gives what `jax.vmap` does, from a compiled loop. So it needs less memory, and is slower.

    Args:
      f: the function of one element.
      xs: an array, or a pytree of arrays whose first axes have the same length.
      batch_size: how many elements each step takes at once, through `vmap`. It need not divide
        their number, and 0 means all.
      progress: whether to show a progress bar, which counts the steps.

    Returns:
      The results of `f`, stacked along a new first axis.

    Examples:
      >>> jax.lax.map(jnp.sum, jnp.arange(6).reshape(3, 2), batch_size=2)
      Array([1, 5, 9], dtype=int32)
    """
    leaves, structure = tree.flatten(xs)
    leaves = [as_array(leaf, "A leaf of the xs of map") for leaf in leaves]
    if batch_size is not None and operator.index(batch_size) < 0:
        raise ValueError(f"map needs a nonnegative batch_size, got {batch_size}.")
    lengths = {x.shape[:1] for x in leaves}
    if batch_size is None or len(lengths) != 1 or () in lengths:  # scan explains bad lengths.
        return scan(lambda _, x: (None, f(x)), None, xs, progress=progress)[1]

    def mapped(batch: list[Array]) -> Any:
        structures = []

        def flat(*elements: Array) -> list[Array]:
            results, result_structure = flatten_result(f(structure.unflatten(elements)), f)
            structures.append(result_structure)
            return results

        axis = Axis(batch[0].shape[0])
        results = batch_call(axis, flat, batch, [0] * len(batch))
        return structures[0].unflatten(ops.batched_at(x, 0, axis) for x in results)

    length = leaves[0].shape[0]
    if not 0 < batch_size <= length:
        return mapped(leaves)
    steps, rest = divmod(length, batch_size)
    whole = length - rest
    batches = [
        ops.reshape(ops.slice_in_dim(x, 0, whole), (steps, batch_size, *x.shape[1:]))
        for x in leaves
    ]
    stacked = scan(lambda _, batch: (None, mapped(batch)), None, batches, progress=progress)[1]
    results = tree.map(lambda y: ops.reshape(y, (whole, *y.shape[2:])), stacked)
    if not rest:
        return results
    remainder = mapped([ops.slice_in_dim(x, whole, length) for x in leaves])
    return tree.map(lambda *parts: ops.concatenate(parts, 0), results, remainder)
