"""Running part of a GPU's program on the host, or on another stream."""

from jax._src.base.source import publish as _publish
from jax._src.parallel.compute_on import compute_on

_publish(globals())
