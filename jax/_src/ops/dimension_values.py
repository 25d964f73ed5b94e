"""A symbolic dimension as a scalar of the program."""

from __future__ import annotations

import numpy as np
from _javelin import native

from jax._src.base.errors import InconclusiveDimensionOperation
from jax._src.base.extension import extends
from jax._src.core.primitive import Primitive
from jax._src.core.values import Array, scalar
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.ops.families import ANY, check_kind
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.dimensions import SymbolicDim, is_symbolic_dim
from jax._src.types.dtypes import DType
from jax._src.types.shapes import Dim


class DimAsValue(Primitive):
    """It can run once an exported function is called, which puts an integer in `dim`."""

    def infer(self, *, dim: Dim, dtype: DType, weak_type: bool) -> ArrayType:
        result = ArrayType((), dtype, weak_type)
        check_kind(self, result, ANY)
        return result

    def eager(self, *, dim: Dim, dtype: DType, weak_type: bool) -> np.ndarray:
        if is_symbolic_dim(dim):
            raise InconclusiveDimensionOperation(
                f"The symbolic dimension '{dim}' has a value only in a function that goes through "
                "`jax.export.export`."
            )
        return native.view(scalar(dim, dtype))

    def lower(
        self, out: Builder, result: ArrayType, *, dim: Dim, dtype: DType, weak_type: bool
    ) -> Node:
        if is_symbolic_dim(dim) and out.platform == "portable":
            return out.scalar(dim, dtype)
        return out.constant(self.eager(dim=dim, dtype=dtype, weak_type=weak_type), result)


dim_as_value_p = DimAsValue("dim_as_value")


@extends(SymbolicDim)
class _Values:
    def as_array(self, dtype: DType, weak_type: bool) -> Array:
        return dim_as_value_p.bind(dim=self, dtype=dtype, weak_type=weak_type)

    def __jax_array__(self) -> Array:
        return self.as_array(dtypes.default("i"), True)
