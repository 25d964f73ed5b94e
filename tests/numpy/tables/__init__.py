"""Calls of every function of jax.numpy, for the generic checks in tables_test.py.

Each file of this folder is a table, and is found by itself. Tables use only NumPy and what is
public in `jax`, since ci/compare_with_jax.py also gives them to Google's JAX.
"""

import dataclasses
import importlib
import operator
import pkgutil
from collections.abc import Callable

import numpy as np

import jax
from tests.support import random_array

FLOAT = ["float32"]
FLOATS = ["float32", "bfloat16", "float16"]
INEXACT = ["float32", "complex64"]
INTEGER = ["int32", "uint8"]
REAL = ["float32", "int32"]
NUMBER = [*REAL, "complex64"]
ORDERED = ["float32", "int32", "uint8", "bool"]
EVERY = [*ORDERED, "complex64"]


@dataclasses.dataclass(frozen=True)
class Operand:
    """An argument that is traced, differentiated and mapped. `make(dtype, seed)` makes it."""

    make: Callable
    description: str
    shape: tuple = ()
    resized: Callable | None = None
    """For a random one, `resized(*shape)` is its like in another shape, which benchmarks time."""

    def __repr__(self):
        return self.description


def array(*shape, dtype=None, low=-2.0, high=2.0, then=np.asarray):
    """A random operand, by default of each dtype of its case. `then` may sort it, for instance."""
    return Operand(
        lambda default, seed: then(random_array(shape, dtype or default, seed, low, high)),
        f"{dtype or 'array'}{list(shape)}",
        shape,
        lambda *other: array(*other, dtype=dtype, low=low, high=high, then=then),
    )


def given(values, dtype=None):
    """An operand with these values, by default in each dtype of its case."""
    return Operand(lambda default, _: np.array(values).astype(dtype or default), f"given({values})")


@dataclasses.dataclass
class Case:
    """A call of the function `name`, which may be dotted, as in "add.reduce"."""

    name: str
    dtypes: list
    args: tuple
    kwargs: dict
    using: Callable | None = None
    """`using(function, *args, **kwargs)` makes the call, if that takes more than calling."""
    oracle: Callable | None = None
    """Stands in for the function of NumPy."""
    tolerance: float | None = None
    jit: bool = True
    """False where shapes depend on values, which rules out `grad` and `vmap` too."""
    grad: bool = True
    vmap: bool = True
    strict: bool = True
    """False where the arguments themselves ask for a promotion of dtypes or ranks."""
    same_kind: bool = True
    """False where NumPy gives another kind of dtype, such as integers in place of floats."""

    def __str__(self):
        keywords = [f"{key}={value!r}" for key, value in self.kwargs.items()]
        return f"{self.name}({', '.join([*map(repr, self.args), *keywords])})"

    def operands(self, dtype, seed=0):
        leaves = jax.tree.leaves((self.args, self.kwargs))
        wanted = [leaf for leaf in leaves if isinstance(leaf, Operand)]
        return [operand.make(dtype, 10 * seed + i) for i, operand in enumerate(wanted)]

    def call(self, module, operands):
        """The results as a flat list, with `module` as NumPy or jax.numpy."""
        values = iter(operands)
        args, kwargs = jax.tree.map(
            lambda leaf: next(values) if isinstance(leaf, Operand) else leaf,
            (self.args, self.kwargs),
        )
        function = (module is np and self.oracle) or operator.attrgetter(self.name)(module)
        return jax.tree.leaves((self.using or operator.call)(function, *args, **kwargs))


CASES = []

TESTED_ELSEWHERE = set()
"""Functions that no table can describe, and that have tests of their own."""

_OPTIONS = [field.name for field in dataclasses.fields(Case)[4:]]


def case(names, dtypes, /, *args, **kwargs):
    """Adds a case for each of `names`. Keywords that are fields of `Case` are not passed on.

    An `Operand` may stand anywhere among the arguments, also in a list. The rest is static.
    """
    options = {option: kwargs.pop(option) for option in _OPTIONS if option in kwargs}
    CASES.extend(Case(name, dtypes, args, kwargs, **options) for name in names.split())


def tested_elsewhere(names):
    TESTED_ELSEWHERE.update(names.split())


for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
