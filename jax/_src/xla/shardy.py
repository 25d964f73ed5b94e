"""The spelling of meshes and shardings, in Shardy's dialect."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from jax._src.types.array_type import ArrayType
from jax._src.types.meshes import AxisName, AxisNames, BaseMesh
from jax._src.types.partition_spec import PartitionSpec, SpecAxes
from jax._src.types.shardings import NamedSharding
from jax._src.xla import syntax
from jax._src.xla.syntax import Attribute


def _axes(mesh: BaseMesh, names: Iterable[AxisName]) -> list[str]:
    """Axes of size 1 cut nothing. XLA parses names again, so only plain ones are kept."""
    is_plain = all(isinstance(n, str) and n.isascii() and n.isidentifier() for n in mesh.axis_names)
    return [
        syntax.string(str(name) if is_plain else f"axis{mesh.axis_names.index(name)}")
        for name in names
        if mesh.shape[name] > 1
    ]


class MeshTable:
    """The meshes of one module."""

    def __init__(self) -> None:
        self._symbols: dict[str, str] = {}

    def declarations(self) -> list[str]:
        return [f"sdy.mesh {symbol} = <[{axes}]>" for axes, symbol in self._symbols.items()]

    def _symbol(self, mesh: BaseMesh) -> str:
        axes = [f"{a}={size}" for name, size in mesh.shape_tuple for a in _axes(mesh, [name])]
        return self._symbols.setdefault(", ".join(axes), f"@mesh_{len(self._symbols)}")

    def _spelled(self, sharding: NamedSharding, aval: ArrayType, is_open: bool) -> str:
        dimensions = []
        for axis, names in enumerate(
            sharding.spec.spec_axes(aval.physical().ndim)[: aval.physical().ndim]
        ):
            is_free = (
                axis < len(sharding.spec)
                and sharding.spec.partitions[axis] is PartitionSpec.UNCONSTRAINED
            )
            may_grow = axis < aval.ndim and bool(is_open or (is_free and sharding.mesh.auto_axes))
            dimensions.append(f"{{{', '.join(_axes(sharding.mesh, names) + ['?'] * may_grow)}}}")
        return f"<{self._symbol(sharding.mesh)}, [{', '.join(dimensions)}]>"

    def sharding(
        self, sharding: NamedSharding, aval: ArrayType, is_open: bool = False
    ) -> Attribute:
        """If `is_open`, the compiler may cut the array further."""
        return Attribute(f"#sdy.sharding{self._spelled(sharding, aval, is_open)}")

    def manual(
        self,
        operands: Sequence[ArrayType],
        results: Sequence[ArrayType],
        *,
        mesh: BaseMesh,
        axes: AxisNames,
        in_specs: Sequence[SpecAxes],
        out_specs: Sequence[SpecAxes],
        is_open: bool,
    ) -> dict[str, Attribute]:
        """The attributes of a manual region."""

        def per_value(types: Sequence[ArrayType], specs: Sequence[SpecAxes]) -> Attribute:
            shardings = [NamedSharding(mesh, PartitionSpec(*spec)) for spec in specs]
            items = [self._spelled(*pair, is_open) for pair in zip(shardings, types, strict=True)]
            return Attribute(f"#sdy.sharding_per_value<[{', '.join(items)}]>")

        names = ", ".join(_axes(mesh, sorted(axes, key=mesh.axis_names.index)))
        return {
            "in_shardings": per_value(operands, in_specs),
            "out_shardings": per_value(results, out_specs),
            "manual_axes": Attribute(f"#sdy<manual_axes{{{names}}}>"),
        }
