"""The types of values: what tracing knows in place of their contents."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from _javelin import native

from jax._src.types import dtypes, memory, shapes
from jax._src.types.dtypes import DType, DTypeLike
from jax._src.types.meshes import NO_MESH, AbstractMesh, AxisName, current_scope
from jax._src.types.partition_spec import PartitionSpec, SpecAxes, UnreducedKind
from jax._src.types.shapes import Dim, Shape
from jax._src.types.shardings import Format, NamedSharding, Sharding, as_sharding


class AbstractValue:
    """The base of all types. A type is immutable and hashable."""

    __slots__ = ()
    is_annotated = False

    def to_tangent_aval(self) -> AbstractValue:
        """The type of this type's tangents."""
        raise TypeError(f"Values of type {self} cannot be differentiated.")

    def to_ct_aval(self) -> AbstractValue:
        """The type of its cotangents."""
        return self.to_tangent_aval()

    def physical(self) -> ArrayType:
        """The array of an ordinary dtype that a value of this type is stored as."""
        raise TypeError(f"Values of type {self} cannot be stored in a buffer.")

    def str_short(self, short_dtypes: bool = False) -> str:
        return str(self)


class ArrayType(native.ArrayTypeBase, AbstractValue):
    """`ArrayType(shape, dtype, weak_type=False)`. Interned, so equal types are one object.

    A weak type is that of a Python scalar, or of a result computed from those alone. A type
    is annotated if it has an `explicit_sharding` or `manual_axes`. The first names the array's mesh
    and memory, and says how it lies along the explicit axes, and along which explicit or manual
    ones it is unreduced or reduced. Along the second it may differ inside a `shard_map`.
    """

    __slots__ = ()

    def update(
        self,
        shape: Sequence[Dim] | None = None,
        dtype: DType | None = None,
        weak_type: bool | None = None,
        *,
        sharding: Sharding | None = None,
    ) -> ArrayType:
        """A type that differs in what is given. Another shape does not keep the cuts."""
        new_shape = self.shape if shape is None else shape
        dtype = self.dtype if dtype is None else dtype
        weak_type = self.weak_type if weak_type is None else weak_type
        if sharding is None and not self.is_annotated:
            return ArrayType(new_shape, dtype, weak_type)
        if sharding is None and (own := self.explicit_sharding):
            sharding = own if tuple(new_shape) == self.shape else own.with_spec_axes(())
        return ArrayType(
            new_shape, dtype, weak_type, sharding=sharding, manual_axes=self.manual_axes
        )

    def annotated(
        self, sharding: Sharding | None = None, manual_axes: Iterable[Any] = ()
    ) -> ArrayType:
        """The same type, with these annotations and no others."""
        return ArrayType(
            self.shape,
            self.dtype,
            self.weak_type,
            sharding=sharding,
            manual_axes=frozenset(manual_axes),
        )

    @property
    def sharding(self) -> NamedSharding:
        """How the array lies along the explicit axes of its mesh, or else of the current one."""
        mesh = current_scope().abstract if self.mesh.empty else self.mesh
        spec, manual = self.spec, set(mesh.manual_axes)
        outside = spec.update(unreduced=spec.unreduced - manual, reduced=spec.reduced - manual)
        return NamedSharding(mesh, outside)

    @property
    def mesh(self) -> AbstractMesh:
        """Empty if the array is on no mesh, as a constant is, which then fits any."""
        return self.explicit_sharding.mesh if self.explicit_sharding else NO_MESH

    @property
    def spec(self) -> PartitionSpec:
        own = self.explicit_sharding
        return own.spec if own else PartitionSpec(*[None] * self.ndim)

    @property
    def unreduced(self) -> frozenset[AxisName]:
        return self.explicit_sharding.unreduced if self.explicit_sharding else frozenset()

    @property
    def memory_kind(self) -> str:
        return self.explicit_sharding.memory_kind if self.explicit_sharding else memory.DEVICE

    @property
    def memory_space(self) -> memory.Space:
        return memory.Space.Device if self.memory_kind == memory.DEVICE else memory.Space.Host

    @property
    def spec_axes(self) -> SpecAxes:
        """For each axis, the explicit mesh axes that cut it."""
        return (
            self.explicit_sharding.spec.spec_axes() if self.explicit_sharding else ((),) * self.ndim
        )

    @property
    def vma(self) -> frozenset[Any]:
        """The manual axes along which the array may vary."""
        return self.manual_axes

    @property
    def manual_axis_type(self) -> ManualAxisType:
        spec, manual = self.spec, frozenset(self.mesh.manual_axes)
        return ManualAxisType(
            varying=self.manual_axes,
            unreduced=spec.unreduced & manual,
            reduced=spec.reduced & manual,
            unreduced_kind=spec.unreduced_kind,
        )

    mat = manual_axis_type

    def matches(self, other: Any) -> bool:
        """Whether the types are equal but for weakness."""
        return self is other or (
            isinstance(other, ArrayType) and self.dtype is other.dtype and self.shape == other.shape
        )

    def with_axis(self, axis: int | None, extent: Dim) -> ArrayType:
        return (
            self
            if axis is None
            else self._reshaped(lambda x, new: shapes.inserted(x, axis, new), extent)
        )

    def without_axis(self, axis: int | None) -> ArrayType:
        return self if axis is None else self._reshaped(lambda x, _: shapes.without(x, (axis,)), 0)

    def _reshaped(self, change: Callable[[Any, Any], Any], extent: Dim) -> ArrayType:
        sharding = self.explicit_sharding and self.explicit_sharding.with_spec_axes(
            change(self.spec_axes, ())
        )
        return self.update(change(self.shape, extent), sharding=sharding)

    def to_tangent_aval(self) -> ArrayType:
        return (
            self
            if dtypes.is_inexact(self.dtype)
            else self.update(dtype=dtypes.tangent_dtype(self.dtype))
        )

    def to_ct_aval(self) -> ArrayType:
        own, tangent = self.explicit_sharding, self.to_tangent_aval()
        if own is None or not (own.unreduced or own.spec.reduced):
            return tangent
        return tangent.update(sharding=own.update(spec=own.spec.to_ct_spec()))

    def physical(self) -> ArrayType:
        description = dtypes.describe(self.dtype)
        return self.update(self.shape + description.storage_shape, description.storage, False)

    def str_short(self, short_dtypes: bool = False) -> str:
        name = "float0" if self.dtype is dtypes.float0 else self.dtype.name
        if short_dtypes:
            for word in ("uint", "int", "float", "complex"):
                name = name.replace(word, word[0])
        if not self.is_annotated:
            return f"{name}[{_listed(self.shape)}]"
        pairs, spec = zip(self.shape, self.spec_axes, strict=True), self.spec
        extents = [f"{extent}@{_grouped(names)}" if names else extent for extent, names in pairs]
        kind = {UnreducedKind.max: "_max", UnreducedKind.min: "_min", None: ""}
        marked = {"V": self.manual_axes, f"U{kind.get(spec.unreduced_kind, '')}": spec.unreduced}
        marks = ", ".join(
            f"{letter}:{_grouped(sorted(map(str, names)))}"
            for letter, names in (marked | {"R": spec.reduced}).items()
            if names
        )
        space = "<host>" * (self.memory_kind != memory.DEVICE)
        return f"{name}{space}[{_listed(extents)}]" + f"{{{marks}}}" * bool(marks)

    def __str__(self) -> str:
        return "~" * self.weak_type + self.str_short()

    def __repr__(self) -> str:
        return f"ShapedArray({self.str_short()}{', weak_type=True' * self.weak_type})"

    def __reduce__(self) -> tuple[Any, ...]:
        return ArrayType, (self.shape, self.dtype, self.weak_type)


def _listed(items: Iterable[Any]) -> str:
    return ",".join(map(str, items))


def _grouped(names: Sequence[Any]) -> str:
    return str(names[0]) if len(names) == 1 else f"({_listed(names)})"


@dataclasses.dataclass(frozen=True, kw_only=True)
class ManualAxisType:
    """How a value inside a `shard_map` depends on the position along the manual axes."""

    varying: frozenset[Any] = frozenset()
    unreduced: frozenset[Any] = frozenset()
    reduced: frozenset[Any] = frozenset()
    unreduced_kind: UnreducedKind | None = None

    def __post_init__(self) -> None:
        kind = (self.unreduced_kind or UnreducedKind.sum) if self.unreduced else None
        sets = {name: frozenset(vars(self)[name]) for name in ("varying", "unreduced", "reduced")}
        vars(self).update(sets, unreduced_kind=kind)

    def update(self, **changes: Any) -> ManualAxisType:
        """A type that differs in what is given."""
        return dataclasses.replace(self, **changes)


@dataclasses.dataclass(frozen=True, slots=True)
class RefType(AbstractValue):
    """The type of a mutable reference to an array."""

    inner_aval: ArrayType
    memory_space: Any = None
    kind: Any = None

    @property
    def shape(self) -> Shape:
        return self.inner_aval.shape

    @property
    def dtype(self) -> DType:
        return self.inner_aval.dtype

    @property
    def ndim(self) -> int:
        return self.inner_aval.ndim

    @property
    def size(self) -> int:
        return self.inner_aval.size

    @property
    def weak_type(self) -> bool:
        return self.inner_aval.weak_type

    @property
    def sharding(self) -> NamedSharding:
        return self.inner_aval.sharding

    def update(self, inner_aval: ArrayType) -> RefType:
        return RefType(inner_aval, self.memory_space, self.kind)

    def with_axis(self, axis: int | None, extent: Dim) -> RefType:
        return self.update(self.inner_aval.with_axis(axis, extent))

    def without_axis(self, axis: int | None) -> RefType:
        return self.update(self.inner_aval.without_axis(axis))

    def matches(self, other: Any) -> bool:
        return isinstance(other, RefType) and self.inner_aval.matches(other.inner_aval)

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
    sharding: Sharding | None = None
    manual_axis_type: ManualAxisType | None = None
    is_ref: bool = False

    def __init__(
        self,
        shape: Any,
        dtype: DTypeLike,
        *,
        sharding: Any = None,
        weak_type: bool = False,
        manual_axis_type: ManualAxisType | None = None,
        is_ref: bool = False,
    ) -> None:
        """The dtype may be any of NumPy's, since data loaders describe text with these too."""
        if dtype is None:
            raise ValueError("ShapeDtypeStruct needs a dtype, got None.")
        if isinstance(shape, tuple | list) and any(extent is None for extent in shape):
            raise ValueError(
                f"A shape cannot contain None, got {shape}. For an extent that is not known, use "
                "`jax.export.symbolic_shape`."
            )
        try:
            dtype = dtypes.as_dtype(dtype)
        except TypeError:
            dtype = np.dtype(dtype)
        vars(self).update(
            shape=shapes.as_shape(shape),
            dtype=dtype,
            is_ref=is_ref,
            weak_type=weak_type,
            sharding=as_sharding(sharding, "ShapeDtypeStruct"),
            manual_axis_type=manual_axis_type,
        )

    @classmethod
    def like(cls, x: Any) -> ShapeDtypeStruct:
        """What stands for an array, or for one of the type `x`."""
        aval = getattr(x, "aval", x)
        return cls(
            aval.shape,
            aval.dtype,
            sharding=x.sharding
            if getattr(x, "committed", False)
            else getattr(aval, "explicit_sharding", None),
            weak_type=getattr(aval, "weak_type", False),
            manual_axis_type=aval.manual_axis_type if getattr(aval, "manual_axes", None) else None,
        )

    def to_type(self) -> Any:
        if self.is_ref:
            return RefType(self.update(is_ref=False).to_type())
        varying = self.manual_axis_type.varying if self.manual_axis_type else frozenset()
        return ArrayType(
            self.shape,
            dtypes.kept(self.dtype),
            self.weak_type,
            sharding=self.sharding,
            manual_axes=varying,
        )

    def update(self, **changes: Any) -> ShapeDtypeStruct:
        """A struct that differs in what is given."""
        return dataclasses.replace(self, **changes)

    @property
    def format(self) -> Format:
        return Format(None, self.sharding)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __bool__(self) -> bool:
        return True

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __repr__(self) -> str:
        sharding = f", sharding={self.sharding}" if self.sharding else ""
        weakness = ", weak_type=True" * self.weak_type
        others = sharding + weakness + ", is_ref=True" * self.is_ref
        return f"ShapeDtypeStruct(shape={self.shape}, dtype={self.dtype.name}{others})"


native.install_hooks(array_type_class=ArrayType)
