"""Primitives that stand for one function of jax.numpy."""

import jax.numpy as jnp
from tests.samples import FLOATS, INTEGERS, add

add("floor_divide", jnp.floor_divide, [(2, 3), (1, 3)], FLOATS + INTEGERS)
add("remainder", jnp.remainder, [(2, 3), (1, 3)], FLOATS + INTEGERS)
add("reduce_mean", lambda x: jnp.mean(x, (0, 2)), [(2, 3, 2)], ["float32", "complex64"])
add("reduce_mean", lambda x, w: jnp.average(x, 1, w * w + 1), [(2, 3), (2, 3)], ["float32"])
add("reduce_mean_square", lambda x, d: jnp.var(x, 1, ddof=d), [(2, 5), ()], ["float32"])
add("reduce_root_mean_square", lambda x, d: jnp.std(x, 0, ddof=d), [(5, 2), ()], ["float32"])
add("leading_power", jnp.cov, [(2, 5)], ["float32"])
add("reduce_norm", lambda x: jnp.linalg.vector_norm(x, axis=(0, 2)), [(2, 3, 2)], ["float32"])
