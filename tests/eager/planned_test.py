"""Small eager calls of whole public functions are replayed, which must change nothing."""

import functools

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax._src.eager.composite import composite, planned
from tests.numpy.tables import CASES
from tests.support import assert_close


def test_only_small_arrays_with_plain_options_are_replayed():
    calls = []

    @planned(arrays=1)
    def scaled(x, factor=2, *, shift=0):
        calls.append(None)
        return x * factor + shift

    def is_replayed(*args, **kwargs):
        first, count = scaled(*args, **kwargs), len(calls)
        assert_close(scaled(*args, **kwargs), first, 0)
        return len(calls) == count

    x = jnp.arange(3.0)
    assert is_replayed(x) and is_replayed(x, 3) and is_replayed(x, factor=4, shift=1)
    assert scaled(x, 5, shift=2).tolist() == [2, 7, 12]
    assert not is_replayed(x, 0.5) and not is_replayed(x, shift=x) and not is_replayed(x=x)
    assert not is_replayed(np.ones(3, "float32")) and not is_replayed(jnp.ones(2000))


def test_every_case_gives_the_same_for_our_arrays_as_for_numpys():
    """NumPy's arrays are never replayed in this way."""
    for case in CASES:
        function = getattr(getattr(jnp, case.name, None), "__wrapped__", None)
        if getattr(function, "__code__", None) is planned(1)(lambda x: x).__code__:
            operands = case.operands(case.dtypes[0])
            results = [case.call(jnp, xs) for xs in (map(jnp.asarray, operands), operands)]
            assert_close(*results, 0)
            assert list(map(jax.typeof, results[0])) == list(map(jax.typeof, results[1]))


def test_a_mistake_is_raised_every_time():
    for _ in range(2):
        with pytest.raises(ValueError, match="out of bounds"):
            jnp.sort(jnp.ones(3), 1)


def test_concrete_operands_are_replayed_under_differentiation_alone():
    calls = []

    @composite
    def doubled(x):
        calls.append(None)
        return x + x

    constant = jnp.full(3, 2.0)

    def f(x):
        return (doubled(x) * doubled(constant)).sum()

    jax.grad(f)(jnp.ones(3))
    for transformed, count in [(jax.grad(f), 1), (jax.jit(jax.grad(f)), 2)]:
        calls.clear()
        assert transformed(jnp.ones(3)).tolist() == [8, 8, 8]
        assert len(calls) == count


def test_a_composite_may_be_given_a_function_that_closes_over_a_tracer():
    applied = composite(lambda x, *, function: function(x))
    assert jax.grad(lambda a: applied(jnp.float32(3), function=lambda x: a * x))(2.0) == 3


def test_a_composite_that_wraps_another_calls_its_own_function():
    inner = composite(lambda x: x + 1)
    outer = composite(functools.wraps(inner)(lambda x: 2 * inner(x)))
    assert outer(jnp.int32(3)) == 8


def test_a_plan_for_integers_does_not_serve_floats():
    assert jnp.median(jnp.ones((3, 2)), (0,)).shape == (2,)
    with pytest.raises(TypeError, match="integer"):
        jnp.median(jnp.ones((3, 2)), (0.0,))
