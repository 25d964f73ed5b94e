"""Storing a compiled function, for another process of the same release to run."""

from jax._src.api.serialized_executables import deserialize_and_load, serialize
from jax._src.base.source import publish as _publish

_publish(globals())
