"""A compiled program as plain data and machine code, which another process can load."""

from __future__ import annotations

import dataclasses
from typing import Any

from _javelin import native

from jax._src.cpu import foreign, llvm
from jax._src.cpu.executable import Executable
from jax._src.host import cpu_kernels


@dataclasses.dataclass
class SavedExecutable:
    """It tells what an `Executable` does of itself.

    Attributes:
      arguments: those of `native.Schedule` that are the same in every process.
      object_file: the optimized code of the nests, of which there are `count`.
    """

    arguments: dict[str, Any]
    object_file: bytes
    count: int
    processor: llvm.Processor
    text: str
    costs: dict[str, float]
    sizes: dict[str, int]

    @classmethod
    def of(cls, executable: Executable) -> SavedExecutable:
        if executable.calls_python or foreign.KERNEL in executable.arguments["kernels"]:
            raise ValueError(
                "A program that calls Python or an FFI handler cannot be serialized, since those "
                "belong to this process."
            )
        functions, processor = dict(enumerate(executable.functions)), llvm.this_processor()
        return cls(
            executable.arguments,
            llvm.compile_functions(functions, processor, optimizes=True) if functions else b"",
            len(functions),
            processor,
            executable.as_text(),
            executable.cost_analysis(),
            executable.memory_statistics(),
        )

    def load(self) -> native.Schedule:
        """Links the code. An instruction that the processor lacks would end the process."""
        here = llvm.this_processor()
        needed = [x[1:] for x in self.processor.features.split(",") if x.startswith("+")]
        lacking = [feature for feature in needed if not here.has(feature)]
        if lacking or here.triple != self.processor.triple:
            raise ValueError(
                f"The executable was compiled for the processor {self.processor.name}, and this "
                f"one lacks {', '.join(lacking) or self.processor.triple}. Compile it here, or "
                "store the function with `jax.export`."
            )
        library = llvm.Library(self.object_file, range(self.count)) if self.count else None
        if self.arguments["kernels"]:
            cpu_kernels.locate_blas()
        return native.Schedule(
            **self.arguments,
            functions=list(library.addresses.values()) if library else [],
            code=library,
            call_host=None,
            report=lambda *_: None,
        )

    def as_text(self) -> str:
        return self.text

    def cost_analysis(self) -> dict[str, float]:
        return dict(self.costs)

    def memory_statistics(self) -> dict[str, int]:
        return dict(self.sizes)
