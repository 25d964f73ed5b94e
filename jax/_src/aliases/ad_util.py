"""A private path of JAX that libraries import. It only re-exports."""

from jax._src.compat.differentiation import Zero
from jax._src.compat.private_names import p2tz
from jax._src.ops.barriers import stop_gradient_p
from jax.extend.core.primitives import add_jaxvals_p, add_jaxvals_p as add_any_p
from jax.interpreters.ad import (
    add_jaxvals,
    zeros_like_aval,
)
