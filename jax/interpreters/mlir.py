"""Rules for compilation."""

from jax._src.compat.rules import lower_fun, register_lowering
from jax._src.base.source import publish as _publish


_publish(globals())
