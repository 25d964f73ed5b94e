"""Values and slopes at infinity, and beside a score that dominates all others."""

from functools import partial

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import nn

inf, nan = np.inf, np.nan
SELU_SCALE, SELU_ALPHA = 1.0507009873554805, 1.6732632423543772

# Far to the left and far to the right, each function is a line: (intercept, slope).
ZERO, ONE, MINUS_ONE, DIAGONAL = (0, 0), (1, 0), (-1, 0), (0, 1)
RECTIFIERS = ["relu", "silu", "hard_silu", "gelu", "mish", "softplus", "squareplus", "sparse_plus"]
ASYMPTOTES = {
    **{name: (getattr(nn, name), ZERO, DIAGONAL) for name in RECTIFIERS},
    **{
        name: (getattr(nn, name), ZERO, ONE)
        for name in ["sigmoid", "hard_sigmoid", "sparse_sigmoid"]
    },
    **{name: (getattr(nn, name), MINUS_ONE, ONE) for name in ["tanh", "hard_tanh", "soft_sign"]},
    "exact gelu": (partial(nn.gelu, approximate=False), ZERO, DIAGONAL),
    "relu6": (nn.relu6, ZERO, (6, 0)),
    "leaky_relu": (partial(nn.leaky_relu, negative_slope=0.25), (0, 0.25), DIAGONAL),
    "flat leaky_relu": (partial(nn.leaky_relu, negative_slope=0.0), ZERO, DIAGONAL),
    "elu": (nn.elu, MINUS_ONE, DIAGONAL),
    "celu": (partial(nn.celu, alpha=0.5), (-0.5, 0), DIAGONAL),
    "selu": (nn.selu, (-SELU_SCALE * SELU_ALPHA, 0), (0, SELU_SCALE)),
    "log_sigmoid": (nn.log_sigmoid, DIAGONAL, ZERO),
    "log1mexp": (lambda x: nn.log1mexp(abs(x)), ZERO, ZERO),
    "glu": (lambda x: nn.glu(jnp.concatenate([jnp.ones_like(x), x])), ZERO, ONE),
}


def value_and_slopes(function, x):
    value, forward = jax.jvp(function, [x], [jnp.ones_like(x)])
    return value, forward, jax.vjp(function, x)[1](jnp.ones_like(value))[0]


@pytest.mark.parametrize("name", ASYMPTOTES)
@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16", "float16"])
def test_activations_follow_their_asymptotes(name, dtype, x64):
    function, left, right = ASYMPTOTES[name]
    largest, eps = float(jnp.finfo(dtype).max), float(jnp.finfo(dtype).eps)
    sizes = np.array([inf, largest * 0.9, largest**0.75])
    x = jnp.array([*-sizes, *sizes, nan], dtype)
    intercepts, slopes = np.repeat([left, right], 3, 0).T
    values = intercepts + slopes * np.where(slopes == 0, 0, np.asarray(x[:-1], float))
    for run in (value_and_slopes, jax.jit(value_and_slopes, static_argnums=0)):
        value, *derivatives = (np.asarray(y, float) for y in run(function, x))
        np.testing.assert_allclose(value, [*values, nan], rtol=2 * eps, atol=eps)
        for derivative in derivatives:
            np.testing.assert_allclose(derivative[:-1], slopes, rtol=2 * eps, atol=eps)


@pytest.mark.parametrize(
    ("function", "expected"), [(nn.elu, [-1, 0]), (nn.celu, [-1, 0]), (nn.leaky_relu, [-inf, 0])]
)
def test_slopes_by_a_parameter_at_infinity(function, expected):
    assert [jax.grad(function, 1)(x, 0.5) for x in (-inf, inf)] == expected


def test_an_array_of_leaky_slopes_broadcasts():
    slopes = jnp.array([[0], [0.5]])
    assert nn.leaky_relu(jnp.array([-inf, -2, 3]), slopes).tolist() == [[0, 0, 3], [-inf, -1, 3]]


@pytest.fixture(params=["eager", "jit"])
def run(request):
    return lambda function, x: (jax.jit(function) if request.param == "jit" else function)(x)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_an_infinite_score_takes_everything(run, dtype):
    x = jnp.array([3, inf, -inf], dtype)
    assert run(nn.softmax, x).tolist() == [0, 1, 0]
    assert run(nn.log_softmax, x).tolist() == [-inf, 0, -inf]
    assert not run(jax.jacrev(nn.softmax), x).any()
    assert run(jax.jacrev(nn.log_softmax), x).tolist() == [[1, -1, 0], [0, 0, 0], [0, -1, 1]]
    for total in (nn.logsumexp, nn.logmeanexp, partial(nn.logsumexp, b=2)):
        value, gradient = run(jax.value_and_grad(total), x)
        assert value == inf and gradient.tolist() == [0, 1, 0]


def test_scores_without_a_limit(run):
    x = jnp.array([[inf, nan], [0, nan], [-inf, -inf]])
    assert np.isnan([run(nn.softmax, x), run(nn.log_softmax, x)]).all()
    np.testing.assert_equal(run(partial(nn.logsumexp, axis=1), x).tolist(), [nan, nan, -inf])


@pytest.mark.parametrize("size", [3, 1000])
@pytest.mark.parametrize("gap", [0, 9, 17, 30, 70])
def test_a_dominant_score_keeps_the_digits_of_the_others(run, size, gap):
    rng = np.random.default_rng(size)
    x, cotangent = np.float32([0, *-gap - 4 * rng.random(size - 1)]), rng.random(size, "f")
    cotangent[0] = 2
    others = np.exp(x[1:].astype(float))
    shares, rest = others / (1 + others.sum()), others.sum() / (1 + others.sum())

    def results(x):
        return [
            nn.log_softmax(x)[0],
            -nn.logsumexp(x),
            jax.grad(lambda x: nn.log_softmax(x)[0])(x)[0],
            jax.jvp(nn.log_softmax, [x], [np.eye(size, dtype="f")[0]])[1][0],
            jax.vjp(nn.softmax, x)[1](cotangent)[0][0],
        ]

    slope = (1 - rest) * shares @ (2 - cotangent[1:])
    expected = [np.log1p(-rest), np.log1p(-rest), rest, rest, slope]
    np.testing.assert_allclose(run(results, x), expected, rtol=2e-5)
