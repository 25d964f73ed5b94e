import numpy as np
import pytest
import scipy.special
from scipy import stats

import jax
import jax.numpy as jnp
from jax import random
from tests.random.streams import COVARIANCE, WEIGHTS, sampler
from tests.support import assert_close, check_derivatives, looped

KEY, COUNT = random.key(1), 20_000


def then(draw, function):
    return lambda key, n: function(draw(key, n))


CONTINUOUS = {
    "uniform": (sampler("uniform", minval=-1, maxval=3), stats.uniform(-1, 4)),
    **{
        f"{name} {mode}": (sampler(name, mode=mode), law)
        for name, law in [("normal", stats.norm()), ("gumbel", stats.gumbel_r())]
        for mode in ("low", "high", "highest")
    },
    "complex normal": (
        then(sampler("normal", dtype=complex), lambda z: abs(z) ** 2),
        stats.expon(),
    ),
    "exponential": (sampler("exponential"), stats.expon()),
    "cauchy": (sampler("cauchy"), stats.cauchy()),
    "laplace": (sampler("laplace"), stats.laplace()),
    "logistic": (sampler("logistic"), stats.logistic()),
    "pareto": (sampler("pareto", 3), stats.pareto(3)),
    "rayleigh": (sampler("rayleigh", 2), stats.rayleigh(scale=2)),
    "weibull_min": (sampler("weibull_min", 2, 1.5), stats.weibull_min(1.5, scale=2)),
    "triangular": (sampler("triangular", -1, 0, 3), stats.triang(0.25, -1, 4)),
    "lognormal": (sampler("lognormal", 0.5), stats.lognorm(0.5)),
    "maxwell": (sampler("maxwell"), stats.maxwell()),
    "double_sided_maxwell": (then(sampler("double_sided_maxwell", 0, 1), abs), stats.maxwell()),
    **{f"wald {m}": (sampler("wald", m), stats.invgauss(m)) for m in (0.7, 1e5)},
    **{
        f"truncated_normal {ends} {mode}": (
            sampler("truncated_normal", *ends, mode=mode),
            stats.truncnorm(*ends),
        )
        for ends in [(-1, 2), (8, 9), (-np.inf, -30), (-np.inf, np.inf)]
        for mode in ("low", "high")
    },
    **{
        f"gamma {a} {method}": (sampler("gamma", a, method=method), stats.gamma(a))
        for a in (0.2, 1, 1e4)
        for method in ("exact", "approximate")
    },
    "loggamma": (sampler("loggamma", 0.05), stats.loggamma(0.05)),
    "beta": (sampler("beta", 0.5, 3), stats.beta(0.5, 3)),
    "chisquare": (sampler("chisquare", 3), stats.chi2(3)),
    "f": (sampler("f", 3, 7), stats.f(3, 7)),
    "t": (sampler("t", 4), stats.t(4)),
    "dirichlet": (then(sampler("dirichlet", np.arange(1, 4)), lambda x: x[:, 1]), stats.beta(2, 4)),
    **{
        f"generalized_normal {p}": (sampler("generalized_normal", p), stats.gennorm(p))
        for p in (1.5, 100)
    },
    "ball": (then(sampler("ball", 3, 1), lambda x: abs(x).sum(1) ** 3), stats.uniform()),
    "multivariate_normal": (
        then(sampler("multivariate_normal", np.ones(2), COVARIANCE), lambda x: x.sum(1)),
        stats.norm(2, COVARIANCE.sum() ** 0.5),
    ),
    "orthogonal": (then(sampler("orthogonal", 3), lambda q: q[:, 0, 0]), stats.uniform(-1, 2)),
}


@pytest.mark.parametrize("name", CONTINUOUS)
def test_continuous_distributions(name):
    draw, law = CONTINUOUS[name]
    assert stats.kstest(np.asarray(draw(KEY, COUNT), float), law.cdf).pvalue > 0.002


def each(draw):
    return lambda key, n: jax.vmap(draw)(random.split(key, n))


def table(chances):
    return stats.rv_discrete(values=(range(len(chances)), chances))


SECOND_DRAW = [w * sum(v / (1 - v) for v in np.delete(WEIGHTS, i)) for i, w in enumerate(WEIGHTS)]
DISCRETE = {
    "bernoulli": (sampler("bernoulli", 0.2), stats.bernoulli(0.2)),
    "bernoulli high": (sampler("bernoulli", np.float16(0.25), mode="high"), stats.bernoulli(0.25)),
    "rademacher": (then(sampler("rademacher"), lambda x: (x + 1) // 2), stats.bernoulli(0.5)),
    "randint": (sampler("randint", minval=-2, maxval=5), stats.randint(-2, 5)),
    "permutation": (each(lambda key: random.permutation(key, 4)[0]), stats.randint(0, 4)),
    "categorical": (lambda k, n: random.categorical(k, jnp.log(WEIGHTS), 0, (n,)), table(WEIGHTS)),
    "choice": (sampler("choice", 5, p=3 * WEIGHTS), table(WEIGHTS)),
    "second choice": (
        each(lambda k: random.choice(k, 5, (2,), False, WEIGHTS)[1]),
        table(SECOND_DRAW),
    ),
    "geometric": (sampler("geometric", 0.1), stats.geom(0.1)),
    **{
        f"poisson {mean} {method}": (sampler("poisson", mean, method=method), stats.poisson(mean))
        for mean in (0.3, 9.9, 10, 1e7)
        for method in ("exact", "approximate")
    },
    **{
        f"binomial {n} {p}": (sampler("binomial", float(n), p), stats.binom(n, p))
        for n, p in [(7, 0.8), (21, 0.5), (10**7, 0.4), (10**9, 2e-8), (10**9, 1e-9)]
    },
    "multinomial": (
        lambda key, n: random.multinomial(key, 60, WEIGHTS, shape=(n,))[:, 3],
        stats.binom(60, 0.15),
    ),
}


@pytest.mark.parametrize("name", DISCRETE)
def test_discrete_distributions(name):
    draw, law = DISCRETE[name]
    samples = np.asarray(draw(KEY, COUNT), float)
    # Spreading each value over its step of the distribution function makes it uniform.
    spread = law.cdf(samples - 1) + law.pmf(samples) * np.random.default_rng(0).random(COUNT)
    assert law.pmf(samples).min() > 0
    assert stats.kstest(spread, "uniform").pvalue > 0.002


def test_edge_parameters_end_and_give_limits():
    """These have the shapes of the tests above, to share their compilations."""

    def first(name, *parameters):
        return sampler(name, *map(float, parameters))(KEY, COUNT)[0].item()

    inf, nan = np.inf, np.nan
    assert [first("poisson", mean) for mean in (0, -1, nan, inf, 1e20)] == [
        0,
        -1,
        -1,
        -1,
        2**31 - 1,
    ]
    cases = [
        (0, 0.5),
        (5, 0),
        (5.7, 1),
        (inf, 0),
        (inf, 0.7),
        (1, 1e-42),
        (-1, 0.5),
        (5, 2),
        (nan, 1),
    ]
    np.testing.assert_equal(
        [first("binomial", *c) for c in cases], [0, 0, 5, 0, inf, 0] + [nan] * 3
    )
    np.testing.assert_equal([first("gamma", a) for a in (0, inf, -0.5, nan)], [0, inf, nan, nan])
    assert [first("loggamma", 0), first("geometric", 1)] == [-inf, 1]


@pytest.mark.parametrize("name", ["normal", "gumbel", "bits", "rademacher", "maxwell"])
def test_empty_shapes(name):
    assert getattr(random, name)(KEY, (2, 0)).shape == (2, 0)


def test_empty_shapes_with_loops():
    def draw(key):
        return [
            random.gamma(key, jnp.ones(0)),
            random.poisson(key, 1.0, (0,)),
            random.choice(key, 0, (0,)),
        ]

    assert [x.shape for x in jax.jit(draw)(KEY)] == [(0,)] * 3


@pytest.mark.parametrize("name", ["gamma", "poisson"])
def test_loops_under_vmap(name):
    keys, parameters = random.split(KEY, 3), jnp.array([0.5, 3.0, 40.0])
    draw = getattr(random, name)
    assert_close(jax.vmap(draw)(keys, parameters), looped(draw, [0, 0])(keys, parameters))


def test_loops_with_jit_disabled():
    with jax.disable_jit():
        got = random.gamma(KEY, 0.5), random.poisson(KEY, 0.5)
    assert_close(got, (random.gamma(KEY, 0.5), random.poisson(KEY, 0.5)))


def test_keys_can_be_shuffled():
    keys = random.split(KEY, 5)
    assert_close(random.permutation(KEY, keys), keys[random.permutation(KEY, 5)])


@pytest.mark.parametrize("log_space", [False, True])
def test_gamma_moves_with_its_quantile(log_space):
    a = np.array([0.004, 0.3, 1.0, 50.0]).repeat(4)[0 if log_space else 4 :]
    draw = random.loggamma if log_space else random.gamma
    x, pull = jax.vjp(lambda a: draw(KEY, a), a)
    law = stats.loggamma if log_space else stats.gamma
    quantiles = law.cdf(np.asarray(x, float), a)
    expected = (law.ppf(quantiles, a * (1 + 1e-6)) - law.ppf(quantiles, a * (1 - 1e-6))) / (
        2e-6 * a
    )
    np.testing.assert_allclose(pull(jnp.ones_like(x))[0], expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("truncated_normal", [-0.5, 1.5]),
        ("truncated_normal", [20.0, 21.0]),
        ("triangular", [-1.0, 0.0, 3.0]),
        ("wald", [0.7]),
        ("weibull_min", [2.0, 1.5]),
        ("pareto", [3.0]),
        ("multivariate_normal", [np.ones(2), COVARIANCE]),
    ],
)
def test_reparameterized_derivatives(name, parameters, x64):
    check_derivatives(lambda *values: sampler(name, *values)(KEY, 5), parameters)


def test_derivatives_are_finite_at_open_ends():
    def slope(name, *parameters):
        return jax.grad(lambda values: sampler(name, *values)(KEY, 5).sum())(parameters)

    assert np.isfinite(slope("truncated_normal", 1.0, np.inf)).all()
    assert np.isfinite(slope("triangular", 0.0, 0.0, 1.0)).all()


def test_the_normal_kernel_is_accurate_in_the_tails():
    fractions = np.asarray(random.bits(KEY, (1_000_000,)) >> 9) / 2**23 + 2**-25
    expected = scipy.special.ndtri(fractions)
    np.testing.assert_allclose(random.normal(KEY, expected.shape), expected, rtol=6e-7)


@pytest.mark.parametrize("method", ["eigh", "svd"])
def test_a_singular_covariance(method):
    direction = np.float32([1, 2, 3])
    x = random.multivariate_normal(
        KEY, np.zeros(3), np.outer(direction, direction), (9,), None, method
    )
    assert_close(x, x[:, :1] * direction[None], 2e-2)


def test_batches_of_covariances_and_half_precision():
    covariances = jnp.array([1.0, 4.0])[:, None, None] * jnp.eye(3)[None]
    x = random.multivariate_normal(KEY, jnp.zeros(3), covariances, (5, 2))
    assert_close(x, random.normal(KEY, (5, 2, 3)) * np.array([[1], [2]]))
    q = random.orthogonal(KEY, 4, dtype="bfloat16", m=2)
    assert_close(q.T @ q, jnp.eye(2, dtype="bfloat16"))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: random.normal(KEY, dtype=int), ValueError, "float dtype"),
        (lambda: random.normal(KEY, mode="best"), ValueError, "'low', 'high'"),
        (lambda: random.gamma(KEY, jnp.ones(3), (2,)), ValueError, "do not broadcast"),
        (lambda: random.gamma(KEY, [1.0]), TypeError, "jnp.array"),
        (lambda: random.randint(KEY, (), 0, 5, float), TypeError, "integer dtype"),
        (lambda: random.bernoulli(KEY, 1), TypeError, "floating"),
        (lambda: random.dirichlet(KEY, 1.0), ValueError, "ndim"),
        (lambda: random.choice(KEY, 0), ValueError, "empty population"),
        (lambda: random.choice(KEY, 3, (4,), False), ValueError, "without replacement"),
        (lambda: random.choice(KEY, 3, p=WEIGHTS), ValueError, "one weight for each"),
        (lambda: random.categorical(KEY, WEIGHTS, 0, (6,), False), ValueError, "5 categories"),
        (lambda: random.multivariate_normal(KEY, jnp.ones(3), COVARIANCE), ValueError, "n, n"),
    ],
)
def test_mistakes(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_the_shape_of_multinomial_leaves_out_the_outcomes():
    key, trials = random.key(0), np.array([7, 90])
    counts = random.multinomial(key, trials, WEIGHTS, shape=(5, 2))
    assert counts.shape == (5, 2, 5) and (counts.sum(-1) == trials).all()
    assert (counts == random.multinomial(key, trials, np.tile(WEIGHTS, (5, 2, 1)))).all()


@pytest.mark.parametrize("bound", [np.int64(2**31), np.int64(2**32), np.inf])
def test_randint_takes_a_scalar_bound_by_value(bound):
    key = random.key(0)
    assert (random.randint(key, (9,), 0, bound) == random.randint(key, (9,), 0, 2**31)).all()


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_choice_gives_the_default_integer(replace, weights, x64):
    assert random.choice(KEY, 5, (2,), replace, weights).dtype == np.int64
