"""A private path of JAX that libraries import. It only re-exports."""

from jax.interpreters.batching import *
from jax.numpy import moveaxis
