"""Writes a jaxpr as one function, with every call inlined."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from _javelin import native

from jax._src import ops
from jax._src.base.errors import JaxRuntimeError
from jax._src.core.jaxpr import Atom, Jaxpr, JaxprEqn
from jax._src.core.primitive import Primitive
from jax._src.core.trace import raise_escaped
from jax._src.core.values import ArrayImpl
from jax._src.lowering import accelerator_convolutions, blas_dots, cpu, cures, storing
from jax._src.lowering.host_calls import CallingBuilder, HostCall
from jax._src.stablehlo import syntax
from jax._src.stablehlo.builder import Value
from jax._src.transforms.expand import Expander, trace_rule
from jax._src.types.array_type import ArrayType
from jax._src.types.dimensions import is_symbolic_dim
from jax._src.types.meshes import AxisNames, BaseMesh
from jax._src.types.partition_spec import PartitionSpec
from jax._src.types.shardings import NamedSharding, replicated

# Larger constants become arguments. As text, they would be slow to print, parse and fold.
_LARGEST_INLINE_CONSTANT = 64

# XLA aborts the process if a program's buffers add up to more bytes than 64 bits can count.
_MOST_ELEMENTS = 2**54


# The partitioner of the pinned XLA sometimes gives these results of the wrong shape.
_WINDOWED = ("slice", "pad", "concatenate", "rev", "split", "reduce_window", "gather", "scatter")


class Module(NamedTuple):
    """StableHLO text. Its `main` takes the jaxpr's inputs, and then `constants`.

    If there are `host_calls`, it also takes the number of the launch and gives it back, last.

    Attributes:
      kernel_flops: the work in custom calls, which XLA's cost analysis cannot see.
    """

    text: str
    constants: list[ArrayImpl]
    host_calls: list[HostCall]
    kernel_flops: int


class Lowering(CallingBuilder, Expander[Value]):
    """The builder that `lower` rules get. Rules that hold jaxprs write them with `walk`.

    Args:
      platform: what the module is for. "portable" has no custom calls, and holds all constants.
    """

    def __init__(self, platform: str, mesh: BaseMesh | None = None, cautious: bool = False) -> None:
        super().__init__(mesh)
        self.platform = platform
        self.afterwards = cures.AFTER_CPU_OPERATIONS if platform == "cpu" else {}
        self._special_rule = f"lower_{platform}"
        self._cautious = cautious
        self._scope: tuple[str, ...] = ()
        self.hoisted: dict[int, tuple[ArrayImpl, Value]] = {}
        self._foldable: set[str] = set()
        self._stand_ins: dict[Any, Jaxpr | None] = {}
        self._stored: set[Atom] = set()
        self._elements = self.loops = self.kernel_flops = 0
        self.transpositions: dict[str, blas_dots.Transposition] = {}
        self.makers: dict[str, Primitive] = {}

    def supports(self, primitive: Primitive) -> bool:
        return self._rule(primitive) is not None

    def _rule(self, primitive: Primitive) -> Any:
        """XLA cannot partition a custom call, so it gets plain operations where there are some."""
        if self._cautious and self.automatic_axes and primitive.name.startswith(_WINDOWED):
            return primitive.lower and functools.partial(_by_batches, primitive, primitive.lower)
        special = getattr(primitive, self._special_rule, None)
        if special is None or not self.automatic_axes:
            return special or primitive.lower
        if primitive.core_ranks_for is not None:
            return functools.partial(_by_batches, primitive, special)
        return primitive.lower or (special if primitive.expand is None else None)

    @property
    def _is_on_one_cpu(self) -> bool:
        return self.platform == "cpu" and not self.automatic_axes

    def stand_in(self, eqn: JaxprEqn, types: Sequence[Any]) -> Jaxpr | None:
        """Programs repeat their operations, so the choice is remembered."""
        key = (eqn.primitive, self.loops > 0, self.automatic_axes, *types, *eqn.params.items())
        try:
            return self._stand_ins[key]
        except KeyError:
            pass
        except TypeError:  # Primitives from elsewhere may take any object as a parameter.
            return self._choose_stand_in(eqn, types)
        chosen = self._stand_ins[key] = self._choose_stand_in(eqn, types)
        return chosen

    def _choose_stand_in(self, eqn: JaxprEqn, types: Sequence[Any]) -> Jaxpr | None:
        rewrites = cpu.MESH_REWRITES if self.automatic_axes else cpu.REWRITES
        for rewrite in rewrites.get(eqn.primitive, ()):
            is_allowed = self.platform == "cpu" and (self.loops or not rewrite.only_in_loops)
            if is_allowed and rewrite.applies(*types, **eqn.params):
                return trace_rule(rewrite.replacement, eqn.primitive, types, eqn.params)
        if self._lacks_convolution(eqn, types):
            return trace_rule(accelerator_convolutions.rewritten, eqn.primitive, types, eqn.params)
        if self._prefers_expand(eqn, types):
            return trace_rule(eqn.primitive.expand, eqn.primitive, types, eqn.params)
        return None if self._gpu_rule(eqn) else super().stand_in(eqn, types)

    def _lacks_convolution(self, eqn: JaxprEqn, types: Sequence[Any]) -> bool:
        return (
            eqn.primitive is ops.conv_general_dilated_p
            and self.platform not in ("cpu", "portable")
            and accelerator_convolutions.applies(*types, **eqn.params)
        )

    def _gpu_rule(self, eqn: JaxprEqn) -> Any:
        """The rule that calls a GPU's kernels, if they serve here."""
        primitive = eqn.primitive
        if primitive.on_gpu is None or (self.automatic_axes and not primitive.core_ranks_for):
            return None
        types = [atom.aval for atom in eqn.invars]
        if not primitive.prefers_gpu_kernel(self.platform, *types, **eqn.params):
            return None
        rule = functools.partial(_with_gpu_kernels, primitive)
        return functools.partial(_by_batches, primitive, rule) if self.automatic_axes else rule

    def _prefers_expand(self, eqn: JaxprEqn, types: Sequence[Any]) -> bool:
        """Unrolled tiny matrices are slow to compile. They pay where a loop is one kernel."""
        primitive = eqn.primitive
        if self._is_on_one_cpu and primitive.core_ranks_for is not None:
            return self.loops > 0 and primitive.prefers_expand_in_loop(*types, **eqn.params)
        return primitive.prefers_expand(*types, **eqn.params)

    def walk(self, jaxpr: Jaxpr, inputs: Sequence[Value]) -> list[Value]:
        if self.platform == "cpu":
            self._stored |= storing.to_store(jaxpr)
        return super().walk(jaxpr, self._with_stored(jaxpr.invars, inputs))

    def _with_stored(self, variables: Sequence[Atom], values: Sequence[Value]) -> Sequence[Value]:
        """A value with no maker, such as an argument, is in memory already."""
        if self._stored.isdisjoint(variables):
            return values
        return [
            storing.stored(self, x) if var in self._stored and x.name in self.makers else x
            for var, x in zip(variables, values, strict=True)
        ]

    def step(self, eqn: JaxprEqn, operands: list[Value]) -> Sequence[Value]:
        """Labels operations with their named scopes, which profilers and dumps then show."""
        if not eqn.scope and not self._scope:
            return self._with_stored(eqn.outvars, super().step(eqn, operands))
        outer = self._scope, self.label
        self._scope += eqn.scope
        self.label = "/".join((*self._scope, eqn.primitive.name))
        results = self._with_stored(eqn.outvars, super().step(eqn, operands))
        self._scope, self.label = outer
        return results

    def loop(self, *args: Any, **kwargs: Any) -> list[Value]:
        self.loops += 1
        results = super().loop(*args, **kwargs)
        self.loops -= 1
        return results

    def embed(self, array: ArrayImpl) -> Value:
        if not isinstance(array, ArrayImpl):
            raise_escaped(array)
        is_at_hand = array._placement is None or array._placement.sharding.is_fully_addressable
        is_small = array.size <= _LARGEST_INLINE_CONSTANT or self.platform == "portable"
        if is_small and is_at_hand:
            value = self.constant(native.view(array), array.aval)
            self._foldable.add(value.name)
            return value
        if id(array) not in self.hoisted:
            self.hoisted[id(array)] = array, self.new_value(array.aval)
        return self.imported(self.hoisted[id(array)][1])

    def apply(self, eqn: JaxprEqn, operands: list[Value]) -> Sequence[Value]:
        """StableHLO's constant folder gets arithmetic wrong, and no flag turns it off.

        It drops NaN from a maximum, for one. So it is allowed only to move constants around.
        """
        for x in operands:
            if x.name not in self._foldable:
                return self._write(eqn, operands)
        if eqn.primitive.eager is None:
            return self._write(eqn, operands)
        if operands and not eqn.primitive.structural:
            return self._write(eqn, list(map(self.opaque, operands)))
        results = self._write(eqn, operands)
        self._foldable.update(x.name for x in results)
        return results

    def _write(self, eqn: JaxprEqn, operands: list[Value]) -> Sequence[Value]:
        primitive = eqn.primitive
        self.result_types = types = [var.aval for var in eqn.outvars]
        for aval in types:
            self._elements += 0 if is_symbolic_dim(size := aval.size) else size
        if self._elements > _MOST_ELEMENTS:
            raise JaxRuntimeError(
                "RESOURCE_EXHAUSTED: The program's arrays, among them "
                f"{self.result_type.str_short()}, cannot fit in any memory."
            )
        rule, kernel = self._gpu_rule(eqn) or self._rule(primitive), cpu.KERNELS.get(primitive)
        for cure in cures.cures_for(self.platform, bool(self.automatic_axes)).get(primitive, ()):
            rule = functools.partial(cure, rule)
        if (
            kernel
            and self._is_on_one_cpu
            and kernel.applies(*[x.type for x in operands], **eqn.params)
        ):
            rule = kernel.replacement
        if rule is None and primitive.lower_cpu is not None:
            raise NotImplementedError(
                f"'{primitive}' has no portable StableHLO: it runs only as a kernel of the CPU."
            )
        if rule is None:
            raise NotImplementedError(
                f"MLIR translation rule for primitive '{primitive}' not found for platform "
                f"{self.platform}. Register one with `mlir.register_lowering`."
            )
        result = rule(self, *operands, **eqn.params)
        if primitive is ops.transpose_p:
            self.transpositions[result.name] = blas_dots.Transposition(operands[0], **eqn.params)
        results = primitive.results(result)
        if self.automatic_axes:
            results = list(map(self._as_typed, results, types))
        for x in results:
            self.makers.setdefault(x.name, primitive)
        return results

    def write_instead(
        self, primitive: Primitive, function: Callable[..., Any], *operands: Value, **params: Any
    ) -> Any:
        """Writes a function of arrays, in the place of `primitive`'s rule."""
        jaxpr = trace_rule(function, primitive, [x.type for x in operands], params)
        results = self.walk(jaxpr, operands)
        return results if primitive.multiple_results else results[0]

    def _as_typed(self, x: Value, aval: ArrayType) -> Value:
        """Holds the compiler to the sharding that a value's type promises."""
        sharding = aval.explicit_sharding
        if sharding is None or sharding.mesh.shape_tuple != self.mesh.shape_tuple or not aval.ndim:
            return x
        return self.constrain(x, sharding, is_open=bool(sharding.mesh.auto_axes))


def _with_gpu_kernels(primitive: Primitive, out: Lowering, *operands: Value, **params: Any) -> Any:
    return out.write_instead(primitive, primitive.on_gpu, *operands, **params)


def _by_batches(
    primitive: Primitive, rule: Any, out: Lowering, *operands: Value, **params: Any
) -> Any:
    """Gives each device whole problems of a kernel: its share of the batch, or else all of them."""
    core_ranks = (
        primitive.core_ranks_for(**params) if primitive.core_ranks_for else [len(operands[0].shape)]
    )
    mesh, axes, types = out.mesh, out.automatic_axes, out.result_types
    batch = operands[0].shape[: len(operands[0].shape) - core_ranks[0]]
    cuts: list[AxisNames] = [()] * len(batch)
    for name in axes:
        dividing = (i for i, size in enumerate(batch) if size % mesh.extent((*cuts[i], name)) == 0)
        if (axis := next(dividing, None)) is not None:
            cuts[axis] += (name,)
    sharding = NamedSharding(mesh, PartitionSpec(*cuts))

    def on_each_device(*parts: Value) -> Sequence[Value]:
        out.result_types = [ArrayType(sharding.shard_shape(x.shape), x.dtype) for x in types]
        return primitive.results(rule(out, *parts, **params))

    shares = [(x, tuple(cuts)) for x in operands]
    results = out.manual(mesh, axes, shares, [tuple(cuts)] * len(types), on_each_device)
    return results if primitive.multiple_results else results[0]


class Boundary(NamedTuple):
    """How a program on a mesh takes and gives its arrays.

    Attributes:
      outputs: None leaves a result's sharding to the compiler.
      of_constant: the sharding in which a constant is passed.
      donors: the inputs whose memory the compiler may reuse as it sees fit.
      cautious: whether every device does the whole of each operation on windows of an array.
    """

    mesh: BaseMesh
    inputs: Sequence[NamedSharding]
    outputs: Sequence[NamedSharding | None]
    of_constant: Callable[[ArrayImpl], NamedSharding]
    donors: Sequence[int] = ()
    cautious: bool = False


def lower_jaxpr(
    jaxpr: Jaxpr,
    name: str,
    platform: str,
    aliases: Mapping[int, int],
    boundary: Boundary | None = None,
) -> Module:
    """Lowers a jaxpr without refs. `aliases` maps an input to the output that may overwrite it."""
    out = Lowering(platform, boundary.mesh, boundary.cautious) if boundary else Lowering(platform)
    inputs = out.arguments(jaxpr.in_avals)
    outputs = out.walk(jaxpr, inputs)
    constants = [array for array, _ in out.hoisted.values()]
    inputs += [value for _, value in out.hoisted.values()]
    calls = bool(out.host_calls)
    arguments: list[tuple[Value, dict[str, Any]]] = [
        (x, {}) for x in inputs + [out.launch_number] * calls
    ]
    results: list[tuple[Value, dict[str, Any]]] = [(x, {}) for x in outputs + [out.token] * calls]
    for position, output in aliases.items():
        arguments[position][1]["tf.aliasing_output"] = syntax.int32(output)
    attributes = {}
    if boundary is not None:
        attributes["mhlo.num_partitions"] = syntax.int32(boundary.mesh.size)
        attributes["mhlo.num_replicas"] = syntax.int32(1)
        token = [replicated(boundary.mesh)] * calls
        shardings = [*boundary.inputs, *map(boundary.of_constant, constants), *token]
        for (x, given), sharding in zip(
            arguments + results, [*shardings, *boundary.outputs, *token], strict=True
        ):
            if sharding is not None:
                given["sdy.sharding"] = out.meshes.sharding(sharding, x.type)
        for position in boundary.donors:
            arguments[position][1]["jax.buffer_donor"] = True
    text = out.finish(f"jit_{name}", arguments, results, attributes)
    return Module(text, constants, out.host_calls, out.kernel_flops)
