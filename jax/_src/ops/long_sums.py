"""Convolutions, window sums and scatters with so many terms that the CPU takes them in float64.

Their terms are added one after another. In float32 that drifts, and stalls at 2 ** 24.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.primitive import Primitive, Rule, Site
from jax._src.core.values import Array
from jax._src.ops.long_products import LONGEST_CHAIN
from jax._src.types import dtypes
from jax._src.types.dimensions import is_known_below
from jax._src.types.dtypes import DType
from jax._src.types.shapes import Dim


def drifts(site: Site, dtype: DType, terms: Dim, longest: int = LONGEST_CHAIN) -> bool:
    is_single = dtypes.to_real(dtypes.working(dtype)) == dtypes.float32
    return site.platform == "cpu" and is_single and is_known_below(longest, terms)


@functools.cache
def in_float64(primitive: Primitive) -> Rule:
    def decomposition(*operands: Array, **params: Any) -> Array:
        result = primitive.infer(*[x.aval for x in operands], **params)
        wide = np.result_type(dtypes.working(result.dtype), np.float64)
        params |= {"preferred_element_type": None} if "preferred_element_type" in params else {}
        terms = [ops.convert(x, wide) if dtypes.is_inexact(x.dtype) else x for x in operands]
        return ops.convert(primitive.bind(*terms, **params), result.dtype, result.weak_type)

    return decomposition
