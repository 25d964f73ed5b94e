"""Library functions that are traced once for each set of types."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from _javelin import native

from jax._src.base import caches
from jax._src.core.functions import flatten_call, trace_function
from jax._src.core.values import ArrayImpl
from jax._src.devices.placements import placements_of
from jax._src.eager.replay import quickest_plan
from jax._src.options import config

F = TypeVar("F", bound=Callable[..., Any])

# There are hundreds of composites, and a plan is quick to make again.
_MOST_PLANS = 512
# Up to this size, reading the arguments takes longer than computing, and no result is compiled.
_LARGEST_PLANNED = 1024
# A float seldom comes again, and each value would need a plan of its own.
_OPTION_TYPES = frozenset([type(None), bool, int, str])


class _Composite(native.PlannedFunction):
    def __init__(self, function: Any, positions: Sequence[int], names: Sequence[str]) -> None:
        """The arguments at `positions`, and the keywords in `names`, are static."""
        self._static: tuple[int | str, ...] = (*positions, *names)
        super().__init__(positions, names, True)
        self._bind = function
        functools.update_wrapper(self, function, updated=())
        caches.register(self)

    def _plan(self, *args: Any, **kwargs: Any) -> native.Plan | None:
        if config.current().disable_jit:
            return None
        operands, call = flatten_call(self._bind, args, kwargs, self._static)
        if self._cache_size() >= _MOST_PLANS:
            self.cache_clear()
        # The plan is all that is needed again, so the jaxpr has an owner that keeps nothing.
        traced = trace_function("a call", self._bind, call, [x.aval for x in operands], object())
        if not all(type(x) is ArrayImpl for x in traced.closed.consts):
            return None  # Among the arguments is a function that closes over a tracer.
        return quickest_plan(
            traced.closed,
            self._bind.__name__.lstrip("_"),
            traced.result_structure,
            placements_of(operands),
        )


def composite(function: F) -> F:
    """Speeds up eager calls of a function of several primitives. On tracers it is just called.

    Positional arguments are arrays or pytrees of them. Keyword-only ones are static, and hashable.
    """
    code = function.__code__
    names = code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
    return cast(F, _Composite(function, (), names))


def _is_integers(option: Any) -> bool:
    """Whether it is a tuple, perhaps nested, of ints. One of floats would find the same plan."""
    return type(option) is tuple and all(type(x) is int or _is_integers(x) for x in option)


def planned(arrays: int) -> Callable[[F], F]:
    """Like `composite` for a whole public function, so that small calls skip its checks too.

    That applies where its first `arrays` arguments are small concrete arrays, and all others are
    plain options. Any other call just runs the function, which must not look at values.
    """

    def decorate(function: F) -> F:
        code = function.__code__
        names = code.co_varnames[arrays : code.co_argcount + code.co_kwonlyargcount]
        replay = _Composite(function, tuple(range(arrays, code.co_argcount)), names)

        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            for x in args[:arrays]:
                if type(x) is not ArrayImpl or x.size > _LARGEST_PLANNED:
                    return function(*args, **kwargs)
            for option in (*args[arrays:], *kwargs.values()):
                if type(option) not in _OPTION_TYPES and not _is_integers(option):
                    return function(*args, **kwargs)
            if len(args) < arrays:
                return function(*args, **kwargs)
            return replay(*args, **kwargs)

        return cast(F, call)

    return decorate
