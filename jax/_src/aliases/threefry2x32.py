"""What libraries take from JAX's `jax._src.random.threefry2x32`, in a folder that is ours."""

from jax.extend.random import threefry2x32_p, threefry_2x32, threefry_prng_impl

threefry_random_bits = threefry_prng_impl.random_bits
threefry_seed = threefry_prng_impl.seed
threefry_split = threefry_prng_impl.split
