"""The types of values: what tracing knows in place of their contents."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from _javelin import native

from jax._src.types import dtypes, shapes
from jax._src.types.dtypes import DType, DTypeLike
from jax._src.types.shapes import Dim, Shape


class AbstractValue:
    """The base of all types. A type is immutable and hashable."""

    __slots__ = ()

    def to_tangent_aval(self) -> AbstractValue:
        """The type of this type's tangents and cotangents."""
        raise TypeError(f"Values of type {self} cannot be differentiated.")

    def physical(self) -> ArrayType:
        """The array of an ordinary dtype that a value of this type is stored as."""
        raise TypeError(f"Values of type {self} cannot be stored in a buffer.")

    def str_short(self, short_dtypes: bool = False) -> str:
        return str(self)


class ArrayType(native.ArrayTypeBase, AbstractValue):
    """`ArrayType(shape, dtype, weak_type=False)`. Interned, so equal types are one object.

    A weak type is that of a Python scalar, or of a result computed from those alone. `sharding`
    and `manual_axes` take part in interning, and are None and empty on a single device.
    """

    __slots__ = ()

    def update(
        self,
        shape: Sequence[Dim] | None = None,
        dtype: DType | None = None,
        weak_type: bool | None = None,
    ) -> ArrayType:
        return ArrayType(
            self.shape if shape is None else shape,
            self.dtype if dtype is None else dtype,
            self.weak_type if weak_type is None else weak_type,
            sharding=self.sharding,
            manual_axes=self.manual_axes,
        )

    def matches(self, other: Any) -> bool:
        """Whether the types are equal but for weakness."""
        return self is other or (
            isinstance(other, ArrayType) and self.dtype is other.dtype and self.shape == other.shape
        )

    def with_axis(self, axis: int | None, extent: Dim) -> ArrayType:
        return self if axis is None else self.update(shapes.inserted(self.shape, axis, extent))

    def without_axis(self, axis: int | None) -> ArrayType:
        return self if axis is None else self.update(shapes.without(self.shape, (axis,)))

    def to_tangent_aval(self) -> ArrayType:
        return self if dtypes.is_inexact(self.dtype) else self.update(dtype=dtypes.float0)

    def physical(self) -> ArrayType:
        description = dtypes.describe(self.dtype)
        return self.update(self.shape + description.storage_shape, description.storage, False)

    def str_short(self, short_dtypes: bool = False) -> str:
        name = "float0" if self.dtype is dtypes.float0 else self.dtype.name
        if short_dtypes:
            for word in ("uint", "int", "float", "complex"):
                name = name.replace(word, word[0])
        return f"{name}[{','.join(map(str, self.shape))}]"

    def __str__(self) -> str:
        return "~" * self.weak_type + self.str_short()

    def __repr__(self) -> str:
        return f"ShapedArray({self.str_short()}{', weak_type=True' * self.weak_type})"

    def __reduce__(self) -> tuple[Any, ...]:
        return ArrayType, (self.shape, self.dtype, self.weak_type)


@dataclasses.dataclass(frozen=True, slots=True)
class RefType(AbstractValue):
    """The type of a mutable reference to an array."""

    inner_aval: ArrayType

    @property
    def shape(self) -> Shape:
        return self.inner_aval.shape

    @property
    def dtype(self) -> DType:
        return self.inner_aval.dtype

    def matches(self, other: Any) -> bool:
        return self == other

    def str_short(self, short_dtypes: bool = False) -> str:
        return f"Ref{{{self.inner_aval.str_short(short_dtypes)}}}"

    def __repr__(self) -> str:
        return self.str_short()


@dataclasses.dataclass(frozen=True, init=False)
class ShapeDtypeStruct:
    """Stands for an array in `eval_shape` and `lower`, and describes their results."""

    shape: Shape
    dtype: DType
    weak_type: bool

    def __init__(self, shape: Any, dtype: DTypeLike, *, weak_type: bool = False) -> None:
        vars(self).update(
            shape=shapes.as_shape(shape), dtype=dtypes.as_dtype(dtype), weak_type=weak_type
        )

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __repr__(self) -> str:
        weakness = ", weak_type=True" * self.weak_type
        return f"ShapeDtypeStruct(shape={self.shape}, dtype={self.dtype.name}{weakness})"


native.install_hooks(array_type_class=ArrayType)
