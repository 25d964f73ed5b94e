"""`jet` on the samples of every primitive: it equals nested `jvp`, at a polynomial cost."""

import contextlib
import functools
import math
import operator

import pytest

import jax
import jax.numpy as jnp
from jax._src.core.primitive import REGISTRY
from jax._src.ops.special.formula import SpecialFunction
from jax.experimental.jet import jet
from tests.samples import SAMPLES
from tests.support import assert_close, equations, random_array


def is_smooth(sample):
    return (
        sample.differentiable
        and sample.forward
        and "float32" in sample.dtypes
        and any(isinstance(x, tuple) for x in sample.operands)
    )


FIRST_SAMPLES = {x.primitive: x for x in reversed(SAMPLES) if is_smooth(x)}
each_primitive = pytest.mark.parametrize("sample", FIRST_SAMPLES.values(), ids=FIRST_SAMPLES)


def on_floats(sample):
    """The sample as a function of its floating operands, that gives its floating results."""
    arguments = sample.arguments("float64")
    places = [i for i, x in enumerate(arguments) if jnp.issubdtype(x.dtype, jnp.inexact)]

    def function(*floats):
        given = dict(enumerate(arguments)) | dict(zip(places, floats, strict=True))
        results = jax.tree.leaves(sample.function(*given.values()))
        return [x for x in results if jnp.issubdtype(x.dtype, jnp.inexact)]

    return function, [arguments[i] for i in places]


def curve_through(points, order):
    return [[random_array(x.shape, x.dtype, k) / 4 for k in range(order)] for x in points]


def nested_derivatives(function, points, series):
    """The results, and then all their derivatives of each order."""

    def along(t):
        steps = [t**k / math.factorial(k) for k in range(1, len(series[0]) + 1)]
        moved = [
            x + sum(map(operator.mul, steps, terms))
            for x, terms in zip(points, series, strict=True)
        ]
        return [function(*moved)]

    def deeper(f, t):
        values, slopes = jax.jvp(f, (t,), (1.0,))
        return [*values, slopes[-1]]

    for _ in series[0]:
        along = functools.partial(deeper, along)
    return along(0.0)


def by_dual_numbers(sample):
    """Nested `jvp` makes a primitive for each sequence of partial derivatives, which is slow."""
    return isinstance(REGISTRY.get(sample.primitive), SpecialFunction)


@each_primitive
def test_derivatives_are_those_of_nested_jvp(sample, x64):
    function, points = on_floats(sample)
    is_quick = REGISTRY[sample.primitive].pointwise and not by_dual_numbers(sample)
    series = curve_through(points, 3 if is_quick else 2)
    try:
        want = nested_derivatives(function, points, series)
    except NotImplementedError:
        with pytest.raises(NotImplementedError):
            jet(function, points, series)
        return
    values, terms = jet(function, points, series)
    assert_close([values, *[[x[k] for x in terms] for k in range(len(series[0]))]], want, 1e-8)


@each_primitive
def test_the_work_grows_like_a_power_of_the_order(sample, x64):
    function, points = on_floats(sample)

    def work(order):
        series = curve_through(points, order)
        jaxpr = jax.make_jaxpr(lambda *given: jet(function, *given))(points, series)
        return sum(1 for _ in equations(jaxpr))

    with jax.enable_checks(False), contextlib.suppress(NotImplementedError):
        # At most the cube. With nested `jvp`, the work of a product grows by a factor of 27.
        assert work(6) <= 8 * work(3)
