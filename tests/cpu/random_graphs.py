"""Random programs that share values, update them in place and loop, and whose results are exact.

Floats meet only in elementwise arithmetic, or are summed as small whole numbers. So a compiled
program must give the bits of the eager engine, in whatever order it adds.
"""

import math
import random

import numpy as np

import jax
import jax.numpy as jnp
from jax import lax

DTYPES = [
    *["float32", "int32"] * 4,
    *("float64", "int64", "uint8", "int8", "uint16", "uint32", "bool"),
    *("bfloat16", "float16", "complex64"),
]
_EXTENTS = [1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 12, 16, 17, 31, 33, 64, 70, 130]
_LARGEST = 40_000
STEPS = []


def step(weight):
    def register(function):
        STEPS.extend([function] * weight)
        return function

    return register


def random_inputs(seed):
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    shape = [rng.choice(_EXTENTS) for _ in range(rng.choice([1, 2, 2, 2, 3, 3, 4]))]
    while math.prod(shape) > _LARGEST // 2:
        shape.pop(0)
    dtypes = rng.choices(DTYPES, k=2)
    shapes = [shape, shape, shape[1:], shape[::-1], []]
    return [numbers.uniform(0, 40, x).astype(rng.choice(dtypes)) for x in shapes]


class Program:
    """Has a pool of arrays. Each step makes more of them, mostly from the latest ones."""

    def __init__(self, seed, arrays, depth=0):
        self.rng, self.pool, self.depth = random.Random(seed), list(arrays), depth

    def run(self, count):
        for _ in range(count):
            made = self.rng.choice(STEPS)(self, self.pick())
            made = made if isinstance(made, list) else [made]
            self.pool += [x for x in made if x is not None and 0 < x.size <= _LARGEST]
        return self

    def pick(self):
        return self.rng.choice(self.pool[-3:] if self.rng.random() < 0.6 else self.pool)

    def like(self, shape, dtype):
        """An array of this type, made from one in the pool."""
        shape = tuple(shape)
        alike = [x for x in self.pool if x.shape == shape]
        x = self.rng.choice(alike[-4:]) if alike and self.rng.random() < 0.85 else self.pick()
        if x.shape != shape:
            x = self._fitted(x, shape)
        return converted(x, dtype)

    def _fitted(self, x, shape):
        if x.ndim == len(shape) and all(a >= b for a, b in zip(x.shape, shape, strict=True)):
            starts = [self.rng.randint(0, a - b) for a, b in zip(x.shape, shape, strict=True)]
            return lax.slice(x, starts, np.add(starts, shape))
        small = [self.rng.choice([1, extent, extent]) for extent in shape]
        return jnp.broadcast_to(jnp.resize(x, small), shape)

    def indices(self, shape, extent):
        """Some are out of range."""
        return self.like(shape, "int32") % (extent + 2) - 1

    def axis(self, x):
        return self.rng.randrange(x.ndim)

    def axes(self, x):
        return tuple(self.rng.sample(range(x.ndim), self.rng.randint(min(x.ndim, 1), x.ndim)))

    def body(self, count=4):
        """A function that gives arrays with the types of `like`, by the same steps each time."""
        seed, outer = self.rng.random(), self.rng.sample(self.pool, 2)

        def function(arrays, like):
            inner = Program(seed, [*outer, *arrays], self.depth + 1).run(count)
            return [inner.like(x.shape, x.dtype) for x in like]

        return function


def converted(x, dtype):
    is_real = not jnp.issubdtype(dtype, jnp.complexfloating)
    return lax.convert_element_type(x.real + x.imag if is_real and _is_complex(x) else x, dtype)


def _is_complex(x):
    return jnp.issubdtype(x.dtype, jnp.complexfloating)


def _is_float(x):
    return jnp.issubdtype(x.dtype, jnp.inexact)


def _real(x):
    return x.real if _is_complex(x) else x


def _numeric(x):
    return x.astype("int32") if x.dtype == bool else x


def _whole(x):
    """Numbers whose sums and products are exact."""
    if not _is_float(x):
        return _numeric(x)
    whole = (converted(x, "int32") % 7).astype("float32")
    return lax.complex(whole, 3 - whole) if _is_complex(x) else whole


def _comparable(x):
    """Without two zeros, of which either may win a maximum."""
    return _real(x) + 0 if _is_float(x) else x


@step(14)
def binary(p, x):
    if _is_complex(x):
        return p.rng.choice([lax.add, lax.sub, lax.mul])(
            *(_whole(z) for z in (x, p.like(x.shape, x.dtype)))
        )
    choices = [lax.add, lax.sub, lax.mul, lax.div, lax.max, lax.min]
    if not _is_float(x):
        choices += [lax.bitwise_xor, lax.bitwise_or, lax.shift_right_logical, lax.rem]
    function, x = p.rng.choice(choices), _numeric(x)
    y = p.like(p.rng.choice([x.shape] * 3 + [()]), x.dtype)
    operands = [x, y] if p.rng.random() < 0.8 else [x, np.array(p.rng.choice([0, 1, 3]), x.dtype)]
    if function in (lax.max, lax.min):
        operands = list(map(_comparable, map(jnp.asarray, operands)))
    return function(*p.rng.sample(operands, 2))


@step(3)
def unary(p, x):
    x = _numeric(_real(x))
    choices = (
        [lax.sqrt, lax.floor, lax.abs, lax.sign] if _is_float(x) else [lax.bitwise_not, lax.clz]
    )
    return p.rng.choice([*choices, lax.neg, lax.optimization_barrier])(x)


@step(3)
def cast(p, x):
    return converted(x, p.rng.choice(DTYPES))


@step(4)
def select(p, x):
    compare = p.rng.choice([lax.lt, lax.ge, lax.ne])
    shape = p.rng.choice([x.shape, x.shape, ()])
    left = _real(p.like(shape, x.dtype))
    return jnp.where(compare(left, p.like(shape, left.dtype)), x, p.like(x.shape, x.dtype))


@step(2)
def constant(p, x):
    if x.ndim and p.rng.random() < 0.5:
        return lax.broadcasted_iota("int32", x.shape, p.axis(x))
    values = np.random.default_rng(p.rng.randrange(99)).integers(0, 9, x.shape)
    return jnp.asarray(values.astype(x.dtype))


@step(4)
def transpose(p, x):
    return lax.transpose(x, p.rng.sample(range(x.ndim), x.ndim))


@step(4)
def reshape(p, x):
    shape, rest = [], x.size
    for _ in range(p.rng.randint(0, 3)):
        shape.append(p.rng.choice([n for n in range(1, 65) if rest % n == 0]))
        rest //= shape[-1]
    return x.reshape(p.rng.sample([*shape, rest], len(shape) + 1))


@step(5)
def static_slice(p, x):
    def along(extent):
        start = p.rng.choice([0, 0, 1, p.rng.randrange(extent)]) % extent
        stop = p.rng.choice([extent, p.rng.randint(start + 1, extent)])
        return p.rng.choice(
            [
                slice(None),
                slice(None, None, -1),
                start,
                slice(start, stop, p.rng.choice([1, 1, 2, 3])),
            ]
        )

    return x[tuple(map(along, x.shape))]


@step(3)
def broadcast(p, x):
    axis = p.rng.randint(0, x.ndim)
    if x.ndim < 4 and x.size * 9 <= _LARGEST:
        return jnp.repeat(jnp.expand_dims(x, axis), p.rng.choice([2, 3, 4, 9]), axis)
    return None


@step(4)
def concatenate(p, x):
    others = [p.like(x.shape, x.dtype) for _ in range(p.rng.choice([1, 1, 2, 3, 5]))]
    if x.ndim and p.rng.random() < 0.6:
        axis = p.axis(x)
        parts = [
            lax.slice_in_dim(y, p.rng.randrange(x.shape[axis]), None, axis=axis) for y in others
        ]
        return jnp.concatenate(p.rng.sample([x, *parts], len(parts) + 1), axis)
    return (
        jnp.stack([x, *others], p.rng.choice([-1, p.rng.randint(0, x.ndim)]))
        if x.ndim < 4
        else None
    )


@step(2)
def roll(p, x):
    return jnp.roll(x, p.rng.choice([-1, 1, 2]), p.axis(x)) if x.ndim else None


@step(3)
def pad(p, x):
    def amounts(extent):
        choices = [0, 0, 1, 2] + [-1] * (extent > 2)
        return p.rng.choice(choices), p.rng.choice(choices), p.rng.choice([0, 0, 0, 0, 1, 2])

    return lax.pad(x, p.like((), x.dtype), list(map(amounts, x.shape))) if x.size < 9000 else None


def _window(p, x):
    sizes = [p.rng.choice([1, extent, p.rng.randint(1, extent)]) for extent in x.shape]
    starts = [p.indices((), n) if p.rng.random() < 0.6 else np.int32(n // 3) for n in x.shape]
    return starts, sizes


@step(3)
def dynamic_slice(p, x):
    return lax.dynamic_slice(x, *_window(p, x))


@step(6)
def update(p, x):
    starts, sizes = _window(p, x)
    if p.rng.random() < 0.5:
        own = lax.dynamic_slice(x, p.rng.choice([starts, _window(p, x)[0]]), sizes)
        return lax.dynamic_update_slice(x, own + p.like(sizes, x.dtype), starts)
    return lax.dynamic_update_slice(x, p.like(sizes, x.dtype), starts)


def _index(p, x):
    """Advanced indices for one or two axes, among slices."""
    shape = p.rng.choice([(), (1,), (3,), (19,), (4, 2)])
    index = [p.rng.choice([slice(None), slice(None), slice(n // 2, None)]) for n in x.shape]
    for axis in p.axes(x)[:2]:
        index[axis] = p.indices(shape, x.shape[axis])
    return tuple(index)


@step(3)
def gather(p, x):
    if x.ndim and p.rng.random() < 0.3:
        axis = p.axis(x)
        return jnp.take_along_axis(x, p.indices(x.shape, x.shape[axis]), axis, mode="clip")
    return x.at[_index(p, x)].get(mode=p.rng.choice(["clip", "fill"]), fill_value=1)


@step(5)
def scatter(p, x):
    method = p.rng.choice(["set", "add", "add", "max", "multiply"])
    x = x if method == "set" else _whole(x)
    x = x.astype("int32") if method == "multiply" and not _is_complex(x) else x
    index = _index(p, x)
    shape = jax.eval_shape(lambda: x[index]).shape
    if math.prod(shape) > _LARGEST:
        return None
    updates = p.like(shape, x.dtype)
    if method != "set":
        updates = _whole(updates).astype(x.dtype)
    if method == "multiply" and _is_complex(x):
        updates = jnp.where(updates.real > 3, 1j, -1).astype(x.dtype)
    result = getattr(x.at[index], method)(updates)
    return result + 0 if method == "multiply" else result


@step(7)
def reduce(p, x):
    axes, keepdims = p.axes(x), p.rng.random() < 0.5
    function = p.rng.choice([jnp.sum, jnp.sum, jnp.max, jnp.min, jnp.any, jnp.argmax])
    if function is jnp.argmax:
        return function(_real(x), p.axis(x), keepdims=keepdims) if x.ndim else None
    operand = _whole(x) if function is jnp.sum else _comparable(x)
    result = function(operand, axes, keepdims=keepdims)
    return [result, operand - result] if keepdims and result.dtype != bool else result


@step(1)
def cumulative(p, x):
    function = p.rng.choice([lax.cumsum, lax.cummax])
    return function(_real(_whole(x)), p.axis(x), p.rng.random() < 0.5) if x.ndim else None


@step(1)
def pool(p, x):
    x, (start, combine) = _real(_whole(x)), p.rng.choice([(0, lax.add), (0, lax.max)])
    sizes = [p.rng.randint(1, min(extent, 3)) for extent in x.shape]
    strides, padding = [p.rng.choice([1, 1, 2]) for _ in sizes], p.rng.choice(["SAME", "VALID"])
    return lax.reduce_window(x, np.array(start, x.dtype), combine, sizes, strides, padding)


@step(4)
def dot(p, x):
    x, axes = _whole(x), p.rng.sample(range(x.ndim), x.ndim)
    summed = axes[: p.rng.choice([1, 1, 2])]
    batch = axes[len(summed) :][: p.rng.choice([0, 0, 1])]
    extents = [x.shape[axis] for axis in summed + batch]
    extents += p.rng.choices([2, 3, 8, 21], k=p.rng.choice([0, 1, 1]))
    if math.prod(extents) > _LARGEST:
        return None
    order = p.rng.sample(range(len(extents)), len(extents))
    y = _whole(p.like([extents[i] for i in order], x.dtype)).astype(x.dtype)
    places = [order.index(i) for i in range(len(summed + batch))]
    numbers = (summed, places[: len(summed)]), (batch, places[len(summed) :])
    return lax.dot_general(x, y, numbers) + 0


@step(1)
def convolve(p, x):
    if x.ndim not in (3, 4) or x.size > 6000:
        return None
    x = _real(_whole(x))
    groups = p.rng.choice([1, 1, x.shape[1]])
    taps = [p.rng.randint(1, min(extent, 3)) for extent in x.shape[2:]]
    shape = (groups * p.rng.choice([1, 2, 8][: 3 - (groups > 1)]), x.shape[1] // groups, *taps)
    kernel = _whole(p.like(shape, x.dtype))
    strides, spread = ([p.rng.choice([1, 1, 2]) for _ in taps] for _ in range(2))
    padding = [(p.rng.randint(0, 2), p.rng.randint(0, 1)) for _ in taps]
    return (
        lax.conv_general_dilated(x, kernel, strides, padding, spread, feature_group_count=groups)
        + 0
    )


@step(1)
def order(p, x):
    if x.ndim == 0:
        return None
    if p.rng.random() < 0.5:
        return lax.top_k(_real(_whole(x)), p.rng.randint(1, x.shape[-1]))
    return list(lax.sort([_real(x), p.like(x.shape, x.dtype)], p.axis(x)))


def _carry(p, x):
    return [x, *(p.pick() for _ in range(p.rng.randint(0, 2)))]


@step(3)
def scan(p, x):
    if p.depth > 1 or x.ndim == 0 or x.shape[0] > 9:
        return None
    body, first, like = p.body(), _carry(p, p.pick()), [x[0], p.pick()]

    def advance(carry, row):
        results = body([*carry, row], [*carry, *like])
        return results[: len(carry)], results[len(carry) :]

    last, stacks = lax.scan(advance, first, x, reverse=p.rng.random() < 0.3)
    return [*stacks, *last]


@step(3)
def loop(p, x):
    if p.depth > 1:
        return None
    body = p.body()
    count = p.indices((), 3) if p.rng.random() < 0.5 else p.rng.randint(0, 3)
    return lax.fori_loop(
        0, count, lambda i, carry: body([i.astype("int32"), *carry], carry), _carry(p, x)
    )


@step(2)
def switch(p, x):
    if p.depth > 1:
        return None
    bodies = [p.body(p.rng.choice([0, 2, 4])) for _ in range(p.rng.randint(2, 3))]
    branches = [lambda xs, body=body: body(xs, xs) for body in bodies]
    return lax.switch(p.indices((), len(bodies)), branches, _carry(p, x))


def random_program(seed):
    def program(*arrays):
        p = Program(seed, arrays)
        p.run(p.rng.choice([3, 8, 15, 30]))
        return [
            *p.pool[-2:],
            *p.rng.sample(p.pool, p.rng.randint(0, 4)),
            p.like(arrays[0].shape, arrays[0].dtype),
        ]

    return program
