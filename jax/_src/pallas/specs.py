"""What a user says about a kernel: its grid, its blocks and its scratch memory."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias

from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType, RefType
from jax._src.types.dtypes import DType, DTypeLike
from jax._src.types.shapes import Shape


@dataclasses.dataclass(frozen=True)
class Blocked:
    """An axis that is cut into blocks, whose number the index map gives. An integer means this."""

    block_size: int


@dataclasses.dataclass(frozen=True)
class Squeezed:
    """An axis of which the kernel sees one position, and no axis. None means this."""


squeezed = Squeezed()


@dataclasses.dataclass(frozen=True)
class Element:
    """An axis for which the index map gives the block's first position, so blocks may overlap.

    Positions count from the start of `padding`, which is added before and after the array.
    """

    block_size: int
    padding: tuple[int, int] = (0, 0)


@dataclasses.dataclass(frozen=True)
class BoundedSlice:
    """An axis whose blocks vary in size. It is for a TPU's pipelines, not for `pallas_call`."""

    block_size: int


@dataclasses.dataclass(frozen=True)
class Indirect:
    """An axis whose blocks are gathered. It is for a TPU's pipelines, not for `pallas_call`."""

    block_size: int


BlockDim: TypeAlias = Blocked | Squeezed | Element | BoundedSlice | Indirect


class RevisitMode(enum.Enum):
    """When a pipeline may come back to a block of an output. Here it always may."""

    IMMEDIATE = "immediate"
    ANY = "any"


@dataclasses.dataclass(frozen=True)
class Buffered:
    """How far an accelerator is to fetch blocks ahead. It has no effect."""

    buffer_count: int
    use_lookahead: bool = False
    revisit: RevisitMode | None = None
    prefetched_count: int = 0


@dataclasses.dataclass(frozen=True)
class BlockSpec:
    """Which block of an array the kernel sees at each point of the grid.

    Attributes:
      block_shape: the extent along each axis, or None for the whole array. An axis whose entry is
        None has extent one, and is left out.
      index_map: from the point's coordinates to the block's number along each axis. The default is
        the first block.
      pipeline_mode, memory_space: hints for accelerators, which have no effect.
    """

    block_shape: Sequence[BlockDim | int | None] | None = None
    index_map: Callable[..., Any] | None = None
    pipeline_mode: Buffered | None = None
    memory_space: Any = dataclasses.field(default=None, kw_only=True)

    def replace(self, **changes: Any) -> BlockSpec:
        return dataclasses.replace(self, **changes)


class NoBlockSpec:
    """The type of `no_block_spec`, which stands for whole arrays."""

    def __repr__(self) -> str:
        return "NoBlockSpec"


no_block_spec = NoBlockSpec()


@dataclasses.dataclass
class GridSpec:
    """The arguments of `pallas_call` that have these names, as one object."""

    grid: Any = ()
    in_specs: Any = no_block_spec
    out_specs: Any = no_block_spec
    scratch_shapes: Any = ()


class PrefetchScalarGridSpec(GridSpec):
    """With it, index maps also get refs to the first `num_scalar_prefetch` arguments.

    Those arguments have no entry in `in_specs`, and the kernel sees them whole.
    """

    def __init__(
        self,
        num_scalar_prefetch: int,
        grid: Any = (),
        in_specs: Any = no_block_spec,
        out_specs: Any = no_block_spec,
        scratch_shapes: Any = (),
    ) -> None:
        super().__init__(grid, in_specs, out_specs, scratch_shapes)
        self.num_scalar_prefetch = num_scalar_prefetch


@dataclasses.dataclass(frozen=True)
class MemoryRef:
    """Describes scratch memory. Calling a memory space makes one."""

    inner_aval: ArrayType
    memory_space: Any

    @property
    def shape(self) -> Shape:
        return self.inner_aval.shape

    @property
    def dtype(self) -> DType:
        return self.inner_aval.dtype

    def get_array_aval(self) -> ArrayType:
        return self.inner_aval

    def get_ref_aval(self) -> RefType:
        return RefType(self.inner_aval)


class Memories(enum.Enum):
    """The base of the sets of memory spaces. They are all the device's one memory."""

    def __call__(self, shape: Any, dtype: DTypeLike) -> MemoryRef:
        element = dtypes.canonicalize_dtype(dtype, allow_extended_dtype=True)
        return MemoryRef(ArrayType(shapes.as_shape(shape), element), self)


class MemorySpace(Memories):
    """`ANY(shape, dtype)` describes scratch memory."""

    ANY = "any"
    DEFAULT = "default"
    ERROR = "error"
    INDEX = "index"
    KEY = "key"


ANY = MemorySpace.ANY


class CompilerParams(Protocol):
    """Options for an accelerator's compiler. They have no effect."""


def described_type(description: Any, context: str) -> ArrayType:
    """The type of an output or of scratch memory, from anything with a shape and a dtype."""
    if not (hasattr(description, "shape") and hasattr(description, "dtype")):
        raise ValueError(
            f"{context} must have a shape and a dtype, as a `jax.ShapeDtypeStruct` has. "
            f"Got {description!r}."
        )
    dtype = dtypes.canonicalize_dtype(description.dtype, allow_extended_dtype=True)
    return ArrayType(shapes.as_shape(description.shape), dtype)
