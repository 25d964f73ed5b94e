"""The loop behind `chunk_size`, which maps a function over a few examples at a time."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from jax._src import ops
from jax._src.api import arguments
from jax._src.api.checkpoint import checkpoint
from jax._src.base import masks
from jax._src.control.scan import scan
from jax._src.core import refs
from jax._src.core.effects import IOEffect, WriteEffect
from jax._src.core.evaluation import evaluate
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.primitive import Axis, Batched
from jax._src.core.staging import StagingTrace
from jax._src.core.trace import Tracer, current_trace, using
from jax._src.core.values import Array
from jax._src.ops.alignment import laid_out
from jax._src.pytrees import tree
from jax._src.transforms.batch import BatchTrace, batch_jaxpr
from jax._src.types.dimensions import is_known_below


def check_chunk_size(function: str, chunk_size: Any) -> None:
    if chunk_size is None:
        return
    if isinstance(chunk_size, bool | Tracer) or not hasattr(chunk_size, "__index__"):
        raise TypeError(f"{function} needs a static integer for chunk_size, got {chunk_size!r}.")
    if chunk_size < 1:
        raise ValueError(f"{function} needs a chunk_size of at least 1, got {chunk_size}.")


def in_chunks(
    fun: Callable[..., Any], chunk_size: int, out_axes: Any, axis_name: Any
) -> Callable[..., Any]:
    """What `vmap` calls in place of `fun`. It traces one example, and runs the loop itself."""
    check_chunk_size("vmap", chunk_size)
    if axis_name is not None:
        raise ValueError(
            "vmap cannot take both chunk_size and axis_name, since a collective would see only one "
            "chunk. Reduce the stacked results instead."
        )

    def chunked(*args: Any, **kwargs: Any) -> Any:
        trace = current_trace()
        assert isinstance(trace, BatchTrace)
        if is_known_below(trace.axis.size, chunk_size + 1):
            return fun(*args, **kwargs)
        leaves, structure = tree.flatten((args, kwargs))
        is_mapped = [isinstance(x, Tracer | refs.Ref) and trace.made(x) for x in leaves]
        mapped = masks.where(is_mapped, leaves)
        is_ref = [isinstance(x, refs.Ref) for x in mapped]
        values = [ops.read_ref(x) if isinstance(x, refs.Ref) else x for x in mapped]
        with StagingTrace() as staging:
            inputs = [staging.new_input(x.aval) for x in values]
            given = [
                refs.new_cell(x) if flag else x for x, flag in zip(inputs, is_ref, strict=True)
            ]
            args, kwargs = structure.unflatten(_replaced(leaves, is_mapped, given))
            results, result_structure = tree.flatten(fun(*args, **kwargs))
            outputs = results + [refs.load(cell) for cell in masks.where(is_ref, given)]
            is_traced = [isinstance(x, Tracer) for x in outputs]
            jaxpr = staging.finish(masks.where(is_traced, outputs))
        _refuse_repeated_effects(jaxpr)
        # A result that is built with its mapped axis in place is never copied.
        targets = arguments.per_leaf("vmap out_axes", out_axes, result_structure, by_position=True)
        places = [x or 0 for x in masks.where(is_traced, [*targets, *[0] * sum(is_ref)])]
        with using(trace.parent):
            operands = [ops.batched_at(trace.unwrap(x), 0, trace.axis) for x in values]
            stacked = _loop(jaxpr, operands, places, trace.axis, operator.index(chunk_size))
        outputs = _replaced(outputs, is_traced, [trace.wrap(*x) for x in stacked])
        for ref, value in zip(masks.where(is_ref, mapped), outputs[len(results) :], strict=True):
            ops.write_ref(ref, value)
        return result_structure.unflatten(outputs[: len(results)])

    return chunked


def _replaced(items: Sequence[Any], mask: Sequence[bool], others: Sequence[Any]) -> list[Any]:
    remaining = iter(others)
    return [next(remaining) if flag else x for x, flag in zip(items, mask, strict=True)]


def _refuse_repeated_effects(jaxpr: Jaxpr) -> None:
    if any(isinstance(effect, WriteEffect | IOEffect) for effect in jaxpr.effects):
        raise ValueError(
            "With chunk_size, a function cannot call io_callback or write to a ref that is not "
            "mapped, since that would be repeated for each chunk. Return the value instead."
        )


def _loop(
    example: Jaxpr, operands: list[Array], places: list[int], axis: Axis, chunk_size: int
) -> list[Batched]:
    """Writes each chunk's results into their place. What is left over is one smaller chunk."""
    # A chunk need not divide among devices, so only whole results are cut along the mapped axis.
    whole_axis, manual = axis, [name for name in axis.mesh_axes if name in axis.mesh.manual_axes]
    axis = axis._replace(mesh_axes=tuple(manual))
    jaxpr, captured = example.open()
    dims = (None,) * len(captured) + (0,) * len(operands)
    is_batched = batch_jaxpr(jaxpr, axis._replace(size=chunk_size), dims).batched
    result_dims = [
        place % (aval.ndim + 1) if flag else None
        for place, aval, flag in zip(places, jaxpr.out_avals, is_batched, strict=True)
    ]

    def run(size: int, chunk: list[Array]) -> list[Batched]:
        batched = batch_jaxpr(jaxpr, axis._replace(size=size), dims)

        def call(*xs: Array) -> list[Array]:
            return evaluate(batched.jaxpr, [*captured, *xs])

        # Reverse mode would otherwise keep the intermediates of all chunks.
        results = (call if jaxpr.effects else checkpoint(call, prevent_cse=False))(*chunk)
        return list(map(Batched, results, batched.dims))

    def written(wholes: list[Array], parts: list[Batched], start: Any) -> list[Array]:
        return [
            part.value
            if dim is None
            else ops.dynamic_update_slice_in_dim(whole, ops.batched_at(part, dim, axis), start, dim)
            for whole, part, dim in zip(wholes, parts, result_dims, strict=True)
        ]

    def step(wholes: list[Array], item: tuple[Array, list[Array]]) -> tuple[list[Array], None]:
        start, chunk = item
        return written(wholes, run(chunk_size, chunk), start), None

    types = [
        aval if dim is None else axis.stacked_type(aval, dim)
        for aval, dim in zip(jaxpr.out_avals, result_dims, strict=True)
    ]
    results = [ops.conform(ops.filled(aval, 0), aval) for aval in types]
    steps, rest = axis.size // chunk_size, axis.size % chunk_size
    end = steps * chunk_size
    chunks = [
        ops.reshape(ops.slice_in_dim(x, 0, end), (steps, chunk_size, *x.shape[1:]))
        for x in operands
    ]
    results, _ = scan(step, results, (ops.iota(int, steps) * chunk_size, chunks))
    if rest != 0:
        last = [ops.slice_in_dim(x, end, axis.size) for x in operands]
        results = written(results, run(rest, last), end)
    return [
        Batched(x if dim is None or axis == whole_axis else laid_out(x, dim, whole_axis), dim)
        for x, dim in zip(results, result_dims, strict=True)
    ]
