"""Tracers, their types, and running a jaxpr."""

from jax._src.base.source import publish as _publish
from jax._src.compat.rules import eval_jaxpr
from jax._src.core.trace import Trace, Tracer
from jax._src.types.array_type import AbstractValue, ArrayType as ShapedArray

_publish(globals())
