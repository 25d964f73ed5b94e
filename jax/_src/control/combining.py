"""Reductions, windows and scatters that combine elements with a user's function of scalars."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from jax._src import ops
from jax._src.control.while_loop import while_loop
from jax._src.core.evaluation import evaluate
from jax._src.core.functions import flatten_call, trace_function
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.primitive import Axis, Batched, Primitive, Rule, Site, Tangent, usual
from jax._src.core.staging import stage
from jax._src.core.values import Array, ArrayImpl, ArrayLike, as_array, typeof
from jax._src.graph.nodes import Node
from jax._src.ops import pooling, reduction
from jax._src.ops.families import check_axes
from jax._src.ops.reduction import Reduction
from jax._src.ops.sliding import as_sliding
from jax._src.pytrees import tree
from jax._src.transforms.batch import batch_call
from jax._src.transforms.jvp import jvp_call
from jax._src.transforms.lower import Lowering
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.shapes import Axes

_REDUCTIONS = {
    "add": reduction.reduce_sum_p,
    "mul": reduction.reduce_prod_p,
    "max": reduction.reduce_max_p,
    "min": reduction.reduce_min_p,
    "and": reduction.reduce_and_p,
    "or": reduction.reduce_or_p,
    "xor": reduction.reduce_xor_p,
}
_POOLINGS = {
    "add": pooling.reduce_window_sum_p,
    "max": pooling.reduce_window_max_p,
    "min": pooling.reduce_window_min_p,
}


def _on_scalars(purpose: str, function: Callable[..., Any], model: Any, arity: int) -> Jaxpr:
    """Traces a function of `arity` pytrees of scalars like `model`, which must return another."""
    leaves, call = flatten_call(function, [model] * arity)
    types = [x.aval.update((), weak_type=False) for x in leaves]
    traced = trace_function(purpose, function, call, types)
    wanted, results = types[: len(types) // arity], traced.closed.out_avals
    if traced.result_structure != tree.structure(model):
        raise ValueError(
            f"The function of {purpose} must return the structure {tree.structure(model)}, got "
            f"{traced.result_structure}."
        )
    if not all(map(ArrayType.matches, wanted, results)):
        raise TypeError(
            f"The function of {purpose} must return {', '.join(map(str, wanted))}, as it takes, "
            f"got {', '.join(map(str, results))}."
        )
    return traced.closed


def _elementwise(jaxpr: Jaxpr, *operands: Array) -> list[Array]:
    """Applies a jaxpr of scalars to arrays of one shape."""
    axis, flat = Axis(operands[0].size), [ops.reshape(x, [x.size]) for x in operands]
    results = batch_call(axis, lambda *xs: evaluate(jaxpr, xs), flat, [0] * len(flat))
    return [ops.reshape(ops.batched_at(x, 0, axis), operands[0].shape) for x in results]


def _sole_primitive(jaxpr: Jaxpr) -> Primitive | None:
    """The primitive that a jaxpr applies to its two inputs, if that is all it does."""
    if len(jaxpr.eqns) != 1 or len(jaxpr.invars) != 2:
        return None
    (eqn,) = jaxpr.eqns
    is_direct = set(eqn.invars) == set(jaxpr.invars) and list(eqn.outvars) == list(jaxpr.outvars)
    return eqn.primitive if is_direct else None


def _prepared(purpose: str, operands: Any, init_values: Any, computation: Any) -> tuple[Any, ...]:
    """The structure, the arrays, their initial values, and the traced computation."""
    leaves, structure = tree.flatten(operands)
    starts, start_structure = tree.flatten(init_values)
    if structure != start_structure or not leaves:
        raise ValueError(
            f"{purpose} needs operands and initial values of one structure, with at least one "
            f"array, got {structure} and {start_structure}."
        )
    arrays = list(map(as_array, leaves))
    starts = [
        ops.convert(y, x.dtype, typeof(y).weak_type) for x, y in zip(arrays, starts, strict=True)
    ]
    for x, start in zip(arrays, starts, strict=True):
        if start.shape:
            raise ValueError(f"{purpose} needs scalar initial values, got shape {start.shape}.")
        if x.shape != arrays[0].shape:
            raise ValueError(
                f"{purpose} needs arrays of one shape, got {arrays[0].shape}, {x.shape}."
            )
    return (
        structure,
        arrays,
        starts,
        _on_scalars(purpose, computation, structure.unflatten(starts), 2),
    )


def reduce(
    operands: Any,
    init_values: Any,
    computation: Callable[[Any, Any], Any],
    dimensions: Sequence[int],
    out_sharding: Any = None,
) -> Any:
    """Combines the elements along `dimensions`, in any grouping, with a function of scalars.

    `computation` must be associative, with `init_values` as its identity. With a pytree of arrays
    of one shape as `operands`, it takes two such pytrees of scalars and returns one.

    >>> jax.lax.reduce(jnp.array([12, 18, 8]), 0, lambda a, b: a | b, [0])
    Array(30, dtype=int32)
    """
    structure, arrays, starts, jaxpr = _prepared("reduce", operands, init_values, computation)
    results = _reduce(arrays, starts, jaxpr, tuple(sorted(shapes.integers(dimensions))))
    return structure.unflatten([ops.placed(x, out_sharding) for x in results])


def _reduce(arrays: list[Array], starts: list[Array], jaxpr: Jaxpr, axes: Axes) -> list[Array]:
    primitive = _sole_primitive(jaxpr)
    if primitive is not None and primitive.name in _REDUCTIONS:
        result = _REDUCTIONS[primitive.name].apply(arrays[0], axes)
        return [_started(primitive, result, starts[0])]
    if jaxpr.consts or jaxpr.effects:
        check_axes(reduce_p, axes, arrays[0].ndim, ValueError)
        return reduce_p.expand(*arrays, *starts, jaxpr=jaxpr, dimensions=axes)
    return reduce_p.bind(*arrays, *starts, jaxpr=jaxpr, dimensions=axes)


def reduce_window(
    operand: Any,
    init_value: Any,
    computation: Callable[[Any, Any], Any],
    window_dimensions: Sequence[int],
    window_strides: Sequence[int] | None = None,
    padding: str | Sequence[Sequence[int]] = "VALID",
    base_dilation: Sequence[int] | None = None,
    window_dilation: Sequence[int] | None = None,
) -> Any:
    """Combines the elements in each position of a sliding window, as pooling does.

    Args:
      operand: an array, or a pytree of arrays of one shape.
      init_value: the identity of `computation`, which also fills the padding.
      computation: an associative function of two scalars, such as `jax.lax.max` or `jax.lax.add`.
      window_dimensions: the window's length along every axis. It is 1 for an axis that is not
        pooled.
      window_strides: the step between windows along every axis, by default 1.
      padding: "VALID", "SAME", "SAME_LOWER", or a pair `(before, after)` for each axis.
      base_dilation: the spacing to which the operand's elements are spread first.
      window_dilation: the spacing of the elements that a window takes.

    Returns:
      An array with an element for each position of the window, or a pytree of them.

    Examples:
      >>> x = jnp.array([1, 5, 2, 3])
      >>> jax.lax.reduce_window(x, 0, jax.lax.max, (2,), (2,))  # Max pooling.
      Array([5, 3], dtype=int32)
      >>> jax.lax.reduce_window(x, 0, jax.lax.add, (2,))  # A moving sum.
      Array([6, 7, 5], dtype=int32)
    """
    name = "reduce_window"
    structure, arrays, starts, jaxpr = _prepared(name, operand, init_value, computation)
    steps = window_strides, padding, base_dilation, window_dilation
    sliding = as_sliding(name, arrays[0].shape, window_dimensions, *steps)
    if any(extent < 1 for extent in sliding.window_dimensions):
        raise TypeError(f"{name} needs positive window_dimensions, got {window_dimensions}.")
    primitive = _sole_primitive(jaxpr)
    if primitive is not None and primitive.name in _POOLINGS:
        result = _POOLINGS[primitive.name].bind(arrays[0], **sliding._asdict())
        return structure.unflatten([_started(primitive, result, starts[0])])
    patches = list(map(sliding.patches, arrays, starts))
    return structure.unflatten(_reduce(patches, starts, jaxpr, (0,)))


def _started(primitive: Primitive, result: Array, start: Array) -> Array:
    """Takes an initial value into a result, unless it is known to be the identity."""
    identity = _REDUCTIONS[primitive.name].identity
    if isinstance(start, ArrayImpl) and start.item() == identity(start.dtype):
        return result
    return primitive.bind(start, result)


class Reduce(Primitive):
    """The operands are the arrays, and then their initial values."""

    hints = usual(computation=None)
    holds = "combiner"
    sharding_offers = Reduction.sharding_offers

    multiple_results = True

    def all_params(self, types: Sequence[Any], params: dict[str, Any]) -> dict[str, Any]:
        def computation(left: Any, right: Any) -> Any:
            leaves, structure = tree.flatten(left)
            return structure.unflatten(evaluate(params["jaxpr"], leaves + tree.leaves(right)))

        return params | {"computation": computation}

    def infer(self, *types: ArrayType, jaxpr: Jaxpr, dimensions: Axes) -> list[ArrayType]:
        check_axes(self, dimensions, types[0].ndim, ValueError)
        return [
            x.update(shapes.without(x.shape, dimensions), weak_type=x.weak_type and y.weak_type)
            for x, y in zip(*_halves(types), strict=True)
        ]

    def expand(self, *operands: Array, jaxpr: Jaxpr, dimensions: Axes) -> list[Array]:
        """Combines neighbours, so that the arrays halve in each step."""
        arrays, starts = _halves(operands)
        shape = arrays[0].shape
        kept, length = shapes.without(shape, dimensions), math.prod(shapes.take(shape, dimensions))
        order = dimensions + shapes.other_axes(len(shape), dimensions)
        rows = [ops.reshape(x, (length, *kept), order) for x in arrays]
        while length > 1:
            paired = length - length % 2
            sides = [ops.slice_in_dim(x, first, paired, 2) for first in (0, 1) for x in rows]
            combined = _elementwise(jaxpr, *sides)
            if paired < length:
                rests = [ops.slice_in_dim(x, paired, length) for x in rows]
                combined = [ops.concatenate(pair, 0) for pair in zip(combined, rests, strict=True)]
            rows, length = combined, length - paired // 2
        results = [ops.broadcast_to(x, kept) for x in starts]
        if length:
            results = _elementwise(jaxpr, *results, *[ops.reshape(x, kept) for x in rows])
        types = self.infer(*[x.aval for x in operands], jaxpr=jaxpr, dimensions=dimensions)
        return [ops.convert(x, t.dtype, t.weak_type) for x, t in zip(results, types, strict=True)]

    def decomposition(self, site: Site, *types: ArrayType, **params: Any) -> Rule | None:
        """The region of a reduction holds only simple arithmetic."""
        is_simple = all(
            eqn.primitive.pointwise and eqn.primitive.lower for eqn in params["jaxpr"].eqns
        )
        return None if is_simple and params["dimensions"] else self.expand

    def jvp(self, primals: Sequence[Array], tangents: Sequence[Tangent], /, **params: Any) -> Any:
        return jvp_call(functools.partial(self.expand, **params), primals, tangents)

    def batch(self, axis: Axis, *operands: Batched, jaxpr: Jaxpr, dimensions: Axes) -> Any:
        arrays, starts = _halves(operands)
        if any(start.dim is not None for start in starts):
            expand = functools.partial(self.expand, jaxpr=jaxpr, dimensions=dimensions)
            return batch_call(axis, expand, *zip(*operands, strict=True))
        values = [ops.batched_at(x, 0, axis) for x in arrays] + [x.value for x in starts]
        results = self.bind(*values, jaxpr=jaxpr, dimensions=tuple(i + 1 for i in dimensions))
        return [Batched(result, 0) for result in results]

    def lower(
        self, out: Lowering, result: Any, *operands: Node, jaxpr: Jaxpr, dimensions: Axes
    ) -> Any:
        regions = [out.region(jaxpr.in_avals, lambda *scalars: out.walk(jaxpr, scalars))]
        if any(node.regions for node in regions[0].nodes):  # A special function's series.
            expand = functools.partial(self.expand, jaxpr=jaxpr, dimensions=dimensions)
            return out.walk(stage(expand, [x.type for x in operands]), operands)
        return out.multi_op(
            "reduce",
            *operands,
            types=result,
            regions=regions,
            dimensions=dimensions,
            is_ordered=True,
        )


def _halves(items: Sequence[Any]) -> tuple[Sequence[Any], Sequence[Any]]:
    return items[: len(items) // 2], items[len(items) // 2 :]


reduce_p = Reduce("reduce")


def scatter_apply(
    operand: ArrayLike,
    scatter_indices: ArrayLike,
    func: Callable[[Array], Array],
    dimension_numbers: ops.ScatterDimensionNumbers,
    *,
    update_shape: Sequence[int] = (),
    indices_are_sorted: bool = False,
    unique_indices: bool = False,
    mode: str | ops.GatherScatterMode | None = None,
    out_sharding: Any = None,
) -> Array:
    """Applies a function of a scalar to windows of `operand`, once for each window that has it.

    The arguments are those of `scatter`, whose updates would have the shape `update_shape`. It can
    be differentiated in reverse mode only with `unique_indices`, or outside `jit`.
    """
    x = as_array(operand)
    jaxpr = _on_scalars("scatter_apply", func, x, 1)
    counts = ops.scatter_add(
        ops.full(x.shape, 0, dtypes.int32),
        scatter_indices,
        ops.full(update_shape, 1, dtypes.int32),
        dimension_numbers,
        mode=mode,
    )

    def step(state: tuple[Array, Array]) -> tuple[Array, Array]:
        values, left = state
        is_due = ops.gt(left, ops.constant(left, 0))
        # Elements that are not due may lie where the function has no derivative.
        (new,) = _elementwise(jaxpr, ops.select(is_due, values, ops.stop_gradient(values)))
        return ops.select(is_due, new, values), ops.sub(left, ops.constant(left, 1))

    def unfinished(state: tuple[Array, Array]) -> Array:
        return ops.reduce_or(ops.gt(state[1], ops.constant(counts, 0)), range(x.ndim))

    state = ops.convert(x, x.dtype), counts
    if unique_indices:
        state = step(state)
    elif isinstance(counts, ArrayImpl):
        while unfinished(state):
            state = step(state)
    else:
        state = while_loop(unfinished, step, state)
    return ops.placed(state[0], out_sharding)
