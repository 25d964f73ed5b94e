"""A private path of JAX that libraries import. It only re-exports."""

from jax._src.types.shardings import as_sharding as canonicalize_sharding
from jax.sharding import NamedSharding, SingleDeviceSharding
