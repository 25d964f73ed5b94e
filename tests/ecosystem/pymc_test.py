import numpy as np
import pymc as pm
from numpy.testing import assert_allclose
from pymc.sampling.jax import get_jaxified_logp, sample_jax_nuts

import jax


def test_a_regression_through_the_jax_back_end(x64):
    generator = np.random.RandomState(0)
    x = generator.randn(40)
    with pm.Model() as model:
        mean, observed = pm.Normal("slope", 0, 5) * x, 2 * x + 0.3 * generator.randn(40)
        pm.Normal("y", mean, pm.HalfNormal("scale", 1), observed=observed)
        value, gradient = jax.value_and_grad(get_jaxified_logp(model))([1.0, 0.1])
        assert_allclose([value, gradient[0]], [-65.35643, 40.24981], 1e-5)
        draws = sample_jax_nuts(
            draws=200,
            tune=200,
            chains=1,
            nuts_sampler="numpyro",
            initvals={"slope": 1.0},
            jitter=False,
            random_seed=0,
            progressbar=False,
            compute_convergence_checks=False,
        )
    assert_allclose(draws.posterior["slope"].mean(), 2.0045, atol=0.03)
