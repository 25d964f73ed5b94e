"""Interfaces for libraries that add primitives or read jaxprs."""

from jax.extend import core
