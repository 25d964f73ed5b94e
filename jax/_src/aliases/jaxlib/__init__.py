"""What `import jaxlib` gives: the few names that libraries take from JAX's native package."""

from jax._src.aliases.jaxlib import _jax, version, xla_client
from jax.version import __version__, __version_info__
