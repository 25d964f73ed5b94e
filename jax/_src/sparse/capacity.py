"""What happens when an array has more entries than the `nse` that was asked for."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.trace import Tracer
from jax._src.core.values import Array
from jax._src.scipy.checks import Guard
from jax._src.sparse.formats import BCOO, replaced
from jax._src.types import dtypes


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


class CheckCount(Guard):
    """Passes on counts of entries, and raises if one is above `nse`."""

    def is_unacceptable(self, values: Any, **params: Any) -> Any:
        return values > params["nse"]

    def complaint(self, values: np.ndarray, **params: Any) -> str:
        return (
            f"{params['function']} needs nse={values.max()} for this array, and would lose "
            f"entries with nse={params['nse']}."
        )


check_count_p = CheckCount("check_count")
