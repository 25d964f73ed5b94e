"""Turning the refs that a jaxpr takes into values that it takes and returns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.core import refs
from jax._src.core.effects import WriteEffect
from jax._src.core.evaluation import evaluate
from jax._src.core.jaxpr import Jaxpr, derived
from jax._src.core.staging import stage


def written_inputs(jaxprs: Sequence[Jaxpr], among: Mask) -> Mask:
    """Those of the marked inputs that any of the jaxprs, which take the same inputs, writes."""
    return tuple(
        is_marked and any(WriteEffect(i) in jaxpr.effects for jaxpr in jaxprs)
        for i, is_marked in enumerate(among)
    )


@derived
def discharge_jaxpr(jaxpr: Jaxpr, cells: Mask, returned: Mask) -> Jaxpr:
    """Takes values in place of the refs `cells`, and gives the last values of `returned` last."""

    def pure(*inputs: Any) -> list[Any]:
        operands = [
            refs.new_cell(x) if is_cell else x for x, is_cell in zip(inputs, cells, strict=True)
        ]
        results = evaluate(jaxpr, operands)
        return results + [refs.load(cell) for cell in masks.where(returned, operands)]

    types = zip(jaxpr.in_avals, cells, strict=True)
    return stage(pure, [aval.inner_aval if is_cell else aval for aval, is_cell in types])


def with_values(
    operands: Sequence[Any], cells: Mask, written: Mask, call: Callable[[list[Any]], Sequence[Any]]
) -> list[Any]:
    """Runs `call` on the values in `cells`, and stores its last results in those `written`."""
    refs.require_distinct(masks.where(cells, operands))
    results = list(
        call([refs.load(x) if is_cell else x for x, is_cell in zip(operands, cells, strict=True)])
    )
    for cell in reversed(masks.where(written, operands)):
        refs.store(cell, results.pop())
    return results
