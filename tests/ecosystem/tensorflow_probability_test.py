import numpy as np
from numpy.testing import assert_allclose
from tensorflow_probability.substrates import jax as tfp

import jax
import jax.numpy as jnp

tfd, tfb = tfp.distributions, tfp.bijectors


def test_distributions():
    joint = tfd.JointDistributionSequential([tfd.Gamma(2.0, 1.0), lambda s: tfd.Normal(0.0, s)])
    assert_allclose(joint.log_prob([1.5, 0.3]), -2.438939, 1e-4)
    assert_allclose(tfd.StudentT(3.0, 0.0, 1.0).cdf(0.7), 0.7328364, 1e-4)
    assert_allclose(jax.grad(lambda a: tfd.Beta(a, 2.0).entropy())(1.5), 0.02813542, 1e-3)


def test_hamiltonian_monte_carlo():
    target = tfd.TransformedDistribution(tfd.Normal(0.0, 0.5), tfb.Shift(1.0))
    kernel = tfp.mcmc.HamiltonianMonteCarlo(target.log_prob, 0.2, 3)
    sample = jax.jit(
        lambda key: tfp.mcmc.sample_chain(50, 0.0, kernel=kernel, trace_fn=None, seed=key)
    )
    assert_allclose(sample(jax.random.PRNGKey(0)).mean(), 0.8871619, 1e-3)


def test_a_variable_is_an_argument():
    variable = tfp.util.TransformedVariable(np.e, tfb.Exp()).pretransformed_input
    assert_allclose(jax.jit(jnp.sin)(variable), np.sin(1), 1e-5)
