"""Users' functions, which take and return pytrees, as jaxprs, which take and return lists."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from _javelin.native import Array, ArrayImpl, PyTreeDef

from jax._src.base import caches, config, source, tree
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.refs import Ref
from jax._src.core.staging import Origin, StagingTrace
from jax._src.core.values import as_array, as_operand


@dataclasses.dataclass(frozen=True)
class CallShape:
    """A call without its arrays.

    Attributes:
      dynamic: the structure of (args, kwargs), with None in the place of each static argument.
      statics: a triple (position or name, type, value) for each static argument.
    """

    dynamic: PyTreeDef
    statics: tuple[tuple[int | str, type, Any], ...] = ()

    def fill(self, leaves: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
        args, kwargs = self.dynamic.unflatten(leaves)
        args = list(args)
        for place, _, value in self.statics:
            holder: Any = args if isinstance(place, int) else kwargs
            holder[place] = value
        return args, kwargs

    def leaf_name(self, function: Callable[..., Any], position: int) -> str:
        """The name of a leaf as the function's author would write it, such as `params['w']`."""
        (group, argument, *inside), _ = tree.leaves_with_path(tree.placeholder(self.dynamic))[
            position
        ]
        if group.idx == 1:
            return str(argument.key) + tree.keystr(tuple(inside))
        name = f"args[{argument.idx}]"
        with contextlib.suppress(TypeError, ValueError, IndexError):
            parameter = list(inspect.signature(function).parameters.values())[argument.idx]
            if parameter.kind < parameter.VAR_POSITIONAL:
                name = parameter.name
        return name + tree.keystr(tuple(inside))


class FlatCall(NamedTuple):
    operands: list[Any]
    shape: CallShape


def flatten_call(
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: dict[str, Any] | None = None,
    static: Sequence[int | str] = (),
    convert: Callable[[Any, str], Any] = as_operand,
) -> FlatCall:
    """Takes a call apart. `static` holds names, and positions that may count from the end."""
    kwargs = kwargs or {}
    statics: list[tuple[int | str, type, Any]] = []
    if static:
        args, kwargs = list(args), dict(kwargs)
        for i, value in enumerate(args):
            if i in static or i - len(args) in static:
                statics.append((i, type(value), value))
                args[i] = None
        for name in sorted(kwargs.keys() & static):
            statics.append((name, type(kwargs[name]), kwargs[name]))
            kwargs[name] = None
        for place, _, value in statics:
            _check_static(function, place, value)
    leaves, dynamic = tree.flatten((tuple(args), kwargs))
    shape = CallShape(dynamic, tuple(statics))
    for i, leaf in enumerate(leaves):
        if not isinstance(leaf, Array) or convert is not as_operand:
            try:
                leaves[i] = convert(leaf, "It")
            except (TypeError, OverflowError) as error:
                raise type(error)(
                    f"The argument {shape.leaf_name(function, i)} of "
                    f"{source.describe_function(function)} cannot be traced. {error}"
                ) from None
    return FlatCall(leaves, shape)


def _check_static(function: Callable[..., Any], place: int | str, value: Any) -> None:
    try:
        hash(value)
    except TypeError:
        raise ValueError(
            f"Non-hashable static arguments are not supported. The argument {place!r} of "
            f"{source.describe_function(function)} has type {type(value).__name__}. Pass a tuple "
            "in place of a list, and do not make arrays static."
        ) from None


def flatten_result(result: Any, function: Callable[..., Any]) -> tuple[list[Array], PyTreeDef]:
    leaves, structure = tree.flatten(result)
    for i, leaf in enumerate(leaves):
        if not isinstance(leaf, Array):
            if isinstance(leaf, Ref):
                raise ValueError(
                    f"{source.describe_function(function)} returned a Ref, which a transformed "
                    "function cannot. Return `ref[...]`."
                )
            try:
                leaves[i] = as_array(leaf, "It")
            except TypeError as error:
                raise TypeError(
                    f"The result{tree.leaf_paths(structure)[i]} of "
                    f"{source.describe_function(function)} cannot be traced. {error}"
                ) from None
    return leaves, structure


@dataclasses.dataclass
class _FunctionOrigin(Origin):
    purpose: str
    function: Callable[..., Any]
    call: CallShape

    def describe(self) -> str:
        return f"{self.purpose} of {source.describe_function(self.function)}"

    def input_name(self, position: int) -> str:
        return self.call.leaf_name(self.function, position)


class TracedFunction:
    """A user's function at one set of argument types.

    Attributes:
      closed: the jaxpr, with everything that the function closed over as constants.
      jaxpr: the same, with those as leading inputs. This is the form that primitives hold.
      captured: what to pass for the leading inputs.
    """

    def __init__(self, closed: Jaxpr, result_structure: PyTreeDef) -> None:
        self.closed, self.result_structure = closed, result_structure
        self.jaxpr, self.captured = closed.open()


traced_functions: caches.PerObject[TracedFunction] = caches.PerObject(objects=2048, entries=2048)


def trace_function(
    purpose: str,
    function: Callable[..., Any],
    call: CallShape,
    types: Sequence[Any],
    owner: object = None,
) -> TracedFunction:
    """Traces `function`, or finds that it was traced before.

    Args:
      purpose: the transformation that asks, for messages.
      owner: the object whose lifetime the result is cached for. The default is the function.
    """
    table = traced_functions.table(function if owner is None else owner)
    key: Hashable = (call, tuple(types), config.current().cache_key)
    if traced := table.get(key):
        return traced
    with StagingTrace(_FunctionOrigin(purpose, function, call)) as trace:
        args, kwargs = call.fill([trace.new_input(aval) for aval in types])
        results, structure = flatten_result(function(*args, **kwargs), function)
        traced = TracedFunction(trace.finish(results), structure)
    if all(map(outlives_tracing, traced.captured)):
        table.put(key, traced)
    return traced


def outlives_tracing(value: Any) -> bool:
    """Whether `value` is a concrete array, or a ref that was made outside all transformations."""
    if isinstance(value, Ref):
        return value._trace.parent is value._trace
    return isinstance(value, ArrayImpl)
