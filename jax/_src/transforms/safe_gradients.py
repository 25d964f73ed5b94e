"""Transposing so that a cotangent of exactly zero contributes exactly zero.

No rule knows of this. A trace watches each transpose rule, sees which values stem from the
cotangent, and changes the products that have such a factor.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.core.evaluation import evaluate
from jax._src.core.jaxpr import JaxprEqn
from jax._src.core.primitive import Primitive, Tangent
from jax._src.core.trace import Trace
from jax._src.core.values import Array
from jax._src.ops import absorbing
from jax._src.ops.arithmetic import div_p, mul_p
from jax._src.ops.products import Bilinear
from jax._src.types import dtypes


def transpose_safely(eqn: JaxprEqn, cotangent: Any, operands: Sequence[Any]) -> Sequence[Tangent]:
    """Runs the equation's transpose rule."""
    rule = functools.partial(eqn.primitive.transpose, cotangent, *operands, **eqn.rule_params)
    if any(eqn.subjaxprs()):  # Its equations come here in turn.
        return rule()
    with _AbsorbingTrace(masks.drop_none(eqn.primitive.results(cotangent))):
        return rule()


class _AbsorbingTrace(Trace):
    def __init__(self, cotangents: Sequence[Array]) -> None:
        super().__init__()
        # Holds each value too, so that its id is not reused.
        self._cotangents = {id(x): x for x in cotangents}

    def process(self, primitive: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Any:
        flags = tuple(id(x) in self._cotangents for x in operands)
        if not any(flags):
            return primitive.bind(*operands, **params)
        body = primitive.body(**params) if primitive.transparent else None
        if body is not None:
            with self:
                return evaluate(body, operands)
        result = _apply(primitive, operands, flags, params)
        for x in primitive.results(result):
            if dtypes.is_inexact(x.dtype):
                self._cotangents[id(x)] = x
        return result


def _apply(
    primitive: Primitive, operands: Sequence[Any], flags: Mask, params: dict[str, Any]
) -> Any:
    if primitive is mul_p:
        return absorbing.mul(operands[0], operands[1], (flags[0], flags[1]))
    if primitive is div_p and flags[0]:
        return absorbing.div(*operands)
    if isinstance(primitive, Bilinear) and not all(flags):
        return _contract(primitive, operands, flags, params)
    result = primitive.bind(*operands, **params)
    if primitive.solves and flags[-1]:
        return _solved(result, operands[-1])
    return result


def _contract(
    primitive: Primitive, operands: Sequence[Array], flags: Mask, params: dict[str, Any]
) -> Array:
    """Leaves out what is not finite, and gives NaN where that meets a nonzero cotangent."""
    (cotangent,), (other,) = masks.where(flags, operands), masks.where_not(flags, operands)
    if not dtypes.is_inexact(other.dtype):
        return primitive.bind(*operands, **params)

    def product(cotangent: Array, other: Array) -> Array:
        return primitive.bind(*masks.merge(flags, [cotangent], [other]), **params)

    is_finite = ops.is_finite(ops.abs(other))
    result = product(cotangent, ops.zero_unless(is_finite, other))
    meetings = product(
        ops.convert_like(_is_nonzero(cotangent), cotangent),
        ops.convert_like(ops.bitwise_not(is_finite), other),
    )
    return ops.select(_is_nonzero(meetings), ops.filled(result.aval, np.nan), result)


def _solved(solution: Array, right_side: Array) -> Array:
    """Clears the NaN from each system whose right side is all zero."""
    axes = range(solution.ndim - 2, solution.ndim)
    is_used = ops.expand_dims(ops.reduce_or(_is_nonzero(right_side), axes), axes)
    keep = ops.bitwise_or(ops.broadcast_to(is_used, solution.shape), ops.eq(solution, solution))
    return ops.zero_unless(keep, solution)


def _is_nonzero(x: Array) -> Array:
    return ops.ne(x, ops.constant(x, 0))
