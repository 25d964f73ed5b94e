"""`jax.image`."""
