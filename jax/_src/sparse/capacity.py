"""What happens when an array has more entries than the `nse` that was asked for."""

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
from jax._src.sparse.formats import BCOO, replaced
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType


def check_room(function: str, mat: BCOO, needed: Array) -> BCOO:
    """`mat`, if it has room for the `needed` entries of each batch.

    Otherwise it is a ValueError. Where `needed` is traced, floats become NaN instead, since a
    program that can raise must be waited for.
    """
    is_concrete = not isinstance(needed, Tracer)
    if not is_concrete and mat.nse == 0:
        raise ValueError(
            f"{function} with nse=0 needs a concrete array, to see that no entry is lost. Use "
            "`sparse.empty` for an array of zeros."
        )
    has_nan = dtypes.is_inexact(mat.dtype) and mat.dtype.itemsize > 1
    if is_concrete or not has_nan:
        needed = check_count_p.bind(needed, function=function, nse=mat.nse)
    if is_concrete:
        return mat
    is_short = ops.broadcast_in_dim(needed > mat.nse, mat.data.shape, range(needed.ndim))
    if dtypes.is_inexact(mat.dtype):
        # As a factor, the NaN reaches derivatives too.
        factor = ops.select(is_short, ops.full_like(mat.data, math.nan), ops.full_like(mat.data, 1))
        marked = mat.data * factor
    else:  # Only an export, which cannot raise, gets this far.
        mark = mat.dtype == dtypes.bool_ or dtypes.highest(mat.dtype)
        marked = ops.full_like(mat.data, mark)
    return replaced(mat, data=ops.select(is_short, marked, mat.data))


def _checked(counts: Any, function: str, nse: int) -> Any:
    if (most := np.max(np.asarray(counts), initial=0)) > nse:
        raise ValueError(
            f"{function} needs nse={most} for this array, and would lose entries with nse={nse}."
        )
    return counts


class CheckCount(Primitive):
    """Passes on counts of entries, and raises if one is above `nse`. An export leaves it out."""

    may_not_return = True

    def infer(self, counts: ArrayType, **_: Any) -> ArrayType:
        return counts

    def impl(self, counts: Array, *, function: str, nse: int) -> Array:
        return _checked(counts, function, nse)

    def expand(self, counts: Array, **_: Any) -> Array:
        return counts

    def batch(self, axis: Axis, counts: Batched, **params: Any) -> Batched:
        return Batched(self.bind(counts.value, **params), counts.dim)

    def _by_callback(self, counts: Array, *, function: str, nse: int) -> Array:
        def report(counts: Array) -> Array:
            return pure_callback(lambda x: _checked(x, function, nse), counts, counts)

        return cond((counts > nse).any(), report, lambda counts: counts, counts)

    def decomposition(self, site: Site, counts: ArrayType, **_: Any) -> Rule | None:
        return self._by_callback if site.is_compiled else None


check_count_p = CheckCount("check_count")
