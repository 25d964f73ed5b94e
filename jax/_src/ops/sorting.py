"""Sorting."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.primitive import Axis, Batched, Primitive, Tangent
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.ops.families import ANY, ORDERED, check_axes, check_kind, widened
from jax._src.stablehlo.builder import Builder, Value
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType


def sort(operand: Any, dimension: int = -1, is_stable: bool = True, num_keys: int = 1) -> Any:
    """Sorts an array, or several arrays of one shape by the first `num_keys` of them.

    NaN comes last, and the two zeros are equal. The sort is stable whatever `is_stable` says.
    """
    is_sequence = isinstance(operand, Sequence)
    arrays = [as_array(x) for x in (operand if is_sequence else [operand])]
    if not 1 <= num_keys <= len(arrays):
        raise ValueError(f"sort needs num_keys between 1 and {len(arrays)}, got {num_keys}.")
    results = sort_p.bind(
        *arrays, dimension=shapes.as_axis(dimension, arrays[0].ndim), num_keys=num_keys
    )
    return tuple(results) if is_sequence else results[0]


def sort_key_val(
    keys: ArrayLike, values: ArrayLike, dimension: int = -1, is_stable: bool = True
) -> tuple[Array, Array]:
    """Sorts `keys`, and puts `values` in the same order."""
    return sort((keys, values), dimension, is_stable)


class Sort(Primitive):
    multiple_results = True

    def infer(self, *types: ArrayType, dimension: int, num_keys: int) -> list[ArrayType]:
        check_axes(self, (dimension,), types[0].ndim)
        for i, x in enumerate(types):
            check_kind(self, x, ORDERED if i < num_keys else ANY)
        if len({x.shape for x in types}) > 1:
            raise TypeError(f"sort needs arrays of one shape, got {[x.shape for x in types]}.")
        return list(types)

    def eager(self, *operands: np.ndarray, dimension: int, num_keys: int) -> list[np.ndarray]:
        order = np.lexsort([widened(key) for key in reversed(operands[:num_keys])], dimension)
        return [np.take_along_axis(x, order, dimension) for x in operands]

    def jvp(
        self,
        primals: Sequence[Array],
        tangents: Sequence[Tangent],
        /,
        *,
        dimension: int,
        num_keys: int,
    ) -> tuple[list[Array], list[Tangent]]:
        positions = ops.broadcasted_iota(int, primals[0].shape, dimension)
        *results, order = self.bind(*primals, positions, dimension=dimension, num_keys=num_keys)
        return results, [
            None if t is None else ops.gather_along(t, order, dimension, unique_indices=True)
            for t in tangents
        ] if positions.size else [None] * len(results)

    def batch(self, axis: Axis, *operands: Batched, dimension: int, num_keys: int) -> list[Batched]:
        values, dim = ops.align(operands, axis)
        results = self.bind(*values, dimension=dimension + (dimension >= dim), num_keys=num_keys)
        return [Batched(result, dim) for result in results]

    def lower(self, out: Builder, *operands: Value, dimension: int, num_keys: int) -> list[Value]:
        def join(name: str, p: Value, q: Value) -> Value:
            return out.op(f"stablehlo.{name}", p, q, type=p.type)

        def less(x: Value, y: Value) -> Value:
            if dtypes.kind(x.dtype) != "f":
                return out.compare("LT", x, y)
            only_y_is_nan = join("and", out.compare("EQ", x, x), out.compare("NE", y, y))
            return join("or", out.compare("LT", x, y), only_y_is_nan)

        def precedes(*pairs: Value) -> list[Value]:
            keys = [pairs[2 * i : 2 * i + 2] for i in range(num_keys)]
            result = less(*keys.pop())
            for x, y in reversed(keys):
                not_after = out.op("stablehlo.not", less(y, x), type=result.type)
                result = join("or", less(x, y), join("and", not_after, result))
            return [result]

        scalars = [ArrayType((), x.dtype) for x in operands for _ in range(2)]
        comparator = out.region(scalars, precedes)
        return out.multi_op(
            "stablehlo.sort", *operands, regions=[comparator], dimension=dimension, is_stable=True
        )


sort_p = Sort("sort")
