"""A private path of JAX that libraries import. It only re-exports."""

from jax._src.control.cond import cond_p
from jax._src.control.scan import scan_p
from jax._src.control.while_loop import while_p
from jax.lax import associative_scan, cond, fori_loop, map, scan, switch, while_loop
