"""Arguments that name other arguments, such as `static_argnums` and `in_axes`."""

from __future__ import annotations

import contextlib
import inspect
import operator
import types
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

from jax._src.base import source
from jax._src.options.blocks import update_wrapper
from jax._src.pytrees import tree

F = TypeVar("F", bound=Callable[..., Any])


class Selection(NamedTuple):
    """Some parameters of a function, however they are passed."""

    positions: tuple[int, ...]
    names: tuple[str, ...]


def check_callable(function: Any, transformation: str) -> None:
    if not callable(function):
        raise TypeError(f"Expected a callable value for {transformation}, got {function!r}.")
    if inspect.isgeneratorfunction(function):
        raise TypeError(f"Expected a function for {transformation}, got a generator function.")


def refuse_reduce_axes(reduce_axes: Any, transformation: str) -> None:
    if reduce_axes:
        raise NotImplementedError(
            f"The reduce_axes argument to {transformation} is no longer supported. Use `lax.psum`."
        )


def wraps(function: Callable[..., Any]) -> Callable[[F], F]:
    """`functools.wraps`, which also names the wrapper of a partial or of a callable object.

    It copies attributes only from a plain function, and only those that the wrapper lacks.
    """

    def decorate(wrapper: F) -> F:
        wrapper.__name__ = source.function_name(function)
        update_wrapper(wrapper, function)
        if type(function) is types.FunctionType:
            for name, value in vars(function).items():
                if not hasattr(type(wrapper), name) and name not in vars(wrapper):
                    setattr(wrapper, name, value)
        return wrapper

    return decorate


def as_positions(argnums: int | Iterable[int] | None) -> tuple[int, ...]:
    if argnums is None:
        return ()
    return tuple(map(operator.index, argnums if isinstance(argnums, Iterable) else [argnums]))


def per_leaf(
    name: str, prefix: Any, structure: tree.PyTreeDef, by_position: bool = False
) -> list[Any]:
    """What the argument `name`, a pytree prefix, says of each leaf. A list stands for a tuple."""
    if isinstance(prefix, list) and (root := structure.node_data()) and root[0] is tuple:
        prefix = tuple(prefix)
    try:
        return tree.broadcast_prefix(prefix, structure, by_position)
    except ValueError:
        raise ValueError(
            f"{name} must be a tree prefix of the corresponding value, got {prefix!r} for "
            f"{structure}."
        ) from None


def select(
    function: Callable[..., Any],
    option: str,
    argnums: int | Iterable[int] | None,
    argnames: str | Iterable[str] | None,
) -> Selection:
    """Checks both lists against the signature. If one is None, it is inferred from the other.

    A negative position counts from the last parameter, or with `*args` from the last argument.
    """
    positions = as_positions(argnums)
    names = () if argnames is None else (argnames,) if isinstance(argnames, str) else (*argnames,)
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"{option}_argnames holds names, got {names}. Use {option}_argnums.")
    parameters = None
    if positions or names:
        with contextlib.suppress(TypeError, ValueError):
            parameters = list(inspect.signature(function).parameters.values())
    if parameters is None:
        return Selection(positions, names)

    kinds = {parameter.kind for parameter in parameters}
    count = sum(parameter.kind < parameter.VAR_POSITIONAL for parameter in parameters)
    if inspect.Parameter.VAR_POSITIONAL not in kinds:
        if not all(-count <= i < count for i in positions):
            raise ValueError(
                f"{option}_argnums is {positions}, but the function takes {count} positional "
                "arguments."
            )
        positions = tuple(i % count for i in positions)
    keywords = {p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
    by_position = {p.name for p in parameters if p.kind == p.POSITIONAL_ONLY}
    if misplaced := sorted(by_position.intersection(names)):
        raise ValueError(
            f"{option}_argnames has {misplaced}, which are positional-only. Use {option}_argnums."
        )
    if inspect.Parameter.VAR_KEYWORD not in kinds and (unknown := sorted(set(names) - keywords)):
        raise ValueError(f"{option}_argnames has {unknown}, which the function does not take.")

    either_way = {i: p.name for i, p in enumerate(parameters) if p.kind == p.POSITIONAL_OR_KEYWORD}
    if argnames is None:
        names = tuple(name for i, name in either_way.items() if i in positions)
    elif argnums is None:
        positions = tuple(i for i, name in either_way.items() if name in names)
    return Selection(positions, names)
