"""The release of JAX that Javelin follows."""

from jax.version import __version__, __version_info__

# Libraries compare this with the number from which JAX's native code has some feature.
extension_version = 525
