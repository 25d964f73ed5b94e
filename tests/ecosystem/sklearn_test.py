import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn import metrics

import jax.numpy as jnp


@pytest.mark.parametrize(
    "function",
    [
        lambda x: metrics.mean_squared_error(x[:, 0], x[:, 1]),
        lambda x: metrics.accuracy_score(x[:, 0] > 0, x[:, 1] > 0),
        metrics.pairwise.linear_kernel,
    ],
)
def test_the_array_api_gives_what_numpy_gives(function):
    x = np.random.default_rng(0).normal(size=(40, 4)).astype(np.float32)
    with sklearn.config_context(array_api_dispatch=True):
        got = function(jnp.asarray(x))
    assert_allclose(got, function(x), 1e-4, 1e-5)
