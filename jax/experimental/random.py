"""Random numbers from a generator that keeps its own state."""

from jax._src.base.source import publish as _publish
from jax._src.random.stateful import StatefulPRNG, stateful_rng

_publish(globals())
