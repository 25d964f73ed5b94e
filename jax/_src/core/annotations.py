"""How shardings and manual axes pass from the types of operands to those of results.

A result is on the mesh and in the memory of its operands, and varies along the manual axes that any
of them varies along. It is partitioned along explicit axes as its primitive's `sharding_offers`
propose. Lowering enforces whatever is chosen here, so a poor choice costs communication, and never
changes a value.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jax._src.base.errors import ShardingTypeError
from jax._src.core import forbidden_collectives
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.primitive import Offers, Primitive
from jax._src.options import config
from jax._src.types import dtypes, memory
from jax._src.types.array_type import ArrayType
from jax._src.types.meshes import NO_MESH, AbstractMesh, AxisName, AxisNames, current_scope
from jax._src.types.partition_spec import PartitionSpec, UnreducedKind
from jax._src.types.shardings import NamedSharding


def result_types(primitive: Primitive, types: Sequence[Any], params: dict[str, Any]) -> Any:
    """What `primitive.infer` gives, with annotations."""
    inferred = primitive.infer(*types, **params)
    for aval in types:
        if aval.is_annotated:
            results = primitive.results(inferred)
            if not primitive.infers_annotations:
                results = _annotated(primitive, types, results, params)
            if config.current().no_collectives:
                forbidden_collectives.check_shardings(primitive, types, results)
            return results if primitive.multiple_results else results[0]
    return inferred


def _annotated(
    primitive: Primitive, types: Sequence[Any], results: Sequence[Any], params: dict[str, Any]
) -> list[Any]:
    if "branches" in params:
        outputs = zip(*(branch.out_avals for branch in params["branches"]), strict=True)
        return [
            _varying(
                max(others, key=lambda x: x.is_annotated and any(x.spec_axes)),
                x,
                [types[0], *others],
            )
            for x, others in zip(results, outputs, strict=True)
        ]
    if "cond_jaxpr" in params:
        return [_varying(x, x, params["cond_jaxpr"].out_avals) for x in results]
    if any(isinstance(param, Jaxpr) for param in params.values()) and primitive.holds != "combiner":
        return list(results)
    arrays = [aval for aval in types if isinstance(aval, ArrayType)]
    mesh, kind = _common_mesh(primitive, arrays), _common_memory(primitive, arrays)
    varying = frozenset().union(*(x.manual_axes for x in arrays))

    def annotated(result: ArrayType) -> ArrayType:
        offers = primitive.sharding_offers(result, *arrays, **params) if mesh.explicit_axes else ()
        spec = PartitionSpec(*accepted(result, mesh, offers, _refusal(primitive, arrays)))
        if any(x.explicit_sharding and (x.unreduced or x.spec.reduced) for x in arrays):
            spec = _with_marks(primitive, arrays, result, spec, varying)
        if mesh.empty and result.explicit_sharding and kind == memory.DEVICE:
            return result.annotated(result.explicit_sharding, result.manual_axes | varying)
        sharding = NamedSharding(mesh, spec, memory_kind=kind)
        return result.annotated(sharding, result.manual_axes | varying)

    return [annotated(x) if isinstance(x, ArrayType) else x for x in results]


def _varying(model: ArrayType, result: ArrayType, sources: Sequence[ArrayType]) -> ArrayType:
    axes = result.manual_axes.union(*(source.manual_axes for source in sources))
    return result.annotated(model.explicit_sharding, axes)


def _listed(operands: Sequence[ArrayType]) -> str:
    return ", ".join(x.str_short() for x in operands)


def _common_mesh(primitive: Primitive, operands: Sequence[ArrayType]) -> AbstractMesh:
    """Axes have the types that they have here, which `shard_map` and its kin change."""
    meshes = list(dict.fromkeys(x.mesh for x in operands if not x.mesh.empty))
    if not meshes:
        return NO_MESH
    current = current_scope().abstract
    if all(mesh.shape_tuple == current.shape_tuple for mesh in meshes):
        return meshes[0] if len(meshes) == 1 and current.are_all_axes_explicit else current
    if len(meshes) > 1 and any(mesh.explicit_axes for mesh in meshes):
        raise ValueError(
            f"{primitive} got operands on different meshes, {meshes[0]} and {meshes[1]}. Move them "
            "to one mesh with jax.device_put."
        )
    return meshes[0]


def _common_memory(primitive: Primitive, operands: Sequence[ArrayType]) -> str:
    """Scalars and indices may lie anywhere, and elements may be moved from anywhere."""
    if all(x.memory_kind == memory.DEVICE for x in operands):
        return memory.DEVICE
    arrays = [x for x in operands if x.ndim] or [x for x in operands if x.explicit_sharding]
    if not primitive.structural and len({x.memory_kind for x in arrays if x.ndim}) > 1:
        raise ValueError(
            f"The memory_space of all operands of {primitive} must be the same, got "
            f"{_listed(operands)}. Move them with `jax.device_put(x, jax.memory.Space.Device)`."
        )
    return arrays[0].memory_kind


def _refusal(primitive: Primitive, operands: Sequence[ArrayType]) -> Callable[[], None] | None:
    """Where elements meet one to one, operands must agree. Elsewhere the first has its way."""

    def refuse() -> None:
        raise ShardingTypeError(
            f"{primitive} got incompatible shardings: {_listed(operands)}. An axis can be cut in "
            "only one way, and a mesh axis can cut only one. Use jax.reshard on an operand."
        )

    return refuse if primitive.pointwise or primitive.needs_equal_shardings else None


def accepted(
    result: ArrayType, mesh: AbstractMesh, offers: Offers, refuse: Callable[[], None] | None = None
) -> list[AxisNames]:
    """Takes, for each axis, the first offer that divides it and that reuses no mesh axis."""
    spec_axes: list[AxisNames] = [()] * result.ndim
    for axis, names in offers:
        if not names or names == spec_axes[axis] or result.shape[axis] % mesh.extent(names) != 0:
            continue
        if not spec_axes[axis] and all(set(names).isdisjoint(taken) for taken in spec_axes):
            spec_axes[axis] = names
        elif refuse:
            refuse()
    return spec_axes


def linear_operands(primitive: Primitive, operands: Sequence[ArrayType]) -> list[bool]:
    """For a primitive that is linear in several operands jointly, which those are."""
    is_arithmetic = len(operands) == 1 or (primitive.pointwise and not primitive.structural)
    return [is_arithmetic or dtypes.is_inexact(x.dtype) for x in operands]


def _with_marks(
    primitive: Primitive,
    operands: Sequence[ArrayType],
    result: ArrayType,
    spec: PartitionSpec,
    varying: frozenset[AxisName],
) -> PartitionSpec:
    """Adds the axes along which the result is unreduced or reduced."""
    taken = varying.union(*(x.spec.cutting for x in operands))
    terms = next((x for x in operands if x.unreduced), None)
    if terms and (reason := _why_not_unreduced(primitive, operands, terms, result, taken)):
        raise ShardingTypeError(
            f"{primitive} cannot take the unreduced operand among {_listed(operands)}, since "
            f"{reason}. Reduce it first, with jax.reshard, or inside shard_map with lax.psum."
        )
    unreduced = terms.unreduced if terms else frozenset()
    keeps_reduced = primitive.pointwise or primitive.linear == "jointly"
    reduced = frozenset().union(*(x.spec.reduced for x in operands if keeps_reduced))
    return spec.update(
        unreduced=unreduced,
        reduced=reduced - unreduced - taken,
        unreduced_kind=terms and terms.spec.unreduced_kind,
    )


def _why_not_unreduced(
    primitive: Primitive,
    operands: Sequence[ArrayType],
    terms: ArrayType,
    result: ArrayType,
    taken: frozenset[AxisName],
) -> str | None:
    """An operation can work on each term by itself only if it is linear."""
    flags = [bool(x.unreduced) for x in operands]
    if terms.spec.unreduced_kind is not UnreducedKind.sum:
        is_moved = primitive.structural and primitive.linear and len(operands) == 1
        return None if is_moved else "only a sum passes through arithmetic"
    is_rounded = dtypes.is_inexact(terms.dtype) != dtypes.is_inexact(result.dtype)
    if primitive.linear is None or is_rounded or result.dtype == dtypes.bool_:
        return "it is not linear"
    if not taken.isdisjoint(terms.unreduced):
        return "another operand differs along the unreduced axes"
    if primitive.linear != "jointly":
        is_linear = sum(flags) == 1 and (primitive.linear == "in_each" or flags[0])
        is_floored = primitive.linear == "in_first" and not dtypes.is_inexact(result.dtype)
        return None if is_linear and not is_floored else "it is not linear in that"
    # Where elements are only moved, an ordinary array may be among them, such as a filler.
    takes_others = not primitive.pointwise or primitive.structural
    if any(name in terms.mesh.manual_axes for name in terms.unreduced):
        takes_others = False
    for x, is_linear in zip(operands, linear_operands(primitive, operands), strict=True):
        if x.unreduced and not is_linear:
            return "it is not linear in that"
        if is_linear and x.unreduced != terms.unreduced and (x.unreduced or not takes_others):
            return "the other operands are not unreduced along the same axes"
    return None


def agree(a: ArrayType, b: ArrayType) -> bool:
    """Whether arrays of these types lie alike. One that is on no mesh fits any cuts."""
    if a.mesh.empty or b.mesh.empty:
        return not a.unreduced and not b.unreduced
    return a.spec == b.spec


def is_users(function: Any) -> bool:
    """Javelin's own functions leave their shardings to the rules, so nothing asks them to agree."""
    module = getattr(getattr(function, "func", function), "__module__", None)
    return not str(module).startswith("jax.")
