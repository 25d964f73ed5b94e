"""Keeping a lane of a `vmap` out of code that it should not run, where that could hang or raise.

With a batched condition, every lane runs every branch, and every step of a loop. An idle lane's
results are thrown away, so arithmetic may run on its values. But a loop might never end on them,
and a callback might raise. Such an equation is a hazard. In it, each idle lane gets the values of
an active lane, and so repeats work that the program does anyway.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jax._src import ops
from jax._src.core.evaluation import Environment, evaluate
from jax._src.core.jaxpr import Jaxpr, JaxprEqn, Var, derived
from jax._src.core.primitive import Primitive
from jax._src.core.trace import current_trace, using
from jax._src.core.values import Array
from jax._src.transforms.batch import BatchTrace, batch_jaxpr
from jax._src.types import dtypes

Runner = Callable[[Array, Jaxpr, Sequence[Any]], list[Array]]
"""`run(active, jaxpr, operands)` runs a mapped hazard. `active` has a flag for each lane."""


@derived
def has_hazard(jaxpr: Jaxpr) -> bool:
    return any(map(_is_hazard, jaxpr.eqns))


def _is_hazard(eqn: JaxprEqn) -> bool:
    """What cannot be looked into counts too: a user's rule, and another library's primitive."""
    has_users_rule = "rule" in eqn.rule_params and not eqn.rule_params.get("builtin")
    if eqn.primitive.may_not_return or has_users_rule or type(eqn.primitive) is Primitive:
        return True
    return any(map(has_hazard, eqn.subjaxprs()))


def evaluate_active(
    run: Runner, is_active: Array, jaxpr: Jaxpr, operands: Sequence[Any]
) -> list[Array]:
    """Like `evaluate`, directly under a `BatchTrace` along whose axis `is_active` varies."""
    if not has_hazard(jaxpr):
        return evaluate(jaxpr, operands)
    environment = Environment(jaxpr)
    environment.write(jaxpr.invars, operands)
    for eqn in jaxpr.eqns:
        if not _is_hazard(eqn):
            environment.run(eqn)
            continue
        if (
            eqn.primitive.transparent
            and (body := eqn.primitive.body(**eqn.rule_params)) is not None
        ):
            results = evaluate_active(run, is_active, body, environment.read(eqn.invars))
        else:
            part = _alone(jaxpr, eqn)
            results = _run_hazard(run, is_active, part, environment.read(part.invars))
        environment.write(eqn.outvars, results)
    return environment.read(jaxpr.outvars)


@derived
def _alone(jaxpr: Jaxpr, eqn: JaxprEqn) -> Jaxpr:
    """One equation of `jaxpr` as a program. It is cached, so that eager calls compile it once."""
    inputs = dict.fromkeys(atom for atom in eqn.invars if isinstance(atom, Var))
    return Jaxpr(list(inputs), eqn.outvars, [eqn])


def _run_hazard(run: Runner, is_active: Array, part: Jaxpr, operands: Sequence[Any]) -> list[Array]:
    trace = current_trace()
    assert isinstance(trace, BatchTrace)
    active, inputs = trace.unwrap(is_active).value, list(map(trace.unwrap, operands))
    dims = tuple(x.dim for x in inputs)
    with using(trace.parent):
        mapped = batch_jaxpr(part, trace.axis, dims)
        # What becomes of an idle lane's results must not reach the lender's gradient.
        values = borrowed(active, [x.value for x in inputs], dims, ops.stop_gradient)
        return list(map(trace.wrap, run(active, mapped.jaxpr, values), mapped.dims))


def borrowed(
    active: Array,
    values: Sequence[Any],
    dims: Sequence[int | None],
    lend: Callable[[Array], Array] = lambda row: row,
) -> list[Any]:
    """`values`, which are stacked along `dims`, with the first active lane's in the idle lanes."""
    if active.shape[0] == 0:
        return list(values)
    lane = ops.argmax(active, 0, dtypes.int32)

    def filled(x: Array, dim: int) -> Array:
        row = ops.dynamic_index_in_dim(x, lane, dim, allow_negative_indices=False)
        return by_lane(active, dim, x, ops.broadcast_to(lend(row), x.shape))

    return [x if dim is None else filled(x, dim) for x, dim in zip(values, dims, strict=True)]


def by_lane(active: Array, dim: int, if_active: Array, if_idle: Array) -> Array:
    return ops.select(ops.broadcast_in_dim(active, if_idle.shape, [dim]), if_active, if_idle)
