"""The trace at the bottom of every chain, which computes."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from typing import Any

from _javelin import native

from jax._src.base import caches
from jax._src.compiled.programs import list_structure
from jax._src.compiled.resharding import reshard, whole_along_sliced_axes
from jax._src.core.primitive import Primitive
from jax._src.core.staging import stage
from jax._src.core.trace import Trace, raise_escaped
from jax._src.core.values import ArrayImpl
from jax._src.devices.placements import Placements, placements_of
from jax._src.eager import debug_checks, dispatch, guards, offsets, repeated
from jax._src.eager.replay import quickest_plan
from jax._src.ops.dynamic_slicing import dynamic_slice_p
from jax._src.ops.sharding_constraint import sharding_constraint_p
from jax._src.ops.slicing import slice_p
from jax._src.options import config


class RootTrace(Trace):
    computes_on_arrays = recalls = True
    eager_lanes = 1
    recall: Any = staticmethod(repeated.recall)

    def __init__(self) -> None:
        super().__init__(parent=self)

    def process(self, primitive: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Any:
        for operand in operands:
            if type(operand) is not ArrayImpl:
                raise_escaped(operand)
        context = config.current()
        if context.is_watched:
            watcher = guards if context.has_guards else debug_checks
            return watcher.process(primitive, operands, params)
        if primitive.has_impl:
            return primitive.impl(*operands, **params)
        if primitive is sharding_constraint_p:
            return reshard(*operands, **params)
        types = [operand.aval for operand in operands]
        if primitive.has_eager_rule:
            try:
                kernel, inferred = _prepare_once(context.cache_key, primitive, *types, **params)
            except TypeError:  # A parameter has no hash, or else `infer` is about to raise again.
                inferred = None
            if inferred is None:
                kernel, inferred = _prepare(context.cache_key, primitive, *types, **params)
            if kernel is dispatch.EAGER_RULE and primitive.eager:
                result = native.run_kernel(primitive.eager, operands, params, inferred)
            else:
                result = kernel and native.run_kernel(kernel, operands, {}, inferred)
            if result is not None:
                return result
        if (result := offsets.try_run(primitive, operands, params)) is not None:
            return result
        plan = _plan(primitive, tuple(types), tuple(params.items()), placements_of(operands))
        results = plan.launch(list(operands))
        return results if primitive.multiple_results else results[0]


def _prepare(_context: Any, primitive: Primitive, /, *types: Any, **params: Any) -> tuple[Any, Any]:
    """The kernel, which is None if no eager one will do, and the type of the result."""
    inferred = primitive.infer(*types, **params)
    return dispatch.kernel_for(primitive, types, inferred, params), inferred


_prepare_once = functools.lru_cache(2048, typed=True)(_prepare)
caches.register(_prepare_once)
os.register_at_fork(after_in_child=_prepare_once.cache_clear)


@caches.memoize(1024)
def _plan(
    primitive: Primitive, types: tuple[Any, ...], params: tuple[Any, ...], placements: Placements
) -> native.Plan:
    bind: Any = functools.partial(primitive.bind, **dict(params))
    if primitive in (slice_p, dynamic_slice_p):
        bind = whole_along_sliced_axes(bind, placements[0])
    jaxpr = stage(lambda *operands: primitive.results(bind(*operands)), types)
    return quickest_plan(jaxpr, primitive.name, list_structure(len(jaxpr.outvars)), placements)


ROOT = RootTrace()
native.install_hooks(root_trace=ROOT, kernel_context=dispatch.KERNEL_CONTEXT)
