import numpy as np
import pytest
import scipy.special

import jax
import jax.numpy as jnp
from jax import nn
from tests.support import assert_close, check_derivatives, primitives_of, random_array


def test_masks_and_infinities():
    x, mask = jnp.array([[0.0, 0.0, 9.0]] * 2), jnp.array([[True, True, False], [False] * 3])
    assert nn.softmax(x, where=mask).tolist() == [[0.5, 0.5, 0], [0, 0, 0]]
    assert_close(nn.log_softmax(x, where=mask)[0], np.array([-np.log(2)] * 2 + [-np.inf]))
    assert nn.logsumexp(jnp.array([[-np.inf] * 2, [np.inf, 0]]), 1).tolist() == [-np.inf, np.inf]
    assert_close(nn.logmeanexp(x, 1, mask, keepdims=True), np.array([[0], [np.nan]]))
    assert nn.logsumexp(jnp.zeros(0)) == -np.inf


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("return_sign", [False, True])
@pytest.mark.parametrize("axis", [None, 0, (1,)])
def test_weighted_logsumexp(dtype, return_sign, axis):
    a, b = random_array((3, 4), dtype) + 300, random_array((4,), dtype, 1)
    options = {"axis": axis, "keepdims": axis == 0, "return_sign": return_sign}
    with np.errstate(invalid="ignore"):
        expected = scipy.special.logsumexp(a, b=b, **options)
    assert_close(nn.logsumexp(a, b=b, **options), expected)


def test_terms_without_weight_are_left_out_but_have_a_derivative():
    a, b = np.float32([0.5, 1.5, -1]), np.float32([2, 0, 1])
    assert_close(jax.grad(lambda b: nn.logsumexp(a, b=b))(b), np.exp(a) / (b @ np.exp(a)))
    for value in (np.inf, np.nan, 1e30):
        wild = np.float32([0.5, value, -1])
        assert_close(nn.logsumexp(wild, b=b), nn.logsumexp(a, b=b))
        assert_close(nn.logsumexp(a, b=wild, where=b != 0), nn.logsumexp(a[::2], b=wild[::2]))
        assert np.isfinite(jax.grad(lambda a: nn.logsumexp(a, b=b))(wild)).all()


def test_half_precision_does_not_overflow():
    x = jnp.zeros(70_000, jnp.float16)
    assert_close(nn.logsumexp(x), np.float16(np.log(70_000)))
    assert_close(nn.log_softmax(x)[0], np.float16(-np.log(70_000)))
    assert nn.softmax(x)[0] == np.float16(1 / 70_000)
    assert nn.logmeanexp(x) == 0
    assert nn.standardize(jnp.float16([-1000, 1000])).tolist() == [-1, 1]


@pytest.mark.parametrize("has_rule", [False, True])
def test_softmax_with_and_without_its_rule(has_rule, x64):
    x = random_array((2, 3), "float64")
    with jax._src.options.config.softmax_custom_jvp(has_rule):
        assert ("custom_jvp_call" in primitives_of(nn.softmax, x)) == has_rule
        check_derivatives(lambda x: nn.softmax(x, 0, where=x > -1), [x], order=2)


def test_standardize():
    x = jnp.array([0.0, 1.0, 2.0])
    assert_close(nn.standardize(x + 1e5), nn.standardize(x))
    assert_close(nn.standardize(x, mean=1, variance=3, epsilon=1), (x - 1) / 2)
    assert_close(nn.standardize(x, epsilon=0, where=x < 2), 2 * x - 1)
    assert_close(nn.standardize(x, mean=0.5), (x - 0.5) / np.sqrt(5 / 3 - 0.25))
    assert_close(nn.standardize(x, mean=0.5, algorithm="stable"), (x - 0.5) / np.sqrt(2.75 / 3))
    with pytest.raises(ValueError, match="'fast' or 'stable'"):
        nn.standardize(x, algorithm="slow")


def test_one_hot():
    assert nn.one_hot(jnp.array([1, -1, 2]), 2, axis=0, dtype=int).tolist() == [
        [0, 0, 0],
        [1, 0, 0],
    ]
    assert nn.one_hot(jnp.uint8(1), 300).sum() == 1
    assert nn.one_hot([1], 2).tolist() == [[0, 1]]
    mapped = jax.vmap(lambda: nn.one_hot(2, 3, axis="classes"), axis_name="classes", axis_size=3)
    assert mapped().tolist() == [0, 0, 1]
