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
    """A function that takes the arguments of `fun`, and returns the program that `fun` traces to.

    With `return_shape`, it returns what `eval_shape` would as well. `axis_env` has a name and a
    size for each axis that collectives in `fun` refer to.

    >>> jax.make_jaxpr(jnp.sin)(1.0)
    { lambda ; a:f32[]. let b:f32[] = sin a in (b,) }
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
    """The shapes and dtypes that `fun` returns. Nothing is computed.

    A `ShapeDtypeStruct` may stand for an argument, or for a result.

    >>> jax.eval_shape(jnp.matmul, jax.ShapeDtypeStruct((5, 3), "float32"), jnp.ones(3))
    ShapeDtypeStruct(shape=(5,), dtype=float32)
    """
    arguments.check_callable(fun, "eval_shape")
    if isinstance(fun, PjitFunction):  # It knows its static arguments and its shardings.
        return fun.eval_shape(*args, **kwargs)
    return _trace("eval_shape", fun, args, kwargs).out_info
