"""Filtering forwards and then backwards, which delays no frequency."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.trace import Tracer
from jax._src.core.values import Array, ArrayLike
from jax._src.linalg import matrices
from jax._src.linalg.least_squares import pinv
from jax._src.numpy import manipulation
from jax._src.pytrees import tree
from jax._src.scipy.signal.filters import (
    filter_operands,
    lfilter,
    lfilter_zi,
    second_order_sections,
    sosfilt,
    sosfilt_zi,
    transfer_function,
)


def filtfilt(
    b: ArrayLike,
    a: ArrayLike,
    x: ArrayLike,
    axis: int = -1,
    padtype: str | None = "odd",
    padlen: int | None = None,
    method: str = "pad",
    irlen: int | None = None,
) -> Array:
    """Applies `lfilter` forwards and then backwards, which squares its gain and cancels its phase.

    Args:
      b, a: the coefficients, as for `lfilter`.
      x: the signal.
      axis: its axis of time.
      padtype: how to extend both ends: "odd" or "even" by reflection, "constant", or None.
      padlen: by how many samples. The default is `3 * max(len(a), len(b))`.
      method: "pad" starts each pass in the steady state of its first sample. "gust" pads nothing,
        and chooses the states for which the order of the passes matters least (Gustafsson, 1996).
      irlen: for "gust", the length after which the impulse response is negligible.

    >>> jax.scipy.signal.filtfilt([0.5, 0.5], 1, jnp.array([0.0, 0.0, 4.0, 0.0, 0.0]), padlen=1)
    Array([0., 1., 2., 1., 0.], dtype=float32)
    """
    matrices.check_choice("filtfilt", "method", method, ("pad", "gust"))
    b, a, x = filter_operands("filtfilt", b, a, x)
    b, a = transfer_function("filtfilt", b, a)
    x = manipulation.moveaxis(x, axis, -1)
    if method == "gust":
        return manipulation.moveaxis(_by_gustafsson(b, a, x, irlen), -1, axis)
    steady = ops.broadcast_to_rank(lfilter_zi(b, a), x.ndim)
    padlen = 3 * max(a.size, b.size) if padlen is None else padlen
    y = _both_ways(
        "filtfilt", lambda x: lfilter(b, a, x, zi=steady * x[..., :1])[0], x, padtype, padlen
    )
    return manipulation.moveaxis(y, -1, axis)


def sosfiltfilt(
    sos: ArrayLike,
    x: ArrayLike,
    axis: int = -1,
    padtype: str | None = "odd",
    padlen: int | None = None,
) -> Array:
    """Like `filtfilt`, for the second-order sections of `sosfilt`.

    The default `padlen` is three times the number of coefficients of the whole filter, which
    depends on whether a section is of first order. So with a traced `sos`, it is chosen as the
    program runs, and `x` must be longer than `3 * (2 * len(sos) + 1)`.

    >>> pulse = jnp.array([0.0, 0.0, 4.0, 0.0, 0.0])
    >>> jax.scipy.signal.sosfiltfilt([[0.5, 0.5, 0, 1, 0, 0]], pulse, padlen=1)
    Array([0., 1., 2., 1., 0.], dtype=float32)
    """
    given = sos
    sos, x = filter_operands("sosfiltfilt", sos, x)
    sos, x = second_order_sections("sosfiltfilt", sos), manipulation.moveaxis(x, axis, -1)
    steady = ops.expand_dims(sosfilt_zi(sos), range(1, x.ndim))
    unused: Any = None
    if padlen is None:
        is_traced = any(isinstance(leaf, Tracer) for leaf in tree.leaves(given))
        rows: Any = sos if is_traced else np.reshape(np.asarray(given), sos.shape)
        padlen, spared = 3 * (2 * len(sos) + 1), 3 * (rows[:, 2::3] == 0).sum(0).min()
        padlen, unused = (padlen, spared) if is_traced else (padlen - spared, None)

    def run(x: Array) -> Array:
        return sosfilt(sos, x, zi=steady * x[None, ..., :1])[0]

    y = _both_ways("sosfiltfilt", run, x, padtype, padlen, unused)
    return manipulation.moveaxis(y, -1, axis)


def _both_ways(
    function: str,
    run: Callable[[Array], Array],
    x: Array,
    padtype: str | None,
    padlen: int,
    unused: Array | None = None,
) -> Array:
    """Extends `x`, and runs a filter that starts in its steady state over it in each direction.

    `unused` is a traced number of samples by which the extension is to be shorter. They repeat the
    first sample that counts, which keeps the filter in that state.
    """
    matrices.check_choice(function, "padtype", padtype, ("odd", "even", "constant", None))
    edge, length = 0 if padtype is None else operator.index(padlen), x.shape[-1]
    if not 0 <= edge < length:
        raise ValueError(
            f"{function} needs 0 <= padlen < the length of `x`, got {edge} and {length}."
        )

    def extension(x: Array) -> Array:
        first, mirrored = x[..., :1], x[..., edge:0:-1]
        if padtype == "constant":
            return ops.broadcast_to(first, mirrored.shape)
        return 2 * first - mirrored if padtype == "odd" else mirrored

    def one_way(x: Array) -> Array:
        if unused is not None and edge:
            start = ops.dynamic_index_in_dim(x, unused, x.ndim - 1)
            x = matrices.choose(matrices.positions(x, -1) < unused.astype("int32"), start, x)
        return run(x)[..., ::-1]

    x = ops.concatenate([extension(x), x, extension(x[..., ::-1])[..., ::-1]], x.ndim - 1)
    return one_way(one_way(x))[..., edge : edge + length]


def _by_gustafsson(b: Array, a: Array, x: Array, irlen: int | None) -> Array:
    """Both orders of the passes are affine in the two initial states, so these are a linear fit."""
    order, length = max(a.size, b.size) - 1, x.shape[-1]
    if irlen is not None and operator.index(irlen) < 1:
        raise ValueError(f"filtfilt needs a positive `irlen`, got {irlen}.")

    def forward(x: Array) -> Array:
        return lfilter(b, a, x)

    def backward(x: Array) -> Array:
        return forward(x[..., ::-1])[..., ::-1]

    result = backward(forward(x))
    if 0 in (order, length):
        return result
    mismatch = forward(backward(x)) - result
    reach = length if irlen is None or length <= 2 * irlen else irlen
    # What each entry of the first pass' state adds to its output, and then to that of the second.
    units = matrices.identity_like(ops.full((order, order), 0, x.dtype))
    once = lfilter(b, a, ops.full((order, reach), 0, x.dtype), zi=units)[0]
    twice = backward(once)

    def at_both_ends(start: Array, end: Array) -> Array:
        rest = 0 if reach == length else reach
        zeros = ops.full((order, rest), 0, x.dtype)
        return matrices.from_blocks([start, zeros], [zeros, end[:, ::-1]])

    if reach < length:
        mismatch = ops.concatenate([mismatch[..., :reach], mismatch[..., -reach:]], x.ndim - 1)
    states = _times(mismatch, pinv(at_both_ends(twice - once, once - twice), matrices.epsilon(x)))
    change = _times(states, at_both_ends(twice, once))
    if reach == length:
        return result + change
    return result.at[..., :reach].add(change[..., :reach]).at[..., -reach:].add(change[..., reach:])


def _times(vectors: Array, matrix: Array) -> Array:
    numbers = (((vectors.ndim - 1,), (0,)), ((), ()))
    return ops.dot_general(vectors, matrix, numbers, ops.Precision.HIGHEST)
