"""Users' functions, which take and return pytrees, as jaxprs, which take and return lists."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from _javelin.native import Array, ArrayImpl, PyTreeDef

from jax._src.base import caches, metadata, monitoring, source
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.leaks import reports_leaks
from jax._src.core.named_axes import named_axes
from jax._src.core.refs import Ref
from jax._src.core.scopes import within
from jax._src.core.staging import Origin, StagingTrace
from jax._src.core.values import as_array, as_operand
from jax._src.options import config
from jax._src.pytrees import tree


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

    def without_statics(self) -> PyTreeDef:
        """The structure of (args, kwargs), with the static arguments left out."""
        if not self.statics:
            return self.dynamic
        (args, kwargs), static = self.dynamic.children(), {place for place, _, _ in self.statics}
        positional = (x for i, x in enumerate(args.children()) if i not in static)
        pairs = zip(kwargs.node_data()[1], kwargs.children(), strict=True)
        named = {name: x for name, x in pairs if name not in static}
        keywords = PyTreeDef.from_node_data_and_children(None, (dict, list(named)), named.values())
        return tree.treedef_tuple([tree.treedef_tuple(positional), keywords])

    def leaf_name(self, function: Callable[..., Any], position: int) -> str:
        """The name of a leaf as the function's author would write it, such as `params['w']`."""
        group, argument, *inside = tree.key_paths(self.dynamic)[position]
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
        if not issubclass(type(leaf), Array) or convert is not as_operand:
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
            except (TypeError, OverflowError) as error:
                raise type(error)(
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
# As in JAX, these share their traces. Any other purpose sees what the function closes over anew.
_PREVIEWS_OF_JIT = ("eval_shape", "make_jaxpr")
NO_OWNER = object()
"""As the owner of a trace, keeps it from being cached, since it has no weak references."""


@reports_leaks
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
    context = config.current()
    kind = "jit" if purpose in _PREVIEWS_OF_JIT else purpose
    key = (kind, call.dynamic, call.statics, tuple(types), context.cache_key, named_axes())
    if traced := table.get(key):
        return traced
    if purpose == "jit" and (context.explain_cache_misses or context.no_tracing):
        keys: list[Any] = table.keys()
        _report_miss(function, key[1:], [old[1:] for old in keys if old[0] == kind])
    timer = (
        monitoring.timed(monitoring.TRACING, source.function_name(function))
        if purpose == "jit"
        else contextlib.nullcontext()
    )
    with timer, StagingTrace(_FunctionOrigin(purpose, function, call)) as trace:
        args, kwargs = call.fill([trace.new_input(aval) for aval in types])
        run = within(scope)(function) if (scope := metadata.current.value) else function
        results, structure = flatten_result(run(*args, **kwargs), function)
        traced = TracedFunction(trace.finish(results), structure)
    if all(map(outlives_tracing, traced.captured)):
        table.put(key, traced)
    return traced


def _report_miss(function: Callable[..., Any], key: Any, earlier: Sequence[Any]) -> None:
    name = source.describe_function(function)
    if config.current().no_tracing:
        raise RuntimeError(f"re-tracing function {name} for `jit`, but 'no_tracing' is set.")
    reasons = ["it is called for the first time. A function that is defined anew is a new one"]
    if earlier:
        reasons = min((_differences(function, old, key) for old in reversed(earlier)), key=len)
    import logging  # Slow to import.

    logging.getLogger("jax").warning(
        "TRACING CACHE MISS for %s, called at %s\n  because %s.",
        name,
        source.describe(source.capture()),
        ", and\n  ".join(reasons),
    )


def _differences(function: Callable[..., Any], old: Any, new: Any) -> list[str]:
    old_call, (old_types, old_context, old_axes) = CallShape(*old[:2]), old[2:]
    call, (types, context, axes) = CallShape(*new[:2]), new[2:]
    found = []
    if old_call.dynamic != call.dynamic:
        found.append(f"the arguments' structure was {old_call.dynamic} and is {call.dynamic}")
    else:
        pairs = enumerate(zip(old_types, types, strict=True))
        found += [
            f"{call.leaf_name(function, i)} was {a} and is {b}" for i, (a, b) in pairs if a != b
        ]
    statics = zip(old_call.statics, call.statics, strict=False)
    found += [
        f"the static argument {b[0]!r} was {a[2]!r} and is {b[2]!r}" for a, b in statics if a != b
    ]
    for option in config.differences(old_context, context):
        found.append(
            f"the option {option} was {getattr(old_context, option)} and is "
            f"{getattr(context, option)}"
        )
    return found + [f"the mapped axes were {old_axes} and are {axes}"] * (old_axes != axes)


def outlives_tracing(value: Any) -> bool:
    """Whether `value` is a concrete array, or a ref that was made outside all transformations."""
    if isinstance(value, Ref):
        return value._trace.parent is value._trace
    return isinstance(value, ArrayImpl)
