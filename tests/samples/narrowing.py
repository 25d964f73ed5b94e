"""The checked narrowing of 64-bit integers."""

from jax._src import ops
from jax._src.ops.conversion import narrow_p
from jax._src.types import dtypes
from tests.samples import add

add("narrow", lambda x: narrow_p.bind(ops.convert(x, dtypes.int64)), [(2, 3)], ["int32"])
