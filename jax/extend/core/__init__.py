"""Primitives, jaxprs and traces."""

from jax._src.base.errors import InconclusiveDimensionOperation, JaxprTypeError
from jax._src.base.source import publish as _publish
from jax._src.compat.calls import DebugInfo
from jax._src.compat.differentiation import eval_jaxpr_transpose
from jax._src.compat.jaxprs import (
    DropVar,
    Jaxpr,
    Jaxpr as ClosedJaxpr,
    gensym,
    jaxpr_as_fun,
    jaxprs_in_params,
    new_jaxpr_eqn,
    subjaxprs,
)
from jax._src.compat.primitives import create_call_primitive, register_call_primitive_rules
from jax._src.compat.traces import (
    TraceTag,
    array_types,
    concrete_or_error,
    find_top_trace,
    get_opaque_trace_state,
    mapped_aval,
    primal_dtype_to_tangent_dtype,
    set_current_trace,
    take_current_trace,
    unmapped_aval,
    valid_jaxtype,
)
from jax._src.core.checking import check_jaxpr
from jax._src.core.effects import NO_EFFECTS as no_effects, Effect, Effects  # noqa: N811
from jax._src.core.jaxpr import JaxprEqn, Literal, Var
from jax._src.core.primitive import Primitive
from jax._src.ops.tokens import AbstractToken, Token
from jax.extend.core import primitives

_publish(globals())
