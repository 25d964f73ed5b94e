"""Samples are unbiased in narrow dtypes, for rare events, and over wide ranges."""

import numpy as np
import pytest
from scipy import stats

import jax
import jax.numpy as jnp
from jax import random
from jax._src.random import counts, discrete
from jax.nn import initializers
from tests.random.streams import COVARIANCE, sampler

KEY, COUNT = random.key(1), 50_000
NARROW = ["bfloat16", "float16", "float8_e4m3fn", "float8_e5m2"]

PARAMETERS = {
    **dict.fromkeys(["uniform", "normal", "exponential", "cauchy", "laplace", "logistic"], ()),
    **dict.fromkeys(["gumbel", "maxwell"], ()),
    **dict.fromkeys(["pareto", "rayleigh", "lognormal", "wald", "gamma", "loggamma"], (1.3,)),
    **dict.fromkeys(["chisquare", "t", "generalized_normal"], (1.3,)),
    **dict.fromkeys(["weibull_min", "double_sided_maxwell", "beta", "f"], (1.3, 2.1)),
    "truncated_normal": (-np.inf, np.inf),
    "triangular": (-1.1, 0.3, 2.7),
    "dirichlet": (np.array([0.3, 2.1]),),
    "ball": (2,),
    "orthogonal": (2,),
}


def assert_rounded(got, exact, dtype, steps=1):
    """`got` is finite, and within half a step of `exact` for each of `steps`."""
    assert got.dtype == dtype
    limits = jnp.finfo(dtype)
    exact = np.clip(np.asarray(exact, float), -float(limits.max), float(limits.max))
    tolerances = 0.51 * steps * np.array([limits.eps, limits.smallest_subnormal], float)
    np.testing.assert_allclose(np.asarray(got, float), exact, *tolerances)


@pytest.mark.parametrize("name", PARAMETERS)
def test_narrow_samples_are_those_of_float32_rounded(name):
    exact = sampler(name, *PARAMETERS[name])(KEY, 5000)
    for dtype in NARROW:
        assert_rounded(sampler(name, *PARAMETERS[name], dtype=dtype)(KEY, 5000), exact, dtype)


def test_narrow_noise_of_a_multivariate_normal():
    mean, cov = jnp.ones(2, "bfloat16"), jnp.asarray(COVARIANCE, "bfloat16")
    exact = random.multivariate_normal(KEY, mean.astype("f"), cov.astype("f"), (999,))
    assert_rounded(
        random.multivariate_normal(KEY, mean, cov, (999,), "bfloat16"), exact, "bfloat16"
    )


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@pytest.mark.parametrize(
    ("initializer", "bound"),
    [
        (initializers.uniform(0.3), 0.3),
        (initializers.uniform(-0.3), 0.3),
        (initializers.normal(0.3), np.inf),
        (initializers.truncated_normal(0.3), 0.6),
        (initializers.he_uniform(), (6 / 70) ** 0.5),
        (initializers.lecun_normal(), 2 / 70**0.5 / 0.8796),
        (initializers.orthogonal(0.3), 0.3),
    ],
)
def test_narrow_initializers(initializer, bound, dtype):
    weights = initializer(KEY, (70, 200), dtype)
    assert_rounded(weights, initializer(KEY, (70, 200)), dtype, steps=3)
    assert abs(np.asarray(weights, float)).max() <= bound


@pytest.mark.parametrize("dtype", ["float32", *NARROW[:3]])
@pytest.mark.parametrize("name", ["uniform", "truncated_normal"])
def test_samples_stay_within_bounds(name, dtype):
    def draw(low, high):
        return getattr(random, name)(KEY, **dict(zip(ends, (low, high), strict=True)), **options)

    ends = ("minval", "maxval") if name == "uniform" else ("lower", "upper")
    options, compiled = {"shape": (5000,), "dtype": dtype}, jax.jit(draw)
    for low, high in [(0.0, 1.0), (-0.7, 0.0), (0.3, 2.3), (2.0, 2 + 4 * jnp.finfo(dtype).eps)]:
        low, high = float(low), float(high)
        for x in (draw(low, high), compiled(low, high)):
            assert low <= float(x.min()) and float(x.max()) < high and (x < high).all()


def test_uniform_with_extreme_bounds():
    x = np.asarray(random.uniform(KEY, (999,), minval=-3e38, maxval=3e38), float)
    np.testing.assert_allclose(x / 6e38 + 0.5, random.uniform(KEY, (999,)), atol=1e-6)
    for dtype in ("float32", "bfloat16"):
        assert (random.uniform(KEY, (9,), dtype, 0.7, 0.7) == 0.7).all()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_the_slopes_of_uniform_by_its_bounds(dtype):
    def mean(bounds):
        return random.uniform(KEY, (COUNT,), dtype, *bounds).astype("f").mean()

    np.testing.assert_allclose(jax.grad(mean)((1.0, 2.0)), 0.5, atol=0.01)


def test_rng_uniform_in_half_precision():
    x = jax.jit(lambda a, b: jax.lax.rng_uniform(a, b, (10**6,)))(*jnp.arange(2, dtype="bfloat16"))
    assert x.dtype == "bfloat16" and x.max() < 1 and abs(x.astype("f").mean() - 0.5) < 0.002


def assert_frequency(events, chance):
    events = np.asarray(events)
    assert stats.binomtest(int(events.sum()), events.size, chance).pvalue > 1e-4


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn"])
def test_narrow_operands_do_not_narrow_the_draw(dtype):
    p = jnp.array([2.0**-9, 0.5, 0.25], dtype)
    for draw in (
        lambda p: random.bernoulli(KEY, p, (999, 3)),
        lambda p: random.bernoulli(KEY, p, (999, 3), mode="high"),
        lambda p: random.categorical(KEY, p, shape=(999,)),
        lambda p: random.categorical(KEY, jnp.tile(p, (999, 1)), shape=(2, 999), replace=False),
        lambda p: random.choice(KEY, 3, (999,), p=p),
        lambda p: random.choice(KEY, 999, (99,), False, jnp.tile(p, 333)),
        lambda p: random.geometric(KEY, p, (999, 3)),
        lambda p: random.multinomial(KEY, 1001, p),
    ):
        np.testing.assert_array_equal(draw(p), draw(p.astype("f")))


@pytest.mark.parametrize("compiled", [False, True])
def test_bernoulli_refines_only_the_step_that_holds_p(compiled):
    bernoulli = jax.jit(random.bernoulli) if compiled else random.bernoulli
    u, step = np.asarray(random.uniform(KEY, (COUNT,))), np.float32(2**-23)
    assert not bernoulli(KEY, u).any() and bernoulli(KEY, u + step).all()
    assert_frequency(np.asarray(bernoulli(KEY, u + step / 4))[u < 0.25], 0.25)
    assert_frequency(np.asarray(bernoulli(KEY, u + step / 2))[u > 0.5], 0.5)


def test_bernoulli_decides_between_the_last_two_words_by_the_key():
    def lowest_draw(seed):
        key = random.key(seed)
        words = random.bits(key, (4096,))
        p = (words.min().astype("f") + 0.25) * 2.0**-32
        return random.bernoulli(key, p, (4096,)).any(), words.min() < 2**22

    events, is_exact = jax.vmap(lowest_draw)(jnp.arange(250))
    assert_frequency(events[is_exact], 0.25)


@pytest.mark.parametrize("mode", ["low", "high"])
def test_bernoulli_of_certain_events(mode):
    p = jnp.array([-1, 0, np.nan, 1, 2, np.inf])
    assert random.bernoulli(KEY, p, (999, 6), mode).mean(0).tolist() == [0, 0, 0, 1, 1, 1]


@pytest.fixture
def extreme_words(monkeypatch):
    """Keeps the words in the first or last step of 2 ** -23, which makes rare events common."""

    def install(last):
        def bits(key, shape, dtype):
            words = random.bits(key, shape, dtype) >> 23
            return ~words if last else words

        jax.clear_caches()
        monkeypatch.setattr("jax._src.random.refining.random_bits", bits)

    yield install
    jax.clear_caches()


def test_rare_counts(extreme_words):
    extreme_words(last=True)
    p = 2.0**-25
    assert_frequency(random.geometric(KEY, p, (COUNT,)) == 1, 0.25)
    assert_frequency(random.poisson(KEY, p, (COUNT,)) > 0, 0.25)
    # The other method of `binomial`, which always runs too, would reject all such words.
    assert_frequency(counts._few_binomial(KEY, jnp.ones(COUNT), jnp.full(COUNT, p)) > 0, 0.25)
    assert_frequency(random.choice(KEY, 2, (COUNT,), p=jnp.array([p, 1])) == 0, 0.25)
    # Of two waits that are uniform within the step, one is under a quarter of the other so often.
    assert_frequency(
        random.categorical(KEY, jnp.log(jnp.array([1, 4.0])), shape=(COUNT,)) == 0, 1 / 8
    )


def test_a_small_weight_after_a_large_one(extreme_words):
    extreme_words(last=False)
    assert_frequency(random.choice(KEY, 2, (COUNT,), p=jnp.array([1, 2.0**-25])), 0.25)


def test_gamma_of_a_tiny_shape_is_not_on_a_lattice():
    """Its logarithm is nearly `-u / a`, so 23 bits of `u` would give only multiples of 2 ** 17."""
    logs = -np.asarray(random.loggamma(KEY, 2.0**-40, (200_000,)), float) / 2**17
    assert stats.kstest(logs[logs < 1000] % 1, "uniform").pvalue > 1e-3


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize("offset", [-1e9, 1e9])
def test_categorical_ignores_a_shared_offset(offset, replace):
    logits = jnp.tile(jnp.array([0, -np.inf, 0, 0]), (999, 1))
    expected = random.categorical(KEY, logits, replace=replace)
    assert (random.categorical(KEY, logits + offset, replace=replace) == expected).all()


def test_no_outlier_stands_for_a_uniform_zero(monkeypatch):
    monkeypatch.setattr("jax._src.random.sampling.random_bits", lambda _, *a: jnp.zeros(*a))
    with jax.disable_jit():
        lowest = random.logistic(KEY), random.gumbel(KEY), random.rayleigh(KEY, 1.0)
    laws = stats.logistic.ppf, stats.gumbel_r.ppf, stats.rayleigh.isf
    np.testing.assert_allclose(lowest, [law(2**-24) for law in laws], rtol=1e-6)


@pytest.mark.parametrize(
    ("draw", "law"),
    [
        (sampler("poisson", 1e9), stats.norm(1e9, 1e9**0.5)),
        (sampler("poisson", 1e15), stats.norm(1e15, 1e15**0.5)),
        (sampler("poisson", 1e15, method="approximate"), stats.norm(1e15, 1e15**0.5)),
        (sampler("binomial", 10**15, np.float32(0.5)), stats.norm(5e14, 2.5e14**0.5)),
        (sampler("geometric", np.float32(2**-28)), stats.expon(scale=2**28)),
    ],
)
def test_huge_counts(draw, law, x64):
    totals = np.asarray(draw(KEY, 5000), float)
    assert stats.kstest(totals, law.cdf).pvalue > 1e-3
    if law.std() < 1e5 or law.mean() < 1e15:
        assert_frequency(totals % 2, 0.5)


def test_multinomial_keeps_every_trial_and_rare_outcome():
    n, p = 2**30 + 1, jnp.array([0.3, 0.7, 2.0**-29])
    totals = np.asarray(random.multinomial(KEY, n, p, shape=(5000,), dtype="int32"))
    assert (totals.sum(1) == n).all()
    assert_frequency(totals[:, 2] == 0, np.exp(-2))


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        ("int32", 0, 3 * 2**29),
        ("int32", -(2**31), 2**30),
        ("uint32", 5, 2**31 + 2**29),
        ("uint32", 0, 2**32),
        ("int64", 0, 3 * 2**61),
        ("uint64", 0, 5 * 2**61 + 1),
        ("int16", -(2**15), 2**14),
    ],
)
def test_randint_is_uniform_on_a_wide_range(dtype, low, high, x64):
    x = random.randint(KEY, (COUNT,), low, high, dtype)
    assert low <= int(x.min()) and int(x.max()) < high
    shares = (np.asarray(x, float) - low + 0.5) / (high - low)
    assert stats.kstest(shares, "uniform").pvalue > 1e-3
    if high <= jnp.iinfo(dtype).max:
        draw = jax.jit(lambda low, high: random.randint(KEY, (COUNT,), low, high, dtype))
        assert (draw(*np.array([low, high], dtype)) == x).all()


def test_randint_changes_no_more_draws_than_it_must():
    """Of JAX's draws, three quarters lie in the lower two thirds. A twelfth have to move."""
    span = 3 * 2**29
    remainders = np.asarray(random.bits(random.split(KEY)[1], (COUNT,))) % span
    assert_frequency(np.asarray(random.randint(KEY, (COUNT,), 0, span)) != remainders, 1 / 12)


@pytest.mark.parametrize("span", [17, 96, 100, 129, 171, 255])
def test_evening_out_over_all_pairs_of_short_words(span):
    spare, word = jnp.meshgrid(*[jnp.arange(256, dtype="uint8")] * 2)
    span = jnp.uint8(span)
    totals = np.bincount(np.ravel(discrete._evened(word % span, spare, word, span)))
    assert totals.size == span and abs(totals - totals.mean()).max() < 6


def test_choice_refuses_numbers_that_do_not_fit():
    with pytest.raises(OverflowError, match="jax_enable_x64"):
        random.choice(KEY, 2**31 + 1)
