"""Looking at a function without running it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from jax._src.api import arguments
from jax._src.api.jit import PjitFunction
from jax._src.api.stages import Traced
from jax._src.base import source
from jax._src.core.functions import flatten_call, trace_function
from jax._src.core.primitive import Axis
from jax._src.core.values import type_described_by
from jax._src.transforms.batch import BatchTrace


def _trace(
    purpose: str,
    fun: Callable[..., Any],
    args: Any,
    kwargs: Any,
    static: tuple[int, ...] = (),
) -> Traced:
    avals, call = flatten_call(fun, args, kwargs, static, type_described_by)
    return Traced(trace_function(purpose, fun, call, avals), source.function_name(fun), call)


def make_jaxpr(
    fun: Callable[..., Any],
    static_argnums: int | Iterable[int] = (),
    axis_env: Iterable[tuple[Hashable, int]] | None = None,
    return_shape: bool = False,
) -> Callable[..., Any]:
    """Makes a function that returns the program which `fun` traces to, called a jaxpr.

    A jaxpr lists the primitive operations that transformations and the compiler see. Python's
    loops, branches and calls are gone from it.

    Args:
      fun: the function to trace.
      static_argnums: the positions of arguments that are Python values, as for `jax.jit`.
      axis_env: a pair `(name, size)` for each axis that collectives in `fun` refer to.
      return_shape: whether to return what `jax.eval_shape` would as well.

    Returns:
      A function that takes the arguments of `fun`, and returns the jaxpr. With `return_shape`, it
      returns `(jaxpr, shapes)`.

    Examples:
      >>> jax.make_jaxpr(lambda x: jnp.sin(x) * x)(jnp.ones(3))
      { lambda ; a:f32[3]. let
          b:f32[3] = sin a
          c:f32[3] = mul b a
        in (c,) }
    """
    arguments.check_callable(fun, "make_jaxpr")
    axes = [Axis(size, name) for name, size in axis_env or ()]

    @arguments.wraps(fun)
    @source.api_boundary
    def jaxpr_of(*args: Any, **kwargs: Any) -> Any:
        with contextlib.ExitStack() as stack:
            for axis in axes:
                stack.enter_context(BatchTrace(axis))
            traced = _trace("make_jaxpr", fun, args, kwargs, arguments.as_positions(static_argnums))
        return (traced.jaxpr, traced.out_info) if return_shape else traced.jaxpr

    return jaxpr_of


def eval_shape(fun: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Finds the shapes and dtypes that a function returns, without computing anything.

    `fun` is only traced, so this takes no memory for arrays, however large they would be.

    Args:
      fun: the function to trace.
      *args: its positional arguments. A `ShapeDtypeStruct` may stand for an array.
      **kwargs: its keyword arguments, which are traced too.

    Returns:
      The pytree that `fun` returns, with a `ShapeDtypeStruct` in place of each array.

    Examples:
      >>> huge = jax.ShapeDtypeStruct((1_000_000, 500_000), "float32")
      >>> jax.eval_shape(lambda a: a.T @ a, huge)
      ShapeDtypeStruct(shape=(500000, 500000), dtype=float32)
    """
    arguments.check_callable(fun, "eval_shape")
    if isinstance(fun, PjitFunction):  # It knows its static arguments and its shardings.
        return fun.eval_shape(*args, **kwargs)
    return _trace("eval_shape", fun, args, kwargs).out_info
