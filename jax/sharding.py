"""How arrays are laid out over devices."""

from jax._src.execute.backends import Sharding, SingleDeviceSharding
