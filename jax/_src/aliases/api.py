"""What libraries take from JAX's `jax._src.api`, whose path a folder of ours has."""

from jax._src.compat.private_names import dtype_of as _dtype
