"""Where the functions of each distribution are measured, in its standard form."""

import numpy as np
from mpmath import mp

import jax
import jax.numpy as jnp
from jax.scipy import stats
from tests.special import references as exact
from tests.special.accuracy import Row
from tests.special.functions import beta_points, gamma_points, one, shapes, wide_shapes
from tests.special.references import betaln, lgamma, with_more_digits

DENSITIES = []


def add(law, name, domain, reference, points, **options):
    function = getattr(getattr(stats, law), name)
    DENSITIES.append(Row(f"{law}.{name}", domain, function, reference, points, **options))


def exp(x):
    return mp.exp(min(max(x, -1e4), 1e4))


def distribution(law, domain, points, logarithm, tails=None, quantile=None):
    """Adds each function that the distribution has. `tails` gives the lower and the upper one."""
    logarithm, module = with_more_digits(logarithm), getattr(stats, law)
    for name in ["pdf", "pmf"]:
        if hasattr(module, name):
            add(law, f"log{name}", domain, logarithm, points, floor=one)
            add(law, name, domain, lambda *x: exp(logarithm(*x)), points)
    for side, name in enumerate(["cdf", "sf"]):
        if hasattr(module, name):
            add(law, name, domain, lambda *x, i=side: tails(*x)[i], points)
        if hasattr(module, f"log{name}"):
            add(law, f"log{name}", domain, lambda *x, i=side: exact.log_tail(tails(*x), i), points)
    if quantile:
        floor = one if law.startswith("gumbel") else None
        quantiles(law, "all", quantile, lambda d: np.atleast_2d(points(d))[1:], floor=floor)


def quantiles(law, domain, quantile, shapes, **options):
    """Adds `ppf` and `isf`. `quantile(q, *shapes)` takes a `q` of any length."""

    options["is_slow"] = law in ["t", "gamma", "chi2", "beta", "vonmises"]

    def upper(q, *shape):
        with mp.extraprec(max(-mp.mag(q), 0)):
            return quantile(1 - q, *shape)

    for name, reference in [("ppf", quantile), ("isf", upper)]:
        add(law, name, domain, reference, lambda d: [d.chance(), *shapes(d)], **options)


def by_smaller_tail(quantile):
    """From `quantile(*shapes, chance, side)`, at the usual precision."""

    def reference(q, *shape):
        chance, side = min(q, 1 - q), int(q > 0.5)
        with mp.workdps(50):
            return quantile(*shape, chance, side)

    return reference


def symmetric(cdf):
    return lambda x, *shape: (cdf(x, *shape), cdf(-x, *shape))


def of_log_sf(log_sf):
    return lambda *x: (-mp.expm1(log_sf(*x)), mp.exp(log_sf(*x)))


def log_gamma(x, a):
    return (a - 1) * mp.log(x) - x - lgamma(a)


def log_choose(n, k):
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def normal_mass(a, b):
    return mp.ncdf(-a) - mp.ncdf(-b) if a > -b else mp.ncdf(b) - mp.ncdf(a)


def truncated_points(d):
    a = d.signs() * d.mix(d.between(0, 4), d.scales(0.1, 100))
    width = d.scales(0.1, 30)
    return a + d.between(0.01, 0.99) * np.minimum(width, 100 / abs(a)), a, a + width


def gennorm_cdf(x, beta):
    power = abs(x) ** beta
    if power < 1e-40:
        return 0.5 + x / (2 * mp.gamma(1 + 1 / beta))
    tail = exact.gamma_tails(1 / beta, power)[1] / 2 if power < 1e4 else 0
    return tail if x < 0 else 1 - tail


def gennorm_quantile(beta, chance, side):
    central = (1 - 2 * chance) * mp.gamma(1 + 1 / beta)
    is_central = central**beta < 1e-40
    size = central if is_central else exact.gamma_quantile(1 / beta, 2 * chance, 1) ** (1 / beta)
    return size if side else -size


def truncated_quantile(a, b, chance, side):
    if side:
        return -truncated_quantile(-b, -a, chance, 0)
    if a == 0 and chance < 1e-20:
        return chance * normal_mass(a, b) / mp.npdf(0)
    sign = -1 if a > 0 else 1
    return sign * exact.ndtri(mp.ncdf(sign * a) + sign * chance * normal_mass(a, b))


def truncated_ends(d):
    _, a, b = truncated_points(d)
    return d.mix(a, a, np.where(b > 0.1, 0, a), a - 1e3), d.mix(b, b, b + 1e3)


def chances(d):
    return d.mix(d.between(0, 1), d.scales(1e-9, 1), 1 - d.scales(1e-6, 1))


def counts(d, mean, variance, most=np.inf):
    return np.minimum(np.rint(d.around(mean, np.sqrt(variance))), most)


def poisson_points(d, high):
    mu = d.mix(d.scales(1e-9, high), d.between(0, 30))
    return counts(d, mu + 1, mu), mu


def binomial_points(d):
    n, p = 1 + d.whole(1e7), chances(d)
    return counts(d, n * p, n * p * (1 - p) + 1, n), n, p


def negative_binomial_points(d):
    n, p = d.scales(0.01, 1e5), d.mix(d.between(0.02, 1), 1 - d.scales(1e-6, 0.9))
    return counts(d, n * (1 - p) / p, n * (1 - p) / p**2 + 1, 1e7), n, p


def beta_binomial_points(d):
    n, a, b = 1 + d.whole(1e4), shapes(d, 1e6), shapes(d, 1e6)
    return counts(d, n * a / (a + b), n, n), n, a, b


def simplex_points(d):
    """Shares that add up to one exactly, and counts near their expectations."""
    share, total = np.rint(d.between(1, 1023)) / 1024, d.scales(1, 1e7)
    return share, *[counts(d, total * p, total * p, 8e6) + 1 for p in (share, 1 - share)]


distribution(
    "norm",
    "all",
    lambda d: d.real(38),
    lambda x: -x * x / 2 - mp.log(2 * mp.pi) / 2,
    symmetric(lambda x: exp(exact.log_ndtr(x)) if x > -30 else mp.exp(exact.log_ndtr(x))),
    by_smaller_tail(lambda q, side: (-1) ** side * exact.ndtri(q)),
)
distribution(
    "cauchy",
    "all",
    lambda d: d.real(),
    lambda x: -mp.log(mp.pi * (1 + x * x)),
    symmetric(lambda x: mp.atan2(1, -x) / mp.pi),
    lambda q: -mp.cospi(q) / mp.sinpi(q),
)
distribution(
    "t",
    "df < 1e12",
    lambda d: [d.real(), shapes(d, 1e12)],
    lambda x, n: -(n + 1) / 2 * mp.log1p(x * x / n) - betaln(n / 2, 0.5) - mp.log(n) / 2,
)
distribution(
    "expon",
    "all",
    lambda d: d.positive(),
    lambda x: -x,
    of_log_sf(lambda x: -x),
    lambda q: -mp.log1p(-q),
)
distribution(
    "pareto",
    "b < 100",
    lambda d: [1 + 2 * d.eps + d.positive(), d.scales(0.05, 100)],
    lambda x, b: mp.log(b) - (b + 1) * mp.log(x),
    of_log_sf(lambda x, b: -b * mp.log(x)),
    lambda q, b: (1 - q) ** (-1 / b),
)
distribution(
    "gamma",
    "a < 1e5",
    lambda d: gamma_points(d)[::-1],
    log_gamma,
    lambda x, a: exact.gamma_tails(a, x),
)
distribution(
    "chi2",
    "df < 1e5",
    lambda d: gamma_points(d)[::-1],
    lambda x, n: log_gamma(x / 2, n / 2) - mp.log(2),
    lambda x, n: exact.gamma_tails(n / 2, x / 2),
)
distribution(
    "beta",
    "a, b < 1e6",
    lambda d: list(np.roll(beta_points(d), 1, 0)),
    lambda x, a, b: (a - 1) * mp.log(x) + (b - 1) * mp.log1p(-x) - betaln(a, b),
    lambda x, a, b: exact.beta_tails(a, b, x),
)
distribution(
    "gennorm",
    "0.1 < beta < 100",
    lambda d: [d.real(2), d.scales(0.1, 100)],
    lambda x, b: mp.log(b / 2) - lgamma(1 / b) - abs(x) ** b,
    symmetric(gennorm_cdf),
)
distribution(
    "gumbel_r",
    "x > -80",
    lambda d: d.mix(d.between(-7, 7), d.between(-80, 80), d.positive()),
    lambda x: -x - mp.exp(-x),
    lambda x: of_log_sf(lambda x: -mp.exp(-x))(x)[::-1],
    lambda p: -mp.log(-mp.log(p)),
)
distribution(
    "gumbel_l",
    "x < 80",
    lambda d: d.mix(d.between(-7, 7), d.between(-80, 80), -d.positive()),
    lambda x: x - mp.exp(x),
    of_log_sf(lambda x: -mp.exp(x)),
    lambda p: mp.log(-mp.log1p(-p)),
)
distribution(
    "laplace",
    "all",
    lambda d: d.real(),
    lambda x: -abs(x) - mp.log(2),
    symmetric(lambda x: exp(x) / 2 if x < 0 else 1 - exp(-x) / 2),
    lambda q: mp.log(2 * q) if q < 0.5 else -mp.log(2 - 2 * q),
)
distribution(
    "logistic",
    "all",
    lambda d: d.real(40),
    lambda x: -abs(x) - 2 * mp.log1p(exp(-abs(x))),
    symmetric(lambda x: 1 / (1 + exp(-x))),
    lambda p: mp.log(p / (1 - p)),
)
distribution("uniform", "all", lambda d: d.chance(), lambda x: 0, lambda x: (x, 1 - x), lambda q: q)
distribution(
    "truncnorm",
    "size of a < 100, b - a > 0.1",
    truncated_points,
    lambda x, a, b: mp.log(mp.npdf(x) / normal_mass(a, b)),
    lambda x, a, b: (normal_mass(a, x) / normal_mass(a, b), normal_mass(x, b) / normal_mass(a, b)),
)
distribution(
    "vonmises",
    "kappa < 1e9",
    lambda d: [d.between(-7, 7) * d.scales(1e-4, 1), shapes(d, 1e9)],
    lambda x, k: k * mp.cos(x) - mp.log(2 * mp.pi * mp.besseli(0, k)),
)
distribution(
    "wrapcauchy",
    "all",
    lambda d: [6.28 * d.chance(), chances(d)],
    lambda x, c: mp.log((1 - c * c) / (2 * mp.pi * (1 + c * c - 2 * c * mp.cos(x)))),
    quantile=lambda q, c: 2 * mp.atan2((1 - c) * mp.sinpi(q), (1 + c) * mp.cospi(q)),
)

quantiles(
    "t",
    "0.01 < df < 1e12",
    by_smaller_tail(lambda df, q, side: (-1) ** side * exact.t_quantile(q, df)),
    lambda d: [wide_shapes(d, 1e12)],
)
quantiles(
    "gamma",
    "0.01 < a < 1e5",
    by_smaller_tail(exact.gamma_quantile),
    lambda d: [wide_shapes(d, 1e5)],
)
quantiles(
    "chi2",
    "0.01 < df < 1e5",
    by_smaller_tail(lambda df, *q: 2 * exact.gamma_quantile(df / 2, *q)),
    lambda d: [wide_shapes(d, 1e5)],
)
quantiles(
    "beta",
    "0.01 < a, b < 1e6",
    by_smaller_tail(exact.beta_quantile),
    lambda d: [wide_shapes(d), wide_shapes(d)],
)
quantiles(
    "gennorm", "0.1 < beta < 100", by_smaller_tail(gennorm_quantile), lambda d: [d.scales(0.1, 100)]
)
quantiles(
    "truncnorm",
    "b - a > 0.1",
    by_smaller_tail(truncated_quantile),
    truncated_ends,
    floor=lambda q, a, b: 0.1 * (a < 0 < b),
)
quantiles(
    "vonmises",
    "kappa < 1e9",
    by_smaller_tail(lambda kappa, q, side: (-1) ** side * exact.von_mises_quantile(q, kappa)),
    lambda d: [shapes(d, 1e9)],
)

distribution(
    "bernoulli",
    "all",
    lambda d: [d.whole(1), d.chance()],
    lambda k, p: mp.log(p) if k else mp.log1p(-p),
    lambda k, p: [1 if k else 1 - p],
)
distribution(
    "binom",
    "n < 1e7",
    binomial_points,
    lambda k, n, p: log_choose(n, k) + k * mp.log(p) + (n - k) * mp.log1p(-p),
)
distribution(
    "nbinom",
    "n < 1e5",
    negative_binomial_points,
    lambda k, n, p: log_choose(n + k - 1, k) + n * mp.log(p) + k * mp.log1p(-p),
)
distribution(
    "betabinom",
    "n < 1e4, and a, b < 1e6",
    beta_binomial_points,
    lambda k, n, a, b: log_choose(n, k) + betaln(k + a, n - k + b) - betaln(a, b),
)
distribution(
    "geom",
    "all",
    lambda d: [1 + d.whole(1e7), d.chance()],
    lambda k, p: (k - 1) * mp.log1p(-p) + mp.log(p),
)
for _name, _wrap, _floor in [("logpmf", mp.mpf, one), ("pmf", exp, None)]:
    add(
        "poisson",
        _name,
        "mu < 1e15",
        lambda k, mu, wrap=_wrap: wrap(log_gamma(mu, k + 1)),
        lambda d: poisson_points(d, 1e15),
        floor=_floor,
    )
add(
    "poisson",
    "cdf",
    "mu < 1e5",
    lambda k, mu: exact.gamma_tails(k + 1, mu)[1],
    lambda d: poisson_points(d, 1e5),
)
add("poisson", "entropy", "mu < 1000", exact.poisson_entropy, lambda d: d.scales(1e-6, 1000))

DENSITIES += [
    Row(
        "dirichlet.logpdf",
        "2 shares, alpha < 1e7",
        jax.vmap(lambda x, a, b: stats.dirichlet.logpdf(jnp.stack([x, 1 - x]), jnp.stack([a, b]))),
        lambda x, a, b: (a - 1) * mp.log(x) + (b - 1) * mp.log1p(-x) - betaln(a, b),
        simplex_points,
        floor=one,
    ),
    Row(
        "multinomial.logpmf",
        "2 kinds, n < 1e7",
        lambda p, j, k: stats.multinomial.logpmf(
            jnp.stack([j, k], -1).astype(int), (j + k).astype(int), jnp.stack([p, 1 - p], -1)
        ),
        lambda p, j, k: log_choose(j + k, j) + j * mp.log(p) + k * mp.log1p(-p),
        simplex_points,
        floor=one,
    ),
]
