"""Making what a function closes over explicit."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jax._src.api import arguments
from jax._src.base import source
from jax._src.core.evaluation import evaluate
from jax._src.core.functions import CallShape, flatten_call, trace_function
from jax._src.core.jaxpr import Jaxpr, derived
from jax._src.core.trace import Tracer
from jax._src.core.values import as_operand, type_described_by
from jax._src.types import dtypes


def closure_convert(
    fun: Callable[..., Any], *example_args: Any
) -> tuple[Callable[..., Any], list[Any]]:
    """A version of `fun` that takes the differentiable values in its closure as last arguments.

    A function with a custom derivative can then pass them on, and give their derivatives.

    Returns:
      The new function, which takes arguments of the types of `example_args`, and those values.

    >>> def outer(scale):
    ...     converted, values = jax.closure_convert(lambda x: scale * x, 1.0)
    ...     return converted(3.0, *values)
    >>> jax.grad(outer)(jnp.array([2.0])[0])
    Array(3., dtype=float32)
    """
    arguments.check_callable(fun, "closure_convert")
    types, call = flatten_call(fun, example_args, convert=type_described_by)
    traced = trace_function("closure_convert", fun, call, types)
    jaxpr, hoisted = traced.closed.open(
        lambda value: isinstance(value, Tracer) and dtypes.is_inexact(value.dtype)
    )
    return _converted(jaxpr, call, traced.result_structure, len(hoisted)), hoisted


@derived
def _converted(jaxpr: Jaxpr, call: CallShape, structure: Any, extra: int) -> Callable[..., Any]:
    """It is the same function each time, so `jit` need not trace again what is given it."""
    count = len(call.dynamic.children()[0].children())

    @source.api_boundary
    def converted(*args: Any) -> Any:
        operands, given = flatten_call(converted, args[:count])
        if len(args) != count + extra or given != call:
            raise TypeError(
                "A function from closure_convert takes arguments that are structured like the "
                f"examples, {call.dynamic.children()[0]}, followed by "
                f"the {extra} values that it returned."
            )
        return structure.unflatten(evaluate(jaxpr, [*map(as_operand, args[count:]), *operands]))

    return converted
