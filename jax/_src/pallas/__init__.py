"""Kernels that run once for each point of a grid: `jax.experimental.pallas`."""
