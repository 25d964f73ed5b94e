"""What the Dirichlet and multinomial distributions share."""

from __future__ import annotations

from jax._src import ops
from jax._src.core.values import Array
from jax._src.types import dtypes


def excess_over_one(total: Array, count: int) -> Array:
    """`total - 1` for a sum of `count` shares. Mere rounding is dropped, but not its derivative.

    A large count would otherwise multiply the rounding error.
    """
    excess = total - 1
    is_rounding = ops.abs(excess) <= (count + 1) * float(dtypes.finfo(total.dtype).eps) / 2
    return excess - ops.stop_gradient(ops.zero_unless(is_rounding, excess))
