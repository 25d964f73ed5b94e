"""The compiled engine: from a jaxpr to the plan that launches it."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from _javelin import native
from _javelin.native import Placement

from jax._src.base import locks, masks, monitoring, source
from jax._src.base.errors import JaxRuntimeError
from jax._src.base.masks import Mask
from jax._src.compiled import boundaries, donation, durations, inspection, launches, passthrough
from jax._src.core.jaxpr import Jaxpr, derived
from jax._src.core.mentions import mentioned_in
from jax._src.core.refs import Ref, store
from jax._src.core.values import ArrayImpl
from jax._src.devices import shards
from jax._src.devices.backends import Device
from jax._src.devices.placements import (
    Placements,
    Target,
    committed_shardings,
    find_target,
    placement_of,
    placements_of,
    sharding_of,
    with_devices,
)
from jax._src.graph.nodes import Region
from jax._src.host import memory
from jax._src.options import config
from jax._src.pytrees import tree
from jax._src.transforms.discharge import discharge_jaxpr, written_inputs
from jax._src.transforms.lower import Lowering
from jax._src.transforms.propagation import NEEDS_CUTS, PropagatingLowering
from jax._src.transforms.prune import prune_jaxpr
from jax._src.types.array_type import RefType
from jax._src.types.memory import DEVICE
from jax._src.types.meshes import BaseMesh
from jax._src.types.shardings import NamedSharding, Sharding, SingleDeviceSharding, replicated
from jax._src.xla import compiler, optimized
from jax._src.xla.module import Boundary, Module, module_of
from jax._src.xla.passes.host_calls import TOKEN_TYPE

if TYPE_CHECKING:
    from jax._src.cpu.executable import Executable
    from jax._src.cpu.programs import Lowered

# A longer program starts on a thread of its own, so that Ctrl-C is heard. That takes microseconds.
_MOST_SECONDS_UNINTERRUPTED = 0.25
# Of launches that need more memory, only two are queued at a time.
_MOST_BYTES_UNTHROTTLED = 1 << 23


def list_structure(length: int) -> tree.PyTreeDef:
    return tree.structure([0] * length)


class Request(NamedTuple):
    """How a jaxpr is to be compiled. Each tuple has an entry for each input or output, or none.

    Attributes:
      inputs: where the arguments are.
      outputs: where results are to be. None leaves that open.
      platform: replaces that of the devices, for a module that is only read.
      cautious: whether to keep slices and their kin from the partitioner.
      devices: those to run on, where nothing else names any.
    """

    inputs: Placements = ()
    outputs: tuple[Sharding | None, ...] = ()
    donated: Mask = ()
    keep_unused: bool = False
    flags: compiler.Flags = ()
    platform: str | None = None
    cautious: bool = False
    devices: tuple[Device, ...] = ()


_PLAIN = Request()


class Ends(NamedTuple):
    """What a launch passes to an executable and makes of its results, as `native.Plan` takes it."""

    constants: list[Any]
    inputs: list[Any]
    outputs: list[Any]
    written: list[int]


@derived
def target_of(jaxpr: Jaxpr, name: str, request: Request) -> Target:
    """The devices of closed-over arrays are only preferred, since those can be moved once."""
    required = committed_shardings(request.inputs) + masks.drop_none(request.outputs)
    required += [replicated(mesh) for mesh in mentioned_in(jaxpr) if isinstance(mesh, BaseMesh)]
    preferred = committed_shardings(placements_of(jaxpr.consts))
    if devices := request.devices:
        meshes = [x.mesh for x in jaxpr.in_avals if x.is_annotated and not x.mesh.empty]
        whole: Any = next(map(replicated, meshes), None) or next(iter(required), None)
        is_named = isinstance(whole, NamedSharding)
        required.append(
            with_devices(whole, devices) if is_named else SingleDeviceSharding(devices[0])
        )
    return find_target(name, required, [x for x in preferred if x.num_devices > 1])


class Program:
    """A jaxpr, lowered. It is compiled when it is first needed.

    Refs are discharged here: the program takes their values, and overwrites those that it changes.
    """

    def __init__(self, jaxpr: Jaxpr, name: str, request: Request) -> None:
        self._source, self._name, self._request = jaxpr, name, request
        self.target = target_of(jaxpr, name, request)
        self._given = list(request.inputs or [None] * len(jaxpr.invars))
        jaxpr, self._captured = jaxpr.open(lambda value: isinstance(value, Ref))
        count = len(self._captured)
        jaxpr = jaxpr.replace(invars=jaxpr.invars[count:] + jaxpr.invars[:count])
        operands = [self._wanted(x) for x in (*self._given, *placements_of(self._captured))]

        is_ref = tuple(isinstance(aval, RefType) for aval in jaxpr.in_avals)
        written = written_inputs([jaxpr], is_ref)
        self._written = masks.where(written, range(len(written)))
        self._num_results = len(jaxpr.outvars)
        aliases = {operand: i for i, operand in enumerate(self._written, self._num_results)}
        if any(is_ref):
            jaxpr = discharge_jaxpr(jaxpr, is_ref, written)
        self._output_types = jaxpr.out_avals
        asked = request.outputs or [None] * self._num_results
        self._arguments = list(dict.fromkeys(committed_shardings(self._given)))
        settle = functools.partial(boundaries.settled_sharding, self.target, self._arguments)
        self._outputs = [
            *map(settle, asked, jaxpr.out_avals),
            *(sharding_of(operands[i]) if operands[i] else None for i in self._written),
        ]
        self._output_kinds = [
            (sharding or aval).memory_kind
            for sharding, aval in zip(
                [*asked, *[None] * len(self._written)], jaxpr.out_avals, strict=True
            )
        ]

        pruned = prune_jaxpr(jaxpr)
        self._pruned = pruned.jaxpr
        used = (True,) * len(is_ref) if request.keep_unused else pruned.used_inputs
        kept = masks.where(used, range(len(used)))
        donated = masks.where(request.donated, range(len(request.donated)))
        donors = [i for i in donated if used[i] and not is_ref[i]]
        given = [x.sharding if x else None for x in self._given]
        matches = donation.match(
            donors,
            donation.stored_types(jaxpr.in_avals, given),
            donation.stored_types(jaxpr.out_avals, asked),
        )
        boundary = None
        if self.target.is_partitioned:
            boundary = Boundary(
                self.target.meshes[0],
                [self.target.concrete(sharding_of(operands[i])) for i in kept],
                [
                    self.target.concrete(sharding) if sharding else None
                    for sharding in self._outputs
                ],
                lambda x: self.target.concrete(sharding_of(self._wanted(x._placement))),
                [position for position, i in enumerate(kept) if i in matches],
                request.cautious,
            )

        def by_position(pairs: dict[int, int]) -> dict[int, int]:
            return {i: pairs[operand] for i, operand in enumerate(kept) if operand in pairs}

        # On a mesh, XLA finds the results for donated arrays by itself.
        self._aliases = by_position(aliases | matches)
        self._xla_aliases = by_position(aliases) if boundary else self._aliases
        self._platform = request.platform or self.target.platform
        self._taken, self._boundary = pruned.taking(used), boundary
        self._kinds: tuple[Sequence[str], Sequence[str]] = (), ()
        if self._platform not in ("cpu", "portable"):
            self._use_memories([*self._given, *placements_of(self._captured)], kept)
        as_typed = self._taken
        if boundary:
            self._taken, self._boundary = boundary.with_stacked_terms(self._taken)
        self.input_placements = operands[: len(self._given)]
        self._num_operands = len(used)
        self._operands = [(i, i in aliases or i in matches, operands[i]) for i in kept]
        self._suits_own_compiler = (
            self._platform == self.target.platform == "cpu"
            and config.current().cpu_compiler != "xla"
            and not request.flags
            and (not boundary or (self._taken is as_typed and _has_manual_region(self._taken)))
        )
        self._fresh_graphs = [self._lower()]

    def _use_memories(self, operands: Sequence[Any], kept: Sequence[int]) -> None:
        """Tells XLA of the arguments and results that are in the host's memory."""
        inputs = [
            operands[i].sharding.memory_kind if operands[i] else aval.memory_kind
            for i, aval in zip(kept, self._taken.in_avals, strict=True)
        ]
        self._taken = boundaries.between_memories(self._taken, inputs, self._output_kinds)
        if {*inputs, *self._output_kinds} - {DEVICE}:
            self._kinds = inputs, self._output_kinds

    def _lower(self) -> tuple[Lowering, Region]:
        boundary = self._boundary
        if boundary and NEEDS_CUTS in mentioned_in(self._taken):
            out: Lowering = PropagatingLowering(self._platform, boundary.mesh, boundary.inputs)
        else:
            out = Lowering(self._platform, boundary and boundary.mesh)
        with monitoring.timed(monitoring.LOWERING, self._name):
            return out, out.graph_of(self._taken)

    def _take_graph(self) -> tuple[Lowering, Region]:
        """A compiler changes the graph that it gets, so only the first gets the one at hand."""
        try:
            return self._fresh_graphs.pop()
        except IndexError:
            return self._lower()

    @locks.cached_property
    def module(self) -> Module:
        """What XLA is given, or would be if it compiled the program."""
        return module_of(
            *self._take_graph(), self._name, self._xla_aliases, self._boundary, self._kinds
        )

    @locks.cached_property
    def _own(self) -> Lowered | None:
        """What our own compiler is given. None if the program is left to XLA."""
        if not self._suits_own_compiler:
            return None
        with locks.compiler:
            from jax._src.cpu import programs  # LLVM is slow to load.

        return programs.prepare(*self._take_graph(), self._aliases, self._boundary)

    @property
    def _constants(self) -> list[ArrayImpl]:
        return (self._own or self.module).constants

    def _wanted(self, placement: Placement | None) -> Placement | None:
        """Where the program needs an operand that is at `placement` now."""
        if self.target.is_partitioned:
            is_there = placement and placement.sharding._device_assignment == self.target.devices
            return placement if is_there else self.target.whole
        return None

    @locks.cached_property
    def _compiled(self) -> tuple[Program, Any, list[Sharding | None]]:
        if self._own:
            chosen = [
                x.tiles(aval.ndim)
                for x, aval in zip(self._own.shardings, self._output_types, strict=False)
            ]
            return (
                self,
                self._own.executable(self._name),
                self._with_chosen(chosen) if chosen else self._outputs,
            )
        if client := self.target.devices[0].client.handle:
            client.check_not_forked()  # Before any lock or import that a lost thread may hold.
        if self.module.host_calls and self.target.devices[0].client.name != "cpu":
            launches.prepare(self.target.devices[0].client)
        is_open = [x is None for x in self._outputs] + [False] * bool(self.module.host_calls)
        try:
            executable = compiler.compile_module(
                self.module.text, self._name, self.target.devices, self._request.flags, is_open
            )
        except JaxRuntimeError as error:
            if self._request.cautious or "Failed after spmd-partitioning" not in str(error):
                raise
            source.warn(
                f"XLA failed to partition {self._name}, so each device now does the whole of its "
                "slices, pads and gathers. A sharding constraint on their operands may avoid that."
            )
            return Program(
                self._source, self._name, self._request._replace(cautious=True)
            )._compiled
        if not self.target.is_partitioned or not any(is_open):
            return self, executable, self._outputs
        ranks = [aval.ndim for aval in self._output_types]
        outputs = self._with_chosen(
            optimized.output_tiles(executable, ranks, len(self.target.devices))
        )
        if all(outputs):
            return self, executable, outputs
        # XLA cut a result in a way that no spec describes.
        whole = replicated(self.target.meshes[0])
        settled = tuple(x or whole for x in outputs[: self._num_results])
        return Program(self._source, self._name, self._request._replace(outputs=settled))._compiled

    def _with_chosen(self, chosen: Sequence[optimized.Tiles]) -> list[Sharding | None]:
        """The results' shardings, where the compiler has chosen those that were open."""
        named = {x: boundaries.named_sharding(self.target, self._arguments, x) for x in set(chosen)}
        return [x or named[tiles] for x, tiles in zip(self._outputs, chosen, strict=True)]

    @property
    def executable(self) -> native.Executable | Executable:
        return self._compiled[1]

    @property
    def output_placements(self) -> list[Placement | None]:
        def placement(sharding: Sharding | None, kind: str) -> Placement | None:
            if sharding is None and kind == DEVICE:
                return self.target.whole
            sharding = sharding or sharding_of(self.target.whole)
            return placement_of(
                sharding if sharding.memory_kind == kind else sharding.with_memory_kind(kind), True
            )

        return list(map(placement, self._compiled[2], self._output_kinds))

    @locks.cached_property
    def _inspected(self) -> None:
        """Calls the callbacks of `inspect_array_sharding`, once."""

        def results_of(jaxpr: Jaxpr) -> list[Sharding]:
            outputs = [*self._request.outputs, *[None] * len(jaxpr.outvars)][: len(jaxpr.outvars)]
            request = self._request._replace(outputs=tuple(outputs), donated=())
            return list(map(sharding_of, Program(jaxpr, self._name, request).output_placements))

        inspection.report(self._source, self.target, results_of)

    @locks.cached_property
    def _host_bytes(self) -> int:
        """What a launch allocates for the results and the scratch space of this process's CPUs."""
        if self.target.platform != "cpu":
            return 0
        sizes = self.executable.memory_statistics()
        each = sizes["output_size_in_bytes"] + sizes["temp_size_in_bytes"]
        if self._own:
            return each * self._own.num_devices
        return each * sum(device.is_addressable for device in self.target.devices)

    def _passed_inputs(self) -> list[int | None]:
        """For each result, the donated input that it is, if that lies where the result is to be."""
        donors = {
            var: i
            for i, var in masks.where(self._request.donated, enumerate(self._source.invars))
            if not isinstance(var.aval, RefType)
        }

        def source(result: Any, sharding: Sharding | None) -> int | None:
            if (i := donors.get(result)) is None:
                return None
            place = placement_of(sharding, True) if sharding else self.input_placements[i]
            return i if self._given[i] is (place or self.target.whole) else None

        return list(map(source, self._source.outvars, self._outputs))

    def _plan_without(self, sources: Sequence[int | None]) -> native.Plan:
        """The plan that lists the other results. It does not consume the inputs in `sources`."""
        stays, passed = tuple(i is None for i in sources), set(sources)
        request = self._request._replace(
            outputs=self._request.outputs and tuple(masks.where(stays, self._request.outputs)),
            donated=tuple(x and i not in passed for i, x in enumerate(self._request.donated)),
        )
        jaxpr = self._source.replace(outvars=masks.where(stays, self._source.outvars))
        if not jaxpr.outvars and not jaxpr.effects:
            return native.Plan.of_launcher(lambda _: [])
        return Program(jaxpr, self._name, request).plan(list_structure(len(jaxpr.outvars)))

    def as_compiled(self) -> Program:
        """Itself, or the one that was compiled in its place, with a more cautious request."""
        return self._compiled[0]

    @property
    def kernel_flops(self) -> int:
        """The work of an executable of XLA's that its own analysis cannot see."""
        return 0 if self._own else self.module.kernel_flops

    @property
    def ends(self) -> Ends:
        outputs: list[Any] = [
            (aval.annotated(x.sharding), shards.stored_shard_type(aval, x.sharding), x)
            if x
            else (aval.annotated(), aval.annotated(), None)
            for aval, x in zip(self._output_types, self.output_placements, strict=True)
        ]
        constants = enumerate(self._constants, self._num_operands)
        inputs: list[Any] = self._operands + [
            (i, False, self._wanted(x._placement)) for i, x in constants
        ]
        moved = [
            x if wanted is None else shards.move(x, wanted)
            for x in self._constants
            for wanted in [self._wanted(x._placement)]
        ]
        return Ends(self._captured + moved, inputs, outputs, self._written)

    def plan(self, result_structure: tree.PyTreeDef) -> native.Plan:
        if sum(self._request.donated) >= passthrough.FEWEST_WORTHWHILE:
            sources = self._passed_inputs()
            if len(sources) - sources.count(None) >= passthrough.FEWEST_WORTHWHILE:
                return passthrough.plan_around(
                    self._plan_without(sources), sources, result_structure
                )
        if self._compiled[0] is not self:
            return self._compiled[0].plan(result_structure)
        if inspection.INSPECTS in self._source.effects:
            self._inspected  # noqa: B018
        if (size := self._host_bytes) > memory.limit():  # It can still be compiled and analysed.
            return native.Plan.of_launcher(functools.partial(_refuse, self._name, size))
        ends = self.ends
        if self._own or not (calls := self.module.host_calls):
            return self._native_plan(ends, result_structure)
        whole = self._wanted(None)
        # The launch's number is the first operand and the last input.
        inputs = [(i + 1, *rest) for i, *rest in ends.inputs] + [(0, False, whole)]
        outputs = [*ends.outputs, (TOKEN_TYPE, TOKEN_TYPE, whole)]
        plan = self._native_plan(
            Ends(ends.constants, inputs, outputs, []), list_structure(len(outputs))
        )

        def launch(operands: list[Any]) -> Any:
            refs = [*operands, *self._captured]
            old_values = [refs[i]._value for i in self._written]  # Held, since a callback may fail.
            results = launches.run(plan, operands, calls, self.target.is_partitioned)
            del old_values
            for i, value in zip(self._written, results[self._num_results :], strict=True):
                store(refs[i], value)
            return result_structure.unflatten(results[: self._num_results])

        return native.Plan.of_launcher(launch)

    def _native_plan(self, ends: Ends, structure: tree.PyTreeDef) -> native.Plan:
        form = *ends, structure
        if not isinstance(self.executable, native.Executable):
            return native.Plan(self.executable.schedule, *form)
        return native.Plan(
            self.executable,
            *form,
            may_run_long=durations.most_seconds(self._pruned) > _MOST_SECONDS_UNINTERRUPTED,
            calls_python=bool(self.module.host_calls),
            takes_much_memory=self._host_bytes > _MOST_BYTES_UNTHROTTLED,
        )


@derived
def _has_manual_region(jaxpr: Jaxpr) -> bool:
    return any(
        eqn.primitive.holds == "manual" or any(map(_has_manual_region, eqn.subjaxprs()))
        for eqn in jaxpr.eqns
    )


def _refuse(name: str, size: int, _operands: list[Any]) -> NoReturn:
    raise native.OutOfMemoryError(
        f"RESOURCE_EXHAUSTED: Out of memory. {name} needs {size / 1e9:.1f} GB for its results and "
        f"scratch space, and the memory is {memory.limit() / 1e9:.1f} GB."
    )


@derived
def program_of(jaxpr: Jaxpr, name: str, request: Request = _PLAIN) -> Program:
    target = target_of(jaxpr, name, request)
    if target.whole is None or target.whole.sharding.is_fully_addressable:
        return Program(jaxpr, name, request)
    if not target.meshes or not target.whole.sharding.local_devices:
        raise ValueError(
            f"{name} is to run on {list(target.devices)}, none of which belongs to this process."
        )
    make = target.devices[0].client.program_across_processes  # A GPU plugin needs no help.
    return make(jaxpr, name, request, target) if make else Program(jaxpr, name, request)


@derived
def _compiled_plan(jaxpr: Jaxpr, name: str, placements: Placements) -> native.Plan:
    return program_of(jaxpr, name, Request(placements)).plan(list_structure(len(jaxpr.outvars)))


def run_compiled(jaxpr: Jaxpr, name: str, operands: Sequence[Any]) -> list[Any]:
    """Compiles and runs `jaxpr`, where its operands are."""
    return _compiled_plan(jaxpr, name, placements_of(operands)).launch(list(operands))
