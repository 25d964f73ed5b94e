import numpy as np
import pytest
import scipy.special

import jax
import jax.numpy as jnp
from jax import nn
from tests.support import assert_close, check_derivatives, random_array

FORMULAS = {
    "relu": (nn.relu, lambda x: np.maximum(x, 0)),
    "leaky_relu": (nn.leaky_relu, lambda x: np.where(x > 0, x, x / 100)),
    "elu": (nn.elu, lambda x: np.where(x > 0, x, np.expm1(x))),
    "sigmoid": (nn.sigmoid, scipy.special.expit),
    "silu": (nn.silu, lambda x: x * scipy.special.expit(x)),
    "softplus": (nn.softplus, lambda x: np.logaddexp(x, 0)),
    "log_sigmoid": (nn.log_sigmoid, scipy.special.log_expit),
    "gelu": (nn.gelu, lambda x: x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))),
    "exact gelu": (lambda x: nn.gelu(x, approximate=False), lambda x: x * scipy.special.ndtr(x)),
    "softmax": (nn.softmax, lambda x: scipy.special.softmax(x, -1)),
    "log_softmax": (lambda x: nn.log_softmax(x, 0), lambda x: scipy.special.log_softmax(x, 0)),
    "logsumexp": (lambda x: nn.logsumexp(x, 1), lambda x: scipy.special.logsumexp(x, 1)),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_values_and_derivatives(name):
    function, formula = FORMULAS[name]
    x = np.array([[-500, -3, 0.5], [1, 4, 500]])
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        assert_close(function(x), formula(x))
        assert_close(jax.jit(function)(x), formula(x))
        assert function(jnp.ones((1, 2), jnp.bfloat16)).dtype == jnp.bfloat16
        assert np.isfinite(jax.grad(lambda x: function(x).sum())(x)).all()
    assert_close(function(x.astype(int)), formula(np.trunc(x)), same_dtype=False)
    with jax.enable_x64(True):
        check_derivatives(function, [random_array((2, 3), "float64")], order=2)


def test_masks_and_infinities():
    x, mask = jnp.array([[0.0, 0.0, 9.0]] * 2), jnp.array([[True, True, False], [False] * 3])
    assert nn.softmax(x, where=mask).tolist() == [[0.5, 0.5, 0], [0, 0, 0]]
    assert_close(nn.log_softmax(x, where=mask)[0], np.array([-np.log(2)] * 2 + [-np.inf]))
    assert nn.logsumexp(jnp.array([[-np.inf] * 2, [np.inf, 0]]), 1).tolist() == [-np.inf, np.inf]


def test_one_hot():
    assert nn.one_hot(jnp.array([1, -1, 2]), 2, axis=0, dtype=int).tolist() == [
        [0, 0, 0],
        [1, 0, 0],
    ]
    assert nn.one_hot(jnp.uint8(1), 300).sum() == 1
