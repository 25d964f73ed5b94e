"""Means and variances are right wherever they are in range, whatever their sums do."""

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax.experimental import sparse
from tests.support import random_array

both_engines = pytest.mark.parametrize("run", [lambda f: f, jax.jit], ids=["eager", "compiled"])


def moments(xp, x, axis):
    marked = np.arange(x.size).reshape(x.shape) % 3 > 0
    return {
        "mean": xp.mean(x, axis),
        "masked mean": xp.mean(x, axis, where=marked),
        "nanmean": xp.nanmean(xp.where(marked, x, np.nan), axis),
        "average": xp.average(x, axis, weights=(1.0 + marked).astype(x.dtype) * 8),
        "std": xp.std(x, axis, ddof=1),
        "nanstd": xp.nanstd(xp.where(marked, x, np.nan), axis, keepdims=True),
    }


@both_engines
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
@pytest.mark.parametrize(
    ("shape", "axis"),
    [((7,), None), ((70, 100), 1), ((100, 70), 0), ((40, 2, 70), (0, 2))],
    ids=str,
)
def test_moments_at_both_ends_of_the_range(run, dtype, shape, axis, x64):
    x, info = random_array(shape, dtype, low=-0.5, high=1.9), np.finfo(dtype)
    want, compute = moments(np, x, axis), run(lambda x: moments(jnp, x, axis))
    for exponent in (0, info.maxexp - 1, info.maxexp // 2, info.minexp + 30):
        for name, got in compute(x * 2.0**exponent).items():
            got = np.asarray(got) * 2.0**-exponent
            np.testing.assert_allclose(got, want[name], 300 * info.eps, err_msg=name)


@both_engines
@pytest.mark.parametrize("size", [16, 2**15])
def test_a_variance_in_range_whose_squares_are_not(run, size):
    for outlier in (4e19, 2.0**33):
        x = np.zeros(size, np.float32)
        x[1] = outlier
        for name in ("var", "nanvar", "cov"):
            want = getattr(np, name)(x.astype(float))
            np.testing.assert_allclose(run(getattr(jnp, name))(x), want, 1e-4)


@both_engines
def test_extremes(run):
    top = np.finfo(np.float32).max
    assert run(jnp.mean)(np.full(4, top)) == top
    assert run(jnp.var)(np.full(4, top)) == 0
    assert run(jnp.mean)(jnp.full(4, 3e38, jnp.bfloat16)) == jnp.bfloat16(3e38)
    assert run(jnp.std)(np.float32([3e38, -3e38, -3e38])) == pytest.approx(2.828427e38)
    assert run(jnp.var)(np.float32([3e38, -3e38])) == np.inf
    x = np.float32([[1, 2, 4], [1, 3, 2]])
    np.testing.assert_allclose(
        run(jnp.corrcoef)(x * np.float32([[1e30], [1e-30]])), np.corrcoef(x), 1e-5
    )


@both_engines
@pytest.mark.parametrize("size", [3, 5000])
def test_infinity_and_nan_pass_through(run, size):
    x = np.ones((4, size), np.float32)
    x[:, :2] = [[np.inf, 1], [np.inf, -np.inf], [np.nan, 1], [-np.inf, 3e38]]
    mean, std = run(lambda x: (jnp.mean(x, 1), jnp.std(x, 1)))(x)
    np.testing.assert_array_equal(mean, [np.inf, np.nan, np.nan, -np.inf])
    assert np.isnan(std).all()


@both_engines
def test_gradients_of_huge_numbers(run):
    x = np.float32([1, 2, 6])
    for function in (jnp.mean, jnp.std):
        slope = run(jax.grad(function))
        np.testing.assert_allclose(slope(x * 2.0**100), slope(x), 1e-6)


def test_a_mean_is_linear():
    (cotangent,) = jax.linear_transpose(jnp.mean, np.ones(4, np.float32))(np.float32(2))
    assert cotangent.tolist() == [0.5] * 4


@pytest.mark.parametrize("function", [jnp.mean, jnp.var, jnp.std, jnp.linalg.norm])
def test_moments_of_sparse_rows(function):
    x = jnp.array([[0, 1e18, 0], [2, 0, 3], [0, 0, 0]])
    got = sparse.sparsify(lambda x: function(x, axis=1))(sparse.BCOO.fromdense(x))
    np.testing.assert_allclose(sparse.todense(got), function(x, axis=1), 1e-6)
