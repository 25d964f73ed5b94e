"""Settings of the disk cache of compiled programs."""

from jax._src.base.source import publish as _publish
from jax._src.host.disk_cache import reset_cache, set_cache_dir

_publish(globals())
