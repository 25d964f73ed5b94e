"""Identities that mark a value, or stop differentiation or the compiler."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from jax._src import ops
from jax._src.core.effects import Effect, Effects
from jax._src.core.primitive import Axis, Batched, Primitive, Tangent
from jax._src.core.refs import Ref
from jax._src.core.trace import Tracer, is_eager
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.pytrees import tree
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType

T = TypeVar("T")


def stop_gradient(x: T) -> T:
    """Returns its argument unchanged, but makes differentiation treat it as a constant.

    Args:
      x: an array or a pytree.

    Returns:
      The values of `x`, whose derivatives are zero in both forward and reverse mode.

    Examples:
      >>> print(jax.grad(lambda x: x * x)(3.0))
      6.0
      >>> print(jax.grad(lambda x: x * jax.lax.stop_gradient(x))(3.0))
      3.0
    """
    return tree.map(_stopped, x)


def _stopped(leaf: Any) -> Any:
    # A constant is traced too. Libraries rely on that to give two traces the same closure.
    is_float = isinstance(leaf, Array) and dtypes.is_inexact(leaf.dtype) and not is_eager()
    return stop_gradient_p.bind(leaf) if is_float or isinstance(leaf, Tracer) else leaf


class Identity(Primitive):
    """It marks a value, and leaves its tangent as it is."""

    exact = True
    linear = "jointly"
    quick_eagerly = True

    def infer(self, x: ArrayType, **params: Any) -> ArrayType:
        return x

    def eager(self, x: np.ndarray, **params: Any) -> np.ndarray:
        return x

    def jvp(self, primals: Sequence[Array], tangents: Sequence[Tangent], /, **params: Any) -> Any:
        return self.bind(*primals, **params), tangents[0]

    def transpose(self, cotangent: Array, x: Any, **params: Any) -> list[Tangent]:
        return [cotangent]

    def batch(self, axis: Axis, x: Batched, **params: Any) -> Batched:
        return Batched(self.bind(x.value, **params), x.dim)

    def lower(self, out: Builder, result: ArrayType, x: Node, **params: Any) -> Node:
        return x


class StopGradient(Identity):
    def jvp(self, primals: Sequence[Array], _: Any, /, **params: Any) -> tuple[Array, None]:
        return stop_gradient(primals[0]), None

    def transpose(self, cotangent: Array, x: Any, **params: Any) -> list[Tangent]:
        return [stop_gradient(cotangent)]


stop_gradient_p = StopGradient("stop_gradient")
name_p = Identity("name")
stage_p = Identity("stage")


def stage(x: ArrayLike, /) -> Array:
    """`x` as a value of the program that is being traced, or as an array if there is none."""
    return stage_p.bind(as_array(x, "The argument of stage"))


def dce_sink(val: Any, *, prevent_mlir_dce: bool = False) -> None:
    """Keeps the computation of a pytree in the program, although nothing uses it.

    A compiler still drops it. With `prevent_mlir_dce`, the StableHLO shows a use of it as well.
    """
    for leaf in tree.leaves(val):
        dce_sink_p.bind(leaf, prevent_mlir_dce=prevent_mlir_dce)


class Sink(Primitive):
    multiple_results = True
    _effects: Effects = frozenset([Effect()])

    def infer(self, x: Any, *, prevent_mlir_dce: bool) -> list[ArrayType]:
        return []

    impl = infer

    def effects(self, x: ArrayType, *, prevent_mlir_dce: bool) -> Effects:
        return self._effects

    def jvp(self, primals: Sequence[Array], _: Any, /, **params: Any) -> Any:
        return self.bind(*primals, **params), []

    def batch(self, axis: Axis, x: Batched, **params: Any) -> list[Batched]:
        return self.bind(x.value, **params)

    def lower(
        self, out: Builder, result: list[ArrayType], x: Node, *, prevent_mlir_dce: bool
    ) -> list[Node]:
        if prevent_mlir_dce:
            out.op("optimization_barrier", x)
        return []


dce_sink_p = Sink("dce_sink")


def optimization_barrier(operand: T, /) -> T:
    """The pytree `operand`, across which the compiler moves and merges no computation.

    What a ref holds passes through too, and the result has the same ref.
    """
    leaves, structure = tree.flatten(operand)
    values = [ops.read_ref(x) if type(x) is Ref else x for x in leaves]
    results = list(optimization_barrier_p.bind(*values)) if leaves else []
    for i, leaf in enumerate(leaves):
        if type(leaf) is Ref:
            ops.write_ref(leaf, results[i])
            results[i] = leaf
    return structure.unflatten(results)


class OptimizationBarrier(Primitive):
    infers_annotations = True
    quick_eagerly = True
    multiple_results = True

    def infer(self, *types: ArrayType) -> list[ArrayType]:
        return list(types)

    def eager(self, *operands: np.ndarray) -> Sequence[np.ndarray]:
        return operands

    def jvp(self, primals: Sequence[Array], tangents: Sequence[Tangent], /) -> Any:
        return self.bind(*primals), optimization_barrier(list(tangents))

    def transpose(self, cotangents: Sequence[Tangent], *operands: Any) -> list[Tangent]:
        return optimization_barrier(list(cotangents))

    def batch(self, axis: Axis, *operands: Batched) -> list[Batched]:
        values = self.bind(*[x.value for x in operands])
        return [Batched(value, x.dim) for value, x in zip(values, operands, strict=True)]

    def lower(self, out: Builder, result: list[ArrayType], *operands: Node) -> list[Node]:
        return out.multi_op("optimization_barrier", *operands, types=result)


optimization_barrier_p = OptimizationBarrier("optimization_barrier")
