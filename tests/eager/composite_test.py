"""Composites are traced once for each set of types, which must change nothing."""

import functools

import jax
import jax.numpy as jnp
from jax._src.eager.composite import composite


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
