"""The transformations that users call: pytrees, argument checks and messages."""

from jax._src.base.submodules import from_aliases

__getattr__ = from_aliases(__name__)
