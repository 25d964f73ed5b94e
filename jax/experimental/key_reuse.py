"""Finding random keys that are used twice. It has no functions: see `jax.debug_key_reuse`."""
