"""A private path of JAX that libraries import. It only re-exports."""

from jax._src.core.values import ArrayImpl
