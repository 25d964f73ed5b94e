"""What loops and branches share: tracing their functions, and grouping their operands."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from jax._src import ops
from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.core.annotations import agree, is_users
from jax._src.core.functions import CallShape, TracedFunction, trace_function
from jax._src.core.jaxpr import Jaxpr, Var
from jax._src.core.primitive import Axis, Batched
from jax._src.core.refs import Ref
from jax._src.core.values import Array, as_array, identity
from jax._src.pytrees import tree
from jax._src.types import promotion


class Groups(NamedTuple):
    """Something for each input of a loop's body, or for each output, where `consts` is empty."""

    consts: list[Any]
    carry: list[Any]
    scanned: list[Any]

    def flat(self) -> list[Any]:
        return self.consts + self.carry + self.scanned

    def mask(self) -> Mask:
        return tuple(self.flat())

    def joined(self, other: Groups) -> Groups:
        return Groups(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))

    def with_carry(self, carry: Sequence[Any]) -> Groups:
        return Groups(self.consts, list(carry), self.scanned)


class Layout(NamedTuple):
    """The sizes of a loop's groups."""

    num_consts: int
    num_carry: int

    def inputs(self, items: Sequence[Any]) -> Groups:
        end = self.num_consts + self.num_carry
        return Groups(
            list(items[: self.num_consts]), list(items[self.num_consts : end]), list(items[end:])
        )

    def outputs(self, items: Sequence[Any]) -> Groups:
        return Groups([], list(items[: self.num_carry]), list(items[self.num_carry :]))

    def restricted(self, mask: Sequence[bool]) -> Layout:
        """The layout of only the marked inputs."""
        groups = self.inputs(mask)
        return Layout(sum(groups.consts), sum(groups.carry))

    def spread_through_carry(
        self, marked: Mask, marks_outputs: Callable[[Mask], Sequence[bool]]
    ) -> Groups:
        """Adds to `marked` the fewest carries, so that a marked carry output is a marked input."""
        groups = self.inputs(marked)

        def step(carry: Mask) -> Sequence[bool]:
            return marks_outputs(groups.with_carry(carry).mask())[: self.num_carry]

        return groups.with_carry(masks.least_fixed_point(groups.carry, step))

    def carry_outputs(self, carry: Sequence[bool], jaxpr: Jaxpr) -> Mask:
        """A mask on the outputs of the body `jaxpr`, which marks only carries."""
        return (*carry, *[False] * (len(jaxpr.outvars) - self.num_carry))


def batched_carry(carry: Sequence[Batched], batched: Sequence[bool], axis: Axis) -> list[Array]:
    return [
        ops.batched_at(x, 0, axis) if flag else x.value
        for x, flag in zip(carry, batched, strict=True)
    ]


def trace_body(
    purpose: str, function: Callable[..., Any], arguments: Any, types: Sequence[Any]
) -> TracedFunction:
    """Traces `function` on a tuple of arguments that has the structure of `arguments`."""
    if not callable(function):
        raise TypeError(f"{purpose} needs a function, got {function!r}.")
    return trace_function(
        purpose, function, CallShape(tree.structure((tuple(arguments), {}))), types
    )


def share_captured(functions: Sequence[TracedFunction]) -> tuple[tuple[Jaxpr, ...], list[Any]]:
    """Jaxprs that all take everything that any of the functions captured, and those values."""
    captured = {identity(value): value for function in functions for value in function.captured}

    def widened(function: TracedFunction) -> Jaxpr:
        if list(map(identity, function.captured)) == list(captured):
            return function.jaxpr
        own = dict(zip(map(identity, function.captured), function.jaxpr.invars, strict=False))
        leading = [own.get(key) or Var(value.aval) for key, value in captured.items()]
        return function.jaxpr.replace(invars=leading + function.jaxpr.invars[len(own) :])

    return tuple(map(widened, functions)), list(captured.values())


def trace_loop(
    loop: str,
    body: Callable[..., Any],
    init: Any,
    trace: Callable[[list[Any]], TracedFunction],
    carry_structure: Callable[[TracedFunction], tree.PyTreeDef],
) -> tuple[list[Array], TracedFunction]:
    """Traces a body on the types of the carry, and checks that it returns the same types.

    A weakly typed start, such as `0`, first adopts the dtype that the body gives it. One that is on
    no mesh adopts the sharding.
    """
    leaves, structure = tree.flatten(init)
    if Ref in map(type, leaves):
        raise ValueError(f"{loop}: the carry cannot hold a Ref. Let the body close over it.")
    carry = [as_array(leaf, f"A leaf of the carry of {loop}") for leaf in leaves]
    is_strict = is_users(body)
    while True:
        traced = trace([x.aval for x in carry])
        if carry_structure(traced) != structure:
            raise TypeError(
                f"{loop}: the carry must have the same pytree structure in each step.\n"
                f"  It enters as {structure} and leaves as {carry_structure(traced)}."
            )
        results = traced.jaxpr.out_avals[: len(carry)]
        promoted = [
            _promoted(*each, is_strict) for each in zip(leaves, carry, results, strict=True)
        ]
        if all(new is old for new, old in zip(promoted, carry, strict=True)):
            break
        carry = promoted
    changes = [
        f"  carry{tree.leaf_paths(structure)[i]} enters as {x.aval.str_short()} and leaves as "
        f"{result.str_short()}.\n"
        for i, (x, result) in enumerate(zip(carry, results, strict=True))
        if not x.aval.matches(result) or (is_strict and not agree(x.aval, result))
    ]
    if changes:
        raise TypeError(
            f"{loop}: the carry input and carry output must have equal types.\n{''.join(changes)}"
            "  Convert it inside the body, or start with the type that the body returns."
        )
    return carry, traced


def _promoted(original: Any, x: Array, result: Any, is_strict: bool) -> Array:
    if x.weak_type and x.dtype != result.dtype:
        dtype, _ = promotion.join([(x.dtype, True), (result.dtype, result.weak_type)])
        if dtype != x.dtype:
            return ops.convert(original, dtype)
    if not result.is_annotated:
        return x
    is_free = x.aval.mesh.empty or not (is_strict or any(x.aval.spec_axes))
    if is_free and x.shape == result.shape and not x.aval.unreduced:
        marks = result.manual_axis_type.update(varying=x.aval.manual_axes)
        x = ops.cut_as(ops.conform_along_manual_axes(x, marks), result)
    return x if x.aval.unreduced else ops.vary(x, result.manual_axes)
