"""Names for parts of a program, which its equations carry."""

from __future__ import annotations

import contextvars
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from jax._src.base import source
from jax._src.options.blocks import Block

F = TypeVar("F", bound=Callable[..., Any])

Scope = tuple[str, ...]
"""Names, outermost first. That of an equation starts inside its jaxpr."""


class NameStack(Scope):
    """A scope as other packages see it."""

    def extend(self, name: str) -> NameStack:
        return NameStack((*self, name))

    def __add__(self, other: Any) -> NameStack:
        return NameStack((*self, *other))

    def __str__(self) -> str:
        return "/".join(self)


class SourceInfo(NamedTuple):
    traceback: source.Location
    name_stack: NameStack


_current: contextvars.ContextVar[Scope] = contextvars.ContextVar("scope", default=())
current_scope: Callable[[], Scope] = _current.get


def in_scope(scope: Scope) -> Block:
    return Block(lambda: _current.set(scope), _current.reset)


def within(names: Scope) -> Block:
    return Block(lambda: _current.set(current_scope() + names), _current.reset)


def named_scope(name: str) -> Block:
    """A context manager or decorator that labels the operations inside it, and their derivatives.

    >>> layer = jax.named_scope("layer")(jnp.sin)
    >>> print(jax.make_jaxpr(layer)(1.0).pretty_print(name_stack=True))
    { lambda ; a:f32[]. let b:f32[] = sin a [layer] in (b,) }
    """
    if not isinstance(name, str):
        raise TypeError(f"named_scope name argument must be a string, got {name!r}.")
    return within((name,))


def named_call(fun: F, *, name: str | None = None) -> F:
    """`fun`, run in a `named_scope`. The default name is that of the function."""
    return named_scope(source.function_name(fun) if name is None else name)(fun)
