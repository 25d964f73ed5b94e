"""A kernel with all that says how it is called, and the memory that it works on."""

from __future__ import annotations

from typing import Any, NamedTuple

from jax._src import ops
from jax._src.base.masks import Mask
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.values import Array
from jax._src.pallas.blocks import BlockMapping, GridMapping, Padding
from jax._src.transforms.discharge import discharge_jaxpr, written_inputs
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType, RefType
from jax._src.types.shapes import Shape


class Kernel(NamedTuple):
    """The parameters of `pallas_call` that decide what it computes.

    The jaxpr takes the program ids, and then its *arguments*: a block of each input, a block of
    each output, and the scratch memory. Those are refs, but for inputs that it closed over.
    """

    jaxpr: Jaxpr
    grid_mapping: GridMapping
    out_avals: tuple[ArrayType, ...]
    input_output_aliases: tuple[tuple[int, int], ...]

    @classmethod
    def of(cls, params: dict[str, Any]) -> Kernel:
        return cls(*[params[name] for name in cls._fields])

    @property
    def rank(self) -> int:
        return len(self.grid_mapping.grid)

    @property
    def num_inputs(self) -> int:
        return len(self.grid_mapping.inputs)

    @property
    def mappings(self) -> tuple[BlockMapping, ...]:
        """For the arguments that are not scratch memory."""
        return self.grid_mapping.inputs + self.grid_mapping.outputs

    @property
    def is_ref(self) -> Mask:
        return tuple(isinstance(aval, RefType) for aval in self.jaxpr.in_avals[self.rank :])

    @property
    def types(self) -> list[ArrayType]:
        """Of the arguments' values."""
        return [getattr(aval, "inner_aval", aval) for aval in self.jaxpr.in_avals[self.rank :]]

    @property
    def written(self) -> Mask:
        """The arguments that it may write."""
        return written_inputs([self.jaxpr], (False,) * self.rank + self.is_ref)[self.rank :]

    @property
    def pure(self) -> Jaxpr:
        """From the program ids and the arguments' values to the new values of those `written`."""
        ids = (False,) * self.rank
        return discharge_jaxpr(self.jaxpr, ids + self.is_ref, ids + self.written)

    @property
    def homes(self) -> list[int]:
        """For each argument, the one whose array it is a block of: an aliased output's input."""
        sources = {self.num_inputs + output: i for i, output in self.input_output_aliases}
        return [sources.get(i, i) for i in range(len(self.types))]

    def padding_of(self, home: int) -> Padding:
        """What an array needs so that the blocks of all its arguments fit."""
        paddings = [x.padding for x, h in zip(self.mappings, self.homes, strict=False) if h == home]
        return tuple(
            (max(low for low, _ in ends), max(high for _, high in ends))
            for ends in zip(*paddings, strict=True)
        )

    def padded_shape(self, home: int) -> Shape:
        shape = self.mappings[home].array_shape
        return tuple(
            n + low + high for n, (low, high) in zip(shape, self.padding_of(home), strict=True)
        )


def unwritten(aval: ArrayType) -> Array:
    """What memory holds before it is written: NaN, or else the least value of its dtype."""
    kind = dtypes.kind(aval.dtype)
    value = float("nan") if kind in "fc" else dtypes.lowest(aval.dtype) if kind == "i" else 0
    return ops.vary(ops.filled(aval, value), aval.manual_axes)


def padded(x: Array, padding: Padding) -> Array:
    if all(low == high == 0 for low, high in padding):
        return x
    return ops.pad(x, unwritten(x.aval.update(())), [(*ends, 0) for ends in padding])
