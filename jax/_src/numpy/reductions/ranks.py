"""Where a quantile lies among the sorted elements.

float32 cannot hold a position past 2 ** 24, and not every platform has float64. So a position is
an integer plus a small float, and the product behind it is formed from parts that are exact.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from jax._src import ops
from jax._src.core.values import Array
from jax._src.numpy import manipulation, ufuncs
from jax._src.numpy.ufuncs.selection import choose
from jax._src.types import dtypes
from jax._src.types.dimensions import is_known_below
from jax._src.types.dtypes import DType

# The product of a term of a share with a part of a count fits the 24 bits of float32.
_TERM_BITS, _EXACT_TERMS = 12, 4
_COUNT_MASKS = np.array([0x7FF, 0x7FF << 11, 0x1FF << 22], np.int32)
# Up to this count, rounding a share to float32 moves its position by at most a quarter.
_MOST_FORGIVEN = 1 << 22


class _Method(NamedTuple):
    """`position(xp, q, p)` is a fractional index, where `p` is `q` times the count less `spare`.

    `xp` is NumPy or `ufuncs`. Adding an even number to `p` adds the same to the position.
    """

    spare: int
    position: Callable[..., Any]
    has_steps: bool = True


def _continuous(alpha: float, beta: float) -> _Method:
    """A plotting position of Hyndman and Fan."""
    return _Method(0, lambda _, q, p: p + (alpha + q * (1 - alpha - beta)) - 1, has_steps=False)


METHODS = {
    "linear": _Method(1, lambda _, q, p: p, has_steps=False),
    "lower": _Method(1, lambda xp, q, p: xp.floor(p)),
    "higher": _Method(1, lambda xp, q, p: xp.ceil(p)),
    "midpoint": _Method(1, lambda xp, q, p: (xp.floor(p) + xp.ceil(p)) / 2),
    "nearest": _Method(1, lambda xp, q, p: xp.ceil(p - 0.5)),
    "inverted_cdf": _Method(0, lambda xp, q, p: xp.ceil(p) - 1),
    "averaged_inverted_cdf": _Method(0, lambda xp, q, p: (xp.ceil(p) - 1 + xp.floor(p)) / 2),
    "closest_observation": _Method(0, lambda xp, q, p: xp.rint(p) - 1),
    "interpolated_inverted_cdf": _continuous(0, 1),
    "hazen": _continuous(0.5, 0.5),
    "weibull": _continuous(0, 0),
    "median_unbiased": _continuous(1 / 3, 1 / 3),
    "normal_unbiased": _continuous(3 / 8, 3 / 8),
}


class Shares(NamedTuple):
    """The levels of some quantiles, from 0 to 1."""

    values: Array
    terms: Array
    """For each, a row from `terms_of`, whose sum has more digits than the value."""
    is_rounded: bool
    """Whether they came in float32, so that 0.7 may have been meant where 0.69999999 is given."""


class Places(NamedTuple):
    """Where quantiles lie in the sorted elements."""

    ranks: Array
    """Those of the elements before the quantiles, and then those of the elements after them."""
    fractions: Array | None
    """How far each is from the one before. None if that is known to be zero, and none follow."""


def terms_of(q: Any, whole: int) -> Any:
    """For each of a vector of levels, the terms of `q / whole`, by long division.

    All but the last have few digits. The last is the remainder, and carries the derivative.
    """
    xp, stack = (np, np.stack) if isinstance(q, np.ndarray) else (ufuncs, manipulation.stack)
    terms = []
    for place in range(_EXACT_TERMS):
        unit = 2.0 ** (-_TERM_BITS * place)
        terms.append(xp.rint(q / (whole * unit)) * unit)
        q = q - terms[-1] * whole
    return stack([*terms, q / whole], -1)


def as_shares(q: Array, whole: int, terms: Array | None) -> Shares:
    """`q / whole`, clipped. `terms` are given if they were found before `q` was rounded."""
    if terms is not None:
        return Shares(q, terms, is_rounded=False)
    q = choose(q < 0, 0, choose(q > whole, whole, q))
    return Shares(q / whole, terms_of(manipulation.ravel(q), whole), is_rounded=True)


def _product(q: Shares, n: Array) -> tuple[Array, Array]:
    """`q * n` as an even int32 plus a small float32. The last axis of `n` has the extent 1."""
    masks = ops.broadcast_to(ops.convert(_COUNT_MASKS, dtypes.int32), (*n.shape[:-1], 3))
    parts = ops.convert(n & masks, dtypes.float32)[..., None, None, :]
    products = parts * ops.expand_dims(q.terms, [*range(n.ndim - 1), n.ndim + 1])
    wholes, summed = ufuncs.rint(products), [n.ndim, n.ndim + 1]
    base = ops.total(ops.convert(wholes, dtypes.int32), summed)
    odd = base & 1
    return base - odd, ops.total(products - wholes, summed) + ops.convert(odd, dtypes.float32)


def _snapped(rest: Array, tolerance: Array) -> Array:
    """The nearest whole or half number, if it is within `tolerance`. The derivative stays 1."""
    halves = ufuncs.rint(2 * rest) / 2
    return choose(abs(rest - halves) <= tolerance, halves + (rest - ops.stop_gradient(rest)), rest)


def _position(method: _Method, q: Shares, n: Array) -> tuple[Array, Array]:
    """An int32 and a float that add up to the position among `n` elements."""
    count = ufuncs.maximum(n - method.spare, 0)
    rough = q.values * ops.convert_like(count, q.values)
    if q.values.dtype == dtypes.float64:
        return ops.full_like(n, 0), method.position(ufuncs, q.values, rough)
    base, rest = _product(q, count)
    tolerance = ufuncs.minimum(rough, 8) * 2.0**-22  # The rounding in `rest`.
    if q.is_rounded and method.has_steps:
        tolerance += choose(n <= _MOST_FORGIVEN, rough * 2.0**-24, 0)
    return base, method.position(ufuncs, q.values, _snapped(rest, tolerance))


def places_of(name: str, q: Any, n: Any, dtype: DType) -> Places:
    """`q` and `n` are a NumPy vector and a number if both are known, else `Shares` and int32."""
    method, xp = METHODS[name], np if isinstance(q, np.ndarray) else ufuncs
    base: Any
    if xp is np:
        base, position = 0, method.position(np, q, q * (n - method.spare))
    else:
        base, position = _position(method, q, n)
    last, floor = xp.maximum(n - 1, 0), xp.floor(position)
    below = base + floor.astype(np.int64 if xp is np else np.int32)
    # A product keeps NaN, and `below` then means nothing.
    fractions = (position - floor) * ((below >= 0) & (below < last)).astype(floor.dtype)
    below = xp.minimum(xp.maximum(below, 0), last)
    if xp is np and not fractions.any():
        return Places(ops.convert(below, dtypes.int32), None)
    join = np.concatenate if xp is np else manipulation.concatenate
    ranks = join([below, xp.minimum(below + 1, last)], -1)
    return Places(ops.convert(ranks, dtypes.int32), ops.convert(fractions, dtype))


def falls_short(weights: Array, running: Array, q: Shares) -> Array:
    """Whether each running sum is zero or under each share of the total, as [..., q, elements]."""
    total, last = running[..., -1:], running.ndim - 1
    is_zero = (running == 0)[..., None, :]
    if running.dtype == dtypes.float64 or not is_known_below(_MOST_FORGIVEN, running.shape[-1]):
        return ((running / total)[..., None, :] < q.values[..., None]) | is_zero
    # What each step of the running sum lost to rounding is added up apart.
    lost = ops.cumsum(weights - (running - ops.shifted(running, 1, last, 0)), last)
    # In this unit, the total is a whole number.
    exponent = 24 - ufuncs.frexp(total)[1]
    running, lost = ufuncs.ldexp(running, exponent), ufuncs.ldexp(lost, exponent)
    base, rest = _product(q, ops.convert(running[..., -1:], dtypes.int32))
    beyond = running[..., None, :] - ops.convert(base, dtypes.float32)[..., None]
    wanted = rest + q.values * lost[..., -1:] - ufuncs.minimum(q.values, 2.0**-18)
    return (beyond + lost[..., None, :] < wanted[..., None]) | is_zero
