"""Rules for `vmap`."""

from jax._src.api.vmappables import register_vmappable, unregister_vmappable
from jax._src.base.source import publish as _publish
from jax._src.compat.batching import (
    axis_primitive_batchers,
    batch_jaxpr_axes,
    batch_subtrace,
    bdim_at_front,
    broadcast,
    defbroadcasting,
    defreducer,
    defvectorized,
    fancy_primitive_batchers,
    primitive_batchers,
    zero_if_mapped,
)

_publish(globals())
