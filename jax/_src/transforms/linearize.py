"""Linearization, which is forward-mode differentiation with the tangents unknown."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.values import Array
from jax._src.transforms.jvp import jvp_call
from jax._src.transforms.split import SplitTrace


class Linearized(NamedTuple):
    """A function's results, and the linear map from its inputs' tangents to the `nonzero` ones."""

    results: list[Any]
    jaxpr: Jaxpr
    nonzero: Mask


def linearize_call(function: Callable[..., Sequence[Any]], primals: Sequence[Array]) -> Linearized:
    """Each jvp rule runs once. What touches a tangent is recorded, and the rest happens now."""
    with SplitTrace() as trace:
        inputs = [trace.new_input(primal.aval.to_tangent_aval()) for primal in primals]
        results, tangents = jvp_call(function, primals, inputs)
        if any(map(trace.is_unknown, results)):
            raise ValueError(
                "Linearization failed, since a result depends on a tangent. A custom_jvp rule must "
                "compute its first result from the primals alone."
            )
        return Linearized(results, trace.finish(masks.drop_none(tangents)), masks.present(tangents))
