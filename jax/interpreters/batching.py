"""Rules for `vmap`."""

from jax._src.compat.rules import primitive_batchers
