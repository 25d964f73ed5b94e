"""Derivatives of special functions and densities, and their behaviour under `vmap`."""

import math

import numpy as np
import pytest
from mpmath import mp

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy import special, stats
from tests.special import references as exact
from tests.support import assert_close, check_derivatives, looped

pytestmark = pytest.mark.usefixtures("x64")

WIDE, POSITIVE, CHANCES = [-15.3, -2.2, 0.3, 4.4], [0.3, 1.7, 9.5, 15.5], [0.05, 0.3, 0.6, 0.95]
SHAPES, COUNTS = [0.6, 2.0, 60.0, 11.0], np.array([0.0, 1.0, 20.0, 9.0])
PLANE = [-3.2 + 0.5j, 0.3 - 0.4j, 1.05 + 0.1j, 9 + 2j]

CASES = {
    **{
        name: (getattr(special, name), WIDE)
        for name in [
            "gammaln",
            "digamma",
            "gamma",
            "erf",
            "erfc",
            "ndtr",
            "log_ndtr",
            "dawsn",
            "fresnel",
            "sici",
            "expi",
            "i0",
            "i1",
            "i0e",
            "i1e",
            "expit",
            "zeta",
            "j0",
            "j1",
            "airy",
            "cosm1",
        ]
    },
    **{
        name: (getattr(special, name), POSITIVE)
        for name in ["exp1", "spence", "entr", "erfcx", "factorial", "loggamma"]
    },
    **{
        name: (getattr(special, name), POSITIVE)
        for name in ["y0", "y1", "k0", "k1", "k0e", "k1e", "airye", "ellipkm1"]
    },
    **{name: (getattr(special, name), [-30.0, 0.0, 0.4, 0.9]) for name in ["ellipk", "ellipe"]},
    **{
        name: (getattr(special, name), WIDE, [-3.0, 0.0, 0.4, 0.9])
        for name in ["ellipkinc", "ellipeinc"]
    },
    **{
        name: (getattr(special, name), SHAPES, POSITIVE, [0.6, 1.7, 3.0, 11.0])
        for name in ["elliprf", "elliprd", "elliprg"]
    },
    "elliprc": (special.elliprc, POSITIVE, WIDE),
    "elliprj": (special.elliprj, SHAPES, POSITIVE, CHANCES, WIDE),
    **{
        name: (getattr(special, name), [-1.0, 0.0, 2.5, 9.0], [1.3, 1.7, 9.5, 45.0])
        for name in ["jv", "yv", "iv", "kv", "ive", "kve"]
    },
    **{
        name: (lambda x, name=name: getattr(special, name)(np.arange(4), x), [-2.2, 1.7, 0.9, 4.4])
        for name in ["spherical_jn", "spherical_yn", "spherical_in", "spherical_kn"]
    },
    **{
        name: (getattr(special, name), SHAPES, POSITIVE, CHANCES)
        for name in ["betaincinv", "betainccinv"]
    },
    "real lambertw": (lambda x: special.lambertw(x).real, [-0.3, 0.0, 2.0, 50.0]),
    "lambertw": (lambda z: special.lambertw(z, np.arange(-1, 3)), PLANE),
    **{name: (getattr(special, name), CHANCES) for name in ["ndtri", "erfinv", "erfcinv", "logit"]},
    **{
        name: (getattr(special, name), SHAPES, POSITIVE)
        for name in [
            "betaln",
            "beta",
            "poch",
            "gammainc",
            "gammaincc",
            "xlogy",
            "xlog1py",
            "rel_entr",
            "kl_div",
        ]
    },
    **{
        name: (getattr(special, name), SHAPES, CHANCES)
        for name in ["gammaincinv", "gammainccinv", "boxcox", "boxcox1p", "comb"]
    },
    **{
        name: (lambda x, name=name: getattr(special, name)(2, x), POSITIVE)
        for name in ["polygamma", "expn", "jn", "yn", "kn", "iv"]
    },
    **{
        f"complex {name}": (getattr(special, name), PLANE)
        for name in ["loggamma", "gamma", "wofz", "erfcx", "logit"]
    },
    "central gammainc": (special.gammainc, [70.0, 300.0, 55.0, 90.0], [70.0, 280.0, 60.0, 99.0]),
    "negative poch": (special.poch, WIDE, [2.0, 3.5, -1.0, -7.2]),
    "ndtri_exp": (special.ndtri_exp, [-900.0, -5.0, -0.7, -0.01]),
    "hurwitz": (special.zeta, [1.5, 2.0, 7.0, 3.3], POSITIVE),
    "betainc": (special.betainc, SHAPES, POSITIVE, [0.05, 0.7, 0.85, 0.4]),
    "owens_t": (special.owens_t, [0.0, -1.0, 2.5, 0.4], WIDE),
    "multigammaln": (lambda x: special.multigammaln(x + 1, 3), POSITIVE),
    "sph_harm_y": (lambda *x: special.sph_harm_y(4, -2, *x), CHANCES, WIDE),
    "hyp1f1": (special.hyp1f1, [-2.0, 1.5, -9.5, 0.7], POSITIVE, [3.0, -70.0, 12.0, -2.0]),
    "hyp2f1": (
        special.hyp2f1,
        [-2.0, 1.5, 0.5, 1.0],
        [0.5, 2.0, 1.2, 1.0],
        POSITIVE,
        [0.4, -0.9, 0.1, -0.3],
    ),
}
for _law, _shapes in {
    "norm": [],
    "cauchy": [],
    "expon": [],
    "laplace": [],
    "logistic": [],
    "gumbel_l": [],
    "gumbel_r": [],
    "uniform": [],
    "t": [SHAPES],
    "gamma": [SHAPES],
    "chi2": [SHAPES],
    "beta": [SHAPES, POSITIVE],
    "truncnorm": [[-1.0, 0.0, -9.0, 0.5], [1.0, 2.0, 0.7, 30.0]],
    "pareto": [POSITIVE],
    "gennorm": [[0.6, 2.0, 6.0, 1.0]],
    "vonmises": [SHAPES],
    "wrapcauchy": [CHANCES],
}.items():
    for _name in ["logpdf", "pdf", "cdf", "logcdf", "sf", "logsf", "ppf", "isf"]:
        # A search takes long, and `quantiles_test.py` has the slopes of its other tail.
        is_slow = _name == "isf" and _law in ["t", "beta", "vonmises"]
        if hasattr(getattr(stats, _law), _name) and not is_slow:
            _loc = [-1.2 if _law == "pareto" else -0.01] * 4
            _function = getattr(getattr(stats, _law), _name)
            CASES[f"{_law}.{_name}"] = (_function, CHANCES, *_shapes, _loc, [1.1] * 4)
CASES |= {
    "gennorm.logpdf": (stats.gennorm.logpdf, WIDE, CHANCES),
    "gennorm.cdf": (stats.gennorm.cdf, WIDE, CHANCES),
    "vonmises": (stats.vonmises.logpdf, WIDE, SHAPES),
    "wrapcauchy": (stats.wrapcauchy.logpdf, CHANCES, CHANCES),
    "poisson": (
        lambda mu: (stats.poisson.logpmf(COUNTS, mu), stats.poisson.cdf(COUNTS, mu)),
        POSITIVE,
    ),
    "poisson.entropy": (stats.poisson.entropy, [0.3, 2.0, 40.0, 900.0]),
    "bernoulli": (lambda p: stats.bernoulli.logpmf(COUNTS % 2, p), CHANCES),
    "geom": (lambda p: stats.geom.logpmf(COUNTS + 1, p), CHANCES),
    "binom": (lambda p: stats.binom.logpmf(COUNTS, 30, p), CHANCES),
    "nbinom": (lambda *x: stats.nbinom.logpmf(COUNTS, *x), SHAPES, CHANCES),
    "betabinom": (lambda *x: stats.betabinom.logpmf(COUNTS, 30, *x), SHAPES, POSITIVE),
    "dirichlet": (lambda x, a: stats.dirichlet.logpdf(x[:3] / 2, a), CHANCES, SHAPES),
    "multinomial": (
        lambda p: stats.multinomial.logpmf(COUNTS.astype(int), 30, p / p.sum()),
        CHANCES,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_two_orders_match_differences(name):
    function, *operands = CASES[name]
    check_derivatives(function, map(np.array, operands), order=2, step=1e-6)


def test_slopes_of_an_integrated_hypergeometric_function():
    point = 0.5, 1.2, 1.7, 0.95
    want = [float(mp.diff(mp.hyp2f1, point, orders)) for orders in np.eye(4, dtype=int).tolist()]
    np.testing.assert_allclose(jax.grad(special.hyp2f1, (0, 1, 2, 3))(*point), want, 1e-10)


def test_slopes_of_kummers_function_where_its_series_cancels():
    point = [60.5, -70.2, 30.0, -40.0], [-80.3, -40.6, -60.5, 2.5], [20.0, 25.0, -70.0, 230.0]
    got = jax.jit(jax.vmap(jax.grad(special.hyp1f1, (0, 1, 2))))(*map(np.array, point))
    np.testing.assert_allclose(got, exact.slopes(exact.hyp1f1, *point), 1e-9)


@pytest.mark.parametrize("name", ["gamma.logpdf", "ndtri", "complex wofz", "betainc", "exp1"])
def test_compiled_second_derivatives_match_eager_ones(name):
    function, *operands = CASES[name]

    def curvature(*xs):
        def slope(*xs):
            return jax.jvp(function, xs, tuple(map(jnp.ones_like, xs)))[1]

        return jax.jvp(slope, xs, (jnp.ones_like(xs[0]), *map(jnp.zeros_like, xs[1:])))

    if name == "betainc":  # Once is enough to differentiate through its loops.
        curvature = jax.grad(lambda *xs: function(*xs).sum())
    operands = list(map(jnp.array, operands))
    assert_close(jax.jit(curvature)(*operands), curvature(*operands), 1e-10)


@pytest.mark.parametrize("name", ["betainc", "hyp2f1", "t.logpdf", "truncnorm.cdf", "sph_harm_y"])
def test_vmap_matches_a_loop(name):
    function, *operands = CASES[name]
    operands, axes = list(map(jnp.array, operands)), (0,) + (None,) * (len(operands) - 1)
    assert_close(jax.vmap(function, axes)(*operands), looped(function, axes)(*operands))


def nth(function, order):
    return nth(jax.grad(function), order - 1) if order else function


@pytest.mark.parametrize(
    ("function", "x", "first", "second"),
    [
        (lambda x: special.gammainc(1.0, x), 0.0, 1, -1),
        (lambda x: special.gammainc(2.0, x), 0.0, 0, 1),
        (lambda x: special.betainc(1.0, 3.0, x), 0.0, 3, -6),
        (lambda x: special.betainc(2.0, 1.0, x), 1.0, 2, 2),
        (special.i0, 0.0, 0, 0.5),
        (special.i1, 0.0, 0.5, 0),
        (lambda x: special.jn(1, x), 0.0, 0.5, 0),
        (lambda x: special.iv(2, x), 0.0, 0, 0.25),
        (lambda x: special.sici(x)[0], 0.0, 1, 0),
        (special.j0, 0.0, 0, -0.5),
        (special.j1, 0.0, 0.5, 0),
        (lambda x: special.spherical_jn(0, x), 0.0, 0, -1 / 3),
        (lambda x: special.spherical_in(1, x), 0.0, 1 / 3, 0),
        (lambda x: special.lambertw(x).real, 0.0, 1, -2),
        (special.ellipk, 0.0, math.pi / 8, 9 * math.pi / 64),
        (special.ellipe, 0.0, -math.pi / 8, -3 * math.pi / 64),
        (lambda phi: special.ellipkinc(phi, 0.5), 0.0, 1, 0),
        (special.cosm1, 0.0, 0, -1),
        (special.dawsn, 0.0, 1, 0),
        (special.spence, 1.0, -1, 0.5),
        (special.erfcx, 0.0, -2 / math.sqrt(math.pi), 2),
        (special.log_ndtr, 0.0, math.sqrt(2 / math.pi), -2 / math.pi),
        (lambda z: special.poch(z, 2.0), 0.0, 1, 2),
        (lambda y: special.xlogy(0.0, y), 0.0, 0, 0),
        (lambda p: special.boxcox(math.e, p), 0.0, 1 / 2, 1 / 3),
        (lambda x: special.hyp1f1(-1.0, 2.0, x), 0.0, -0.5, 0),
        (lambda x: special.hyp2f1(1.0, 1.0, 2.0, x), 0.0, 1 / 2, 2 / 3),
        (stats.logistic.logpdf, 0.0, 0, -0.5),
        (lambda x: stats.gennorm.logpdf(x, 2.0), 0.0, 0, -2),
        (lambda x: stats.gennorm.cdf(x, 2.0), 0.0, 1 / math.sqrt(math.pi), 0),
        (lambda kappa: stats.vonmises.logpdf(0.0, kappa), 0.0, 1, -0.5),
        (lambda mu: stats.poisson.logpmf(0.0, mu), 0.0, -1, 0),
        (lambda p: stats.binom.logpmf(0.0, 4.0, p), 0.0, -4, -4),
        (lambda p: stats.binom.pmf(1.0, 3.0, p), 0.0, 3, -12),
        (lambda p: stats.binom.pmf(1.0, 3.0, p), 1.0, 0, 6),
        (lambda mu: stats.poisson.pmf(2.0, mu), 0.0, 0, 1),
        (lambda p: stats.geom.pmf(2.0, p), 1.0, -1, -2),
        (lambda p: stats.nbinom.pmf(1.0, 3.0, p), 1.0, -3, -18),
        (lambda p: special.boxcox(0.0, p), 2.0, 1 / 4, -1 / 4),
        (stats.gumbel_r.cdf, -800.0, 0, 0),
        (stats.gumbel_l.cdf, 800.0, 0, 0),
        (lambda scale: stats.chi2.cdf(0.0, 1.0, 0.0, scale), 2.0, 0, 0),
        (lambda scale: stats.beta.sf(0.0, 0.5, 0.5, 0.0, scale), 2.0, 0, 0),
        (lambda a: stats.gamma.logpdf(-1.0, a), 2.0, 0, 0),
        (lambda x: stats.beta.cdf(x, 0.5, 0.5), 2.0, 0, 0),
        (lambda x: stats.truncnorm.logpdf(x, 0.0, np.inf), 1.0, -1, -1),
    ],
)
def test_derivatives_at_points_where_a_textbook_formula_is_singular(function, x, first, second):
    assert_close(
        [nth(function, order)(x) for order in (1, 2)],
        [np.float64(first), np.float64(second)],
        1e-12,
    )


@pytest.mark.parametrize(
    ("function", "reference", "x"),
    [
        (special.log_ndtr, exact.log_ndtr, -1e4),
        (special.log_ndtr, exact.log_ndtr, 20.0),
        (special.erfcx, exact.erfcx, 1e4),
        (special.dawsn, lambda x: mp.sqrt(mp.pi) / 2 * mp.exp(-x * x) * mp.erfi(x), 1e4),
        (special.i0e, lambda x: mp.besseli(0, x) * mp.exp(-x), 1e6),
        (lambda a: special.betaln(a, 0.5), lambda a: exact.betaln(a, 0.5), 1e9),
        (stats.logistic.cdf, lambda x: 1 / (1 + mp.exp(-x)), 40.0),
        (lambda x: stats.gamma.logsf(x, 3.0), lambda x: mp.log(mp.gammainc(3, x)), 900.0),
    ],
)
def test_derivatives_keep_their_digits_where_a_function_saturates(function, reference, x):
    with mp.workdps(50):
        want = [float(mp.diff(reference, x, order)) for order in (1, 2)]
    np.testing.assert_allclose([nth(function, order)(x) for order in (1, 2)], want, 1e-9)


def test_slopes_by_a_shape_of_zero():
    slopes = jax.grad(special.gammaincc)(0.0, 2.0), jax.grad(special.betainc)(0.0, 1.0, 0.5)
    np.testing.assert_allclose(slopes, [float(mp.e1(2)), math.log(0.5)], 1e-12)


@pytest.mark.parametrize(
    ("law", "shapes"),
    [
        *[(law, []) for law in ["norm", "cauchy", "expon", "laplace", "logistic", "uniform"]],
        *[(law, []) for law in ["gumbel_l", "gumbel_r"]],
        *[(law, [1.5]) for law in ["gamma", "chi2", "pareto"]],
        *[(law, [0.5, 2.0]) for law in ["beta", "truncnorm"]],
    ],
)
def test_the_chance_of_the_whole_line_has_no_slope(law, shapes):
    """Censored data have intervals with an infinite end."""

    def chance(parameters):
        low, high = getattr(stats, law).cdf(np.array([-np.inf, np.inf]), *parameters)
        return high - low

    assert jax.value_and_grad(chance)([*shapes, 0.5, 2.0]) == (1, [0] * (len(shapes) + 2))


def test_a_compiled_float32_slope_of_a_fit_is_accurate():
    x = np.float32([0.0, 3.0, 13.9, 1e4])
    slope = jax.vmap(jax.grad(lax.bessel_i1e))
    np.testing.assert_allclose(jax.jit(slope)(x), slope(np.float64(x)), 2e-7)


@pytest.mark.parametrize("function", [lax.polygamma, special.spherical_jn, special.expn])
def test_an_order_has_no_derivative(function):
    with pytest.raises(NotImplementedError, match="no derivative by the order"):
        jax.grad(function)(2.0, 1.5)
