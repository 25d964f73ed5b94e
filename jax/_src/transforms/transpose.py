"""Transposition of linear programs, which makes reverse mode out of forward mode."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from _javelin import native

from jax._src import ops
from jax._src.base import masks, source
from jax._src.base.masks import Mask
from jax._src.base.repetition import Recalled
from jax._src.core.evaluation import evaluate
from jax._src.core.jaxpr import Atom, Jaxpr, JaxprEqn, Literal, derived
from jax._src.core.primitive import Linear, Tangent
from jax._src.core.scopes import within
from jax._src.core.staging import StagingTrace
from jax._src.core.trace import current_trace
from jax._src.core.values import Array
from jax._src.options import config
from jax._src.transforms.inlined import inlined_p
from jax._src.transforms.jvp import Differentiated, nonzero_results
from jax._src.transforms.prune import prune_jaxpr
from jax._src.transforms.safe_gradients import transpose_safely
from jax._src.transforms.split import SplitTrace


def backward_pass(
    jaxpr: Jaxpr, cotangents: Sequence[Tangent], initial: Sequence[Tangent] = ()
) -> list[Tangent]:
    """The cotangents of the inputs of a jaxpr that a `SplitTrace` recorded.

    Every equation in such a jaxpr depends on an input, and everything else is a constant.
    A custom backward rule need not be linear. So it runs if an output depends on its equation, at
    whatever depth that lies, even if all its cotangents are None.

    Args:
      initial: what each input's cotangent is added to.
    """
    if has_custom_rules := _has_custom_rules(jaxpr):
        jaxpr = prune_jaxpr(jaxpr).jaxpr
    constants: dict[Atom, Any] = dict(zip(jaxpr.constvars, jaxpr.consts, strict=True))
    totals: dict[Atom, Any] = {
        var: x for var, x in zip(jaxpr.invars, initial, strict=False) if x is not None
    }

    def operand(atom: Atom) -> Any:
        if isinstance(atom, Literal):
            return atom.array
        return constants[atom] if atom in constants else Linear(atom.aval)

    def accumulate(atoms: Sequence[Atom], terms: Sequence[Tangent]) -> None:
        for atom, term in zip(atoms, terms, strict=True):
            if term is not None and not isinstance(atom, Literal) and atom not in constants:
                aval: Any = atom.aval
                if aval.is_annotated or getattr(term, "aval", None) is not aval:
                    term = ops.conform(term, cotangent_type(aval))
                totals[atom] = ops.add(totals[atom], term) if atom in totals else term

    options = config.current()
    rule = transpose_safely if options.safe_gradients else _transpose
    is_debugged = options.debug_nans or options.debug_infs or options.debug_key_reuse
    accumulate(jaxpr.outvars, cotangents)
    outer = native.swap_location(None)
    try:
        for eqn in reversed(jaxpr.eqns):
            if eqn.primitive is inlined_p:
                _pull_through(eqn, constants, totals)
                continue
            given = [totals.pop(var, None) for var in eqn.outvars]
            runs = any(cotangent is not None for cotangent in given)
            if runs or (has_custom_rules and _holds_custom_rule(eqn)):
                native.swap_location(source.Backward(eqn.location) if is_debugged else eqn.location)
                if eqn.outvars and eqn.outvars[0].aval.is_annotated:
                    given = [x if x is None else _for_rule(eqn, x) for x in given]
                cotangent = given if eqn.primitive.multiple_results else given[0]
                scoped = within(eqn.scope)(rule) if eqn.scope else rule
                accumulate(eqn.invars, scoped(eqn, cotangent, list(map(operand, eqn.invars))))
    finally:
        native.swap_location(outer)
    return [totals.get(var) for var in jaxpr.invars]


def _pull_through(eqn: JaxprEqn, constants: dict[Atom, Any], totals: dict[Atom, Any]) -> None:
    """Adds to the cotangents of the linear operands of an `inlined_p`."""
    if totals.keys().isdisjoint(eqn.outvars):
        return
    jaxpr, count = eqn.rule_params["jaxpr"], eqn.rule_params["num_residuals"]
    linear, operands, flags = eqn.invars[count:], [], []
    for x in eqn.invars[:count]:
        operands.append(x.array if type(x) is Literal else constants[x])
    for var in (*eqn.outvars, *linear):
        flags.append(var in totals)
        if flags[-1]:
            operands.append(totals.pop(var))
    trace, function = current_trace(), functools.partial(_transposed, jaxpr, count, flags)
    recalled = trace.recalls and trace.recall((jaxpr, *flags), function, operands)
    terms, positions = recalled or function(*operands)
    for i, position in enumerate(positions):
        totals[linear[position]] = terms[i]


def _transposed(jaxpr: Jaxpr, count: int, flags: Sequence[bool], *inputs: Any) -> Recalled:
    """Takes `count` residuals, then the flagged cotangents of the results and the linear inputs.

    It gives the new cotangents of those inputs that have any, and their positions.
    """
    closed = jaxpr.replace(
        invars=jaxpr.invars[count:],
        constvars=jaxpr.constvars + jaxpr.invars[:count],
        consts=[*jaxpr.consts, *inputs[:count]],
    )
    given, num_results = masks.spread(flags, inputs[count:]), len(jaxpr.outvars)
    terms = backward_pass(closed, given[:num_results], given[num_results:])
    return masks.drop_none(terms), [i for i, x in enumerate(terms) if x is not None]


def _for_rule(eqn: JaxprEqn, cotangent: Array) -> Array:
    """A rule is linear, so inside `shard_map` it may take each device's term as any value."""
    if not cotangent.aval.unreduced or any(eqn.subjaxprs()):
        return cotangent
    return ops.relabelled(cotangent, cotangent.aval.manual_axis_type.unreduced, "varying")


def _has_custom_rules(jaxpr: Jaxpr) -> bool:
    return any(
        _holds_custom_rule(eqn)
        for eqn in jaxpr.eqns
        if eqn.primitive.multiple_results and eqn.primitive is not inlined_p
    )


_body_has_custom_rules = derived(_has_custom_rules)


def _holds_custom_rule(eqn: JaxprEqn) -> bool:
    if eqn.primitive.prune is None:
        return eqn.primitive.holds == "transpose_rule"
    return any(map(_body_has_custom_rules, eqn.subjaxprs()))


def _transpose(eqn: JaxprEqn, cotangent: Any, operands: Sequence[Any]) -> Sequence[Tangent]:
    return eqn.primitive.transpose(cotangent, *operands, **eqn.rule_params)


def transpose_call(
    jaxpr: Jaxpr, operands: Sequence[Any], cotangents: Sequence[Tangent]
) -> list[Tangent]:
    """A cotangent for each `Linear` operand of a jaxpr that is linear in those, else None."""
    linear = linear_mask(operands)
    with SplitTrace() as trace:
        inputs = [trace.new_input(x.aval) if isinstance(x, Linear) else x for x in operands]
        linear_part = trace.finish(evaluate(jaxpr, inputs))
    return masks.spread(linear, backward_pass(linear_part, cotangents))


def cotangent_type(aval: Any) -> Any:
    """For the type of a tangent, or of anything that has no cotangent."""
    return aval.to_ct_aval() if aval.is_annotated else aval


def linear_mask(operands: Sequence[Any]) -> Mask:
    return tuple(isinstance(operand, Linear) for operand in operands)


@derived
def transpose_jaxpr(
    jaxpr: Jaxpr, linear: Mask, nonzero: Mask, required: Mask | None = None
) -> Differentiated:
    """Maps (inputs that are not `linear`, the `nonzero` cotangents) to the nonzero cotangents.

    `required`, and the mask that is returned, have an entry for each input.
    """
    with StagingTrace() as trace:
        operands = [
            Linear(aval) if is_linear else trace.new_input(aval)
            for aval, is_linear in zip(jaxpr.in_avals, linear, strict=True)
        ]
        given = [trace.new_input(cotangent_type(x)) for x in masks.where(nonzero, jaxpr.out_avals)]
        cotangents = transpose_call(jaxpr, operands, masks.spread(nonzero, given))
        cotangents = nonzero_results(cotangents, [*map(cotangent_type, jaxpr.in_avals)], required)
        return Differentiated(trace.finish(masks.drop_none(cotangents)), masks.present(cotangents))
