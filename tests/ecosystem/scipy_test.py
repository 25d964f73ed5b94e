import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import cluster, fft, integrate, signal, special, stats
from scipy.spatial.transform import Rotation

import jax
import jax.numpy as jnp


@pytest.mark.parametrize(
    "function",
    [
        special.logsumexp,
        special.ndtr,
        fft.rfft,
        stats.skew,
        integrate.trapezoid,
        cluster.vq.whiten,
        lambda x: stats.ttest_ind(x[:, 0], x[:, 1]).pvalue,
        lambda x: signal.fftconvolve(x[:, 0], x[:5, 1]),
        lambda x: Rotation.from_rotvec(x).as_matrix(),
    ],
)
def test_the_array_api_gives_what_numpy_gives(function):
    x = np.random.default_rng(0).normal(size=(32, 3)).astype(np.float32)
    got = function(jnp.asarray(x))
    assert isinstance(got, jax.Array)
    assert_allclose(got, function(x), 1e-4, 1e-5)
