"""Exact values, where mpmath has no function, or one that fails for extreme arguments."""

import decimal

import scipy.special
from mpmath import mp


def with_more_digits(function):
    """For a definition that cancels: adds as many bits as the largest exponent says."""

    def precise(*point):
        with mp.extraprec(max([abs(mp.mag(x)) for x in point if x and mp.isfinite(x)], default=0)):
            return function(*point)

    return precise


def lgamma(x):
    return mp.inf if mp.isnpint(x) else mp.loggamma(x).real


def betaln(a, b):
    return lgamma(a) + lgamma(b) - lgamma(a + b)


def erfcx(x):
    if abs(x) > 1e6 and mp.re(x) > 0:
        return (1 - 1 / (2 * x * x) + 3 / (4 * x**4)) / (x * mp.sqrt(mp.pi))
    return mp.inf if mp.re(x) < -1e6 else mp.exp(x * x) * mp.erfc(x)


def log_ndtr(x):
    if x < 0:
        return mp.log(erfcx(-x / mp.sqrt(2)) / 2) - x * x / 2
    return mp.log1p(-ndtr(-x))


def ndtr(x):
    return mp.ncdf(max(min(x, 100), -100))


def ndtri_exp(y):
    if y > -mp.log(2):
        return -ndtri_exp(mp.log(-mp.expm1(y)))
    x = -mp.sqrt(-2 * y)
    for _ in range(8):
        x -= (log_ndtr(x) - y) * erfcx(-x / mp.sqrt(2)) * mp.sqrt(mp.pi / 2)
    return x


def ndtri(p):
    return mp.sqrt(2) * mp.erfinv(2 * p - 1) if 0.1 < p < 0.9 else ndtri_exp(mp.log(p))


def _sum_of_positive_terms(ratio):
    total = term = mp.one
    n = 0
    while term > total * mp.eps:
        term *= ratio(n)
        total, n = total + term, n + 1
    return total


@with_more_digits
def gamma_tails(a, x):
    if x < a + 5 * mp.sqrt(a) + 20:
        factor = mp.exp(a * mp.log(x) - x - mp.loggamma(a + 1))
        lower = factor * _sum_of_positive_terms(lambda n: x / (a + n + 1))
        return lower, 1 - lower
    fraction = mp.zero
    for n in range(150, 0, -1):  # Legendre's continued fraction.
        fraction = n * (a - n) / (x + 2 * n + 1 - a + fraction)
    upper = mp.exp(a * mp.log(x) - x - mp.loggamma(a)) / (x + 1 - a + fraction)
    return 1 - upper, upper


def gamma_density(a, x):
    return mp.exp((a - 1) * mp.log(x) - x - mp.loggamma(a))


def gamma_tail_slope(a, x):
    """The derivative of the lower tail by `a`."""
    side, step = int(x > a), a * mp.mpf(2) ** -50
    change = gamma_tails(a + step, x)[side] - gamma_tails(a - step, x)[side]
    return (-1) ** side * change / (2 * step)


def gamma_quantile(a, y, side):
    """Newton's method, from SciPy's value."""
    if y > 0.5:
        return gamma_quantile(a, 1 - y, 1 - side)
    x = mp.mpf((scipy.special.gammaincinv, scipy.special.gammainccinv)[side](float(a), float(y)))
    for _ in range(3 if x > 1e-305 else 0):
        x -= (-1) ** side * (gamma_tails(a, x)[side] - y) / gamma_density(a, x)
    return x


@with_more_digits
def beta_tails(a, b, x):
    """By the continued fraction DLMF 8.17.22, on the side where it converges quickly."""
    if x > (a + 1) / (a + b + 2):
        return (mp.one, mp.zero) if x >= 1 else beta_tails(b, a, 1 - x)[::-1]
    fraction = mp.zero
    for m in range(int(60 + 12 * mp.cbrt(min(a, b))), -1, -1):
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1)) / (1 + fraction)
        fraction = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m)) / (1 + odd) if m else odd
    lower = mp.exp(a * mp.log(x) + b * mp.log1p(-x) - betaln(a, b)) / a / (1 + fraction)
    return lower, 1 - lower


def log_tail(tails, side):
    return mp.log(tails[side]) if tails[side] < 0.5 else mp.log1p(-tails[1 - side])


def hurwitz(s, q):
    """mpmath's result is accurate in absolute terms only."""
    with mp.extraprec(int(min(s * mp.log(abs(q) + 2, 2), 1100))):
        return mp.zeta(s, q).real


def owens_t(h, a):
    end = min(abs(a), 14 / abs(h))
    with mp.workdps(22):
        angle = mp.atan(end)
        cuts = [0, 1] if end < 2 else [0, *[mp.atan(end / 4**k) / angle for k in (3, 2, 1)], 1]
        area = mp.quad(lambda t: mp.exp(-((h * mp.tan(angle * t)) ** 2) / 2), cuts)
    return mp.sign(a) * angle * area * mp.exp(-h * h / 2) / (2 * mp.pi)


def expn(n, x):
    if x < 2:
        return mp.expint(n, x)
    fraction = mp.zero
    for k in range(150, 0, -1):
        fraction = -k * (n + k - 1) / (x + n + 2 * k + fraction)
    return mp.exp(-x) / (x + n + fraction)


def poisson_entropy(mu):
    counts = range(int(max(mu - 14 * mp.sqrt(mu), 0)), int(mu + 14 * mp.sqrt(mu) + 30))
    logarithms = [k * mp.log(mu) - mu - mp.loggamma(k + 1) for k in counts]
    return -mp.fsum(x * mp.exp(x) for x in logarithms)


def _solve(function, slope, target, x):
    """Newton's method on a logarithm, from a start that has several digits."""
    for _ in range(40):
        value = function(x)
        change = mp.log(value / target) * value / slope(x)
        x -= max(min(change, 50), -50)
        if abs(change) < 1e-13:
            return x
    raise ArithmeticError("Newton's method does not converge.")


def beta_log_odds(a, b, y, side):
    """Of the quantile. The logarithm of a tail is concave in them, so a rough start converges."""
    if y > 0.5 or side:
        return beta_log_odds(a, b, 1 - y, 1 - side) if y > 0.5 else -beta_log_odds(b, a, y, 0)
    log_beta = betaln(a, b)

    def cdf(t):
        near = 1 / (1 + mp.exp(abs(t)))
        if near < 1e-60:
            tail = mp.exp(-(b if t > 0 else a) * abs(t) - log_beta) / (b if t > 0 else a)
            return 1 - tail if t > 0 else tail
        return beta_tails(b, a, near)[1] if t > 0 else beta_tails(a, b, near)[0]

    def density(t):
        return mp.exp(a * t - (a + b) * mp.log1p(mp.exp(t)) - log_beta)

    x = scipy.special.betaincinv(float(a), float(b), float(y))
    rest = scipy.special.betainccinv(float(b), float(a), float(y))
    if min(x, rest) > 1e-300:
        return _solve(cdf, density, y, mp.log(x) - mp.log(rest))
    is_right = rest <= 1e-300
    start = (mp.log((1 - y) * b) + log_beta) / -b if is_right else (mp.log(y * a) + log_beta) / a
    return _solve(cdf, density, y, start)


def beta_quantile(a, b, y, side):
    return 1 / (1 + mp.exp(-beta_log_odds(a, b, y, side)))


def t_quantile(q, df):
    if q == 0.5:
        return 0
    return (
        mp.sign(q - 0.5)
        * mp.sqrt(df)
        * mp.exp(beta_log_odds(mp.mpf(0.5), df / 2, 2 * min(q, 1 - q), 1) / 2)
    )


def von_mises_quantile(q, kappa):
    """Integrates from the quantile to the nearer of the peak and the trough."""
    tail, norm = min(q, 1 - q), 2 * mp.pi * mp.besseli(0, kappa) * mp.exp(-kappa)

    def density(x):
        return mp.exp(-2 * kappa * mp.sin(x / 2) ** 2) / norm

    def area(x, end):
        with mp.workdps(22):
            height = density(x)
            return (
                height
                * (end - x)
                * mp.quad(
                    lambda u: density(x + u * (end - x)) / height, [0, 1], method="gauss-legendre"
                )
            )

    def beyond(x):
        last = mp.sin(x / 2) ** 2 + 25 / kappa
        return area(x, 2 * mp.asin(mp.sqrt(last)) if last < 1 else mp.pi)

    if tail == 0.5 or tail < 1e-20 * density(mp.pi):
        return mp.sign(q - 0.5) * mp.pi
    if tail > 0.25:
        size = _solve(lambda x: area(0, x), density, 0.5 - tail, (0.5 - tail) * norm)
    else:
        sine = -ndtri(tail) / 2 / mp.sqrt(kappa)
        start = max(2 * mp.asin(min(sine, 1)) * (sine < 1), mp.pi - tail / density(mp.pi), 0)
        odds = _solve(
            lambda t: beyond(mp.pi / (1 + mp.exp(t))),
            lambda t: density(mp.pi / (1 + mp.exp(t))) * mp.pi / (2 + 2 * mp.cosh(t)),
            tail,
            mp.log(mp.pi / start - 1) if start else 0,
        )
        size = mp.pi / (1 + mp.exp(odds))
    return mp.sign(q - 0.5) * size


def elliprc(x, y):
    return mp.elliprf(x, y, y) if y > 0 else mp.sqrt(x / (x - y)) * mp.elliprf(x - y, -y, -y)


def elliprg(*point):
    x, z, y = sorted(point)  # DLMF 19.21.10, in the order in which it does not cancel.
    terms = z * mp.elliprf(x, y, z) + (z - x) * (y - z) * mp.elliprd(x, y, z) / 3
    return (terms + mp.sqrt(x * y / z)) / 2


@with_more_digits
def elliprj(x, y, z, p):
    """A principal value is the real part of the integral beside the cut."""
    return mp.elliprj(x, y, z, p if p > 0 else p * mp.mpc(1, 1e-60), integration=0).real


def hyp1f1(a, b, x, digits=60):
    """The series, with as many digits as it cancels. mpmath's may stop before its terms rise."""
    with decimal.localcontext(prec=digits, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX):
        top, bottom, z = (
            decimal.Decimal(float(y)) + decimal.Decimal(float(y - float(y))) for y in (a, b, x)
        )
        is_mirrored = x < 0 and not mp.isnpint(a)
        if is_mirrored:
            top, z = bottom - top, -z
        total = term = largest = decimal.Decimal(1)
        n, rising = 0, int(abs(b) + abs(x)) + 2
        while top + n != 0 and (n < rising or abs(term) > abs(total).scaleb(-30)):
            term *= (top + n) * z / ((bottom + n) * (n + 1))
            total, largest, n = total + term, max(largest, abs(term)), n + 1
        if largest > abs(total).scaleb(digits - 30) and digits < 5000:
            return hyp1f1(a, b, x, 2 * digits)
    return mp.mpf(str(total)) * (mp.exp(x) if is_mirrored else 1)


def slopes(function, *columns):
    """The gradient at each point, as one row for each operand, by central differences."""

    def slope(point, index):
        step = mp.mpf(10) ** -7 * min(abs(point[index]) or 1, abs(1 - point[index]) or 1) / 10
        ends = [[x + sign * step * (i == index) for i, x in enumerate(point)] for sign in (1, -1)]
        return float((function(*ends[0]) - function(*ends[1])) / (2 * step))

    with mp.workdps(50):
        points = [[mp.mpf(float(x)) for x in point] for point in zip(*columns, strict=True)]
        return [[slope(point, index) for point in points] for index in range(len(columns))]
