"""Bessel's and Airy's functions: identities on many points, derivatives, and special values."""

import itertools

import numpy as np
import pytest
import scipy.special
from mpmath import mp
from numpy import inf, nan, pi
from numpy.testing import assert_allclose

import jax
import jax.numpy as jnp
from jax.scipy import special
from tests.special.bessel_functions import besseli
from tests.special.references import slopes
from tests.support import assert_close, looped

pytestmark = pytest.mark.usefixtures("x64")

EXACT = {
    "jv": mp.besselj,
    "yv": mp.bessely,
    "iv": besseli,
    "kv": mp.besselk,
    "ive": lambda v, x: besseli(v, x) * mp.exp(-x),
    "kve": lambda v, x: mp.besselk(v, x) * mp.exp(x),
}
SPHERICAL = [f"spherical_{letter}n" for letter in "jyik"]


def scales(low, high, seed, count=2000):
    return np.exp(np.random.default_rng(seed).uniform(np.log(low), np.log(high), count))


def test_the_wronskian_of_j_and_y_holds_across_the_borders_of_methods():
    v = scales(0.01, 1e8, 0)
    x = np.abs(v + np.cbrt(v + 30) * np.linspace(-20, 20, v.size))
    v = np.rint(v * 2**20) / 2**20  # So that adding one is exact.
    (j, j_above), (y, y_above) = (
        jax.jit(f)(np.array([v, v + 1]), x) for f in (special.jv, special.yv)
    )
    assert_allclose((j_above * y - j * y_above) * x, 2 / pi, 1e-10)


def test_the_wronskian_of_i_and_k_holds_across_the_borders_of_methods():
    v, x = np.rint(scales(0.01, 60, 1) * 2**20) / 2**20, scales(0.01, 1e3, 2)
    (i, i_above), (k, k_above) = (
        jax.jit(f)(np.array([v, v + 1]), x) for f in (special.ive, special.kve)
    )
    assert_allclose((i_above * k + i * k_above) * x, 1, 3e-13)


def test_the_wronskian_of_airys_functions_holds_far_out():
    x = np.r_[-scales(0.1, 1e15, 3), scales(0.1, 100, 4)]
    ai, ai_prime, bi, bi_prime = jax.jit(special.airy)(x)
    assert_allclose(ai * bi_prime - ai_prime * bi, 1 / pi, 1e-14)


@pytest.mark.parametrize("name", EXACT)
def test_derivatives_by_order_and_argument(name):
    """Whole, half and negative orders, at which the formulas have cases, and each method."""
    v = np.array([0, 1, -2, 0.5, -1.5, -0.3, 7.2, 50.5, 70.3, 3.3])
    x = np.array([0.7, 1.5, 3.0, 30.0, 0.01, 9.0, 1e-4, 55.0, 20.0, 400.0])
    want = slopes(EXACT[name], v, x)
    gradient = jax.vmap(jax.grad(getattr(special, name), (0, 1)))
    for got in gradient(v, x), jax.jit(gradient)(v, x):
        assert_allclose(got, want, 1e-11)


def test_the_slope_of_a_scaled_function_keeps_its_digits():
    for name, x in itertools.product(["ive", "kve"], [1e3, 1e12]):
        want = slopes(EXACT[name], [2.5], [x])[1]
        assert_allclose(jax.grad(getattr(special, name), 1)(2.5, x), want, 1e-12)


def test_a_slope_is_not_zero_at_a_pole_or_outside_the_domain():
    assert jax.grad(special.k0e)(0.0) == jax.grad(special.k1e)(0.0) == -inf
    for function in special.kv, special.kve, special.yv:
        assert np.isnan(jax.grad(function, (0, 1))(1.0, -1.0)).all()
    assert np.isnan(jax.grad(special.iv)(1.0, nan))


def test_an_order_has_no_slope_where_only_whole_ones_have_a_value():
    assert np.isnan(jax.grad(special.jv)(2.0, -1.0))
    assert_allclose(jax.grad(special.jv, 1)(2.0, -1.0), scipy.special.jvp(2, -1), 1e-14)


@pytest.mark.parametrize("name", [*EXACT, "jve", "yve"])
def test_zeros_negative_arguments_and_nan_are_scipys(name):
    v, x = np.meshgrid([0, 1, 2, -1, -2, 0.5, 2.3, -0.3], [0, -1.5, 2, nan])
    want = getattr(scipy.special, name)(v, x)
    # At zero, SciPy's scaled functions are sometimes NaN where its plain ones are infinite.
    want[0] = getattr(scipy.special, name[:2])(v[0], 0)
    assert_allclose(getattr(special, name)(v, x), want, 1e-13)


@pytest.mark.parametrize("name", SPHERICAL)
@pytest.mark.parametrize("derivative", [False, True])
def test_spherical_functions_are_scipys(name, derivative):
    n, x = np.meshgrid([0, 1, 2, 9, 120, -1], [0, 1e-3, 0.7, 6, 110, inf, nan])
    n = np.where((n == 120) & (x < 6), 3, n)
    want = getattr(scipy.special, name)(n, x, derivative)
    assert_allclose(getattr(special, name)(n, x, derivative)[1:5], want[1:5], 1e-12)
    if not derivative:
        for z in x, -1.3 * x:
            assert_allclose(getattr(special, name)(n, z), getattr(scipy.special, name)(n, z), 1e-11)


@pytest.mark.parametrize(
    ("function", "point", "want"),
    [
        (special.j0, [[inf, -inf, 0]], [0, 0, 1]),
        (special.y1, [[inf, 0, -1]], [0, -inf, nan]),
        (special.k1e, [[inf, 0, -1]], [0, inf, nan]),
        (special.jv, [[2, inf, 1e300, 1e15, 1e20], [inf, 2, 1, 1e15, 2e20]], [0, 0, 0, nan, nan]),
        (special.yv, [[2, 1e300, -1.5, -1.2], [inf, 1, 0, 0]], [0, -inf, 0, inf]),
        (special.iv, [[-1.5, 1e300, 1, 1e300], [0, 1, 1e300, 1e300]], [-inf, 0, inf, inf]),
        (special.kve, [[1, 1e300, 0.5], [inf, 1, 1e300]], [0, inf, (pi / 2e300) ** 0.5]),
        (special.spherical_jn, [[0.5, 1, 1], [1, 3e-300, -inf]], [nan, 1e-300, 0]),
        (lambda x: special.airy(x)[0], [[inf, -inf, 1e300, -1e16]], [0, 0, 0, nan]),
        (lambda x: special.airy(x)[3], [[inf, -inf, 1e300]], [inf, nan, inf]),
        (lambda x: special.airye(x)[0], [[inf, -1]], [0, nan]),
    ],
)
def test_limits_and_what_is_out_of_reach(function, point, want):
    assert_allclose(function(*map(np.float64, point)), want, 1e-13)


def test_vmap_over_the_order_alone():
    v, x = jnp.array([-2.5, 0.0, 45.0]), jnp.array([0.5, 50.0])
    for function in special.jv, special.kv:
        assert_close(
            jax.jit(jax.vmap(function, (0, None)))(v, x), looped(function, (0, None))(v, x)
        )


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: special.jv(1.0, 1j), TypeError, "jv does not support complex"),
        (lambda: special.airy(1j), TypeError, "airy does not support complex"),
        (lambda: jax.jit(special.spherical_jn)(1, 2.0, True), TypeError, "`derivative`"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()
