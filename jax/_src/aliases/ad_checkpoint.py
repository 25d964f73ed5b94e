"""A private path of JAX that libraries import. It only re-exports."""

from jax import checkpoint, remat
from jax._src.remat.primitive import remat_p
from jax.ad_checkpoint import *
