"""Random numbers, as pure functions of a key."""

from jax._src.base.source import publish as _publish
from jax._src.random.keys import PRNGKey, bits, fold_in, key, key_data, split, wrap_key_data
from jax._src.random.samplers import (
    bernoulli,
    categorical,
    exponential,
    gumbel,
    normal,
    permutation,
    randint,
    uniform,
)

_publish(globals())
