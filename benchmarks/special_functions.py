"""Times special functions and quantiles under `jit` beside SciPy's, on large arrays.

Usage: python benchmarks/special_functions.py [--size N] [--dtype float32] [PATTERN]
"""

from __future__ import annotations

import argparse
import functools
import operator
import re

import numpy as np
import scipy.special
import scipy.stats
from timing import time_calls

import jax
import jax.scipy

CHANCE, SHAPE, ORDER, POSITIVE = (0.0, 1.0), (0.5, 20.0), (0.0, 10.0), (0.0, 50.0)

# The names of functions, and the interval over which each of their operands is uniform.
GROUPS: dict[str, list[tuple[float, float]]] = {
    "jv yv iv kv ive kve": [ORDER, POSITIVE],
    "j0 j1 y0 y1 k0 k1 k0e k1e": [POSITIVE],
    "spherical_jn spherical_yn spherical_in spherical_kn": [(0, 10), POSITIVE],
    "airy airye cosm1": [(-10.0, 10.0)],
    "ellipk ellipkm1 ellipe": [CHANCE],
    "ellipkinc ellipeinc": [(-5.0, 5.0), CHANCE],
    "elliprc": [POSITIVE] * 2,
    "elliprf elliprd elliprg": [POSITIVE] * 3,
    "elliprj": [POSITIVE] * 4,
    "lambertw": [(-5.0, 50.0)],
    "gammaincinv gammainccinv": [SHAPE, CHANCE],
    "betaincinv betainccinv": [SHAPE, SHAPE, CHANCE],
    "hyp1f1": [(-10.0, 10.0), SHAPE, (-20.0, 20.0)],
    "norm cauchy expon gumbel_l gumbel_r laplace logistic uniform": [CHANCE],
    "chi2 gamma gennorm pareto t vonmises": [CHANCE, SHAPE],
    "wrapcauchy": [CHANCE, CHANCE],
    "beta": [CHANCE, SHAPE, SHAPE],
    "truncnorm": [CHANCE, (-3.0, 1.0), (1.0, 4.0)],
}

# SciPy inverts these one element at a time in Python, so it gets only this many.
SCIPYS_SIZES = {"stats.vonmises.ppf": 100}


def operands(intervals: list[tuple[float, float]], size: int, dtype: str) -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    return [
        rng.uniform(low, high, size).astype("int32" if isinstance(low, int) else dtype)
        for low, high in intervals
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="selects functions by name")
    parser.add_argument("--size", type=int, default=1_000_000)
    parser.add_argument("--dtype", default="float64", choices=["float32", "float64"])
    options = parser.parse_args()
    jax.config.update("jax_enable_x64", True)
    print(f"{'nanoseconds per element':26} {'Javelin':>9} {'SciPy':>9} {'ratio':>7}")
    for names, intervals in GROUPS.items():
        for name in names.split():
            path = f"stats.{name}.ppf" if hasattr(jax.scipy.stats, name) else f"special.{name}"
            if not re.search(options.pattern, path):
                continue
            find, arrays = (
                operator.attrgetter(path),
                operands(intervals, options.size, options.dtype),
            )
            compiled = functools.partial(jax.jit(find(jax.scipy)), *map(jax.device_put, arrays))
            ours = min(time_calls(compiled, 1)[0] for _ in range(4)) / options.size
            # Its time per element does not depend on the size, but for the better.
            count = min(options.size, SCIPYS_SIZES.get(path, 50_000))
            reference = functools.partial(find(scipy), *[x[:count] for x in arrays])
            theirs = min(time_calls(reference, 1)[0] for _ in range(2)) / count
            print(
                f"{path:26} {ours * 1e9:9.1f} {theirs * 1e9:9.1f} {ours / theirs:7.2f}", flush=True
            )


if __name__ == "__main__":
    main()
