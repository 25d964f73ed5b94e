"""`ppf` and `isf`: round trips on many points, and derivatives in the tails and at the ends."""

import pkgutil

import numpy as np
import pytest
from mpmath import mp
from numpy import inf
from numpy.testing import assert_allclose

import jax
from jax.scipy import special, stats
from tests.special.densities import DENSITIES
from tests.special.references import slopes

pytestmark = pytest.mark.usefixtures("x64")

EXACT = {row.name: row.reference for row in DENSITIES}
SHAPES = {
    "t": [[3.0, 0.4, 200.0, 1e9]],
    "gamma": [[3.0, 0.4, 200.0, 1.0]],
    "beta": [[3.0, 0.4, 200.0, 1.0], [5.0, 7.0, 0.3, 1e4]],
    "gennorm": [[3.0, 0.4, 50.0, 1.0]],
    "truncnorm": [[0.5, -inf, 30.0, -2.0], [inf, 1.0, 30.1, 3.0]],
    "vonmises": [[100.0, 0.4, 3.0, 1e4]],
    "wrapcauchy": [[0.5, 0.99, 0.1, 0.7]],
}


def scales(low, high, seed, count=2000):
    return np.exp(np.random.default_rng(seed).uniform(np.log(low), np.log(high), count))


def test_every_continuous_distribution_has_both():
    laws = {module.name for module in pkgutil.iter_modules(stats.__path__)}
    univariate = laws - {"dirichlet", "multivariate_normal"}
    modules = [getattr(stats, law) for law in univariate if hasattr(getattr(stats, law), "pdf")]
    assert len(modules) >= 17
    assert all(hasattr(module, "ppf") and hasattr(module, "isf") for module in modules)


@pytest.mark.parametrize(("name", "tail"), [("ppf", "logcdf"), ("isf", "logsf")])
def test_a_beta_quantile_lies_between_the_points_around_it(name, tail):
    a, b, q = scales(1e-4, 1e7, 0), scales(1e-4, 1e7, 1), np.exp(-scales(1e-9, 700, 2))
    x = np.asarray(jax.jit(getattr(stats.beta, name))(q, a, b))
    around = np.array([x * (1 - 1e-9) - 1e-300, x * (1 + 1e-9) + 1e-300])
    chances = np.asarray(jax.jit(getattr(stats.beta, tail))(around, a, b))
    assert (chances.min(0) <= np.log(q) * (1 - 1e-7)).all()
    assert (chances.max(0) >= np.log(q) * (1 + 1e-7)).all()


def test_the_search_of_von_mises_converges_and_is_monotonic():
    q = np.sort(np.r_[scales(1e-300, 0.1, 3, 40), np.linspace(0.1, 0.9, 41)])
    kappa = np.r_[0, scales(1e-6, 1e30, 4, 30), scales(0.1, 400, 5, 30)][:, None]
    x = np.asarray(jax.jit(stats.vonmises.ppf)(q, kappa))
    assert (np.diff(x) >= 0).all() and (abs(x) <= np.pi).all()
    assert_allclose(x[0], 2 * np.pi * (q - 0.5), 1e-14, 1e-15)


@pytest.mark.parametrize("law", SHAPES)
@pytest.mark.parametrize("name", ["ppf", "isf"])
def test_derivatives_in_the_tails(law, name):
    point = np.array([[1e-25, 1e-4, 0.4, 1 - 1e-9], *SHAPES[law]])
    want = slopes(EXACT[f"{law}.{name}"], *np.clip(point, -1e3, inf if law != "truncnorm" else 1e3))
    gradient = jax.vmap(jax.grad(getattr(getattr(stats, law), name), tuple(range(len(point)))))
    assert_allclose((jax.jit(gradient) if name == "ppf" else gradient)(*point), want, 1e-9, 1e-24)


@pytest.mark.parametrize("law", ["t", "gennorm", "vonmises"])
def test_the_median_of_a_symmetric_distribution_moves_with_the_chance_alone(law):
    module = getattr(stats, law)
    got = jax.grad(module.ppf, (0, 1))(0.5, 3.0)
    assert_allclose(got, [1 / module.pdf(0.0, 3.0), 0], 1e-14)


@pytest.mark.parametrize(
    ("function", "point", "want"),
    [
        (stats.beta.ppf, (0.0, 1.0, 4.0), [0.25, 0, 0]),
        (stats.beta.ppf, (1.0, 4.0, 1.0), [0.25, 0, 0]),
        (stats.gamma.ppf, (0.0, 1.0), [1, 0]),
        (stats.truncnorm.ppf, (0.0, 0.0, inf), [float(mp.sqrt(mp.pi / 2)), 1, 0]),
        (stats.wrapcauchy.ppf, (1.0, 0.5), [2 * np.pi / 3, 0]),
        (stats.vonmises.ppf, (0.75, 0.0), [2 * np.pi, -1]),
        (stats.t.ppf, (0.5, inf), [(2 * np.pi) ** 0.5, 0]),
    ],
)
def test_derivatives_at_the_ends(function, point, want):
    assert_allclose(jax.grad(function, tuple(range(len(point))))(*point), want, 1e-13)


def test_a_heavy_tail_is_finite_after_its_beta_variable_has_underflowed():
    assert_allclose(stats.t.isf(1e-250, 1.0), 1e250 / np.pi, 1e-12)


def test_an_infinite_shape_puts_a_beta_quantile_at_an_end():
    a, b = np.array([[inf, 2, inf], [2, inf, inf]])
    assert_allclose(special.betaincinv(a, b, 0.3), [1, 0, np.nan])
