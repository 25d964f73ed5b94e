"""Rules for differentiation."""

from jax._src.base.source import publish as _publish
from jax._src.compat.differentiation import (
    Zero,
    add_jaxvals,
    add_tangents,
    backward_pass,
    defbilinear,
    defjvp,
    defjvp2,
    deflinear,
    deflinear2,
    get_primitive_transpose,
    instantiate_zeros,
    is_undefined_primal,
    jvp,
    jvp_jaxpr,
    primitive_jvps,
    primitive_transposes,
    zeros_like_aval,
)
from jax._src.compat.primitives import primitive_called as __getattr__
from jax._src.core.primitive import Linear as UndefinedPrimal
from jax._src.transforms.jvp import JVPTrace, JVPTracer

_publish(globals())
