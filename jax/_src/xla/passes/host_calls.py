"""Calls of Python as custom calls, which keep their order through loops and branches.

Each call takes the number of the launch. One with an effect also passes that on to the next, so
the number serves as a token.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node, Region, argument
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.xla.passes.rewriting import rewrite

TOKEN_TYPE = ArrayType((), dtypes.uint32)


class HostCall(NamedTuple):
    """One place in a program that calls Python.

    Attributes:
      function: maps arrays to a sequence of arrays of the `results`' types.
      sharers: if some devices hold copies of the operands and share one call, for each partition
        the number of its set of those. The partition's own number is then an extra, last operand.
    """

    function: Callable[..., Sequence[Any]]
    operands: tuple[ArrayType, ...]
    results: tuple[ArrayType, ...]
    sharers: tuple[int, ...] = ()


def thread_launch_number(out: Builder, graph: Region) -> list[HostCall]:
    """Makes the number the graph's last argument and result, and lists the calls."""
    calls: list[HostCall] = []
    launch, loops = argument(TOKEN_TYPE), itertools.count()

    def as_custom_call(node: Node) -> list[Node]:
        types = tuple(x.type for x in node.operands)
        calls.append(HostCall(node.attributes["function"], types, node.type))
        if is_shared := bool(out.automatic_axes):
            sharers = out.mesh.positions(out.manual_axes).tolist()
            calls[-1] = calls[-1]._replace(sharers=tuple(sharers))

        def call(*whole: Node) -> list[Node]:
            partition = [out.axis_index(out.mesh.axis_names)] if is_shared else []
            return out.multi_op(
                "custom_call",
                launch,
                *whole,
                *partition,
                types=[TOKEN_TYPE, *node.type],
                target="javelin_callback",
                config={"index": len(calls) - 1},
                has_side_effect=node.attributes["has_effect"],
            )[1:]

        return out.replicated(node.operands, len(node.type), call)

    def leave_after_failure(going: Node) -> list[Node]:
        """Lets a failed call end a loop on all CPUs at once: see jaxlib/python/loop_exits.cc."""
        operands = launch, out.axis_index(out.mesh.axis_names), going
        form = {"target": "javelin_loop_exit", "config": {"loop": next(loops)}}
        return out.multi_op(
            "custom_call", *operands, types=[going.type], has_side_effect=True, **form
        )

    def visit(out: Builder, node: Node) -> list[Node] | None:
        if node.operation == "host_call":
            return as_custom_call(node)
        # A failed call's zeros may also keep a later loop from ending.
        has_call = any(_is_call(x) for region in node.regions for x in region.walk())
        if out.platform == "cpu" and out.mesh and (has_call or any(x.results for x in calls)):
            cond = node.regions[0]
            outer, out.nodes = out.nodes, cond.nodes
            cond.results = out.replicated(cond.results, 1, leave_after_failure)
            out.nodes = outer
        return None

    rewrite(out, graph, ("host_call", "while"), visit)
    graph.arguments.append(launch)
    graph.results.append(_chain(graph, launch))
    return calls


def _is_call(node: Node) -> bool:
    return node.operation == "custom_call" and node.attributes["target"] == "javelin_callback"


def _has_effect(node: Node) -> bool:
    inner = (x for region in node.regions for x in region.nodes)
    return node.attributes["has_side_effect"] if _is_call(node) else any(map(_has_effect, inner))


def _chain(region: Region, token: Node) -> Node:
    """Passes `token` through the region's calls with effects, and gives what the last passes on."""
    nodes, region.nodes = region.nodes, []
    for node in nodes:
        region.nodes.append(node)
        if not _has_effect(node):
            continue
        if _is_call(node):
            node.operands, index = (token, *node.operands[1:]), 0
        else:
            _pass_through(node, token)
            index = len(node.type) - 1
        token = Node("result", (node,), TOKEN_TYPE, {"index": index})
        region.nodes.append(token)
    return token


def _pass_through(node: Node, token: Node) -> None:
    """Makes the token the last result of a loop, a branch or a manual region."""
    node.type += (TOKEN_TYPE,)
    if node.operation != "case":
        node.operands += (token,)
    if node.operation == "manual":
        node.attributes["in_specs"].append(())
        node.attributes["out_specs"].append(())
    for region in node.regions:
        if node.operation != "case":
            region.arguments.append(token := argument(TOKEN_TYPE))
        last = _chain(region, token)
        if node.operation == "while" and region is node.regions[0]:
            continue
        if last is token:  # XLA would move it past a loop whose condition calls.
            region.nodes.append(last := Node("optimization_barrier", (token,), TOKEN_TYPE, {}))
        region.results.append(last)
