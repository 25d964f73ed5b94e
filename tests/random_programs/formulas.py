"""Elementwise formulas on special values and constants, which tempt a compiler to do algebra."""

import random
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import jax.numpy as jnp
from jax import lax

_FLOATS = [0.0, -0.0, 1.0, -1.0, 2.0, -2.5, 0.3, 0.5, 3.0, 13.0, 95.0, -95.0, 1e4, -1e4]
_FLOATS += [1e25, -2e30, 6.6e-34, 1e-20, np.inf, -np.inf, np.nan]

_COMPARISONS = [lax.eq, lax.ne, lax.lt, lax.le, lax.gt, lax.ge]
_ANY_UNARY = [lax.neg, lax.square, lax.sign, jnp.abs]
_ANY_BINARY = [lax.add, lax.sub, lax.mul, lax.mul, lax.div, lax.rem, lax.max, lax.min]
_FLOAT_UNARY = [
    getattr(lax, name)
    for name in (
        *("exp", "exp", "log", "log", "sqrt", "sqrt", "rsqrt", "cbrt", "expm1", "log1p", "exp2"),
        *("tanh", "logistic", "erf", "erfc", "erf_inv", "floor", "ceil", "round", "reciprocal"),
        *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh"),
    )
]
_FLOAT_BINARY = [lax.pow, lax.pow, lax.atan2]
_INTEGER_UNARY = [lax.bitwise_not, lax.clz, lax.population_count]
_INTEGER_BINARY = [lax.bitwise_and, lax.bitwise_or, lax.bitwise_xor, lax.shift_left]
_INTEGER_BINARY += [lax.shift_right_logical, lax.shift_right_arithmetic]


class Step(NamedTuple):
    """`function` of some operands, each the position of an earlier value or a NumPy scalar."""

    function: Callable
    operands: tuple[Any, ...]

    def arguments(self, values):
        return [
            values[x] if isinstance(x, int) else jnp.full(values[0].shape, x) for x in self.operands
        ]


def special_values(dtype):
    if jnp.issubdtype(dtype, jnp.floating):
        return np.array(_FLOATS, dtype)
    info = jnp.iinfo(dtype)
    values = {info.min, info.min + 1, -7, -2, -1, 0, 1, 2, 3, 8, 13, info.bits, info.max}
    return np.array(sorted(x for x in values if info.min <= x <= info.max), dtype)


def random_formula(seed, dtype, length):
    """Steps that each add one value to a list, which begins with two arguments."""
    rng, is_float = random.Random(seed), jnp.issubdtype(dtype, jnp.floating)
    unary = _ANY_UNARY * 2 + (_FLOAT_UNARY if is_float else _INTEGER_UNARY)
    binary = _ANY_BINARY + (_FLOAT_BINARY if is_float else _INTEGER_BINARY)

    def composite():
        compare, through = rng.choice(_COMPARISONS), rng.choice(["int8", "uint8", "int32", "bool"])
        return rng.choice(
            [
                lambda x, y: compare(x, y).astype(dtype),
                lambda x, y: (compare(x, y) ^ compare(x, y)).astype(dtype),
                lambda x, y: lax.select(compare(x, y), x, y),
                lambda x, y: lax.clamp(y, x, lax.max(y, jnp.ones_like(y))),
                lambda x, y: x.astype(through).astype(dtype),
            ]
        )

    steps = []
    for count in range(2, 2 + length):
        recent = rng.choice([count - 1, count - 1, rng.randrange(count)])
        second = rng.choice(
            [recent, rng.randrange(count), *rng.sample([*special_values(dtype)], 2)]
        )
        pair = tuple(rng.sample([recent, second], 2))
        choices = [(rng.choice(unary), (recent,)), (rng.choice(binary), pair), (composite(), pair)]
        steps.append(Step(*rng.choices(choices, [3, 4, 1])[0]))
    return steps


def evaluate(steps, x, y):
    values = [x, y]
    for step in steps:
        values.append(step.function(*step.arguments(values)))
    return values


def assert_each_step_is_right(steps, values):
    """Compares each of `values` with what the eager engine makes of the earlier ones.

    XLA flushes subnormals, and may fuse a product with a sum in one place and not in
    another. The elements that this can change are left out, also in later steps.
    """
    doubtful = [np.zeros(values[0].shape, bool)] * 2
    for step, got in zip(steps, map(np.asarray, values[2:]), strict=True):
        arguments = step.arguments(values)
        want = np.asarray(step.function(*arguments))
        doubts = np.any([doubtful[x] for x in step.operands if isinstance(x, int)], 0)
        if got.dtype.kind == "f":
            doubts |= _is_doubtful(step, np.array(arguments), want, _overflows(steps, values, step))
            if step.function is lax.erfc:  # SciPy's gives zero in place of the last subnormals.
                doubts |= (want == 0) & (got < np.finfo(got.dtype).tiny)
            bound = 200 * np.finfo(got.dtype).eps
            np.testing.assert_allclose(got[~doubts], want[~doubts], bound, err_msg=str(step))
        else:
            np.testing.assert_array_equal(got, want, err_msg=str(step))
        doubtful.append(doubts)


def _overflows(steps, values, step):
    """Where an operand of `step` is infinite, though the step that made it had finite operands."""
    made = [(values[x], steps[x - 2]) for x in step.operands if isinstance(x, int) and x >= 2]
    return np.any(
        [np.isinf(x) & np.isfinite(maker.arguments(values)).all(0) for x, maker in made], 0
    )


def _is_doubtful(step, arguments, result, overflows):
    is_subnormal = (result != 0) & (abs(result) < 1e4 * np.finfo(result.dtype).tiny)
    if step.function not in (lax.add, lax.sub):
        return is_subnormal
    return is_subnormal | overflows | (abs(result) < abs(arguments).max(0) / 16)
