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


def test_outside_jit_a_large_one_or_one_with_a_loop_is_traced_once_under_any_transformation():
    calls = []

    @composite
    def cubed(x, *, loops):
        calls.append(None)
        return jax.lax.fori_loop(0, 2, lambda _, y: y * x, x) if loops else x * x * x

    for x, loops in [(jnp.full((2, 3), 2.0), True), (jnp.full((600, 500), 2.0), False)]:
        f = functools.partial(cubed, loops=loops)
        for transformed, want in [(jax.vmap(f), 8), (jax.grad(lambda x, f=f: f(x).sum()), 12)]:
            calls.clear()
            assert all((transformed(x) == want).all() for _ in range(3))
            assert len(calls) == 1


def test_a_composite_may_be_given_a_function_that_closes_over_a_tracer():
    applied = composite(lambda x, *, function: function(x))
    assert jax.grad(lambda a: applied(jnp.float32(3), function=lambda x: a * x))(2.0) == 3


def test_a_composite_that_wraps_another_calls_its_own_function():
    inner = composite(lambda x: x + 1)
    outer = composite(functools.wraps(inner)(lambda x: 2 * inner(x)))
    assert outer(jnp.int32(3)) == 8
