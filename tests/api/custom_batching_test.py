"""The rules here differ from their functions on purpose, to show which of the two has run."""

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap, sequential_vmap
from tests.support import assert_close, primitives_of

XS = np.arange(3, dtype="float32")


@custom_vmap
def sine(x):
    return jnp.sin(x)


sine.def_vmap(lambda size, batched, x: (jnp.cos(x), batched[0]))


@pytest.mark.parametrize(
    "wrap", [lambda f: f, jax.jit, jax.checkpoint, lambda f: lambda x: lax.map(f, x[None])[0]]
)
def test_the_rule_runs_under_vmap_and_is_differentiated(wrap):
    function = wrap(sine)
    assert_close(function(jnp.float32(1)), np.sin(1))
    assert_close(jax.vmap(function)(XS), np.cos(XS))
    assert_close(jax.grad(lambda x: jax.vmap(function)(x).sum())(XS), -np.sin(XS))
    assert_close(jax.grad(function)(1.0), np.cos(1))
    for axes in [(0, 0), (0, None), (None, 0)]:
        x, t = (XS if axis == 0 else XS[2] for axis in axes)
        got = jax.vmap(lambda x, t: jax.jvp(function, (x,), (t,)), axes)(x, t)
        assert_close(got, (np.cos(x) + 0 * t, -np.sin(x) * t))


def test_the_rule_gets_pytrees_with_the_mapped_axis_first():
    def outer(scale):
        function = custom_vmap(lambda p, y=1.0: {"sum": p["x"] * scale + y, "y": y})

        @function.def_vmap
        def rule(size, batched, p, y):
            assert (size, batched, p["x"].shape) == (3, [{"x": True}, False], (3, 2))
            return {"sum": p["x"] * scale - y, "y": y}, {"sum": True, "y": False}

        return jax.vmap(jax.jit(function), 1, {"sum": 0, "y": None})({"x": jnp.ones((2, 3))})

    assert_close(jax.jit(outer)(5.0), {"sum": np.full((3, 2), 4.0), "y": 1.0})


def test_sequential_vmap_loops_at_each_depth():
    function = jax.vmap(jax.vmap(sequential_vmap(jnp.subtract), (0, None)), (None, 0))
    assert_close(function(XS, XS[:2]), XS - XS[:2, None])
    assert primitives_of(function, XS, XS).count("scan") == 2


@pytest.mark.parametrize(
    ("rule", "error", "message"),
    [
        (None, AttributeError, "No batching rule"),
        (lambda n, b, x: x, TypeError, "must return a pair"),
        (lambda n, b, x: (x, b), ValueError, "whether it is batched"),
        (lambda n, b, x: ([x], b), ValueError, "where sin itself returns"),
        (lambda n, b, x: (x, False), ValueError, r"float32\[\] is needed"),
    ],
)
def test_faulty_rules(rule, error, message):
    function = custom_vmap(jnp.sin)
    function.def_vmap(rule)
    with pytest.raises(error, match=message):
        jax.vmap(function)(XS)


def test_closing_over_a_mapped_value_is_an_error():
    with pytest.raises(ValueError, match="closes over a mapped value"):
        jax.vmap(lambda x: sequential_vmap(lambda y: x * y)(x))(XS)
