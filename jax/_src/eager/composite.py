"""Library functions that are traced once for each set of types."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from _javelin import native

from jax._src.base import caches, repetition
from jax._src.core.functions import flatten_call, trace_function
from jax._src.core.trace import Tracer
from jax._src.core.values import ArrayImpl
from jax._src.devices.placements import placements_of
from jax._src.eager.replay import quickest_plan
from jax._src.options import config
from jax._src.pytrees import tree

F = TypeVar("F", bound=Callable[..., Any])

# There are hundreds of composites, and a plan is quick to make again.
_MOST_PLANS = 512


class _Composite(native.PlannedFunction):
    def __init__(self, function: Any, static: Sequence[str]) -> None:
        super().__init__((), static, True)
        self._function, self._static = function, static
        functools.update_wrapper(self, function, updated=())
        caches.register(self)

    def _bind(self, *args: Any, **kwargs: Any) -> Any:
        recorder = repetition.recording.get()
        if recorder is not None and native.current_trace().computes_on_arrays:
            tracers = [x for x in tree.leaves((args, kwargs)) if isinstance(x, Tracer)]
            recorder.has_composite |= all(map(recorder.made, tracers))
        return self._function(*args, **kwargs)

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
            self._function.__name__.lstrip("_"),
            traced.result_structure,
            placements_of(operands),
        )


def composite(function: F) -> F:
    """Speeds up eager calls of a function of several primitives. On tracers it is just called.

    Positional arguments are arrays or pytrees of them. Keyword-only ones are static, and hashable.
    """
    code = function.__code__
    names = code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
    return cast(F, _Composite(function, names))
