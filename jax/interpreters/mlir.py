"""Rules for compilation."""

from jax._src.base.source import publish as _publish
from jax._src.compat.rules import lower_fun, register_lowering

_publish(globals())
