"""The logarithm to base 10."""

import jax.numpy as jnp
from tests.samples import INEXACT, add

add("log10", jnp.log10, [(2, 3)], INEXACT, low=0.2, high=20.0)
