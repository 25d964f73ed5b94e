"""Sharing arrays with other libraries."""

from jax._src.arrays.dlpack import from_dlpack, is_supported_dtype
from jax._src.base.source import publish as _publish

_publish(globals())
