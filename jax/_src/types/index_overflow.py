"""Positions and counts that int32 cannot hold are refused, and never wrap around."""

from __future__ import annotations

from jax._src.types import dtypes
from jax._src.types.dimensions import is_known_below
from jax._src.types.dtypes import DType
from jax._src.types.shapes import Dim


def require_reach(what: str, dtype: DType, largest: Dim) -> None:
    """`largest` is the greatest value that `what` may take."""
    if is_known_below(2**31 - 1, largest) and dtype == dtypes.int32:
        raise ValueError(
            f"{what} can reach {largest}, which int32 cannot hold. Set jax_enable_x64 and use "
            "int64, or give the array more axes."
        )
