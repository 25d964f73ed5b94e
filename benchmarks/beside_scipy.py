"""Times the functions of jax.scipy that JAX lacks, under jit and in float64, beside SciPy's.

    python benchmarks/beside_scipy.py [NAME ...]

Each line is our time divided by SciPy's, each the best of three, and how far the results differ.
"""

import functools
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy
import scipy.signal

import jax
import jax.scipy

MILLION = 10**6
SECTIONS = scipy.signal.butter(8, 0.1, output="sos")
B, A = scipy.signal.butter(4, 0.1)


def normal(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).normal(size=shape)


def rising(count: int) -> np.ndarray:
    return (1 + abs(normal(count))).cumsum()


def contraction(n: int) -> np.ndarray:
    return normal(n, n) / (2 * n**0.5)


def bands(half: int, n: int) -> tuple[np.ndarray, np.ndarray]:
    return normal(2 * half + 1, n) + 4 * half * np.eye(2 * half + 1)[:, [half]], normal(n)


def regulator(n: int) -> tuple[np.ndarray, ...]:
    return 2 * contraction(n), normal(n, n // 4), np.eye(n), np.eye(n // 4)


def samples(knots: int, points: int) -> tuple[np.ndarray, ...]:
    return rising(knots), normal(knots), np.random.default_rng(0).uniform(2, knots, points)


Case = tuple[Callable[..., Any], Callable[[], tuple[np.ndarray, ...]]]

# Each has a function of the package and of arrays, and one that makes those.
CASES: dict[str, Case] = {
    "logm": (lambda s, a: s.linalg.logm(a), lambda: (contraction(300) + np.eye(300),)),
    "fractional_matrix_power": (
        lambda s, a: s.linalg.fractional_matrix_power(a, 0.3),
        lambda: (contraction(300) + np.eye(300),),
    ),
    **{
        f"solve_banded_{half}": (
            lambda s, *xs, half=half: s.linalg.solve_banded((half, half), *xs),
            functools.partial(bands, half, n),
        )
        for half, n in [(1, MILLION), (2, MILLION), (50, 20_000)]
    },
    "solve_continuous_lyapunov": (
        lambda s, *xs: s.linalg.solve_continuous_lyapunov(*xs),
        lambda: (contraction(300) - np.eye(300), np.eye(300)),
    ),
    "solve_discrete_lyapunov": (
        lambda s, *xs: s.linalg.solve_discrete_lyapunov(*xs),
        lambda: (contraction(300), np.eye(300)),
    ),
    "solve_continuous_are": (
        lambda s, *xs: s.linalg.solve_continuous_are(*xs),
        lambda: regulator(120),
    ),
    "solve_discrete_are": (lambda s, *xs: s.linalg.solve_discrete_are(*xs), lambda: regulator(120)),
    "lfilter": (lambda s, *xs: s.signal.lfilter(*xs), lambda: (B, A, normal(MILLION))),
    "lfilter_fir": (
        lambda s, b, x: s.signal.lfilter(b, 1, x),
        lambda: (normal(101), normal(MILLION)),
    ),
    "lfilter_columns": (
        lambda s, *xs: s.signal.lfilter(*xs, axis=0),
        lambda: (B, A, normal(10_000, 100)),
    ),
    "sosfilt": (lambda s, *xs: s.signal.sosfilt(*xs), lambda: (SECTIONS, normal(MILLION))),
    "filtfilt": (lambda s, *xs: s.signal.filtfilt(*xs), lambda: (B, A, normal(MILLION))),
    "sosfiltfilt": (lambda s, *xs: s.signal.sosfiltfilt(*xs), lambda: (SECTIONS, normal(MILLION))),
    "hilbert": (lambda s, x: s.signal.hilbert(x), lambda: (normal(MILLION),)),
    "resample": (lambda s, x: s.signal.resample(x, 750_000), lambda: (normal(MILLION),)),
    **{
        f"{name}_{task}": (
            lambda s, x, y, points, name=name: getattr(s.interpolate, name)(x, y)(points),
            arguments,
        )
        for name in ("CubicSpline", "PchipInterpolator")
        for task, arguments in [
            ("fit", lambda: samples(MILLION, 10)),
            ("call", lambda: samples(1000, MILLION)),
            ("call_sorted", lambda: (*samples(1000, 0)[:2], np.linspace(2, 1000, MILLION))),
        ]
    },
    "simpson": (
        lambda s, *xs: s.integrate.simpson(*xs),
        lambda: (normal(MILLION), rising(MILLION)),
    ),
    "simpson_even": (lambda s, y: s.integrate.simpson(y), lambda: (normal(MILLION),)),
    "cumulative_trapezoid": (
        lambda s, *xs: s.integrate.cumulative_trapezoid(*xs),
        lambda: (normal(MILLION), rising(MILLION)),
    ),
}


def best_time(run: Callable[[], Any]) -> tuple[float, np.ndarray]:
    times = []
    for _ in range(4):  # The first call compiles, or imports.
        start = time.perf_counter()
        result = jax.block_until_ready(run())
        times.append(time.perf_counter() - start)
    return min(times[1:]), np.asarray(result)


def compare(call: Callable[..., Any], arrays: tuple[np.ndarray, ...]) -> str:
    compiled = jax.jit(functools.partial(call, jax.scipy))
    ours, got = best_time(functools.partial(compiled, *jax.device_put(arrays)))
    theirs, want = best_time(functools.partial(call, scipy, *arrays))
    difference = abs(got - want).max() / abs(want).max()
    return f"{ours / theirs:5.2f}  ({ours * 1e3:.1f} ms to {theirs * 1e3:.1f} ms)  {difference:.0e}"


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    warnings.filterwarnings("ignore", "logm result may be inaccurate")
    for name in sys.argv[1:] or CASES:
        call, make_arrays = CASES[name]
        print(f"{name:30} {compare(call, make_arrays())}", flush=True)
