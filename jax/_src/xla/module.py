"""From a jaxpr to the module that XLA is given."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from jax._src.base.platforms import GPUS
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.values import ArrayImpl
from jax._src.graph.nodes import Region
from jax._src.transforms.lower import Lowering
from jax._src.transforms.terms import stack_terms, stacked_sharding
from jax._src.types.meshes import BaseMesh
from jax._src.types.shardings import NamedSharding, replicated
from jax._src.xla import passes, syntax
from jax._src.xla.passes import host_calls, manual_regions, partitioner
from jax._src.xla.passes.host_calls import HostCall
from jax._src.xla.printer import Printer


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

    def with_stacked_terms(self, jaxpr: Jaxpr) -> tuple[Jaxpr, Boundary]:
        """The program and its boundary, with ordinary arrays in place of unreduced ones."""
        outputs = [
            aval.annotated(sharding) if sharding and sharding.unreduced != aval.unreduced else aval
            for aval, sharding in zip(jaxpr.out_avals, self.outputs, strict=True)
        ]
        if not self.mesh.explicit_axes or (stacked := stack_terms(jaxpr, outputs)) is jaxpr:
            return jaxpr, self

        def ends(shardings: Sequence[Any], types: Sequence[Any]) -> list[Any]:
            return [
                x and stacked_sharding(x, t.ndim) for x, t in zip(shardings, types, strict=True)
            ]

        inputs, results = ends(self.inputs, jaxpr.in_avals), ends(self.outputs, outputs)
        return stacked, self._replace(inputs=inputs, outputs=results)


def lower_jaxpr(
    jaxpr: Jaxpr,
    name: str,
    platform: str,
    aliases: Mapping[int, int],
    boundary: Boundary | None = None,
) -> Module:
    """Lowers a jaxpr without refs. `aliases` maps an input to the output that may overwrite it."""
    if boundary:
        jaxpr, boundary = boundary.with_stacked_terms(jaxpr)
    out = Lowering(platform, boundary and boundary.mesh)
    return module_of(out, out.graph_of(jaxpr), name, aliases, boundary)


def module_of(
    out: Lowering,
    graph: Region,
    name: str,
    aliases: Mapping[int, int],
    boundary: Boundary | None,
    memory_kinds: tuple[Sequence[str], Sequence[str]] = ((), ()),
) -> Module:
    """For a graph that `out` built. The passes change it.

    Args:
      memory_kinds: of the leading arguments, and of the leading results.
    """
    passes.cure(out, graph)
    if boundary and boundary.cautious:
        partitioner.replicate_windows(out, graph)
    constants = [array for array, _ in out.hoisted.values()]
    graph.arguments += [node for _, node in out.hoisted.values()]
    calls = host_calls.thread_launch_number(out, graph) if "host_call" in out.used else []
    if "manual" in out.used:
        manual_regions.hoist_axis_indices(out, graph)
        manual_regions.close_manual_regions(out, graph)

    printer, attributes = Printer(), {}
    arguments: list[dict[str, Any]] = [{} for _ in graph.arguments]
    results: list[dict[str, Any]] = [{} for _ in graph.results]
    for position, output in aliases.items():
        arguments[position]["tf.aliasing_output"] = syntax.int32(output)
    for ends_given, kinds in zip((arguments, results), memory_kinds, strict=True):
        for given, kind in zip(ends_given, kinds, strict=False):
            # A GPU's results on the host are always pinned, so its arguments must be too.
            is_pinned = kind == "unpinned_host" and out.platform in GPUS
            given["mhlo.memory_kind"] = "pinned_host" if is_pinned else kind
    if boundary is not None:
        attributes["mhlo.num_partitions"] = syntax.int32(boundary.mesh.size)
        attributes["mhlo.num_replicas"] = syntax.int32(1)
        token = [replicated(boundary.mesh)] * bool(calls)
        taken = [*boundary.inputs, *map(boundary.of_constant, constants), *token]
        ends = (
            graph.arguments + graph.results,
            arguments + results,
            [*taken, *boundary.outputs, *token],
        )
        for x, given, sharding in zip(*ends, strict=True):
            if sharding is not None:
                given["sdy.sharding"] = printer.meshes.sharding(sharding, x.type)
        for position in boundary.donors:
            arguments[position]["jax.buffer_donor"] = True
    text = printer.module(f"jit_{name}", graph, arguments, results, attributes)
    flops = sum(x.attributes["flops"] for x in graph.walk() if x.operation == "kernel")
    return Module(text, constants, calls, flops)
