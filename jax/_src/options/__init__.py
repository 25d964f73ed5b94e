"""The options of `jax.config`, and the ways to set them."""
