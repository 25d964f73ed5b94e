"""Random numbers, as pure functions of a key."""

from jax._src.random.keys import PRNGKey, bits, fold_in, key, key_data, split, wrap_key_data
from jax._src.random.samplers import uniform, normal, exponential, gumbel, bernoulli, categorical, randint, permutation
from jax._src.base.source import publish as _publish


_publish(globals())
