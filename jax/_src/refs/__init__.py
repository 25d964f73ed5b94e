"""Mutable arrays: `jax.ref`."""
