"""The derivative of what a function with a custom rule writes to its refs.

A rule gives the derivative of the function's results. Its writes are differentiated as usual.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from jax._src import ops
from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.core.effects import RefEffect
from jax._src.core.evaluation import evaluate
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.primitive import Linear, Tangent
from jax._src.transforms.discharge import discharge_jaxpr, written_inputs
from jax._src.transforms.jvp import jvp_call, jvp_jaxpr
from jax._src.transforms.prune import prune_jaxpr
from jax._src.transforms.strip_effects import strip_effects
from jax._src.transforms.transpose import transpose_call
from jax._src.types import dtypes


def add_tangents(a: Tangent, b: Tangent) -> Tangent:
    return b if a is None else a if b is None else ops.add(a, b)


class Writes(NamedTuple):
    """`call` takes the refs `cells`, and writes those that are `written` and differentiable."""

    call: Jaxpr
    cells: Mask
    written: Mask
    name: str

    @classmethod
    def of(cls, call: Jaxpr, cells: Mask, name: str) -> Writes:
        pairs = zip(cells, call.in_avals, strict=True)
        inexact = tuple(is_cell and dtypes.is_inexact(aval.dtype) for is_cell, aval in pairs)
        return cls(call, cells, written_inputs([call], inexact), name)

    def _last_values(self, wanted: Mask) -> Jaxpr:
        """Maps the operands, with values for the refs, to what the `wanted` refs hold last."""
        pure = discharge_jaxpr(self.call, self.cells, wanted)
        outward = frozenset(x for x in pure.effects if not isinstance(x, RefEffect))
        used = (False,) * len(self.call.outvars) + (True,) * sum(wanted)
        jaxpr = prune_jaxpr(strip_effects(pure, outward), used).jaxpr
        if jaxpr.effects:
            raise NotImplementedError(
                f"To differentiate what {self.name} writes to a ref, it has to run again. It "
                "cannot, since it uses an io_callback, or a ref from outside the differentiated "
                "function. Return the value, and write it to the ref after the call."
            )
        return jaxpr

    def tangents(
        self, wanted: Mask, primals: Sequence[Any], tangents: Sequence[Tangent]
    ) -> list[Tangent]:
        """The tangents of what the `wanted` refs hold after the call."""
        jaxpr = self._last_values(wanted)
        return jvp_call(lambda *xs: evaluate(jaxpr, xs), primals, tangents)[1]

    def cotangents(
        self, perturbed: Mask, primals: Sequence[Any], ends: Sequence[Tangent]
    ) -> list[Tangent]:
        """The operands' cotangents, from those of what each ref among them holds after the call."""
        pairs = list(zip(self.written, ends, strict=True))
        unchanged = [None if is_written else end for is_written, end in pairs]
        wanted = tuple(is_written and end is not None for is_written, end in pairs)
        if not any(wanted):
            return unchanged
        jaxpr, nonzero = jvp_jaxpr(self._last_values(wanted), perturbed)
        operands = [*primals, *map(Linear, jaxpr.in_avals[len(primals) :])]
        given = [None] * len(nonzero) + masks.where(nonzero, masks.where(wanted, ends))
        terms = transpose_call(jaxpr, operands, given)[len(primals) :]
        return list(map(add_tangents, unchanged, masks.spread(perturbed, terms)))
