"""Primitives, traces and jaxprs: how an operation is dispatched, recorded and replayed."""

from jax._src.base.submodules import from_aliases

__getattr__ = from_aliases(__name__)
