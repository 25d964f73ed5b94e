"""Conditions on values, which SciPy always checks, and which a traced program cannot raise for."""

from __future__ import annotations

import math

from jax._src import ops
from jax._src.core.trace import Tracer
from jax._src.core.values import Array
from jax._src.linalg.matrices import choose


def required(condition: Array, value: Array, message: str) -> Array:
    """`value` if the scalar `condition` holds. Else ValueError, or all NaN if it is traced."""
    known = condition.to_concrete_value() if isinstance(condition, Tracer) else condition
    if known is None:
        # A factor, unlike a selection, makes the derivatives NaN too.
        return value * choose(condition, ops.full((), 1, value.dtype), math.nan)
    if not known:
        raise ValueError(message)
    return value
