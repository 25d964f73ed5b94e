"""The trace that records operations into a jaxpr instead of doing them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from _javelin.native import ArrayImpl

from jax._src.base import caches, source
from jax._src.core.annotations import result_types
from jax._src.core.checking import check_jaxpr
from jax._src.core.jaxpr import Atom, Jaxpr, JaxprEqn, Literal, Var
from jax._src.core.primitive import Primitive
from jax._src.core.refs import Ref
from jax._src.core.scopes import current_scope
from jax._src.core.trace import Trace, Tracer, current_trace, raise_escaped, using
from jax._src.core.values import Array, as_array, identity, snapshot_of
from jax._src.options import config
from jax._src.types import dtypes
from jax._src.types.array_type import RefType


class Origin:
    """Says what a staging trace is for. Its texts are made only when a message needs them."""

    def describe(self) -> str:
        return "a transformation"

    def input_name(self, position: int) -> str:
        return f"input {position}"


class JitTracer(Tracer):
    """A value of which only the type is known."""

    __slots__ = ("_var",)
    _trace: StagingTrace

    def __init__(self, trace: StagingTrace, var: Var) -> None:
        self._trace, self._var, self.aval = trace, var, var.aval

    def computed(self) -> ArrayImpl | None:
        return self._trace.compute(self._var)

    def origin(self) -> str:
        return f"{super().origin()} {self._trace.explain(self._var)}"


@functools.lru_cache(2048, typed=True)
def _infer_once(_context: Any, primitive: Primitive, /, *types: Any, **params: Any) -> Any:
    return result_types(primitive, types, params)


caches.register(_infer_once)


def _inferred(primitive: Primitive, types: Sequence[Any], params: dict[str, Any]) -> Any:
    """`result_types`, which is remembered for first-order primitives."""
    if primitive.has_eager_rule:
        try:
            return _infer_once(config.current().cache_key, primitive, *types, **params)
        except TypeError:  # A parameter has no hash, or else `infer` is about to raise again.
            pass
    return result_types(primitive, types, params)


class StagingTrace(Trace):
    """Records every operation, also those on constants.

    Values from outside become the jaxpr's constants, tracers of outer traces included.
    """

    runner: Callable[[Jaxpr], ArrayImpl | None] | None = None
    """If the inputs' values are at hand, runs a jaxpr on them and gives its one result."""

    def __init__(self, origin: Origin | None = None) -> None:
        super().__init__()
        self._origin = origin or Origin()
        self._scope_depth = len(current_scope())
        self._invars: list[Var] = []
        self._eqns: list[JaxprEqn] = []
        self._consts: dict[Var, Any] = {}
        # By the `identity` of the values in `_consts`.
        self._captured: dict[Hashable, Var] = {}
        outer = _innermost_program(self.parent)
        # The scalars of `made_here`, with the id of their traces. Nested traces share the table.
        self._made: dict[Hashable, tuple[Any, int]] = {} if outer is None else outer._made

    def new_input(self, aval: Any) -> Any:
        self._invars.append(var := Var(aval))
        return Ref(self, aval, var=var) if isinstance(aval, RefType) else JitTracer(self, var)

    def process(self, primitive: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Any:
        return self.record(primitive, operands, params)

    def record(self, primitive: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Any:
        if primitive.close is not None:
            with using(self):
                operands, params = primitive.close(operands, params)
                if primitive.discharge and any(type(x) is Ref and self._holds(x) for x in operands):
                    return primitive.bind(*operands, **params)
        inferred = _inferred(primitive, [operand.aval for operand in operands], params)
        invars = list(map(self.atom, operands))
        outvars = list(map(Var, inferred)) if primitive.multiple_results else [Var(inferred)]
        scope = current_scope()[self._scope_depth :]
        self._eqns.append(JaxprEqn(primitive, invars, outvars, params, source.capture(), scope))
        if primitive.multiple_results:
            return [JitTracer(self, var) for var in outvars]
        return JitTracer(self, outvars[0])

    def record_typed(
        self, primitive: Primitive, invars: list[Atom], types: Sequence[Any], params: dict[str, Any]
    ) -> list[JitTracer]:
        """Records an equation whose result types are known."""
        outvars, results = [], []
        for aval in types:
            outvars.append(var := Var(aval))
            results.append(JitTracer(self, var))
        self._eqns.append(JaxprEqn(primitive, invars, outvars, params, ()))
        return results

    def new_constant(self, value: Any) -> Var:
        """Like `atom`, for a value that nothing else holds."""
        self._consts[var := Var(value.aval)] = value
        return var

    def finish(self, results: Sequence[Any]) -> Jaxpr:
        outvars = [self.atom(as_array(result, "A result")) for result in results]
        jaxpr = Jaxpr(
            self._invars, outvars, self._eqns, list(self._consts), list(self._consts.values())
        )
        # A tracer that outlives the trace must not keep every constant alive.
        self._consts, self._captured, self._made = {}, {}, {}
        if config.current().enable_checks:
            check_jaxpr(jaxpr)
        return jaxpr

    def constant_for(self, value: Any) -> Var | None:
        """The variable that stands for a value from outside, until the jaxpr is finished."""
        return self._captured.get(identity(value))

    def describe(self) -> str:
        return self._origin.describe()

    def compute(self, var: Var) -> ArrayImpl | None:
        """The value of `var`, if there is a `runner` and no effect leads to it."""
        if self.runner is None:
            return None
        needed: set[Atom] = {var}
        eqns = []
        for eqn in reversed(self._eqns):
            if not needed.isdisjoint(eqn.outvars):
                needed.update(eqn.invars)
                eqns.append(eqn)
        consts = {x: value for x, value in self._consts.items() if x in needed}
        jaxpr = Jaxpr(self._invars, [var], eqns[::-1], list(consts), list(consts.values()))
        is_at_hand = all(type(value) is ArrayImpl for value in consts.values())
        return self.runner(jaxpr) if is_at_hand and not jaxpr.effects else None

    def explain(self, var: Var) -> str:
        """Which inputs `var` depends on, and the line that computed it."""
        needed: set[Atom] = {var}
        location = None
        for eqn in reversed(self._eqns):
            if not needed.isdisjoint(eqn.outvars):
                needed.update(eqn.invars)
                location = eqn.location if location is None else location
        names = [self._origin.input_name(i) for i, v in enumerate(self._invars) if v in needed]
        if location is None:
            return f"It is the argument {names[0]}."
        if names:
            cause = f"It depends on the argument{'s' * (len(names) > 1)} {', '.join(names)}"
        else:
            cause = "It depends on no argument, but `jax.numpy` is traced even on constants"
        return f"{cause}, and was computed at {source.describe(location)}"

    def _holds(self, ref: Ref) -> bool:
        return ref._trace is self and ref._var is None

    def _was_made_outside(self, scalar: ArrayImpl) -> bool:
        made = self._made.get(identity(scalar)) if self._made else None
        return made is not None and type(self) is StagingTrace and made[1] != id(self)

    def atom(self, value: Any) -> Atom:
        """What stands for `value` in an equation."""
        if type(value) is JitTracer and value._trace is self:
            return value._var
        if type(value) is ArrayImpl:
            is_number = not value.aval.shape and dtypes.kind(value.aval.dtype) in "biufc"
            if is_number and not self._was_made_outside(value):
                return Literal(snapshot_of(value))
        elif type(value) is Ref and value._trace is self and value._var is not None:
            return value._var
        key = identity(value)
        if key not in self._captured:
            if type(value) is ArrayImpl:
                value = snapshot_of(value)
            elif not self.parent.is_live(value):
                raise_escaped(value)
            self._captured[key] = var = Var(value.aval)
            self._consts[var] = value
        return self._captured[key]


def _innermost_program(trace: Trace) -> StagingTrace | None:
    while type(trace) is not StagingTrace:
        if trace.parent is trace:
            return None
        trace = trace.parent
    return trace


def made_here(x: Array) -> Array:
    """Notes that the function being traced made `x`, as in `jnp.array(0)`.

    If it is a concrete scalar, a function that closes over it then has it as a constant, as it
    would a tracer, and not as a literal. Libraries trace a closure once over such first values and
    again over traced ones, and exchange the constants of the two.
    """
    if type(x) is ArrayImpl and not x.aval.shape and (trace := _innermost_program(current_trace())):
        trace._made.setdefault(identity(x), (x, id(trace)))
    return x


def stage(function: Callable[..., Sequence[Any]], types: Sequence[Any]) -> Jaxpr:
    """Traces a function from values to a sequence of arrays."""
    with StagingTrace() as trace:
        return trace.finish(function(*[trace.new_input(aval) for aval in types]))
