"""From LLVM's text to functions that can be called, through llvmlite."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import llvmlite.binding as llvm
from _javelin import native

from jax._src.base import locks
from jax._src.cpu.emitter import Code
from jax._src.cpu.instructions import METADATA

# A forked child must not find LLVM in the middle of another thread's work.
_in_llvm = locks.held_across_forks()

_library_numbers = itertools.count()


class Processor(NamedTuple):
    """What code is made for, in LLVM's names."""

    triple: str
    name: str
    features: str = ""

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def vector_bytes(self) -> int:
        return 64 if self.has("avx512vl") else 32 if self.has("avx2") else 16

    @property
    def has_fma(self) -> bool:
        return self.has("fma") or self.triple.startswith("aarch64")


@functools.cache
def this_processor() -> Processor:
    with _in_llvm:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        features = llvm.get_host_cpu_features().flatten()
        return Processor(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


def version() -> str:
    return ".".join(map(str, llvm.llvm_version_info))


@functools.cache
def _machine(processor: Processor, optimizes: bool) -> Any:
    target = llvm.Target.from_triple(processor.triple)
    return target.create_target_machine(
        processor.name, processor.features, int(optimizes), "pic", "small"
    )


@functools.cache
def _linker() -> Any:
    return llvm.create_lljit_compiler(_machine(this_processor(), False))


def compile_functions(
    functions: Mapping[int, Code], processor: Processor, optimizes: bool
) -> bytes:
    """An object file with each function, as `nest` and its number.

    The text is as good as it gets, so none of LLVM's passes run on it. Without `optimizes`, machine
    code is made ten times as quickly. It is slower, and gives the same results.
    """
    declarations = sorted(set().union(*[code.declarations for code in functions.values()]))
    definitions = [f"define void @nest{number}{code.text}" for number, code in functions.items()]
    attributes = (
        f'attributes #0 = {{ nounwind "min-legal-vector-width"="{8 * processor.vector_bytes}" }}'
    )
    text = "\n".join(
        [f'target triple = "{processor.triple}"', *declarations, *definitions, attributes, METADATA]
    )
    with _in_llvm, llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        return _machine(processor, optimizes).emit_object(module)


class Library:
    """Object files in memory, which stay there for as long as this does."""

    def __init__(self, files: Sequence[bytes], numbers: Sequence[int]) -> None:
        builder = llvm.JITLibraryBuilder().add_current_process()
        for file in files:
            builder.add_object_img(file)
        for name, address in _elementary_functions().items():
            if any(name.encode() in file for file in files):
                builder.import_symbol(name, address)
        for number in numbers:
            builder.export_symbol(f"nest{number}")
        with _in_llvm:
            self._tracker = builder.link(_linker(), f"javelin{next(_library_numbers)}")
        self.addresses = {number: self._tracker[f"nest{number}"] for number in numbers}


@functools.cache
def _elementary_functions() -> dict[str, int]:
    return {f"javelin_{name}": address for name, address in native.elementary_functions().items()}
