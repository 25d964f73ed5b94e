"""The functions that `linearize` and `vjp` return. Each is a pytree of its residuals."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

from jax._src import ops
from jax._src.api.signature import Signature, visible_tangent
from jax._src.base import masks, source
from jax._src.base.masks import Mask
from jax._src.core.annotations import agree
from jax._src.core.evaluation import evaluate
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.primitive import Tangent
from jax._src.core.refs import Ref
from jax._src.custom_rules.logs import Logs, with_logs
from jax._src.pytrees import tree
from jax._src.pytrees.tree_nodes import register_dataclass, register_static
from jax._src.pytrees.tree_structure import without_classes
from jax._src.transforms.transpose import backward_pass
from jax._src.types import dtypes


@dataclasses.dataclass(frozen=True)
class GradValue:
    """Asks `with_refs` for an argument's cotangent as a value."""


@dataclasses.dataclass(frozen=True)
class DontWant:
    """Tells `with_refs` that an argument's cotangent is not needed."""


@register_static
@dataclasses.dataclass(frozen=True)
class GradRef:
    """Stands for a cotangent that went into a ref."""


@register_static
@dataclasses.dataclass(frozen=True)
class DidntWant:
    """Stands for a cotangent that was not needed."""


@register_static
@dataclasses.dataclass(frozen=True)
class NotNeeded:
    """Stands in `args_res` for an argument that the backward pass does not use."""


@register_static
@dataclasses.dataclass(frozen=True)
class NotSaveable:
    """Stands in `args_res` for an argument that must be put back before the backward pass."""


@dataclasses.dataclass(frozen=True, eq=False)
class LinearMap:
    """A derivative without its residuals, which are the first inputs of `jaxpr`.

    A ref among the arguments counts as its first value, and its last value is one more result.
    """

    jaxpr: Jaxpr
    nonzero: Mask
    inputs: Signature
    outputs: Signature
    is_ref: Mask

    def _closed(self, residuals: Sequence[Any]) -> Jaxpr:
        jaxpr, count = self.jaxpr, len(residuals)
        return jaxpr.replace(
            invars=jaxpr.invars[count:], constvars=jaxpr.invars[:count], consts=residuals
        )

    @source.api_boundary
    def forward(self, residuals: Sequence[Any], *tangents: Any) -> Any:
        tangents, cells = read_tangent_refs(tangents, self.is_ref)
        given = self.inputs.unpack(tangents, "tangents", ValueError)
        inputs = list(map(ops.materialize, given, self.inputs.types))
        results = masks.spread(self.nonzero, evaluate(self._closed(residuals), inputs))
        return self.outputs.pack(write_tangent_refs(results, cells))

    def backward(
        self, residuals: Sequence[Any], cotangent: Any, finals: Sequence[Tangent] = ()
    ) -> list[Tangent]:
        given = self.outputs.unpack(cotangent, "cotangent", ValueError, needs_float0=False)
        for x, aval in zip(given, self.outputs.of_cotangents.types, strict=True):
            if x is not None and aval.is_annotated and not _suits(x.aval, aval):
                raise ValueError(f"A cotangent must have the type {aval}, got {x.aval}.")
        given += finals
        return backward_pass(self._closed(residuals), masks.where(self.nonzero, given))


def read_tangent_refs(tangents: Any, is_ref: Mask) -> tuple[Any, list[Ref]]:
    """The tangent of a ref is a ref. Gives the tangents with values in their place, and them."""
    leaves, structure = tree.flatten(tangents)
    if not any(is_ref) or len(leaves) != len(is_ref):
        return tangents, []
    cells = masks.where(is_ref, leaves)
    if not all(isinstance(cell, Ref) for cell in cells):
        raise TypeError("The tangent of an argument that is a Ref must be a Ref too.")
    values = masks.merge(is_ref, map(ops.read_ref, cells), masks.where_not(is_ref, leaves))
    return structure.unflatten(values), cells


def write_tangent_refs(tangents: Sequence[Tangent], cells: Sequence[Ref]) -> Sequence[Tangent]:
    """Stores the last of `tangents`, and returns the others."""
    count = len(tangents) - len(cells)
    for cell, tangent in zip(cells, tangents[count:], strict=True):
        ops.write_ref(cell, ops.materialize(tangent, cell.aval.inner_aval))
    return tangents[:count]


def pull_with_logs(pull: Callable[[], Sequence[Tangent]]) -> tuple[list[Tangent], Logs]:
    nonzero: list[bool] = []

    def run() -> list[Any]:
        nonzero[:] = masks.present(terms := pull())
        return masks.drop_none(terms)

    terms, logs = with_logs(run)
    return masks.spread(nonzero, terms), logs


@dataclasses.dataclass(eq=False)
class VJP:
    """Maps the cotangent of a function's result to a tuple with those of its arguments.

    Attributes:
      args_res: a list like the arguments, with those that the backward pass needs. A tuple stands
        for each instance of a class, which might refuse the markers among its leaves.
      opaque_residuals: everything else that it needs.
      sources: for each residual, its position among the arguments' leaves, or None.
    """

    args_res: list[Any]
    opaque_residuals: list[Any]
    linear_map: LinearMap
    sources: tuple[int | None, ...]

    @classmethod
    def of(
        cls,
        linear_map: LinearMap,
        residuals: Sequence[Any],
        sources: Sequence[int | None],
        saveable: Sequence[bool],
    ) -> VJP:
        leaves: list[Any] = [NotNeeded()] * len(saveable)
        for i, residual in zip(sources, residuals, strict=True):
            if i is not None:
                leaves[i] = residual if saveable[i] else NotSaveable()
        opaque = masks.where_not(masks.present(sources), residuals)
        saved = without_classes(linear_map.inputs.structure).unflatten(leaves)
        return cls(list(saved), opaque, linear_map, tuple(sources))

    @property
    def in_tree(self) -> tree.PyTreeDef:
        return self.linear_map.inputs.structure

    @property
    def out_tree(self) -> tree.PyTreeDef:
        return self.linear_map.outputs.structure

    @property
    def jaxpr(self) -> Jaxpr:
        """The linear program that it transposes. It takes the residuals, and then the tangents."""
        return self.linear_map.jaxpr

    @property
    def out_nzs(self) -> list[bool]:
        """For each leaf of the result, whether its tangent may be other than zero."""
        return list(self.linear_map.nonzero[: self.out_tree.num_leaves])

    def replace(self, **changes: Any) -> VJP:
        """A copy with other `args_res` or `opaque_residuals`."""
        return dataclasses.replace(self, **changes)

    @source.api_boundary
    def __call__(self, *cotangents: Any) -> Any:
        return self.linear_map.inputs.of_cotangents.pack(self._pull(cotangents))

    @source.api_boundary
    def with_logs(self, *cotangents: Any) -> tuple[Any, Logs]:
        """The cotangents, and what the rules that were set with `defvjp_with_logs` report."""
        terms, logs = pull_with_logs(functools.partial(self._pull, cotangents))
        return self.linear_map.inputs.of_cotangents.pack(terms), logs

    @source.api_boundary
    def with_refs(self, *maybe_ct_refs: Any) -> Callable[..., Any]:
        """A pullback that adds cotangents to refs, with one for each leaf of the arguments.

        `jax.ad.GradValue()` in place of a ref asks for a value, and `DontWant()` for nothing. For
        an argument that is a ref, the given one holds the cotangent of its contents.
        """
        targets, structure = tree.flatten(maybe_ct_refs)
        is_ref = self.linear_map.is_ref
        if structure != self.in_tree or not all(
            isinstance(target, Ref | GradValue | DontWant) for target in targets
        ):
            raise ValueError(
                "with_refs needs a Ref, GradValue() or DontWant() for each leaf of the arguments, "
                f"in the structure {self.in_tree}, got {maybe_ct_refs}."
            )
        if any(isinstance(target, GradValue) for target in masks.where(is_ref, targets)):
            raise ValueError("The gradient of an argument that is a Ref must go into a ref.")
        for i, (target, aval) in enumerate(zip(targets, self.linear_map.inputs.types, strict=True)):
            if isinstance(target, Ref) and not _can_hold_cotangent(target, aval):
                raise ValueError(
                    f"with_refs got {target.aval} for the argument{tree.leaf_paths(structure)[i]}, "
                    f"whose cotangent is {aval.to_tangent_aval().str_short()}."
                )

        def deliver(target: Any, term: Tangent, aval: Any, replaces: bool) -> Any:
            if not isinstance(target, Ref):
                return visible_tangent(term, aval) if target == GradValue() else DidntWant()
            if replaces and dtypes.is_inexact(aval.dtype):
                ops.write_ref(target, ops.materialize(term, aval))
            elif term is not None:
                ops.write_ref(target, ops.add(ops.read_ref(target), term))
            return GradRef()

        @source.api_boundary
        def pullback(*cotangents: Any) -> Any:
            finals = [
                ops.read_ref(target) if isinstance(target, Ref) else None
                for target in masks.where(is_ref, targets)
            ]
            terms = self._pull(cotangents, finals)
            types = self.linear_map.inputs.types
            return structure.unflatten(list(map(deliver, targets, terms, types, is_ref)))

        return pullback

    def _pull(self, cotangents: Sequence[Any], finals: Sequence[Tangent] = ()) -> list[Tangent]:
        if len(cotangents) != 1:
            raise TypeError(
                "The function that vjp returns takes one argument, with the structure of the "
                f"result, got {len(cotangents)}."
            )
        if len(finals) != sum(self.linear_map.is_ref):
            raise ValueError(
                "An argument of the differentiated function is a Ref, so its gradient must be "
                "accumulated into a ref. Bind one with the `with_refs` method."
            )
        pairs = zip(self.in_tree.children(), self.args_res, strict=True)
        saved = [leaf for structure, value in pairs for leaf in _saved_leaves(structure, value)]
        others = iter(self.opaque_residuals)
        residuals = [next(others) if i is None else saved[i] for i in self.sources]
        if any(isinstance(residual, NotSaveable) for residual in residuals):
            raise ValueError(
                "The VJP function was applied before restoring its not-saveable residuals. Put "
                "those arguments back with `replace(args_res=...)`."
            )
        return self.linear_map.backward(residuals, cotangents[0], finals)


def _can_hold_cotangent(ref: Ref, primal_type: Any) -> bool:
    """An integer has no cotangent, so nothing is written to its ref."""
    has_dtype = ref.aval.dtype == primal_type.dtype or not dtypes.is_inexact(primal_type.dtype)
    return has_dtype and ref.aval.shape == primal_type.shape


def _saved_leaves(structure: tree.PyTreeDef, entry: Any) -> list[Any]:
    """Those of an entry of `args_res`, in whose place a user may have put the argument itself."""
    try:
        return without_classes(structure).flatten_up_to(entry)
    except ValueError:
        return structure.flatten_up_to(entry)


register_dataclass(VJP, ["args_res", "opaque_residuals"], ["linear_map", "sources"])


def _suits(given: Any, expected: Any) -> bool:
    """An array that is on no mesh is cut as need be."""
    return given.mesh.empty or agree(given, expected)
