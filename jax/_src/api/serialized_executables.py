"""`jax.experimental.serialize_executable`: a compiled function, for another process to run.

The bytes are a header, a checksum and a pickle. Like the disk cache, and unlike an export, they are
good only for the release that wrote them.
"""

from __future__ import annotations

import dataclasses
import io
import os
import pickle
import zlib
from collections.abc import Sequence
from typing import Any

from _javelin import native
from _javelin.native import ArrayImpl, Placement

from jax._src.api.stages import Compiled, Traced
from jax._src.base import locks
from jax._src.compiled.programs import Ends, Program, Request
from jax._src.core.functions import CallShape, TracedFunction
from jax._src.core.jaxpr import Jaxpr, Var
from jax._src.core.refs import Ref
from jax._src.devices import backends, foreign_handlers, shards
from jax._src.devices.backends import Device
from jax._src.devices.placements import Target, placement_of
from jax._src.pytrees import tree
from jax._src.types.array_type import ArrayType

_MAGIC = b"\x89JAVELIN executable"


def _header() -> bytes:
    """The size of the native runtime stands for its build, whose schedules no other can read."""
    return _MAGIC + os.path.getsize(native.__file__).to_bytes(8, "little")


@dataclasses.dataclass
class _LoadedProgram:
    """What a `Compiled` needs of its `Program`. `executable` is bytes while it is XLA's."""

    name: str
    in_avals: list[Any]
    out_avals: list[Any]
    request: Request
    target: Target
    input_placements: list[Placement | None]
    output_placements: list[Placement | None]
    ends: Ends
    executable: Any
    kernel_flops: int


class _Pickler(pickle.Pickler):
    """Stores a device as its position, and the objects of native code as their parts."""

    def __init__(self, file: io.BytesIO, devices: Sequence[Device]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._positions = {device: i for i, device in enumerate(devices)}

    def persistent_id(self, x: Any) -> int | None:
        return self._positions.get(x) if isinstance(x, Device) else None

    def reducer_override(self, x: Any) -> Any:
        if isinstance(x, Placement):
            return placement_of, (x.sharding, x.committed)
        if isinstance(x, ArrayType) and x.is_annotated:
            return ArrayType.annotated, (x.annotated(), x.explicit_sharding, x.manual_axes)
        if isinstance(x, ArrayImpl) and x._placement is not None:
            return shards.move, (shards.gather(x), x._placement)
        return NotImplemented


def serialize(compiled: Compiled) -> tuple[bytes, tree.PyTreeDef, tree.PyTreeDef]:
    """A compiled function as bytes, with the structures of its arguments and of its results.

    The bytes hold machine code, and the arrays that the function closes over.

    >>> from jax.experimental.serialize_executable import deserialize_and_load, serialize
    >>> stored = serialize(jax.jit(jnp.square).lower(jnp.ones(2)).compile())
    >>> deserialize_and_load(*stored)(jnp.full(2, 3.0, "float32"))
    Array([9., 9.], dtype=float32)
    """
    if not isinstance(compiled, Compiled):
        raise TypeError(
            f"serialize takes what `jit(f).lower(...).compile()` gives, got {type(compiled)}."
        )
    program, traced = compiled._program, compiled._traced
    if isinstance(program, Program):
        program = program.as_compiled()
    elif not isinstance(program, _LoadedProgram):
        raise ValueError("A program of several CPU processes cannot be serialized.")
    stored = _LoadedProgram(
        traced.fun_name,
        traced.jaxpr.in_avals,
        traced.jaxpr.out_avals,
        traced.request,
        program.target,
        program.input_placements,
        program.output_placements,
        program.ends,
        _saved_executable(program),
        program.kernel_flops,
    )
    if any(isinstance(x, Ref) for x in stored.ends.constants):
        raise ValueError(
            f"{stored.name} closes over a ref, and so cannot be serialized. Pass it as an argument."
        )
    file, devices = io.BytesIO(), program.target.devices
    pickle.dump((devices[0].client.name, [device.id for device in devices]), file)
    _Pickler(file, devices).dump(stored)
    data = file.getvalue()
    checksum = zlib.crc32(data).to_bytes(4, "little")
    return _header() + checksum + data, compiled.in_tree, compiled.out_tree


def _saved_executable(program: Program | _LoadedProgram) -> Any:
    executable: Any = program.executable
    if isinstance(program, Program) and not isinstance(executable, native.Executable):
        with locks.compiler:
            from jax._src.cpu.saved import SavedExecutable  # LLVM is slow to load.

        return SavedExecutable.of(executable)
    if isinstance(program, Program) and program.module.host_calls:
        raise ValueError("A program that calls Python cannot be serialized.")
    return executable.serialize() if isinstance(executable, native.Executable) else executable


def deserialize_and_load(
    serialized: bytes,
    in_tree: tree.PyTreeDef,
    out_tree: tree.PyTreeDef,
    backend: Any = None,
    execution_devices: Sequence[Device] | None = None,
) -> Compiled:
    """The function that `serialize` stored. Nothing is traced or compiled.

    Loading runs the code in the bytes, so take them only from someone you trust.

    Args:
      serialized, in_tree, out_tree: the three results of `serialize`.
      backend: a platform or its back end. By default, the one that it was compiled for.
      execution_devices: by default, those with the ids that it was compiled for. Only a program
        of our own CPU compiler can have others.
    """
    file = io.BytesIO(_verified(bytes(serialized)))
    platform, ids = pickle.load(file)
    devices = _devices(platform, ids, backend, execution_devices)

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, position: int) -> Device:
            return devices[position]

    program: _LoadedProgram = Unpickler(file).load()
    if (in_tree.num_leaves, out_tree.num_leaves) != (len(program.in_avals), len(program.out_avals)):
        raise ValueError(
            f"{program.name} takes {len(program.in_avals)} arrays and gives "
            f"{len(program.out_avals)}, which the structures {in_tree} and {out_tree} do not hold."
        )
    if isinstance(program.executable, bytes):
        if [device.id for device in devices] != ids:
            raise ValueError(
                f"XLA compiled {program.name} for the devices with the ids {ids}, and cannot "
                f"run it on {devices}."
            )
        foreign_handlers.tell(devices[0].client)
        handles = backends.handles_of(devices)
        program.executable = native.Executable.deserialize(handles, program.executable)
        plan = native.Plan(program.executable, *program.ends, out_tree, may_run_long=True)
    else:
        plan = native.Plan(program.executable.load(), *program.ends, out_tree)
    signature = Jaxpr(list(map(Var, program.in_avals)), list(map(Var, program.out_avals)), [])
    function = TracedFunction(signature, out_tree)
    traced = Traced(function, program.name, CallShape(in_tree), program.request)
    return Compiled(traced, program, plan)


def _verified(serialized: bytes) -> bytes:
    start = len(_header()) + 4
    if not serialized.startswith(_MAGIC):
        raise ValueError("These bytes are not an executable that Javelin has serialized.")
    if not serialized.startswith(_header()):
        raise ValueError(
            "The executable is from another release of Javelin. Compile it again, or store the "
            "function with `jax.export`, which every later release reads."
        )
    if zlib.crc32(serialized[start:]).to_bytes(4, "little") != serialized[start - 4 : start]:
        raise ValueError("The executable is damaged or cut short: its checksum does not hold.")
    return serialized[start:]


def _devices(
    platform: str, ids: list[int], backend: Any, wanted: Sequence[Device] | None
) -> list[Device]:
    client = (
        backend
        if isinstance(backend, backends.Backend)
        else backends.get_backend(backend or platform)
    )
    devices = list(wanted or [x for i in ids for x in client.devices() if x.id == i])
    if len(devices) != len(ids) or any(x.client.name != platform for x in devices):
        raise ValueError(
            f"The executable is for the {platform} devices {ids}, but {devices} are at hand. Give "
            "as many of that platform as `execution_devices`."
        )
    return devices
