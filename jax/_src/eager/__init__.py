"""The eager engine, which runs one operation at a time. Importing this installs the root trace."""

from jax._src.arrays import (
    collection_guard as collection_guard,
    identity as identity,
    methods as methods,
)
from jax._src.eager import root as root
