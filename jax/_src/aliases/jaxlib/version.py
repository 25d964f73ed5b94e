"""The release of JAX that Javelin follows."""

from jax.version import __version__, __version_info__
