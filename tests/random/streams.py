"""Draws that must equal JAX's. Run under JAX, this script prints streams.json."""

import contextlib
import json
from functools import partial

import numpy as np

import jax
from jax import lax, random
from jax.nn import initializers

COUNT = 501
LOGITS = np.arange(12.0).reshape(3, 4) % 5 / 3
WEIGHTS = np.array([0.1, 0.0, 0.5, 0.15, 0.25])
COVARIANCE = np.array([[2.0, 0.6], [0.6, 1.0]])
STATE = np.uint32([11, 12, 2**32 - 2, 1])
GENERATORS = ["threefry2x32", "threefry4x32", "philox2x32", "philox4x32", "rbg", "unsafe_rbg"]


def sampler(name, *parameters, **options):
    return lambda key, n: getattr(random, name)(key, *parameters, shape=(n,), **options)


def initializer(name, shape, *arguments, dtype=None, **options):
    return lambda key, _: getattr(initializers, name)(*arguments, **options)(key, shape, dtype)


def derived_from(generator):
    def draw(_, n):
        key = random.key(42, impl=generator)
        keys = random.split(key, (2, 1))
        return [
            random.key_data(keys),
            random.key_data(random.fold_in(key, 7)),
            *[random.bits(key, (n,), dtype) for dtype in ("uint8", "uint16", None)],
            random.bits(key, (1,), num_streams=2),
            random.bits(key, (1,), num_streams=4),
            jax.vmap(random.bits)(keys[:, 0]),
        ]

    return draw


def slope(name, value, **options):
    return lambda key, n: jax.jacfwd(lambda a: sampler(name, a, **options)(key, n))(value)


# Each takes a key and a number of samples. Words in a name switch options: see `options_of`.
DRAWS = {
    **{
        f"{generator}{options}": derived_from(generator)
        for generator in GENERATORS
        for options in ("", " x64")
    },
    "threefry2x32 unpartitionable": derived_from("threefry2x32"),
    "threefry2x32 unpartitionable x64": derived_from("threefry2x32"),
    "rbg unpartitionable": derived_from("rbg"),
    **{
        f"rng_bit_generator {algorithm} {dtype} x64": lambda *_, a=algorithm, d=dtype: [
            lax.rng_bit_generator(state, shape, d, lax.RandomAlgorithm(a))
            for state, shape in [(STATE, ()), (STATE, (3, 2)), (STATE.view("uint64"), (1, 3))]
        ]
        for algorithm in (1, 2)
        for dtype in ("uint16", "uint64")
    },
    **{
        f"{name}{options}": sampler(name)
        for name in ["uniform", "normal", "exponential", "gumbel", "bernoulli", "rademacher"]
        for options in ("", " x64")
    },
    **{name: sampler(name) for name in ["cauchy", "laplace", "logistic", "maxwell"]},
    **{
        f"{name} {mode}{options}": sampler(name, mode=mode)
        for name in ("normal", "gumbel")
        for mode in ("high", "highest")
        for options in ("", " x64")
    },
    "uniform with bounds": sampler("uniform", minval=-1, maxval=3),
    "normal of complex64": sampler("normal", dtype="complex64"),
    "normal unpartitionable": sampler("normal"),
    "truncated_normal": sampler("truncated_normal", -2, 1.5),
    "truncated_normal of arrays": sampler("truncated_normal", np.array([-0.5]), np.array([2.0])),
    "truncated_normal without an end": sampler("truncated_normal", -np.inf, 0.5),
    "truncated_normal high": sampler("truncated_normal", 3, 9, mode="high"),
    "truncated_normal high x64": sampler("truncated_normal", -2, 1, mode="high"),
    "lognormal": sampler("lognormal", 0.5),
    "double_sided_maxwell": sampler("double_sided_maxwell", np.array([0.0, 9.0]), 2.0),
    "wald": sampler("wald", 0.7),
    "pareto": sampler("pareto", 3.0),
    "rayleigh": sampler("rayleigh", 2.0),
    "weibull_min": sampler("weibull_min", 2.0, 1.5),
    "triangular": sampler("triangular", -1.0, 0.0, 3.0),
    "gamma": sampler("gamma", 2.5),
    "gamma x64": sampler("gamma", 0.3),
    "gamma approximate": sampler("gamma", 0.7, method="approximate"),
    "gamma approximate x64": sampler("gamma", 0.7, method="approximate"),
    "loggamma": sampler("loggamma", 0.01),
    "slope of gamma": slope("gamma", 1.5),
    "slope of loggamma": slope("loggamma", 0.4),
    "beta": sampler("beta", 0.5, 3.0),
    "beta approximate": sampler("beta", 0.5, 3.0, method="approximate"),
    "chisquare": sampler("chisquare", 3.0),
    "f": sampler("f", 3.0, 7.0),
    "t": sampler("t", 4.0),
    "dirichlet": sampler("dirichlet", np.array([0.5, 2.0])),
    "generalized_normal": sampler("generalized_normal", 3.0),
    "ball": sampler("ball", 2, 3),
    **{
        f"multivariate_normal {method}": sampler(
            "multivariate_normal", np.array([1.0, -1.0]), COVARIANCE, method=method
        )
        for method in ("cholesky", "eigh", "svd")
    },
    "orthogonal": sampler("orthogonal", 2),
    "orthogonal wide": lambda key, _: random.orthogonal(key, 2, (), "complex64", 3),
    "poisson": sampler("poisson", 3.0),
    "poisson large": sampler("poisson", 250.0),
    "poisson mixed": lambda key, n: random.poisson(key, np.array([0.5, 30.0]), (n, 2)),
    "poisson approximate": lambda key, n: random.poisson(
        key, np.array([0.5, 9.0, 11.0, 300.0]), (n, 4), method="approximate"
    ),
    "poisson approximate x64": sampler("poisson", 3.0, method="approximate"),
    "binomial": sampler("binomial", 20, 0.8),
    "binomial large": sampler("binomial", 500, 0.3),
    "binomial mixed": lambda key, n: random.binomial(key, np.array([5, 90]), 0.6, (n, 2)),
    "multinomial": lambda key, n: random.multinomial(key, 60, np.tile(WEIGHTS, (n, 1))),
    "geometric": sampler("geometric", 0.1),
    "bernoulli high": sampler("bernoulli", 0.6, mode="high"),
    "randint": sampler("randint", minval=-5, maxval=70_000),
    "randint x64": sampler("randint", minval=0, maxval=2**40),
    "randint of uint8": sampler("randint", minval=0, maxval=256, dtype="uint8"),
    "categorical": lambda key, n: random.categorical(key, LOGITS, 0, (n, 4)),
    "categorical high": lambda key, n: random.categorical(key, LOGITS, -1, (n, 3), mode="high"),
    "categorical without replacement": lambda key, _: random.categorical(
        key, LOGITS, 0, (2, 4), replace=False
    ),
    "choice": sampler("choice", 1000),
    "choice weighted": sampler("choice", 5, p=WEIGHTS),
    "choice without replacement": lambda key, _: random.choice(key, LOGITS, (2,), False, axis=1),
    "choice weighted without replacement": lambda key, _: random.choice(
        key, 5, (2, 2), False, WEIGHTS
    ),
    "permutation": lambda key, n: random.permutation(key, 2000)[:n],
    "permutation of lines": lambda key, _: random.permutation(key, LOGITS, 1, True),
    **{
        f"{who}_{law}": initializer(f"{who}_{law}", (2, 1, 3))
        for who in ("glorot", "he", "lecun")
        for law in ("normal", "uniform")
    },
    **{
        f"initializer {name}": initializer(name, (2, 1, 3))
        for name in ("normal", "uniform", "truncated_normal", "delta_orthogonal")
    },
    "initializer orthogonal": initializer("orthogonal", (2, 3, 1), 2.0, column_axis=0),
    **{
        f"variance_scaling {law} of {dtype}": initializer(
            "variance_scaling", (2, 1, 3), 3.0, mode, law, 1, (2,), 0, dtype=dtype
        )
        for law, mode in [
            ("uniform", "fan_out"),
            ("normal", "fan_avg"),
            ("truncated_normal", "fan_geo_avg"),
        ]
        for dtype in ("float32", "complex64")
    },
}


@contextlib.contextmanager
def options_of(name):
    with jax.enable_x64("x64" in name), jax.threefry_partitionable("unpartitionable" not in name):
        yield


def record(results):
    """The dtype, shape and outer elements of each array. A complex number is two elements."""

    def describe(x):
        flat = np.asarray(x).ravel()
        flat = flat if flat.size <= 8 else flat[[0, 1, 2, -2, -1]]
        if flat.dtype.kind not in "biu":
            flat = flat.astype(complex).view(float) if flat.dtype.kind == "c" else flat
            digits = 14 if x.dtype == np.float64 else 7
            flat = np.array([float(f"{float(value):.{digits}g}") for value in flat])
        return [str(x.dtype), list(x.shape), flat.tolist()]

    return [describe(x) for x in jax.tree.leaves(results)]


if __name__ == "__main__":
    lines = []
    for name, draw in DRAWS.items():
        with options_of(name):
            results = jax.jit(partial(draw, random.key(42), COUNT))()
        lines.append(f"{json.dumps(name)}: {json.dumps(record(results))}")
    print("{\n" + ",\n".join(lines) + "\n}")
