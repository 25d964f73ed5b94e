"""Sorting a program's operations, by a policy, into those whose results are kept and the rest."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.control.cond import cond_p, padded
from jax._src.control.scan import scan_p
from jax._src.core.effects import DebugEffect
from jax._src.core.jaxpr import Atom, Jaxpr, JaxprEqn, Var, derived
from jax._src.ops.sharding_constraint import only_memory, sharding_constraint_p
from jax._src.transforms.decompose import inline_calls

Policy = Callable[..., Any]
"""`policy(primitive, *operand_types, **params)`: whether that operation's results may be saved."""


class Verdict:
    """What a policy may return in place of a bool."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return self._name


Saveable, Recompute = Verdict("Saveable"), Verdict("Recompute")


class Offloadable(NamedTuple):
    """A verdict that a value is kept in the memory `dst`, and brought back to `src` for use."""

    src: str
    dst: str


class Saving(NamedTuple):
    """A jaxpr in two versions. Neither is pruned.

    Attributes:
      forward: gives the outputs, and then all that may be saved.
      replay: gives the outputs from the inputs and the saved values, with no effect but to debug.
      saves_all: whether the policy asked for nothing to be recomputed.
    """

    forward: Jaxpr
    replay: Jaxpr
    saved_types: list[Any]
    saves_all: bool


class _Sorted(NamedTuple):
    """What becomes of one equation."""

    forward: Sequence[JaxprEqn]
    replay: Sequence[JaxprEqn]
    saved: Sequence[Var]


@derived
def sort_by_policy(jaxpr: Jaxpr, policy: Policy | None, varying: Mask | None = None) -> Saving:
    """In a loop's body, `varying` marks the inputs that change. Nothing else is worth stacking."""
    jaxpr = inline_calls(jaxpr)
    changing: set[Atom] = set(masks.where(varying, jaxpr.invars) if varying else ())
    parts, saves_all = [], True
    for eqn in jaxpr.eqns:
        part = _sort(eqn, policy)
        saves_all &= not part.replay
        if eqn.effects or not changing.isdisjoint(eqn.invars):
            changing.update(eqn.outvars)
        elif varying is not None:
            part = _Sorted([eqn], [eqn], [])
        parts.append(part)
    saved = [var for part in parts for var in part.saved]
    forward = jaxpr.replace(
        outvars=jaxpr.outvars + saved, eqns=[eqn for part in parts for eqn in part.forward]
    )
    replayed = [eqn for part in parts for eqn in part.replay]
    replay = jaxpr.replace(invars=jaxpr.invars + saved, eqns=replayed)
    return Saving(forward, replay, [var.aval for var in saved], saves_all)


def _sort(eqn: JaxprEqn, policy: Policy | None) -> _Sorted:
    kept, repeated = _Sorted([eqn], [], eqn.outvars), _Sorted([eqn], [eqn], [])
    may_repeat = all(isinstance(effect, DebugEffect) for effect in eqn.effects)
    if policy is None and may_repeat:
        return repeated
    if eqn.primitive is scan_p:
        return _sort_scan(eqn, policy) or kept
    if eqn.primitive is cond_p:
        return _sort_cond(eqn, policy) or kept
    if policy is None or not may_repeat:
        return kept
    verdict = policy(eqn.primitive, *[atom.aval for atom in eqn.invars], **eqn.params)
    if isinstance(verdict, Offloadable):
        return _offloaded(eqn, verdict)
    return kept if verdict and verdict is not Recompute else repeated


def _offloaded(eqn: JaxprEqn, verdict: Offloadable) -> _Sorted:
    def move(x: Var, kind: str, result: Var | None = None) -> JaxprEqn:
        params = {"sharding": only_memory(kind)}
        result = result or Var(sharding_constraint_p.infer(x.aval, **params))
        return JaxprEqn(sharding_constraint_p, [x], [result], params, eqn.location, eqn.scope)

    stores = [move(var, verdict.dst) for var in eqn.outvars]
    saved = [store.outvars[0] for store in stores]
    loads = [move(x, verdict.src, var) for x, var in zip(saved, eqn.outvars, strict=True)]
    return _Sorted([eqn, *stores], loads, saved)


def _sort_scan(eqn: JaxprEqn, policy: Policy | None) -> _Sorted | None:
    """The saved values are more results of the first loop, and more inputs of the second."""
    varying = tuple(i >= eqn.rule_params["num_consts"] for i in range(len(eqn.invars)))
    body = sort_by_policy(eqn.rule_params["jaxpr"], policy, varying)
    if body.saves_all:
        return None
    stacked = [Var(aval.with_axis(0, eqn.rule_params["length"])) for aval in body.saved_types]
    return _with_saved(eqn, stacked, {"jaxpr": body.forward}, {"jaxpr": body.replay})


def _sort_cond(eqn: JaxprEqn, policy: Policy | None) -> _Sorted | None:
    branches = [sort_by_policy(branch, policy) for branch in eqn.rule_params["branches"]]
    if all(branch.saves_all for branch in branches):
        return None
    saved = [[Var(aval) for aval in branch.saved_types] for branch in branches]

    def replay(number: int) -> Jaxpr:
        jaxpr, count = branches[number].replay, len(eqn.invars) - 1
        groups = [jaxpr.invars[count:] if i == number else group for i, group in enumerate(saved)]
        return jaxpr.replace(invars=sum(groups, jaxpr.invars[:count]))

    return _with_saved(
        eqn,
        [var for group in saved for var in group],
        {"branches": padded([branch.forward for branch in branches], len(eqn.outvars))},
        {"branches": tuple(map(replay, range(len(branches))))},
    )


def _with_saved(
    eqn: JaxprEqn, saved: list[Var], forward: dict[str, Any], replay: dict[str, Any]
) -> _Sorted:
    return _Sorted(
        [eqn.replace(outvars=[*eqn.outvars, *saved], params=eqn.rule_params | forward)],
        [eqn.replace(invars=[*eqn.invars, *saved], params=eqn.rule_params | replay)],
        saved,
    )
