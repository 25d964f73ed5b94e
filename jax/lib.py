"""The version of `jaxlib`."""

from jax.version import __version__
