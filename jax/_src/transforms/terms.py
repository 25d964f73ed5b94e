"""Turning unreduced arrays into ordinary ones, which any compiler can partition.

An unreduced array becomes the stack of its terms along a last axis, which its unreduced mesh axes
cut. So each device holds the same bytes either way. A linear operation works on each term, which is
what its batching rule does.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, cast

from _javelin import native

from jax._src import ops
from jax._src.core.annotations import linear_operands
from jax._src.core.evaluation import evaluate
from jax._src.core.jaxpr import Atom, Jaxpr, JaxprEqn, Literal, Var, derived
from jax._src.core.primitive import Axis, Batched
from jax._src.core.staging import stage
from jax._src.core.values import Array
from jax._src.ops.products import dot_general_p
from jax._src.ops.reduction import Reduction
from jax._src.ops.sharding_constraint import names_only_memory, sharding_constraint_p
from jax._src.transforms.decompose import inline_calls
from jax._src.transforms.prune import prune_jaxpr
from jax._src.types import shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.meshes import AxisNames
from jax._src.types.partition_spec import PartitionSpec, UnreducedKind
from jax._src.types.shardings import NamedSharding


def _names(aval: Any) -> AxisNames:
    """Inside `shard_map` a device has only its own term, so manual axes need no stack."""
    if not aval.is_annotated or not aval.unreduced:
        return ()
    return tuple(name for name in aval.mesh.explicit_axes if name in aval.unreduced)


def stacked_sharding(sharding: NamedSharding, ndim: int) -> NamedSharding:
    names = tuple(name for name in sharding.mesh.explicit_axes if name in sharding.unreduced)
    if not names:
        return sharding
    cuts, manual = sharding.spec.spec_axes(ndim)[:ndim], sharding.unreduced - set(names)
    return sharding.update(spec=sharding.spec.update([*cuts, names], unreduced=manual))


def _stacked_type(aval: Any) -> Any:
    if not (names := _names(aval)):
        return aval
    sharding = stacked_sharding(aval.explicit_sharding, aval.ndim)
    return aval.update((*aval.shape, aval.mesh.extent(names)), sharding=sharding)


def _plain(aval: ArrayType) -> ArrayType:
    if not (names := _names(aval)):
        return aval
    spec = aval.spec.update(unreduced=aval.unreduced - set(names))
    return aval.update(sharding=aval.explicit_sharding.update(spec=spec))


@derived
def has_terms(jaxpr: Jaxpr) -> bool:
    return any(_names(var.aval) for var in (*jaxpr.invars, *jaxpr.constvars)) or any(
        any(_names(var.aval) for var in eqn.outvars) or any(map(has_terms, eqn.subjaxprs()))
        for eqn in jaxpr.eqns
    )


def _converted(x: Array, own: ArrayType, wanted: ArrayType) -> Array:
    """From the stack for the type `own` to that for `wanted`. Either may be an ordinary array."""
    old, new, kind = _names(own), _names(wanted), own.spec.unreduced_kind
    is_same_kind = kind is wanted.spec.unreduced_kind
    if old == new and (is_same_kind or not old):
        return x
    kept = [name for name in old if name in new and is_same_kind]
    if old:
        x = ops.reshape(x, (*own.shape, *(own.mesh.shape[name] for name in old)))
        axes = [own.ndim + i for i, name in enumerate(old) if name not in kept]
        reduce: dict[Any, Any] = {
            UnreducedKind.max: ops.reduce_max,
            UnreducedKind.min: ops.reduce_min,
        }
        x = reduce.get(kind, ops.total)(x, axes) if axes else x
    if not new:
        return x
    shape = (*own.shape, *(wanted.mesh.shape[name] for name in new))
    added = [own.ndim + i for i, name in enumerate(new) if name not in kept]
    x = ops.broadcast_in_dim(x, shape, shapes.other_axes(len(shape), added))
    for axis in added if wanted.spec.unreduced_kind is UnreducedKind.sum else ():
        holder = _holder(own, new[axis - own.ndim], shape)
        x = ops.zero_unless(ops.eq(ops.broadcasted_iota(int, shape, axis), holder), x)
    return ops.reshape(x, _stacked_type(wanted).shape)


def _holder(aval: ArrayType, name: Any, shape: Sequence[int]) -> Array:
    """For each element, the first position along the mesh axis `name` that has it."""
    for axis, names in enumerate(aval.spec_axes):
        if name in names:
            index = ops.broadcasted_iota(int, shape, axis)
            block = shape[axis] // aval.mesh.extent(names[: names.index(name) + 1])
            blocks = ops.div(index, ops.constant(index, max(block, 1)))
            return ops.rem(blocks, ops.constant(index, aval.mesh.shape[name]))
    return ops.full((), 0, int)


def stack_terms(jaxpr: Jaxpr, outputs: Sequence[ArrayType] | None = None) -> Jaxpr:
    """Takes and gives stacks in place of unreduced arrays. `outputs` are the results' types."""
    return _stack_terms(jaxpr, tuple(jaxpr.out_avals if outputs is None else outputs))


@derived
def _stack_terms(jaxpr: Jaxpr, outputs: tuple[ArrayType, ...]) -> Jaxpr:
    if not has_terms(jaxpr) and not any(map(_names, outputs)):
        return jaxpr
    jaxpr = inline_calls(jaxpr)

    def run(*inputs: Array) -> list[Array]:
        stacker = _Stacker(jaxpr, inputs)
        for eqn in jaxpr.eqns:
            stacker.add(eqn)
        return list(map(stacker.read, jaxpr.outvars, outputs))

    return prune_jaxpr(stage(run, list(map(_stacked_type, jaxpr.in_avals)))).jaxpr


class _Stacker:
    """Binds the equations of one jaxpr again."""

    def __init__(self, jaxpr: Jaxpr, inputs: Sequence[Array]) -> None:
        self._values: dict[Atom, Any] = dict(zip(jaxpr.invars, inputs, strict=True))
        self._makers: dict[Atom, JaxprEqn] = {var: eqn for eqn in jaxpr.eqns for var in eqn.outvars}
        for var, value in zip(jaxpr.constvars, jaxpr.consts, strict=True):
            plain = _plain(var.aval)
            total = (
                native.copy_as(native.view(value), plain.annotated()) if _names(var.aval) else value
            )
            self._values[var] = _converted(total, plain, var.aval)

    def read(self, atom: Atom, wanted: ArrayType | None = None) -> Array:
        """The stack that stands for `atom` as a value of type `wanted`, by default its own."""
        x = atom.array if isinstance(atom, Literal) else self._values[atom]
        if wanted is None or not (_names(wanted) or _names(atom.aval)):
            return x
        if not _names(atom.aval) and (terms := self._unsummed(atom, wanted)) is not None:
            return terms
        return _converted(x, atom.aval, wanted)

    def add(self, eqn: JaxprEqn) -> None:
        primitive, types = eqn.primitive, [atom.aval for atom in (*eqn.invars, *eqn.outvars)]
        if not any(map(_names, types)) and not any(map(has_terms, eqn.subjaxprs())):
            results = self._bind(eqn, list(map(self.read, eqn.invars)))
        elif primitive is sharding_constraint_p:
            sharding, x, result = eqn.rule_params["sharding"], eqn.invars[0], eqn.outvars[0]
            if isinstance(sharding, NamedSharding) and not names_only_memory(sharding):
                sharding = stacked_sharding(sharding, x.aval.ndim)
            results = [primitive.bind(self.read(x, result.aval), sharding=sharding)]
        elif primitive.holds == "manual":
            results = self._manual(eqn)
        elif primitive.holds == "control_flow":
            results = self._control_flow(eqn)
        elif body := primitive.body(**eqn.rule_params) or eqn.rule_params.get("jaxpr"):
            operands = list(map(self.read, eqn.invars, body.in_avals))
            results = evaluate(stack_terms(body, [var.aval for var in eqn.outvars]), operands)
        elif primitive.linear is None:  # It only passes its operands on, or looks at them.
            results = self._bind(eqn, list(map(self.read, eqn.invars)))
        else:
            results = self._on_each_term(eqn, next(filter(_names, types)), self.read)
        self._values.update(zip(eqn.outvars, results, strict=True))

    def _bind(self, eqn: JaxprEqn, operands: Sequence[Any], **params: Any) -> Sequence[Array]:
        return eqn.primitive.results(eqn.primitive.bind(*operands, **eqn.rule_params | params))

    def _on_each_term(
        self, eqn: JaxprEqn, model: ArrayType, read: Callable[[Atom, ArrayType], Array]
    ) -> list[Array]:
        primitive, types = eqn.primitive, [atom.aval for atom in eqn.invars]
        is_stacked = [bool(_names(x)) for x in types]
        if primitive.linear == "jointly":
            is_stacked = linear_operands(primitive, types)
        operands = [
            Batched(read(atom, _marked_like(atom.aval, model)), atom.aval.ndim)
            if flag
            else Batched(self.read(atom), None)
            for atom, flag in zip(eqn.invars, is_stacked, strict=True)
        ]
        axis = Axis(model.mesh.extent(_names(model)))
        results = primitive.results(primitive.batch(axis, *operands, **eqn.rule_params))
        return [ops.batched_at(x, len(x.shape), axis) for x in results]

    def _unsummed(self, atom: Atom, wanted: ArrayType) -> Array | None:
        """The terms that devices have of a value before they communicate, if it is such a sum."""
        eqn, names = self._makers.get(atom), _names(wanted)
        if eqn is None or any(_names(x.aval) for x in eqn.invars):
            return None
        kind = wanted.spec.unreduced_kind or UnreducedKind.sum
        if isinstance(eqn.primitive, Reduction) and eqn.primitive.name == f"reduce_{kind.name}":
            x, axes = self.read(eqn.invars[0]), eqn.rule_params["axes"]
            parts = _split(x, axes, shapes.take(x.aval.spec_axes, axes), names, wanted)
            if parts is not None:
                return self._bind(eqn, [parts])[0]
        if kind is not UnreducedKind.sum:
            return None
        if eqn.primitive is dot_general_p:
            return self._unsummed_product(eqn, wanted)
        is_passed_on = eqn.primitive.linear == "jointly" and not eqn.primitive.infers_annotations
        if not is_passed_on or not (
            len(eqn.invars) == 1 or eqn.primitive.name in ("add", "add_any")
        ):
            return None
        terms: dict[Atom, Any] = {
            x: self._unsummed(x, _marked_like(x.aval, wanted)) for x in eqn.invars
        }
        if any(x is None for x in terms.values()):
            return None
        return self._on_each_term(eqn, wanted, lambda x, _: terms[x])[
            eqn.outvars.index(cast(Var, atom))
        ]

    def _unsummed_product(self, eqn: JaxprEqn, wanted: ArrayType) -> Array | None:
        """Each device's share of the contracted axes becomes a batch of its own."""
        (x_summed, y_summed), (x_batch, y_batch) = eqn.rule_params["dimension_numbers"]
        (x, y), names = map(self.read, eqn.invars), _names(wanted)
        cuts = [
            x.aval.spec_axes[i] or y.aval.spec_axes[j]
            for i, j in zip(x_summed, y_summed, strict=True)
        ]
        if (x := _split(x, x_summed, cuts, names, wanted)) is None:
            return None
        y = _split(y, y_summed, cuts, names, wanted)
        numbers = (x_summed, y_summed), ((x.ndim - 1, *x_batch), (y.ndim - 1, *y_batch))
        (terms,) = self._bind(eqn, [x, y], dimension_numbers=numbers)
        return ops.move_axis(terms, 0, terms.ndim - 1)

    def _control_flow(self, eqn: JaxprEqn) -> list[Array]:
        """The stacks' axis is the last, so a loop's own axis stays the first."""
        params, results = eqn.rule_params, [var.aval for var in eqn.outvars]
        changed: dict[str, Any]
        if "branches" in params:
            inputs = [eqn.invars[0].aval, *params["branches"][0].in_avals]
            changed = {"branches": tuple(stack_terms(x, results) for x in params["branches"])}
        elif "body_jaxpr" in params:
            inputs, cond = params["body_jaxpr"].in_avals, params["cond_jaxpr"]
            results = inputs[params["body_nconsts"] :]
            inputs = cond.in_avals[: params["cond_nconsts"]] + inputs
            body = stack_terms(params["body_jaxpr"], results)
            changed = {"body_jaxpr": body, "cond_jaxpr": stack_terms(cond)}
        else:
            body, count = params["jaxpr"], params["num_carry"]
            inputs = body.in_avals
            results = inputs[params["num_consts"] :][:count] + body.out_avals[count:]
            changed = {"jaxpr": stack_terms(body, results)}
        operands = [
            self.read(atom, _marked_like(atom.aval, aval))
            for atom, aval in zip(eqn.invars, inputs, strict=True)
        ]
        return [
            _converted(x, _marked_like(var.aval, aval), var.aval)
            for x, aval, var in zip(
                self._bind(eqn, operands, **changed), results, eqn.outvars, strict=True
            )
        ]

    def _manual(self, eqn: JaxprEqn) -> Sequence[Array]:
        """Where the unreduced axes become manual, each device gets a stack of one term."""
        body, region = eqn.rule_params["jaxpr"], eqn.rule_params["region"]

        def own(atom: Atom) -> AxisNames:
            names = _names(atom.aval)
            if len({name in region.axes for name in names}) > 1:
                raise NotImplementedError(
                    f"shard_map must map over all or none of the unreduced axes of {atom.aval}."
                )
            return names if names and names[0] in region.axes else ()

        def specs(atoms: Sequence[Atom], given: Sequence[Any]) -> tuple[Any, ...]:
            return tuple(
                (*PartitionSpec(*spec).spec_axes(x.aval.ndim), own(x)) if own(x) else spec
                for x, spec in zip(atoms, given, strict=True)
            )

        def on_one_device(*parts: Array) -> list[Array]:
            inputs = [
                ops.relabelled(ops.squeeze(x, [-1]), own(atom), "unreduced") if own(atom) else x
                for x, atom in zip(parts, eqn.invars, strict=True)
            ]
            return [
                ops.expand_dims(ops.relabelled(x, own(var), "varying"), [-1]) if own(var) else x
                for x, var in zip(evaluate(stack_terms(body), inputs), eqn.outvars, strict=True)
            ]

        operands = list(map(self.read, eqn.invars))
        in_specs = specs(eqn.invars, eqn.rule_params["in_specs"])
        out_specs = specs(eqn.outvars, eqn.rule_params["out_specs"])
        with region.entered():
            jaxpr = stage(
                on_one_device, list(map(region.local_type, [x.aval for x in operands], in_specs))
            )
        return self._bind(eqn, operands, jaxpr=jaxpr, in_specs=in_specs, out_specs=out_specs)


def _marked_like(aval: ArrayType, model: ArrayType) -> ArrayType:
    """`aval`, unreduced along the explicit axes that `model` is."""
    if not (names := frozenset(_names(model))):
        return _plain(aval)
    cuts = [[name for name in own if name not in names] for own in aval.spec_axes]
    spec = PartitionSpec(*cuts, unreduced=names, unreduced_kind=model.spec.unreduced_kind)
    return aval.update(sharding=NamedSharding(model.mesh, spec))


def _split(
    x: Array, axes: Sequence[int], cuts: Sequence[AxisNames], names: AxisNames, model: ArrayType
) -> Any:
    """Moves what the mesh axes `names` cut off from `axes` to a last axis. None if not all do."""
    mesh, labels, shape = model.mesh, [], []
    if not set(names) <= {name for cut in cuts for name in cut}:
        return None
    for axis, extent in enumerate(x.shape):
        cut = cuts[axes.index(axis)] if axis in axes else ()
        labels += [*(name if name in names else None for name in cut), None]
        shape += [*(mesh.shape[name] for name in cut), extent // mesh.extent(cut)]
    order = [i for i, label in enumerate(labels) if label is None] + list(map(labels.index, names))
    rest = list(x.shape)
    for axis, cut in zip(axes, cuts, strict=True):
        rest[axis] //= mesh.extent(name for name in cut if name in names)
    return ops.reshape(ops.reshape(x, shape), (*rest, mesh.extent(names)), order)
