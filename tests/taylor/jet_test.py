"""`jet` against series that are known, and with the other transformations."""

import math

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental.jet import jet, zero_series, zero_term
from jax.scipy import special
from tests.support import assert_close, each_engine, equations


def coefficients(function, x, order):
    return jnp.stack(jet(function, (x,), ([1.0] + [zero_term] * (order - 1),), False)[1])


def halved_until_small(x):
    return lax.while_loop(
        lambda s: s[1] > 0.3, lambda s: (s[0] * jnp.exp(x / 2), s[1] / 2), (1.0, 1.0)
    )[0]


def through_a_ref(x):
    cell = jax.new_ref(jnp.ones(2))
    lax.fori_loop(0, 2, lambda i, _: cell.__setitem__(i, jnp.exp(x / 2)), None)
    return cell[...].prod()


opaque_exp = jax.custom_jvp(lambda x: lax.stop_gradient(jnp.exp(x)))
opaque_exp.defjvps(lambda t, y, x: t * y)
reverse_only = jax.custom_vjp(lambda x: jnp.exp(x))
reverse_only.defvjp(lambda x: (jnp.exp(x),) * 2, lambda y, cotangent: (y * cotangent,))

# Each is the exponential, so it has known terms of every order.
EXPONENTIALS = {
    "sinh and cosh": lambda x: jnp.sinh(x) + jnp.cosh(x),
    "complex": lambda x: (jnp.cos(1j * x) - 1j * jnp.sin(1j * x)).real,
    "tanh": lambda x: (1 + jnp.tanh(x / 2)) / (1 - jnp.tanh(x / 2)),
    "sigmoid": lambda x: jax.nn.sigmoid(x) / jax.nn.sigmoid(-x),
    "softplus": lambda x: jnp.expm1(jax.nn.softplus(x)),
    "softmax": lambda x: jnp.divide(*jax.nn.softmax(jnp.array([x, 0]))),
    "power": lambda x: jnp.sqrt(np.e ** (2 * x)),
    "inverses": lambda x: jnp.exp(jnp.arctan(jnp.tan(jnp.arcsin(jnp.sin(x))))),
    "erf": lambda x: jnp.exp(special.erfinv(special.erf(x))),
    "gamma": lambda x: jnp.exp(special.gammaln(jnp.exp(x) + 1) - special.gammaln(jnp.exp(x))),
    "pieces": lambda x: jnp.sort(jnp.array([jnp.abs(-jnp.exp(x)), jax.nn.relu(x)]))[1],
    "solve": lambda x: jnp.linalg.inv(jnp.array([[jnp.exp(-x), x], [0, 2]]))[0, 0],
    "cholesky": lambda x: jnp.linalg.cholesky(jnp.diag(jnp.exp(2 * x * jnp.ones(2))))[1, 1],
    "expm": lambda x: jax.scipy.linalg.expm(x * jnp.eye(2))[0, 0],
    "jit": jax.jit(jnp.exp),
    "checkpoint": jax.checkpoint(jnp.exp),
    "cond": lambda x: lax.cond(x > 0, jnp.exp, lambda _: 0.0, x),
    "scan": lambda x: lax.scan(lambda c, y: (c * jnp.exp(y), c), 1.0, jnp.full(4, x / 4))[0],
    "while": halved_until_small,
    "ref": through_a_ref,
    "custom_jvp": opaque_exp,
    "custom_vjp": reverse_only,
    "grad": jax.grad(reverse_only),
    "vmap": lambda x: jax.vmap(jnp.exp)(jnp.array([x, 1]))[0],
}


@each_engine
@pytest.mark.parametrize("name", EXPONENTIALS)
def test_known_series(name, run, x64):
    order = 6
    got = run(lambda x: coefficients(EXPONENTIALS[name], x, order))(0.25)
    assert_close(got, np.array([np.exp(0.25) / math.factorial(k + 1) for k in range(order)]), 1e-9)


def test_a_high_order_needs_no_factorial_that_overflows():
    assert_close(coefficients(lambda x: 1 / (1 - x), 0.0, 60), np.ones(60))
    derivatives = jet(lambda x: x, (0.0,), ([0.0] * 34 + [1e30],))[1]
    assert_close(derivatives[-1], np.float32(1e30))


def test_a_constant_carry_gets_no_series():
    def f(x):
        return lax.scan(lambda c, _: ((c[0] + jnp.sqrt(c[1]), c[1] * 2), None), (x, 0.0), length=2)[
            0
        ][0]

    assert coefficients(f, 1.0, 2).tolist() == [1, 0]


def test_a_loop_stays_a_loop():
    def work(length):
        def f(x):
            return lax.fori_loop(0, length, lambda _, y: jnp.sin(y), x)

        return len(list(equations(jax.make_jaxpr(lambda x: coefficients(f, x, 4))(1.0))))

    assert work(2) == work(200)


def test_results_are_pytrees_and_constants_have_zeros():
    def f(x, y, n):
        return {"product": jnp.exp(x) * y if x > -1 else None, "sign": x > 0, "n": n}

    value, terms = jet(f, (0, np.full(2, 2.0), np.int32(3)), ([1, 0], [0.0, 1.0], zero_series))
    assert value["n"] == 3 and jax.tree.map(lambda x: x.tolist(), terms) == {
        "product": [[2, 2], [3, 3]],
        "sign": [0, 0],
        "n": [0, 0],
    }


def test_it_can_be_transformed():
    def second(x):
        return jet(jnp.sin, (x,), ([1.0, 0.0],))[1][1]

    x = jnp.arange(3.0)
    assert_close(jax.vmap(jax.grad(second))(x), -jnp.cos(x))
    assert_close(jet(second, (1.0,), ([1.0, 0.0],))[1][1], np.float32(np.sin(1)))


def test_an_effect_happens_once():
    seen = []
    coefficients(lambda x: jax.debug.callback(seen.append, x) or jnp.sin(x), 1.0, 3)
    assert seen == [1]


@pytest.mark.parametrize(
    ("error", "words", "primals", "series"),
    [
        (ValueError, "inconsistent lengths", (0.0, 1.0), ([1.0], [1.0, 2.0])),
        (ValueError, "a series for each", (0.0, 1.0), ([1.0],)),
        (ValueError, "not an array", ((0.0, 1.0),), ([1.0],)),
        (ValueError, "has shape", (0.0,), ([np.ones(2)],)),
        (TypeError, "cannot vary", (np.arange(2),), ([1.0],)),
        (TypeError, "is complex", (0.0,), ([1j],)),
    ],
)
def test_bad_arguments(error, words, primals, series):
    with pytest.raises(error, match=words):
        jet(lambda *xs: xs, primals, series)


def test_a_series_is_not_lost_in_a_ref_from_outside():
    cell = jax.new_ref(0.0)
    with pytest.raises(TypeError, match="ref from outside"):
        coefficients(lambda x: cell.__setitem__(..., x) or cell[...], 1.0, 2)
