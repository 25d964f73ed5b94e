"""How arrays are laid out over devices."""

from jax._src.api.placement import reshard
from jax._src.base.source import publish as _publish
from jax._src.options.config import no_collectives
from jax._src.parallel.meshes import (
    auto_axes,
    explicit_axes,
    get_abstract_mesh,
    get_mesh,
    set_mesh,
    use_abstract_mesh,
)
from jax._src.types.array_type import ManualAxisType
from jax._src.types.meshes import AbstractDevice, AbstractMesh, AxisType, Mesh
from jax._src.types.partition_spec import PartitionSpec, Unconstrained, UnreducedKind
from jax._src.types.shardings import (
    NamedSharding,
    Sharding,
    SingleDeviceSharding,
    is_single_device_sharding,
    make_single_device_sharding,
)

_publish(globals())
