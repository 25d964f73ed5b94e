"""Rules, written like an einsum, that say which axes of operands and results are cut alike."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from jax._src.core.annotations import accepted
from jax._src.types.array_type import ArrayType
from jax._src.types.meshes import AbstractMesh, AxisNames
from jax._src.types.partition_spec import SpecAxes

BATCHING = "…"
"""Stands for any number of leading axes. Digits after it tell several such groups apart."""


def _check_factor(name: Any) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"[^\W\d_]\w*", name):
        raise ValueError(f"A factor's name is a word that starts with a letter, got {name!r}.")


def _is_batching(entry: Any) -> bool:
    return isinstance(entry, str) and bool(re.fullmatch(rf"{BATCHING}\d*", entry))


class CompoundFactor(tuple[str, ...]):
    """An axis that is several factors merged, the coarsest first."""

    def __new__(cls, *factors: str) -> CompoundFactor:
        if len(factors) < 2:
            raise ValueError(f"A compound factor needs at least two factors, got {factors}.")
        for name in factors:
            _check_factor(name)
        return super().__new__(cls, factors)


class ArrayMapping(tuple[Any, ...]):
    """The factor of each axis of one array. The first may be `BATCHING`."""

    def __new__(cls, *dim_mappings: str | CompoundFactor) -> ArrayMapping:
        for position, entry in enumerate(dim_mappings):
            if _is_batching(entry) and position:
                raise ValueError(f"An ellipsis can only come first, got {dim_mappings}.")
            if not isinstance(entry, CompoundFactor) and not _is_batching(entry):
                _check_factor(entry)
        return super().__new__(cls, dim_mappings)


class SdyShardingRule:
    """Axes that have the same factor are cut alike.

    Args:
      operand_mappings, result_mappings: for each array, the factor or factors of each axis.
      reduction_factors: those that are summed over, and so are in no result.
      need_replication_factors: those that cannot be cut, so that no cut passes along them.
      permutation_factors: those whose parts the devices exchange.
      factor_sizes: of the factors that are no whole axis anywhere.
    """

    def __init__(
        self,
        operand_mappings: Sequence[ArrayMapping],
        result_mappings: Sequence[ArrayMapping],
        *,
        reduction_factors: Sequence[str] = (),
        need_replication_factors: Sequence[str] = (),
        permutation_factors: Sequence[str] = (),
        **factor_sizes: int,
    ) -> None:
        self.operand_mappings, self.result_mappings = (
            tuple(operand_mappings),
            tuple(result_mappings),
        )
        self.reduction_factors = tuple(reduction_factors)
        self.need_replication_factors = tuple(need_replication_factors)
        self.permutation_factors, self.factor_sizes = tuple(permutation_factors), factor_sizes
        entries = [x for mapping in self.operand_mappings + self.result_mappings for x in mapping]
        whole = {x for x in entries if isinstance(x, str)}
        merged = {name for x in entries if not isinstance(x, str) for name in x} - whole
        if merged != factor_sizes.keys():
            raise ValueError(
                f"A sharding rule needs the sizes of just those factors that are only used in "
                f"compound factors, {sorted(merged)}, but got those of {sorted(factor_sizes)}."
            )
        special = [*reduction_factors, *need_replication_factors, *permutation_factors]
        if len(set(special)) != len(special) or not set(special) <= whole | merged:
            raise ValueError(f"Special factors must be distinct and in the rule, got {special}.")

    def __str__(self) -> str:
        return (
            f"SdyShardingRule({self.operand_mappings}, {self.result_mappings}, {self.factor_sizes})"
        )

    def propagate(
        self,
        mesh: AbstractMesh,
        operands: Sequence[ArrayType],
        results: Sequence[ArrayType],
        cuts: Sequence[SpecAxes],
    ) -> list[SpecAxes]:
        """How the operands and then the results are cut, where the operands have these `cuts`."""
        arrays = [*operands, *results]
        factors = _by_axis("operand", self.operand_mappings, operands)
        factors += _by_axis("result", self.result_mappings, results)
        sizes = dict(self.factor_sizes)
        for x, axes in zip(arrays, factors, strict=True):
            sizes |= {
                names[0]: n for n, names in zip(x.shape, axes, strict=True) if len(names) == 1
            }
        found: dict[str, AxisNames] = dict.fromkeys(self.need_replication_factors, ())
        for axes, cut in zip(factors, cuts, strict=False):
            for (coarsest, *_), names in zip(axes, cut, strict=True):
                if names and sizes[coarsest] % mesh.extent(names) == 0:
                    found.setdefault(coarsest, names)
        return [
            tuple(
                accepted(x, mesh, [*enumerate(own), *enumerate(found.get(f[0], ()) for f in axes)])
            )
            for x, axes, own in zip(arrays, factors, [*cuts, *[()] * len(results)], strict=True)
        ]


def _by_axis(
    role: str, mappings: Sequence[ArrayMapping], arrays: Sequence[ArrayType]
) -> list[list[tuple[str, ...]]]:
    """For each array, the factors of each of its axes."""
    if len(mappings) != len(arrays):
        raise ValueError(
            f"The sharding rule has {len(mappings)} {role}s, but the function has {len(arrays)}."
        )
    found = []
    for position, (mapping, x) in enumerate(zip(mappings, arrays, strict=True)):
        axes = [(entry,) if isinstance(entry, str) else tuple(entry) for entry in mapping]
        if mapping and _is_batching(mapping[0]):
            axes[:1] = [(f"{mapping[0]}.{i}",) for i in range(x.ndim - len(mapping) + 1)]
        if len(axes) != x.ndim:
            raise ValueError(
                f"The sharding rule gives {role} {position} the rank {len(axes)}, but it is "
                f"{x.str_short()}."
            )
        found.append(axes)
    return found


def parse_rule(text: str, **options: Any) -> SdyShardingRule:
    """Reads a rule such as "... i j, ... (j k) -> ... i k"."""
    if not isinstance(text, str):
        raise TypeError(
            f"A sharding rule is a str, an SdyShardingRule or a function, got {text!r}."
        )
    if len(sides := text.replace("...", BATCHING).split("->")) != 2:
        raise ValueError(f"A sharding rule needs one '->', got {text!r}.")

    def mapping(part: str) -> ArrayMapping:
        entries = re.findall(r"\([^()]*\)|[^\s()]+|[()]", part)
        return ArrayMapping(
            *(CompoundFactor(*x[1:-1].split()) if x[0] == "(" and x[1:] else x for x in entries)
        )

    operands, results = (list(map(mapping, side.split(","))) for side in sides)
    return SdyShardingRule(operands, results, **options)
