"""A pessimistic guess at how long a program runs, from its jaxpr.

XLA runs a program on the calling thread if it counts few operations in it. It counts a loop's body
once, and a native kernel not at all, so that thread may be gone for long.
"""

from __future__ import annotations

import math

from jax._src import ops
from jax._src.core.jaxpr import Jaxpr, JaxprEqn, derived

# In seconds.
_PER_OPERATION = 2e-7
_PER_ELEMENT = 3e-8
_PER_MULTIPLICATION = 2e-10
_PER_FACTORIZATION_STEP = 2e-8
_PER_FOREIGN_CALL = 0.1


@derived
def most_seconds(jaxpr: Jaxpr) -> float:
    """Infinite if a loop's number of steps depends on values."""
    return sum(map(_seconds_of, jaxpr.eqns))


def _seconds_of(eqn: JaxprEqn) -> float:
    primitive, params = eqn.primitive, eqn.rule_params
    if primitive.may_not_return and primitive.holds == "control_flow":
        return math.inf
    if "result_avals" in params:  # What Python or another library does is not known.
        return _PER_FOREIGN_CALL
    if primitive.multiple_results and (bodies := list(eqn.subjaxprs())):
        steps = params.get("length", 1)
        return steps and steps * (_PER_OPERATION + sum(map(most_seconds, bodies)))
    touched = eqn.outvars if primitive.structural else (*eqn.invars, *eqn.outvars)
    elements = max((getattr(atom.aval, "size", 0) for atom in touched), default=0)
    return _PER_OPERATION + _PER_ELEMENT * elements + _superlinear_seconds(eqn, elements)


def _superlinear_seconds(eqn: JaxprEqn, elements: int) -> float:
    primitive, params = eqn.primitive, eqn.rule_params
    if primitive is ops.dot_general_p:
        (contracted, _), _ = params["dimension_numbers"]
        terms = math.prod(eqn.invars[0].aval.shape[axis] for axis in contracted)
        return _PER_MULTIPLICATION * eqn.outvars[0].aval.size * terms
    if primitive is ops.conv_general_dilated_p:
        weights = eqn.invars[1].aval
        terms = math.prod(weights.shape[axis] for axis in params["dimension_numbers"].rhs_spec[1:])
        return _PER_MULTIPLICATION * eqn.outvars[0].aval.size * terms
    if "window_dimensions" in params:
        return _PER_ELEMENT * elements * math.prod(params["window_dimensions"])
    if primitive.core_ranks_for is not None and (rank := primitive.core_ranks_for(**params)[0]):
        # A factorization visits each element once for each row. A sort or FFT, for each doubling.
        core = eqn.invars[0].aval.shape[-rank:]
        passes = min(core) if rank == 2 else math.log2(math.prod(core) + 1)
        return _PER_FACTORIZATION_STEP * elements * passes
    return 0
