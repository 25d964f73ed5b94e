"""A private path of JAX that libraries import. It only re-exports."""

from jax.extend.source_info_util import *
