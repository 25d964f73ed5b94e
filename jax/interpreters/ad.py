"""Rules for differentiation."""

from jax._src.base.source import publish as _publish
from jax._src.compat.rules import (
    Zero,
    instantiate_zeros,
    is_undefined_primal,
    primitive_jvps,
    primitive_transposes,
)
from jax._src.core.primitive import Linear as UndefinedPrimal
from jax._src.transforms.jvp import JVPTracer

_publish(globals())
