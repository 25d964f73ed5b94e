"""Where each special function is measured."""

import numpy as np
from mpmath import mp

from jax import lax
from jax.scipy import special
from tests.special import references as exact
from tests.special.accuracy import Row
from tests.special.references import with_more_digits

FUNCTIONS = []


def add(name, domain, reference, points, function=None, **options):
    function = function or getattr(special, name)
    FUNCTIONS.append(Row(name, domain, function, reference, points, **options))


def one(*_):
    return 1


def one_if_negative(*point):
    return point[-1] < 0


def shapes(d, high=1e5):
    return d.mix(d.scales(1e-10, 1), d.scales(0.1, 100), d.between(0, 20), d.scales(10, high))


def wide_shapes(d, high=1e6):
    return d.mix(d.scales(0.01, high), d.scales(0.1, 100), d.between(0.01, 9))


def plane(d, high):
    return d.mix(d.between(0, 8), d.scales(1e-3, high)) * np.exp(1j * d.between(-np.pi, np.pi))


def gamma_line(d):
    left = -d.mix(d.between(0, 30), d.between(0, 180), d.scales(d.tiny, 1)) + 1e-3 * d.tiny
    return d.mix(d.positive(), d.between(0, 180), d.near(1), d.near(2), d.near(1.46163214), left)


def off_poles(x):
    return np.where((x < 0) & (np.float32(np.minimum(x, 0)) == np.rint(x)), x + 0.25, x)


def gamma_points(d, high=1e5):
    a = shapes(d, high)
    return a, d.mix(d.around(a, np.sqrt(a)), d.around(a, np.sqrt(a)), d.scales(1e-20, 1e3))


def beta_points(d):
    a, b = shapes(d, 1e6), shapes(d, 1e6)
    x = d.around(a / (a + b), np.sqrt(a * b / (a + b + 1)) / (a + b))
    return a, b, d.mix(np.where(x < 0.999999, x, d.between(0, 1)), d.chance())


ALL = "all"
add("gammaln", ALL, exact.lgamma, lambda d: off_poles(gamma_line(d)), floor=one_if_negative)
add("digamma", ALL, mp.digamma, lambda d: off_poles(gamma_line(d)), floor=one_if_negative)
add("gamma", ALL, mp.gamma, lambda d: off_poles(np.minimum(gamma_line(d), 1e5)))
add("gammasgn", ALL, lambda x: mp.sign(mp.gamma(x)), lambda d: off_poles(gamma_line(d)))
add("factorial", "n < 180", mp.factorial, lambda d: d.mix(d.whole(180), d.between(0, 30)))
add(
    "loggamma",
    "complex, size < 1e6",
    mp.loggamma,
    lambda d: d.mix(plane(d, 1e6), 1 + plane(d, 1) / 20, 2 + plane(d, 1) / 20),
)
add("gamma (complex)", "size < 25", mp.gamma, lambda d: plane(d, 25), special.gamma)
add(
    "polygamma",
    "n < 200, x > -50",
    lambda n, x: (-1) ** (n + 1) * mp.factorial(n) * exact.hurwitz(n + 1, x),
    lambda d: [
        1 + d.whole(198).astype(int),
        off_poles(d.mix(d.scales(1e-3, 1e6), d.between(-50, 50))),
    ],
    floor=lambda n, x: (x < 0) * mp.factorial(n) * 2**n,
)
add(
    "zeta",
    "1 < x < 100, q > 0",
    exact.hurwitz,
    lambda d: [1 + d.scales(1e-6, 99), d.mix(d.scales(1e-3, 1e12), d.between(0, 20))],
)
add(
    "zeta (Riemann's)",
    "x > -250",
    mp.zeta,
    lambda d: d.mix(
        d.between(-250, 60), d.between(-9, 9), d.near(1), d.signs() * d.scales(1e-20, 1)
    ),
    special.zeta,
)
add(
    "betaln",
    "a, b > 0",
    with_more_digits(exact.betaln),
    lambda d: [d.positive(), d.positive()],
    floor=one,
)
add(
    "beta",
    "size < 1e4",
    mp.beta,
    lambda d: [off_poles(d.mix(d.between(-30, 30), d.scales(1e-9, 1e4))) for _ in "ab"],
)
add(
    "poch",
    "z > -100, size of m < 100",
    with_more_digits(mp.rf),
    lambda d: [
        off_poles(d.mix(d.between(-100, 100), d.positive())),
        d.signs() * d.mix(d.scales(1e-9, 100), d.whole(50)),
    ],
)
add(
    "comb",
    "N < 1e6",
    lambda n, k: mp.binomial(n, k) * (k <= n),
    lambda d: [d.whole(1e6), d.whole(100)],
)
add(
    "multigammaln",
    "d = 4",
    lambda a: 3 * mp.log(mp.pi) + sum(mp.loggamma(a - j / 2) for j in range(4)),
    lambda d: 1.5 + d.scales(1e-3, 1e9),
    lambda a: special.multigammaln(a, 4),
)

add("gammainc", "a < 1e5", lambda *x: exact.gamma_tails(*x)[0], gamma_points)
add("gammaincc", "a < 1e5", lambda *x: exact.gamma_tails(*x)[1], gamma_points)
add(
    "lax.igamma_grad_a",
    "a < 1e4",
    exact.gamma_tail_slope,
    lambda d: gamma_points(d, 1e4),
    lax.igamma_grad_a,
)
add(
    "lax.random_gamma_grad",
    "a < 1e4",
    lambda *x: -exact.gamma_tail_slope(*x) / exact.gamma_density(*x),
    lambda d: gamma_points(d, 1e4),
    lax.random_gamma_grad,
)
for _side, _name in enumerate(["gammaincinv", "gammainccinv"]):
    add(
        _name,
        "0.01 < a < 1e5",
        lambda a, y, side=_side: exact.gamma_quantile(a, y, side),
        lambda d: [d.mix(d.scales(0.01, 1e5), d.between(0.01, 9)), d.chance()],
    )
add("betainc", "a, b < 1e6", lambda *x: exact.beta_tails(*x)[0], beta_points)
for _side, _name in enumerate(["betaincinv", "betainccinv"]):
    add(
        _name,
        "0.01 < a, b < 1e6",
        lambda a, b, y, side=_side: exact.beta_quantile(a, b, y, side),
        lambda d: [wide_shapes(d), wide_shapes(d), d.chance()],
        is_slow=True,
    )

add("erf", ALL, mp.erf, lambda d: d.real(5))
add("erfc", ALL, lambda x: 2 * exact.ndtr(-x * mp.sqrt(2)), lambda d: d.real(27))
add("erfinv", ALL, mp.erfinv, lambda d: d.signs() * d.chance())
add("erfcinv", ALL, lambda y: -exact.ndtri(y / 2) / mp.sqrt(2), lambda d: 2 * d.chance())
add("erfcx", ALL, exact.erfcx, lambda d: d.real(27))
add("ndtr", ALL, exact.ndtr, lambda d: d.real(38))
add("log_ndtr", ALL, exact.log_ndtr, lambda d: d.real(38))
add("ndtri", ALL, exact.ndtri, lambda d: d.chance())
add(
    "ndtri_exp",
    ALL,
    with_more_digits(exact.ndtri_exp),
    lambda d: -d.positive(),
    floor=lambda y: 0.1,
)
add(
    "owens_t",
    "size of h < 40",
    exact.owens_t,
    lambda d: [d.signs() * d.mix(d.between(0, 6), d.scales(1e-5, 40)), d.real(3)],
)
add(
    "dawsn",
    ALL,
    lambda x: mp.sqrt(mp.pi) / 2 * mp.exp(-x * x) * mp.erfi(x) if abs(x) < 1e10 else 0.5 / x,
    lambda d: d.real(),
)
add(
    "wofz",
    "complex, size < 1e5",
    lambda z: exact.erfcx(-1j * z),
    lambda d: np.where((z := plane(d, 1e5)).imag < -8, z.conj(), z),
)
add(
    "fresnel (S)",
    ALL,
    lambda x: mp.fresnels(x) if abs(x) < 1e20 else mp.sign(x) / 2,
    lambda d: d.real(),
    lambda x: special.fresnel(x)[0],
)
add(
    "fresnel (C)",
    ALL,
    lambda x: mp.fresnelc(x) if abs(x) < 1e20 else mp.sign(x) / 2,
    lambda d: d.real(),
    lambda x: special.fresnel(x)[1],
)

add("exp1", ALL, mp.e1, lambda d: d.positive())
add("expn", "n < 1e6", exact.expn, lambda d: [d.mix(d.whole(30), d.whole(1e6)), d.positive(4)])
add(
    "expi",
    ALL,
    mp.ei,
    lambda d: d.mix(d.real(), d.between(-750, 750), d.between(0, 60)),
    floor=lambda x: 0.1 * (x > 0),
)
add("sici (Si)", ALL, mp.si, lambda d: d.real(), lambda x: special.sici(x)[0])
add(
    "sici (Ci)",
    ALL,
    lambda x: mp.ci(abs(x)),
    lambda d: d.real(),
    lambda x: special.sici(x)[1],
    floor=lambda x: 1 / (1 + abs(x)),
)
add(
    "spence",
    ALL,
    lambda x: mp.polylog(2, 1 - x) if x > 1e-30 else mp.pi**2 / 6,
    lambda d: d.mix(d.positive(4), d.near(1)),
)

add(
    "sph_harm_y",
    "n < 200",
    mp.spherharm,
    lambda d: [
        n := d.whole(200).astype(int),
        np.rint(n * d.between(-1, 1)).astype(int),
        d.between(0, np.pi),
        d.between(0, 6.3),
    ],
    floor=lambda *_: 0.1,
)


def parameters(d, high):
    return d.mix(
        d.between(-high, high),
        d.between(0, high),
        d.between(-5, 5),
        np.rint(d.between(-high, high)),
    )


def denominators(d, high):
    return off_poles(d.mix(parameters(d, high), d.between(0, high)) - 1e-30)


def gauss_points(d, high):
    a, b = parameters(d, high), parameters(d, high)
    c = off_poles(
        d.mix(denominators(d, high), denominators(d, high), a + b + np.rint(d.between(-3, 3)))
        - 1e-30
    )
    return (
        a,
        b,
        c,
        d.mix(d.between(-1, 1), d.between(-1, 1), 1 - d.scales(1e-6, 1), -d.scales(1, 1e6)),
    )


for _high in (10, 100):
    add(
        f"hyp1f1 ({_high})",
        f"size of a, b < {_high}, of x < 1e4",
        exact.hyp1f1,
        lambda d, high=_high: [
            parameters(d, high),
            denominators(d, high),
            d.signs() * d.mix(d.between(0, 100), d.scales(1e-3, 1e4)),
        ],
        special.hyp1f1,
    )
for _high in (5, 50):
    add(
        f"hyp2f1 ({_high})",
        f"size of a, b, c < {_high}, -1e6 < x < 1",
        lambda *x: mp.hyp2f1(*x, zeroprec=2000),
        lambda d, high=_high: gauss_points(d, high),
        special.hyp2f1,
        may_give_up=True,
    )

add(
    "cosm1",
    ALL,
    lambda x: -2 * mp.sin(x / 2) ** 2,
    lambda d: d.mix(d.real(), d.near(2 * np.pi * d.whole(100))) + d.tiny,
)
add(
    "lambertw",
    "complex, size of k < 1e6",
    lambda z, k: mp.lambertw(z, int(k)),
    lambda d: [
        d.mix(
            d.positive(3) * np.exp(1j * d.between(-np.pi, np.pi)),
            plane(d, 1) * d.scales(d.eps, 1) - np.exp(-1),
            d.mix(d.real(2), d.near(-np.exp(-1)), d.between(-0.4, 0)),
        ),
        (d.signs() * d.mix(d.whole(1), d.whole(1), d.whole(1e6))).astype(int),
    ],
)


def parameter(d):
    return d.mix(d.chance(), d.chance(), -d.positive())


def amplitude(d):
    return d.mix(d.between(-1.6, 1.6), d.near(np.pi / 2), d.real())


add("ellipk", ALL, mp.ellipk, parameter)
add("ellipkm1", ALL, lambda p: mp.pi / 2 / mp.agm(1, mp.sqrt(p)), lambda d: d.positive(1))
add("ellipe", ALL, lambda m: 2 * mp.elliprg(0, 1 - m, 1), parameter)
add("ellipkinc", ALL, mp.ellipf, lambda d: [amplitude(d), parameter(d)])
add("ellipeinc", ALL, mp.ellipe, lambda d: [amplitude(d), parameter(d)])
add("elliprf", ALL, mp.elliprf, lambda d: [d.positive() for _ in "xyz"])
add("elliprd", ALL, mp.elliprd, lambda d: [d.positive() for _ in "xyz"])
add("elliprg", ALL, exact.elliprg, lambda d: [d.positive() for _ in "xyz"])
add("elliprc", ALL, exact.elliprc, lambda d: [d.positive(), d.real()])
add(
    "elliprj",
    "sizes from 1e-30 to 1e30",
    exact.elliprj,
    lambda d: [
        *(x := [d.mix(d.between(0, 9), d.scales(1e-30, 1e30)) for _ in "xyzp"])[:3],
        x[3] * d.signs(),
    ],
    floor=lambda x, y, z, p: (p < 0) * mp.elliprj(x, y, z, abs(p)),
)

add("expit", ALL, lambda x: 1 / (1 + mp.exp(-x)), lambda d: d.real(40))
add("logit", ALL, lambda p: mp.log(p / (1 - p)), lambda d: d.chance())
add("xlogy", ALL, lambda x, y: x * mp.log(y), lambda d: [d.real(), d.mix(d.positive(), d.near(1))])
add(
    "xlog1py",
    ALL,
    lambda x, y: x * mp.log1p(y),
    lambda d: [d.real(), d.mix(d.positive(), -d.chance())],
)
add("entr", ALL, lambda x: -x * mp.log(x), lambda d: d.mix(d.positive(), d.near(1)))
add(
    "rel_entr",
    ALL,
    lambda p, q: p * mp.log(p / q),
    lambda d: [p := d.positive(), d.mix(d.near(p), d.positive())],
)
add(
    "kl_div",
    ALL,
    lambda p, q: p * mp.log(p / q) + (q - p),
    lambda d: [p := d.positive(), d.mix(d.near(p), d.positive())],
)
add(
    "boxcox",
    "size of lmbda < 10",
    lambda x, p: mp.expm1(p * mp.log(x)) / p,
    lambda d: [d.mix(d.positive(), d.near(1)), d.signs() * d.scales(1e-20, 10)],
)
add(
    "boxcox1p",
    "size of lmbda < 10",
    lambda x, p: mp.expm1(p * mp.log1p(x)) / p,
    lambda d: [d.mix(d.positive(), -d.chance()), d.signs() * d.scales(1e-20, 10)],
)
