"""Calls of the kernels in jaxlib/cuda, from which the rules `on_gpu` are written."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jax._src.core.primitive import Primitive, Rule, Site
from jax._src.core.values import Array
from jax._src.devices import gpu_libraries
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType


class MayUseGpuKernel(Primitive):
    on_gpu: Rule | None = None
    """A decomposition with calls of a GPU's kernels, for wherever they load and the sizes suit."""

    def decomposition(self, site: Site, *types: ArrayType, **params: Any) -> Rule | None:
        suits = (
            site.is_gpu
            and self.on_gpu is not None
            and not site.is_partitioned
            and all(x.size for x in types)
            and self.suits_gpu(*types, **params)
        )
        return self.on_gpu if suits and gpu_libraries.are_usable(site.platform) else None

    def suits_gpu(self, *types: Any, **params: Any) -> bool:
        return True


def call(
    kernel: str,
    *operands: Array,
    overwrites: int | None = 0,
    makes: Sequence[ArrayType] = (),
    options: Sequence[int] = (),
    by_columns: bool = True,
) -> list[Array]:
    """Runs a kernel.

    Args:
      overwrites: the operand that becomes the first result, if any.
      makes: the types of the other results.
      by_columns: whether it has the arrays of the first operand's rank in column-major order.
    """
    overwritten = [] if overwrites is None else [operands[overwrites].aval]
    return gpu_kernel_p.bind(
        *operands,
        kernel=kernel,
        results=tuple(ArrayType(x.shape, x.dtype) for x in (*overwritten, *makes)),
        overwrites=overwrites,
        options=tuple(map(int, options)),
        by_columns=by_columns,
    )


def info_for(a: Array) -> ArrayType:
    """The type of a kernel's report on each matrix of `a`, which is zero for success."""
    return ArrayType(a.shape[:-2], dtypes.int32)


class GpuKernel(Primitive):
    """It is bound only while a program is lowered, so nothing transforms it."""

    multiple_results = True

    def infer(self, *_: ArrayType, results: tuple[ArrayType, ...], **__: Any) -> list[ArrayType]:
        return list(results)

    def lower(
        self,
        out: Builder,
        result: Any,
        *operands: Node,
        results: tuple[ArrayType, ...],
        overwrites: int | None,
        by_columns: bool,
        **attributes: Any,
    ) -> list[Node]:
        def order(x: Any) -> list[int]:
            axes = list(range(len(x.shape)))
            is_matrix = by_columns and len(axes) == len(operands[0].shape)
            return [*axes[:-2], axes[-1], axes[-2]] if is_matrix else axes

        return out.multi_op(
            "custom_call",
            *operands,
            types=results,
            target=gpu_libraries.TARGET,
            config=attributes,
            operand_layouts=list(map(order, operands)),
            result_layouts=list(map(order, results)),
            aliases=[] if overwrites is None else [(overwrites, 0)],
        )


gpu_kernel_p = GpuKernel("gpu_kernel")
