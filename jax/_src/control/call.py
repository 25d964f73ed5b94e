"""Primitives that call one jaxpr. Each rule transforms the jaxpr, and binds again."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any

from jax._src import ops
from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.compiled.programs import run_compiled
from jax._src.core.effects import Effects
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.primitive import Axis, Batched, Primitive, PrunedCall, Tangent, usual
from jax._src.core.values import Array
from jax._src.transforms.batch import batch_jaxpr
from jax._src.transforms.discharge import discharge_jaxpr, with_values, written_inputs
from jax._src.transforms.jvp import jvp_jaxpr
from jax._src.transforms.prune import prune_jaxpr
from jax._src.transforms.split import Split, SplitTrace, split_jaxpr
from jax._src.transforms.transpose import linear_mask, transpose_jaxpr


def check_operands(primitive: Primitive, expected: Sequence[Any], given: Sequence[Any]) -> None:
    """Compiled code would take a buffer of any dtype, if only its size were right."""
    if len(expected) != len(given) or not all(
        a.matches(b) for a, b in zip(expected, given, strict=True)
    ):
        raise TypeError(f"{primitive} holds a program for {list(expected)}, but got {list(given)}.")


def separate_tangents(results: Sequence[Array], nonzero: Mask) -> tuple[list[Array], list[Tangent]]:
    """Takes the results of a `jvp_jaxpr` apart."""
    return list(results[: len(nonzero)]), masks.spread(nonzero, results[len(nonzero) :])


def is_trivial(jaxpr: Jaxpr) -> bool:
    return not jaxpr.outvars and not jaxpr.effects


class Call(Primitive):
    multiple_results = True
    passes_mapped_refs = True

    def infer(self, *types: Any, jaxpr: Jaxpr, **params: Any) -> list[Any]:
        check_operands(self, jaxpr.in_avals, types)
        return jaxpr.out_avals

    def effects(self, *types: Any, jaxpr: Jaxpr, **params: Any) -> Effects:
        return jaxpr.effects

    def jvp(
        self, primals: Sequence[Any], tangents: Sequence[Tangent], /, *, jaxpr: Jaxpr, **params: Any
    ) -> tuple[list[Array], list[Tangent]]:
        derivative = jvp_jaxpr(jaxpr, masks.present(tangents))
        results = self.bind(*primals, *masks.drop_none(tangents), jaxpr=derivative.jaxpr, **params)
        return separate_tangents(results, derivative.nonzero)

    def run_known(self, operands: Sequence[Any], known: Jaxpr, **params: Any) -> list[Array]:
        """Runs the first part of a split."""
        return [] if is_trivial(known) else self.bind(*operands, jaxpr=known, **params)

    def apply_split(
        self, trace: SplitTrace, operands: Sequence[Any], unknown: Mask, parts: Split, **params: Any
    ) -> list[Array]:
        known = masks.where_not(unknown, operands)
        results = self.run_known(known, parts.known, **params)
        residuals = parts.residuals(known, results[parts.num_known_outputs :])
        later = trace.record(
            self, residuals + masks.where(unknown, operands), params | {"jaxpr": parts.unknown}
        )
        return masks.merge(parts.unknown_outputs, later, results)

    def transpose(
        self, cotangents: Sequence[Tangent], *operands: Any, jaxpr: Jaxpr, **params: Any
    ) -> list[Tangent]:
        linear = linear_mask(operands)
        transposed = transpose_jaxpr(jaxpr, linear, masks.present(cotangents))
        inputs = masks.where_not(linear, operands) + masks.drop_none(cotangents)
        return masks.spread(
            transposed.nonzero, self.bind(*inputs, jaxpr=transposed.jaxpr, **params)
        )

    def batch(self, axis: Axis, *operands: Batched, jaxpr: Jaxpr, **params: Any) -> list[Batched]:
        mapped = batch_jaxpr(jaxpr, axis, tuple(x.dim for x in operands))
        results = self.bind(*[x.value for x in operands], jaxpr=mapped.jaxpr, **params)
        return list(map(Batched, results, mapped.dims))

    def prune(self, used: Mask, *, jaxpr: Jaxpr, **params: Any) -> PrunedCall:
        pruned = prune_jaxpr(jaxpr, used)
        return PrunedCall(
            pruned.used_inputs, used, params | {"jaxpr": pruned.taking(pruned.used_inputs)}
        )

    def discharge(
        self, operands: Sequence[Any], cells: Mask, *, jaxpr: Jaxpr, **params: Any
    ) -> Any:
        written = written_inputs([jaxpr], cells)
        pure = discharge_jaxpr(jaxpr, cells, written)
        return with_values(
            operands, cells, written, lambda xs: self.bind(*xs, jaxpr=pure, **params)
        )


class Inline(enum.Enum):
    """When a jitted function's body replaces its call. Any but the first means during lowering."""

    JAX_EARLY = "jax_early"
    JAX_LATE = "jax_late"
    XLA_EARLY = "xla_early"
    XLA_LATE = "xla_late"
    AUTO = "auto"


class UnspecifiedValue:
    """Stands where a sharding is left to the compiler."""

    def __repr__(self) -> str:
        return "UnspecifiedValue"


UNSPECIFIED = UnspecifiedValue()


class Jit(Call):
    """A jitted function that is called under another transformation.

    Its shardings are constraints before and after it, and nothing is donated to it.
    """

    hints = usual(
        compiler_options_kvs=(),
        ctx_mesh=None,
        donated_invars=(),
        in_layouts=(),
        inline=Inline.AUTO,
        keep_unused=False,
        out_layouts=(),
    )
    optional = frozenset([*hints, "in_shardings", "out_shardings"])

    holds = "call"

    transparent = True

    def all_params(self, types: Sequence[Any], params: dict[str, Any]) -> dict[str, Any]:
        inputs, outputs = len(types), len(params["jaxpr"].outvars)
        return super().all_params(types, params) | {
            "donated_invars": (False,) * inputs,
            "in_layouts": (None,) * inputs,
            "in_shardings": (UNSPECIFIED,) * inputs,
            "out_layouts": (None,) * outputs,
            "out_shardings": (UNSPECIFIED,) * outputs,
        }

    def with_options(self, *operands: Any, **params: Any) -> list[Array]:
        inputs = _placed(operands, params.get("in_shardings", ()))
        results = self.bind(*inputs, **self.rule_params(params))
        return _placed(results, params.get("out_shardings", ()))

    def impl(self, *operands: Array, jaxpr: Jaxpr, name: str) -> list[Array]:
        check_operands(self, jaxpr.in_avals, [x.aval for x in operands])
        return run_compiled(jaxpr, name, operands)

    def body(self, *, jaxpr: Jaxpr, name: str) -> Jaxpr:
        return jaxpr

    def split(
        self, trace: SplitTrace, operands: Sequence[Any], unknown: Mask, *, jaxpr: Jaxpr, name: str
    ) -> list[Array]:
        return self.apply_split(trace, operands, unknown, split_jaxpr(jaxpr, unknown), name=name)


def _placed(values: Sequence[Any], shardings: Sequence[Any]) -> list[Any]:
    if all(isinstance(x, UnspecifiedValue) for x in shardings):
        return list(values)
    pairs = zip(values, shardings, strict=True)
    return [x if isinstance(s, UnspecifiedValue) else ops.placed(x, s) for x, s in pairs]


jit_p = Jit("jit")
