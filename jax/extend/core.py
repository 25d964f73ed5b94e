"""Primitives and jaxprs."""

from jax._src.base.source import publish as _publish
from jax._src.core.checking import check_jaxpr
from jax._src.core.jaxpr import Jaxpr, Jaxpr as ClosedJaxpr, JaxprEqn, Literal, Var
from jax._src.core.primitive import Primitive

_publish(globals())
