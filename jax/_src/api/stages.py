"""The stages of a jitted function, for working ahead of time: traced, lowered and compiled."""

from __future__ import annotations

import dataclasses
import functools
import types
from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

from _javelin import native

from jax._src import ops
from jax._src.base import locks, source
from jax._src.compiled.programs import Program, Request, program_of, target_of
from jax._src.control.call import jit_p
from jax._src.core.functions import CallShape, TracedFunction, flatten_call, outlives_tracing
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.trace import is_eager
from jax._src.devices.backends import Device
from jax._src.devices.placements import sharding_of
from jax._src.eager import guards
from jax._src.options import config
from jax._src.pytrees import tree
from jax._src.transforms.key_reuse import check_key_uses
from jax._src.types.array_type import ShapeDtypeStruct
from jax._src.types.shardings import Format, Sharding
from jax._src.xla import compiler, hlo, optimized, printer

CompilerOptions = dict[str, str | bool | int | float]


@runtime_checkable
class Wrapped(Protocol):
    """A function that can be traced and lowered ahead of time, as `jit` returns."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
    def trace(self, *args: Any, **kwargs: Any) -> Traced: ...
    def lower(self, *args: Any, **kwargs: Any) -> Lowered: ...


@dataclasses.dataclass(frozen=True)
class ArgInfo:
    """What a stage knows of one array among its arguments."""

    _aval: Any
    donated: bool

    @property
    def shape(self) -> tuple[int, ...]:
        return self._aval.shape

    @property
    def dtype(self) -> Any:
        return self._aval.dtype


def _without_automatic_mesh(aval: Any) -> Any:
    """A type says nothing of how an array lies along automatic axes, so its struct must not."""
    is_open = aval.is_annotated and not aval.mesh.explicit_axes
    return aval.annotated(None, aval.manual_axes) if is_open else aval


class Stage:
    """What all stages tell of a function's signature."""

    _traced: Traced

    @locks.cached_property
    def in_tree(self) -> tree.PyTreeDef:
        """The structure of the dynamic (args, kwargs)."""
        return self._traced.call.without_statics()

    @property
    def out_tree(self) -> tree.PyTreeDef:
        return self._traced.function.result_structure

    @property
    def in_avals(self) -> Any:
        return self.in_tree.unflatten(self._traced.jaxpr.in_avals)

    @property
    def donate_argnums(self) -> tuple[int, ...]:
        """The positions of the donated arrays, among the leaves of the arguments."""
        return tuple(i for i, donated in enumerate(self._traced.request.donated) if donated)

    @property
    def args_info(self) -> Any:
        """The dynamic (args, kwargs), with an `ArgInfo` in the place of each array."""
        avals, donated = self._traced.jaxpr.in_avals, set(self.donate_argnums)
        return self.in_tree.unflatten(ArgInfo(aval, i in donated) for i, aval in enumerate(avals))

    @property
    def out_info(self) -> Any:
        """The results, with a `ShapeDtypeStruct` in the place of each array."""
        structs = [
            ShapeDtypeStruct.like(_without_automatic_mesh(x)) for x in self._traced.jaxpr.out_avals
        ]
        for i, sharding in enumerate(self._output_shardings()):
            structs[i] = structs[i].update(sharding=sharding or structs[i].sharding)
        return self.out_tree.unflatten(structs)

    def _output_shardings(self) -> Sequence[Sharding | None]:
        return self._traced.request.outputs

    def _operands(self: Any, args: Any, kwargs: dict[str, Any]) -> list[Any]:
        """The leaves of a call's arguments, which must have the types that were traced."""
        operands, call = flatten_call(self, args, kwargs)
        made = "traced" if isinstance(self, Traced) else "compiled"
        if call.dynamic != self.in_tree:
            raise TypeError(
                f"The function was {made} for (args, kwargs) of structure {self.in_tree}, "
                f"but got {call.dynamic}. Static arguments must be left out."
            )
        for i, (var, x) in enumerate(zip(self._traced.jaxpr.invars, operands, strict=True)):
            if not var.aval.matches(x.aval):
                raise TypeError(
                    f"The function was {made} for other argument types: "
                    f"{call.leaf_name(self, i)} was {var.aval.str_short()}, and is "
                    f"{x.aval.str_short()}."
                )
        return operands


@dataclasses.dataclass(frozen=True)
class Traced(Stage):
    """A function at one set of argument types."""

    function: TracedFunction
    fun_name: str
    call: CallShape
    request: Request = dataclasses.field(default_factory=Request)
    in_shardings: tuple[Sharding | None, ...] = ()

    def __post_init__(self) -> None:
        if config.current().debug_key_reuse:
            check_key_uses(self.jaxpr)

    @property
    def _traced(self) -> Traced:  # type: ignore[override]
        return self

    @source.api_boundary
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Runs the traced program on the dynamic arguments. It can be transformed."""
        operands = [*self.function.captured, *self._operands(args, kwargs)]
        results = jit_p.bind(*operands, jaxpr=self.function.jaxpr, name=self.fun_name)
        if self.request.outputs:
            results = list(map(ops.placed, results, self.request.outputs))
        return self.out_tree.unflatten(results)

    @property
    def jaxpr(self) -> Jaxpr:
        return self.function.closed

    @property
    def out_avals(self) -> list[Any]:
        return self.jaxpr.out_avals

    @property
    def effects(self) -> Any:
        return self.jaxpr.effects

    @source.api_boundary
    def lower(self, *, lowering_platforms: Sequence[str] | None = None) -> Lowered:
        """Writes the function as StableHLO, by default for the platform that it would run on."""
        if lowering_platforms is None:
            return Lowered(self)
        names = set(lowering_platforms)
        request = self.request._replace(platform=names.pop() if len(names) == 1 else "portable")
        return Lowered(dataclasses.replace(self, request=request))

    def program(self) -> Program:
        return program_of(self.jaxpr, self.fun_name, self.request)

    def plan(self) -> native.Plan:
        """Compiles, and returns what launches the result with no check of the arguments."""
        return self.program().plan(self.function.result_structure)

    def launch(self, plan: native.Plan, operands: list[Any]) -> Any:
        """Runs its `plan`, if the guards allow that."""
        if not config.current().has_guards:
            return plan.launch(operands)
        run = functools.partial(plan.launch, operands)
        return guards.launch(self.fun_name, self.jaxpr, operands, self.in_shardings, run)


class Lowered(Stage):
    """A function as StableHLO."""

    def __init__(self, traced: Traced) -> None:
        self._traced, self._program = traced, traced.program()

    def as_text(self, dialect: str | None = None, *, debug_info: bool = False) -> str:
        """The module, in "stablehlo" or "hlo". `debug_info` shows the named scopes."""
        module = self.compiler_ir(dialect)
        if dialect == "hlo":
            return module.as_hlo_text()
        return module if debug_info else printer.without_labels(module)

    @source.api_boundary
    def compiler_ir(self, dialect: str | None = None) -> Any:
        """For "hlo", an object with `as_hlo_text`. StableHLO is text, since there is no MLIR."""
        if dialect == "hlo":
            return hlo.from_stablehlo(self._program.module.text, self._program.target.devices)
        if dialect not in (None, "stablehlo"):
            raise ValueError(f"The dialects are 'stablehlo' and 'hlo', got {dialect!r}.")
        return self._program.module.text

    def cost_analysis(self) -> dict[str, float]:
        """That of the compiled function."""
        return self.compile().cost_analysis()

    @source.api_boundary
    def compile(
        self,
        compiler_options: CompilerOptions | None = None,
        *,
        device_assignment: Sequence[Device] | None = None,
    ) -> Compiled:
        """Compiles the module, with these values for XLA's flags.

        Args:
          compiler_options: a dict from the names of XLA's flags to values.
          device_assignment: the devices, for a function that was lowered for an abstract mesh.
        """
        request = self._traced.request
        if device_assignment is not None:
            request = request._replace(devices=tuple(device_assignment))
            found = target_of(self._traced.jaxpr, self._traced.fun_name, request).devices
            if found != request.devices:
                raise ValueError(
                    f"device_assignment must match the function's shardings, which are on "
                    f"{list(found)}, got {list(device_assignment)}."
                )
        if request.platform not in (None, "portable", self._program.target.platform):
            raise ValueError(
                f"The function was lowered for {request.platform}, but its devices are "
                f"{self._program.target.platform}."
            )
        flags = request.flags + compiler.as_flags(compiler_options)
        traced = dataclasses.replace(self._traced, request=request._replace(flags=flags))
        return Compiled(traced)


class Compiled(Stage):
    """A compiled function. It takes the dynamic arguments, in the types it was made for."""

    def __init__(
        self, traced: Traced, program: Any = None, plan: native.Plan | None = None
    ) -> None:
        """Compiles `traced`, unless it comes with a program that was loaded, and its plan."""
        self._traced, self._program = traced, program or traced.program()
        self._plan = plan or traced.plan()

    @source.api_boundary
    @source.keeps_identity  # A program's results are all new.
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        operands = self._operands(args, kwargs)
        if not is_eager() and not all(map(outlives_tracing, operands)):
            raise TypeError("A compiled function cannot be transformed. Use the jitted function.")
        return self._traced.launch(self._plan, operands)

    def _output_shardings(self) -> list[Sharding]:
        placements = self._program.output_placements[: self.out_tree.num_leaves]
        return list(map(sharding_of, placements)) if self._program.target.whole else []

    @property
    def input_shardings(self) -> Any:
        """The dynamic (args, kwargs), with the sharding in which the program takes each array."""
        whole = self._program.target.whole
        return self.in_tree.unflatten(
            sharding_of(x or whole) for x in self._program.input_placements
        )

    @property
    def output_shardings(self) -> Any:
        placements = self._program.output_placements[: self.out_tree.num_leaves]
        return self.out_tree.unflatten(map(sharding_of, placements))

    @property
    def input_formats(self) -> Any:
        return tree.map(lambda sharding: Format(None, sharding), self.input_shardings)

    @property
    def output_formats(self) -> Any:
        return tree.map(lambda sharding: Format(None, sharding), self.output_shardings)

    def as_text(self) -> str:
        """Our compiler's schedule and loop nests, or else XLA's instructions after fusion."""
        if isinstance(executable := self._program.executable, native.Executable):
            return optimized.listing(executable)
        return executable.as_text()

    def runtime_executable(self) -> Any:
        return self._program.executable

    def cost_analysis(self) -> dict[str, float]:
        """The compiler's estimates, such as 'flops' and 'bytes accessed'."""
        costs = self._program.executable.cost_analysis()
        if not isinstance(self._program.executable, native.Executable):
            return costs
        flops = max(costs.get("flops", 0.0), 0.0) + self._program.kernel_flops
        return costs | {"flops": flops}

    def memory_analysis(self) -> Any:
        """The memory that a call needs on each device, in attributes like `temp_size_in_bytes`."""
        return types.SimpleNamespace(**self._program.executable.memory_statistics())
