"""What a kernel costs, in the form that accelerators' schedulers take."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

from jax._src.core.functions import flatten_call, trace_function
from jax._src.core.jaxpr import Jaxpr, JaxprEqn
from jax._src.core.values import type_described_by
from jax._src.types import shapes

_TRANSCENDENTAL = frozenset(
    [
        "acos",
        "acosh",
        "asin",
        "asinh",
        "atan",
        "atan2",
        "atanh",
        "cbrt",
        "cos",
        "cosh",
        "erf",
        "erf_inv",
        "erfc",
        "exp",
        "exp2",
        "expm1",
        "log",
        "log1p",
        "logistic",
        "pow",
        "rsqrt",
        "sin",
        "sinh",
        "sqrt",
        "tan",
        "tanh",
    ]
)


@dataclasses.dataclass(frozen=True)
class CostEstimate:
    """A hint for `pallas_call`, which has no effect."""

    flops: int
    transcendentals: int
    bytes_accessed: int
    remote_bytes_transferred: int = 0


def estimate_cost(fun: Callable[..., Any], *args: Any, **kwargs: Any) -> CostEstimate:
    """Counts the products and elementwise operations of `fun`, and the bytes that it takes and
    gives.

    An argument may be a `jax.ShapeDtypeStruct`, and keyword arguments are static. Of branches the
    costliest counts, and a `while_loop` counts once.
    """
    function = functools.partial(fun, **kwargs)
    types, call = flatten_call(function, args, convert=type_described_by)
    jaxpr = trace_function("estimate_cost", function, call, types).closed
    stored = [aval.physical() for aval in (*jaxpr.in_avals, *jaxpr.out_avals)]
    return CostEstimate(*_counts(jaxpr), sum(x.size * x.dtype.itemsize for x in stored))


def _counts(jaxpr: Jaxpr) -> tuple[int, int]:
    """Flops, and transcendental functions."""
    counts = list(map(_counts_of_equation, jaxpr.eqns))
    return sum(x for x, _ in counts), sum(x for _, x in counts)


def _counts_of_equation(eqn: JaxprEqn) -> tuple[int, int]:
    name, params = eqn.primitive.name, eqn.rule_params
    if inner := list(map(_counts, eqn.subjaxprs())):
        repeats = params["length"] if name == "scan" else 1
        return repeats * max(inner)[0], repeats * max(inner)[1]
    size = sum(var.aval.size for var in eqn.outvars)
    if name == "dot_general":
        (contracted, _), _ = params["dimension_numbers"]
        return 2 * size * math.prod(shapes.take(eqn.invars[0].aval.shape, contracted)), 0
    if name in _TRANSCENDENTAL:
        return 0, size
    return size * (eqn.primitive.pointwise and name != "convert_element_type"), 0
