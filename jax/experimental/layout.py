"""The order of an array's axes in memory, which is always row-major."""

from jax._src.base.source import publish as _publish
from jax._src.compat.runtime import with_layout_constraint
from jax._src.types.shardings import Format, Layout

_publish(globals())
