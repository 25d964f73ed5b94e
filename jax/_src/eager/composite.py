"""Library functions that are traced once for each set of types."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from _javelin import native

from jax._src.base import caches
from jax._src.core.functions import flatten_call, trace_function
from jax._src.core.primitive import REGISTRY
from jax._src.core.values import ArrayImpl
from jax._src.devices.placements import placements_of
from jax._src.eager.replay import can_replay, quickest_plan
from jax._src.options import config

F = TypeVar("F", bound=Callable[..., Any])

# There are hundreds of composites, and a plan is quick to make again.
_MOST_PLANS = 512


class _Composite(native.PlannedFunction):
    def __init__(self, function: Any, static: Sequence[str]) -> None:
        super().__init__((), static, True)
        self._function, self._static = function, static
        functools.update_wrapper(self, function, updated=())
        self._name = function.__name__.lstrip("_")
        caches.register(self)

    def _bind(self, *args: Any, **kwargs: Any) -> Any:
        """Outside `jit`, a transformation meets a call of what would be compiled without it."""
        lanes, options = native.current_trace().eager_lanes, config.current()
        if lanes is None or options.disable_jit or not options.bypasses_python:
            return self._function(*args, **kwargs)
        try:
            operands, call = flatten_call(self._function, args, kwargs, self._static)
        except (TypeError, ValueError, OverflowError):  # The function will say what is wrong.
            return self._function(*args, **kwargs)
        traced = trace_function("a call", self._function, call, [x.aval for x in operands])
        if can_replay(traced.closed, lanes):
            return self._function(*args, **kwargs)
        results = REGISTRY["jit"].bind(  # A later folder defines it.
            *traced.captured, *operands, jaxpr=traced.jaxpr, name=self._name
        )
        return traced.result_structure.unflatten(results)

    def _plan(self, *args: Any, **kwargs: Any) -> native.Plan | None:
        if config.current().disable_jit:
            return None
        operands, call = flatten_call(self._function, args, kwargs, self._static)
        if self._cache_size() >= _MOST_PLANS:
            self.cache_clear()
        # The plan is all that is needed again, so the jaxpr has an owner that keeps nothing.
        traced = trace_function(
            "a call", self._function, call, [x.aval for x in operands], object()
        )
        if not all(type(x) is ArrayImpl for x in traced.closed.consts):
            return None  # Among the arguments is a function that closes over a tracer.
        return quickest_plan(
            traced.closed,
            self._name,
            traced.result_structure,
            placements_of(operands),
        )


def composite(function: F) -> F:
    """Speeds up eager calls of a function of several primitives. Under `jit` it is just called.

    Positional arguments are arrays or pytrees of them. Keyword-only ones are static, and hashable.
    """
    code = function.__code__
    names = code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
    return cast(F, _Composite(function, names))
