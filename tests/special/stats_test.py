"""`jax.scipy.stats` against SciPy's: parameters, supports, and statistics of samples."""

import inspect
import itertools
import pickle
import pkgutil

import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose

import jax
import jax.numpy as jnp
from jax.scipy import stats
from tests.support import assert_close, check_derivatives, looped, random_array

pytestmark = pytest.mark.usefixtures("x64")

LAWS = {module.name for module in pkgutil.iter_modules(stats.__path__)}
UNIVARIATE = [
    (law, name)
    for law in sorted(LAWS - {"dirichlet", "multinomial", "multivariate_normal"})
    for name in vars(getattr(stats, law))
    if name[0] != "_"
]
GRID = {"loc": [0, -1], "scale": [1, 2.5, -1], "n": [0, 3, -1], "p": [0, 0.3, 1, 2]}


@pytest.mark.parametrize(("law", "name"), UNIVARIATE)
@np.errstate(all="ignore")
def test_supports_and_invalid_parameters_are_scipys(law, name):
    function = getattr(getattr(stats, law), name)
    first, *others = inspect.signature(function).parameters
    choices = [GRID.get(other, [0.5, 1, 3, -1]) for other in others]
    points = {"mu": [0.5, 3, -1], "q": [0.2, 0.75, -1, 2]}.get(first, [-2.5, 0, 0.25, 1, 3, np.nan])
    if law != "bernoulli" and name in ("ppf", "isf"):
        points = [0, 0.2, 0.75, 1, -1, 2]
    x, *parameters = np.array(list(itertools.product(points, *choices)), float).T
    keywords = dict(zip(others, parameters, strict=True))
    want = getattr(getattr(scipy.stats, law), name)(x, **keywords)
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        assert_allclose(function(x, **keywords), want, 1e-9, 1e-14)


def test_functions_have_names_docstrings_and_defaults():
    assert str(inspect.signature(stats.gumbel_l.sf)).count("=") == 2
    assert "chance of a value above" in stats.chi2.sf.__doc__
    assert pickle.loads(pickle.dumps(stats.norm.pdf)) is stats.norm.pdf
    assert_close(stats.norm.logpdf(1.0, scale=2.0), stats.norm.logpdf(1.0, 0.0, 2.0))
    with pytest.raises(TypeError, match=r"gamma\.logpdf: missing a required argument: 'a'"):
        stats.gamma.logpdf(1.0)


def test_the_ends_of_a_support_are_inside_on_both_engines():
    def at_the_ends():
        low, width = np.float32(0.1), np.float32(0.2)
        return [
            stats.uniform.pdf(low + width, low, width),
            stats.wrapcauchy.pdf(np.float32(2 * np.pi), 0.5),
            stats.pareto.pdf(49.0, 2.0, scale=49.0),
            stats.beta.pdf(49.0, 2.0, 1.0, scale=49.0),
        ]

    for values in at_the_ends(), jax.jit(at_the_ends)():
        assert_allclose(values, [5, 3 / (2 * np.pi), 2 / 49, 2 / 49], 1e-6)


def test_dirichlet():
    alpha, x = np.array([1.0, 2.5, 30.0]), np.array([[0.2, 0], [0.3, 0.4], [0.5, 0.6]])
    want = scipy.stats.dirichlet.pdf(x, alpha)
    assert_allclose(stats.dirichlet.pdf(x, alpha), want, 1e-12)
    assert_allclose(stats.dirichlet.pdf(x[:2], alpha), want, 1e-12)
    assert (
        stats.dirichlet.logpdf(np.array([[0.2, -0.1], [0.3, 0.5], [0.3, 0.6]]), alpha).max()
        == -np.inf
    )
    assert np.isnan(stats.dirichlet.logpdf(x, -alpha)).all()


def test_multinomial():
    x, p = (
        np.array([[1, 2, 0], [0, 0, 0], [3, 1, 0], [1, 1, 1], [4, -1, 0]]),
        np.array([0.25, 0.75, 0]),
    )
    n = np.array([3, 0, 3, 3, 3])
    assert_allclose(stats.multinomial.pmf(x, n, p), [27 / 64, 1, 0, 0, 0], 1e-14)
    assert_allclose(jax.grad(stats.multinomial.logpmf, 2)(x[0], 3, p), [4, 8 / 3, 0], 1e-14)


def covariances(*batch):
    root = random_array((*batch, 3, 3), "float64")
    return root @ root.swapaxes(-1, -2) + np.eye(3)


@pytest.mark.parametrize(
    ("points", "means", "batch"),
    [((), (), ()), ((4, 2), (2,), ()), ((4, 1), (), (2,)), ((), (), (2, 1))],
)
def test_multivariate_normal_broadcasts(points, means, batch):
    x, mean = random_array((*points, 3), "float64"), random_array((*means, 3), "float64", 1)
    operands = x, mean, covariances(*batch)
    want = np.vectorize(scipy.stats.multivariate_normal.logpdf, signature="(d),(d),(d,d)->()")(
        *operands
    )
    assert_close(stats.multivariate_normal.logpdf(*operands), want)
    assert_close(jax.jit(stats.multivariate_normal.pdf)(*operands), np.exp(want))


def test_multivariate_normal_with_scalars_and_derivatives():
    x, logpdf = random_array((2, 3), "float64"), stats.multivariate_normal.logpdf
    assert_close(logpdf(x, 1.0, 4.0), scipy.stats.norm.logpdf(x, 1, 2))
    assert_close(logpdf(x, np.ones(3), 4.0), scipy.stats.norm.logpdf(x, 1, 2).sum(1))
    check_derivatives(logpdf, (x, x[0] / 2, covariances()), order=2)


@pytest.mark.parametrize("dimensions", [1, 3])
@pytest.mark.parametrize("method", [None, "silverman", 0.4, lambda kde: kde.neff**-0.3])
def test_gaussian_kde(dimensions, method):
    data, points = (random_array((dimensions, count), "float64") for count in (9, 4))
    weights = random_array((9,), "float64", low=0.1) if method else None
    ours, theirs = (module.gaussian_kde(data, method, weights) for module in (stats, scipy.stats))
    mean, cov = points[:, 0], covariances()[:dimensions, :dimensions]

    def results(kde):
        values = kde(points), kde.logpdf(points), kde.pdf(mean), kde.integrate_kde(kde)
        fields = kde.covariance, kde.inv_cov, kde.neff, kde.weights
        return [*values, *fields, kde.integrate_gaussian(mean, cov)]

    assert_close(results(ours), results(theirs))
    assert (ours.d, ours.n) == (dimensions, 9)


def test_gaussian_kde_is_a_pytree_that_integrates_and_samples():
    data = np.float32([1, 2, 4])
    kde, theirs = stats.gaussian_kde(data), scipy.stats.gaussian_kde(data)
    assert_allclose(jax.jit(lambda kde: kde(data))(kde), theirs(data), 1e-5)
    assert_allclose(kde.integrate_box_1d(0, 3), theirs.integrate_box_1d(0, 3), 1e-5)
    tail = scipy.stats.norm.sf(14, data, np.sqrt(theirs.covariance[0, 0])).mean()
    assert_allclose(kde.integrate_box([14], [np.inf]), tail, 1e-4)
    with jax.enable_x64(False):
        assert_allclose(
            kde.resample(jax.random.key(0), (3,)), [[-1.9949596, 1.5038321, 4.25204]], 1e-5
        )
    kde.set_bandwidth(2.0)
    assert_allclose(kde.covariance, [[4 * data.var(ddof=1)]], 1e-5)
    check_derivatives(lambda x, y: stats.gaussian_kde(x).logpdf(y), np.float64([data, data / 2]))


@pytest.mark.parametrize("axis", [0, -1, None])
@pytest.mark.parametrize("policy", ["propagate", "omit"])
def test_statistics_of_samples(axis, policy):
    x = random_array((5, 6), "int32").astype(float) // 2
    x[1, 2:4] = np.nan
    options = {"axis": axis, "nan_policy": policy}
    for keepdims in (False, True):
        got, want = (m.mode(x, keepdims=keepdims, **options) for m in (stats, scipy.stats))
        assert_close(tuple(got), (want.mode, np.int64(want.count)))
        assert_close(
            *[m.sem(x, ddof=2, keepdims=keepdims, **options) for m in (stats, scipy.stats)]
        )
    for method in ["average", "min", "max", "dense", "ordinal"]:
        assert_close(*[m.rankdata(x, method, **options) for m in (stats, scipy.stats)])


@pytest.mark.parametrize("function", [stats.mode, stats.rankdata, stats.sem])
def test_statistics_under_jit_and_vmap(function):
    x = jnp.asarray(random_array((3, 7), "int32"))
    assert_close(jax.jit(jax.vmap(function))(x), looped(function, [0])(x))


def test_statistics_of_nothing():
    assert_close(tuple(stats.mode(np.ones((0, 2)))), (np.full(2, np.nan), np.zeros(2)))
    assert stats.rankdata(np.ones(0)).shape == (0,)


ONES = np.ones(3)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: stats.mode(ONES, nan_policy="raise"), NotImplementedError, "cannot raise"),
        (lambda: stats.sem(ONES, nan_policy="skip"), ValueError, "Illegal nan_policy"),
        (lambda: stats.rankdata(ONES, "best"), ValueError, "unknown method"),
        (lambda: stats.dirichlet.logpdf(ONES[:1], ONES), ValueError, "or one fewer"),
        (lambda: stats.dirichlet.logpdf(ONES, np.eye(3)), ValueError, "one-dimensional"),
        (lambda: stats.multinomial.logpmf(ONES, 3, ONES), ValueError, "integer type"),
        (lambda: stats.multinomial.logpmf(np.arange(2), 1, ONES), ValueError, "last axes"),
        (lambda: stats.multivariate_normal.pdf(ONES, ONES, ONES), ValueError, "incompatible"),
        (lambda: stats.multivariate_normal.logpdf(1, 1, 1, True), NotImplementedError, "singular"),
        (lambda: stats.gaussian_kde(ONES[:1]), ValueError, "multiple elements"),
        (lambda: stats.gaussian_kde(ONES * 1j), NotImplementedError, "complex"),
        (lambda: stats.gaussian_kde(ONES, "wide"), ValueError, "neither 'scott'"),
        (lambda: stats.gaussian_kde(ONES, ONES), ValueError, "a scalar"),
        (lambda: stats.gaussian_kde(ONES, weights=ONES[:2]), ValueError, "`weights`"),
        (lambda: stats.gaussian_kde(np.eye(3))(ONES[:2]), ValueError, "3 coordinates"),
        (lambda: stats.gaussian_kde(np.eye(3)).integrate_box(0, 1), NotImplementedError, "one dim"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()
