"""Lowering that guesses how the compiler will cut each value, for rules that partition by hand."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jax._src.core.annotations import accepted
from jax._src.core.jaxpr import JaxprEqn
from jax._src.graph.builder import Body
from jax._src.graph.nodes import Node
from jax._src.ops.sharding_constraint import names_only_memory, sharding_constraint_p
from jax._src.transforms.lower import Lowering
from jax._src.types.array_type import ArrayType
from jax._src.types.meshes import AxisType, BaseMesh
from jax._src.types.partition_spec import PartitionSpec, SpecAxes
from jax._src.types.shardings import NamedSharding

NEEDS_CUTS = object()
"""A primitive mentions this if its `lower` rule asks for `likely_cuts`."""


class PropagatingLowering(Lowering):
    """Passes cuts forward by the rules for explicit axes. A wrong guess costs communication."""

    def __init__(self, platform: str, mesh: BaseMesh, inputs: Sequence[NamedSharding]) -> None:
        super().__init__(platform, mesh)
        self._explicit = mesh.abstract_mesh.update(axis_types=[AxisType.Explicit] * len(mesh.shape))
        self._inputs = inputs
        self._cuts: dict[Node, SpecAxes] = {}

    def likely_cuts(self, x: Node) -> SpecAxes:
        cuts = self._cuts.get(x, ())
        free = [tuple(name for name in names if name in self.automatic_axes) for names in cuts]
        return tuple(accepted(x.type, self._explicit, enumerate(free[: x.type.ndim])))

    def graph_of(self, jaxpr: Any) -> Any:
        cuts = list(map(self._cuts_of, self._inputs))
        return self.region(jaxpr.in_avals, self._given(cuts, lambda *xs: self.walk(jaxpr, xs)))

    def embed(self, array: Any) -> Node:
        node = super().embed(array)
        self._cuts[node] = self._cuts_of(array.sharding)
        return node

    def loop(self, carry: Sequence[Node], types: Sequence[Any], cond: Body, body: Body) -> Any:
        cuts = list(map(self.likely_cuts, carry))
        results = super().loop(carry, types, self._given(cuts, cond), self._given(cuts, body))
        self._cuts.update(zip(results, cuts, strict=False))
        return results

    def step(self, eqn: JaxprEqn, operands: list[Node]) -> Sequence[Node]:
        results, params = super().step(eqn, operands), eqn.rule_params
        for i, (x, var) in enumerate(zip(results, eqn.outvars, strict=True)):
            if eqn.primitive is sharding_constraint_p and not names_only_memory(params["sharding"]):
                self._cuts[x] = self._cuts_of(params["sharding"])
            elif "out_specs" in params:
                self._cuts[x] = params["out_specs"][i]
            elif eqn.primitive.holds in (None, "combiner") and not any(eqn.subjaxprs()):
                types = [
                    self._typed(y, atom.aval) for y, atom in zip(operands, eqn.invars, strict=True)
                ]
                offers = eqn.primitive.sharding_offers(var.aval, *types, **params)
                self._cuts[x] = tuple(accepted(var.aval, self._explicit, offers))
        return results

    def _cuts_of(self, sharding: Any) -> SpecAxes:
        is_here = isinstance(sharding, NamedSharding) and sharding.mesh.shape == self.mesh.shape
        return sharding.spec.spec_axes() if is_here else ()

    def _typed(self, x: Node, aval: ArrayType) -> ArrayType:
        return aval.annotated(NamedSharding(self._explicit, PartitionSpec(*self.likely_cuts(x))))

    def _given(self, cuts: Sequence[SpecAxes], body: Body) -> Callable[..., Any]:
        def with_cuts(*arguments: Node) -> Sequence[Node]:
            self._cuts.update(zip(arguments, cuts, strict=False))
            return body(*arguments)

        return with_cuts
