"""Running a small jaxpr on the eager kernels, without a compiler and without `bind`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from _javelin import native

from jax._src.base import tree
from jax._src.core.jaxpr import Jaxpr, JaxprEqn
from jax._src.core.primitive import Primitive
from jax._src.core.values import ArrayImpl
from jax._src.execute.programs import program_of
from jax._src.transforms.expand import Expander
from jax._src.transforms.prune import prune_jaxpr

# Beyond this many elements in one intermediate, fusion is worth the wait for the compiler.
_LARGEST_REPLAYED_ARRAY = 1 << 20


class _Step(NamedTuple):
    kernel: Callable[..., Any]
    operands: list[int]
    results: int | slice


class _Replay(Expander[int]):
    """A list of kernel calls on numbered slots. The first slots are the inputs."""

    def __init__(self, jaxpr: Jaxpr) -> None:
        self.is_suitable = True
        self._slots: list[Any] = [None] * len(jaxpr.invars)
        self._steps: list[_Step] = []
        self._outputs = self.walk(jaxpr, range(len(jaxpr.invars)))

    def supports(self, primitive: Primitive) -> bool:
        return primitive.eager is not None

    def embed(self, array: ArrayImpl) -> int:
        self._slots.append(native.view(array))
        return len(self._slots) - 1

    def apply(self, eqn: JaxprEqn, operands: list[int]) -> Sequence[int]:
        first = len(self._slots)
        self._slots += [None] * len(eqn.outvars)
        atoms = [*eqn.invars, *eqn.outvars]
        if self.supports(eqn.primitive) and all(
            a.aval.size <= _LARGEST_REPLAYED_ARRAY for a in atoms
        ):
            results = slice(first, len(self._slots)) if eqn.primitive.multiple_results else first
            self._steps.append(
                _Step(functools.partial(eqn.primitive.eager, **eqn.params), operands, results)
            )
        else:
            self.is_suitable = False
        return range(first, len(self._slots))

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        slots = [*inputs, *self._slots[len(inputs) :]]
        for kernel, operands, results in self._steps:
            slots[results] = kernel(*[np.asarray(slots[i]) for i in operands])
        return [slots[i] for i in self._outputs]


def quickest_plan(jaxpr: Jaxpr, name: str, result_structure: tree.PyTreeDef) -> native.Plan:
    """Replays `jaxpr` if it has only small arrays and eager kernels, or else compiles it."""
    replay = _Replay(prune_jaxpr(jaxpr).jaxpr)
    if not replay.is_suitable:
        return program_of(jaxpr, name).plan(result_structure)
    return native.Plan(
        program=replay,
        constants=[],
        inputs=[(i, False) for i in range(len(jaxpr.invars))],
        output_types=jaxpr.out_avals,
        written_refs=[],
        result_structure=result_structure,
    )
