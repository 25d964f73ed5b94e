"""Linearization, which is forward-mode differentiation with the tangents unknown."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.base.repetition import FlatFunction, Recalled, UnrepeatableError
from jax._src.core.jaxpr import Atom, Jaxpr, Var
from jax._src.core.staging import JitTracer
from jax._src.core.values import Array, ArrayImpl
from jax._src.transforms.inlined import inlined_p
from jax._src.transforms.jvp import JVPTrace, JVPTracer
from jax._src.transforms.prune import prune_jaxpr
from jax._src.transforms.split import SplitTrace


class Linearized(NamedTuple):
    """A function's results, and the linear map from its inputs' tangents to the `nonzero` ones."""

    results: list[Any]
    jaxpr: Jaxpr
    nonzero: Mask
    primal_vars: list[Var | None]
    """For each input, the constant of `jaxpr` that holds it, if it is a residual."""


def linearize_call(
    function: Callable[..., Sequence[Any]], primals: Sequence[Array], perturbed: Mask | None = None
) -> Linearized:
    """Each jvp rule runs once. What touches a tangent is recorded, and the rest happens now."""
    with SplitTrace() as trace:
        inputs = [trace.new_input(primal.aval.to_tangent_aval()) for primal in primals]
        if perturbed is not None:
            inputs = masks.spread(perturbed, masks.where(perturbed, inputs))
        with _LinearizingTrace(trace) as inner:
            results, tangents = inner.unwrap(function(*map(inner.wrap, primals, inputs)))
        if any(map(trace.is_unknown, results)):
            raise ValueError(
                "Linearization failed, since a result depends on a tangent. A custom_jvp rule must "
                "compute its first result from the primals alone."
            )
        primal_vars = list(map(trace.constant_for, primals))
        jaxpr = trace.finish(masks.drop_none(tangents))
        return Linearized(results, jaxpr, masks.present(tangents), primal_vars)


class _Derivative(NamedTuple):
    """How to record the linear part of a recalled call.

    The call gives its results, and then the residuals that are neither those nor its operands.

    Attributes:
      shared: the positions of the other residuals, among the operands and then the results.
      params, types: those of the equation, which takes all residuals and the distinct tangents.
      tangents: for each result, the position of its tangent among those and then the equation's
        results, or None.
    """

    shared: list[int]
    params: dict[str, Any]
    types: list[Any]
    tangents: list[int | None]
    facts: Any


class _LinearizingTrace(JVPTrace):
    """Its tangents are the unknowns of its parent, so a recalled call adds one equation there."""

    def __init__(self, split: SplitTrace) -> None:
        super().__init__(split)
        self._split, self.recalls = split, split.parent.recalls

    def recall(self, key: Hashable, function: FlatFunction, operands: list[Any]) -> Recalled | None:
        split, primals = self._split, operands.copy()
        tangents: list[Any] = []
        variables: list[Atom] = []
        # For each operand None, or the type of its tangent, or which earlier tangent it shares.
        pattern: list[Any] = [None] * len(operands)
        for i, x in enumerate(operands):
            if type(x) is JVPTracer and x._trace is self:
                primals[i], tangent = x.primal, x.tangent
                if type(tangent) is not JitTracer or tangent._trace is not split:
                    return None
                if tangent._var in variables:
                    pattern[i] = variables.index(tangent._var)
                else:
                    pattern[i] = tangent.aval
                    tangents.append(tangent)
                    variables.append(tangent._var)
        if not tangents:
            return split.parent.recall(key, function, operands)
        recalled = split.parent.recall(
            ("linearize", key, *pattern), lambda *xs: _linearized(function, pattern, xs), primals
        )
        if recalled is None:
            return None
        outputs, (shared, params, types, places, facts) = recalled
        if types:
            primals += outputs
            invars = []
            for i in shared:
                invars.append(split.atom(primals[i]))
            for residual in outputs[len(places) :]:
                invars.append(split.new_constant(residual))
            tangents += split.record_typed(inlined_p, invars + variables, types, params)
        del outputs[len(places) :]
        for i, place in enumerate(places):
            if place is not None:
                outputs[i] = JVPTracer(self, outputs[i], tangents[place])
        return outputs, facts


def _linearized(function: FlatFunction, pattern: Sequence[Any], primals: Sequence[Any]) -> Recalled:
    """The known part of a call, with its `_Derivative`."""
    with SplitTrace() as split:
        inputs = [split.new_input(x) for x in pattern if x is not None and type(x) is not int]
        new = iter(inputs)
        given = [x if x is None else inputs[x] if type(x) is int else next(new) for x in pattern]
        with JVPTrace() as trace:
            outputs, facts = function(*map(trace.wrap, primals, given))
            results, changes = trace.unwrap(outputs)
        # A tangent that passes through stays one variable, whose cotangents add up as they would.
        distinct = list({id(x): x for x in (*inputs, *masks.drop_none(changes))}.values())
        if not all(map(split.is_unknown, distinct)):
            raise UnrepeatableError
        jaxpr = prune_jaxpr(split.finish(distinct[len(inputs) :])).jaxpr
    if not all(eqn.primitive.has_eager_rule and not eqn.effects for eqn in jaxpr.eqns):
        raise UnrepeatableError

    places = {id(x): i for i, x in reversed(list(enumerate((*primals, *results))))}
    jaxpr, own = jaxpr.open(lambda x: type(x) is not ArrayImpl and id(x) not in places)
    jaxpr, shared = jaxpr.open(lambda x: type(x) is not ArrayImpl)
    numbers = {id(x): i for i, x in enumerate(distinct)}
    return results + own, _Derivative(
        [places[id(x)] for x in shared],
        {"jaxpr": jaxpr, "num_residuals": len(shared) + len(own)},
        jaxpr.out_avals,
        [numbers.get(id(x)) for x in changes],
        facts,
    )
