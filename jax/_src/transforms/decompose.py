"""Replacing high-level primitives by simpler ones."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from jax._src import ops
from jax._src.base import caches
from jax._src.core.evaluation import evaluate
from jax._src.core.jaxpr import Jaxpr, JaxprEqn, Literal, Var, derived
from jax._src.core.primitive import Axis, Batched, Primitive, Site
from jax._src.core.staging import StagingTrace, stage
from jax._src.core.values import Array, ArrayImpl
from jax._src.types.dtypes import ExtendedDType

V = TypeVar("V")


def moves_extended_elements(primitive: Primitive, types: Sequence[Any]) -> bool:
    return primitive.structural and any(isinstance(x.dtype, ExtendedDType) for x in types)


def on_storage(primitive: Primitive, *operands: Array, **params: Any) -> Any:
    """Applies a structural primitive to an extended dtype, by mapping over the storage's axis."""
    dtype = next(x.dtype for x in operands if isinstance(x.dtype, ExtendedDType))
    (size,) = dtype.storage_shape
    axis = Axis(size)
    stored = [
        Batched(ops.to_physical(x), x.ndim) if x.dtype is dtype else Batched(x, None)
        for x in operands
    ]
    results = [
        ops.from_physical(ops.batched_at(result, len(result.shape), axis), dtype)
        for result in primitive.results(primitive.batch(axis, *stored, **params))
    ]
    return results if primitive.multiple_results else results[0]


@functools.cache
def _storage_rule(primitive: Primitive) -> Callable[..., Any]:
    return functools.partial(on_storage, primitive)


def trace_rule(
    rule: Callable[..., Any], primitive: Primitive, types: Sequence[Any], params: dict[str, Any]
) -> Jaxpr:
    """What `rule(*operands, **params)` does in place of `primitive`."""
    key = (rule, primitive, tuple(types), tuple(params.items()))
    try:
        hash(key)
    except TypeError:  # Primitives from elsewhere may take any object as a parameter.
        return _stage_rule(*key)
    return _stage_rule_once(*key)


def _stage_rule(rule: Callable[..., Any], primitive: Primitive, types: Any, params: Any) -> Jaxpr:
    return stage(lambda *operands: primitive.results(rule(*operands, **dict(params))), types)


_stage_rule_once = caches.memoize(1024)(_stage_rule)


def general_decomposition(eqn: JaxprEqn, types: Sequence[Any]) -> Jaxpr | None:
    """The jaxpr that the equation holds, or else what its primitive expands to."""
    body = eqn.primitive.body(**eqn.rule_params)
    if body is None and eqn.primitive.expand is not None:
        return trace_rule(eqn.primitive.expand, eqn.primitive, types, eqn.rule_params)
    return body


class Decomposer(Generic[V]):
    """Walks through a jaxpr, and into the decomposition of each primitive that has one.

    A subclass is an engine, which represents values as `V`.
    """

    @property
    def site(self) -> Site | None:
        """Where the result is to run, if that is known."""
        return None

    def supports(self, eqn: JaxprEqn, types: Sequence[Any]) -> bool:
        raise NotImplementedError

    def embed(self, array: ArrayImpl) -> V:
        raise NotImplementedError

    def apply(self, eqn: JaxprEqn, operands: list[V]) -> Sequence[V]:
        """Handles a primitive that is supported, or that has no decomposition."""
        raise NotImplementedError

    def decomposition(self, eqn: JaxprEqn, types: Sequence[Any]) -> Jaxpr | None:
        """How the intermediates of a first-order rule are cut is left to the compiler."""
        primitive, params, site = eqn.primitive, eqn.rule_params, self.site
        if any(aval.is_annotated for aval in types) and not any(eqn.subjaxprs()):
            types = [x.annotated(None, x.manual_axes) if x.is_annotated else x for x in types]
        if moves_extended_elements(primitive, types):
            return trace_rule(_storage_rule(primitive), primitive, types, params)
        if site and (rule := primitive.decomposition(site, *types, **params)):
            return trace_rule(rule, primitive, types, params)
        return None if self.supports(eqn, types) else general_decomposition(eqn, types)

    def step(self, eqn: JaxprEqn, operands: list[V]) -> Sequence[V]:
        inner = self.decomposition(eqn, [atom.aval for atom in eqn.invars])
        return self.apply(eqn, operands) if inner is None else self.walk(inner, operands)

    def walk(self, jaxpr: Jaxpr, inputs: Sequence[V]) -> list[V]:
        values: dict[Var, V] = dict(zip(jaxpr.invars, inputs, strict=True))
        values.update(zip(jaxpr.constvars, map(self.embed, jaxpr.consts), strict=True))

        def read(atoms: Sequence[Var | Literal]) -> list[V]:
            return [self.embed(a.array) if isinstance(a, Literal) else values[a] for a in atoms]

        for eqn in jaxpr.eqns:
            values.update(zip(eqn.outvars, self.step(eqn, read(eqn.invars)), strict=True))
        return read(jaxpr.outvars)


class _InliningTrace(StagingTrace):
    def process(self, primitive: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Any:
        body = primitive.body(**params) if primitive.transparent else None
        if body is None:
            return self.record(primitive, operands, params)
        with self:
            return evaluate(body, operands)


@derived
def inline_calls(jaxpr: Jaxpr) -> Jaxpr:
    """The same program without its outermost `jit` boundaries, for analyses that go by equation."""
    if not any(eqn.primitive.transparent for eqn in jaxpr.eqns):
        return jaxpr
    with _InliningTrace() as trace:
        return trace.finish(evaluate(jaxpr, [trace.new_input(aval) for aval in jaxpr.in_avals]))
