"""`jax.custom_batching`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jax._src.api.custom_calls import CustomFunction, P, R, pair
from jax._src.base import masks, source
from jax._src.base.masks import Mask
from jax._src.control import derived_loops
from jax._src.core.functions import flatten_result
from jax._src.core.primitive import Axis
from jax._src.core.values import Array
from jax._src.custom_rules.custom_vmap import custom_vmap_p
from jax._src.pytrees import tree


class custom_vmap(CustomFunction[P, R]):  # noqa: N801
    """Gives a function a rule of its own for `vmap`.

    >>> @jax.custom_batching.custom_vmap
    ... def shifted(x):
    ...     return x + 1
    >>> @shifted.def_vmap
    ... def rule(axis_size, in_batched, xs):
    ...     return xs + 1, in_batched[0]
    >>> jax.vmap(shifted)(jnp.arange(2))
    Array([1, 2], dtype=int32)
    """

    vmap_rule: Callable[..., Any] | None = None

    def __init__(self, fun: Callable[P, R]) -> None:
        super().__init__(fun)

    def def_vmap(self, vmap_rule: Callable[..., Any]) -> Callable[..., Any]:
        """Sets the rule `vmap_rule(axis_size, in_batched, *args) -> (result, out_batched)`.

        `in_batched` is a list like the arguments, with a bool for each array that says whether it
        has the mapped axis, which comes first. `out_batched` says the same of the result.
        """
        self.vmap_rule = vmap_rule
        return vmap_rule

    @source.api_boundary
    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        vmap_rule = self.vmap_rule
        if vmap_rule is None:
            raise AttributeError(
                "No batching rule defined for custom_vmap function "
                f"{source.function_name(self.fun)} using def_vmap."
            )
        call = self._call(args, kwargs)
        name = source.function_name(vmap_rule)

        def rule(axis: Axis, values: Sequence[Any], batched: Mask) -> tuple[list[Array], Mask]:
            returned = vmap_rule(axis.size, call.arguments(batched), *call.arguments(values))
            result, out_batched = pair(returned, vmap_rule, "(result, out_batched)")
            results, structure = flatten_result(result, vmap_rule)
            flags, flag_structure = tree.flatten(out_batched)
            if flag_structure != structure:
                raise ValueError(
                    f"The vmap rule {name} must say of each result whether it is batched, but its "
                    f"results are {structure} and its flags {flag_structure}."
                )
            if structure != call.outputs.structure:
                raise ValueError(
                    f"The vmap rule {name} returns {structure}, where {call.name} itself returns "
                    f"{call.outputs.structure}."
                )
            for x, flag, aval in zip(results, flags, call.outputs.types, strict=True):
                expected = aval.with_axis(0 if flag else None, axis.size)
                if x.shape != expected.shape:
                    raise ValueError(
                        f"The custom vmap rule ({name}) returned {x.aval.str_short()} with "
                        f"out_batched={flag}, where {expected.str_short()} is needed."
                    )
            return results, tuple(map(bool, flags))

        return call.bind(custom_vmap_p, rule, [vmap_rule], closed=True)


def sequential_vmap(f: Callable[..., Any]) -> custom_vmap:
    """A version of `f` that `vmap` turns into a loop. So `f` needs no batching rules."""
    function = custom_vmap(f)

    @function.def_vmap
    def rule(axis_size: int, in_batched: list[Any], *args: Any) -> tuple[Any, Any]:
        (leaves, structure), batched = tree.flatten(args), tree.leaves(in_batched)
        shared = masks.where_not(batched, leaves)

        def step(mapped: list[Any]) -> Any:
            return function(*structure.unflatten(masks.merge(batched, mapped, shared)))

        result = derived_loops.map(step, masks.where(batched, leaves)) if any(batched) else f(*args)
        return result, tree.map(lambda _: any(batched), result)

    return function
