"""Random generators of your own, and the parts of the built-in ones."""

from jax._src.base.source import publish as _publish
from jax._src.compat.unrecorded import PRIMITIVES as _PRIMITIVES
from jax._src.random.implementations import (
    define_prng_impl,
    random_seed,
    rbg_prng_impl,
    seed_with_impl,
    threefry_2x32,
    threefry_prng_impl,
    unsafe_rbg_prng_impl,
)

threefry2x32_p = _PRIMITIVES["threefry2x32"]
_publish(globals())
