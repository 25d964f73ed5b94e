"""The stages of a jitted function, for working ahead of time: traced, lowered and compiled."""

from __future__ import annotations

import dataclasses
import types
from typing import Any

from _javelin import native

from jax._src.base import source, tree
from jax._src.base.masks import Mask
from jax._src.core.functions import CallShape, TracedFunction, flatten_call, outlives_tracing
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.trace import is_eager
from jax._src.execute.programs import Program, program_of
from jax._src.types.array_type import ShapeDtypeStruct


@dataclasses.dataclass(frozen=True)
class Traced:
    """A function at one set of argument types."""

    function: TracedFunction
    fun_name: str
    call: CallShape
    donated: Mask = ()
    keep_unused: bool = False

    @property
    def jaxpr(self) -> Jaxpr:
        return self.function.closed

    @property
    def out_info(self) -> Any:
        """The results, with a `ShapeDtypeStruct` in the place of each array."""
        return self.function.result_structure.unflatten(
            ShapeDtypeStruct(x.shape, x.dtype, weak_type=x.weak_type) for x in self.jaxpr.out_avals
        )

    def lower(self) -> Lowered:
        return Lowered(self, program_of(self.jaxpr, self.fun_name, self.donated, self.keep_unused))


class Lowered:
    """A function as StableHLO."""

    def __init__(self, traced: Traced, program: Program) -> None:
        self._traced, self._program = traced, program

    @property
    def out_info(self) -> Any:
        """The results, with a `ShapeDtypeStruct` in the place of each array."""
        return self._traced.out_info

    def as_text(self, dialect: str | None = None) -> str:
        """The StableHLO module."""
        if dialect not in (None, "stablehlo"):
            raise ValueError(f"The only dialect is 'stablehlo', got {dialect!r}.")
        return self._program.text

    def plan(self) -> native.Plan:
        """Compiles, and returns what launches the result with no check of the arguments."""
        return self._program.plan(self._traced.function.result_structure)

    @source.api_boundary
    def compile(self) -> Compiled:
        return Compiled(self._traced, self._program, self.plan())


class Compiled:
    """A compiled function. It takes the dynamic arguments, in the types it was made for."""

    def __init__(self, traced: Traced, program: Program, plan: native.Plan) -> None:
        self._program, self._plan = program, plan
        self._types, self.out_info = traced.jaxpr.in_avals, traced.out_info
        args, kwargs = tree.placeholder(traced.call.dynamic)
        static = {place for place, _, _ in traced.call.statics}
        self._structure = tree.structure(
            (
                tuple(x for i, x in enumerate(args) if i not in static),
                {name: x for name, x in kwargs.items() if name not in static},
            )
        )

    @source.api_boundary
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        operands, call = flatten_call(self, args, kwargs)
        if call.dynamic != self._structure:
            raise TypeError(
                f"The function was compiled for (args, kwargs) of structure {self._structure}, "
                f"but got {call.dynamic}. Static arguments must be left out."
            )
        if not is_eager() and not all(map(outlives_tracing, operands)):
            raise TypeError("A compiled function cannot be transformed. Use the jitted function.")
        for i, (expected, x) in enumerate(zip(self._types, operands, strict=True)):
            if not expected.matches(x.aval):
                raise TypeError(
                    "Argument types differ from the types for which this computation was compiled: "
                    f"{call.leaf_name(self, i)} was {expected.str_short()}, and is "
                    f"{x.aval.str_short()}."
                )
        return self._plan.launch(operands)

    def cost_analysis(self) -> dict[str, float]:
        """XLA's estimates, such as 'flops' and 'bytes accessed'."""
        costs = self._program.executable.cost_analysis()
        return costs | {"flops": max(costs.get("flops", 0.0), 0.0) + self._program.kernel_flops}

    def memory_analysis(self) -> Any:
        """The memory that a call needs, in attributes such as `temp_size_in_bytes`."""
        return types.SimpleNamespace(**self._program.executable.memory_statistics())
