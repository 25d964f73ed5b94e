"""Choosing, and seeing, what reverse mode keeps in memory."""

from jax._src.api import checkpoint_policies
from jax._src.api.checkpoint import (
    checkpoint_name,
    checkpoint_name as checkpoint_name_fwd,
    print_saved_residuals,
)
from jax._src.base.source import publish as _publish
from jax._src.ops.barriers import name_p
from jax._src.remat.residuals import Offloadable, Recompute, Saveable

_publish(globals())
