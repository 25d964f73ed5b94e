"""What libraries take from JAX's `jax._src.core`, whose path a folder of ours has."""

from jax import typeof, typeof as get_aval
from jax._src.compat.private_names import full_lower, safe_zip
from jax._src.core.trace import is_eager as trace_state_clean
from jax._src.core.values import type_described_by as _sds_aval_mapping
from jax._src.types.array_type import ArrayType as _ArrayType
from jax.api_util import safe_map, shaped_abstractify
from jax.core import *
from jax.extend.core import *
from jax.extend.core.primitives import call_p, closed_call_p

physical_aval = _ArrayType.physical
