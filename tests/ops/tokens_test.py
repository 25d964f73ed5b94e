"""Tokens pass through every transformation, and take no part in arithmetic."""

import pytest

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import AbstractToken, Token
from tests.support import each_engine


def in_order(x, token):
    def step(carry, row):
        token = lax.cond(row > 0, lax.after_all, lambda _: lax.create_token(), carry)
        return lax.after_all(token, lax.after_all()), row * row

    token, squares = lax.scan(step, token, x)
    return squares.sum(), token


@each_engine
def test_a_token_is_threaded_through_a_program(run):
    gradient, token = run(jax.grad(in_order, has_aux=True))(jnp.arange(2.0), lax.create_token())
    assert gradient.tolist() == [0, 2] and isinstance(token, Token)
    assert jax.typeof(token) is AbstractToken() and isinstance(jax.typeof(token), AbstractToken)
    assert not isinstance(gradient, Token) and not isinstance(gradient.aval, AbstractToken)


def test_a_token_can_be_exported():
    stored = jax.export.export(jax.jit(in_order))(jnp.ones(2), lax.create_token()).serialize()
    assert jax.export.deserialize(stored).call(jnp.ones(2), lax.create_token())[0] == 2


@pytest.mark.parametrize("misuse", [lambda: lax.after_all(1.0), lambda: lax.create_token() + 1])
def test_a_token_is_no_number(misuse):
    with pytest.raises(TypeError):
        misuse()
