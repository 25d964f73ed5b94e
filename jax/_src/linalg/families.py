"""Base classes of the primitives that work on each matrix of a batch."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from jax._src import ops
from jax._src.base.platforms import GPUS
from jax._src.core.primitive import Axis, Batched, Rule, Site, Tangent
from jax._src.core.values import Array
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.host.cpu_kernels import KernelCall
from jax._src.linalg import unrolled
from jax._src.linalg.gpu_kernels import MayUseGpuKernel
from jax._src.transforms.jvp import jvp_call
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.dtypes import DType
from jax._src.types.shapes import Axes, Shape

SUPPORTED_DTYPES = (dtypes.float32, dtypes.float64, dtypes.complex64, dtypes.complex128)


class Core(NamedTuple):
    """The type of one result, without the batch axes."""

    shape: Shape
    dtype: DType


class MatrixPrimitive(MayUseGpuKernel):
    """All operands and results begin with the same batch axes, along which they are independent."""

    core_ranks: tuple[int, ...] = (2,)
    """For each operand, the number of axes that follow the batch axes."""

    def core_ranks_for(self, **params: Any) -> tuple[int, ...]:
        return self.core_ranks

    def cores(self, *operands: Any, **params: Any) -> list[Core]:
        """The results, for operands that have `shape` and `dtype`. It checks their last axes."""
        raise NotImplementedError

    def batch_shape(self, first: Any) -> Shape:
        return first.shape[: len(first.shape) - self.core_ranks[0]]

    def infer(self, *types: ArrayType, **params: Any) -> Any:
        first = types[0]
        batch = self.batch_shape(first)
        for position, (operand, rank) in enumerate(zip(types, self.core_ranks, strict=True)):
            if operand.ndim < rank:
                raise TypeError(
                    f"Operand {position} of {self} must have rank at least {rank}, got shape "
                    f"{operand.shape}."
                )
            if operand.shape[: operand.ndim - rank] != batch:
                raise (ValueError if operand.ndim - rank == len(batch) else TypeError)(
                    f"The operands of {self} must have the same batch axes, got shapes "
                    f"{', '.join(str(other.shape) for other in types)}."
                )
        self.check_dtypes(*types)
        results = [
            first.update(batch + core.shape, core.dtype, weak_type=False)
            for core in self.cores(*types, **params)
        ]
        return results if self.multiple_results else results[0]

    def check_dtypes(self, *types: ArrayType) -> None:
        if types[0].dtype not in SUPPORTED_DTYPES:
            raise TypeError(
                f"{self} does not accept dtype {types[0].dtype}. Cast it to float32, float64, "
                "complex64 or complex128."
            )
        if any(other.dtype != types[0].dtype for other in types):
            raise TypeError(
                f"{self} requires arguments to have the same dtypes, got "
                f"{', '.join(str(other.dtype) for other in types)}."
            )

    def batch(self, axis: Axis, *operands: Batched, **params: Any) -> Any:
        result = self.bind(*[ops.batched_at(x, 0, axis) for x in operands], **params)
        return [Batched(x, 0) for x in result] if self.multiple_results else Batched(result, 0)


class NativePrimitive(MatrixPrimitive):
    """One that the kernel of its name in jaxlib/cpu/linalg computes."""

    option_names: tuple[str, ...] = ()
    """The parameters that are the kernel's options, in order."""

    def native_kernel(self, *types: ArrayType, **params: Any) -> KernelCall:
        return KernelCall(self.name, [params[name] for name in self.option_names])

    def run(self, *operands: np.ndarray) -> list[np.ndarray]:
        """Calls the kernel of one that has no options."""
        types = [ArrayType(x.shape, x.dtype) for x in operands]
        return KernelCall(self.name).run(self.results(self.infer(*types)), *operands)


class HostPrimitive(NativePrimitive):
    """One that has no form in plain operations. A GPU hands it to the CPU's kernel."""

    def lower(self, out: Builder, result: Any, *operands: Node, **params: Any) -> Any:
        if out.platform not in GPUS:
            raise NotImplementedError(
                f"'{self}' has no portable StableHLO: it runs only as a kernel of the CPU."
            )

        def on_host(*arrays: Array) -> Sequence[Array]:
            return self.results(self.bind(*arrays, **params))

        types = self.results(result)
        nodes = out.multi_op(
            "host_call", *operands, types=types, function=on_host, has_effect=False
        )
        return nodes if self.multiple_results else nodes[0]


class DifferentiatedByExpansion(NativePrimitive):
    """One whose tangents are those of its `expand`."""

    def jvp(self, primals: Sequence[Array], tangents: Sequence[Tangent], **params: Any) -> Any:
        expand: Any = self.expand
        _, derivatives = jvp_call(
            lambda *xs: self.results(expand(*xs, **params)), primals, tangents
        )
        return self.bind(*primals, **params), derivatives if self.multiple_results else derivatives[
            0
        ]


class SpectralPrimitive(NativePrimitive):
    """One whose vectors are free in sign, so that its rule for other platforms is no `expand`."""

    multiple_results = True

    def iterate(self, *operands: Any, **params: Any) -> list[Array]:
        """The values and all vectors, in plain operations."""
        raise NotImplementedError

    def decomposition(self, site: Site, *types: ArrayType, **params: Any) -> Rule | None:
        if site.platform == "cpu" or site.is_partitioned:
            return None
        return super().decomposition(site, *types, **params) or self._iterated

    def _iterated(self, *operands: Array, **params: Any) -> list[Array]:
        return self.iterate(*operands, **params)[: len(self.cores(*operands, **params))]


def with_axes_folded(solve: Callable[[Array], Array], b: Array, axes: Axes, into: int) -> Array:
    """`solve(b)`, with some batch axes of `b` made part of its rows (-2) or columns (-1).

    So one matrix serves many right-hand sides without being repeated.
    """
    if not axes:
        return solve(b)
    into %= b.ndim
    kept = shapes.other_axes(b.ndim, axes)
    place = kept.index(into)
    order = (*kept[:place], *axes, *kept[place:])
    moved = ops.transpose(b, order)
    extent = math.prod(shapes.take(b.shape, (*axes, into)))
    x = solve(ops.reshape(moved, shapes.replaced(shapes.take(b.shape, kept), place, extent)))
    return ops.transpose(ops.reshape(x, moved.shape), shapes.inverse_permutation(order))


def batch_solve(
    primitive: MatrixPrimitive, axis: Axis, operands: Sequence[Batched], into: int, **params: Any
) -> Batched:
    """The batching rule of a solve, whose last operand is the right-hand side."""
    *system, b = operands
    if any(x.dim is not None for x in system):
        return MatrixPrimitive.batch(primitive, axis, *operands, **params)

    def solve(sides: Array) -> Array:
        return primitive.bind(*[x.value for x in system], sides, **params)

    return Batched(with_axes_folded(solve, ops.batched_at(b, 0, axis), (0,), into), 0)


class Elimination(NativePrimitive):
    """Its `expand` is Gaussian elimination, which beats a kernel on small enough matrices."""

    def decomposition(self, site: Site, *types: ArrayType, **params: Any) -> Rule | None:
        """Unrolled matrices are slow to compile. On one CPU they pay only in a loop."""
        if site.platform == "cpu" and not site.is_partitioned:
            return self.expand if site.in_loop and unrolled.suits_loops(*types) else None
        return (
            self.expand if unrolled.suits(*types) else super().decomposition(site, *types, **params)
        )


def less(tangent: Tangent, term: Array) -> Array:
    """`tangent - term`."""
    return -term if tangent is None else tangent - term
