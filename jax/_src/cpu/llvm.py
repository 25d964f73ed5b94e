"""From LLVM's text to functions that can be called, through llvmlite."""

from __future__ import annotations

import functools
import itertools
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import llvmlite.binding as llvm
from _javelin import native

from jax._src.base import locks
from jax._src.cpu.emitter import Code
from jax._src.cpu.instructions import METADATA

_library_numbers = itertools.count()
# A linker keeps some kilobytes for each library that it ever had, so a new one follows.
_LIBRARIES_PER_LINKER = 64
# For each library that waits to be unloaded, its tracker and its linker.
_discarded: list[list[Any]] = []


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
    with locks.compiler:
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


@functools.lru_cache(1)
def _linker(generation: int) -> Any:
    """JITLink keeps code beside its constants. LLVM's older linker may put them out of reach."""
    return llvm.create_lljit_compiler(_machine(this_processor(), False), use_jit_link=True)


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
    with (
        locks.compiler,
        llvm.create_context() as context,
        llvm.parse_assembly(text, context) as module,
    ):
        return _machine(processor, optimizes).emit_object(module)


class Library:
    """An object file in memory, which stays there for as long as this does."""

    def __init__(self, file: bytes, numbers: Sequence[int]) -> None:
        builder = llvm.JITLibraryBuilder().add_current_process().add_object_img(file)
        for name, address in _elementary_functions().items():
            if name.encode() in file:
                builder.import_symbol(name, address)
        for number in numbers:
            builder.export_symbol(f"nest{number}")
        with locks.compiler:
            serial = next(_library_numbers)
            linker = _linker(serial // _LIBRARIES_PER_LINKER)
            tracker = builder.link(linker, f"javelin{serial}")
        self.addresses = {number: tracker[f"nest{number}"] for number in numbers}
        weakref.finalize(self, _unload, [tracker, linker]).atexit = False


def _unload(handles: list[Any]) -> None:
    """The collector calls this in any thread, which may hold any lock and so must not wait."""
    _discarded.append(handles)
    if not locks.compiler.acquire(blocking=False):
        return  # The next call sees to it.
    try:
        while _discarded:
            handles = _discarded.pop()
            handles[0].close()
            handles.clear()  # The linker may end here, and must not before the tracker.
    finally:
        locks.compiler.release()


@functools.cache
def _elementary_functions() -> dict[str, int]:
    return {f"javelin_{name}": address for name, address in native.elementary_functions().items()}
