"""Generators of random numbers."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jax._src.ops import threefry
from tests.samples import add

for primitive in (threefry.threefry_bits_p, threefry.threefry_normal_p):
    add(primitive.name, partial(primitive.bind, length=5), [(3, 2)], ["uint32"])

# The state is fixed, since a mapped one does not give what a loop would.
add(
    "rng_bit_generator",
    lambda x: x + lax.rng_bit_generator(jnp.arange(4, dtype="uint32"), (3,))[1],
    [(3,)],
    ["uint32"],
)
# There is only one integer in this range.
add("rng_uniform", lambda x: x + lax.rng_uniform(7, 8, (3,)), [(3,)], ["int32"])

# The derivative holds at a fixed quantile, not at a fixed key: see random/distributions_test.py.
add(
    "random_gamma",
    lambda a: jax.random.random_gamma_p.bind(jax.random.key(0), a, log_space=False),
    [()],
    ["float32"],
    low=0.5,
    differentiable=False,
)
