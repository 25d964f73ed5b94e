"""What libraries take from JAX's `jax._src.numpy`, whose path a folder of ours has."""

import jax.numpy

lax_numpy = einsum = jax.numpy
