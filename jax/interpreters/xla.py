"""Running one primitive, and a table that libraries still write to."""

from jax._src.base.source import publish as _publish
from jax._src.compat.private_names import apply_primitive
from jax._src.core.foreign_types import canonicalize_dtype_handlers
from jax._src.devices.backends import Backend

_publish(globals())
