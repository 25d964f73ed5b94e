"""`jet` through `shard_map`."""

import numpy as np

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental.jet import jet
from jax.sharding import AxisType
from tests.parallel.support import mesh_of
from tests.support import assert_close


def test_terms_are_cut_like_their_values():
    @jax.shard_map(mesh=mesh_of(AxisType.Auto, x=2), in_specs=jax.P("x"), out_specs=jax.P())
    def total(part):
        return lax.psum(jnp.exp(part).sum(), "x")

    x = jnp.arange(4.0)
    value, terms = jet(total, (x,), ([1.0, 0.0, 0.0],))
    assert_close([value, *terms], [np.exp(x).sum()] * 4)
