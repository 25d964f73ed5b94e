"""The classes that libraries name in annotations, in `isinstance` and in `except`."""

from jax import Array, Device
from jax._src.core.values import ArrayImpl
from jax._src.devices.backends import Backend as Client, Memory
from jax.errors import JaxRuntimeError as XlaRuntimeError
from jax.sharding import NamedSharding, Sharding, SingleDeviceSharding
