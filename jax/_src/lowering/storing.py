"""Keeps XLA's CPU compiler from computing a shared result once for each of its users.

It copies cheap operations into every fusion that needs them. That can be slow: each partial sum of
a residual network's cotangent adds up all the terms so far. And it can be wrong: each copy may fuse
other multiplications with their additions, so that no element equals the array's own maximum.
"""

from __future__ import annotations

import collections

from jax._src import ops
from jax._src.core.jaxpr import Atom, Jaxpr, Var, derived
from jax._src.core.values import Array
from jax._src.ops import elements
from jax._src.stablehlo.builder import Builder, Value
from jax._src.types import dtypes

_FEWEST_ELEMENTS = 1 << 10
_DTYPES = (dtypes.float32, dtypes.float64, dtypes.bfloat16, dtypes.float16)
_COPIED = {
    *("abs", "add", "broadcast_in_dim", "convert_element_type", "integer_pow", "max", "min", "mul"),
    *("neg", "reshape", "select_n", "square", "sub"),
}
_MOVING = {"broadcast_in_dim", "reshape", "stop_gradient", "transpose"}
_COMPARISONS = {"eq", "ge", "gt", "le", "lt", "ne"}
_EXTREMES = {
    *("cummax", "cummin", "pmax", "pmin", "reduce_max", "reduce_min", "scatter-max", "scatter-min")
}


@derived
def to_store(jaxpr: Jaxpr) -> set[Atom]:
    return _compared_with_extreme(jaxpr) | worth_storing(jaxpr)


def _compared_with_extreme(jaxpr: Jaxpr) -> set[Atom]:
    """The floats that are both searched for an extreme and compared with something."""
    sources: dict[Atom, Atom] = {}
    searched: set[Atom] = set()
    compared: set[Atom] = set()
    for eqn in jaxpr.eqns:
        name = eqn.primitive.name
        if name in _MOVING:
            sources[eqn.outvars[0]] = sources.get(eqn.invars[0], eqn.invars[0])
        elif name in _EXTREMES:
            searched.update(sources.get(x, x) for x in eqn.invars)
        elif name in _COMPARISONS:
            compared.update(sources.get(x, x) for x in eqn.invars)
    return {x for x in searched & compared if x.aval.dtype in _DTYPES}


def worth_storing(jaxpr: Jaxpr) -> set[Var]:
    """The results that take fewer passes over memory to store than to compute for each user."""
    copied = [
        eqn
        for eqn in jaxpr.eqns
        if eqn.primitive.name in _COPIED and eqn.outvars[0].aval.size >= _FEWEST_ELEMENTS
    ]
    if not copied:
        return set()
    users = collections.Counter(atom for eqn in jaxpr.eqns for atom in set(eqn.invars))
    users.update(set(jaxpr.outvars))
    reads: dict[Atom, set[Atom]] = {}
    stored = set()
    for eqn in copied:
        (result,) = eqn.outvars
        large = [x for x in eqn.invars if x.aval.size == result.aval.size]
        arrays = set().union(*[reads.get(x, [x]) for x in large])
        count, length = users[result], len(arrays)
        # What reads only two arrays XLA handles well by itself.
        if length > 2 and count * length > length + 1 + count and result.aval.dtype in _DTYPES:
            stored.add(result)
        else:
            reads[result] = arrays
    return stored


def stored(out: Builder, x: Value) -> Value:
    """`x / 1`, since XLA copies no division. It drops barriers before it fuses."""
    one = elements.apply(out, "negate", out.opaque(out.scalar(-1, x.dtype)))
    return elements.apply(out, "divide", x, out.broadcast(one, x.shape))


def computed_once(x: Array) -> Array:
    """The same for a rewrite."""
    return ops.div(x, ops.optimization_barrier(ops.constant(x, 1)))
