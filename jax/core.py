"""Tracers, their types, and running a jaxpr."""

from jax._src.base.source import publish as _publish
from jax._src.compat import primitives as _primitives
from jax._src.compat.jaxprs import ParamDict, eval_jaxpr
from jax._src.compat.traces import Value
from jax._src.core.compile_time import ensure_compile_time_eval, eval_context
from jax._src.core.foreign_types import pytype_aval_mappings
from jax._src.core.jaxpr import Atom
from jax._src.core.trace import Trace, Tracer
from jax._src.types.array_type import AbstractValue, ArrayType as ShapedArray
from jax._src.types.dimensions import max_dim, min_dim

_publish(globals())
