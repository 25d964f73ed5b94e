"""How shardings and manual axes pass from the types of operands to those of results.

A result varies along the manual axes that any operand varies along. It is cut along explicit axes
as the operands' axes are that it comes from. Lowering enforces whatever is chosen here, so a poor
choice costs communication, and never changes a value.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from jax._src.core.jaxpr import Jaxpr
from jax._src.core.primitive import Primitive
from jax._src.types import shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.meshes import AxisNames

Offer = tuple[int, AxisNames]
"""An axis of the result, and the mesh axes that an operand proposes to cut it along."""


def result_types(primitive: Primitive, types: Sequence[Any], params: dict[str, Any]) -> Any:
    """What `primitive.infer` gives, with annotations."""
    inferred = primitive.infer(*types, **params)
    for aval in types:
        if aval.is_annotated and not primitive.infers_annotations:
            results = _annotated(primitive, types, primitive.results(inferred), params)
            return results if primitive.multiple_results else results[0]
    return inferred


def _annotated(
    primitive: Primitive, types: Sequence[Any], results: Sequence[Any], params: dict[str, Any]
) -> list[Any]:
    if "branches" in params:
        outputs = zip(*(branch.out_avals for branch in params["branches"]), strict=True)
        return [
            _varying(x, [types[0], *others]) for x, others in zip(results, outputs, strict=True)
        ]
    if "cond_jaxpr" in params:
        return [_varying(x, params["cond_jaxpr"].out_avals) for x in results]
    if any(isinstance(param, Jaxpr) for param in params.values()) and not _combines(primitive):
        return list(results)
    arrays = [aval for aval in types if isinstance(aval, ArrayType)]
    rule = _RULES.get(primitive.name, _by_position)
    return [
        _varying(_cut(primitive, x, arrays, rule(x, *arrays, **params)), arrays)
        if isinstance(x, ArrayType)
        else x
        for x in results
    ]


def _combines(primitive: Primitive) -> bool:
    """Whether the jaxpr that it holds is only a function of scalars."""
    return primitive.name.startswith(("reduce", "scatter", "select_and"))


def _varying(result: ArrayType, sources: Sequence[ArrayType]) -> ArrayType:
    axes = result.manual_axes.union(*(source.manual_axes for source in sources))
    return result.annotated(result.explicit_sharding, axes)


def _cut(
    primitive: Primitive, result: ArrayType, operands: Sequence[ArrayType], offers: Iterable[Offer]
) -> ArrayType:
    """Takes, for each axis, the first offer that divides it and that reuses no mesh axis."""
    shardings = [x.explicit_sharding for x in operands if x.explicit_sharding]
    if not shardings:
        return result
    mesh = shardings[0].mesh
    for other in shardings:
        if other.mesh.shape_tuple != mesh.shape_tuple:
            raise ValueError(
                f"{primitive} got operands on different meshes, {mesh} and {other.mesh}. Move them "
                "to one mesh with jax.device_put."
            )
    cuts: list[AxisNames] = [()] * result.ndim
    for axis, names in offers:
        is_free = not cuts[axis] and not any(name in taken for taken in cuts for name in names)
        if names and is_free and result.shape[axis] % mesh.extent(names) == 0:
            cuts[axis] = names
    return result.update(sharding=shardings[0].with_cuts(cuts))


def _by_position(result: ArrayType, /, *operands: ArrayType, **_: Any) -> Iterable[Offer]:
    """Right for elementwise operations, and for all that keep their leading axes."""
    for x in operands:
        for axis, (extent, names) in enumerate(zip(result.shape, x.cuts, strict=False)):
            if x.ndim != result.ndim and x.shape[axis] != extent:
                break
            yield axis, names


def _reduction(result: ArrayType, x: ArrayType, /, *_: Any, **params: Any) -> Iterable[Offer]:
    return enumerate(shapes.without(x.cuts, params.get("axes", params.get("dimensions", ()))))


def _broadcast(result: ArrayType, x: ArrayType, /, **params: Any) -> Iterable[Offer]:
    return zip(params["broadcast_dimensions"], x.cuts, strict=True)


def _transpose(result: ArrayType, x: ArrayType, /, **params: Any) -> Iterable[Offer]:
    return enumerate(x.cuts[axis] for axis in params["permutation"])


def _reshape(result: ArrayType, x: ArrayType, /, **_: Any) -> Iterable[Offer]:
    """A cut stays with the axis that has as many elements before it.

    Merged axes keep the cuts of all, and a cut passes to the next axis once one is used up.
    """
    if x.explicit_sharding is None:
        return ()
    extent = x.explicit_sharding.mesh.extent
    starts = {math.prod(result.shape[:axis]): axis for axis in range(result.ndim)}
    cuts: list[AxisNames] = [()] * result.ndim
    target = None
    for axis, names in enumerate(x.cuts):
        target = starts.get(math.prod(x.shape[:axis]), target)
        for name in names:
            if target is None:
                break
            if cuts[target] and result.shape[target] == extent(cuts[target]):
                target = min(target + 1, result.ndim - 1)
            if result.shape[target] % extent((*cuts[target], name)) == 0:
                cuts[target] += (name,)
            else:
                target = None
        if not names:
            target = None
    return enumerate(cuts)


def _dot(result: ArrayType, x: ArrayType, y: ArrayType, /, **params: Any) -> Iterable[Offer]:
    (x_summed, y_summed), (x_batch, y_batch) = params["dimension_numbers"]
    x_free = shapes.without(x.cuts, (*x_summed, *x_batch))
    y_free = shapes.without(y.cuts, (*y_summed, *y_batch))
    yield from enumerate([*(x.cuts[axis] for axis in x_batch), *x_free, *y_free])
    yield from enumerate(y.cuts[axis] for axis in y_batch)


def _convolution(
    result: ArrayType, x: ArrayType, y: ArrayType, /, **params: Any
) -> Iterable[Offer]:
    x_axes, y_axes, axes = params["dimension_numbers"]
    return [(axes[0], x.cuts[x_axes[0]]), (axes[1], y.cuts[y_axes[0]])]


def _gather(
    result: ArrayType, x: ArrayType, indices: ArrayType, /, **params: Any
) -> Iterable[Offer]:
    numbers = params["dimension_numbers"]
    batch = shapes.other_axes(result.ndim, numbers.offset_dims)
    yield from zip(batch, indices.cuts, strict=False)
    for axis, index_axis in zip(
        numbers.operand_batching_dims, numbers.start_indices_batching_dims, strict=True
    ):
        yield batch[index_axis], x.cuts[axis]
    window = shapes.without(x.cuts, (*numbers.collapsed_slice_dims, *numbers.operand_batching_dims))
    yield from zip(numbers.offset_dims, window, strict=True)


def _update(result: ArrayType, x: ArrayType, /, *_: Any, **params: Any) -> Iterable[Offer]:
    return enumerate(x.cuts)


_REDUCTIONS = (
    "sum",
    "prod",
    "max",
    "min",
    "and",
    "or",
    "xor",
    "mean",
    "mean_square",
    "root_mean_square",
)
_SCATTERS = ("", "-add", "-sub", "-mul", "-min", "-max")
_RULES: dict[str, Callable[..., Iterable[Offer]]] = {
    **{f"reduce_{name}": _reduction for name in _REDUCTIONS},
    **dict.fromkeys(["reduce", "reduce_norm", "argmax", "argmin", "squeeze"], _reduction),
    **{f"scatter{name}": _update for name in _SCATTERS},
    "broadcast_in_dim": _broadcast,
    "conv_general_dilated": _convolution,
    "dot_general": _dot,
    "dynamic_update_slice": _update,
    "gather": _gather,
    "reshape": _reshape,
    "transpose": _transpose,
}
