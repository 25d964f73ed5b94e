"""Conditions on values, which SciPy always checks, and what a traced program does if they fail."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.api.callbacks import pure_callback
from jax._src.control.cond import cond
from jax._src.core.primitive import Axis, Batched, Primitive, Rule, Site
from jax._src.core.trace import Tracer
from jax._src.core.values import Array
from jax._src.linalg.matrices import choose
from jax._src.types.array_type import ArrayType


def required(condition: Array, value: Array, message: str) -> Array:
    """`value` if the scalar `condition` holds. Else ValueError, or all NaN if it is traced."""
    known = condition.to_concrete_value() if isinstance(condition, Tracer) else condition
    if known is None:
        # A factor, unlike a selection, makes the derivatives NaN too.
        return value * choose(condition, ops.full((), 1, value.dtype), math.nan)
    if not known:
        raise ValueError(message)
    return value


class Guard(Primitive):
    """Passes on an array, and raises ValueError if an element is unacceptable, also under `jit`.

    A program that holds one must be waited for. An export, which cannot raise, leaves it out.
    """

    may_not_return = True

    def is_unacceptable(self, values: Any, **params: Any) -> Any:
        """For each element of a NumPy or a JAX array."""
        raise NotImplementedError

    def complaint(self, values: np.ndarray, **params: Any) -> str:
        """The message, given the elements that are unacceptable."""
        raise NotImplementedError

    def infer(self, values: ArrayType, **_: Any) -> ArrayType:
        return values

    def impl(self, values: Array, **params: Any) -> Array:
        on_host = np.asarray(values)
        if (is_bad := self.is_unacceptable(on_host, **params)).any():
            raise ValueError(self.complaint(on_host[is_bad], **params))
        return values

    def expand(self, values: Array, **_: Any) -> Array:
        return values

    def batch(self, axis: Axis, values: Batched, **params: Any) -> Batched:
        return Batched(self.bind(values.value, **params), values.dim)

    def _by_callback(self, values: Array, **params: Any) -> Array:
        def report(values: Array) -> Array:
            return pure_callback(lambda x: self.impl(x, **params), values, values)

        return cond(self.is_unacceptable(values, **params).any(), report, lambda x: x, values)

    def decomposition(self, site: Site, values: ArrayType, **_: Any) -> Rule | None:
        return self._by_callback if site.is_compiled else None
