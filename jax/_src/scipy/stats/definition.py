"""Turns a formula into a public function of a distribution. See `ops/special/formula.py`.

Invalid parameters give NaN. Outside the support, values are constant and gradients are zero.
"""

from __future__ import annotations

import functools
import inspect
import sys
from typing import Any, Protocol, cast

import numpy as np

from jax._src.core.values import Array, ArrayLike
from jax._src.ops.special.dual import Real, level_of, plain
from jax._src.ops.special.elementary import log1mexp
from jax._src.ops.special.formula import Formula, Function
from jax._src.ops.special.language import INF, NAN, is_integer, is_nan, when
from jax._src.scipy.special.evaluation import evaluate

_MEANINGS = {
    "pdf": "probability density",
    "pmf": "chance of `k`",
    "cdf": "chance of a value that is at most the first argument",
    "sf": "chance of a value above `x`",
    "ppf": "quantile function, the inverse of `cdf`",
    "isf": "inverse of `sf`",
    "entropy": "entropy, in nats",
}


class Public(Protocol):
    """A public function. Other formulas call its `formula`."""

    __name__: str
    formula: Formula

    def __call__(self, *args: ArrayLike, **kwargs: ArrayLike) -> Array: ...


def publishable(body: Function, module: str, name: str, single: bool) -> Public:
    """A function of arrays with the signature of `body`.

    The module's docstring describes it, and that of `body` may add an example.
    """
    signature = inspect.signature(body)
    title = f"{module.rpartition('.')[2]}.{name}"
    formula = Formula(body, title, single)

    @functools.wraps(body)
    def public(*args: Any, **kwargs: Any) -> Array:
        if kwargs or len(args) != len(signature.parameters):
            try:
                bound = signature.bind(*args, **kwargs)
            except TypeError as error:
                raise TypeError(f"{title}: {error}.") from None
            bound.apply_defaults()
            args = bound.args
        return evaluate(title, formula, *args)

    meaning = _MEANINGS.get(name) or f"logarithm of the {_MEANINGS[name.removeprefix('log')]}"
    paragraphs = [f"The {meaning}.", sys.modules[module].__doc__, inspect.getdoc(body)]
    public.__doc__ = "\n\n".join(filter(None, paragraphs))
    public.__module__, public.__name__, public.__qualname__ = module, name, name
    vars(public)["formula"] = formula
    return cast(Public, public)


def function(body: Function) -> Public:
    """Decorates a formula that is accurate in float32."""
    return publishable(body, body.__module__, body.__name__, single=True)


def function_in_double(body: Function) -> Public:
    return publishable(body, body.__module__, body.__name__, single=False)


def _derived(source: Public, name: str, body: Function, module: str = "") -> Public:
    vars(body)["__signature__"] = inspect.signature(source)
    return publishable(body, module or source.__module__, name, source.formula.single)


def exponential_of(logarithm: Public) -> Public:
    name = logarithm.__name__.removeprefix("log")
    return _derived(logarithm, name, lambda *x: np.exp(logarithm.formula(*x)))


def complement_of(logarithm: Public, name: str) -> Public:
    """The other tail, or its logarithm if `name` begins with "log"."""

    def body(*operands: Real) -> Real:
        value = logarithm.formula(*operands)
        if name.startswith("log"):
            return np.where(value == 0, -INF, log1mexp(value))
        return 0.0 - np.expm1(value)

    return _derived(logarithm, name, body)


def mirror_of(source: Public, name: str, module: str = "") -> Public:
    """`source`, reflected about `loc`."""
    return _derived(source, name, lambda x, loc, scale: source.formula(-x, -loc, scale), module)


def valid(condition: Real, x: Real) -> Real:
    return np.where(condition, x, NAN)


def is_chance(p: Real) -> Real:
    return (p >= 0) & (p <= 1)


def standardized(x: Real, loc: Real, scale: Real) -> Real:
    """An infinite `x`, such as the end of an open interval, does not move with `scale`."""
    offset, width = x - loc, valid(scale > 0, scale)
    if not level_of(scale):
        return offset / width
    return np.where(np.abs(plain(x)) == INF, offset / plain(width), offset / width)


def located(z: Real, loc: Real, scale: Real) -> Real:
    return z * valid(scale > 0, scale) + loc


def is_count(count: Real, most: Real = INF) -> Real:
    """Whether it is a whole number from zero to `most`."""
    return (count >= 0) & (count <= most) & (count < INF) & is_integer(count)


def log_mass(is_valid: Real, count: Real, most: Real, value: Real) -> Real:
    """`value` where `count` is a whole number from zero to `most`, and `-inf` elsewhere."""
    return valid(is_valid & ~is_nan(count), np.where(is_count(count, most), value, -INF))


def log1p_square(z: Real) -> Real:
    """`log(1 + z ** 2)`, without overflow."""
    return when(np.abs(z) > 1e9, lambda: 2 * np.log(np.abs(z)), np.log1p(z * z))
