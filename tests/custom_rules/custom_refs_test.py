"""Derivatives of functions that have custom rules and take refs."""

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from tests.support import assert_close


def in_scan(function):
    return lambda *args: lax.scan(lambda *_: (None, function(*args)), None, length=1)[1][0]


def in_cond(function):
    return lambda *args: lax.cond(True, lambda: function(*args), lambda: 0 * function(*args))


def in_vmap(function):
    return lambda ref, x: jax.vmap(lambda x: function(ref, x))(jnp.stack([x, x])).mean()


PLACES = [lambda f: f, jax.jit, jax.checkpoint, in_scan, in_cond]


def scaled(ref, x):
    return ref[...] * x


def scaled_and_updated(ref, x):
    result = scaled(ref, x)
    ref[...] = jnp.sin(result) + x
    return result


def with_vjp(function):
    custom = jax.custom_vjp(function)

    def forward(ref, x):
        saved = ref[...], x
        return custom(ref, x), saved

    custom.defvjp(forward, lambda saved, g: (g * saved[1], g * saved[0]))
    return custom


def with_jvp(function):
    custom = jax.custom_jvp(function)

    @custom.defjvp
    def rule(primals, tangents):
        change = scaled(tangents[0], primals[1]) + scaled(primals[0], tangents[1])
        return custom(*primals), change

    return custom


def gradients(function):
    def loss(v, x):
        ref = jax.new_ref(v)
        return function(ref, x) ** 2 + 3 * ref[...]

    first = jax.grad(loss, (0, 1))
    second = jax.grad(lambda *xs: sum(first(*xs)), (0, 1))
    return first(2.0, 0.5), jax.jit(jax.vmap(first))(jnp.ones(2), jnp.arange(2.0)), second(2.0, 0.5)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("function", [scaled, scaled_and_updated])
@pytest.mark.parametrize("customized", [with_vjp, with_jvp])
def test_gradients_reach_and_leave_a_ref(customized, function, place):
    assert_close(gradients(place(customized(function))), gradients(function), same_dtype=False)


@pytest.mark.parametrize("customized", [with_vjp, with_jvp])
def test_a_ref_that_lanes_share(customized):
    assert_close(gradients(in_vmap(customized(scaled))), gradients(scaled), same_dtype=False)


def test_the_rule_decides_the_gradient_of_a_ref():
    read = jax.custom_vjp(lambda ref: 5.0 * ref[...])
    read.defvjp(lambda ref: (read(ref), None), lambda _, g: (7 * g,))
    assert jax.grad(lambda v: read(jax.new_ref(v)))(2.0) == 7


@pytest.mark.parametrize("place", [lambda f: f, jax.jit])
@pytest.mark.parametrize("kind", [jax.custom_vjp, jax.custom_jvp])
@pytest.mark.parametrize("argument", [lambda v: 1.0, lambda v: v])
def test_closing_over_a_differentiated_ref_is_an_error(place, kind, argument):
    def loss(v):
        ref = jax.new_ref(v)
        function = kind(lambda x: ref[...] * x)
        if kind is jax.custom_vjp:
            function.defvjp(lambda x: (function(x), None), lambda _, g: (g,))
        else:
            function.defjvp(lambda xs, ts: (function(*xs), ts[0]))
        return function(argument(v))

    with pytest.raises(jax.errors.UnexpectedTracerError):
        jax.grad(place(loss))(2.0)


def test_a_write_that_cannot_be_repeated_is_an_error():
    calls = jax.new_ref(np.int32(0))

    def counted(ref, x):
        calls[...] += 1
        return scaled_and_updated(ref, x)

    with pytest.raises(NotImplementedError, match="writes to a ref"):
        gradients(with_vjp(counted))
