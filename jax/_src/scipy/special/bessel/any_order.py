"""The Bessel functions that take their order as an argument."""

from __future__ import annotations

import operator

from jax._src import ops
from jax._src.core.trace import concrete
from jax._src.core.values import Array, ArrayLike
from jax._src.numpy.operands import inexact
from jax._src.scipy.special.bessel import modified, ordinary
from jax._src.scipy.special.evaluation import evaluate_strong, whole
from jax._src.types import dtypes


def jv(v: ArrayLike, z: ArrayLike) -> Array:
    """The Bessel function of the first kind, of the real order `v`.

    It is differentiable by both arguments. A negative `z` gives NaN unless `v` is whole.

    >>> jax.scipy.special.jv(jnp.array([0.0, 0.5, -2.5]), 3.0).round(4)
    Array([-0.2601,  0.065 ,  0.369 ], dtype=float32)
    """
    return evaluate_strong("jv", ordinary.first_kind, v, z)


def yv(v: ArrayLike, z: ArrayLike) -> Array:
    """The Bessel function of the second kind, of the real order `v`.

    It is differentiable by both arguments. A negative `z` gives NaN.

    >>> jax.scipy.special.yv(jnp.array([0.0, 0.5, -2.5]), 3.0).round(4)
    Array([0.3768, 0.456 , 0.4127], dtype=float32)
    """
    return evaluate_strong("yv", ordinary.second_kind, v, z)


def iv(v: ArrayLike, z: ArrayLike) -> Array:
    """The modified Bessel function of the first kind, of the real order `v`.

    It is differentiable by both arguments. A negative `z` gives NaN unless `v` is whole.

    >>> jax.scipy.special.iv(jnp.array([0.0, 0.5, -2.5]), 3.0).round(4)
    Array([4.8808, 4.6148, 1.5689], dtype=float32)
    """
    return evaluate_strong("iv", modified.modified_first_kind, v, z)


def kv(v: ArrayLike, z: ArrayLike) -> Array:
    """The modified Bessel function of the second kind, of the real order `v`.

    It is differentiable by both arguments. A negative `z` gives NaN.

    >>> jax.scipy.special.kv(jnp.array([0.0, 0.5, -2.5]), 3.0).round(4)
    Array([0.0347, 0.036 , 0.0841], dtype=float32)
    """
    return evaluate_strong("kv", modified.modified_second_kind, v, z)


def jve(v: ArrayLike, z: ArrayLike) -> Array:
    """`jv(v, z) * exp(-abs(z.imag))`. That is `jv`, since `z` must be real.

    >>> jax.scipy.special.jve(0.5, 3.0).round(4)
    Array(0.065, dtype=float32)
    """
    return evaluate_strong("jve", ordinary.first_kind, v, z)


def yve(v: ArrayLike, z: ArrayLike) -> Array:
    """`yv(v, z) * exp(-abs(z.imag))`. That is `yv`, since `z` must be real.

    >>> jax.scipy.special.yve(0.5, 3.0).round(4)
    Array(0.456, dtype=float32)
    """
    return evaluate_strong("yve", ordinary.second_kind, v, z)


def ive(v: ArrayLike, z: ArrayLike) -> Array:
    """`iv(v, z) * exp(-abs(z))`, which does not overflow for a large `z`.

    >>> jax.scipy.special.ive(2.5, 1000.0).round(4)
    Array(0.0126, dtype=float32)
    """
    return evaluate_strong("ive", modified.scaled_modified_first_kind, v, z)


def kve(v: ArrayLike, z: ArrayLike) -> Array:
    """`kv(v, z) * exp(z)`, which does not underflow for a large `z`.

    >>> jax.scipy.special.kve(2.5, 1000.0).round(4)
    Array(0.0398, dtype=float32)
    """
    return evaluate_strong("kve", modified.scaled_modified_second_kind, v, z)


def jn(n: ArrayLike, z: ArrayLike) -> Array:
    """The Bessel function of the first kind, of the integer order `n`."""
    return evaluate_strong("jn", ordinary.first_kind, whole("jn", "n", n), z)


def yn(n: ArrayLike, z: ArrayLike) -> Array:
    """The Bessel function of the second kind, of the integer order `n`."""
    return evaluate_strong("yn", ordinary.second_kind, whole("yn", "n", n), z)


def kn(n: ArrayLike, z: ArrayLike) -> Array:
    """The modified Bessel function of the second kind, of the integer order `n`."""
    return evaluate_strong("kn", modified.modified_second_kind, whole("kn", "n", n), z)


def bessel_jn(z: ArrayLike, *, v: int, n_iter: int = 50) -> Array:
    """`jn(n, z)` for each `n` from 0 to `v`, along a new first axis. `n_iter` has no effect."""
    count = operator.index(concrete(v, "The `v` of `bessel_jn`")) + 1
    if count < 1:
        raise ValueError(f"bessel_jn needs a nonnegative order `v`, got {v}.")
    x = ops.expand_dims(inexact("bessel_jn", z), [0])
    return jn(ops.broadcasted_iota(dtypes.int32, (count,) + (1,) * (x.ndim - 1), 0), x)
