"""Loops that are written with `scan` and `while_loop`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from jax._src import ops
from jax._src.control.scan import scan
from jax._src.control.while_loop import while_loop
from jax._src.core.trace import Tracer
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.types import dtypes

T = TypeVar("T")


def fori_loop(
    lower: ArrayLike,
    upper: ArrayLike,
    body_fun: Callable[[Any, T], T],
    init_val: T,
    *,
    unroll: int | bool | None = None,
) -> T:
    """Runs `value = body_fun(i, value)` for each `i` from `lower` up to, but without, `upper`.

    With bounds that are not traced it is a `scan`, so reverse mode and `unroll` work.

    >>> jax.lax.fori_loop(0, 4, lambda i, total: total + i, 0)
    Array(6, dtype=int32, weak_type=True)
    """
    if not callable(body_fun):
        raise TypeError(f"fori_loop needs a function, got {body_fun!r}.")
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

    def step(state: tuple[Array, T]) -> tuple[Array, T]:
        i, value = state
        return ops.add(i, ops.constant(i, 1)), body_fun(i, value)

    bounds: list[Any] = [
        x.to_concrete_value() if isinstance(x, Tracer) else x for x in (lower, upper)
    ]
    if all(bound is not None for bound in bounds):
        length = max(int(bounds[1]) - int(bounds[0]), 0)
        options: dict[str, Any] = {"length": length, "unroll": 1 if unroll is None else unroll}
        return scan(lambda state, _: (step(state), None), (start, init_val), **options)[0][1]
    if unroll not in (None, False, 1) or unroll is True:
        raise ValueError("fori_loop can unroll only if its bounds are not traced.")
    return while_loop(lambda state: ops.lt(state[0], stop), step, (start, init_val))[1]


def map(f: Callable[[Any], Any], xs: Any) -> Any:
    """Applies `f` to each element along the first axis of `xs` in turn, and stacks the results.

    It needs less memory than `vmap`, and is slower.
    """
    return scan(lambda _, x: (None, f(x)), None, xs)[1]
