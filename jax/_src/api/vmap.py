"""`jax.vmap`."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any, ParamSpec, TypeVar

from jax._src import ops
from jax._src.api import arguments, shaped_nodes, vmappables
from jax._src.api.chunking import in_chunks
from jax._src.api.vmappables import Whole
from jax._src.base import source
from jax._src.core import refs
from jax._src.core.annotations import is_users
from jax._src.core.functions import CallShape
from jax._src.core.leaks import reports_leaks
from jax._src.core.primitive import Axis, Batched
from jax._src.core.values import Array, as_array, as_operand, typeof
from jax._src.pytrees import tree
from jax._src.transforms.batch import BatchTrace
from jax._src.types.dimensions import as_dim
from jax._src.types.meshes import as_names

P = ParamSpec("P")
R = TypeVar("R")


def vmap(
    fun: Callable[P, R],
    in_axes: Any = 0,
    out_axes: Any = 0,
    axis_name: Hashable | None = None,
    axis_size: int | None = None,
    spmd_axis_name: Any = None,
    sum_match: bool = False,
    *,
    chunk_size: int | None = None,
) -> Callable[P, R]:
    """Turns a function of one example into a function of a whole batch.

    The result is what a Python loop over an axis and `jnp.stack` would give. But there is no loop:
    `fun` runs once, sees the shapes of one example, and each operation in it acts on all examples
    together. So Python's `if` cannot test a mapped value. Nest `vmap` to map over several axes.

    Args:
      fun: the function of one example.
      in_axes: the axis to map over, as one integer for all positional arguments or a tuple with an
        entry for each. None marks an argument that all examples share. A pytree prefix gives an
        axis for each part of an argument, and may have a tuple in place of any node. Keyword
        arguments are mapped over their first axis. All mapped axes must have the same size.
      out_axes: where the mapped axis goes in the results, in the same forms.
      axis_name: a name for the mapped axis, by which collectives such as `lax.psum` refer to it.
      axis_size: the size of the mapped axis. It is needed only if no argument is mapped.
      spmd_axis_name: the automatic mesh axes along which sharding constraints and `shard_map`s
        inside `fun` shard the mapped axis. Along explicit mesh axes, it stays sharded as the
        arguments are.
      sum_match: whether a mapped result whose `out_axes` is None is summed. Else it is an error.
      chunk_size: how many examples to take at once, in a loop, which bounds memory. It need not
        divide their number. `fun` is then traced, as under `jit`.

    Returns:
      A function whose mapped arguments and results have one more axis than those of `fun`.

    Examples:
      The product of each row of a matrix with one shared vector:

      >>> rows, weights = jnp.array([[1, 2], [3, 4], [5, 6]]), jnp.array([10, 1])
      >>> jax.vmap(jnp.dot, in_axes=(0, None))(rows, weights)
      Array([12, 34, 56], dtype=int32)

      The slope of a scalar function at many points:

      >>> jax.vmap(jax.grad(lambda x: x**2))(jnp.array([1.0, 2.0, 3.0]))
      Array([2., 4., 6.], dtype=float32)
    """
    arguments.check_callable(fun, "vmap")
    for name, axes in [("in_axes", in_axes), ("out_axes", out_axes)]:
        if not all(_is_axis(x) or vmappables.is_spec(x) for x in tree.leaves(axes)):
            raise TypeError(
                f"vmap {name} must be an int, None, or containers of those, got {axes!r}."
            )
    if isinstance(in_axes, dict):
        raise TypeError(f"vmap in_axes needs an entry for each argument in a tuple, got {in_axes}.")
    body = fun if chunk_size is None else in_chunks(fun, chunk_size, out_axes, axis_name)

    @arguments.wraps(fun)
    @source.api_boundary
    @reports_leaks
    def mapped(*args: Any, **kwargs: Any) -> Any:
        is_whole = vmappables.is_whole if vmappables.REGISTERED else None
        leaves, structure = tree.flatten((args, kwargs), is_whole)
        if has_refs := refs.Ref in map(type, leaves):
            leaves, structure = tree.flatten(
                (args, kwargs), lambda x: _is_view(x) or bool(is_whole and is_whole(x))
            )
        positional, keywords = structure.children()
        dims = arguments.per_leaf("vmap in_axes", in_axes, positional, by_position=True)
        dims += [0] * keywords.num_leaves
        if is_whole:
            vmappables.set_aside(leaves, dims)
        copies = _copy_views(leaves, dims) if has_refs else ()
        leaves, structure = shaped_nodes.entering(leaves, structure, dims)
        for i, dim in enumerate(dims):
            if dim is not None:
                leaves[i] = as_operand(leaves[i], "A mapped argument of vmap")
        axis = Axis(
            mapped_size("vmap", fun, CallShape(structure), leaves, dims, axis_size),
            axis_name,
            spmd_axis_name,
        )
        if any(x.aval.is_annotated for x, dim in zip(leaves, dims, strict=True) if dim is not None):
            axis = _on_mesh(axis, fun, CallShape(structure), leaves, dims)
        with BatchTrace(axis) as trace:
            inputs = list(map(trace.wrap, leaves, dims))
            if is_whole:
                inputs = [x.entering(trace) if type(x) is Whole else x for x in inputs]
            args, kwargs = structure.unflatten(inputs)
            results, result_structure = tree.flatten(body(*args, **kwargs), is_whole)
        for view, cell, value in copies:
            if refs.load(cell) is not value:
                view[...] = refs.load(cell)
        targets = arguments.per_leaf("vmap out_axes", out_axes, result_structure, by_position=True)
        if is_whole:
            vmappables.set_aside(results, targets)
        for i, (result, target) in enumerate(zip(results, targets, strict=True)):
            if target is None and not sum_match and trace.unwrap(result).dim is not None:
                raise ValueError(
                    f"at vmap out_axes{tree.leaf_paths(result_structure)[i]}, got axis spec None "
                    f"but output was batched on axis {trace.unwrap(result).dim}. A result that "
                    "differs along the mapped axis needs a place for that axis."
                )
        result_structure = shaped_nodes.leaving(results, result_structure, targets, axis.size)
        return result_structure.unflatten(
            result.leaving(trace, _stacked)
            if type(result) is Whole
            else _stacked(trace.unwrap(result), target, axis)
            for result, target in zip(results, targets, strict=True)
        )

    return mapped


def _is_axis(value: Any) -> bool:
    return hasattr(value, "__index__") and not getattr(value, "ndim", 0)


def mapped_size(
    name: str,
    function: Callable[..., Any],
    call: CallShape,
    leaves: list[Any],
    dims: list[Any],
    axis_size: int | None,
) -> int:
    """The extent of the mapped axis. Makes the `dims` nonnegative."""
    sizes: dict[int, int] = {}
    for i, dim in enumerate(dims):
        if dim is None:
            continue
        x = leaves[i]
        if not -x.ndim <= dim < x.ndim:
            raise ValueError(
                f"{name} was requested to map {call.leaf_name(function, i)} along axis {dim}, but "
                f"its shape is {x.shape}. Give None in in_axes for an argument that is shared."
            )
        dims[i] = operator.index(dim) % x.ndim
        sizes.setdefault(x.shape[dim], i)
    found = {*sizes, *([] if axis_size is None else [as_dim(axis_size)])}
    if not found:
        raise ValueError(
            f"{name} must have at least one non-None value in in_axes, or an axis_size."
        )
    if len(found) > 1:
        lines = [
            f"\n  {call.leaf_name(function, i)} is {typeof(leaves[i]).str_short()}, and axis "
            f"{dims[i]} has size {size}."
            for size, i in sizes.items()
        ]
        lines += [f"\n  axis_size is {axis_size}."] * (axis_size is not None)
        raise ValueError(
            f"{name} got inconsistent sizes for array axes to be mapped:" + "".join(lines)
        )
    return found.pop()


def _is_view(x: Any) -> bool:
    return isinstance(x, refs.ViewBase)


def _copy_views(leaves: list[Any], dims: Sequence[Any]) -> list[tuple[Any, refs.Ref, Any]]:
    """Puts a new ref in the place of each mapped view. Gives each with its ref and value."""
    mapped = [i for i, dim in enumerate(dims) if dim is not None]
    refs.require_distinct(leaves[i] for i in mapped)
    copies = []
    for i in mapped:
        if _is_view(view := leaves[i]):
            leaves[i] = refs.new_cell(value := view[...], view.aval.kind)
            copies.append((view, leaves[i], value))
    return copies


def _on_mesh(
    axis: Axis, function: Callable[..., Any], call: CallShape, leaves: list[Any], dims: list[Any]
) -> Axis:
    """`axis`, with the explicit mesh axes that cut it. All mapped `leaves` are then cut so."""
    mapped = [i for i, x in enumerate(leaves) if dims[i] is not None and isinstance(x, Array)]
    cuts = {i: leaves[i].aval.spec_axes[dims[i]] for i in mapped if not leaves[i].aval.mesh.empty}
    first = next((i for i, names in cuts.items() if names), None)
    if first is None:
        return axis
    for i, names in cuts.items():
        if names != cuts[first] and is_users(function):
            one, other = (f"{call.leaf_name(function, k)} is {leaves[k].aval}" for k in (first, i))
            raise ValueError(
                f"The mapped axes of vmap's arguments must be sharded the same, but {one} and "
                f"{other}. Use jax.reshard on one."
            )
    if axis.spmd_name is not None and as_names(axis.spmd_name) != cuts[first]:
        raise ValueError(
            f"vmap got spmd_axis_name={axis.spmd_name!r}, but the type of "
            f"{call.leaf_name(function, first)} says that {cuts[first]} cuts the mapped axis."
        )
    axis = axis._replace(mesh=leaves[first].aval.mesh, mesh_axes=cuts[first])
    for i in mapped:
        leaves[i] = ops.laid_out(leaves[i], dims[i], axis)
    return axis


def _stacked(result: Batched, target: int | None, axis: Axis) -> Any:
    if target is None:
        return result.value if result.dim is None else ops.reduce_sum(result.value, (result.dim,))
    result = Batched(as_array(result.value, "A result of a function under vmap"), result.dim)
    rank = len(result.shape) + 1
    if not -rank <= target < rank:
        raise ValueError(f"vmap cannot put the mapped axis at {target} in a result of rank {rank}.")
    return ops.batched_at(result, target % rank, axis)
