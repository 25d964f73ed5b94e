"""`jax.checkpoint`, and names for the values that it may keep."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar, overload

from jax._src.api import arguments, checkpoint_policies  # noqa: F401
from jax._src.api.differentiation import vjp
from jax._src.base import masks, source
from jax._src.core.functions import flatten_call, trace_function
from jax._src.core.jaxpr import Atom
from jax._src.core.values import type_described_by
from jax._src.ops.barriers import name_p
from jax._src.pytrees import tree
from jax._src.remat.primitive import remat_p
from jax._src.remat.residuals import Policy
from jax._src.transforms.decompose import inline_calls

F = TypeVar("F", bound=Callable[..., Any])


@overload
def checkpoint(fun: F, **options: Any) -> F: ...
@overload
def checkpoint(fun: None = None, **options: Any) -> Callable[[F], F]: ...
def checkpoint(  # type: ignore[misc]
    fun: Callable[..., Any] | None = None,
    *,
    prevent_cse: bool | Sequence[Any] = True,
    policy: Policy | None = None,
    static_argnums: int | Iterable[int] = (),
    static_argnames: str | Iterable[str] = (),
) -> Any:
    """Makes reverse mode recompute the intermediate values of `fun`, instead of keeping them.

    `jax.grad` normally keeps what the backward pass needs of every operation. For a checkpointed
    function it keeps only the inputs, and runs the function again on the way back. This trades time
    for memory, and changes no result. Apply it to the layers of a network or the body of a `scan`:
    around the whole differentiated function it saves little. `jax.remat` is another name for it.

    Args:
      fun: the function to recompute. It is traced, as under `jit`. Without it, `checkpoint` returns
        a decorator.
      prevent_cse: whether to keep the compiler from merging the recomputation with the first one.
        Inside a `scan` it cannot, and False is faster. A tuple has a bool for each argument.
      policy: which intermediates may be kept after all. See `jax.checkpoint_policies`.
      static_argnums: the positions of arguments that are Python values, not arrays.
      static_argnames: the same, by name.

    Returns:
      A function that computes what `fun` does.

    Examples:
      >>> from jax.ad_checkpoint import print_saved_residuals
      >>> layer = jax.checkpoint(lambda x: jnp.sin(jnp.sin(x)))
      >>> print(jax.grad(layer)(0.0))
      1.0
      >>> print_saved_residuals(layer, 0.0)  # Neither cosine is kept.
      f32[] from the argument x
    """
    if fun is None:
        return functools.partial(
            checkpoint,
            prevent_cse=prevent_cse,
            policy=policy,
            static_argnums=static_argnums,
            static_argnames=static_argnames,
        )
    arguments.check_callable(fun, "checkpoint")
    static = arguments.as_positions(static_argnums)
    by_name = arguments.select(fun, "static", None, static_argnames)
    prevent_cse = any(tree.leaves(prevent_cse))

    @arguments.wraps(fun)
    @source.api_boundary
    def checkpointed(*args: Any, **kwargs: Any) -> Any:
        if not all(-len(args) <= i < len(args) for i in static):
            raise ValueError(
                f"checkpoint: static_argnums is {static}, but got {len(args)} positional arguments."
            )
        function, positions = fun, static + by_name.positions
        places: Sequence[int | str] = (*positions, *by_name.names)
        is_static = [i in positions or i - len(args) in positions for i in range(len(args))]
        if not _is_hashable((*masks.where(is_static, args), *map(kwargs.get, by_name.names))):
            places = ()  # They are closed over, and so the function is traced at each call.
            fixed, args = masks.where(is_static, args), tuple(masks.where_not(is_static, args))
            named = {name: kwargs.pop(name) for name in by_name.names if name in kwargs}

            def function(*dynamic: Any, **keywords: Any) -> Any:
                return fun(*masks.merge(is_static, fixed, dynamic), **keywords, **named)

        operands, call = flatten_call(function, args, kwargs, places)
        traced = trace_function("checkpoint", function, call, [x.aval for x in operands])
        params = {"policy": policy, "prevent_cse": prevent_cse, "differentiated": False}
        return traced.result_structure.unflatten(
            remat_p.bind(*traced.captured, *operands, jaxpr=traced.jaxpr, **params)
        )

    return checkpointed


def _is_hashable(value: Any) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


def checkpoint_name(x: Any, name: str) -> Any:
    """Names a value, so that a policy of `jax.checkpoint` can choose to keep it.

    Args:
      x: an array, or a pytree of arrays.
      name: the name by which a policy picks it.

    Returns:
      The same values as `x`.

    Examples:
      >>> from jax.ad_checkpoint import checkpoint_name
      >>> @jax.checkpoint(policy=jax.checkpoint_policies.save_only_these_names("hidden"))
      ... def layer(x):
      ...     return checkpoint_name(jnp.exp(x), "hidden") ** 2
      >>> print(jax.grad(layer)(0.0))
      2.0
    """
    return tree.map(lambda leaf: name_p.bind(leaf, name=name), x)


def saved_residuals(f: Callable[..., Any], /, *args: Any, **kwargs: Any) -> list[tuple[Any, str]]:
    """The type and the origin of each value that is kept for the backward pass of `f`."""
    types, call = flatten_call(f, args, kwargs, convert=type_described_by)

    def residuals(*args: Any, **kwargs: Any) -> list[Any]:
        return tree.leaves(vjp(lambda args, kwargs: f(*args, **kwargs), args, kwargs)[1])

    jaxpr = inline_calls(trace_function("saved_residuals", residuals, call, types).closed)
    origins: dict[Atom, str] = {
        var: f"from the argument {call.leaf_name(f, i)}" for i, var in enumerate(jaxpr.invars)
    }
    for eqn in jaxpr.eqns:
        what = (
            f"named {eqn.rule_params['name']!r}"
            if eqn.primitive is name_p
            else f"output of {eqn.primitive}"
        )
        origin = f"{what} from {source.describe(eqn.location).splitlines()[0]}"
        origins.update(dict.fromkeys(eqn.outvars, origin))
    kept = set(jaxpr.outvars)
    constants = [(atom.aval, "from a constant") for atom in jaxpr.outvars if atom not in origins]
    return constants + [(atom.aval, text) for atom, text in origins.items() if atom in kept]


def print_saved_residuals(f: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
    """Prints a line for each value that reverse mode keeps for the backward pass of `f`.

    >>> jax.ad_checkpoint.print_saved_residuals(jax.checkpoint(lambda x: jnp.sin(x * x)), 1.0)
    f32[] from the argument x
    """
    for aval, origin in saved_residuals(f, *args, **kwargs):
        print(aval.str_short(True), origin)
