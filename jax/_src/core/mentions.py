"""Which meshes and named axes a program refers to."""

from __future__ import annotations

from typing import Any

from jax._src.core.jaxpr import Jaxpr, derived, jaxprs_among
from jax._src.core.primitive import Primitive


def mentions(primitive: Primitive, params: dict[str, Any]) -> list[Any]:
    found = list(primitive.mentions(**params))
    for jaxpr in jaxprs_among(params):
        found += mentioned_in(jaxpr)
    return found


@derived
def mentioned_in(jaxpr: Jaxpr) -> tuple[Any, ...]:
    """Each mention once, in the order of the program."""
    found = [
        x for eqn in jaxpr.eqns if eqn.rule_params for x in mentions(eqn.primitive, eqn.rule_params)
    ]
    return tuple(dict.fromkeys(found))
