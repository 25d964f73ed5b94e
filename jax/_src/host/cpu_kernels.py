"""The CPU's native kernels, with the libraries that they need."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from _javelin import kernels, native

from jax._src.host import memory, threads  # noqa: F401  They limit the kernels as they load.
from jax._src.host.installed import installed_file

_BLAS = "libscipy_openblas64_.so"

Order = tuple[int, ...] | None


class KernelCall(NamedTuple):
    """How a kernel of jaxlib/cpu/kernel.h computes a primitive.

    Attributes:
      operands: the positions of the operands that it takes, if not all in their order.
      orders: for each of those, the order of the axes in which it takes them, if not their own.
      result_order: the same for its results.
      flops: its work, for cost analysis.
      when_eager, when_compiled: whether an engine is to call it. The eager one may have a quicker
        rule for a small array, and a compiler may gain more by fusing.
    """

    name: str
    options: Sequence[int] = ()
    operands: Sequence[int] | None = None
    orders: Sequence[Order] = ()
    result_order: Order = None
    flops: int = 0
    when_eager: bool = True
    when_compiled: bool = True

    def picked(self, operands: Sequence[Any]) -> Sequence[Any]:
        return operands if self.operands is None else [operands[i] for i in self.operands]

    def operand_orders(self) -> Iterator[Order]:
        return itertools.chain(self.orders, itertools.repeat(None))

    def result_shape(self, shape: Sequence[Any]) -> Sequence[Any]:
        return shape if self.result_order is None else [shape[a] for a in self.result_order]

    def restoring_order(self) -> Order:
        return self.result_order and tuple(np.argsort(self.result_order).tolist())

    def run(self, types: Sequence[Any], *operands: np.ndarray) -> list[np.ndarray]:
        """Runs it at once. The type of a result has `shape` and `dtype`."""
        locate_blas()
        try:
            arrays = self.picked(operands)
            if self.orders:
                pairs = zip(arrays, self.operand_orders(), strict=False)
                arrays = [x if order is None else x.transpose(order) for x, order in pairs]
            results = [np.empty(self.result_shape(x.shape), x.dtype) for x in types]
            kernels.run(
                self.name, [np.asarray(x, order="C") for x in arrays], results, self.options
            )
        except MemoryError as error:
            raise native.OutOfMemoryError(f"RESOURCE_EXHAUSTED: {self.name}: {error}") from None
        order = self.restoring_order()
        return [x.transpose(order) for x in results] if order else results


@functools.cache
def locate_blas() -> None:
    """Tells the kernels where OpenBLAS is. They load it when they first need it."""
    kernels.set_blas_path(installed_file("scipy_openblas64", f"lib/{_BLAS}") or _BLAS)


def custom_calls() -> dict[str, Any]:
    """The handlers to register with XLA, by name."""
    locate_blas()
    return kernels.cpu_custom_calls()
