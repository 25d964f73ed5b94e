"""`jax.jit`."""

from __future__ import annotations

import functools
import sys
import types
from collections.abc import Callable, Iterable
from typing import Any

from _javelin import native

from jax._src.api import arguments
from jax._src.api.stages import Lowered, Traced
from jax._src.base import caches, config, source
from jax._src.base.masks import Mask
from jax._src.control.call import jit_p
from jax._src.core.evaluation import evaluate
from jax._src.core.functions import (
    CallShape,
    flatten_call,
    outlives_tracing,
    trace_function,
    traced_functions,
)
from jax._src.core.trace import is_eager
from jax._src.core.values import as_operand, typeof


def jit(
    fun: Callable[..., Any] | None = None,
    /,
    *,
    static_argnums: int | Iterable[int] | None = None,
    static_argnames: str | Iterable[str] | None = None,
    donate_argnums: int | Iterable[int] | None = None,
    donate_argnames: str | Iterable[str] | None = None,
    keep_unused: bool = False,
    inline: bool = False,
) -> Any:
    """Compiles `fun` with XLA, once for each set of shapes, dtypes and static values.

    `fun` runs as Python only while it is traced, so it should be pure. A call returns as soon as
    the work has started. Without `fun`, this returns a decorator.

    Args:
      static_argnums: the positions of arguments that are Python values, not arrays. They must be
        hashable, and each new value compiles again.
      static_argnames: the same, by name. If only one of the two is given, the other is inferred.
      donate_argnums: the positions of arguments whose memory may be reused for results. Those
        arrays are deleted by the call.
      donate_argnames: the same, by name.
      keep_unused: whether the compiled program takes arguments that it does not use.
      inline: whether an enclosing trace sees the body in place of a call.

    >>> @jax.jit(static_argnames="power")
    ... def norm(x, power):
    ...     return (x**power).sum()
    >>> norm(jnp.arange(3.0), power=2)
    Array(5., dtype=float32)
    """

    def decorate(function: Callable[..., Any]) -> PjitFunction:
        arguments.check_callable(function, "jit")
        static = arguments.select(function, "static", static_argnums, static_argnames)
        donated = arguments.select(function, "donate", donate_argnums, donate_argnames)
        if both := {*static.positions, *static.names} & {*donated.positions, *donated.names}:
            raise ValueError(
                f"An argument cannot be both static and donated, but these are: {both}."
            )
        return PjitFunction(function, static, donated, keep_unused, inline)

    return decorate if fun is None else decorate(fun)


class PjitFunction(native.PlannedFunction):
    """A jitted function. Libraries recognize it by this name.

    The native base class runs a call that it has seen before, with no Python at all.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        static: arguments.Selection,
        donated: arguments.Selection,
        keep_unused: bool,
        inline: bool,
    ) -> None:
        super().__init__(static.positions, static.names)
        functools.update_wrapper(self, function, updated=())
        self._function, self._static, self._donated = function, static, donated
        self._keep_unused, self._inline = keep_unused, inline
        # The cache of traces holds its owner weakly, and a few callables do not allow that.
        self._has_weak_references = bool(type(function).__weakrefoffset__)
        caches.register(self)

    @source.api_boundary
    def trace(self, /, *args: Any, **kwargs: Any) -> Traced:
        """Traces the function. Arguments may be `ShapeDtypeStruct`s."""
        avals, call = self._flatten(args, kwargs, lambda leaf, _: typeof(leaf))
        return self._trace(call, avals)

    @source.api_boundary
    def lower(self, /, *args: Any, **kwargs: Any) -> Lowered:
        """Traces the function and writes it as StableHLO, ready to be compiled."""
        return self.trace(*args, **kwargs).lower()

    @source.api_boundary
    def eval_shape(self, /, *args: Any, **kwargs: Any) -> Any:
        """The shapes and dtypes of the results, without computing them."""
        return self.trace(*args, **kwargs).out_info

    def clear_cache(self) -> None:
        """Forgets what was traced for this function."""
        self.cache_clear()
        traced_functions.forget(self._owner)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<PjitFunction of {self._function!r}>"

    def __reduce__(self) -> Any:
        """A decorated function is pickled by name, since it hides the one that it wraps."""
        name = getattr(self, "__qualname__", "")
        if getattr(sys.modules.get(self.__module__), name, None) is self:
            return name
        return PjitFunction, (
            self._function,
            self._static,
            self._donated,
            self._keep_unused,
            self._inline,
        )

    @source.api_boundary
    def _plan(self, /, *args: Any, **kwargs: Any) -> native.Plan | None:
        if config.current().disable_jit:
            return None
        operands, call = self._flatten(args, kwargs, as_operand)
        return self._trace(call, [x.aval for x in operands]).lower().plan()

    @source.api_boundary
    def _bind(self, /, *args: Any, **kwargs: Any) -> Any:
        if config.current().disable_jit:
            return self._function(*args, **kwargs)
        operands, call = self._flatten(args, kwargs, as_operand)
        traced = self._trace(call, [x.aval for x in operands])
        if is_eager() and all(map(outlives_tracing, operands)):
            return traced.lower().plan().launch(operands)
        function = traced.function
        if self._inline:
            results = evaluate(function.closed, operands)
        else:
            results = jit_p.bind(
                *function.captured, *operands, jaxpr=function.jaxpr, name=traced.fun_name
            )
        return function.result_structure.unflatten(results)

    @property
    def _owner(self) -> object:
        return self._function if self._has_weak_references else self

    def _flatten(
        self, args: Any, kwargs: dict[str, Any], convert: Any
    ) -> tuple[list[Any], CallShape]:
        static: list[int | str] = [*self._static.positions, *self._static.names]
        return flatten_call(self._function, args, kwargs, static, convert)

    def _trace(self, call: CallShape, avals: list[Any]) -> Traced:
        function = trace_function("jit", self._function, call, avals, self._owner)
        name = source.function_name(self._function)
        return Traced(function, name, call, self._donated_leaves(call), self._keep_unused)

    def _donated_leaves(self, call: CallShape) -> Mask:
        positions, names = self._donated
        if not positions and not names:
            return ()
        args, kwargs = call.dynamic.children()
        count, keywords = len(args.children()), kwargs.node_data()[1]
        flags = [i in positions or i - count in positions for i in range(count)]
        flags += [keyword in names for keyword in keywords]
        pairs = zip(flags, args.children() + kwargs.children(), strict=True)
        return tuple(flag for flag, argument in pairs for _ in range(argument.num_leaves))
