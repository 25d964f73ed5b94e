"""Calls of jax.random, jax.nn, jax.image and jax.ops for compare_with_jax.py, as source text.

Each is made for several values of `dtype`. `x` is an array [4, 6] of it, and `a` one of six
positive numbers.
"""

from __future__ import annotations

from typing import Any

import numpy as np

import jax
import jax.numpy as jnp

_ARGUMENTS_OF_SAMPLERS = {
    "cauchy exponential gumbel laplace logistic maxwell normal rademacher uniform": ["(5, 3)"],
    "chisquare gamma generalized_normal loggamma lognormal pareto rayleigh t wald": ["a, (2, 6)"],
    "beta double_sided_maxwell f weibull_min": ["a, 2.5, (6,)"],
    "ball": ["3", "2, 1.0, (4,)"],
    "binomial": ["20, a / 9", "1000, 0.3, (8,)"],
    "dirichlet": ["a", "a, (2,)"],
    "gumbel": ["(9,), mode='high'"],
    "multinomial": ["30, a / a.sum()"],
    "multivariate_normal": ["a, jnp.diag(a)", "a, jnp.diag(a), (2,)"],
    "orthogonal": ["3", "4, (2,), m=2"],
    "triangular": ["-1.0, a, 9.0"],
    "truncated_normal": ["-1, a", "2.0, 3.0, (7,)"],
    "uniform": ["(6,), minval=-a, maxval=3"],
}
_OTHER_DRAWS = """
    bernoulli(key, a / 9, (5, 6)); bernoulli(key, a / 9, mode='high')
    categorical(key, x); categorical(key, x, 0, (3, 6)); categorical(key, a, -1, (3,), False)
    choice(key, x, (3,), axis=1); choice(key, 6, (4,), False, a); choice(key, a, (9,), p=a)
    choice(key, 6, (4,), p=a); choice(key, 6, (4,)); choice(key, 6, (4,), False)
    geometric(key, a / 9); poisson(key, a); poisson(key, 40 * a)
    permutation(key, x, 1); permutation(key, x, independent=True); permutation(key, 3000)
    randint(key, (9,), -5, 1000); randint(key, (9,), 0, 300, 'uint8'); bits(key, (3,), 'uint16')
    key_data(random.split(random.fold_in(key, 3), (2, 3)))
"""
_ACTIVATIONS = """celu elu gelu glu hard_sigmoid hard_silu hard_tanh identity leaky_relu log_sigmoid
    log_softmax logmeanexp logsumexp mish relu relu6 selu sigmoid silu soft_sign softmax softplus
    sparse_plus sparse_sigmoid squareplus standardize"""
_OTHER_FUNCTIONS = """
    celu(x, 0.5); elu(x, 2); gelu(x, False); leaky_relu(x, 0.2); log1mexp(a); squareplus(x, 1)
    softmax(x, 0, x > -1); log_softmax(x, (0, 1), x > -1); standardize(x, 0, where=x > -1)
    logsumexp(x, 1, a - 2, True, True); logmeanexp(x, 0, x > -1)
    one_hot(np.array([0, 2, -1, 5]), 3, dtype=dtype, axis=0)
    dot_product_attention(*[x.reshape(1, 4, 2, 3)] * 3, is_causal=True, return_residual=True)
    dot_product_attention(*[x.reshape(4, 2, 3)] * 3, scale=0.3, local_window_size=(1, 0))
"""
_INITIALIZERS = """
    constant(2); delta_orthogonal(); glorot_normal(); glorot_uniform(); he_normal(); he_uniform()
    lecun_normal(batch_axis=0); lecun_uniform(); normal(0.5); orthogonal(2, 0); uniform()
    truncated_normal(lower=-1); variance_scaling(2, 'fan_geo_avg', 'normal', (0, 1))
"""
_METHODS = ["linear", "cubic", "lanczos3", "lanczos5"]


def _each(prefix: str, lines: str) -> list[str]:
    return [prefix + call.strip() for call in lines.strip().replace("\n", ";").split(";")]


CALLS = [
    *(
        f"random.{name}(key, {arguments}, dtype=dtype)"
        for names, choices in _ARGUMENTS_OF_SAMPLERS.items()
        for name in names.split()
        for arguments in choices
    ),
    *_each("random.", _OTHER_DRAWS),
    *(f"nn.{name}(x)" for name in _ACTIVATIONS.split()),
    *_each("nn.", _OTHER_FUNCTIONS),
    *(f"{call}(key, (3, 4, 5), dtype)" for call in _each("nn.initializers.", _INITIALIZERS)),
    *(f"image.resize(x, (7, 4), {method!r})" for method in ["nearest", *_METHODS]),
    *(f"image.scale_and_translate(x, (5, 5), (0, 1), a[:2], a[2:4], {m!r})" for m in _METHODS),
    *(f"ops.segment_{x}(x, np.array([2, 0, 2, 7]), 3)" for x in ("max", "min", "prod", "sum")),
]
DTYPES = ["float32", "float64", "bfloat16"]


def results(call: str, dtype: str) -> list[Any]:
    """float64 needs the 64-bit switch."""

    def evaluate(key: Any, x: Any, a: Any) -> Any:
        modules = {name: getattr(jax, name) for name in ("image", "nn", "ops", "random")}
        values = {"key": key, "x": x, "a": a, "dtype": jnp.dtype(dtype)}
        return eval(call, {"np": np, "jnp": jnp, **modules, **values})

    x = jnp.asarray(3 * np.sin(np.arange(24.0).reshape(4, 6)), dtype)
    a = jnp.asarray([0.5, 1, 1.5, 2.5, 4, 8], dtype)
    return jax.tree.leaves(jax.jit(evaluate)(jax.random.key(5), x, a))
