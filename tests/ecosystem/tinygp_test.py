import pytest
from numpy.testing import assert_allclose
from tinygp import GaussianProcess, kernels

import jax
import jax.numpy as jnp


@pytest.fixture
def times(x64):
    return jnp.sort(jax.random.uniform(jax.random.key(0), (80,), maxval=10))


@pytest.mark.parametrize("kernel", [kernels.Matern32, kernels.quasisep.Matern32])
def test_a_likelihood_and_its_slope(kernel, times):
    def likelihood(scale):
        return GaussianProcess(kernel(scale=scale), times, diag=0.1).log_probability(jnp.sin(times))

    assert_allclose(jax.jit(jax.value_and_grad(likelihood))(1.5), [-6.662687, 7.197882], 1e-6)


def test_conditioning(times):
    process = GaussianProcess(kernels.ExpSquared(1.0), times, diag=0.1)
    assert_allclose(process.condition(jnp.sin(times), jnp.array([5.0])).gp.loc, -0.9534844, 1e-6)
