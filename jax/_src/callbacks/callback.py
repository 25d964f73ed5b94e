"""The primitives that call Python from a transformed or compiled function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jax._src import ops
from jax._src.base import masks
from jax._src.control.scan import scan
from jax._src.core import effects
from jax._src.core.primitive import Axis, Batched, Primitive, Tangent, usual
from jax._src.core.values import Array
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.types.array_type import ArrayType

VMAP_METHODS = (
    "sequential",
    "sequential_unrolled",
    "expand_dims",
    "broadcast_all",
    "legacy_vectorized",
)

Function = Callable[[Sequence[Array], Sequence[ArrayType]], Sequence[Array]]
"""`function(operands, result_types)` gives arrays of exactly those types."""


class Callback(Primitive):
    """Its parameters include `callback`, a `Function`, and `result_avals`."""

    multiple_results = True

    def infer(
        self, *types: Any, result_avals: Sequence[ArrayType], **params: Any
    ) -> list[ArrayType]:
        return list(result_avals)

    def impl(
        self, *operands: Array, callback: Function, result_avals: Any, **params: Any
    ) -> Sequence[Array]:
        return callback(operands, result_avals)

    def jvp(self, *_: Any, **params: Any) -> Any:
        raise ValueError(
            f"{self} does not support JVP. Give the function that calls it a jax.custom_jvp, or "
            "pass its arguments through lax.stop_gradient."
        )

    def lower(self, out: Builder, result: list[Any], *operands: Node, **params: Any) -> list[Node]:
        def function(*arrays: Array) -> Sequence[Array]:
            return self.impl(*arrays, **params)

        has_effect = bool(self.effects(**params))
        return out.multi_op(
            "host_call", *operands, types=result, function=function, has_effect=has_effect
        )

    def one_at_a_time(
        self, axis: Axis, operands: Sequence[Batched], unroll: bool, params: Any
    ) -> list[Batched]:
        is_mapped = [x.dim is not None for x in operands]
        shared = [x.value for x in masks.where_not(is_mapped, operands)]
        stacked = [ops.batched_at(x, 0, axis) for x in masks.where(is_mapped, operands)]

        def step(_: None, each: list[Array]) -> tuple[None, list[Array]]:
            return None, list(self.bind(*masks.merge(is_mapped, each, shared), **params))

        return [Batched(x, 0) for x in scan(step, None, stacked, axis.size, unroll=unroll)[1]]


class PureCallback(Callback):
    hints = usual(sharding=None)
    may_not_return = True

    def batch(self, axis: Axis, *operands: Batched, **params: Any) -> list[Batched]:
        method = params["vmap_method"]
        if method is None:
            raise NotImplementedError(
                f"vmap of {self} needs a vmap_method, one of {', '.join(VMAP_METHODS)}."
            )
        if method.startswith("sequential"):
            return self.one_at_a_time(axis, operands, method != "sequential", params)

        def passed(x: Batched) -> Array:
            if x.dim is not None or method == "broadcast_all":
                return ops.batched_at(x, 0, axis)
            return ops.expand_dims(x.value, [0]) if method == "expand_dims" else x.value

        stacked = tuple(aval.with_axis(0, axis.size) for aval in params["result_avals"])
        results = self.bind(*map(passed, operands), **params | {"result_avals": stacked})
        return [Batched(x, 0) for x in results]


class IOCallback(Callback):
    hints = usual(sharding=None)

    def effects(self, *types: Any, ordered: bool, **params: Any) -> effects.Effects:
        return frozenset([effects.OrderedIOEffect() if ordered else effects.IOEffect()])

    def batch(self, axis: Axis, *operands: Batched, **params: Any) -> list[Batched]:
        if params["ordered"]:
            raise ValueError("Cannot `vmap` an ordered io_callback. Use lax.map, or ordered=False.")
        return self.one_at_a_time(axis, operands, False, params)


class DebugCallback(Callback):
    """It has no results. It sees primals, and no tangents."""

    def effects(self, *types: Any, ordered: bool, **params: Any) -> effects.Effects:
        return frozenset([effects.OrderedDebugEffect() if ordered else effects.DebugEffect()])

    def jvp(self, primals: Sequence[Array], tangents: Any, /, **params: Any) -> Any:
        return self.bind(*primals, **params), []

    def transpose(self, cotangents: Any, *operands: Any, **params: Any) -> list[Tangent]:
        return [None] * len(operands)

    def batch(self, axis: Axis, *operands: Batched, **params: Any) -> list[Batched]:
        return self.one_at_a_time(axis, operands, False, params)


pure_callback_p = PureCallback("pure_callback")
io_callback_p = IOCallback("io_callback")
debug_callback_p = DebugCallback("debug_callback")
