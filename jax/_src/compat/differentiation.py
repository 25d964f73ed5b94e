"""`jax.interpreters.ad`. There a zero tangent is a `Zero`, where ours is None."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

from jax._src import ops
from jax._src.compat.jaxprs import as_mask
from jax._src.compat.rules import Rule, RuleTable, each
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.primitive import Linear, Primitive, Tangent
from jax._src.core.values import Array, as_array, typeof
from jax._src.pytrees import tree
from jax._src.pytrees.tree_nodes import register_pytree_node, register_static
from jax._src.transforms import jvp as forward_mode
from jax._src.transforms.transpose import transpose_call
from jax._src.types.array_type import ArrayType


@register_static
@dataclasses.dataclass(frozen=True)
class Zero:
    """A tangent or cotangent that is known to be zero. As a pytree it has no leaves."""

    aval: ArrayType

    @staticmethod
    def from_primal_value(val: Any) -> Zero:
        return Zero(typeof(val).to_tangent_aval())


register_pytree_node(Linear, lambda x: ((), x.aval), lambda aval, _: Linear(aval))


def zeros_like_aval(aval: ArrayType) -> Array:
    """An array of zeros of this type."""
    return ops.filled(aval, 0)


def instantiate_zeros(tangent: Any) -> Any:
    """An array of zeros in place of a `Zero`. Anything else is returned as it is."""
    return zeros_like_aval(tangent.aval) if isinstance(tangent, Zero) else tangent


def is_undefined_primal(x: Any) -> bool:
    """Whether `x` stands for an operand that a transpose rule must give a cotangent for."""
    return isinstance(x, Linear)


def add_jaxvals(x: Any, y: Any) -> Array:
    """The sum of two arrays of one type."""
    return ops.add(x, y)


def add_tangents(x: Any, y: Any) -> Any:
    """The sum of two tangents, either of which may be a `Zero`."""
    return y if isinstance(x, Zero) else x if isinstance(y, Zero) else ops.add(x, y)


def _outward(tangent: Tangent, primal: Any) -> Any:
    if tangent is not None:
        return tangent
    return Zero((primal if isinstance(primal, ArrayType) else primal.aval).to_tangent_aval())


def _inward(tangent: Any) -> Tangent:
    return None if tangent is None or isinstance(tangent, Zero) else as_array(tangent, "A tangent")


def _our_jvp(primitive: Primitive, rule: Rule) -> Rule:
    def jvp(primals: Sequence[Any], tangents: Sequence[Tangent], /, **params: Any) -> Any:
        result, tangent = rule(tuple(primals), tuple(map(_outward, tangents, primals)), **params)
        return each(primitive, as_array, result), each(primitive, _inward, tangent)

    return jvp


def _their_jvp(primitive: Primitive, rule: Rule) -> Rule:
    def jvp(primals: Sequence[Any], tangents: Sequence[Any], /, **params: Any) -> Any:
        given = list(map(_inward, tangents))
        if all(tangent is None for tangent in given):
            result = primitive.bind(*primals, **params)
            return result, each(primitive, Zero.from_primal_value, result)
        result, tangent = rule(list(map(as_array, primals)), given, **params)
        return result, each(primitive, _outward, tangent, result)

    return jvp


def _our_transpose(primitive: Primitive, rule: Rule) -> Rule:
    def transpose(cotangent: Any, /, *operands: Any, **params: Any) -> list[Tangent]:
        if primitive.multiple_results and any(term is None for term in cotangent):
            types = primitive.infer(*[x.aval for x in operands], **params)
            cotangent = list(map(_outward, cotangent, types))
        terms = rule(cotangent, *operands, **params)
        return [None] * len(operands) if terms is Zero else list(map(_inward, terms))

    return transpose


def _their_transpose(primitive: Primitive, rule: Rule) -> Rule:
    def transpose(cotangent: Any, /, *operands: Any, **params: Any) -> list[Any]:
        given, terms = each(primitive, _inward, cotangent), [None] * len(operands)
        if any(term is not None for term in primitive.results(given)):
            terms = rule(given, *operands, **params)
        pairs = zip(terms, operands, strict=True)
        return [_outward(term, x) if isinstance(x, Linear) else None for term, x in pairs]

    return transpose


primitive_jvps = RuleTable("jvp", _our_jvp, _their_jvp)
primitive_transposes = RuleTable("transpose", _our_transpose, _their_transpose)


def get_primitive_transpose(p: Primitive) -> Rule:
    """The transpose rule of `p`."""
    if p not in primitive_transposes:
        raise NotImplementedError(
            f"Transpose rule (for reverse-mode differentiation) for '{p}' not implemented"
        )
    return primitive_transposes[p]


def defjvp2(primitive: Primitive, *jvprules: Rule | None) -> None:
    """Sets a rule `rule(tangent, result, *operands)` for each operand. None stands for zero."""

    def jvp(primals: Sequence[Any], tangents: Sequence[Any], /, **params: Any) -> Any:
        result = primitive.bind(*primals, **params)
        terms = [
            rule(tangent, result, *primals, **params)
            for rule, tangent in zip(jvprules, tangents, strict=False)
            if rule is not None and not isinstance(tangent, Zero)
        ]
        return result, functools.reduce(add_tangents, terms, Zero.from_primal_value(result))

    primitive_jvps[primitive] = jvp


def defjvp(primitive: Primitive, *jvprules: Rule | None) -> None:
    """Like `defjvp2`, with rules that do not take the result."""

    def taking_result(rule: Rule) -> Rule:
        return lambda tangent, _, /, *operands, **params: rule(tangent, *operands, **params)

    defjvp2(primitive, *[rule and taking_result(rule) for rule in jvprules])


def deflinear2(primitive: Primitive, transpose_rule: Rule) -> None:
    """Sets the rules of a linear primitive from `transpose_rule(cotangent, *operands)`."""

    def jvp(primals: Sequence[Any], tangents: Sequence[Any], /, **params: Any) -> Any:
        result = primitive.bind(*primals, **params)
        return result, primitive.bind(*map(instantiate_zeros, tangents), **params)

    primitive_jvps[primitive], primitive_transposes[primitive] = jvp, transpose_rule


def deflinear(primitive: Primitive, transpose_rule: Rule) -> None:
    """Like `deflinear2`, with a rule that does not take the operands."""
    deflinear2(primitive, lambda cotangent, /, *_, **params: transpose_rule(cotangent, **params))


def defbilinear(prim: Primitive, lhs_rule: Rule, rhs_rule: Rule) -> None:
    """Sets the rules of a product. `rule(cotangent, x, y)` gives the cotangent of one factor."""

    def transpose(cotangent: Any, x: Any, y: Any, /, **params: Any) -> tuple[Any, Any]:
        if is_undefined_primal(x):
            return lhs_rule(cotangent, x, y, **params), None
        return None, rhs_rule(cotangent, x, y, **params)

    defjvp(
        prim,
        lambda tangent, x, y, /, **params: prim.bind(tangent, y, **params),
        lambda tangent, x, y, /, **params: prim.bind(x, tangent, **params),
    )
    primitive_transposes[prim] = transpose


def jvp(
    fun: Rule,
    primals: Sequence[Any],
    tangents: Sequence[Any],
    has_aux: bool = False,
    instantiate: bool | Sequence[bool] = True,
    transform_stack: bool = True,
) -> tuple[Any, ...]:
    """Like `jax.jvp` on flat arguments, with `Zero`s among the tangents that go in and come out."""
    with forward_mode.JVPTrace() as trace:
        result = fun(*map(trace.wrap, map(as_array, primals), map(_inward, tangents)))
    result, aux = result if has_aux else (result, None)
    leaves, structure = tree.flatten(result)
    results, terms = trace.unwrap(list(map(as_array, leaves)))
    required = as_mask(instantiate, len(results))
    terms = forward_mode.nonzero_results(terms, [x.aval for x in results], required)
    aux = tree.map(lambda leaf: trace.unwrap([leaf])[0][0], aux)
    changes = structure.unflatten(map(_outward, terms, results))
    return structure.unflatten(results), changes, *[aux] * has_aux


def jvp_jaxpr(
    jaxpr: Jaxpr, nonzeros: Sequence[bool], instantiate: bool | Sequence[bool]
) -> tuple[Jaxpr, list[bool]]:
    """A jaxpr from inputs and their nonzero tangents to the same of outputs, and their mask."""
    required = as_mask(instantiate, len(jaxpr.outvars))
    derivative = forward_mode.jvp_jaxpr(jaxpr, tuple(nonzeros), required)
    return derivative.jaxpr, list(derivative.nonzero)


def backward_pass(
    jaxpr: Jaxpr,
    transform_stack: bool,
    consts: Sequence[Any],
    primals_in: Sequence[Any],
    cts_in: Sequence[Any],
) -> list[Any]:
    """A cotangent for each input of a jaxpr that is linear in its `UndefinedPrimal`s."""
    terms = transpose_call(jaxpr.replace(consts=consts), primals_in, list(map(_inward, cts_in)))
    return list(map(_outward, terms, jaxpr.invars))


def eval_jaxpr_transpose(
    prim: Primitive, ct: Sequence[Any], *args: Any, call_jaxpr: Jaxpr, **params: Any
) -> list[Any]:
    """The transpose rule of a primitive that only calls its `call_jaxpr`."""
    return backward_pass(call_jaxpr, False, call_jaxpr.consts, args, ct)
