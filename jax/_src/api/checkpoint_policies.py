"""Policies for `checkpoint`. Each says whether an operation's results may be kept."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from jax._src.core.primitive import Primitive
from jax._src.ops.barriers import name_p
from jax._src.remat.residuals import Offloadable, Policy, Recompute, Saveable


def everything_saveable(*_: Any, **params: Any) -> bool:
    """Keeps everything, as if there were no checkpoint."""
    return True


def nothing_saveable(*_: Any, **params: Any) -> bool:
    """Keeps only the arguments. This is the default."""
    return False


def dots_saveable(prim: Primitive, /, *_: Any, **params: Any) -> bool:
    """Keeps matrix products and convolutions."""
    return prim.name in ("dot_general", "conv_general_dilated")


def dots_with_no_batch_dims_saveable(prim: Primitive, /, *_: Any, **params: Any) -> bool:
    """Keeps the products with weights, but not those of attention."""
    return prim.name == "dot_general" and not params["dimension_numbers"][1][0]


checkpoint_dots = dots_saveable
checkpoint_dots_with_no_batch_dims = dots_with_no_batch_dims_saveable


def offload_dot_with_no_batch_dims(offload_src: str, offload_dst: str) -> Policy:
    """A policy that calls the products with weights `Offloadable`."""

    def policy(prim: Primitive, /, *_: Any, **params: Any) -> Any:
        is_kept = dots_with_no_batch_dims_saveable(prim, **params)
        return Offloadable(offload_src, offload_dst) if is_kept else Recompute

    return policy


def save_anything_except_these_names(*names_not_to_save: str) -> Policy:
    """A policy that keeps all values, named or not, but those with these names."""
    return lambda prim, /, *_, **params: not _is_named(prim, params, names_not_to_save)


def save_any_names_but_these(*names_not_to_save: str) -> Policy:
    """A policy that keeps the values which `checkpoint_name` gave another name than these."""
    return lambda prim, /, *_, **params: prim is name_p and params["name"] not in names_not_to_save


def save_only_these_names(*names_which_can_be_saved: str) -> Policy:
    """A policy that keeps the values which `checkpoint_name` gave one of these names."""
    return lambda prim, /, *_, **params: _is_named(prim, params, names_which_can_be_saved)


def save_and_offload_only_these_names(
    *,
    names_which_can_be_saved: Iterable[str],
    names_which_can_be_offloaded: Iterable[str],
    offload_src: str,
    offload_dst: str,
) -> Policy:
    """Like `save_only_these_names`, with more names whose values are `Offloadable`."""
    saved, offloaded = set(names_which_can_be_saved), set(names_which_can_be_offloaded)
    if both := saved & offloaded:
        raise ValueError(
            f"The names should be exclusive, but {sorted(both)} can be both saved and offloaded."
        )

    def policy(prim: Primitive, /, *_: Any, **params: Any) -> Any:
        if _is_named(prim, params, offloaded):
            return Offloadable(offload_src, offload_dst)
        return Saveable if _is_named(prim, params, saved) else Recompute

    return policy


def save_from_both_policies(policy_1: Policy, policy_2: Policy) -> Policy:
    """A policy that keeps what either of two policies keeps. They must return bools."""

    def policy(prim: Primitive, /, *types: Any, **params: Any) -> bool:
        verdicts = [each(prim, *types, **params) for each in (policy_1, policy_2)]
        if not all(isinstance(verdict, bool) for verdict in verdicts):
            raise ValueError(
                "save_from_both_policies needs policies whose return value is a bool, got "
                f"{verdicts}. Write one policy that decides between them."
            )
        return any(verdicts)

    return policy


def _is_named(primitive: Primitive, params: dict[str, Any], names: Iterable[str]) -> bool:
    return primitive is name_p and params["name"] in names
