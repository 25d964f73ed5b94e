"""`jet` of special functions, whose terms come from series inside their formulas."""

import math

import numpy as np
import pytest
import scipy.special

import jax
import jax.numpy as jnp
from jax import export
from jax._src.ops.special import dual
from jax._src.scipy.special.bessel.ordinary import first_kind
from jax.experimental.jet import jet, zero_term
from jax.scipy import special
from tests.support import assert_close, each_engine, equations


def coefficients(function, x, order):
    return jnp.stack(jet(function, (x,), ([1.0] + [zero_term] * (order - 1),), False)[1])


def by_contour(function, x, order, radius=0.25):
    """Cauchy's formula gives the Taylor coefficients of a function that takes complex numbers."""
    circle = radius * np.exp(2j * np.pi * np.arange(64) / 64)
    terms = np.fft.fft(function(x + circle)).real / 64
    return terms[1 : order + 1] / radius ** np.arange(1, order + 1)


def lower_gamma(a, x):
    powers = sum(x**n * scipy.special.rgamma(a + n + 1) for n in range(60))
    return x**a * np.exp(-x) * powers


def lower_beta(a, b, x):
    term, total = 1.0, 0.0
    for n in range(200):
        term, total = term * (a + b + n) / (a + 1 + n) * x, total + term
    beta = scipy.special.gamma(a) * scipy.special.gamma(b) / scipy.special.gamma(a + b)
    return x**a * (1 - x) ** b * total / (a * beta)


# Each is a function of `t` in which every operand varies, and the same for complex numbers.
CURVES = {
    "gammainc": (lambda t: special.gammainc(2 + t * t, t), lambda t: lower_gamma(2 + t * t, t)),
    "betainc": (
        lambda t: special.betainc(1 + t, 3 - t, t / 4),
        lambda t: lower_beta(1 + t, 3 - t, t / 4),
    ),
    "jv": (lambda t: special.jv(2.5, t * t), lambda t: scipy.special.jv(2.5, t * t)),
    "i0e": (special.i0e, lambda t: scipy.special.iv(0, t) * np.exp(-t)),
    "digamma": (special.digamma, scipy.special.digamma),
    "xlogy": (lambda t: special.xlogy(t, 1 + t), lambda t: t * np.log(1 + t)),
}


@pytest.mark.parametrize("name", CURVES)
def test_eight_terms(name, x64):
    function, reference = CURVES[name]
    got, want = coefficients(function, 1.25, 8), by_contour(reference, 1.25, 8, 0.5)
    np.testing.assert_allclose(got, want, rtol=1e-7, atol=1e-11)


@each_engine
def test_both_engines_and_float32(run):
    function, reference = CURVES["gammainc"]
    got = run(lambda x: coefficients(function, x, 3))(1.25)
    assert_close(got, by_contour(reference, 1.25, 3).astype(np.float32))


@pytest.mark.parametrize("name", CURVES)
def test_the_work_inside_a_formula_grows_like_a_power_of_the_order(name, x64, monkeypatch):
    made, initialize = [], dual.Dual.__init__
    monkeypatch.setattr(dual.Dual, "__init__", lambda *args: made.append(0) or initialize(*args))

    def work(order):
        made.clear()
        coefficients(CURVES[name][0], 1.25, order)
        return len(made)

    # Doubling with each order would give a factor of 64.
    assert work(12) <= 32 * work(6)


def test_a_compiled_bessel_function_is_evaluated_once_for_each_order(monkeypatch):
    calls = []
    monkeypatch.setattr(first_kind, "function", lambda v, x: calls.append(0) or v * x)
    jax.jit(lambda x: coefficients(lambda x: special.jv(2.5, x), x, 8)).lower(1.0)
    assert 0 < len(calls) <= sum(2 * k + 1 for k in range(1, 9))


def test_a_bessel_function_at_zero(x64):
    want = [0, -1 / 4, 0, 1 / 64, 0, -1 / 2304]
    assert_close(coefficients(lambda x: special.jv(0.0, x), 0.0, 6), np.array(want), 1e-12)


def test_the_terms_have_derivatives(x64):
    function, reference = CURVES["gammainc"]
    want = by_contour(reference, 1.25, 4)

    def second(x):
        return coefficients(function, x, 2)[1]

    assert_close(jax.grad(second)(1.25), 3 * want[2], 1e-9)
    assert_close(coefficients(second, 1.25, 2)[1], math.comb(4, 2) * want[3], 1e-9)


def test_an_operand_that_takes_whole_numbers_cannot_vary():
    with pytest.raises(NotImplementedError, match="no derivative by the order"):
        coefficients(lambda n: jax.lax.polygamma(n, 2.0), 1.0, 2)


def test_the_terms_can_be_exported():
    function = jax.jit(lambda x: coefficients(lambda x: special.xlogy(x, x), x, 3))
    stored = export.export(function)(np.float32(2)).serialize()
    assert_close(export.deserialize(stored).call(np.float32(2)), function(np.float32(2)))


def test_custom_rules_that_call_each_other():
    up, down = jax.custom_jvp(jnp.exp), jax.custom_jvp(lambda x: jnp.exp(-x))
    up.defjvps(lambda t, _, x: t * up(x) ** 2 * down(x))
    down.defjvps(lambda t, _, x: -t * down(x) ** 2 * up(x))

    def work(order):
        return len(list(equations(jax.make_jaxpr(lambda x: coefficients(up, x, order))(0.0))))

    assert work(12) <= 8 * work(6)
    assert_close(coefficients(up, 0.0, 4), np.float32([1, 1 / 2, 1 / 6, 1 / 24]))
