from flowjax.distributions import Normal
from flowjax.flows import masked_autoregressive_flow
from flowjax.train import fit_to_data
from numpy.testing import assert_allclose

import jax
import jax.numpy as jnp


def test_an_autoregressive_flow_learns_a_shift():
    keys = jax.random.split(jax.random.key(0), 4)
    data = 2 + 0.5 * jax.random.normal(keys[0], (400, 2))
    flow = masked_autoregressive_flow(
        keys[1], base_dist=Normal(jnp.zeros(2)), flow_layers=2, nn_width=8
    )
    flow, _ = fit_to_data(
        keys[2], flow, data, learning_rate=2e-2, max_epochs=40, show_progress=False
    )
    samples = flow.sample(keys[3], (1000,))
    assert_allclose([samples.mean(), samples.std()], [2, 0.5], atol=0.2)
