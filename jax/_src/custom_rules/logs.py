"""Values that backward rules report, and collecting them from the backward pass."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from jax._src import ops
from jax._src.control.cond import cond_p, padded
from jax._src.control.scan import scan_p
from jax._src.core.effects import Effect, Effects
from jax._src.core.evaluation import Environment, evaluate
from jax._src.core.jaxpr import Jaxpr, JaxprEqn, derived
from jax._src.core.primitive import Axis, Batched, Primitive
from jax._src.core.staging import stage
from jax._src.core.values import Array, as_array
from jax._src.pytrees import tree
from jax._src.pytrees.tree_nodes import register_dataclass

Logs = dict[Any, Any]

_LOGGING = Effect()


def log(entries: Any) -> None:
    if not isinstance(entries, dict | None):
        raise TypeError(f"The logs of a backward rule must be a dict, got {entries!r}.")
    if entries:
        leaves, structure = tree.flatten(entries)
        log_p.bind(*[as_array(leaf, "A logged value") for leaf in leaves], structure=structure)


class Log(Primitive):
    """Does nothing, unless `with_logs` makes its operands results."""

    multiple_results = True

    def infer(self, *types: Any, structure: tree.PyTreeDef) -> list[Any]:
        return []

    impl = expand = infer

    def effects(self, *types: Any, structure: tree.PyTreeDef) -> Effects:
        return frozenset([_LOGGING])

    def jvp(self, primals: Sequence[Array], _: Any, /, **params: Any) -> Any:
        return self.bind(*primals, **params), []

    def batch(self, axis: Axis, *operands: Batched, **params: Any) -> list[Batched]:
        return self.bind(*[ops.batched_at(x, 0, axis) for x in operands], **params)


log_p = Log("backward_log")


@register_dataclass
@dataclasses.dataclass
class CondSum:
    """A log from a `cond`. Only `branches[index]` is real: the others are zeros or None."""

    index: Array
    branches: list[Any]


class _Collected(NamedTuple):
    """A jaxpr that returns the leaves of its logs last."""

    jaxpr: Jaxpr
    structure: tree.PyTreeDef


def with_logs(function: Callable[[], Sequence[Any]]) -> tuple[list[Array], Logs]:
    """What a function without arguments returns, and what it logs."""
    jaxpr = stage(function, [])
    return _separate(_collect(jaxpr), evaluate(_collect(jaxpr).jaxpr, []))


def _separate(collected: _Collected, outputs: Sequence[Array]) -> tuple[list[Array], Logs]:
    count = len(outputs) - collected.structure.num_leaves
    return list(outputs[:count]), collected.structure.unflatten(outputs[count:])


@derived
def _collect(jaxpr: Jaxpr) -> _Collected:
    logs: Logs = {}

    def run(*inputs: Any) -> list[Array]:
        environment = Environment(jaxpr)
        environment.write(jaxpr.invars, inputs)
        for eqn in jaxpr.eqns:
            if _LOGGING not in eqn.effects:
                environment.run(eqn)
                continue
            results, entries = _run(eqn, environment.read(eqn.invars))
            environment.write(eqn.outvars, results)
            if repeated := logs.keys() & entries.keys():
                raise ValueError(
                    f"Duplicate backward-pass log key {repeated.pop()!r}. Each key must be unique "
                    "within a backward pass."
                )
            logs.update(entries)
        return environment.read(jaxpr.outvars) + tree.leaves(logs)

    return _Collected(stage(run, jaxpr.in_avals), tree.structure(logs))


def _run(eqn: JaxprEqn, operands: list[Any]) -> tuple[list[Array], Logs]:
    primitive, params = eqn.primitive, eqn.rule_params
    if primitive is log_p:
        return [], params["structure"].unflatten(operands)
    if primitive is scan_p:
        body = _collect(params["jaxpr"])
        return _separate(body, scan_p.bind(*operands, **params | {"jaxpr": body.jaxpr}))
    if primitive is cond_p:
        branches, count = list(map(_collect, params["branches"])), len(eqn.outvars)
        params = params | {"branches": padded([branch.jaxpr for branch in branches], count)}
        outputs = cond_p.bind(*operands, **params)
        each = tree.treedef_tuple(branch.structure for branch in branches).unflatten(
            outputs[count:]
        )
        keys = {key: None for logs in each for key in logs}
        sums = {key: CondSum(operands[0], [logs.get(key) for logs in each]) for key in keys}
        return outputs[:count], sums
    inner = params["jaxpr"] if "jaxpr" in params else primitive.body(**params)
    if inner is None:
        raise NotImplementedError(f"A backward-pass log cannot be carried out of {primitive}.")
    return _separate(_collect(inner), evaluate(_collect(inner).jaxpr, operands))
