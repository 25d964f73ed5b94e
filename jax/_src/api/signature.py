"""Tangents as users see them: pytrees that mirror their primals, with or without symbolic zeros."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.primitive import Tangent
from jax._src.core.refs import new_cell
from jax._src.core.values import Array, as_array, typeof
from jax._src.pytrees import tree
from jax._src.transforms.transpose import cotangent_type
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType, RefType
from jax._src.types.dimensions import is_symbolic_dim


class SymbolicZero:
    """A tangent or cotangent of type `aval` that is known to be zero, and was never computed."""

    __slots__ = ("aval",)

    def __init__(self, aval: ArrayType) -> None:
        self.aval = aval

    shape = property(lambda self: self.aval.shape)
    dtype = property(lambda self: self.aval.dtype)
    ndim = property(lambda self: self.aval.ndim)
    size = property(lambda self: self.aval.size)
    weak_type = property(lambda self: self.aval.weak_type)

    def __repr__(self) -> str:
        return f"SymbolicZero({self.aval})"


def zero_from_primal(val: Any, symbolic_zeros: bool = False) -> Any:
    """A zero tangent for each leaf of `val`: an array, or else a `SymbolicZero`."""
    return tree.map(lambda leaf: visible_tangent(None, typeof(leaf), symbolic_zeros), val)


def visible_tangent(tangent: Tangent, primal_type: Any, symbolic: bool = False) -> Any:
    """A tangent as users get it. That of an integer is a NumPy array of dtype float0."""
    if isinstance(primal_type, RefType):
        if tangent is not None:
            return tangent
        zero = visible_tangent(None, primal_type.inner_aval, symbolic)
        return new_cell(zero) if isinstance(zero, Array) else zero
    if symbolic and tangent is None:
        return SymbolicZero(primal_type.to_tangent_aval())
    if not (dtypes.has_tangents(primal_type.dtype) or any(map(is_symbolic_dim, primal_type.shape))):
        return np.zeros(primal_type.shape, dtypes.float0)
    return ops.materialize(tangent, primal_type)


@dataclasses.dataclass(frozen=True)
class Signature:
    """The structure and the types of some primal values, which their tangents must share."""

    structure: tree.PyTreeDef
    types: tuple[ArrayType, ...]

    @property
    def of_cotangents(self) -> Signature:
        """The same, but for unreduced and reduced axes."""
        if not any(aval.is_annotated for aval in self.types):
            return self
        return Signature(self.structure, tuple(map(cotangent_type, self.types)))

    def pack(self, tangents: Sequence[Tangent], symbolic: bool = False) -> Any:
        pairs = zip(tangents, self.types, strict=True)
        return self.structure.unflatten([visible_tangent(t, aval, symbolic) for t, aval in pairs])

    def unpack(
        self,
        tangents: Any,
        what: str,
        dtype_error: type[Exception] = TypeError,
        shape_error: type[Exception] = ValueError,
        *,
        needs_float0: bool = True,
    ) -> list[Tangent]:
        """The leaves of a user's tangents, checked. `what` names them in messages.

        Without `needs_float0`, the tangent of an integer may have any dtype, and is ignored.
        """
        leaves, structure = tree.flatten(tangents)
        if structure != self.structure:
            raise dtype_error(f"{what} must have the structure {self.structure}, got {structure}.")
        result: list[Tangent] = []
        for i, (leaf, primal) in enumerate(zip(leaves, self.types, strict=True)):
            is_zero = isinstance(leaf, SymbolicZero)
            tangent = leaf if is_zero else as_array(leaf, f"A leaf of {what}")
            expected = primal.to_tangent_aval()
            if (
                not needs_float0
                and expected.dtype is dtypes.float0
                and tangent.shape == primal.shape
            ):
                result.append(None)
                continue
            if not expected.matches(tangent.aval.to_tangent_aval() if is_zero else tangent.aval):
                raise (dtype_error if tangent.shape == expected.shape else shape_error)(
                    f"{what}{tree.leaf_paths(structure)[i]} must have type {expected.str_short()}, "
                    f"to go with {primal.str_short()}, got {tangent.aval.str_short()}."
                )
            result.append(None if is_zero or expected.dtype is dtypes.float0 else tangent)
        return result
