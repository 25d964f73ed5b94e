"""One program in several processes."""

from jax._src.base.source import publish as _publish
from jax._src.processes.distributed import initialize, is_initialized, shutdown

_publish(globals())
