"""`compute_on`: running part of a GPU's program on the host, or on another stream."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

from jax._src.api import arguments
from jax._src.api.placement import device_put
from jax._src.base import source
from jax._src.base.masks import Mask
from jax._src.control.call import Call
from jax._src.core.effects import calls_host
from jax._src.core.functions import flatten_call, trace_function
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.values import Array
from jax._src.graph.nodes import Node, Region, argument
from jax._src.pytrees import tree
from jax._src.transforms.lower import Lowering
from jax._src.transforms.split import SplitTrace, split_jaxpr
from jax._src.types import memory


def compute_on(
    f: Callable[..., Any] | None = None,
    *,
    compute_type: str,
    out_memory_spaces: Any,
    compiler_options: dict[str, Any] | None = None,
) -> Any:
    """`f`, which runs where `compute_type` says, as do its derivatives. Without `f`, a decorator.

    The arguments may lie in any memory. On the CPU there is only one place to run.

    Args:
      f: a function that can be traced.
      compute_type: "device", "device_host" for the host, or "gpu_stream:N".
      out_memory_spaces: a `jax.memory.Space` for the results, or a pytree prefix of those.
      compiler_options: these are for TPUs, so there must be none.
    """
    if not re.fullmatch(r"device|device_host|gpu_stream:\d+", str(compute_type)):
        raise ValueError(
            f"Invalid compute type {compute_type!r}. It is device, device_host or gpu_stream:N."
        )
    if not all(isinstance(space, memory.Space) for space in tree.leaves(out_memory_spaces)):
        raise TypeError(f"out_memory_spaces needs jax.memory.Spaces, got {out_memory_spaces!r}.")
    if compiler_options:
        raise NotImplementedError(f"compute_on takes no compiler_options, got {compiler_options}.")
    if f is None:
        return functools.partial(
            compute_on, compute_type=compute_type, out_memory_spaces=out_memory_spaces
        )
    arguments.check_callable(f, "compute_on")

    @arguments.wraps(f)
    @source.api_boundary
    def placed(*args: Any, **kwargs: Any) -> Any:
        operands, call = flatten_call(f, args, kwargs)
        traced = trace_function("compute_on", f, call, [_in_any_memory(x.aval) for x in operands])
        results = compute_on_p.bind(
            *traced.captured, *operands, jaxpr=traced.jaxpr, compute_type=compute_type
        )
        return device_put(traced.result_structure.unflatten(results), out_memory_spaces)

    return placed


def _in_any_memory(aval: Any) -> Any:
    sharding = aval.is_annotated and aval.explicit_sharding
    return (
        aval.annotated(sharding.with_memory_kind(memory.DEVICE), aval.manual_axes)
        if sharding
        else aval
    )


class ComputeOn(Call):
    holds = "call"

    def body(self, *, jaxpr: Jaxpr, **params: Any) -> Jaxpr:
        return jaxpr

    def split(
        self,
        trace: SplitTrace,
        operands: Sequence[Any],
        unknown: Mask,
        *,
        jaxpr: Jaxpr,
        **params: Any,
    ) -> list[Array]:
        return self.apply_split(trace, operands, unknown, split_jaxpr(jaxpr, unknown), **params)

    def lower(
        self, out: Lowering, result: list[Any], *operands: Node, jaxpr: Jaxpr, compute_type: str
    ) -> list[Node]:
        if out.platform in ("cpu", "portable") or compute_type == "device":
            return out.walk(jaxpr, operands)
        if calls_host(jaxpr.effects):
            raise NotImplementedError(
                "On a GPU, a function under compute_on cannot have callbacks."
            )
        frontend = {"_xla_compute_type": "host"}
        if stream := compute_type.partition(":")[2]:
            frontend = {"_xla_stream_annotation": stream, "inlineable": "false"}
        region = out.region(jaxpr.in_avals, lambda *inputs: out.walk(jaxpr, inputs))
        outer = _close(out, region)
        return out.multi_op(
            "call", *operands, *outer, types=result, regions=[region], frontend=frontend
        )


def _close(out: Lowering, region: Region) -> list[Node]:
    """Makes an argument of each node that `region` uses from outside, and gives those nodes."""
    for node in region.walk():
        if node.operation == "axis_index" and node.attributes["name"] in out.manual_axes:
            node.become("relabel", out.op("axis_index", type=node.type, **node.attributes))
    regions = [region, *(inner for node in region.walk() for inner in node.regions)]
    own = {x for each in regions for x in (*each.arguments, *each.nodes)}
    imported: dict[Node, Node] = {}

    def local(x: Node) -> Node:
        return x if x in own else imported.setdefault(x, argument(x.type))

    for each in regions:
        for node in each.nodes:
            node.operands = tuple(map(local, node.operands))
        each.results = list(map(local, each.results))
    region.arguments += imported.values()
    return list(imported)


compute_on_p = ComputeOn("compute_on")
