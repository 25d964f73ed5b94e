"""Applying a formula to the arguments that a user gives."""

from __future__ import annotations

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy.operands import checked, elementwise
from jax._src.ops.special.formula import Formula
from jax._src.types import dtypes, promotion


class ComplexArgumentError(TypeError, ValueError):
    """JAX raises one or the other, depending on the function."""


def evaluate(
    name: str,
    real: Formula,
    *arguments: ArrayLike,
    complex: Formula | None = None,
    keeps_weak_type: bool = True,
) -> Array:
    """Promotes and broadcasts the arguments of the function `name`, and applies its formula."""
    operands = elementwise(name, *arguments, adjust=dtypes.to_inexact)
    chosen = complex if dtypes.kind(operands[0].dtype) == "c" else real
    if chosen is None:
        raise ComplexArgumentError(
            f"{name} does not support complex-valued inputs, got dtype {operands[0].dtype}."
        )
    return _special_function(*operands, formula=chosen, keeps_weak_type=keeps_weak_type)


def evaluate_strong(
    name: str, real: Formula, *arguments: ArrayLike, complex: Formula | None = None
) -> Array:
    """For the functions whose result is never weakly typed in JAX."""
    return evaluate(name, real, *arguments, complex=complex, keeps_weak_type=False)


@composite
def _special_function(*operands: Array, formula: Formula, keeps_weak_type: bool) -> Array:
    result = formula.bind(*operands)
    return result if keeps_weak_type else ops.convert(result, result.dtype)


def whole(name: str, parameter: str, value: ArrayLike, error: type[Exception] = TypeError) -> Array:
    """An order or a count. It becomes weakly typed, so that it combines with any float."""
    dtype, _ = promotion.element_type(checked(name, value))
    if not dtypes.is_integer(dtype):
        raise error(f"Argument `{parameter}` to {name} must be of integer type. Got dtype {dtype}.")
    return ops.convert(value, dtypes.default("f"), True)
