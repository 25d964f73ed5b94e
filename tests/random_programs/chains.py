"""Chains of operations on whole arrays, with loops, branches and transformations among them."""

import math
import operator
import random
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import jax
import jax.numpy as jnp
from jax import lax
from tests.support import random_window

_MOST_ELEMENTS = 600
_BITWISE = [lax.reduce_and, lax.reduce_or, lax.reduce_xor]


class Setting(NamedTuple):
    """What the steps of a chain share.

    Attributes:
      index: a scalar integer, which is traced when the chain is compiled.
      is_smooth: whether each step is continuous. Otherwise each keeps whole numbers whole.
      depth: how many loops, branches and transformations may nest.
      constrain: maps a seed and a step's result to the same array, perhaps sharded in another way.
    """

    index: Any
    is_smooth: bool
    depth: int
    constrain: Callable = lambda seed, x: x


def filled_with(x, shape):
    size = math.prod(shape)
    return lax.tile(x.ravel(), [size // x.size + 1])[:size].reshape(shape)


def random_chain(seed, x, earlier, setting, length):
    """It makes the same choices however often it is traced."""
    rng, values = random.Random(seed), [*earlier, jnp.asarray(x)]
    for _ in range(length):
        y = _step(rng, values[-1], values, setting)
        y = y.ravel()[:48] if y.size > _MOST_ELEMENTS else y
        # Values must not grow until they round, or until differences lose their accuracy.
        if rng.random() < 0.3:
            y = _bounded(y, setting)
        values.append(setting.constrain(rng.random(), y))
    return values[-1]


def random_update_or_window(seed, x, setting):
    """One step of the kinds that go wrong most, on an array that XLA has had to store."""
    rng = random.Random(seed)
    x = rng.choice([jnp.sort(x + seed % 7), x @ jnp.ones((x.shape[-1], 4), x.dtype)])
    family = rng.choice([_update, _update, _window])
    result = family(rng, x, _second_operand(rng, x, [x]), rng.randrange(x.ndim), setting)
    return rng.choice([result, result[None], result.ravel()])


def _bounded(x, setting):
    return lax.sin(x) if setting.is_smooth else lax.rem(x, jnp.asarray(7, x.dtype))


def _second_operand(rng, x, earlier):
    """An earlier value, or a constant that the compiler can see."""
    return rng.choice(
        [
            *[lambda: filled_with(rng.choice(earlier), x.shape).astype(x.dtype)] * 4,
            lambda: jnp.full(x.shape, rng.choice([0, 1, -1, 2]), x.dtype),
            lambda: filled_with(jnp.asarray(rng.choices(range(-3, 4), k=5), x.dtype), x.shape),
        ]
    )()


def _step(rng, x, earlier, setting):
    x = x.reshape(1) if x.ndim == 0 else x
    other = _second_operand(rng, x, earlier)
    if setting.depth and rng.random() < 0.3:
        return _nesting(rng, x, other, setting._replace(depth=setting.depth - 1))
    arithmetic = _smooth_arithmetic if setting.is_smooth else _whole_arithmetic
    family = rng.choice([arithmetic, _reduction, _layout, _read, _update, _window])
    return family(rng, x, other, rng.randrange(x.ndim), setting)


def _smooth_arithmetic(rng, x, other, axis, setting):
    return rng.choice(
        [
            lambda: rng.choice([lax.tanh, lax.cos, lax.logistic, lax.asinh, lax.sinpi, lax.erf])(x),
            lambda: lax.atan2(x, other * other + 1),
            lambda: (x * x + 1) ** lax.sin(other),
            lambda: lax.cumlogsumexp(x, axis, rng.random() < 0.5),
            lambda: lax.cumprod(lax.cos(x), axis, rng.random() < 0.5),
            lambda: lax.reduce_prod(lax.sin(x), [axis]),
            lambda: lax.reduce(lax.sin(x) / 2, 0.0, lambda a, b: a + b + a * b, [axis]),
            lambda: lax.fmuladd(x, other, x),
            lambda: x + other,
            lambda: x * other,
        ]
    )()


def _whole_arithmetic(rng, x, other, axis, setting):
    return rng.choice(
        [
            lambda: jnp.where(x > other, x, 1),
            lambda: jnp.maximum(x, other) // 2,
            lambda: x.argmin(axis).astype(x.dtype),
            lambda: jnp.top_k(x + 0.5, _part(rng, x, axis), axis=axis)[1].astype(x.dtype),
            lambda: lax.reduce(x, 0, lambda a, b: jnp.where(b == 0, a, b), [axis]),
            lambda: jnp.argsort(x, axis).astype(x.dtype),
            lambda: rng.choice([jnp.any, jnp.all])(x > other, axis).astype(x.dtype),
            lambda: rng.choice(_BITWISE)(x.astype("int8"), [axis]).astype(x.dtype),
            lambda: x + other,
            lambda: x * other,
            lambda: x + lax.broadcasted_iota(x.dtype, x.shape, axis),
        ]
    )()


def _part(rng, x, axis):
    return rng.randint(1, x.shape[axis])


def _reduction(rng, x, other, axis, setting):
    axes = tuple(rng.sample(range(x.ndim), rng.randint(1, x.ndim)))
    weights = jnp.ones((x.shape[axis], 2), x.dtype).at[0].set(2)
    return rng.choice(
        [
            lambda: rng.choice([jnp.sum, jnp.max, jnp.min])(x, axes, keepdims=rng.random() < 0.5),
            lambda: x.sum(axis),
            lambda: x.max(axis, keepdims=True),
            lambda: rng.choice([lax.cumsum, lax.cummax, lax.cummin])(x, axis, rng.random() < 0.5),
            lambda: jnp.top_k(x, _part(rng, x, axis), axis=axis)[0],
            lambda: jnp.sort(x, axis),
            lambda: jnp.tensordot(x, weights, (axis, 0)),
            lambda: jnp.tensordot(x, other, (axes, axes)) if x.size < 50 else x,
            lambda: jax.vmap(jnp.vdot, axis)(x, other),
            lambda: jnp.tensordot(other.max(), x, 0),
        ]
    )()


def _padding(rng, shape):
    """Up to all but one element of an axis is cropped, at either end."""
    triples = []
    for extent in shape:
        gap = rng.choice([0, 0, 1])
        room = extent + (extent - 1) * gap
        low = rng.choice([0, rng.randint(1 - room, 2)])
        high = rng.choice([0, rng.randint(1 - room - min(low, 0), 2)])
        triples.append((low, high, gap))
    return triples


def _layout(rng, x, other, axis, setting):
    units = tuple(i for i, extent in enumerate(x.shape) if extent == 1)
    empty = lax.slice_in_dim(x, 0, 0, axis=axis)
    padding, shift = _padding(rng, x.shape), [(0, 0, 0)] * x.ndim
    shift[axis] = rng.choice([(1, -1, 0), (-1, 1, 0), (2, -2, 0)])
    return rng.choice(
        [
            lambda: x.transpose(rng.sample(range(x.ndim), x.ndim)),
            lambda: x.reshape(-1, x.shape[axis]),
            lambda: jnp.expand_dims(x, rng.randint(0, x.ndim)),
            lambda: jnp.squeeze(x, units),
            lambda: jnp.stack([x, other], axis),
            lambda: jnp.concatenate([other, x], axis),
            lambda: jnp.concatenate([x, empty], axis) + empty.sum(axis, keepdims=True),
            lambda: x + jnp.tensordot(empty, empty, (axis, axis)).sum().astype(x.dtype),
            lambda: lax.pad(x, jnp.zeros((), x.dtype), shift),
            lambda: jnp.broadcast_to(x, (2, *x.shape)),
            lambda: jnp.roll(x, rng.choice([1, -2, setting.index]), axis),
            lambda: lax.pad(x, jnp.asarray(rng.randint(0, 1), x.dtype), padding),
            lambda: lax.add(*[lax.pad(x, jnp.asarray(n, x.dtype), padding) for n in (2, 1)]),
        ]
    )()


def _picks(rng, extent):
    """Indices that may repeat, of which one may be out of bounds."""
    return np.array([rng.randint(-extent, extent) for _ in range(rng.randint(1, 4))])


def _read(rng, x, other, axis, setting):
    extent, lead, index = x.shape[axis], (slice(None),) * axis, setting.index
    picks, start = _picks(rng, extent), rng.randrange(extent)
    places = lax.broadcasted_iota(int, x.shape, rng.randrange(x.ndim)) + index
    return rng.choice(
        [
            lambda: x[(*lead, slice(start, None, rng.choice([1, 2, -1])))],
            lambda: x[(*lead, slice(start + 1))],
            lambda: x[(*lead, picks)],
            lambda: x[(*lead, picks + index)],
            lambda: x[(*lead, index)],
            lambda: jnp.take_along_axis(x, places % extent, axis),
            lambda: lax.dynamic_slice_in_dim(x, index + rng.randint(-1, 3), start + 1, axis),
        ]
    )()


def _update(rng, x, other, axis, setting):
    """Half of the updates are read from the array that they change, in one shape or another."""
    source = rng.choice([x, other])
    if rng.random() < 0.4:
        x = rng.choice([x.ravel(), x[None], x[..., None], x.reshape(x.shape[::-1])])
        axis = rng.randrange(x.ndim)
    extent, lead, index = x.shape[axis], (slice(None),) * axis, setting.index
    picks, size = _picks(rng, extent), _part(rng, x, axis)
    shape = (*x.shape[:axis], size, *x.shape[axis + 1 :])
    part = rng.choice(
        [
            lambda: source.reshape(x.shape)[(*lead, slice(size))],
            lambda: source.ravel()[: math.prod(shape)].reshape(shape),
            lambda: source.ravel()[::-1][: math.prod(shape)].reshape(shape),
            lambda: lax.dynamic_slice_in_dim(source.reshape(x.shape), index - 1, size, axis),
        ]
    )()
    part = rng.choice([part, part + 1])
    picked = source.reshape(x.shape)[(*lead, picks - 1)]
    method = rng.choice(["set", "set", "add", "max", "min"])
    return rng.choice(
        [
            lambda: getattr(x.at[(*lead, slice(extent - size, None))], method)(part),
            lambda: lax.dynamic_update_slice_in_dim(x, part, index, axis),
            lambda: getattr(x.at[(*lead, index)], method)(rng.choice([3, part[(*lead, 0)]])),
            lambda: getattr(x.at[(*lead, np.arange(size) + index)], method)(part),
            lambda: rng.choice([x.at[(*lead, picks)].add, x.at[(*lead, picks)].max])(picked),
        ]
    )()


def _window(rng, x, other, axis, setting):
    if rng.random() < 0.5:
        return _convolution(rng, x, other, setting)
    if rng.random() < 0.3:
        x = lax.pad(x, jnp.zeros((), x.dtype), _padding(rng, x.shape))
    window = random_window(rng, x.shape)
    sums = lax.reduce_window(x, 0, lax.add, *window)
    maxima = lax.reduce_window(x, rng.choice([-9, jnp.iinfo("int8").min]), lax.max, *window)
    return rng.choice([sums, maxima, sums - maxima])


def _convolution(rng, x, other, setting):
    x = x.reshape(1, 1, -1) if x.ndim < 3 else lax.collapse(x, 0, max(x.ndim - 3, 1))
    if rng.random() < 0.4:  # XLA has other code for eight features or more.
        x = filled_with(x, (rng.randint(1, 2), 8, *rng.choice([(6,), (12,), (5, 4), (3, 8)])))
    sizes, strides, *window = random_window(rng, x.shape[2:])
    features, batches = rng.choice([(1, 1), (1, 1), (x.shape[1], 1), (1, x.shape[0])])
    outputs = features * batches * rng.choice([1, 2, 8 if features == 1 else 1])
    # Whether the zeros of the padding meet an infinite weight is not defined.
    weights = jnp.where(jnp.isfinite(other), other, 1)
    kernel = filled_with(weights, (outputs, x.shape[1] // features, *sizes))
    layouts = [rng.sample(range(x.ndim), x.ndim) for _ in range(3)]
    operands = [
        setting.constrain(rng.random(), y.transpose(np.argsort(spec)))
        for y, spec in zip((x, kernel), layouts, strict=False)
    ]
    numbers = lax.ConvDimensionNumbers(*layouts)
    result = lax.conv_general_dilated(*operands, strides, *window, numbers, features, batches)
    return _bounded(result, setting)


def random_counter(rng):
    """A start, a condition and a step, all constant, with which a loop takes up to six steps."""
    dtype = rng.choice([np.int32, np.int32, np.int8, np.uint8])
    start = rng.randint(50, 70) if dtype is np.uint8 else rng.choice([0, rng.randint(-30, 30)])
    stride, steps = rng.choice([1, 1, 2, 4, 7]), rng.randint(0, 5)
    compare, sign = rng.choice([("lt", 1), ("le", 1), ("ne", 1), ("gt", -1), ("ge", -1)])
    short = 0 if compare == "ne" else rng.randrange(stride)
    bound = dtype(start + sign * (steps * stride - short))
    advance = operator.add if sign > 0 else operator.sub
    return (
        dtype(start),
        lambda i: getattr(operator, compare)(i, bound),
        lambda i: advance(i, dtype(stride)),
    )


def _nesting(rng, x, other, setting):
    """A loop, branch or transformation around chains that close over `other`."""
    first, second, reverse = rng.random(), rng.random(), rng.random() < 0.5
    index, (start, goes_on, advanced) = setting.index, random_counter(rng)

    def body(y, i=index, seed=first):
        result = random_chain(seed, y, [other], setting._replace(index=i), 2)
        return _bounded(filled_with(result, y.shape).astype(y.dtype), setting)

    def scanned(carry, row):
        return body(carry + row), carry

    def doubled(y):
        return body(y) * 2

    def counted(start, goes_on, advanced):
        def step(state):
            return advanced(state[0]), body(state[1], jnp.asarray(state[0], "int32") % 5)

        return lax.while_loop(lambda state: goes_on(state[0]), step, (start, x))[1]

    choices = [
        lambda: lax.cond(index > 1, body, lambda y: body(y, seed=second), x),
        lambda: lax.switch(rng.choice([index, jnp.int32(0)]), [body, lax.neg, lambda y: other], x),
        lambda: lax.fori_loop(rng.randint(-1, 1), rng.randint(0, 3), lambda i, y: body(y, i), x),
        lambda: lax.scan(scanned, other[0], x[:6], reverse=reverse, unroll=1 + (second < 0.3))[1],
        lambda: lax.map(body, x[:6]),
        lambda: jax.vmap(body, -1)(x),
        lambda: jax.vmap(body, (None, 0))(x, index + jnp.arange(2)),
        lambda: jax.jit(doubled)(x),
        lambda: jax.checkpoint(doubled)(x),
    ]
    if setting.is_smooth:
        choices += [
            lambda: jax.jvp(body, (x,), (other,))[1],
            lambda: jax.vjp(body, x)[1](other)[0],
        ]
    else:
        choices += [
            lambda: counted(start, goes_on, advanced),
            lambda: counted(index, lambda i: i < 4, lambda i: i + 1),
        ]
    return rng.choice(choices)()
