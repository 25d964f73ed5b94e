"""Elementwise comparisons, and selection. Complex numbers are in lexicographic order."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.primitive import Axis, Batched, Linear, Tangent
from jax._src.core.values import Array, ArrayLike
from jax._src.graph import casting
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.host.cpu_kernels import KernelCall
from jax._src.ops.families import (
    ANY,
    BITS,
    FEWEST_FOR_KERNEL,
    FLOAT,
    Elementwise,
    LinearPrimitive,
    check_kind,
    check_same_dtype,
    is_plain,
)
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.dimensions import is_known_below


def is_finite(x: ArrayLike) -> Array:
    """Whether each element is neither infinite nor NaN."""
    return is_finite_p.bind(x)


is_finite_p = Elementwise(
    "is_finite", FLOAT, np.isfinite, "is_finite", result_dtype=lambda _: dtypes.bool_
)


class Comparison(Elementwise):
    def __init__(self, name: str, kernel: Callable[..., Any]) -> None:
        super().__init__(name, ANY, kernel, None, result_dtype=lambda _: dtypes.bool_)


def eq(x: ArrayLike, y: ArrayLike) -> Array:
    """Elementwise `x == y`."""
    return eq_p.bind(x, y)


eq_p = Comparison("eq", np.equal)


def ne(x: ArrayLike, y: ArrayLike) -> Array:
    """Elementwise `x != y`."""
    return ne_p.bind(x, y)


ne_p = Comparison("ne", np.not_equal)


def lt(x: ArrayLike, y: ArrayLike) -> Array:
    """Elementwise `x < y`."""
    return lt_p.bind(x, y)


lt_p = Comparison("lt", np.less)


def le(x: ArrayLike, y: ArrayLike) -> Array:
    """Elementwise `x <= y`."""
    return le_p.bind(x, y)


le_p = Comparison("le", np.less_equal)


def gt(x: ArrayLike, y: ArrayLike) -> Array:
    """Elementwise `x > y`."""
    return gt_p.bind(x, y)


gt_p = Comparison("gt", np.greater)


def ge(x: ArrayLike, y: ArrayLike) -> Array:
    """Elementwise `x >= y`."""
    return ge_p.bind(x, y)


ge_p = Comparison("ge", np.greater_equal)


def select(pred: ArrayLike, on_true: ArrayLike, on_false: ArrayLike) -> Array:
    """Takes each element from one of two arrays, as a condition says.

    Unlike `jnp.where`, it neither broadcasts the two arrays nor promotes their dtypes.

    Args:
      pred: booleans of the arrays' shape, or a scalar.
      on_true: the elements for where `pred` holds.
      on_false: the others, with the same shape and dtype.

    Returns:
      An array like `on_true`.

    Examples:
      >>> jax.lax.select(jnp.array([True, False]), jnp.array([1, 2]), jnp.array([10, 20]))
      Array([ 1, 20], dtype=int32)
    """
    return select_n_p.bind(pred, on_false, on_true)


def select_n(which: ArrayLike, *cases: ArrayLike) -> Array:
    """Takes each element from `cases[which]`. `which` is a scalar, or has the cases' shape."""
    if not cases:
        raise ValueError("select_n needs at least one case.")
    return select_n_p.bind(which, *cases)


def zero_unless(pred: Array, x: Array) -> Array:
    return select(pred, x, ops.filled(x.aval, 0))


class SelectN(LinearPrimitive):
    """An index out of range picks the nearest case."""

    pointwise = True

    structural = True

    def infer(self, which: ArrayType, *cases: ArrayType) -> ArrayType:
        check_kind(self, which, BITS)
        check_same_dtype(self, cases)
        if which.dtype == dtypes.bool_ and len(cases) > 2:
            raise TypeError(f"select_n with a boolean index takes two cases, got {len(cases)}.")
        shape = cases[0].shape
        if which.shape not in ((), shape) or any(case.shape != shape for case in cases):
            raise TypeError(
                f"select needs cases of one shape, and an index of that shape or a scalar, got "
                f"{which.shape} for {', '.join(str(case.shape) for case in cases)}."
            )
        return cases[0].update(weak_type=all(case.weak_type for case in cases))

    def native_kernel(self, which: ArrayType, *cases: ArrayType) -> KernelCall | None:
        x, is_binary = cases[0], which.dtype == dtypes.bool_ and len(cases) == 2
        suits = is_binary and which.shape == x.shape and is_plain(x.dtype)
        is_large = is_known_below(FEWEST_FOR_KERNEL - 1, x.size)
        return KernelCall("select", when_compiled=False) if suits and is_large else None

    def eager(self, which: np.ndarray, *cases: np.ndarray) -> np.ndarray:
        if which.dtype == bool and len(cases) == 2:
            return np.where(which, cases[1], cases[0])
        result = cases[0]
        for index, case in enumerate(cases[1:], 1):
            result = np.where(which >= index, case, result)
        return result

    def transpose(self, cotangent: Array, which: Array, *cases: Any) -> list[Tangent]:
        zeros = ops.filled(cotangent.aval, 0)

        def share(index: int) -> Array:
            return select_n(which, *[cotangent if i == index else zeros for i in range(len(cases))])

        return [None, *(share(i) if isinstance(x, Linear) else None for i, x in enumerate(cases))]

    def batch(self, axis: Axis, which: Batched, *cases: Batched) -> Batched:
        if which.dim is None and not which.shape:
            values, dim = ops.align(cases, axis)
            return Batched(select_n(which.value, *values), dim)
        if which.shape != cases[0].shape:
            stretched = ops.broadcast_in_dim(which.value, (axis.size, *cases[0].shape), (0,))
            which = Batched(stretched, 0)
        (*values, index), dim = ops.align([*cases, which], axis)
        return Batched(select_n(index, *values), dim)

    def lower(self, out: Builder, result: ArrayType, which: Node, *cases: Node) -> Node:
        chosen, which = cases[0], casting.widen(out, which)
        for index, case in enumerate(cases[1:], 1):
            is_flag = which.dtype == dtypes.bool_
            pred = which if is_flag else out.compare("GE", which, out.full(index, which.type))
            chosen = out.op("select", pred, case, chosen, type=result)
        return chosen


select_n_p = SelectN("select_n")
