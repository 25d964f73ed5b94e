from numpy.testing import assert_allclose
from penzai import pz
from penzai.models import simple_mlp

import jax
import jax.numpy as jnp


def test_named_axes_pass_through_an_mlp():
    mlp = simple_mlp.MLP.from_config(
        name="mlp", init_base_rng=jax.random.key(0), feature_sizes=[4, 8, 2]
    )
    y = mlp(pz.nx.wrap(jnp.arange(12.0).reshape(3, 4)).tag("batch", "features"))
    assert_allclose(y.untag("batch", "features").sum().unwrap(), -0.4879386, 1e-3)
