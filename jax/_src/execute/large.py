"""Eager operations on large arrays, where NumPy's loops would be slower than compiled code.

The commonest have native kernels, which need no compilation. Other slow ones are left to XLA.
"""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.base import cpu_kernels
from jax._src.base.cpu_kernels import KernelCall
from jax._src.core.primitive import Primitive
from jax._src.lowering import long_dots, long_sums, reductions, row_sums
from jax._src.ops.logic import select_n_p
from jax._src.ops.products import block_length
from jax._src.ops.scattering import scatter_add_p
from jax._src.ops.transcendental import Transcendental
from jax._src.types import dtypes

# From this many elements on, a kernel repays its call.
_FEWEST_FOR_KERNEL = 1 << 12
# From this many on, a slow operation takes a millisecond or more, and is compiled.
_FEWEST_COMPILED = 1 << 19
_FEWEST_COMPILED_MULTIPLICATIONS = 1 << 22

_PROCESS = os.getpid()

_FLOAT32_KERNELS = {"cos", "erf", "exp", "log", "logistic", "sin", "tanh"}
_REDUCTIONS = reductions.RUNNING | reductions.TOTALS | reductions.POSITIONS

# NumPy does these as quickly as memory or BLAS allows, like those that only move elements.
QUICK = {
    *("bitcast_convert_type", "conv_general_dilated", "dot_general", "from_physical", "imag"),
    *("iota", "name", "optimization_barrier", "real", "reduce_window_max", "reduce_window_min"),
    *("reduce_window_sum", "rng_uniform", "sort", "stage", "stop_gradient", "to_physical"),
}
QUICK_ON_PLAIN_NUMBERS = {
    *("abs", "add", "and", "eq", "ge", "gt", "integer_pow", "is_finite", "le", "lt", "mul", "ne"),
    *("neg", "not", "or", "reduce_and", "reduce_max", "reduce_min", "reduce_or", "reduce_sum"),
    *("sub", "xor"),
}


def _is_plain(dtype: Any) -> bool:
    """Whether the processor computes on it directly."""
    return isinstance(dtype, np.dtype) and dtype.kind != "c" and dtypes.working(dtype) is dtype


def _call(primitive: Primitive, types: Sequence[Any], params: dict[str, Any]) -> KernelCall | None:
    x = types[-1]
    if x.size < _FEWEST_FOR_KERNEL or not _is_plain(x.dtype):
        return None
    if primitive in _REDUCTIONS:
        return reductions.kernel_call(primitive, x, **params)
    if isinstance(primitive, Transcendental) and primitive.name in _FLOAT32_KERNELS:
        return KernelCall(primitive.name) if x.dtype == dtypes.float32 and not params else None
    if primitive is scatter_add_p and row_sums.applies(*types, **params):
        return KernelCall("add_to_rows")
    if primitive is select_n_p:
        is_binary = types[0].dtype == dtypes.bool_ and len(types) == 3
        return KernelCall("select") if is_binary and types[0].shape == x.shape else None
    if primitive is ops.transpose_p and x.shape[params["permutation"][-1]] > 1 < x.shape[-1]:
        moves_last_axis = params["permutation"][-1] != x.ndim - 1
        return KernelCall("transpose", params["permutation"]) if moves_last_axis else None
    return None


def _long_product(x: Any, y: Any, result: Any, **params: Any) -> Callable[..., np.ndarray]:
    call = long_dots.kernel_call(x, y, **params)
    if call is None or not x.dtype == result.dtype == dtypes.float32:
        return functools.partial(ops.dot_general_p.eager, **params)  # It cuts it into blocks.
    return lambda *xs: cpu_kernels.run("long_dot", xs[call.order], [result], [call.axis])[0]


def kernel(
    primitive: Primitive, types: Sequence[Any], result: Any, params: dict[str, Any]
) -> Callable[..., np.ndarray] | None:
    """A function of the operands that stands in for `primitive.eager`, if there is one."""
    call = _call(primitive, types, params) if types else None
    if call is not None:
        return lambda *operands: cpu_kernels.run(call.name, operands, [result], call.options)[0]
    if primitive is ops.dot_general_p and block_length(*types, **params):
        return _long_product(types[0], types[1], result, **params)
    if long_sums.applies(primitive, *types, eager=True, **params) and not is_better_compiled(
        primitive, types, [result]
    ):
        return functools.partial(long_sums.run, primitive, result.dtype, **params)
    return None


def is_better_compiled(primitive: Primitive, types: Sequence[Any], results: Sequence[Any]) -> bool:
    """For an operation that has no `kernel`."""
    if os.getpid() != _PROCESS:  # XLA's threads do not come with a forked child.
        return False
    name, everything = primitive.name, (*types, *results)
    if primitive is ops.dot_general_p and not dtypes.is_inexact(results[0].dtype):  # No BLAS.
        return math.isqrt(math.prod(x.size for x in everything)) >= _FEWEST_COMPILED_MULTIPLICATIONS
    if all(x.size < _FEWEST_COMPILED for x in everything):
        return False
    if name.startswith(("gather", "scatter")):  # They are slow for each index or update.
        return types[-1].size >= _FEWEST_COMPILED
    if primitive.structural or primitive.lower_cpu is not None or name in QUICK:
        return False
    if name in QUICK_ON_PLAIN_NUMBERS:
        return not all(_is_plain(x.dtype) for x in everything)
    if name in ("div", "convert_element_type") and _is_plain(types[0].dtype):
        return not _is_plain(results[0].dtype) or (
            dtypes.kind(results[0].dtype) in "iu" and (name == "div" or types[0].dtype.kind == "f")
        )
    return primitive.lower is not None or primitive.expand is not None
