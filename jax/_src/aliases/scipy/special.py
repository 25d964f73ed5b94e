"""What libraries take from JAX's `jax._src.scipy.special`, whose path a folder of ours has."""

from jax.scipy.special import *
