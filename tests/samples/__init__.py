"""Calls of every primitive, for lax_test.py and lax_compiled_test.py, by families."""

import dataclasses
import importlib
import itertools
import pkgutil
from collections.abc import Callable

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from tests.support import random_array

FLOATS = ["float32", "bfloat16", "float16"]
INEXACT = [*FLOATS, "complex64"]
INTEGERS = ["int32", "uint8"]
NUMBERS = [*INEXACT, *INTEGERS]
ORDERED = [*FLOATS, *INTEGERS, "bool"]
EVERY = ["float32", "bfloat16", "complex64", "int8", "bool"]
MOVABLE = [*EVERY, "key"]


@dataclasses.dataclass
class Sample:
    """`function` binds `primitive`. An operand is a shape, to be filled at random, or an array.

    One that is `cpu_only` needs a kernel of the CPU, or has no single right result elsewhere.
    """

    primitive: str
    function: Callable
    operands: list
    dtypes: list
    low: float = -2.0
    high: float = 2.0
    differentiable: bool = True
    forward: bool = True
    reverse: bool = True
    cpu_only: bool = False

    def arguments(self, dtype, seed=0):
        def make(operand, seed):
            if not isinstance(operand, tuple):
                # Rolling keeps indices valid, and makes those of each seed differ.
                return (
                    np.roll(operand, seed // 10, 0)
                    if operand.ndim
                    else operand + operand.dtype.type(seed // 10)
                )
            if dtype == "key":
                return jax.random.split(jax.random.key(seed), operand)
            return random_array(operand, dtype, seed, self.low, self.high)

        return [make(operand, 10 * seed + i) for i, operand in enumerate(self.operands)]

    def batches(self, dtype):
        """Yields up to 20 choices of `in_axes`, each with arguments for a batch of three."""
        columns = list(zip(*[self.arguments(dtype, seed) for seed in range(3)], strict=True))
        choices = [
            dict.fromkeys([None, 0, column[0].ndim, min(1, column[0].ndim)]) for column in columns
        ]
        combinations = [axes for axes in itertools.product(*choices) if set(axes) != {None}]
        for axes in combinations[:: len(combinations) // 20 + 1]:
            pairs = zip(columns, axes, strict=True)
            yield axes, [xs[0] if axis is None else jnp.stack(xs, axis) for xs, axis in pairs]


SAMPLES = []

TRANSIENT = set()
"""Primitives that stand in no jaxpr of a pure function, but are met on the way through a sample."""


def add(primitive, function, operands, dtypes, **options):
    SAMPLES.append(Sample(primitive, function, operands, dtypes, **options))


def index(*values):
    return np.array(values[0] if len(values) == 1 else values, np.int32)


for module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{module.name}")

each_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.primitive)
