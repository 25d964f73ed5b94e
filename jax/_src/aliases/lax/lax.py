"""A private path of JAX that libraries import. It only re-exports."""

from jax.lax import *
