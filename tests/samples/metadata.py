"""The mark of `set_xla_metadata` on a value."""

from jax.experimental.xla_metadata import set_xla_metadata
from tests.samples import MOVABLE, add

add("xla_metadata_value", lambda x: set_xla_metadata(x, note="here"), [(2, 3)], MOVABLE)
