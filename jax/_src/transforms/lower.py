"""From a jaxpr to a graph, with every call inlined."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from _javelin import native

from jax._src.base.errors import JaxRuntimeError
from jax._src.core.jaxpr import Jaxpr, JaxprEqn
from jax._src.core.primitive import Site
from jax._src.core.staging import stage
from jax._src.core.trace import raise_escaped
from jax._src.core.values import ArrayImpl
from jax._src.graph.builder import Body, Builder
from jax._src.graph.nodes import Node, Region, argument
from jax._src.host.cpu_kernels import KernelCall
from jax._src.transforms.decompose import Decomposer
from jax._src.types.array_type import ArrayType
from jax._src.types.dimensions import is_symbolic_dim
from jax._src.types.meshes import AxisNames, BaseMesh
from jax._src.types.partition_spec import SpecAxes

# Larger constants become arguments, which keeps them out of a compiler's text and caches.
_LARGEST_INLINE_CONSTANT = 64

# Beyond this, the bytes of a program's arrays could add up to more than 64 bits can count.
_MOST_ELEMENTS = 2**54


class Lowering(Builder, Decomposer[Node]):
    """The builder that `lower` rules get. Rules that hold jaxprs add them with `walk`.

    Attributes:
      hoisted: the large constants by their ids, each with the argument that stands for it.
    """

    def __init__(self, platform: str, mesh: BaseMesh | None = None) -> None:
        super().__init__(platform, mesh)
        self.hoisted: dict[int, tuple[ArrayImpl, Node]] = {}
        self._scope: tuple[str, ...] = ()
        self._decompositions: dict[Any, Jaxpr | None] = {}
        self._elements = self._loops = 0

    @property
    def site(self) -> Site:
        return Site(self.platform, True, self._loops > 0, bool(self.automatic_axes))

    def graph_of(self, jaxpr: Jaxpr) -> Region:
        """The graph of a jaxpr without refs."""
        return self.region(jaxpr.in_avals, lambda *inputs: self.walk(jaxpr, inputs))

    def likely_cuts(self, x: Node) -> SpecAxes:
        """How the compiler may be expected to cut `x`. A subclass makes a better guess."""
        return ((),) * len(x.shape)

    def call(self, function: Callable[..., Any], *operands: Node, **params: Any) -> Node:
        """Adds the nodes of `function(*arrays, **params)`, which gives one array."""
        types = [ArrayType(x.shape, x.dtype) for x in operands]
        return self.walk(stage(lambda *xs: [function(*xs, **params)], types), operands)[0]

    def loop(self, carry: Sequence[Node], types: Sequence[Any], cond: Body, body: Body) -> Any:
        self._loops += 1
        regions = [self.region(types, cond), self.region(types, body)]
        self._loops -= 1
        return self.multi_op("while", *carry, types=types, regions=regions)

    def embed(self, array: ArrayImpl) -> Node:
        if not isinstance(array, ArrayImpl):
            raise_escaped(array)
        is_at_hand = array._placement is None or array._placement.sharding.is_fully_addressable
        if is_at_hand and (array.size <= _LARGEST_INLINE_CONSTANT or self.platform == "portable"):
            return self.constant(native.view(array), array.aval)
        return self.hoisted.setdefault(id(array), (array, argument(array.aval)))[1]

    def _kernel(self, eqn: JaxprEqn, types: Sequence[Any]) -> KernelCall | None:
        """A kernel's call cannot be partitioned."""
        primitive = eqn.primitive
        if self.platform != "cpu" or not primitive.native_kernel or self.automatic_axes:
            return None
        call = primitive.native_kernel(*types, **eqn.rule_params)
        return call if call and call.when_compiled else None

    def supports(self, eqn: JaxprEqn, types: Sequence[Any]) -> bool:
        return bool(eqn.primitive.lower or self._goes_by_batches(eqn) or self._kernel(eqn, types))

    def _goes_by_batches(self, eqn: JaxprEqn) -> bool:
        return bool(self.automatic_axes) and eqn.primitive.core_ranks_for is not None

    def decomposition(self, eqn: JaxprEqn, types: Sequence[Any]) -> Jaxpr | None:
        """Programs repeat their operations, so the choice is remembered."""
        key = (
            eqn.primitive,
            self._loops > 0,
            self.automatic_axes,
            *types,
            *eqn.rule_params.items(),
        )
        try:
            return self._decompositions[key]
        except KeyError:
            chosen = self._decompositions[key] = self.choose_decomposition(eqn, types)
            return chosen
        except TypeError:  # Primitives from elsewhere may take any object as a parameter.
            return self.choose_decomposition(eqn, types)

    choose_decomposition = Decomposer.decomposition

    def step(self, eqn: JaxprEqn, operands: list[Node]) -> Sequence[Node]:
        """Labels nodes with their named scopes, which profilers and dumps then show."""
        if not eqn.scope and not self._scope:
            results = super().step(eqn, operands)
        else:
            outer = self._scope, self.label
            self._scope += eqn.scope
            self.label = "/".join((*self._scope, eqn.primitive.name))
            results = super().step(eqn, operands)
            self._scope, self.label = outer
        if not self.automatic_axes or eqn.primitive.transparent:
            return results
        return [self._as_typed(x, var.aval) for x, var in zip(results, eqn.outvars, strict=True)]

    def apply(self, eqn: JaxprEqn, operands: list[Node]) -> Sequence[Node]:
        primitive, types = eqn.primitive, [var.aval for var in eqn.outvars]
        for aval in types:
            self._elements += 0 if is_symbolic_dim(size := aval.size) else size
        if self._elements > _MOST_ELEMENTS:
            raise JaxRuntimeError(
                f"RESOURCE_EXHAUSTED: The program's arrays, among them {types[0].str_short()}, "
                "cannot fit in any memory."
            )
        if self._goes_by_batches(eqn):
            results: Sequence[Node] = self._by_batches(eqn, operands, types)
        elif call := self._kernel(eqn, [atom.aval for atom in eqn.invars]):
            results = self.kernel(call, operands, types)
        elif primitive.lower is None:
            raise NotImplementedError(
                f"'{primitive}' cannot be compiled for {self.platform}, since it has no lowering "
                "rule there. Register one with `mlir.register_lowering`."
            )
        elif primitive.multiple_results:
            results = primitive.lower(self, types, *operands, **eqn.rule_params)
        else:
            results = [primitive.lower(self, types[0], *operands, **eqn.rule_params)]
        return results

    def _as_typed(self, x: Node, aval: ArrayType) -> Node:
        """Holds the compiler to the sharding that a value's type promises."""
        if not any(aval.spec_axes) or aval.mesh.shape_tuple != self.mesh.shape_tuple:
            return x
        sharding = aval.explicit_sharding
        is_constrained = x.operation == "sharding_constraint"
        if is_constrained and x.attributes["sharding"].in_type(aval.shape) == sharding:
            return x
        return self.constrain(x, sharding, bool(sharding.mesh.auto_axes), is_implied=True)

    def _by_batches(self, eqn: JaxprEqn, operands: list[Node], types: list[Any]) -> list[Node]:
        """Gives each device whole problems: its share of the batch, or else all of them."""
        primitive, mesh, first = eqn.primitive, self.mesh, operands[0]
        assert primitive.core_ranks_for is not None
        batch = first.shape[: len(first.shape) - primitive.core_ranks_for(**eqn.rule_params)[0]]
        spec = _batch_spec(mesh, self.automatic_axes, batch)

        def on_each_device(*parts: Node) -> list[Node]:
            local = [x.type for x in parts]
            jaxpr = stage(
                lambda *xs: primitive.results(primitive.bind(*xs, **eqn.rule_params)), local
            )
            return self.walk(jaxpr, parts)

        specs = [spec] * len(operands), [spec] * len(types)
        return self.manual(mesh, self.automatic_axes, operands, *specs, on_each_device)


def _batch_spec(mesh: BaseMesh, axes: AxisNames, batch: Sequence[int]) -> tuple[AxisNames, ...]:
    """Puts each of the mesh's `axes` on the first axis of `batch` that it divides."""
    spec: list[AxisNames] = [()] * len(batch)
    for name in axes:
        dividing = (i for i, size in enumerate(batch) if size % mesh.extent((*spec[i], name)) == 0)
        if (axis := next(dividing, None)) is not None:
            spec[axis] += (name,)
    return tuple(spec)
