"""What belongs to one accelerator: hints, which have no effect, and names that raise on use."""

from __future__ import annotations

import enum
from typing import Any, NoReturn

from jax._src.pallas.specs import Memories


class _Absent(type):
    """Its instances are classes, so that libraries can name them in annotations."""

    def __call__(cls, *_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError(
            f"{cls.__module__}.{cls.__name__} belongs to an accelerator's own compiler, which "
            "Javelin does not have. Write the kernel with `pallas_call`, refs and `jax.numpy`."
        )

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return _absent(cls.__module__, f"{cls.__name__}.{name}")


def _absent(module: str, name: str) -> Any:
    return _Absent(name, (), {"__module__": module, "__doc__": "Not supported. Using it raises."})


def declare_absent(namespace: dict[str, Any], names: str) -> None:
    """Lets a public module's `names`, which spaces separate, be imported. Each raises on use."""
    module, known = namespace["__name__"], frozenset(names.split())
    made: dict[str, Any] = {}

    def find(name: str) -> Any:
        if name not in known:
            raise AttributeError(f"module '{module}' has no attribute '{name}'")
        return made.setdefault(name, _absent(module, name))

    namespace["__getattr__"] = find


class Hints:
    """Options for an accelerator's compiler or its simulator. They have no effect."""

    def __init__(self, *values: Any, **options: Any) -> None:
        vars(self).update(options)


class TpuMemorySpace(Memories):
    """`VMEM(shape, dtype)` describes scratch memory."""

    VMEM = "vmem"
    VMEM_SHARED = "vmem_shared"
    SMEM = "smem"
    CMEM = "cmem"
    SEMAPHORE = "semaphore_mem"
    HBM = "hbm"


class GridDimensionSemantics(enum.Enum):
    """A promise about an axis of the grid. It has no effect: what is parallel is proved."""

    PARALLEL = "parallel"
    CORE_PARALLEL = "core_parallel"
    SUBCORE_PARALLEL = "subcore_parallel"
    ARBITRARY = "arbitrary"
