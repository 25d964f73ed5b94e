"""A private path of JAX that libraries import. It only re-exports."""

from jax._src.compat.private_names import safe_zip, split_list, unzip2
from jax.api_util import safe_map
