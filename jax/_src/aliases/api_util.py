"""A private path of JAX that libraries import. It only re-exports."""

from jax._src.compat.private_names import infer_argnums_and_argnames
from jax.api_util import *
