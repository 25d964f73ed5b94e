"""The operations that programs are made of, and the rules that each one supplies."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from _javelin.native import Array

from jax._src.base import locks
from jax._src.base.masks import Mask
from jax._src.base.platforms import GPUS
from jax._src.core import refs
from jax._src.core.effects import NO_EFFECTS, Effects
from jax._src.core.trace import current_trace, root_trace, swap_trace, using
from jax._src.core.values import as_operand
from jax._src.host.cpu_kernels import KernelCall
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.meshes import NO_MESH, AbstractMesh, AxisNames, current_scope
from jax._src.types.shapes import Axes, Dim, Shape
from jax._src.types.shardings import NamedSharding

if TYPE_CHECKING:
    from jax._src.core.jaxpr import Jaxpr

Tangent = Array | None
"""A tangent or cotangent. None is a zero that is known without computing it."""


class Linear:
    """In a transposition, stands for an operand that the result is linear in."""

    __slots__ = ("aval",)

    def __init__(self, aval: ArrayType) -> None:
        self.aval = aval

    def __repr__(self) -> str:
        return f"Linear({self.aval})"


class Axis(NamedTuple):
    """The axis that a `vmap` maps over."""

    size: Dim
    name: Any = None
    spmd_name: Any = None
    """The mesh axes that a sharding constraint or a `shard_map` cuts the mapped axis along."""
    mesh: AbstractMesh = NO_MESH
    mesh_axes: AxisNames = ()
    """Those that cut it in types. Where they are manual, a device has a part, and stacks vary."""

    def stacked_type(self, aval: ArrayType, dim: int) -> ArrayType:
        """The type of a stack of values of type `aval`."""
        stacked = aval.with_axis(dim, self.size)
        return self.laid_out(stacked, dim) if self.mesh_axes else stacked

    def laid_out(self, stacked: ArrayType, dim: int) -> ArrayType:
        """The same type, in which `mesh_axes` cut the axis `dim` and no other."""
        mesh = stacked.sharding.mesh
        if mesh.shape_tuple != self.mesh.shape_tuple:
            mesh = self.mesh
        varying = {*self.mesh_axes} & {*self.mesh.manual_axes} - current_scope().unchecked
        sharding = stacked.explicit_sharding
        if names := tuple(name for name in self.mesh_axes if name in mesh.explicit_axes):
            spec = stacked.spec
            cuts = [[name for name in own if name not in names] for own in stacked.spec_axes]
            cuts[dim] = list(names)
            marks = {"unreduced": spec.unreduced - {*names}, "reduced": spec.reduced - {*names}}
            spec = spec.update(cuts, **marks)
            sharding = NamedSharding(mesh, spec, memory_kind=stacked.memory_kind)
        return stacked.annotated(sharding, stacked.manual_axes | varying)


class Batched(NamedTuple):
    """One value for each point of a mapped axis, stacked along `dim`. None means a shared value."""

    value: Array
    dim: int | None

    @property
    def shape(self) -> Shape:
        """The shape that the mapped function sees."""
        return self.value.aval.without_axis(self.dim).shape

    def physical_axis(self, axis: int) -> int:
        """Where an axis that the mapped function sees lies in `value`."""
        return axis + (self.dim is not None and axis >= self.dim)

    def physical_axes(self, axes: Iterable[int]) -> Axes:
        return tuple(map(self.physical_axis, axes))

    def dim_without(self, axes: Iterable[int]) -> int:
        """Where the mapped axis lies once `axes`, as the mapped function sees them, are gone."""
        assert self.dim is not None
        return self.dim - sum(axis < self.dim for axis in axes)


class PrunedCall(NamedTuple):
    """What is left of an equation when some of its results are not needed."""

    operands: Mask
    results: Mask
    params: dict[str, Any]


class Site(NamedTuple):
    """Where an operation is to run."""

    platform: str
    is_compiled: bool
    in_loop: bool = False
    is_partitioned: bool = False

    @property
    def is_gpu(self) -> bool:
        return self.platform in GPUS


Rule = Callable[..., Any]
"""A function whose arguments depend on the primitive: its operands, and then its parameters."""

Offers = Iterable[tuple[int, AxisNames]]
"""Axes of a result, each with the mesh axes that an operand proposes to partition it along."""

# From this many elements on, an operation that NumPy is slow at takes a millisecond or more.
LARGE = 1 << 17

REGISTRY: dict[str, Primitive] = {}
"""Javelin's own primitives by name, as far as their modules are loaded."""


def usual(**values: Any) -> Mapping[str, Any]:
    """The values that parameters have when a call leaves them out."""
    return MappingProxyType(values)


class Primitive:
    """An operation. A subclass defines it by overriding rules; docs/architecture.md has a recipe.

    Every rule also takes the `rule_params` of those that `bind` was given, as keywords. Where
    `multiple_results` is set, a rule returns a list in place of each result.
    """

    # Traits.

    multiple_results = False

    structural = False
    """Whether it only moves elements around, and so works on keys and other extended dtypes."""

    pointwise = False
    """Whether each element of its result depends only on the operands' elements at that place."""

    linear: Literal["jointly", "in_each", "in_first"] | None = None
    """How it is linear in its floating operands, which says where it takes unreduced arrays."""

    transparent = False
    """Whether it is nothing but a call of its `body`, to every transformation."""

    holds: Literal["call", "control_flow", "manual", "combiner", "transpose_rule"] | None = None
    """What the jaxprs or functions among its parameters are for, where a pass must know that."""

    solves = False
    """Whether it solves linear systems, whose right sides are its last operand."""

    may_not_return = False
    """Whether some values of its operands could make it hang or raise."""

    quick_eagerly = False
    """Whether its eager rule is as quick as compiled code, also on large arrays."""

    exact = False
    """Whether both engines give the same bits on real floats, as they do on integers."""

    batches_shared = False
    """Whether `batch` is called even when no operand is batched."""

    passes_mapped_refs = False
    """Whether `batch` takes refs that are mapped. Otherwise it gets copies of what they hold."""
    needs_equal_shardings = False
    """Whether its operands must be cut alike, as those of a pointwise primitive must."""

    infers_annotations = False
    """Whether `infer` gives shardings and manual axes itself. See core/annotations.py."""

    # Parameters that a call may leave out. An equation shows them all, as in JAX.

    defaults: Mapping[str, Any] = usual()
    """Their usual values. Rules get only other values, and none if there is `with_options`."""

    hints: Mapping[str, Any] = usual()
    """The same for those of which no value changes anything. Rules never get them."""

    with_options: Rule | None = None
    """`with_options(*arrays)` takes the place of `bind` if it is given any of either kind."""

    # The ways to run it, in the order in which an engine tries them, after `impl`.
    # `decomposition` comes first.

    native_kernel: Callable[..., KernelCall | None] | None = None
    """`native_kernel(*types)` is the call of jaxlib/cpu that computes it, if one suits them."""

    eager_for: Callable[..., Callable[..., Any] | None] | None = None
    """`eager_for(result_type, *types)` is `eager` for those types, with its set-up done."""

    eager: Rule | None = None
    """`eager(*numpy_arrays)` computes the result at once, in the dtype that `infer` gives."""

    lower: Rule | None = None
    """`lower(builder, result_type, *nodes)` adds it to a graph."""

    expand: Rule | None = None
    """`expand(*arrays)` is the decomposition into other primitives that is right anywhere."""

    core_ranks_for: Callable[..., tuple[int, ...]] | None = None
    """If it loops over leading axes, `core_ranks_for()` counts each operand's other axes."""

    # Rules of primitives that hold jaxprs or functions, or that take refs.

    split: Callable[..., Sequence[Array]] | None = None
    """`split(trace, operands, unknown)` computes what is known, and records the rest."""

    prune: Callable[..., PrunedCall] | None = None
    """`prune(used_results)` says what is left of the equation."""

    discharge: Rule | None = None
    """`discharge(operands, cells)` applies the primitive to the values of the marked refs."""

    close: Callable[[Sequence[Any], dict[str, Any]], tuple[Any, dict[str, Any]]] | None = None
    """`close(operands, params)` turns Python functions among the parameters into jaxprs."""

    bind_after: Rule | None = None
    """`bind_after(first, operands)` binds it when each of its jaxprs has gained `first` inputs."""

    def __init__(self, name: str) -> None:
        self.name = name
        if type(self) is not Primitive and type(self).__module__.startswith("jax._src."):
            REGISTRY.setdefault(name, self)

    def __repr__(self) -> str:
        return self.name

    @locks.cached_property
    def has_eager_rule(self) -> bool:
        return bool(self.eager or self.eager_for or self.native_kernel)

    @locks.cached_property
    def has_impl(self) -> bool:
        """Whether `impl` is a rule of its own."""
        return type(self) is Primitive or getattr(self.impl, "__func__", None) is not Primitive.impl

    @locks.cached_property
    def optional(self) -> frozenset[str]:
        """The names of the parameters that a call may leave out."""
        return frozenset([*self.defaults, *self.hints])

    def rule_params(self, params: dict[str, Any]) -> dict[str, Any]:
        """`params` without hints and usual values, which would only slow the rules down."""
        return {
            name: value
            for name, value in params.items()
            if name not in self.optional
            or (name in self.defaults and value is not self.defaults[name])
        }

    def all_params(self, types: Sequence[Any], params: dict[str, Any]) -> dict[str, Any]:
        """The inverse of `rule_params`, for operands of `types`."""
        return {**self.defaults, **self.hints, **params} if self.optional else params

    def bind(self, *operands: Any, **params: Any) -> Any:
        """Applies the primitive, in whatever way the current trace stands for."""
        if params and self.optional and not self.optional.isdisjoint(params):
            if self.with_options is not None:
                return self.with_options(*operands, **params)
            params = self.rule_params(params)
        for operand in operands:
            if not issubclass(type(operand), Array):
                context = f"An operand of {self.name}"
                operands = tuple([as_operand(x, context) for x in operands])
                if self.discharge is None:
                    self._refuse_refs(operands)
                elif any(cells := tuple(map(refs.is_cell, operands))):
                    return self.discharge(operands, cells, **params)
                break
        trace = current_trace()
        swap_trace(trace.parent)
        try:
            return trace.process(self, operands, params)
        finally:
            swap_trace(trace)

    def infer(self, *types: Any, **params: Any) -> Any:
        """The type of the result. This is also where operands are checked."""
        raise self._missing("Abstract evaluation")

    def impl(self, /, *operands: Any, **params: Any) -> Any:
        """Computes at once. If overridden, it is all that runs outside transformations."""
        if type(self) is Primitive:
            raise self._missing("Evaluation rule")
        with using(root_trace()):
            return self.bind(*operands, **params)

    def decomposition(self, site: Site, *types: Any, **params: Any) -> Rule | None:
        """A function of arrays that does better at `site` than the kernel and the rules would."""
        return None

    def is_worth_compiling(self, result: Any, *types: Any) -> bool:
        """Whether the eager engine should wait for a compiler, in place of using the eager rule."""
        is_quick = self.structural or self.quick_eagerly or not (self.lower or self.expand)
        return not is_quick and any(x.size >= LARGE for x in (*types, *self.results(result)))

    def rounds_alike(self, *types: Any) -> bool:
        """Whether both engines give the same bits, for these types of operands and results."""
        kinds = {dtypes.kind(x.dtype) for x in types}
        return self.structural or kinds.isdisjoint("c" if self.exact else "fc")

    def sharding_offers(self, result: Any, /, *types: Any, **params: Any) -> Offers:
        """The default is right for pointwise operations, and all that keep their leading axes."""
        for x in types:
            for axis, (extent, names) in enumerate(zip(result.shape, x.spec_axes, strict=False)):
                if x.ndim != result.ndim and x.shape[axis] != extent:
                    break
                yield axis, names

    def effects(self, *types: Any, **params: Any) -> Effects:
        return NO_EFFECTS

    def mentions(self, *_: Any, **params: Any) -> Iterable[Any]:
        """The meshes and the names of mapped axes that the parameters refer to, jaxprs aside."""
        return ()

    def body(self, *_: Any, **params: Any) -> Jaxpr | None:
        """The jaxpr to run in its place, if it holds one that will do."""
        return None

    def jvp(self, *primals_and_tangents: Any, **params: Any) -> Any:
        """`jvp(primals, tangents)` gives the result and its tangent. Not all tangents are None."""
        raise self._missing("Differentiation rule")

    def transpose(self, *cotangent_and_operands: Any, **params: Any) -> Sequence[Tangent]:
        """`transpose(cotangent, *operands)` gives an entry for each operand.

        Those of the operands that are `Linear` are their cotangents, and the others are ignored.
        """
        raise self._missing("Transpose rule (for reverse-mode differentiation)")

    def batch(self, *axis_and_operands: Any, **params: Any) -> Any:
        """`batch(axis, *operands)` maps `Batched` operands, not all shared, to a `Batched`."""
        raise self._missing("Batching rule")

    def check(self, operands: Sequence[Any], params: dict[str, Any]) -> None:
        """Raises what `infer` would. A primitive from elsewhere may have only `impl`."""
        if type(self) is not Primitive:
            self.infer(*[operand.aval for operand in operands], **params)

    def results(self, result: Any) -> Sequence[Any]:
        """What a rule returned, as a sequence."""
        return result if self.multiple_results else (result,)

    def def_impl(self, impl: Callable[..., Any]) -> Callable[..., Any]:
        """Sets `impl` on an instance, as JAX's extension interface does."""
        vars(self).update(impl=impl, has_impl=True)
        return impl

    def def_abstract_eval(self, infer: Callable[..., Any]) -> Callable[..., Any]:
        """Sets `infer` on an instance, as JAX's extension interface does."""
        vars(self)["infer"] = infer
        return infer

    def _refuse_refs(self, operands: Sequence[Any]) -> None:
        if any(isinstance(operand, refs.Ref) for operand in operands):
            raise TypeError(
                f"{self.name} got a Ref where an array is needed. Read it with `ref[...]`."
            )

    def _missing(self, rule: str) -> NotImplementedError:
        return NotImplementedError(f"{rule} for '{self.name}' not implemented")
