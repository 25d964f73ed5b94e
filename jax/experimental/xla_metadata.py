"""Attributes on operations, for a compiler's own passes to read."""

from jax._src.api.xla_metadata import set_xla_metadata, xla_metadata_call
from jax._src.base.source import publish as _publish

_publish(globals())
