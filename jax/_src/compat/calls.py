"""`jax.api_util`: taking the calls of wrapped functions apart."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from jax._src.api import arguments
from jax._src.base import masks, source
from jax._src.compat.wrapped_functions import (
    Function,
    Store,
    WrappedFun,
    transformation2,
    transformation_with_aux2,
)
from jax._src.core.functions import CallShape
from jax._src.pytrees import tree


class DebugInfo(NamedTuple):
    """What a function is traced for, where it is defined, and the names of its arrays."""

    traced_for: str
    func_src_info: str
    arg_names: Sequence[str] | None
    result_paths: Any


@dataclasses.dataclass(frozen=True)
class _LeafNames(Sequence[str]):
    """Each name is worked out only if somebody reads it."""

    call: CallShape
    function: Function

    def __len__(self) -> int:
        return self.call.dynamic.num_leaves

    def __getitem__(self, position: Any) -> Any:
        return self.call.leaf_name(self.function, position)


def debug_info(
    traced_for: str,
    fun: Function,
    args: Sequence[Any],
    kwargs: dict[str, Any],
    *,
    static_argnums: Sequence[int] = (),
    static_argnames: Sequence[str] = (),
    result_paths_thunk: Any = None,
    sourceinfo: str | None = None,
    signature: inspect.Signature | None = None,
) -> DebugInfo:
    """The `DebugInfo` of a call."""
    static = {i % len(args) for i in static_argnums if -len(args) <= i < len(args)}
    positional = tuple(None if i in static else x for i, x in enumerate(args))
    named = {name: x for name, x in kwargs.items() if name not in static_argnames}
    call = CallShape(tree.structure((positional, named)))
    names = _LeafNames(call, fun)
    where = sourceinfo or source.describe_function(fun)
    return DebugInfo(traced_for, where, names, result_paths_thunk)


def _flat_result(store: Store, result: Any) -> list[Any]:
    leaves, structure = tree.flatten(result)
    store.store(structure)
    return leaves


@transformation_with_aux2
def flatten_fun(f: Function, store: Store, in_tree: tree.PyTreeDef, *leaves: Any) -> list[Any]:
    """A wrapped function on the leaves of `(args, kwargs)`, and a thunk for its result's tree."""
    args, kwargs = in_tree.unflatten(leaves)
    return _flat_result(store, f(*args, **kwargs))


@transformation_with_aux2
def flatten_fun_nokwargs(f: Function, store: Store, in_tree: tree.PyTreeDef, *leaves: Any) -> Any:
    """Like `flatten_fun`, on the leaves of `args`."""
    return _flat_result(store, f(*in_tree.unflatten(leaves)))


class _Identical:
    """A static argument that is compared by identity."""

    def __init__(self, value: Any) -> None:
        self.value = value


@transformation2
def _with_fixed(
    f: Function, positions: Sequence[int], fixed: Sequence[Any], /, *given: Any, **kwargs: Any
) -> Any:
    by_position = dict(zip(positions, given, strict=True))
    others = (x.value if isinstance(x, _Identical) else x for x in fixed)
    count = len(given) + len(fixed)
    return f(
        *[by_position[i] if i in by_position else next(others) for i in range(count)], **kwargs
    )


def argnums_partial(
    f: WrappedFun,
    dyn_argnums: int | Sequence[int],
    args: Sequence[Any],
    require_static_args_hashable: bool = True,
) -> tuple[WrappedFun, tuple[Any, ...]]:
    """A wrapped function of the arguments at `dyn_argnums` alone, and those arguments."""
    positions = tuple(range(len(args))[i] for i in arguments.as_positions(dyn_argnums))
    fixed = tuple(masks.where_not([i in positions for i in range(len(args))], args))
    if not require_static_args_hashable:
        fixed = tuple(map(_Identical, fixed))
    try:
        hash(fixed)
    except TypeError as error:
        raise ValueError(f"Non-hashable static arguments are not supported: {error}.") from None
    return _with_fixed(f, positions, fixed), tuple(args[i] for i in positions)


def flatten_axes(
    name: str,
    treedef: tree.PyTreeDef,
    axis_tree: Any,
    *,
    kws: bool = False,
    tupled_args: bool = False,
) -> list[Any]:
    """An entry for each leaf of `treedef`, from a prefix of it in which None is a leaf."""
    try:
        return tree.broadcast_prefix(axis_tree, treedef)
    except ValueError:
        raise ValueError(
            f"{name} specification must be a tree prefix of the corresponding value, got "
            f"specification {axis_tree} for value tree {treedef}."
        ) from None


def donation_vector(
    donate_argnums: Sequence[int],
    donate_argnames: Sequence[str],
    in_tree: tree.PyTreeDef,
    kws: bool = True,
) -> tuple[bool, ...]:
    """For each leaf of `(args, kwargs)`, or of `args` without `kws`, whether it is donated."""
    args, kwargs = in_tree.children() if kws else (in_tree, tree.structure({}))
    flags = [i in donate_argnums for i in range(len(args.children()))]
    named = {name: name in donate_argnames for name in kwargs.node_data()[1]}
    return (*tree.broadcast_prefix(tuple(flags), args), *tree.broadcast_prefix(named, kwargs))


def rebase_donate_argnums(
    donate_argnums: Sequence[int], static_argnums: Sequence[int]
) -> tuple[int, ...]:
    """The positions of the donated arguments once the static ones are taken out."""
    static = set(static_argnums)
    if both := static.intersection(donate_argnums):
        raise ValueError(f"An argument cannot be both static and donated, but these are: {both}.")
    return tuple(i - sum(j < i for j in static) for i in sorted(set(donate_argnums)))


def safe_map(f: Callable[..., Any], /, *iterables: Iterable[Any]) -> list[Any]:
    """`map` as a list. It is a ValueError if the lengths differ."""
    return [f(*items) for items in zip(*iterables, strict=True)]
