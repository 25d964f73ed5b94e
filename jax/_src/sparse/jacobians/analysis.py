"""Finds which elements of a jaxpr's results may depend on which of its inputs.

It is run on the program of a derivative, so custom rules count, and `stop_gradient` and
comparisons pass nothing on. What can be computed from constants is, which resolves indices and
masks. Nothing else is assumed of any value, so a pattern holds for all inputs.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from jax._src import ops
from jax._src.core.effects import WriteEffect
from jax._src.core.jaxpr import Atom, Jaxpr, JaxprEqn, Literal
from jax._src.core.mentions import mentions
from jax._src.core.primitive import REGISTRY
from jax._src.core.staging import stage
from jax._src.core.trace import root_trace, using
from jax._src.core.values import ArrayImpl
from jax._src.sparse.jacobians import rules
from jax._src.sparse.jacobians.dependence import (
    Dependence,
    Pattern,
    composed,
    in_one_table,
    numbered,
    pattern_of,
    union,
)
from jax._src.sparse.jacobians.rules import Facts

# A scan is followed step by step if that takes at most so many equations, at about 0.1 ms each.
_MOST_EQUATIONS = 50_000
# A carry whose dependence still grows after so many steps is taken to mix all that it connects.
_MOST_ROUNDS = 8


def find_pattern(jaxpr: Jaxpr, varying: int) -> Pattern:
    """The elements of all results by those of the last `varying` inputs. The others are unknown."""
    fixed = len(jaxpr.invars) - varying
    with using(root_trace()):
        return _pattern(
            jaxpr, [Facts()] * len(jaxpr.invars), range(fixed, fixed + varying), _MOST_EQUATIONS
        )


def equations(jaxpr: Jaxpr) -> Iterator[JaxprEqn]:
    for eqn in jaxpr.eqns:
        yield eqn
        for inner in eqn.subjaxprs():
            yield from equations(inner)


def _pattern(jaxpr: Jaxpr, given: Sequence[Facts], varying: Sequence[int], budget: int) -> Pattern:
    """Gives each element of the `varying` inputs a column."""
    types = jaxpr.in_avals
    width = sum(types[i].size for i in varying)
    identity = scipy.sparse.eye_array(width, dtype=bool, format="csr")
    inputs, start = [Facts(x.value) for x in given], 0
    for i in varying:
        inputs[i] = Facts(dependence=Dependence(identity, numbered(types[i].shape) + start))
        start += types[i].size
    results = [x.dependence for x in _interpret(jaxpr, inputs, budget)]
    return _stacked(results, jaxpr.out_avals, width)


def _stacked(parts: Sequence[Dependence | None], types: Sequence[Any], width: int) -> Pattern:
    blocks = [
        Pattern((aval.size, width), dtype=bool) if part is None else part.pattern()
        for part, aval in zip(parts, types, strict=True)
    ]
    return scipy.sparse.vstack([Pattern((0, width), dtype=bool), *blocks], format="csr")


def _interpret(jaxpr: Jaxpr, inputs: Sequence[Facts], budget: int) -> list[Facts]:
    facts: dict[Atom, Facts] = dict(zip(jaxpr.invars, inputs, strict=True))
    for var, value in zip(jaxpr.constvars, jaxpr.consts, strict=True):
        facts[var] = Facts(value if isinstance(value, ArrayImpl) else None)
    last_use = {atom: i for i, eqn in enumerate(jaxpr.eqns) for atom in eqn.invars}
    last_use |= dict.fromkeys(jaxpr.outvars, -1)

    def read(atom: Atom) -> Facts:
        return Facts(atom.array) if isinstance(atom, Literal) else facts[atom]

    for i, eqn in enumerate(jaxpr.eqns):
        results = _equation(eqn, list(map(read, eqn.invars)), budget)
        facts.update(zip(eqn.outvars, results, strict=True))
        for atom in eqn.invars:
            if last_use[atom] == i:
                facts.pop(atom, None)
    return list(map(read, jaxpr.outvars))


def _is_ours(eqn: JaxprEqn) -> bool:
    return REGISTRY.get(eqn.primitive.name) is eqn.primitive


def _is_harmless(eqn: JaxprEqn) -> bool:
    """Whether it can run now, although the program might never reach it."""
    primitive = eqn.primitive
    is_plain = not (eqn.effects or primitive.may_not_return or mentions(primitive, eqn.rule_params))
    # The platform here need not be the one that runs the program.
    is_plain &= _is_ours(eqn) and primitive.name != "platform_index"
    return is_plain and all(_is_harmless(x) for jaxpr in eqn.subjaxprs() for x in jaxpr.eqns)


def _equation(eqn: JaxprEqn, operands: list[Facts], budget: int) -> list[Facts]:
    primitive, is_dependent = eqn.primitive, any(x.dependence for x in operands)
    if _is_ours(eqn):
        if primitive.name in _CONTROL_FLOW:
            return _CONTROL_FLOW[primitive.name](eqn, operands, budget)
        if (body := primitive.body(**eqn.rule_params)) is not None:
            return _interpret(body, operands, budget)
    if is_dependent and any(isinstance(effect, WriteEffect) for effect in eqn.effects):
        raise NotImplementedError(
            "A sparsity pattern cannot be found for a derivative that writes to a ref from outside "
            "the function. Pass the pattern as `sparsity`."
        )
    if all(x.value is not None for x in operands) and _is_harmless(eqn):
        results = primitive.bind(*[x.value for x in operands], **eqn.rule_params)
        return list(map(Facts, primitive.results(results)))
    if not (is_dependent and _is_ours(eqn)):
        support = rules.support_of(eqn, operands) if _is_ours(eqn) and eqn.outvars else None
        return [Facts(None, x, support) for x in rules.everything(eqn, operands)]
    rule = rules.rule_for(eqn)
    if rule is None and (expand := primitive.expand) is not None and _is_harmless(eqn):
        types = [atom.aval for atom in eqn.invars]
        expansion = stage(lambda *xs: primitive.results(expand(*xs, **eqn.rule_params)), types)
        if all(inner.primitive is not primitive for inner in equations(expansion)):
            return _interpret(expansion, operands, budget)
    return _with((rule and rule(eqn, operands)) or rules.everything(eqn, operands))


def _with(results: Sequence[Dependence | None]) -> list[Facts]:
    return [Facts(dependence=x) for x in results]


def _cond(eqn: JaxprEqn, operands: list[Facts], budget: int) -> list[Facts]:
    (index, *arguments), branches = operands, eqn.rule_params["branches"]
    if index.value is not None:
        chosen = branches[min(max(int(index.value), 0), len(branches) - 1)]
        return _interpret(chosen, arguments, budget)
    outcomes = [_interpret(branch, arguments, budget) for branch in branches]
    return _with(
        [
            union([index.dependence, *[x.dependence for x in cases]], var.aval.shape)
            for var, *cases in zip(eqn.outvars, *outcomes, strict=True)
        ]
    )


def _while(eqn: JaxprEqn, operands: list[Facts], budget: int) -> list[Facts]:
    if not any(x.dependence for x in operands):
        return [Facts()] * len(eqn.outvars)
    body, condition = eqn.rule_params["body_jaxpr"], eqn.rule_params["cond_jaxpr"]
    count = len(eqn.outvars)
    consts, carry = operands[:-count], operands[-count:]
    # The condition's constants come first, and the body's last.
    for_body = consts[len(operands) - len(body.invars) :]
    results = _any_number_of_steps(body, for_body, carry, [], 1, budget)
    for_condition = consts[: len(condition.invars) - count]
    if any(x.dependence for x in _interpret(condition, for_condition + results, budget)):
        return _with(rules.everything(eqn, operands))
    return results


def _scan(eqn: JaxprEqn, operands: list[Facts], budget: int) -> list[Facts]:
    body, length = eqn.rule_params["jaxpr"], eqn.rule_params["length"]
    first, count = eqn.rule_params["num_consts"], eqn.rule_params["num_carry"]
    consts, carry, xs = operands[:first], operands[first : first + count], operands[first + count :]
    if length == 0:
        return carry + [Facts()] * (len(eqn.outvars) - count)
    if length * (1 + sum(1 for _ in equations(body))) > budget:
        return _any_number_of_steps(body, consts, carry, xs, length, budget)
    order, rows = -1 if eqn.rule_params.get("reverse") else 1, []
    for i in range(length)[::order]:
        results = _interpret(body, consts + carry + [_row(x, i) for x in xs], budget // length)
        carry = results[:count]
        rows.append(results[count:])
    columns = zip(*rows[::order], strict=True)
    return carry + list(map(_stacked_rows, columns, body.out_avals[count:]))


def _row(x: Facts, index: int) -> Facts:
    value = None if x.value is None else x.value[index]
    return Facts(value, x.dependence and x.dependence.at(x.dependence.rows[index]))


def _stacked_rows(rows: Sequence[Facts], aval: Any) -> Facts:
    if len(values := [x.value for x in rows if x.value is not None]) == len(rows):
        return Facts(ops.stack(values, 0))
    if not (parts := in_one_table([x.dependence for x in rows if x.dependence])):
        return Facts()
    remaining = iter(parts)
    numbers = [next(remaining).rows if x.dependence else np.full(aval.shape, -1) for x in rows]
    return Facts(dependence=parts[0].at(np.stack(numbers)))


def _any_number_of_steps(
    body: Jaxpr, consts: list[Facts], carry: list[Facts], xs: list[Facts], length: int, budget: int
) -> list[Facts]:
    """A loop's results, from the pattern of one step at which only the constants are known.

    The carry gets all that it could at any step. A stacked result gets its own rows of `xs`.
    """
    given, count = consts + carry + xs, len(carry)
    present = [x.dependence for x in given if x.dependence]
    if not present:
        return [Facts()] * len(body.outvars)
    width, first, end = present[0].table.shape[1], len(consts), len(consts) + count
    groups = [
        [i for i in range(first) if given[i].dependence],
        list(range(first, end)),
        [i for i in range(end, len(given)) if given[i].dependence],
    ]
    unknown = [Facts()] * (count + len(xs))
    step = _pattern(body, consts + unknown, [i for group in groups for i in group], budget)
    types = [[body.in_avals[i] for i in group] for group in groups]
    parts: Any = [[given[i].dependence for i in group] for group in groups]
    of_consts, of_carry = _stacked(parts[0], types[0], width), _stacked(parts[1], types[1], width)
    of_any_row = _stacked([x.reduced([0]) for x in parts[2]], types[2], width)
    start, size = of_consts.shape[0], of_carry.shape[0]
    by_consts, by_carry, by_row = (
        step[:, :start],
        step[:, start : start + size],
        step[:, start + size :],
    )
    fed = composed(by_consts, of_consts)
    of_carry = _closure(
        by_carry[:size], of_carry + fed[:size] + composed(by_row[:size], of_any_row)
    )
    shared = fed[size:] + composed(by_carry[size:], of_carry)
    own = Pattern((length * shared.shape[0], width), dtype=bool)
    if by_row[size:].nnz:
        rows = in_one_table(parts[2])
        by_step = rows[0].at(np.hstack([x.rows.reshape(length, -1) for x in rows]))
        each = scipy.sparse.eye_array(length, dtype=bool)
        own = composed(Pattern(scipy.sparse.kron(each, by_row[size:], "csr")), by_step.pattern())
    results: list[Dependence | None] = []
    results += [Dependence(of_carry, numbers) for _, numbers in _numbering(types[1])]
    for aval, numbers in _numbering(body.out_avals[count:]):
        steps = np.arange(length).reshape(-1, *[1] * aval.ndim) * shared.shape[0]
        both = [Dependence(shared, numbers), Dependence(own, numbers + steps)]
        results.append(union(both, (length, *aval.shape)))
    # A counter must be seen to depend on nothing, since it may be an index or end the loop.
    return _with([x if x and x.total().pattern().nnz else None for x in results])


def _numbering(types: Sequence[Any]) -> Iterator[tuple[Any, np.ndarray]]:
    """Numbers the elements of several arrays, one after another."""
    start = 0
    for aval in types:
        yield aval, numbered(aval.shape) + start
        start += math.prod(aval.shape)


def _closure(step: Pattern, sets: Pattern) -> Pattern:
    """The rows of `sets`, each with all that any number of steps could bring to it."""
    for _ in range(_MOST_ROUNDS):
        grown = sets + composed(step, sets)
        if grown.nnz == sets.nnz:
            return sets
        sets = grown
    # Elements that nothing reaches, such as a counter or the primal values, connect no others.
    is_reached = _reached(step, np.diff(sets.indptr) > 0)
    rows, columns = step.nonzero()
    step = pattern_of(rows, np.where(is_reached[columns], columns, -1), step.shape)
    count, labels = connected_components(step, directed=False)
    members = pattern_of(labels, np.arange(len(labels)), (count, len(labels)))
    return composed(Pattern(members.T), composed(members, sets))


def _reached(step: Pattern, is_source: np.ndarray) -> np.ndarray:
    sources = np.flatnonzero(is_source)
    return np.isfinite(dijkstra(step.T, indices=sources, unweighted=True, min_only=True))


_CONTROL_FLOW = {"cond": _cond, "while": _while, "scan": _scan}
