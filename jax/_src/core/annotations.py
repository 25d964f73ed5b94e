"""How shardings and manual axes pass from the types of operands to those of results.

A result varies along the manual axes that any operand varies along. It is partitioned along
explicit axes as its primitive's `sharding_offers` propose. Lowering enforces whatever is chosen
here, so a poor choice costs communication, and never changes a value.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jax._src.core.jaxpr import Jaxpr
from jax._src.core.primitive import Offers, Primitive
from jax._src.types.array_type import ArrayType
from jax._src.types.meshes import AxisNames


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
    if any(isinstance(param, Jaxpr) for param in params.values()) and primitive.holds != "combiner":
        return list(results)
    arrays = [aval for aval in types if isinstance(aval, ArrayType)]
    rule = primitive.sharding_offers
    return [
        _varying(_partitioned(primitive, x, arrays, rule(x, *arrays, **params)), arrays)
        if isinstance(x, ArrayType)
        else x
        for x in results
    ]


def _varying(result: ArrayType, sources: Sequence[ArrayType]) -> ArrayType:
    axes = result.manual_axes.union(*(source.manual_axes for source in sources))
    return result.annotated(result.explicit_sharding, axes)


def _partitioned(
    primitive: Primitive, result: ArrayType, operands: Sequence[ArrayType], offers: Offers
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
    spec_axes: list[AxisNames] = [()] * result.ndim
    for axis, names in offers:
        is_free = not spec_axes[axis] and not any(
            name in taken for taken in spec_axes for name in names
        )
        if names and is_free and result.shape[axis] % mesh.extent(names) == 0:
            spec_axes[axis] = names
    return result.update(sharding=shardings[0].with_spec_axes(spec_axes))
