"""Fits the approximations of the special functions, and writes `jax/_src/ops/special/fits.py`.

Usage: python tools/fit_special_functions.py [NAME ...]

With names, the other tables stay as they are. Each fit has the lowest degree at which its relative
error is a fraction of a rounding error.
"""

from __future__ import annotations

import ast
import math
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

from mpmath import mp

TARGET = Path(__file__).parents[1] / "jax/_src/ops/special/fits.py"
HEADER = '''"""Coefficients, constant term first, from `tools/fit_special_functions.py`."""

from jax._src.ops.special.language import Fit

# fmt: off
'''
TOLERANCES = {"single": 2.0**-26, "double": 2.0**-55}
NODES = 72

mp.dps = 90


class Problem(NamedTuple):
    description: str
    function: Callable[[Any], Any]
    low: float
    high: float
    rational: bool = True


def of_inverse(function: Callable[[Any], Any], power: int = 1) -> Callable[[Any], Any]:
    return lambda u: function(1 / mp.root(u, power))


def of_square(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda u: function(mp.sqrt(u))


def odd_remainder(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return of_square(lambda x: (function(x) - x) / x**3)


def erfcx(x: Any) -> Any:
    return mp.erfc(x) * mp.exp(x * x)


def stirling_remainder(x: Any) -> Any:
    return mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2


def modified_bessel_far(order: int) -> Callable[[Any], Any]:
    return of_inverse(lambda x: mp.sqrt(x) * mp.exp(-x) * mp.besseli(order, x))


def central_quantile(u: Any) -> Any:
    q = mp.sqrt(3 / 16 - u)
    return mp.sqrt(2) * mp.erfinv(2 * q) / q


def tail_quantile(x: Any) -> Any:
    return mp.findroot(lambda z: mp.log(mp.ncdf(-z)) + x * x, 1.3 * x) / x


def dawson(x: Any) -> Any:
    return mp.sqrt(mp.pi) / 2 * mp.exp(-x * x) * mp.erfi(x)


def wave(x: Any) -> Any:
    return mp.expj(x) * mp.e1(1j * x)


def hankel(order: Any, x: Any) -> Any:
    """`P + iQ` of DLMF 10.17.3: Hankel's function without its leading term."""
    return mp.hyp2f0(0.5 + order, 0.5 - order, 1 / (2j * x))


def macdonald(order: Any, x: Any) -> Any:
    """`K(order, x)` over its leading term for a large `x`."""
    return mp.hyp2f0(0.5 + order, 0.5 - order, -1 / (2 * x))


def hankel_problems(name: str, order: Any, start: float) -> dict[str, Problem]:
    where = f"of DLMF 10.17.3 for the order {mp.nstr(order, 3)}, in x ** -2"
    even = of_inverse(lambda x: hankel(order, x).real, 2)
    odd = of_inverse(lambda x: x * hankel(order, x).imag, 2)
    return {
        f"{name}_P": Problem(f"P {where}", even, 0, start**-2),
        f"{name}_Q": Problem(f"x Q {where}", odd, 0, start**-2),
    }


def bessel_problems(n: int) -> dict[str, Problem]:
    """The parts of the Bessel functions of the order 0 or 1 that are smooth."""

    def second_kind(x: Any) -> Any:
        return (mp.pi / 2 * mp.bessely(n, x) - mp.log(x) * mp.besselj(n, x) + n / x) / x**n

    def modified(x: Any) -> Any:
        return (mp.besselk(n, x) + (-1) ** n * mp.log(x) * mp.besseli(n, x) - n / x) / x**n

    over, far = " / x" * n, of_inverse(lambda x: mp.sqrt(mp.pi / 2) * macdonald(n, x))
    first_kind = of_square(lambda x: mp.besselj(n, x) / x**n)
    return {
        f"J{n}_NEAR": Problem(f"j{n}(x){over}, in x ** 2", first_kind, 0, 9, False),
        f"Y{n}_NEAR": Problem(
            f"The regular part of pi / 2 y{n}(x){over}, in x ** 2",
            of_square(second_kind),
            0,
            9,
            False,
        ),
        **hankel_problems(f"HANKEL{n}", mp.mpf(n), 3),
        f"K{n}_NEAR": Problem(
            f"The regular part of k{n}(x){over}, in x ** 2", of_square(modified), 0, 1, False
        ),
        f"K{n}_FAR": Problem(f"sqrt(x) k{n}e(x), in 1 / x", far, 0, 1),
    }


def airy_problems(name: str, order: Any) -> dict[str, Problem]:
    """Airy's functions are Bessel functions of the order 1/3, and their derivatives of 2/3."""
    where = f"of the order {mp.nstr(order, 3)} over its leading term, in 1 / x"
    rising = of_inverse(lambda x: mp.sqrt(2 * mp.pi * x) * mp.exp(-x) * mp.besseli(order, x))
    return {
        **hankel_problems(name, order, 2.5),
        f"{name}_FALLING": Problem(f"K {where}", of_inverse(lambda x: macdonald(order, x)), 0, 1.5),
        f"{name}_RISING": Problem(f"I {where}", rising, 0, 1 / 21, False),
    }


DIGAMMA_ROOT = mp.findroot(mp.digamma, 1.46)

PROBLEMS = {
    "SINPI": Problem(
        "sin(pi x) / x, in x ** 2", of_square(lambda x: mp.sinpi(x) / x), 0, 0.25, False
    ),
    "LOG1P_REMAINDER": Problem(
        "(x - log1p(x)) / x ** 2", lambda x: (x - mp.log1p(x)) / x**2, -0.5, 1
    ),
    "ASIN_REMAINDER": Problem(
        "(asin(x) - x) / x ** 3, in x ** 2", odd_remainder(mp.asin), 0, 0.25, False
    ),
    "ATAN_REMAINDER": Problem("(atan(x) - x) / x ** 3, in x ** 2", odd_remainder(mp.atan), 0, 1),
    "ATANH_REMAINDER": Problem(
        "(atanh(x) - x) / x ** 3, in x ** 2", odd_remainder(mp.atanh), 0, 0.03, False
    ),
    "LGAMMA": Problem(
        "lgamma(x) / (x - 1) / (x - 2)", lambda x: mp.loggamma(x) / (x - 1) / (x - 2), 0.5, 8
    ),
    "DIGAMMA": Problem(
        "digamma(x) / (x - its root)", lambda x: mp.digamma(x) / (x - DIGAMMA_ROOT), 1, 8
    ),
    "TRIGAMMA": Problem("x trigamma(x), in 1 / x", of_inverse(lambda x: x * mp.psi(1, x)), 0, 1),
    "STIRLING_REMAINDER": Problem(
        "x times the error of Stirling's formula, in x ** -2",
        of_inverse(lambda x: x * stirling_remainder(x), 2),
        0,
        1 / 64,
        False,
    ),
    "DIGAMMA_REMAINDER": Problem(
        "x ** 2 (log(x) - digamma(x)) - x / 2, in x ** -2",
        of_inverse(lambda x: x * x * (mp.log(x) - mp.digamma(x)) - x / 2, 2),
        0,
        1 / 64,
        False,
    ),
    "ERFCX_NEAR": Problem("erfcx(x)", erfcx, 0, 4),
    "ERFCX_FAR": Problem(
        "x erfcx(x), in x ** -2", of_inverse(lambda x: x * erfcx(x), 2), 0, 1 / 16
    ),
    "I0_NEAR": Problem("i0(x), in x ** 2", of_square(lambda x: mp.besseli(0, x)), 0, 196, False),
    "I1_NEAR": Problem(
        "i1(x) / x, in x ** 2", of_square(lambda x: mp.besseli(1, x) / x), 0, 196, False
    ),
    "I0_FAR": Problem("sqrt(x) i0e(x), in 1 / x", modified_bessel_far(0), 0, 1 / 14, False),
    "I1_FAR": Problem("sqrt(x) i1e(x), in 1 / x", modified_bessel_far(1), 0, 1 / 14, False),
    "ERF": Problem("erf(x) / x, in x ** 2", of_square(lambda x: mp.erf(x) / x), 0, 1, False),
    "NDTRI_CENTRE": Problem("ndtri(1/2 + q) / q, in 3/16 - q ** 2", central_quantile, 0, 3 / 16),
    "NDTRI_TAIL": Problem("-ndtri(exp(-x ** 2)) / x", tail_quantile, 1.6, 28),
    "DAWSON_NEAR": Problem("dawsn(x) / x, in x ** 2", of_square(lambda x: dawson(x) / x), 0, 49),
    "DAWSON_FAR": Problem(
        "x dawsn(x), in x ** -2", of_inverse(lambda x: x * dawson(x), 2), 0, 1 / 49, False
    ),
    "SICI_F": Problem(
        "x f(x) of DLMF 6.2.17, in x ** -2", of_inverse(lambda x: -x * wave(x).imag, 2), 0, 1 / 16
    ),
    "SICI_G": Problem(
        "x ** 2 g(x) of DLMF 6.2.18, in x ** -2",
        of_inverse(lambda x: x * x * wave(x).real, 2),
        0,
        1 / 16,
    ),
    **bessel_problems(0),
    **bessel_problems(1),
    **airy_problems("AIRY", mp.mpf(1) / 3),
    **airy_problems("AIRY_PRIME", mp.mpf(2) / 3),
    "COT_REMAINDER": Problem(
        "(1 - pi x cot(pi x)) / x ** 2, in x ** 2",
        of_square(lambda x: (1 - mp.pi * x * mp.cot(mp.pi * x)) / x**2),
        0,
        0.25,
    ),
}


def least_squares(xs: Sequence[Any], ys: Sequence[Any], top: int, bottom: int) -> tuple[Any, ...]:
    """A numerator, a denominator and their error, by Sanathanan and Koerner's iteration."""
    scales = list(ys)
    for _ in range(3 if bottom else 1):
        columns = [[x**k / s for x, s in zip(xs, scales, strict=True)] for k in range(top + 1)]
        columns += [
            [-y * x**k / s for x, y, s in zip(xs, ys, scales, strict=True)]
            for k in range(1, bottom + 1)
        ]
        wanted = [y / s for y, s in zip(ys, scales, strict=True)]
        gram = mp.matrix([[mp.fdot(a, b) for a in columns] for b in columns])
        solution = list(mp.lu_solve(gram, [mp.fdot(a, wanted) for a in columns]))
        numerator, denominator = solution[: top + 1], [1, *solution[top + 1 :]]
        scales = [y * evaluate(denominator, x) for x, y in zip(xs, ys, strict=True)]
    error = max(abs(evaluate(numerator, x) / s - 1) for x, s in zip(xs, scales, strict=True))
    return numerator, denominator, error


def evaluate(coefficients: Sequence[Any], x: Any) -> Any:
    return mp.fsum(c * x**k for k, c in enumerate(coefficients))


def row(numbers: Sequence[Any], indent: int, digits: int = 17) -> str:
    text = ", ".join(repr(float(f"{float(x):.{digits}g}")) for x in numbers)
    margin = " " * indent
    return textwrap.fill(f"[{text}],", 100, initial_indent=margin, subsequent_indent=margin + " ")


def fit(name: str, problem: Problem) -> Iterator[str]:
    middle, half = (problem.high + problem.low) / 2, (problem.high - problem.low) / 2
    xs = [middle + half * mp.cospi(mp.mpf(2 * k + 1) / (2 * NODES)) for k in range(NODES)]
    ys = [problem.function(x) for x in xs]
    yield f"# {problem.description}, from {problem.low:g} to {problem.high:g}."
    yield f"{name} = Fit("
    degree, error = 0, math.inf
    for precision, tolerance in TOLERANCES.items():
        while error > tolerance:
            degree += 1
            numerator, denominator, error = least_squares(xs, ys, degree, degree * problem.rational)
        print(f"{name} {precision}: degree {degree}, error {float(error):.1e}")
        digits = 9 if precision == "single" else 17
        yield from [f"    {precision}=(", row(numerator, 8, digits), row(denominator, 8, digits)]
        yield "    ),"
    yield ")"


def temme() -> Iterator[str]:
    """Taylor coefficients by the recurrence DLMF 8.12.12, as far as `a >= 50` needs them."""
    count = 40
    mu = [Fraction(0), Fraction(1)]  # The series that solves `eta ** 2 / 2 = mu - log1p(mu)`.
    for n in range(2, count + 2):
        cross = sum((n + 1 - i) * mu[i] * mu[n + 1 - i] for i in range(2, n))
        mu.append((mu[n - 1] - cross) / (n + 1))
    inverse = [Fraction(1)]
    for n in range(1, count + 1):
        inverse.append(-sum((mu[i + 1] * inverse[n - i] for i in range(1, n + 1)), Fraction(0)))
    first = terms = inverse[1:]
    yield "# The coefficient of a ** -k eta ** n in Temme's expansion of igamma."
    yield "TEMME = ["
    for k in range(count // 4):
        needed = [n for n, d in enumerate(terms) if abs(d) * 0.48**n / 50**k > 2e-17]
        if needed:
            yield row(terms[: needed[-1] + 1], 4)
        terms = [(n + 2) * d - terms[1] * first[n] for n, d in enumerate(terms[2:])]
    yield "]"


def debye() -> Iterator[str]:
    """Debye's polynomials, by the recurrence DLMF 10.41.9."""
    terms = [Fraction(1)]
    yield "# The coefficient of p ** (k + 2 n) in Debye's polynomial of the index k."
    yield "DEBYE = ["
    for k in range(13):
        yield row(terms, 4)
        following = [Fraction(0)] * (k + 2)
        for n, term in enumerate(terms):
            power = k + 2 * n
            following[n] += term * (Fraction(power, 2) + Fraction(1, 8 * (power + 1)))
            following[n + 1] -= term * (Fraction(power, 2) + Fraction(5, 8 * (power + 3)))
        terms = following
    yield "]"


def euler_maclaurin() -> Iterator[str]:
    yield "# The Bernoulli number B(2k) over (2k)!, from k = 1."
    yield "EULER_MACLAURIN = ("
    yield row([mp.bernoulli(2 * k) / mp.factorial(2 * k) for k in range(1, 11)], 4)[:-1]
    yield ")"


def existing_tables() -> dict[str, list[str]]:
    """The lines of each table, with the comment above it."""
    text = TARGET.read_text() if TARGET.exists() else ""
    return {
        ast.unparse(node.targets[0]): text.splitlines()[node.lineno - 2 : node.end_lineno]
        for node in ast.parse(text).body
        if isinstance(node, ast.Assign)
    }


def main(names: Sequence[str]) -> None:
    tables = {name: fit(name, problem) for name, problem in PROBLEMS.items()}
    tables |= {"TEMME": temme(), "DEBYE": debye(), "EULER_MACLAURIN": euler_maclaurin()}
    if unknown := set(names) - set(tables):
        sys.exit(f"No table is called {', '.join(sorted(unknown))}. There are {', '.join(tables)}.")
    kept = {name: lines for name, lines in existing_tables().items() if names and name not in names}
    blocks = ["\n".join(kept.get(name, lines)) for name, lines in tables.items()]
    TARGET.write_text(HEADER + "\n\n".join(blocks) + "\n")


if __name__ == "__main__":
    main(sys.argv[1:])
