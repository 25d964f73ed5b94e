"""Interfaces that JAX calls experimental."""

from jax._src.api.callbacks import io_callback
from jax._src.base.source import publish as _publish
from jax._src.base.submodules import on_first_use as _on_first_use
from jax._src.types.dtypes import primal_tangent_dtype

__getattr__ = _on_first_use(__name__)
_publish(globals())
