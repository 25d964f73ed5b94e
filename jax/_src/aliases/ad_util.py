"""A private path of JAX that libraries import. It only re-exports."""

from jax._src.compat.differentiation import Zero
from jax._src.compat.private_names import p2tz
from jax._src.compat.unrecorded import PRIMITIVES as _PRIMITIVES
from jax._src.ops.barriers import stop_gradient_p
from jax.interpreters.ad import (
    add_jaxvals,
    zeros_like_aval,
)

add_any_p = add_jaxvals_p = _PRIMITIVES["add_any"]
