"""Reading what XLA made of a program, from its HloModuleProto."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from _javelin import native

from jax._src.base.protobuf import Message
from jax._src.types.meshes import Mesh
from jax._src.types.partition_spec import PartitionSpec
from jax._src.types.shardings import NamedSharding
from jax._src.xla import syntax

Tiles = tuple[tuple[int, ...], ...]

_TUPLE, _TILED = 2, 3
_ELEMENTS = dict(enumerate("? pred s8 s16 s32 s64 u8 u16 u32 u64 f16 f32 f64".split()))  # noqa: SIM905
_ELEMENTS |= {15: "c64", 16: "bf16", 17: "token", 18: "c128"}


def _module(executable: native.Executable) -> Message:
    return Message(executable.optimized_program()).message(1)


def output_tiles(executable: native.Executable, ranks: Sequence[int], count: int) -> list[Tiles]:
    """For each of the first outputs, what `Sharding.tiles` would give on `count` partitions."""
    sharding = _module(executable).message(12)
    each = sharding.messages(5) if sharding.integer(1) == _TUPLE else [sharding] * len(ranks)
    return [_tiles(x, rank, count) for x, rank in zip(each, ranks, strict=False)]


def _tiles(sharding: Message, rank: int, count: int) -> Tiles:
    if sharding.integer(1) != _TILED:
        return ((0,) * count,) * rank
    devices = np.array(sharding.integers(4))
    if not devices.size:
        devices = np.arange(count).reshape(sharding.integers(9)).transpose(sharding.integers(10))
    coordinates = np.unravel_index(np.argsort(devices.ravel()), sharding.integers(3))
    return tuple(tuple(along.tolist()) for along in coordinates[:rank])


def name_tiles(tiles: Tiles, mesh: Mesh) -> NamedSharding | None:
    """The sharding on `mesh` that has these tiles, if there is one."""
    # The device that lies at the end of one axis, and at the start of all others.
    neighbours = {n: int(mesh.positions((n,)).argmax()) for n in mesh.axis_names}
    spec_axes = []
    for along in tiles:
        steps = {
            name: along[device] // max(mesh.shape[name] - 1, 1)
            for name, device in neighbours.items()
        }
        spec_axes.append(
            tuple(sorted(filter(steps.get, steps), key=steps.__getitem__, reverse=True))
        )
    if len({name for names in spec_axes for name in names}) != sum(map(len, spec_axes)):
        return None
    sharding = NamedSharding(mesh, PartitionSpec.of_spec_axes(spec_axes))
    return sharding if sharding.tiles(len(tiles)) == tiles else None


def listing(executable: native.Executable) -> str:
    """The instructions in the manner of HLO's text, with few of their attributes."""
    module = _module(executable)
    computations = module.messages(3)
    callees = {computation.integer(5): computation.text(1) for computation in computations}
    lines = [f"HloModule {module.text(1)}"]
    for computation in computations:
        entry = "ENTRY " * (computation.integer(5) == module.integer(6))
        lines += ["", f"{entry}%{computation.text(1)} {{"]
        instructions = computation.messages(2)
        names = {
            instruction.integer(35) % 2**32: instruction.text(1) for instruction in instructions
        }
        for x in instructions:
            operands = ", ".join(f"%{names[i % 2**32]}" for i in x.integers(36))
            details = [f', custom_call_target="{x.text(28)}"'] * bool(x.text(28))
            details += [f", calls=%{callees[i]}" for i in x.integers(38)]
            if label := x.message(7).text(2):
                details.append(f", metadata={{op_name={syntax.string(label)}}}")
            lines.append(
                f"  %{x.text(1)} = {_shape(x.message(3))} {x.text(2)}({operands}){''.join(details)}"
            )
        lines.append("}")
    return "\n".join(lines) + "\n"


def _shape(shape: Message) -> str:
    if shape.integer(2) == 13:
        return f"({', '.join(map(_shape, shape.messages(4)))})"
    element = _ELEMENTS.get(shape.integer(2), f"type{shape.integer(2)}")
    return f"{element}[{','.join(map(str, shape.integers(3)))}]"
