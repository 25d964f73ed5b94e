"""The tables through which other packages give their primitives rules, in JAX's signatures."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from jax._src import ops
from jax._src.core.evaluation import evaluate
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.primitive import Axis, Batched, Linear, Primitive, Tangent
from jax._src.core.values import Array, as_array
from jax._src.types.array_type import ArrayType

Rule = Callable[..., Any]


@dataclasses.dataclass(frozen=True)
class Zero:
    """A tangent or cotangent that is known to be zero."""

    aval: ArrayType


def instantiate_zeros(tangent: Any) -> Any:
    """An array of zeros in place of a `Zero`. Anything else is returned as it is."""
    return ops.filled(tangent.aval, 0) if isinstance(tangent, Zero) else tangent


def is_undefined_primal(x: Any) -> bool:
    """Whether `x` stands for an operand that a transpose rule must give a cotangent for."""
    return isinstance(x, Linear)


def _outward(tangent: Tangent, primal_type: Any) -> Any:
    return Zero(primal_type.to_tangent_aval()) if tangent is None else tangent


def _inward(tangent: Any) -> Tangent:
    return None if tangent is None or isinstance(tangent, Zero) else as_array(tangent, "A tangent")


def _each(primitive: Primitive, function: Callable[..., Any], *results: Any) -> Any:
    return list(map(function, *results)) if primitive.multiple_results else function(*results)


class RuleTable(dict[Primitive, Rule]):
    """Storing a rule here sets the primitive's own rule to an adapter around it."""

    def __init__(self, name: str, adapt: Callable[[Primitive, Rule], Rule]) -> None:
        self._name, self._adapt = name, adapt

    def __setitem__(self, primitive: Primitive, rule: Rule) -> None:
        super().__setitem__(primitive, rule)
        setattr(primitive, self._name, self._adapt(primitive, rule))


def _adapt_jvp(primitive: Primitive, rule: Rule) -> Rule:
    def jvp(primals: Sequence[Any], tangents: Sequence[Tangent], /, **params: Any) -> Any:
        given = tuple(_outward(t, x.aval) for t, x in zip(tangents, primals, strict=True))
        result, tangent = rule(tuple(primals), given, **params)
        return _each(primitive, as_array, result), _each(primitive, _inward, tangent)

    return jvp


def _adapt_transpose(primitive: Primitive, rule: Rule) -> Rule:
    def transpose(cotangent: Any, /, *operands: Any, **params: Any) -> list[Tangent]:
        if primitive.multiple_results:
            cotangent = list(
                map(_outward, cotangent, primitive.infer(*[x.aval for x in operands], **params))
            )
        return list(map(_inward, rule(cotangent, *operands, **params)))

    return transpose


def _adapt_batch(primitive: Primitive, rule: Rule) -> Rule:
    def batched(value: Any, dim: int | None) -> Batched:
        array = as_array(value)
        return Batched(array, None if dim is None else dim % array.ndim)

    def batch(axis: Axis, /, *operands: Batched, **params: Any) -> Any:
        values, dims = zip(*operands, strict=True)
        return _each(primitive, batched, *rule(values, dims, **params))

    return batch


primitive_jvps = RuleTable("jvp", _adapt_jvp)
primitive_transposes = RuleTable("transpose", _adapt_transpose)
primitive_batchers = RuleTable("batch", _adapt_batch)


@dataclasses.dataclass(frozen=True)
class _TracedLowering:
    function: Rule


def lower_fun(fun: Rule, multiple_results: bool = True) -> _TracedLowering:
    """A lowering that traces `fun(*operands, **params)` in the primitive's place."""
    return _TracedLowering(fun)


def register_lowering(prim: Primitive, rule: _TracedLowering) -> _TracedLowering:
    """Lets `prim` be compiled. The rule must come from `lower_fun`."""
    if not isinstance(rule, _TracedLowering):
        raise NotImplementedError(
            "Lowering rules that build MLIR objects are not supported. Use `mlir.lower_fun`."
        )
    prim.expand = rule.function
    return rule


def eval_jaxpr(jaxpr: Jaxpr, consts: Sequence[Any], *args: Any) -> list[Array]:
    """Runs `jaxpr` under the current transformation."""
    return evaluate(Jaxpr(jaxpr.invars, jaxpr.outvars, jaxpr.eqns, jaxpr.constvars, consts), args)
