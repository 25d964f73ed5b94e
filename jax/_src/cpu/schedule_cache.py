"""Large programs in the disk cache, by their graph, so that a later process need not plan them."""

from __future__ import annotations

import base64
import functools
import json
import os
from typing import Any, NamedTuple

from _javelin import native

from jax._src.cpu import llvm
from jax._src.cpu.emitter import Code
from jax._src.host import disk_cache, threads

# Those that decide what a graph is compiled to.
_FOLDERS = ("cpu", "graph", "ops", "ops/special", "types")


class Encoded(NamedTuple):
    """All that a `native.Schedule` is made from. Its machine code has an entry of its own."""

    words: list[int]
    kernels: list[str]
    functions: tuple[Code, ...]
    seconds: list[float]
    constants: bytes
    scratch_bytes: int
    num_slots: int
    outputs: list[tuple[int, int]]
    has_long_step: bool
    input_bytes: int


@functools.cache
def _compiler() -> str:
    """Changes with any file of the compiler, which the version number does not."""
    root = os.path.dirname(os.path.dirname(__file__))
    paths = [x.path for name in _FOLDERS for x in os.scandir(f"{root}/{name}") if x.is_file()]
    stats = [(path, os.stat(path)) for path in sorted([*paths, native.__file__])]
    return repr([(path, x.st_size, x.st_mtime_ns, x.st_ctime_ns) for path, x in stats])


def key_of(program: str) -> str:
    return disk_cache.key_of(_compiler(), *llvm.this_processor(), str(threads.count()), program)


def read(place: str, key: str) -> Encoded | None:
    with disk_cache.forgiving():
        if (entry := disk_cache.read(place, key)) is not None:
            found: Any = Encoded(*json.loads(entry))
            return found._replace(
                functions=tuple([Code(text, frozenset(names)) for text, names in found.functions]),
                constants=base64.b64decode(found.constants),
                outputs=list(map(tuple, found.outputs)),
            )
    return None


def write(place: str, key: str, encoded: Encoded) -> None:
    fields = encoded._asdict() | {
        "functions": [(code.text, list(code.declarations)) for code in encoded.functions],
        "constants": base64.b64encode(encoded.constants).decode(),
    }
    with disk_cache.forgiving():
        disk_cache.write(place, key, json.dumps(list(fields.values())).encode())
