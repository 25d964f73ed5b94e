"""Where each block lies, in the form that the primitive holds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from jax._src import ops
from jax._src.core.jaxpr import Jaxpr, Var
from jax._src.core.refs import new_cell
from jax._src.core.staging import stage
from jax._src.core.values import Array, ArrayImpl, as_array, scalar
from jax._src.numpy.index_values import is_host_integer, signed_index
from jax._src.numpy.operands import static_integer
from jax._src.pallas.specs import Blocked, BlockSpec, Element, NoBlockSpec, Squeezed, squeezed
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.dimensions import is_symbolic_dim, max_dim
from jax._src.types.shapes import Axes, Dim, Shape

PROGRAM_ID = ArrayType((), dtypes.int32)

Padding = tuple[tuple[Dim, Dim], ...]


class BlockMapping(NamedTuple):
    """The blocks of one array.

    Attributes:
      sizes: a block's extent along each of the array's axes.
      squeezed: the axes that the kernel does not see.
      padding: how far blocks may reach beyond each end of each axis.
      starts: maps the program ids, and then the prefetched arguments, to the block's first
        position along each axis. That is negative only within the padding.
    """

    array_shape: Shape
    sizes: Shape
    squeezed: Axes
    padding: Padding
    starts: Jaxpr

    @property
    def shape(self) -> Shape:
        """What the kernel sees."""
        return shapes.without(self.sizes, self.squeezed)

    def batched(self, dim: int | None, size: int) -> BlockMapping:
        """For a grid with a new first axis, which picks the position along the new axis `dim`."""
        number = Var(PROGRAM_ID)
        starts = self.starts.replace(invars=[number, *self.starts.invars])
        if dim is None:
            return self._replace(starts=starts)
        return BlockMapping(
            shapes.inserted(self.array_shape, dim, size),
            shapes.inserted(self.sizes, dim, 1),
            tuple(sorted([dim, *(axis + (axis >= dim) for axis in self.squeezed)])),
            shapes.inserted(self.padding, dim, (0, 0)),
            starts.replace(outvars=shapes.inserted(starts.outvars, dim, number)),
        )


class GridMapping(NamedTuple):
    """Attributes:
    grid: the extents. For each None, the primitive has a leading operand that gives it.
    inputs, outputs: a mapping for each of the other operands, and for each result.
    num_prefetched: how many of the first inputs the index maps read.
    """

    grid: tuple[int | None, ...]
    inputs: tuple[BlockMapping, ...]
    outputs: tuple[BlockMapping, ...]
    num_prefetched: int

    @property
    def num_dynamic(self) -> int:
        return self.grid.count(None)

    def __repr__(self) -> str:
        inputs, outputs = ([x.shape for x in side] for side in (self.inputs, self.outputs))
        return f"GridMapping(grid={self.grid}, inputs={inputs}, outputs={outputs})"


class IndexMapInputs(NamedTuple):
    """The rank of the grid, and the pytree structure and the types of the prefetched arguments."""

    rank: int
    structure: Any
    types: Sequence[ArrayType]


def block_mapping(
    spec: BlockSpec | NoBlockSpec, shape: Shape, inputs: IndexMapInputs, name: str
) -> BlockMapping:
    """Checks `spec` against the array that messages call `name`, and traces its index map."""
    spec = BlockSpec() if isinstance(spec, NoBlockSpec) else spec
    if spec.block_shape is None:
        dims: list[Any] = list(map(Blocked, shape))
    elif not isinstance(spec.block_shape, Sequence) or len(spec.block_shape) != len(shape):
        raise ValueError(
            f"pallas_call: the block_shape of {name} is {spec.block_shape!r}, but needs an entry "
            f"for each axis of the shape {shape}."
        )
    else:
        dims = [_block_dim(x, n, name) for x, n in zip(spec.block_shape, shape, strict=True)]

    def starts(*values: Array) -> list[Array]:
        indices: Sequence[Any] = [0] * len(shape)
        if spec.index_map is not None:
            prefetched = inputs.structure.unflatten(map(new_cell, values[inputs.rank :]))
            indices = _checked(spec.index_map(*values[: inputs.rank], *prefetched), shape, name)
        return list(map(_start, indices, dims, shape))

    jaxpr = stage(starts, [*[PROGRAM_ID] * inputs.rank, *inputs.types])
    if jaxpr.effects or not all(isinstance(x, ArrayImpl) for x in jaxpr.consts):
        raise ValueError(
            f"pallas_call: the index map of {name} "
            "has effects or closes over a traced value. Pass such a value as a prefetched "
            "argument, with `pallas.tpu.PrefetchScalarGridSpec`."
        )
    return BlockMapping(
        shape,
        tuple(1 if x is squeezed else x.block_size for x in dims),
        tuple(axis for axis, x in enumerate(dims) if x is squeezed),
        tuple(map(_padding, dims, shape)),
        jaxpr,
    )


def _block_dim(entry: Any, extent: Dim, name: str) -> Blocked | Element | Squeezed:
    if entry is None or isinstance(entry, Squeezed):
        return squeezed
    if hasattr(entry, "block_size") and not isinstance(entry, Blocked | Element):
        raise ValueError(f"pallas_call cannot take {entry} in the block_shape of {name}.")
    size = getattr(entry, "block_size", entry)
    if not is_symbolic_dim(size):
        size = static_integer(size, "The size of a block")
        if size < 1 and not size == extent == 0:
            raise ValueError(f"pallas_call: the block_shape of {name} has the extent {size}.")
    if not isinstance(entry, Element):
        return Blocked(size)
    low, high = shapes.integers(entry.padding)
    if min(low, high) < 0:
        raise ValueError(f"pallas_call: the padding of {name} is negative, in {entry}.")
    return Element(size, (low, high))


def _checked(indices: Any, shape: Shape, name: str) -> Sequence[Any]:
    indices = indices if isinstance(indices, tuple | list) else [indices]
    if len(indices) != len(shape):
        raise ValueError(
            f"pallas_call: the index map of {name} returns {len(indices)} values, but needs one "
            f"for each axis of the shape {shape}."
        )
    for index in indices:
        is_array = is_host_integer(index) or isinstance(index, Array) or is_symbolic_dim(index)
        if type(index) is not int and not (
            is_array and not (x := as_array(index)).shape and dtypes.is_integer(x.dtype)
        ):
            raise ValueError(
                f"pallas_call: the index map of {name} must return integer scalars, got {index!r}."
            )
    return indices


def _padding(dim: Any, extent: Dim) -> tuple[Dim, Dim]:
    if isinstance(dim, Element):  # A block may start at the last position.
        return dim.padding[0], max_dim(dim.padding[1], dim.block_size - 1) + (extent == 0)
    size = 1 if dim is squeezed else dim.block_size
    if size == extent:
        return 0, 0
    return 0, size if extent == 0 else -extent % size


def _start(index: Any, dim: Any, extent: Dim) -> Array:
    """A negative number of a block counts from the end. A block that is outside is moved in."""
    size = 1 if dim is squeezed else dim.block_size
    low, high = _padding(dim, extent)
    if size == low + extent + high:
        return scalar(-low, dtypes.int32)
    index = ops.reaching(signed_index("The index map", index), low + extent + high)

    def within(index: Array, last: Dim) -> Array:
        return ops.clamp(ops.constant(index, 0), index, ops.constant(index, last))

    if isinstance(dim, Element):
        return ops.sub(within(index, low + extent + high - size), ops.constant(index, low))
    count = (extent + high) // size
    return ops.mul(within(ops.wrap_negative(index, count), count - 1), ops.constant(index, size))
