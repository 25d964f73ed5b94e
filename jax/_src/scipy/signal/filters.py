"""Recursive filters, and their initial states."""

from __future__ import annotations

from typing import Any

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.linalg import matrices
from jax._src.numpy import creation
from jax._src.scipy.checks import required
from jax._src.scipy.signal.recursion import convolved, feed_forward, recursive_filter_p
from jax._src.types import dtypes, shapes


def filter_operands(function: str, *given: Any) -> list[Array]:
    """The arguments, which may be lists, in one dtype of single precision or more."""
    arrays = matrices.inexact(function, *map(_without_dtype_if_listed, given))
    return [ops.convert(x, dtypes.accumulator(x.dtype)) for x in arrays]


def _without_dtype_if_listed(value: Any) -> Array:
    """A list of Python numbers adapts to the signal, as a single one does."""
    x = creation.asarray(value)
    is_plain = isinstance(value, list | tuple) and all(type(v) in (int, float) for v in value)
    return ops.convert(x, x.dtype, True) if is_plain else x


def transfer_function(function: str, b: Array, a: Array) -> tuple[Array, Array]:
    """The numerator and the denominator as vectors, divided by `a[0]`."""
    if max(b.ndim, a.ndim) > 1 or 0 in (b.size, a.size):
        raise ValueError(
            f"{function} needs nonempty vectors for `b` and `a`, got the shapes {b.shape} and "
            f"{a.shape}. Use `vmap` for several filters."
        )
    b, a = b.reshape(-1), a.reshape(-1)
    leading = required(a[0] != 0, a[0], f"{function} needs a nonzero `a[0]`.")
    return b / leading, a / leading


def second_order_sections(function: str, sos: Array) -> Array:
    sos = sos[None] if sos.ndim == 1 else sos
    if sos.ndim != 2 or sos.shape[1] != 6 or sos.size == 0:
        raise ValueError(f"{function} needs `sos` of shape [sections, 6], got {sos.shape}.")
    message = f"{function} needs `sos[:, 3]` to be all ones. Divide each row by that entry."
    return required((sos[:, 3] == 1).all(), sos, message)


def _equally_long(b: Array, a: Array) -> list[Array]:
    return [_resized(x, max(b.size, a.size)) for x in (b, a)]


def _resized(x: Array, length: int) -> Array:
    """A vector, cut or extended with zeros."""
    return ops.pad(x, ops.constant(x, 0), [(0, length - x.size, 0)])


def _cascade(b: Array, a: Array, x: Array, state: Array) -> list[Array]:
    b, a = (ops.broadcast(rows, x.shape[:-1]) for rows in (b, a))
    return recursive_filter_p.bind(x, b, a, state)


def lfilter(
    b: ArrayLike, a: ArrayLike, x: ArrayLike, axis: int = -1, zi: ArrayLike | None = None
) -> Any:
    """Filters `x` along `axis`, so that `sum(a[k] * y[n - k]) == sum(b[k] * x[n - k])`.

    Rounding can make a filter of high order unstable, above all in float32. `sosfilt` is safer.

    Args:
      b, a: the coefficients of the numerator and of the denominator.
      x: the signal.
      axis: its axis of time.
      zi: the initial state, shaped like `x` but with `max(len(a), len(b)) - 1` entries along
        `axis`. If it is given, the final state is a second result.

    >>> jax.scipy.signal.lfilter([1.0], [1.0, -0.5], jnp.array([4.0, 0.0, 0.0, 1.0]))
    Array([4. , 2. , 1. , 1.5], dtype=float32)
    """
    b, a, x, *given = filter_operands("lfilter", b, a, x, *([] if zi is None else [zi]))
    b, a = transfer_function("lfilter", b, a)
    axis = shapes.as_axis(axis, x.ndim)
    shape = shapes.replaced(x.shape, axis, max(b.size, a.size) - 1)
    state = given[0] if given else ops.full(shape, 0, x.dtype)
    fits = state.ndim == x.ndim and state.shape[axis] == shape[axis]
    if not fits or shapes.try_broadcast([state.shape, shape]) != shape:
        raise ValueError(f"lfilter needs `zi` of shape {shape}, got {state.shape}.")
    y, final = _lfilter(b, a, x, ops.broadcast_to(state, shape), axis=axis)
    return (y, final) if given else y


@composite
def _lfilter(b: Array, a: Array, x: Array, state: Array, *, axis: int) -> list[Array]:
    last = x.ndim - 1
    x, state = ops.move_axis(x, axis, last), ops.move_axis(state, axis, last)
    if a.size == 1:
        y, final = feed_forward(b, x, state)
    else:
        b, a = _equally_long(b, a)
        y, finals = _cascade(b[None], a[None], x, matrices.as_row(state))
        final = finals[..., 0, :]
    return [ops.move_axis(y, last, axis), ops.move_axis(final, last, axis)]


def sosfilt(sos: ArrayLike, x: ArrayLike, axis: int = -1, zi: ArrayLike | None = None) -> Any:
    """Filters `x` along `axis` by one second-order section after another.

    Args:
      sos: [sections, 6]. Each row is the `b` and then the `a` of `lfilter`, with `a[0] == 1`.
      x: the signal.
      axis: its axis of time.
      zi: the initial state: for each section, the shape of `x` with 2 entries along `axis`. If it
        is given, the final state is a second result.

    >>> jax.scipy.signal.sosfilt([[1, 1, 0, 1, -0.5, 0]], jnp.array([4.0, 0.0, 0.0]))
    Array([4., 6., 3.], dtype=float32)
    """
    sos, x, *given = filter_operands("sosfilt", sos, x, *([] if zi is None else [zi]))
    sos, axis = second_order_sections("sosfilt", sos), shapes.as_axis(axis, x.ndim)
    shape = (len(sos), *shapes.replaced(x.shape, axis, 2))
    state = given[0] if given else ops.full(shape, 0, x.dtype)
    if state.shape != shape:
        raise ValueError(f"sosfilt needs `zi` of shape {shape}, got {state.shape}.")
    y, final = _sosfilt(sos, x, state, axis=axis)
    return (y, final) if given else y


@composite
def _sosfilt(sos: Array, x: Array, state: Array, *, axis: int) -> list[Array]:
    last = x.ndim - 1
    state = ops.move_axis(ops.move_axis(state, axis + 1, last + 1), 0, last)
    y, final = _cascade(sos[:, :3], sos[:, 3:], ops.move_axis(x, axis, last), state)
    final = ops.move_axis(ops.move_axis(final, last, 0), last + 1, axis + 1)
    return [ops.move_axis(y, last, axis), final]


def _steady_state(function: str, b: Array, a: Array) -> tuple[Array, Array]:
    """The state and the output under a constant input of 1, for the filters on the last axis."""
    total = a.sum(-1, keepdims=True)
    message = f"{function}: the filter has a pole at 1, so it has no steady state."
    gain = b.sum(-1, keepdims=True) / required((total != 0).all(), total, message)
    return ops.cumsum((b - gain * a)[..., 1:], b.ndim - 1, reverse=True), gain


def lfilter_zi(b: ArrayLike, a: ArrayLike) -> Array:
    """The state of `lfilter` after a constant input of 1. Times `x[0]`, it avoids a transient.

    >>> jax.scipy.signal.lfilter_zi([0.25], [1.0, -0.75])
    Array([0.75], dtype=float32)
    """
    b, a = transfer_function("lfilter_zi", *filter_operands("lfilter_zi", b, a))
    return _steady_state("lfilter_zi", *_equally_long(b, a))[0]


def sosfilt_zi(sos: ArrayLike) -> Array:
    """The state of `sosfilt` after a constant input of 1, of shape [sections, 2].

    >>> jax.scipy.signal.sosfilt_zi([[0.25, 0, 0, 1, -0.75, 0]])
    Array([[0.75, 0.  ]], dtype=float32)
    """
    sos = second_order_sections("sosfilt_zi", *filter_operands("sosfilt_zi", sos))
    states, gains = _steady_state("sosfilt_zi", sos[:, :3], sos[:, 3:])
    return states * ops.cumprod(ops.shifted(gains, 1, 0, 1))


def lfiltic(b: ArrayLike, a: ArrayLike, y: ArrayLike, x: ArrayLike | None = None) -> Array:
    """The state of `lfilter` after the outputs `y` and the inputs `x`, each with the latest first.

    Those that are missing count as zero.

    >>> jax.scipy.signal.lfiltic([1.0], [1.0, -0.5], [4.0])
    Array([2.], dtype=float32)
    """
    b, a, y, x = filter_operands("lfiltic", b, a, y, 0.0 if x is None else x)
    if max(y.ndim, x.ndim) > 1:
        raise ValueError(f"lfiltic needs vectors for `y` and `x`, got {y.shape} and {x.shape}.")
    b, a = _equally_long(*transfer_function("lfiltic", b, a))
    order = b.size - 1
    inputs, outputs = (_resized(past.reshape(-1), order)[::-1] for past in (x, y))
    return (convolved(b, inputs) - convolved(a, outputs))[order:]
