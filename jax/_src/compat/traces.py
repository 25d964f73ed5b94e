"""Traces and types, as JAX's extension interface shows them."""

from __future__ import annotations

import contextlib
import dataclasses
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from jax._src.base.extension import extends
from jax._src.compat.custom_calls import with_subfunctions
from jax._src.core.compile_time import FoldingTrace
from jax._src.core.primitive import Primitive
from jax._src.core.trace import Trace, Tracer, concrete, current_trace, using
from jax._src.core.values import Array, as_array, typeof
from jax._src.custom_rules.custom_jvp import custom_jvp_call_p
from jax._src.custom_rules.custom_vjp import custom_vjp_call_p
from jax._src.transforms.substitute import SubstitutionTrace
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.shapes import Dim

Value = Array

array_types: set[type] = {np.ndarray, *(dtype.type for dtype in dtypes.ALL)}
"""The types of NumPy's that are valid arrays."""

# No library has rules for these, so its trace sees the arithmetic that they stand for.
_UNKNOWN_ELSEWHERE = frozenset(
    ["floor_divide", "log10", "reduce_mean", "reduce_mean_square", "reduce_norm"]
    + ["reduce_root_mean_square", "remainder", "sech_squared"]
)


@extends(Trace)
class _JaxTrace:
    main = property(lambda self: self, doc="One object for each run of a transformation.")

    def process(
        self: Any, primitive: Primitive, operands: Sequence[Any], params: dict[str, Any]
    ) -> Any:
        """Another package's trace defines `process_primitive`, and perhaps its kin."""
        custom = getattr(self, f"process_{primitive}", None) if primitive.close else None
        if custom and primitive in (custom_jvp_call_p, custom_vjp_call_p):
            params = with_subfunctions(primitive, params)
            return custom(primitive, *params.pop("subfuns"), operands, **params)
        if primitive.close and primitive.has_impl:
            with using(self):
                return primitive.impl(*operands, **params)
        if primitive.name in _UNKNOWN_ELSEWHERE and primitive.expand:
            with using(self):
                return primitive.expand(*operands, **params)
        shown = primitive.all_params([x.aval for x in operands], params)
        return self.process_primitive(primitive, operands, shown)

    def stage_value(self: Any, val: Any) -> Any:
        """`val` as a value of this trace. All of ours take any array as it is."""
        return as_array(val)

    def full_raise(self: Any, val: Any) -> Any:
        """`val` itself, since a trace needs no tracer for a value from outside."""
        return val


class TraceTag:
    """An object that only equals itself, to tell the traces of one transformation by."""


def find_top_trace(_: Any) -> Trace:
    """The current trace."""
    return current_trace()


@contextlib.contextmanager
def take_current_trace() -> Iterator[Trace]:
    """Gives the current trace, to be the parent of one that is made in this block."""
    yield current_trace()


def set_current_trace(
    trace: Trace, check_leaks: bool = False
) -> contextlib.AbstractContextManager[None]:
    """Makes `trace` interpret the primitives that are bound in this block."""
    return using(trace)


@dataclasses.dataclass(frozen=True)
class OpaqueTraceState:
    _trace: weakref.ref[Trace]

    def __deepcopy__(self, memo: Any) -> OpaqueTraceState:
        return self


def get_opaque_trace_state(convention: str | None = None) -> OpaqueTraceState:
    """A token that equals another one if both were taken under the same transformation."""
    trace = current_trace()
    while isinstance(trace, FoldingTrace | SubstitutionTrace):
        trace = trace.parent
    return OpaqueTraceState(weakref.ref(trace))


def concrete_or_error(force: Callable[[Any], Any] | None, val: Any, context: str = "") -> Any:
    """`force(val)`, or a ConcretizationTypeError that quotes `context` if `val` is abstract."""
    if isinstance(val, Tracer):
        val = concrete(val, f"{context}\n  This".lstrip())
    return val if force is None else force(val)


def valid_jaxtype(x: Any) -> bool:
    """Whether `x` can be an operand of a primitive."""
    try:
        typeof(x)
    except TypeError:
        return False
    return True


def mapped_aval(size: Dim, axis: int | None, aval: ArrayType) -> ArrayType:
    """The type that a function sees when `vmap` maps over `axis`."""
    return aval.without_axis(axis)


def unmapped_aval(
    size: Dim, axis: int | None, aval: ArrayType, explicit_mesh_axis: Any = None
) -> ArrayType:
    """The inverse of `mapped_aval`."""
    return aval.with_axis(axis, size)


def primal_dtype_to_tangent_dtype(primal_dtype: Any) -> Any:
    """The dtype itself if it is floating or complex, and otherwise float0."""
    return dtypes.tangent_dtype(dtypes.as_dtype(primal_dtype))
