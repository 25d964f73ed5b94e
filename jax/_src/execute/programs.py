"""The compiled engine: from a jaxpr to the plan that launches it."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from _javelin import native

from jax._src.base import masks, source, tree
from jax._src.base.masks import Mask
from jax._src.core.jaxpr import Jaxpr, derived
from jax._src.core.refs import Ref
from jax._src.execute import backends, compiler
from jax._src.lowering.module import lower_jaxpr
from jax._src.transforms.discharge import discharge_jaxpr, written_inputs
from jax._src.transforms.prune import prune_jaxpr
from jax._src.types.array_type import RefType


def list_structure(length: int) -> tree.PyTreeDef:
    return tree.structure([0] * length)


class Program:
    """A jaxpr, lowered. It is compiled when it is first needed.

    Refs are discharged here: the program takes their values, and overwrites those that it changes.
    """

    def __init__(self, jaxpr: Jaxpr, name: str, donated: Mask, keep_unused: bool) -> None:
        self._name = name
        jaxpr, self._captured = jaxpr.open(lambda value: isinstance(value, Ref))
        count = len(self._captured)
        jaxpr = jaxpr.replace(invars=jaxpr.invars[count:] + jaxpr.invars[:count])

        is_ref = tuple(isinstance(aval, RefType) for aval in jaxpr.in_avals)
        written = written_inputs([jaxpr], is_ref)
        self._written = masks.where(written, range(len(written)))
        aliases = {operand: i for i, operand in enumerate(self._written, len(jaxpr.outvars))}
        num_results = len(jaxpr.outvars)
        if any(is_ref):
            jaxpr = discharge_jaxpr(jaxpr, is_ref, written)

        pruned = prune_jaxpr(jaxpr)
        used = (True,) * len(is_ref) if keep_unused else pruned.used_inputs
        kept = masks.where(used, range(len(used)))
        donors = [i for i in masks.where(donated, range(len(donated))) if used[i] and not is_ref[i]]
        aliases |= _match_donations(donors, jaxpr.in_avals, jaxpr.out_avals[:num_results])
        positions = {i: aliases[operand] for i, operand in enumerate(kept) if operand in aliases}
        self.text, self._constants, self.kernel_flops = lower_jaxpr(
            pruned.taking(used), name, backends.default_backend(), positions
        )

        hoisted = range(len(used), len(used) + len(self._constants))
        self._inputs = [(operand, operand in aliases) for operand in [*kept, *hoisted]]
        self._output_types = jaxpr.out_avals

    @functools.cached_property
    def executable(self) -> native.Executable:
        return compiler.compile_module(self.text, self._name, backends.devices()[0])

    def plan(self, result_structure: tree.PyTreeDef) -> native.Plan:
        return native.Plan(
            program=self.executable,
            constants=self._captured + self._constants,
            inputs=self._inputs,
            output_types=self._output_types,
            written_refs=self._written,
            result_structure=result_structure,
        )


def _match_donations(
    donors: Sequence[int], inputs: Sequence[Any], outputs: Sequence[Any]
) -> dict[int, int]:
    """Gives each donated input the first free output that is stored in the same way."""
    free: dict[Any, list[int]] = {}
    for position, aval in reversed(list(enumerate(outputs))):
        free.setdefault(aval.physical(), []).append(position)
    matches = {}
    for donor in donors:
        if candidates := free.get(inputs[donor].physical()):
            matches[donor] = candidates.pop()
    if unusable := [inputs[donor].str_short() for donor in donors if donor not in matches]:
        source.warn(
            f"Some donated buffers were not usable: {', '.join(unusable)}. A donated argument "
            "needs a result of the same shape and dtype."
        )
    return matches


@derived
def program_of(jaxpr: Jaxpr, name: str, donated: Mask = (), keep_unused: bool = False) -> Program:
    return Program(jaxpr, name, donated, keep_unused)


@derived
def compiled_plan(jaxpr: Jaxpr, name: str) -> native.Plan:
    """The plan that runs `jaxpr` on XLA, and returns a list."""
    return program_of(jaxpr, name).plan(list_structure(len(jaxpr.outvars)))
