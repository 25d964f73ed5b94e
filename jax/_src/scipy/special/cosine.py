"""The cosine near its peaks."""

from __future__ import annotations

import numpy as np

from jax._src.core.values import Array, ArrayLike
from jax._src.ops.special.dual import Real
from jax._src.ops.special.formula import formula
from jax._src.scipy.special.evaluation import evaluate


def cosm1(x: ArrayLike) -> Array:
    """`cos(x) - 1`, accurate where `x` is near zero or another multiple of `2 * pi`.

    >>> jax.scipy.special.cosm1(2.0**-20) * 2.0**40
    Array(-0.5, dtype=float32, weak_type=True)
    """
    return evaluate("cosm1", _cosm1, x)


@formula(single=True)
def _cosm1(x: Real) -> Real:
    return -2 * np.sin(0.5 * x) ** 2


_cosm1.define_derivatives(lambda x: -np.sin(x))
