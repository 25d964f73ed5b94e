"""Finds which elements of a jaxpr's results may depend on which of its inputs.

It is run on the program of a derivative, so custom rules count, and `stop_gradient` and
comparisons pass nothing on. What can be computed from constants is, which resolves indices and
masks. Nothing else is assumed of any value, so a pattern holds for all inputs.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import scipy.sparse

from jax._src import ops
from jax._src.core.effects import WriteEffect
from jax._src.core.jaxpr import Atom, Jaxpr, JaxprEqn, Literal
from jax._src.core.mentions import mentions
from jax._src.core.primitive import REGISTRY
from jax._src.core.staging import stage
from jax._src.core.trace import root_trace, using
from jax._src.core.values import ArrayImpl
from jax._src.sparse.jacobians import long_loops, rules
from jax._src.sparse.jacobians.dependence import (
    Dependence,
    Pattern,
    in_one_table,
    numbered,
    union,
)
from jax._src.sparse.jacobians.rules import Facts

# A scan is followed step by step if that takes at most so many equations, at about 0.1 ms each.
_MOST_EQUATIONS = 50_000
_UNPREDICTABLE = ("platform_index", "rng_uniform")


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
    is_plain &= _is_ours(eqn) and primitive.name not in _UNPREDICTABLE
    return is_plain and all(_is_harmless(x) for jaxpr in eqn.subjaxprs() for x in jaxpr.eqns)


def _is_exact(eqn: JaxprEqn) -> bool:
    return eqn.primitive.rounds_alike(*[atom.aval for atom in (*eqn.invars, *eqn.outvars)])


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
    # A last bit that differs in the compiled program could change a mask or an index.
    if all(x.value is not None for x in operands) and _is_harmless(eqn) and _is_exact(eqn):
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
    order, rows = -1 if eqn.rule_params.get("reverse") else 1, []
    if length * (1 + sum(1 for _ in equations(body))) > budget:
        xs = [_in_order(x, order) for x in xs]
        results = _any_number_of_steps(body, consts, carry, xs, length, budget)
        return results[:count] + [_in_order(y, order) for y in results[count:]]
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
    """A loop's results, from the pattern of one step at which only the constants are known."""
    given, count = consts + carry + xs, len(carry)
    if not (present := [x.dependence for x in given if x.dependence]):
        return [Facts()] * len(body.outvars)
    width, first, end = present[0].table.shape[1], len(consts), len(consts) + count
    varying = [i for i, x in enumerate(given) if x.dependence or first <= i < end]
    step = _pattern(body, consts + [Facts()] * (count + len(xs)), varying, budget)
    fixed = [i for i in varying if i < first]
    of_consts = _stacked(
        [given[i].dependence for i in fixed], [body.in_avals[i] for i in fixed], width
    )
    of_carry = _stacked([x.dependence for x in carry], body.in_avals[first:end], width)
    of_rows = Dependence(Pattern((0, width), dtype=bool), np.zeros((length, 0), int))
    if parts := in_one_table([x.dependence for x in xs if x.dependence]):
        of_rows = parts[0].at(np.hstack([x.rows.reshape(length, -1) for x in parts]))
    final, stacked = long_loops.repeated(step, of_consts, of_carry, of_rows)
    results = _parts(final, body.out_avals[:count]) + _parts(stacked, body.out_avals[count:])
    # A counter must be seen to depend on nothing, since it may be an index or end the loop.
    return _with([None if x.is_empty() else x for x in results])


def _parts(whole: Dependence, types: Sequence[Any]) -> list[Dependence]:
    """Cuts the last axis into arrays of these types."""
    pieces = np.split(whole.rows, np.cumsum([aval.size for aval in types], dtype=int), -1)
    return [
        whole.at(x.reshape(x.shape[:-1] + aval.shape))
        for x, aval in zip(pieces, types, strict=False)
    ]


def _in_order(x: Facts, order: int) -> Facts:
    return Facts(dependence=x.dependence and x.dependence.at(x.dependence.rows[::order]))


_CONTROL_FLOW = {"cond": _cond, "while": _while, "scan": _scan}
