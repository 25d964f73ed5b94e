"""Functions that say themselves how they are partitioned over a mesh."""

from jax._src.base.source import publish as _publish
from jax._src.parallel.custom_partitioning import custom_partitioning
from jax._src.parallel.sharding_rules import BATCHING, ArrayMapping, CompoundFactor, SdyShardingRule

_publish(globals())
