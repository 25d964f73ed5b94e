"""Looking at a function without running it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from jax._src.api import arguments
from jax._src.api.stages import Traced
from jax._src.base import source
from jax._src.core.functions import flatten_call, trace_function
from jax._src.core.values import typeof


def _trace(
    purpose: str, fun: Callable[..., Any], args: Any, kwargs: Any, static: tuple[int, ...]
) -> Traced:
    arguments.check_callable(fun, purpose)
    avals, call = flatten_call(fun, args, kwargs, static, lambda leaf, _: typeof(leaf))
    return Traced(trace_function(purpose, fun, call, avals), source.function_name(fun), call)


def make_jaxpr(
    fun: Callable[..., Any], static_argnums: int | Iterable[int] = (), *, return_shape: bool = False
) -> Callable[..., Any]:
    """A function that takes the arguments of `fun`, and returns the program that `fun` traces to.

    With `return_shape`, it returns what `eval_shape` would as well.

    >>> jax.make_jaxpr(jnp.sin)(1.0)
    { lambda ; a:f32[]. let b:f32[] = sin a in (b,) }
    """

    @arguments.wraps(fun)
    @source.api_boundary
    def jaxpr_of(*args: Any, **kwargs: Any) -> Any:
        traced = _trace("make_jaxpr", fun, args, kwargs, arguments.as_positions(static_argnums))
        return (traced.jaxpr, traced.out_info) if return_shape else traced.jaxpr

    return jaxpr_of


def eval_shape(fun: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """The shapes and dtypes that `fun` returns. Nothing is computed.

    >>> jax.eval_shape(jnp.matmul, jax.ShapeDtypeStruct((5, 3), "float32"), jnp.ones(3))
    ShapeDtypeStruct(shape=(5,), dtype=float32)
    """
    return _trace("eval_shape", fun, args, kwargs, ()).out_info
