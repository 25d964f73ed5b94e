"""Elementary functions that XLA gets wrong."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from jax._src.graph.builder import Builder
from jax._src.graph.formulas import Emitted, emit
from jax._src.graph.nodes import Node
from jax._src.ops.special import elementary_functions
from jax._src.types import dtypes
from jax._src.xla.passes.rewriting import for_each, may_use, repeat

# XLA's float32 formula is constant from here on, where erf is within one rounding of 1.
_ERF_SATURATES = 3.83


def _is_complex(node: Node) -> bool:
    return dtypes.kind(node.dtype) == "c"


def _result_and_operand(out: Builder, node: Node) -> tuple[Any, Any]:
    return Emitted(out, repeat(out, node)), Emitted(out, node.operands[0])


@for_each("sine", "cosine", "sinh", "cosh")
def keep_parts_of_waves(out: Builder, node: Node) -> Node | None:
    """XLA subtracts two exponentials for a complex one, and so loses a small part altogether."""
    wave = functools.partial(elementary_functions.complex_wave, node.operation)
    return emit(out, wave, *node.operands) if _is_complex(node) else None


@for_each("sinh", "cosh", "atanh", "erf_inv")
def use_accurate_formulas(out: Builder, node: Node) -> Node | None:
    """XLA's own are off by up to 500 roundings."""
    formula = elementary_functions.FORMULAS[node.operation]
    return None if _is_complex(node) else emit(out, formula, *node.operands)


@for_each("log_plus_one")
def correct_log1p(out: Builder, node: Node) -> Node | None:
    """XLA's own does not vectorize, and in float64 is off by hundreds of roundings near -0.4."""
    formula = elementary_functions.corrected_log1p
    return None if _is_complex(node) else emit(out, formula, *node.operands)


@for_each("cbrt")
def refine_cube_roots(out: Builder, node: Node) -> Node:
    """XLA raises to a rounded third. One step of Newton's method makes perfect cubes exact."""
    root, x = _result_and_operand(out, node)
    better = root + (x / (root * root) - root) / 3
    return _where(better != better, root, better)


@for_each("reduce_precision")
def keep_nan_in_reduced_precision(out: Builder, node: Node) -> Node:
    """With no mantissa bits, XLA may turn NaN into infinity."""
    rounded, x = _result_and_operand(out, node)
    return _where(x != x, x, rounded)


@for_each("erf")
def saturate_erf(out: Builder, node: Node) -> Node | None:
    """XLA's float32 formula ends a little below or above 1."""
    if node.dtype == dtypes.float64:
        return None
    value, x = _result_and_operand(out, node)
    return _where((np.abs(x) >= _ERF_SATURATES) | (np.abs(value) > 1), np.sign(x), value)


@for_each("atan2")
def move_atan2_from_origin(out: Builder, node: Node) -> None:
    """Of zeros that it knows, XLA makes NaN. The infinity of `x`'s sign gives the same angle."""
    if not _is_complex(node):
        y, x = (Emitted(out, z) for z in node.operands)
        node.operands = y.node, _where((y == 0) & (x == 0), 1 / x, x)


@for_each("exponential", "exponential_minus_one", "logistic", "erfc", "sinh", "cosh")
def keep_known_nan(out: Builder, node: Node) -> Node | None:
    """If LLVM finds that the operand of a float32 exponential is NaN, it writes no result."""

    def may_be_known_nan(x: Node) -> bool:
        if x.operation == "constant":
            return bool((x.attributes["value"] != x.attributes["value"]).any())
        return x.operation == "call_identity"  # It comes before any arithmetic on constants.

    if node.dtype != dtypes.float32 or not may_use(node.operands[0], may_be_known_nan):
        return None
    value, x = _result_and_operand(out, node)
    return _where(x != x, x, value)


def _where(condition: Any, x: Any, y: Any) -> Node:
    chosen: Any = np.where(condition, x, y)
    return chosen.node
