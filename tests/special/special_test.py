"""Particular values, dtypes and argument checks of `jax.scipy.special`."""

import math

import numpy as np
import pytest
import scipy.special
from numpy import inf, nan
from numpy.testing import assert_allclose

import jax
import jax.numpy as jnp
from jax.scipy import special
from tests.special import references as exact
from tests.support import assert_close, random_array


@pytest.mark.parametrize(
    ("name", "point", "want"),
    [
        ("gammaln", [[0, -3, inf, -inf, 1, 2, nan]], [inf, inf, inf, inf, 0, 0, nan]),
        ("digamma", [[0, -0.0, -1, inf]], [-inf, inf, nan, inf]),
        ("gamma", [[0, -0.0, -1, -inf, inf, 172, 6]], [inf, -inf, nan, nan, inf, inf, 120]),
        ("gammasgn", [[0, -0.0, -1, -0.5, -1.5, inf]], [1, -1, nan, -1, 1, 1]),
        ("loggamma", [[-0.5, 0]], [nan, inf]),
        ("factorial", [[-1, -0.5, 0, 10]], [0, 0, 1, 3628800]),
        ("beta", [[-3, 0.5, 0, 2], [2, -0.5, 1, inf]], [1 / 6, 0, inf, 0]),
        ("poch", [[-3, -3, 0, 2, 40, 1e-30], [2, 5, 0, -2, 2, -1]], [6, 0, 1, inf, 1640, -1]),
        ("comb", [[5, 5, -1, 40], [6, -1, 2, 20]], [0, 0, 0, math.comb(40, 20)]),
        ("zeta", [[0, -1, -2, 1, inf]], [-0.5, -1 / 12, 0, inf, 1]),
        ("zeta", [[1, 0.5, 2, 2.5], [1, 1, -3, -0.5]], [inf, nan, inf, nan]),
        ("gammainc", [[0, 0, 1, 1, -1, 1e15], [0, 1, 0, inf, 1, 1e16]], [nan, 1, 0, 1, nan, 1]),
        ("gammaincinv", [[2, 2, 2, -1, 1e-30], [0, 1, 2, 0.5, -0.5]], [0, inf, nan, nan, nan]),
        (
            "betainc",
            [[2, 2, 2, 0, 1e9], [3, 3, 3, 1, 1e9], [0, 1, 2, 0.5, 0.5]],
            [0, 1, nan, 1, 0.5],
        ),
        ("ndtri", [[0, 1, 0.5, 2]], [-inf, inf, 0, nan]),
        ("ndtri_exp", [[0, -inf, 1]], [inf, -inf, nan]),
        ("log_ndtr", [[-inf, inf]], [-inf, 0]),
        ("erfcx", [[inf, -inf, 0]], [0, inf, 1]),
        ("owens_t", [[0, inf, 0], [inf, 1, -1]], [0.25, 0, -0.125]),
        ("exp1", [[0, inf, -1]], [inf, 0, nan]),
        ("expi", [[0, inf, -inf]], [-inf, inf, 0]),
        ("expn", [[3, 1, -1, 1.5], [0, 0, 1, 1]], [0.5, inf, nan, nan]),
        ("spence", [[0, 1, -1, inf]], [math.pi**2 / 6, 0, nan, -inf]),
        ("i1", [[inf, -inf, 0]], [inf, -inf, 0]),
        ("iv", [[0, 2, 0.5, -0.5, 1], [0, 0, -1, 0, inf]], [1, 0, nan, inf, inf]),
        (
            "hyp1f1",
            [[-1, 1, 0, 1, 1], [-1, -1, 0, 2, 2], [-1, 1, 5, -inf, inf]],
            [0, inf, 1, 0, inf],
        ),
        ("hyp2f1", [[1, 1, -1, 1], [1, 1, 2, 1], [3, 2, 4, 2], [1, 1, 6, 2]], [2, inf, -2, inf]),
        (
            "hyp2f1",
            [[-30, -31, -30, 0.5, 1], [2, 2, 2, 12.5, 1], [2, 2, 1, 0.5, -3], [0.5, 3, 2, -3, 0]],
            [2.0**-30, -(2.0**31), 61, 2.0**-25, 1],
        ),
        ("ellipk", [[1, -inf, 2, 0]], [inf, 0, nan, math.pi / 2]),
        ("ellipe", [[1, -inf, 2]], [1, inf, nan]),
        ("ellipkinc", [[2, -inf, 1, 1], [1, 0.5, 2, -inf]], [inf, -inf, nan, 0]),
        ("ellipeinc", [[2, inf, 1], [1, 0.5, 2]], [2 - math.sin(2), inf, nan]),
        ("elliprf", [[0, -1, inf, 4], [0, 1, 1, 4], [1, 1, 1, 4]], [inf, nan, 0, 0.5]),
        ("elliprg", [[0, 0, inf], [0, 0, 1], [0, 4, 1]], [0, 1, inf]),
        ("lambertw", [[0, math.e, inf, nan]], [0, 1, inf, complex(nan, nan)]),
        (
            "betaincinv",
            [[2, 2, 2, 0, 7], [3, 3, 3, 1, 7], [0, 1, 2, 0.5, 0.5]],
            [0, 1, nan, nan, 0.5],
        ),
        ("entr", [[0, -1, 1]], [0, -inf, 0]),
        ("rel_entr", [[0, 1, -1, 0], [0, 0, 1, nan]], [0, inf, inf, nan]),
        ("kl_div", [[0, 1, 2], [3, 0, 2]], [3, inf, 0]),
        ("xlogy", [[0, 0, 1], [0, nan, 0]], [0, nan, -inf]),
        ("boxcox", [[0, 0, math.e], [2, -1, 0]], [-0.5, -inf, 1]),
    ],
)
def test_values_at_poles_and_ends(name, point, want, x64):
    assert_allclose(getattr(special, name)(*map(np.float64, point)), want, 1e-12)


def test_cases_that_jax_gets_wrong(x64):
    x = np.float32([0.9999, 1.0002, 1.9998, 2.0001])
    assert_allclose(jax.jit(special.gammaln)(x), scipy.special.gammaln(np.float64(x)), 1e-6)
    x = np.linspace(8.5, 10.0, 61, dtype=np.float32)
    assert_allclose(jax.jit(special.erfcx)(x), scipy.special.erfcx(np.float64(x)), 1e-6)
    assert_allclose(special.hyp1f1(-40.5, 1.5, 30.0), scipy.special.hyp1f1(-40.5, 1.5, 30), 1e-12)


def test_kummers_function_has_a_value_for_all_parameters_up_to_a_hundred(x64):
    a, b, x = np.random.default_rng(0).uniform(-100, 100, (3, 600))
    a[:200], x[::3] = np.rint(a[:200]), 6 * x[::3]
    b[:50] = np.where(
        a[:50] < 0, a[:50] - np.rint(abs(b[:50])), b[:50]
    )  # Poles that it ends before.
    # Here `b - a` is a whole number but for its rounding, on which the result then depends.
    a[-100:], b[-100:] = np.rint(a[-100:]) + 0.3, np.rint(b[-100:]) + 0.3
    want = [float(exact.hyp1f1(*point)) for point in zip(a, b, x, strict=True)]
    assert_allclose(jax.jit(special.hyp1f1)(a, b, x), want, 1e-10, 1e-300)


def test_lambertw_finds_the_branch_that_is_asked_for(x64):
    rng = np.random.default_rng(0)
    z = np.exp(rng.uniform(-4, 4, 3000) + 1j * rng.uniform(-np.pi, np.pi, 3000))
    z, k = np.r_[z, z / 20 - np.exp(-1), z.real], np.arange(-2, 3)[:, None]
    want = scipy.special.lambertw(z, k, 1e-14)
    assert_allclose(jax.jit(special.lambertw)(z, k), want, 1e-13)
    assert (special.lambertw(np.linspace(-0.36, -0.01), k[1:3]).imag == 0).all()
    assert special.lambertw(0.0, 1) == -inf


def test_the_zeros_of_gammaln_are_positive():
    assert not np.signbit(jax.jit(special.gammaln)(np.float32([1, 2]))).any()


def test_polygamma_overflows_to_infinity(x64):
    assert special.polygamma(np.array([300, 301]), 3.5).tolist() == [-inf, inf]


def test_bessel_jn_stacks_the_orders():
    x = np.float32([[0, 0.5], [2, 70]])
    want = scipy.special.jv(np.arange(4)[:, None, None], x)
    assert_close(special.bessel_jn(x, v=3), np.float32(want), 1e-6)
    assert_close(special.bessel_jn(0.0, v=0), np.float32([1]))


def test_legendre_tables(x64):
    z = np.array([-0.9, 0.0, 0.3])
    values, slopes = scipy.special.assoc_legendre_p_all(5, 3, z, diff_n=1)[:, :, :4].swapaxes(1, 2)
    assert_close(special.lpmn(3, 5, z), (values, slopes))
    assert_close(special.lpmn_values(3, 5, z, False), values)
    normalized = scipy.special.sph_legendre_p_all(5, 3, np.arccos(z))[0, :, :4].swapaxes(0, 1)
    assert_close(special.lpmn_values(3, 5, z, True), normalized)
    assert_close(special.lpmn(2, 2, 1.0)[1][::2], np.array([[0.0, 1, 3], [0, 0, -6]]))


def test_spherical_harmonics_of_a_high_degree_do_not_underflow(x64):
    """By Unsold's theorem, the squares over all orders add up to a constant."""
    n = 2500
    squares = abs(special.sph_harm_y(n, np.arange(n + 2), 0.45, 1.0)) ** 2
    assert_allclose(2 * squares.sum() - squares[0], (2 * n + 1) / (4 * math.pi), 1e-11)
    assert squares[-1] == 0


def test_bernoulli_numbers(x64):
    assert_close(special.bernoulli(0), np.array([1.0]))
    assert_close(special.bernoulli(6), np.array([1, -1 / 2, 1 / 6, 0, -1 / 30, 0, 1 / 42]), 1e-16)
    assert special.bernoulli(262)[260:].tolist() == [-inf, 0, inf]


def test_comb_with_repetition():
    assert special.comb(np.array([5, 0, 0]), np.array([3, 0, 1]), repetition=True).tolist() == [
        35,
        1,
        0,
    ]


@pytest.mark.parametrize("name", ["softmax", "log_softmax", "logsumexp"])
@pytest.mark.parametrize("options", [{}, {"axis": 1}])
def test_normalized_exponentials_span_all_axes_by_default(name, options):
    x = random_array((2, 3))
    assert_close(getattr(special, name)(x, **options), getattr(scipy.special, name)(x, **options))


@pytest.mark.parametrize("name", ["xlogy", "xlog1py", "boxcox", "boxcox1p"])
def test_complex_arguments(name):
    x, y = random_array((4,), "complex64"), random_array((4,), "complex64", 1)
    want = {
        "xlogy": x * np.log(y),
        "xlog1py": x * np.log1p(y),
        "boxcox": (x**y - 1) / y,
        "boxcox1p": ((1 + x) ** y - 1) / y,
    }[name]
    assert_close(getattr(special, name)(x, y), want)
    assert_close(jax.jit(getattr(special, name))(x, y), want)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_narrow_dtypes_are_rounded_once(dtype):
    def several(x):
        return (
            special.gammaln(x),
            special.jn(1, x),
            special.multigammaln(x + 1, 2),
            special.erfcx(x),
        )

    x = random_array((5,), dtype, low=0.5, high=6)
    want = [np.asarray(y).astype(dtype) for y in several(np.float32(x))]
    assert_close(list(several(x)), want)


def test_promotion_and_weak_types():
    assert jax.typeof(special.gammaln(3)).weak_type
    assert not jax.typeof(special.gamma(3.0)).weak_type
    assert special.gammaln(np.arange(3)).dtype == special.ndtr(1).dtype == jnp.float32
    assert special.wofz(np.float16(1)).dtype == jnp.complex64
    assert special.betainc(np.ones((2, 1)), np.ones(3), 0.5).shape == (2, 3)
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        assert special.polygamma(np.arange(2), np.float16([1, 2])).dtype == jnp.float16


@pytest.mark.parametrize("function", [special.gammaincinv, special.poch, special.iv])
def test_empty_arrays(function):
    assert function(np.ones((0, 2)), 0.5).shape == (0, 2)


def test_an_element_does_not_depend_on_its_neighbours(x64):
    a, x = np.array([0.3, 7.0, 45.0, nan]), np.array([2.0, 7.0, 44.0, 1.0])
    together = jax.lax.igamma_grad_a(a, x)
    assert together[:3].tolist() == [jax.lax.igamma_grad_a(a[i], x[i]).item() for i in range(3)]


def test_constants_under_jit():
    def several():
        return special.gammaln(2.0001), special.digamma(1.46), special.ndtri(1e-30), special.exp1(2)

    assert_allclose(jax.jit(several)(), several(), 1e-6)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: special.gammaln(1j), TypeError, "gammaln does not support complex"),
        (lambda: special.beta(1j, 1), ValueError, "beta does not support complex"),
        (lambda: special.gamma([1.0]), TypeError, "requires ndarray or scalar"),
        (lambda: special.polygamma(1.0, 2.0), ValueError, "must be of integer type"),
        (lambda: special.jn(1.5, 2.0), TypeError, "must be of integer type"),
        (lambda: special.lambertw(1.0, 0.5), TypeError, "`k` to lambertw must be of integer type"),
        (lambda: special.factorial(3, exact=True), NotImplementedError, "math.factorial"),
        (lambda: special.bernoulli(-1), ValueError, "non-negative"),
        (lambda: special.multigammaln(3.0, 1.5), ValueError, "whole number"),
        (lambda: special.log_ndtr(1.0, 31), ValueError, "from 0 to 30"),
        (lambda: special.log_ndtr(1.0, 1.5), TypeError, "Python integer"),
        (lambda: special.bessel_jn(1.0, v=-1), ValueError, "nonnegative order"),
        (lambda: special.lpmn(-1, 2, 0.5), ValueError, "nonnegative order"),
        (lambda: special.sph_harm_y(1, 1, 0.5, 0.5, diff_n=1), NotImplementedError, "jax.jvp"),
        (lambda: jax.lax.lgamma(3), TypeError, "does not accept dtype int32"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()
