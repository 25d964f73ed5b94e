"""`custom_partitioning`: a function that says itself what each device runs.

XLA would ask for that while it partitions, through an extension that the CPU plugin lacks. So it is
asked during lowering, with the cuts that are likely, and the answer becomes a manual region.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from jax._src.api import arguments
from jax._src.base import masks, source
from jax._src.control.call import Call, jit_p
from jax._src.core.functions import flatten_call, trace_function
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.staging import stage
from jax._src.core.values import Array
from jax._src.graph.nodes import Node
from jax._src.parallel.shard_map import shard_map
from jax._src.parallel.sharding_rules import SdyShardingRule, parse_rule
from jax._src.pytrees import tree
from jax._src.transforms.lower import Lowering
from jax._src.transforms.propagation import NEEDS_CUTS
from jax._src.types.array_type import ArrayType, ShapeDtypeStruct
from jax._src.types.meshes import BaseMesh
from jax._src.types.partition_spec import PartitionSpec, SpecAxes
from jax._src.types.shardings import NamedSharding


class _Rules(NamedTuple):
    partition: Callable[..., Any]
    infer: Callable[..., Any] | None
    sharding_rule: Any


class custom_partitioning:  # noqa: N801
    """Wraps a function, whose `def_partition` then says how it runs on a mesh.

    On one device, and under differentiation and `vmap`, the function itself is used. Combine it
    with `custom_vjp` to partition a derivative by hand too.

    Args:
      fun: computes the whole result from whole arguments.
      static_argnums: the positions of arguments that are hashable Python values. Each function
        that `def_partition` takes gets those before its other arguments.
    """

    def __init__(self, fun: Callable[..., Any], static_argnums: int | Iterable[int] = ()) -> None:
        arguments.check_callable(fun, "custom_partitioning")
        arguments.wraps(fun)(self)
        self.fun, self.static_argnums = fun, arguments.as_positions(static_argnums)
        self._rules: _Rules | None = None

    def def_partition(
        self,
        partition: Callable[..., Any],
        infer_sharding_from_operands: Callable[..., Any] | None = None,
        propagate_user_sharding: Callable[..., Any] | None = None,
        decode_shardings: bool = True,
        sharding_rule: Any = None,
        **factors: Any,
    ) -> Callable[..., Any]:
        """Sets the rules. Shapes are pytrees of `ShapeDtypeStruct`s, with their shardings.

        Args:
          partition: maps `(mesh, arg_shapes, result_shape)` to the mesh, the function that each
            device runs on its parts, the results' shardings and the arguments' shardings.
          infer_sharding_from_operands: maps the same to the results' shardings. It is used if there
            is no `sharding_rule`.
          propagate_user_sharding: not called, since cuts are only passed forward.
          decode_shardings: must be true. The functions get `NamedSharding`s.
          sharding_rule: says which axes are cut alike, as in "i j, j k -> i k". It may also be an
            `SdyShardingRule`, or a function from `(mesh, arg_types, result_types)` to either.
          factors: the keywords of `SdyShardingRule`, for a rule that is text.
        """
        arguments.check_callable(partition, "def_partition")
        if not decode_shardings:
            raise NotImplementedError("The rules can take only decoded shardings, not XLA's own.")
        if callable(sharding_rule) or isinstance(sharding_rule, SdyShardingRule | None):
            if any(factors.values()):
                raise ValueError(f"Only a sharding_rule that is text takes {sorted(factors)}.")
        else:
            sharding_rule = parse_rule(sharding_rule, **factors)
        self._rules = _Rules(partition, infer_sharding_from_operands, sharding_rule)
        return partition

    @source.api_boundary
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._rules is None:
            raise ValueError(f"Call def_partition on {source.function_name(self.fun)} first.")
        if kwargs:
            bound = inspect.signature(self.fun).bind(*args, **kwargs)
            bound.apply_defaults()
            if bound.kwargs:
                raise TypeError(
                    f"custom_partitioning cannot pass {sorted(bound.kwargs)} by position."
                )
            args = bound.args
        operands, call = flatten_call(self.fun, args, {}, list(self.static_argnums))
        traced = trace_function("custom_partitioning", self.fun, call, [x.aval for x in operands])
        is_static = [
            i in self.static_argnums or i - len(args) in self.static_argnums
            for i in range(len(args))
        ]
        partitioner = _Partitioner(
            self._rules,
            tuple(masks.where(is_static, args)),
            tree.structure(tuple(masks.where_not(is_static, args))),
            traced.result_structure,
        )
        results = custom_partitioning_p.bind(
            *traced.captured, *operands, jaxpr=traced.jaxpr, partitioner=partitioner
        )
        return traced.result_structure.unflatten(results)


class _Partitioner(NamedTuple):
    """The rules, with what they need to know of one call."""

    rules: _Rules
    static: tuple[Any, ...]
    arguments: tree.PyTreeDef
    results: tree.PyTreeDef

    def program(
        self,
        mesh: BaseMesh,
        operands: Sequence[ArrayType],
        results: Sequence[ArrayType],
        cuts: Sequence[SpecAxes],
    ) -> Callable[..., list[Array]]:
        """What the devices run, as a function of whole arrays."""
        if rule := self._sharding_rule(mesh, operands, results):
            cuts = rule.propagate(mesh.abstract_mesh, operands, results, cuts)
        cuts = [*cuts, *(x.spec_axes for x in results)][: len(operands) + len(results)]
        structs = [
            ShapeDtypeStruct(x.shape, x.dtype, sharding=NamedSharding(mesh, PartitionSpec(*cut)))
            for x, cut in zip([*operands, *results], cuts, strict=True)
        ]
        taken, given = self.arguments.unflatten(structs[: len(operands)]), structs[len(operands) :]
        if rule is None and self.rules.infer:
            inferred = self.rules.infer(*self.static, mesh, taken, self.results.unflatten(given))
            pairs = zip(given, _specs("inferred shardings", inferred, self.results), strict=True)
            given = [x.update(sharding=NamedSharding(mesh, spec)) for x, spec in pairs]
        answer = self.rules.partition(*self.static, mesh, taken, self.results.unflatten(given))
        if not isinstance(answer, tuple | list) or len(answer) != 4:
            raise TypeError(
                "A partition function must return (mesh, function, result_shardings, "
                f"arg_shardings), got {answer!r}."
            )
        mesh, function, result_shardings, arg_shardings = answer
        in_specs = _specs("arg_shardings", arg_shardings, self.arguments)
        out_specs = _specs("result_shardings", result_shardings, self.results)

        def on_one_device(*parts: Array) -> list[Any]:
            return self.results.flatten_up_to(function(*self.arguments.unflatten(parts)))

        return shard_map(
            on_one_device, mesh=mesh, in_specs=tuple(in_specs), out_specs=out_specs, check_vma=False
        )

    def _sharding_rule(self, mesh: BaseMesh, *types: Sequence[ArrayType]) -> SdyShardingRule | None:
        rule = self.rules.sharding_rule
        if not callable(rule):
            return rule
        rule = rule(*self.static, mesh, *types)
        text, options = rule if isinstance(rule, tuple) else (rule, {})
        return text if isinstance(text, SdyShardingRule) else parse_rule(text, **options)


def _specs(name: str, shardings: Any, structure: tree.PyTreeDef) -> list[PartitionSpec]:
    leaves = arguments.per_leaf(f"The {name} of custom_partitioning", shardings, structure)
    if not all(isinstance(x, NamedSharding) for x in leaves):
        raise TypeError(
            f"The {name} of custom_partitioning must be NamedShardings, got {shardings}."
        )
    return [x.spec for x in leaves]


def _as_jit(rule: Callable[..., Any]) -> Any:
    """The rules partition only the function itself, so what is derived from it is a plain call."""
    return lambda _, *args, jaxpr, partitioner: rule(*args, jaxpr=jaxpr, name="custom_partitioning")


class CustomPartitioning(Call):
    holds = "call"

    jvp, transpose, batch = _as_jit(jit_p.jvp), _as_jit(jit_p.transpose), _as_jit(jit_p.batch)
    split, discharge = _as_jit(jit_p.split), _as_jit(jit_p.discharge)
    prune: Any = None

    def body(self, *, jaxpr: Jaxpr, **params: Any) -> Jaxpr:
        return jaxpr

    def mentions(self, **params: Any) -> Iterable[Any]:
        return [NEEDS_CUTS]

    def lower(
        self,
        out: Lowering,
        result: list[Any],
        *operands: Node,
        jaxpr: Jaxpr,
        partitioner: _Partitioner,
    ) -> list[Node]:
        if not out.automatic_axes:
            return out.walk(jaxpr, operands)
        operands = operands[len(operands) - partitioner.arguments.num_leaves :]
        types = [ArrayType(x.shape, x.dtype) for x in operands]
        program = stage(
            partitioner.program(out.mesh, types, result, list(map(out.likely_cuts, operands))),
            types,
        )
        if not all(map(ArrayType.matches, program.out_avals, result)):
            raise ValueError(
                f"The parts that the devices compute make up {program.out_avals}, "
                f"but the function gives {result}."
            )
        return out.walk(program, operands)


custom_partitioning_p = CustomPartitioning("custom_partitioning")
