"""A private path of JAX that libraries import. It only re-exports."""

from jax._src.compat.runtime import thread_resources
from jax.sharding import (
    AbstractMesh,
    AxisType,
    Mesh,
    get_abstract_mesh,
    get_mesh as get_concrete_mesh,
)
