"""`chunk_size` on a mesh."""

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import P
from tests.support import assert_close, random_array


@pytest.mark.parametrize("spec", [P("i"), P(None, "i")])
def test_results_keep_their_explicit_sharding(spec):
    values, chunked = random_array((8, 4)), jax.vmap(jnp.sin, chunk_size=3)
    with jax.set_mesh(jax.make_mesh((2,), ("i",), axis_types=(jax.sharding.AxisType.Explicit,))):
        x = jax.device_put(values, spec)
        for function in (chunked, jax.shard_map(chunked, in_specs=spec, out_specs=spec)):
            got = jax.jit(function)(x)
            assert jax.typeof(got) == jax.typeof(x)
            assert_close(got, np.sin(values))
