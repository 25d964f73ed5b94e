"""Where each of Bessel's and Airy's functions is measured."""

import decimal
import functools

import numpy as np
from mpmath import mp

from jax.scipy import special
from tests.special.accuracy import Row
from tests.special.functions import ALL
from tests.special.references import with_more_digits

BESSEL_FUNCTIONS = []


def add(name, domain, reference, points, function=None, **options):
    function = function or getattr(special, name.split()[0])
    options["is_slow"] = name.endswith("(high)")
    BESSEL_FUNCTIONS.append(Row(name, domain, function, reference, points, **options))


def orders(d, high=200):
    return (d.signs() * d.whole(high)).astype(int)


def wave_height(n, x):
    """Where a Bessel function oscillates, its error is measured against its amplitude."""
    return (abs(x) > abs(n)) / mp.sqrt(1 + abs(x))


def real_orders(d):
    halves = d.whole(60) / 2
    return d.signs() * d.mix(halves, d.near(halves), d.between(0, 60), d.scales(1e-3, 200))


def ordinary_points(d):
    return real_orders(d), d.mix(d.positive(60), d.positive(60), d.between(0, 4), d.between(0, 300))


def envelope(v, x):
    """For a negative order, the two kinds mix, and have roots before they begin to oscillate."""
    return wave_height(v, x) or (v < 0) * abs(mp.besselj(-v, x))


def besseli(v, x):
    return mp.besseli(abs(v) if mp.isint(v) else v, x)


def recurred(values, order, steps, x, sign):
    """Goes from the values at `order` and the next one towards `order + steps`, to 60 digits."""
    with decimal.localcontext(prec=60, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX):
        before, value, order, x = (decimal.Decimal(str(y)) for y in [*values, order, x / 2])
        for k in range(1, steps + 1) if steps > 0 else range(-1, steps - 1, -1):
            before, value = value, (order + k) / x * value + sign * before
        return mp.mpf(str(before)), mp.mpf(str(value))


def raised(function, v, x, sign):
    """At `v` and `v + 1`. mpmath's series do not converge at a high order, so it gives low ones."""
    mu = mp.frac(v)
    return recurred([function(mu, x), function(mu + 1, x)], mu, int(v), x, sign)


def by_wronskian(second, wronskian, v, x, sign):
    """The first kind, from the second and Miller's recurrence."""
    steps = int(60 + 15 * mp.sqrt(x))
    above, value = recurred([0, 1], v + steps + 1, -steps, x, sign)
    at_v, at_next = raised(second, v, x, sign)
    return wronskian * value / (above * at_v + sign * value * at_next)


def high_j(v, x):
    return (
        raised(mp.besselj, v, x, -1)[0]
        if x > v
        else by_wronskian(mp.bessely, 2 / mp.pi / x, v, x, -1)
    )


def turning_points(d):
    v = d.scales(200, 1e5)
    return v, d.mix(v + np.cbrt(v) * d.between(-30, 30), v * d.scales(0.7, 2), v * d.scales(1, 1e5))


def balanced_points(d):
    """Where a modified function of a high order is in range."""
    v = d.scales(200, 1e5)
    return v, 0.66274 * v + d.between(-50, 50)


def scaled_points(d):
    v = d.scales(200, 1e4)
    return v, v * v * d.scales(1e-3, 1)


for _order in (0, 1):
    add(
        f"i{_order}",
        ALL,
        lambda x, n=_order: mp.besseli(n, x),
        lambda d: d.mix(d.real(30), d.between(-720, 720)),
    )
    add(
        f"i{_order}e",
        ALL,
        with_more_digits(lambda x, n=_order: mp.besseli(n, x) * mp.exp(-abs(x))),
        lambda d: d.real(30),
    )
add("jn", "size of n < 200", mp.besselj, lambda d: [orders(d), d.real(60)], floor=wave_height)
add("yn", "size of n < 200", mp.bessely, lambda d: [orders(d), d.positive(60)], floor=wave_height)
add("kn", "size of n < 200", mp.besselk, lambda d: [orders(d), d.positive(30)])
for _order in (0, 1):
    _floor = functools.partial(wave_height, 0.5 + _order)
    _j, _y, _k = (functools.partial(f, _order) for f in (mp.besselj, mp.bessely, mp.besselk))
    add(f"j{_order}", ALL, _j, lambda d: d.real(), floor=_floor)
    add(f"y{_order}", ALL, _y, lambda d: d.positive(), floor=_floor)
    add(f"k{_order}", ALL, _k, lambda d: d.positive(4))
    add(
        f"k{_order}e",
        ALL,
        with_more_digits(lambda x, k=_k: k(x) * mp.exp(x)),
        lambda d: d.positive(4),
    )

LOW, HIGH = "size of v < 200", "200 < v < 1e5"
add("jv", LOW, mp.besselj, ordinary_points, floor=envelope)
add("yv", LOW, mp.bessely, ordinary_points, floor=envelope)
add("iv", LOW, besseli, ordinary_points)
add("kv", LOW, mp.besselk, ordinary_points)
add("ive", LOW, with_more_digits(lambda v, x: besseli(v, x) * mp.exp(-x)), ordinary_points)
add("kve", LOW, with_more_digits(lambda v, x: mp.besselk(v, x) * mp.exp(x)), ordinary_points)
add("jv (high)", HIGH, high_j, turning_points, floor=wave_height)
add("yv (high)", HIGH, lambda *x: raised(mp.bessely, *x, -1)[0], turning_points, floor=wave_height)
add("iv (high)", HIGH, lambda v, x: by_wronskian(mp.besselk, 1 / x, v, x, 1), balanced_points)
add(
    "kve (high)",
    "200 < v < 1e4",
    lambda v, x: raised(mp.besselk, v, x, 1)[0] * mp.exp(x),
    scaled_points,
)


def spherical(function, n, x):
    return mp.sqrt(mp.pi / 2 / x) * function(n + 0.5, x)


for _letter, _function in zip(
    "jyik", [mp.besselj, mp.bessely, mp.besseli, mp.besselk], strict=True
):
    add(
        f"spherical_{_letter}n",
        "n < 200, z > 0",
        functools.partial(spherical, _function),
        lambda d: [d.whole(200).astype(int), d.positive(60)],
        floor=(lambda n, x: (x > n + 1) / x) if _letter in "jy" else None,
    )


def airy(index, is_scaled, x):
    if x > 1e30:
        return (
            x ** (index % 2 / 2 - 0.25)
            / mp.sqrt(mp.pi)
            * [0.5, -0.5, 1, 1][index]
            * (1 if is_scaled else 0 if index < 2 else mp.inf)
        )
    with mp.extraprec(160 if abs(x) > 100 else 0):
        value = (mp.airyai, mp.airybi)[index // 2](x, derivative=index % 2)
        return value * mp.exp((-1) ** (index // 2) * is_scaled * mp.sqrt(x**3).real * 2 / 3)


for _index, _name in enumerate(["Ai", "Ai'", "Bi", "Bi'"]):
    add(
        f"airy ({_name})",
        "z > -1e10",
        functools.partial(airy, _index, False),
        lambda d: d.mix(
            np.maximum(d.real(), -d.scales(1, 1e10)), d.between(-3, 3), d.between(-110, 110)
        ),
        lambda x, index=_index: special.airy(x)[index],
        floor=lambda x, index=_index: (x < 0) * (1 + abs(x)) ** (index % 2 / 2 - 0.25) / 2,
    )
    add(
        f"airye ({_name})",
        "z > 0",
        functools.partial(airy, _index, True),
        lambda d: d.positive(12),
        lambda x, index=_index: special.airye(x)[index],
    )
