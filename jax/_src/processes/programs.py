"""A program whose CPU devices belong to several processes."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from _javelin import native

from jax._src.base import locks
from jax._src.compiled.programs import Program, Request, list_structure
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.refs import Ref
from jax._src.devices import shards
from jax._src.devices.placements import Target, placement_of, placements_of
from jax._src.options import config
from jax._src.processes.exchange import Exchange
from jax._src.processes.localizing import Localizer
from jax._src.processes.mpi import World
from jax._src.pytrees import tree
from jax._src.transforms.prune import prune_jaxpr
from jax._src.transforms.terms import has_terms
from jax._src.types import meshes
from jax._src.types.array_type import RefType
from jax._src.types.partition_spec import PartitionSpec
from jax._src.types.shardings import NamedSharding
from jax._src.xla.module import Module

# Processes must run their collectives in one order.
_launching = threading.Lock()


class ProcessProgram:
    """Stands in for a `Program`. Each local device runs one of its own, on a thread."""

    def __init__(
        self, world: Callable[[], World], jaxpr: Jaxpr, name: str, request: Request, target: Target
    ) -> None:
        if any(isinstance(x, RefType) for x in jaxpr.in_avals) or any(
            isinstance(x, Ref) for x in jaxpr.consts
        ):
            raise NotImplementedError(
                "On the CPU, a program over several processes cannot take a ref."
            )
        if has_terms(jaxpr) or any(x and x.unreduced for x in request.outputs):
            raise NotImplementedError(
                "On the CPU, a program over several processes can have unreduced arrays only "
                "inside shard_map."
            )
        self._world, self.target, self._donated = world, target, request.donated
        mesh, given = target.meshes[0], request.inputs or [None] * len(jaxpr.invars)
        jaxpr, self._captured = prune_jaxpr(jaxpr).jaxpr.open(lambda x: not x.is_fully_replicated)
        self.input_placements: list[Any] = [
            x if x and getattr(x.sharding, "mesh", None) == mesh else target.whole
            for x in (*placements_of(self._captured), *given)
        ]
        for placement in filter(None, given):
            if (
                not placement.sharding.is_fully_replicated
                and placement not in self.input_placements
            ):
                raise NotImplementedError(
                    f"On the CPU, a program over several processes has one mesh, got {mesh} and "
                    f"{placement.sharding}."
                )
        inputs = [
            x.sharding.spec_axes(aval.shape)
            for x, aval in zip(self.input_placements, jaxpr.in_avals, strict=True)
        ]
        outputs: list[Any] = [
            sharding and target.concrete(sharding).spec_axes(aval.shape)
            for sharding, aval in zip(
                request.outputs or [None] * len(jaxpr.outvars), jaxpr.out_avals, strict=True
            )
        ]
        self._types = jaxpr.out_avals
        self._programs: list[Program] = []
        for position, device in enumerate(target.devices):
            if device.is_addressable:
                with self._alone():
                    local, spec_axes = Localizer(mesh, position, lambda: self._exchange).localize(
                        jaxpr, inputs, outputs
                    )
                    self._programs.append(Program(local, name, Request(flags=request.flags)))
        specs = [
            x.spec if isinstance(x, NamedSharding) else PartitionSpec.of_spec_axes(c)
            for x, c in zip(request.outputs or spec_axes, spec_axes, strict=True)
        ]
        self.output_placements = [placement_of(NamedSharding(mesh, spec), True) for spec in specs]

    @property
    def module(self) -> Module:
        return self._programs[0].module

    @property
    def executable(self) -> Any:
        return self._programs[0].executable

    @staticmethod
    @contextlib.contextmanager
    def _alone() -> Iterator[None]:
        """The context of a local device, which runs as if it were the only one."""
        with meshes.scope(meshes.MeshScope()), config.default_device(None):
            yield

    @locks.cached_property
    def _plans(self) -> list[native.Plan]:
        with self._alone():
            return [program.plan(list_structure(len(self._types))) for program in self._programs]

    def plan(self, result_structure: tree.PyTreeDef) -> native.Plan:
        plans = self._plans

        def launch(operands: list[Any]) -> Any:
            pairs = zip([*self._captured, *operands], self.input_placements, strict=True)
            parts = [shards.local_parts(shards.move(x, placement)) for x, placement in pairs]
            with _launching:
                self._exchange = Exchange(self._world, self.target.devices)
                columns = self._run(plans, parts)
            for x, is_donated in zip(operands, self._donated, strict=False):
                if is_donated:
                    x.delete()
            results = zip(
                self._types, self.output_placements, zip(*columns, strict=True), strict=True
            )
            return result_structure.unflatten([shards.join(*result) for result in results])

        return native.Plan.of_launcher(launch)

    def _run(self, plans: list[native.Plan], parts: list[list[Any]]) -> list[list[Any]]:
        def run(number: int) -> list[Any]:
            with self._alone(), self._exchange.taking_part():
                return plans[number].launch([each[number] for each in parts])

        if len(plans) == 1:
            return [run(0)]
        with ThreadPoolExecutor(len(plans)) as pool:
            futures = [pool.submit(run, number) for number in range(len(plans))]
        errors = [error for future in futures if (error := future.exception())]
        if errors:  # The first to fail broke the barrier for the others.
            raise min(errors, key=lambda error: isinstance(error, threading.BrokenBarrierError))
        return [future.result() for future in futures]
