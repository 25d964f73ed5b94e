"""Generated code as the eager kernel of an elementwise function that NumPy is slow at.

It is compiled for a few lengths only, so that a new shape seldom waits for the compiler.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from _javelin import native

from jax._src.base import caches, locks
from jax._src.compiled.programs import list_structure
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.primitive import Primitive
from jax._src.core.staging import stage
from jax._src.graph.nodes import Region
from jax._src.transforms.lower import Lowering
from jax._src.types.array_type import ArrayType


def own_plan(jaxpr: Jaxpr, out: Lowering, graph: Region) -> native.Plan:
    """Compiles the graph that `out` made of `jaxpr`, for arrays on the first CPU device."""
    with locks.compiler:
        from jax._src.cpu import programs  # LLVM is slow to load.

    lowered = programs.prepare(out, graph, {}, None)
    assert lowered is not None
    return native.Plan(
        lowered.executable().schedule,
        lowered.constants,
        [(i, False, None) for i in range(len(graph.arguments))],
        [(aval.annotated(), aval.annotated(), None) for aval in jaxpr.out_avals],
        [],
        list_structure(len(jaxpr.outvars)),
    )


@caches.memoize(1024)
def _plan(primitive: Primitive, types: tuple[ArrayType, ...], params: Any) -> native.Plan:
    bind = functools.partial(primitive.bind, **dict(params))
    jaxpr, out = stage(lambda *operands: [bind(*operands)], types), Lowering("cpu")
    return own_plan(jaxpr, out, out.graph_of(jaxpr))


class GeneratedKernel:
    """Lays its operands out as vectors, and fills those up with their first element."""

    def __init__(
        self, primitive: Primitive, result: ArrayType, types: Any, params: dict[str, Any]
    ) -> None:
        self._shape, self._size = result.shape, result.size
        step = 1 << result.size.bit_length() - 2
        length = -(-result.size // step) * step
        self._types = [ArrayType((length,) if x.shape else (), x.dtype) for x in types]
        self._plan = _plan(primitive, tuple(self._types), tuple(params.items()))

    def __call__(self, *operands: np.ndarray) -> np.ndarray:
        (result,) = self._plan.launch(list(map(self._filled, operands, self._types)))
        return native.view(result)[: self._size].reshape(self._shape)

    def _filled(self, x: np.ndarray, vector_type: ArrayType) -> Any:
        if not vector_type.shape:
            return native.copy_as(x, vector_type)
        vector = np.empty(vector_type.shape, x.dtype)
        vector[: self._size].reshape(self._shape)[...] = x
        vector[self._size :] = vector[0]
        return native.copy_as(vector, vector_type)
