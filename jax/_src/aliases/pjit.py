"""A private path of JAX that libraries import. It only re-exports."""

from jax._src.aliases import mesh as mesh_lib
from jax._src.control.call import UNSPECIFIED, UnspecifiedValue, jit_p
from jax.api_util import debug_info
from jax.experimental.pjit import pjit
from jax.lax import with_sharding_constraint
from jax.sharding import auto_axes, explicit_axes
