"""The mark that `jax.debug_key_reuse` leaves in a program."""

from jax._src.transforms.key_reuse import consume_p
from tests.samples import add

add("consume", lambda keys: consume_p.bind(keys, function="bits"), [(2, 3)], ["key"])
