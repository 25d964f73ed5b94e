"""`jax.checkpoint` and its policies."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any

from jax._src import ops
from jax._src.api import arguments
from jax._src.base import masks, source
from jax._src.control.remat import Policy, remat_p
from jax._src.core.functions import flatten_call, trace_function
from jax._src.core.primitive import Primitive


def checkpoint(
    fun: Callable[..., Any] | None = None,
    *,
    prevent_cse: bool = True,
    policy: Policy | None = None,
    static_argnums: int | Iterable[int] = (),
) -> Any:
    """Makes reverse mode recompute the intermediates of `fun`, instead of keeping them.

    This trades time for memory, and changes no result. Without `fun`, it returns a decorator.

    Args:
      prevent_cse: whether to keep the compiler from merging the recomputation with the first
        one. Inside a `scan` it cannot, and False is faster.
      policy: which intermediates may be kept after all. See `jax.checkpoint_policies`.
      static_argnums: the positions of arguments that are Python values, not arrays.
    """
    if fun is None:
        return functools.partial(
            checkpoint, prevent_cse=prevent_cse, policy=policy, static_argnums=static_argnums
        )
    arguments.check_callable(fun, "checkpoint")
    static = arguments.as_positions(static_argnums)

    @arguments.wraps(fun)
    @source.api_boundary
    def checkpointed(*args: Any, **kwargs: Any) -> Any:
        if not all(-len(args) <= i < len(args) for i in static):
            raise ValueError(
                f"checkpoint: static_argnums is {static}, but got {len(args)} positional arguments."
            )
        function = fun
        if static:  # Closed over, so that they need not be hashable.
            is_static = [i in static or i - len(args) in static for i in range(len(args))]
            fixed, args = masks.where(is_static, args), tuple(masks.where_not(is_static, args))

            def function(*dynamic: Any, **keywords: Any) -> Any:
                return fun(*masks.merge(is_static, fixed, dynamic), **keywords)

        operands, call = flatten_call(function, args, kwargs)
        traced = trace_function("checkpoint", function, call, [x.aval for x in operands])
        params = {"policy": policy, "prevent_cse": prevent_cse, "differentiated": False}
        return traced.result_structure.unflatten(
            remat_p.bind(*traced.captured, *operands, jaxpr=traced.jaxpr, **params)
        )

    return checkpointed


class checkpoint_policies:  # noqa: N801
    """Policies for `checkpoint`. Each says whether an operation's results may be kept."""

    @staticmethod
    def everything_saveable(*_: Any, **params: Any) -> bool:
        """Keeps everything, as if there were no checkpoint."""
        return True

    @staticmethod
    def nothing_saveable(*_: Any, **params: Any) -> bool:
        """Keeps only the arguments. This is the default."""
        return False

    @staticmethod
    def dots_saveable(primitive: Primitive, *_: Any, **params: Any) -> bool:
        """Keeps matrix products."""
        return primitive is ops.dot_general_p

    @staticmethod
    def dots_with_no_batch_dims_saveable(primitive: Primitive, *_: Any, **params: Any) -> bool:
        """Keeps the products with weights, but not those of attention."""
        return primitive is ops.dot_general_p and not params["dimension_numbers"][1][0]

    checkpoint_dots = dots_saveable
    checkpoint_dots_with_no_batch_dims = dots_with_no_batch_dims_saveable
