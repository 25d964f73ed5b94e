"""How dependence passes through the primitives that hold no program.

A rule may overstate it. Where there is none, or one declines, everything depends on everything.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from jax._src import ops
from jax._src.core.jaxpr import JaxprEqn
from jax._src.core.mentions import mentions
from jax._src.core.values import Array, as_array
from jax._src.ops.scattering import Scatter, scatter_p
from jax._src.sparse.jacobians.dependence import (
    Dependence,
    check_entries,
    in_one_table,
    numbered,
    union,
)
from jax._src.types import dtypes, shapes


class Facts(NamedTuple):
    """What is known of an array, whatever the inputs are."""

    value: Array | None = None
    dependence: Dependence | None = None
    support: np.ndarray | None = None
    """Where it may be nonzero, if that is known and `value` is not."""

    def nonzeros(self) -> np.ndarray | None:
        """A mask that broadcasts to its shape, or None if no element is known to be zero."""
        if self.value is None or not dtypes.is_inexact(self.value.dtype):
            return self.support
        mask = np.asarray(self.value) != 0
        return None if mask.all() else mask


Results = list[Dependence | None]
Rule = Callable[[JaxprEqn, Sequence[Facts]], Results | None]

_PRODUCTS = ("mul", "absorbing_mul")
_IDENTITIES = ("stop_gradient", "name", "stage", "optimization_barrier", "sharding_constraint")


def rule_for(eqn: JaxprEqn) -> Rule | None:
    primitive = eqn.primitive
    if primitive.name in _RULES:
        return _RULES[primitive.name]
    if primitive.pointwise:
        return _pointwise
    if isinstance(primitive, Scatter):
        return _scatter
    if _only_moves(eqn):
        return _moved
    if primitive.name.startswith("reduce_") and "axes" in eqn.rule_params:
        return _reduction
    return _independent_batches if primitive.core_ranks_for else None


def everything(eqn: JaxprEqn, operands: Sequence[Facts]) -> Results:
    whole = union([x.dependence.total() for x in operands if x.dependence], ())
    return [whole and whole.broadcast_to(var.aval.shape) for var in eqn.outvars]


def support_of(eqn: JaxprEqn, operands: Sequence[Facts]) -> np.ndarray | None:
    """Zeros that survive whatever the other operands are, as those of a masked weight do."""
    name, shape = eqn.primitive.name, eqn.outvars[0].aval.shape
    if name in _PRODUCTS:
        masks = [mask for x in operands if (mask := x.nonzeros()) is not None]
        return functools.reduce(np.logical_and, masks) if masks else None
    if name in ("neg", "div", "absorbing_div", "convert_element_type"):
        return operands[0].nonzeros()
    if name == "select_n" and operands[0].value is not None:
        cases = [True if (mask := x.nonzeros()) is None else mask for x in operands[1:]]
        return np.select(
            [np.asarray(operands[0].value) == i for i in range(len(cases))], cases, True
        )
    if name == "dot_general" and all(x.nonzeros() is not None for x in operands):
        pairs = zip(operands, eqn.invars, strict=True)
        lhs, rhs = [np.broadcast_to(np.float32(x.nonzeros()), atom.aval.shape) for x, atom in pairs]
        return np.asarray(ops.dot_general(lhs, rhs, eqn.rule_params["dimension_numbers"])) > 0
    if name in ("add", "sub", "transpose", "reshape", "squeeze", "broadcast_in_dim", "slice"):
        given = [x.nonzeros() for x in operands]
        masks = [
            np.broadcast_to(m, x.aval.shape)
            for m, x in zip(given, eqn.invars, strict=True)
            if m is not None
        ]
        if len(masks) < len(operands):
            return None
        if eqn.primitive.pointwise:
            return np.broadcast_to(masks[0] | masks[1], shape)
        return np.asarray(eqn.primitive.bind(*masks, **eqn.rule_params))
    return None


def _shape(eqn: JaxprEqn) -> Any:
    return eqn.outvars[0].aval.shape


def _pointwise(eqn: JaxprEqn, operands: Sequence[Facts]) -> Results:
    parts = [x.dependence for x in operands]
    return [union(parts, var.aval.shape) for var in eqn.outvars]


def _product(eqn: JaxprEqn, operands: Sequence[Facts]) -> Results:
    pairs = zip(operands, operands[::-1], strict=True)
    parts = [x.dependence.only(other.nonzeros()) for x, other in pairs if x.dependence]
    return [union(parts, _shape(eqn))]


def _select(eqn: JaxprEqn, operands: Sequence[Facts]) -> Results:
    which, *cases = operands
    if which.value is None:
        return _pointwise(eqn, operands)
    index = np.asarray(which.value)
    index = index.astype(int).clip(0, len(cases) - 1)
    parts = [x.dependence.only(index == i) for i, x in enumerate(cases) if x.dependence]
    return [union(parts, _shape(eqn))]


def _only_moves(eqn: JaxprEqn) -> bool:
    return eqn.primitive.structural and not mentions(eqn.primitive, eqn.rule_params)


def _moved(eqn: JaxprEqn, operands: Sequence[Facts]) -> Results | None:
    """Runs the primitive on the numbers of the rows. Operands that are not floats are indices."""
    is_data = [dtypes.is_inexact(x.aval.dtype) for x in eqn.invars]
    if any(not flag and x.value is None for flag, x in zip(is_data, operands, strict=True)):
        return None
    parts = in_one_table([x.dependence for x in operands if x.dependence])
    rows = iter(part.rows.astype(np.int32, copy=False) for part in parts)
    arguments = [
        next(rows) if x.dependence else np.full(atom.aval.shape, -1, np.int32) if flag else x.value
        for x, atom, flag in zip(operands, eqn.invars, is_data, strict=True)
    ]
    results = eqn.primitive.results(eqn.primitive.bind(*arguments, **eqn.rule_params))
    return [parts[0].at(result) for result in results]


def _at_origin(eqn: JaxprEqn, operands: Sequence[Facts], first: int) -> list[Facts]:
    """The indices, which are the operands from `first` on, with zeros for those that are traced."""
    pairs = zip(operands[first:], eqn.invars[first:], strict=True)
    return [Facts(ops.filled(atom.aval, 0)) if x.value is None else x for x, atom in pairs]


def _traced_axes(starts: Sequence[Facts], window: Any, shape: Any) -> list[int]:
    return [i for i, x in enumerate(starts) if x.value is None and window[i] != shape[i]]


def _read(eqn: JaxprEqn, operands: Sequence[Facts]) -> Results | None:
    """Along an axis with a traced index, any element may be the one that is read."""
    x, *indices = operands
    if x.dependence is None or any(index.dependence for index in indices):
        return None
    if eqn.primitive is ops.gather_p:
        is_traced = indices[0].value is None
        axes = eqn.rule_params["dimension_numbers"].start_index_map if is_traced else ()
    else:
        axes = _traced_axes(indices, _shape(eqn), eqn.invars[0].aval.shape)
    return _moved(eqn, [Facts(dependence=x.dependence.spread(axes)), *_at_origin(eqn, operands, 1)])


def _update_slice(eqn: JaxprEqn, operands: Sequence[Facts]) -> Results | None:
    x, update, *starts = operands
    if any(start.dependence for start in starts):
        return None
    origin = _at_origin(eqn, operands, 2)
    if not (axes := _traced_axes(starts, eqn.invars[1].aval.shape, _shape(eqn))):
        return _moved(eqn, [x, update, *origin])
    placed = _moved(eqn, [Facts(), update, *origin]) if update.dependence else []
    if placed is None:
        return None
    return [union([x.dependence, *[part.spread(axes) for part in placed if part]], _shape(eqn))]


def _scatter(eqn: JaxprEqn, operands: Sequence[Facts]) -> Results | None:
    """Of updates that meet, all count: which of them survives depends on the platform."""
    x, indices, updates = operands
    if indices.dependence:
        return None
    primitive: Any = eqn.primitive
    shape, kept, written = _shape(eqn), x.dependence, updates.dependence
    starts = _at_origin(eqn, operands, 1)[0].value
    targets = np.asarray(
        primitive.read(as_array(numbered(shape)), starts, eqn.invars[2], -1, **eqn.rule_params)
    )
    written = written and written.collected(targets, written.rows, shape)
    if indices.value is None:
        axes = eqn.rule_params["dimension_numbers"].scatter_dims_to_operand_dims
        written = written and written.spread(axes)
    elif kept and primitive is scatter_p:
        is_kept = np.ones(math.prod(shape), bool)
        is_kept[targets[targets >= 0]] = False
        kept = kept.only(is_kept.reshape(shape))
    return [union([kept, written], shape)]


def _reduction(eqn: JaxprEqn, operands: Sequence[Facts]) -> Results | None:
    x, *others = operands
    if any(other.dependence for other in others):
        return None
    reduced = x.dependence and x.dependence.reduced(eqn.rule_params["axes"])
    return [reduced and reduced.at(reduced.rows.reshape(_shape(eqn)))]


def _running_sum(eqn: JaxprEqn, operands: Sequence[Facts]) -> Results:
    (x,), shape, axis = operands, _shape(eqn), eqn.rule_params["axis"]
    assert x.dependence
    check_entries(math.prod(shape) * shape[axis] / 2)
    later, earlier = np.tril_indices(shape[axis])[:: -1 if eqn.rule_params.get("reverse") else 1]
    targets, rows = numbered(shape).take(later, axis), x.dependence.rows.take(earlier, axis)
    return [x.dependence.collected(targets, rows, shape)]


def _independent_batches(eqn: JaxprEqn, operands: Sequence[Facts]) -> Results:
    """Matrices and Fourier transforms: dense within each item of a batch."""
    ranks_for: Any = eqn.primitive.core_ranks_for
    first = eqn.invars[0].aval
    batch = first.shape[: first.ndim - ranks_for(**eqn.rule_params)[0]]
    parts = [x.dependence for x in operands if x.dependence]
    items = [x.reduced(range(len(batch), x.rows.ndim)) for x in parts]
    whole = union([x.at(x.rows.reshape(batch)) for x in items], batch)
    assert whole
    return [
        whole.at(whole.rows.reshape(batch + (1,) * (var.aval.ndim - len(batch)))).broadcast_to(
            var.aval.shape
        )
        for var in eqn.outvars
    ]


def _dot(eqn: JaxprEqn, operands: Sequence[Facts]) -> Results:
    types = [atom.aval for atom in eqn.invars]
    roles = ops.roles(eqn.rule_params["dimension_numbers"], types[0].ndim, types[1].ndim)

    def grouped(x: np.ndarray, side: int) -> np.ndarray:
        """[batch, free, contracting]."""
        shape = types[side].shape
        moved = np.broadcast_to(x, shape).transpose(sum(roles[side], ()))
        return moved.reshape([math.prod(shapes.take(shape, axes)) for axes in roles[side]])

    def through(side: int, x: Dependence) -> Dependence:
        x, mask = x.at(grouped(x.rows, side)), operands[1 - side].nonzeros()
        others = math.prod(shapes.take(types[1 - side].shape, roles[1 - side].free))
        shape = (*x.rows.shape[:2], others)
        if mask is None:
            x = x.reduced([2]).broadcast_to(shape)
        else:
            batch, free, contracted = np.nonzero(grouped(mask, 1 - side))
            check_entries(len(batch) * shape[1])
            x = x.collected(numbered(shape)[batch, :, free], x.rows[batch, :, contracted], shape)
        return x.at((x.rows.mT if side else x.rows).reshape(_shape(eqn)))

    parts = [through(side, x.dependence) for side, x in enumerate(operands) if x.dependence]
    return [union(parts, _shape(eqn))]


def _convolution(eqn: JaxprEqn, operands: Sequence[Facts]) -> Results | None:
    """A result depends on the features of its group, at the taps that are nonzero for any."""
    (image, kernel), params = operands, eqn.rule_params
    if kernel.dependence or image.dependence is None or params["batch_group_count"] != 1:
        return None
    image_axes, kernel_axes, result_axes = params["dimension_numbers"]
    rows, groups = image.dependence.rows.transpose(image_axes), params["feature_group_count"]
    rows = rows.reshape(len(rows), groups, rows.shape[1] // groups, *rows.shape[2:])
    x = image.dependence.at(rows).reduced([2])
    spacing = zip(params["padding"], params["lhs_dilation"], strict=True)
    padding = [(0, 0, 0)] * 2 + [(low, high, step - 1) for (low, high), step in spacing]
    padded = np.asarray(ops.pad(x.rows[:, :, 0].astype(np.int32), np.int32(-1), padding))
    mask = kernel.nonzeros()
    taps = np.broadcast_to(True if mask is None else mask, eqn.invars[1].aval.shape)
    offsets = np.argwhere(taps.transpose(kernel_axes).any((0, 1))) * params["rhs_dilation"]
    batch, features, *extents = shapes.take(_shape(eqn), result_axes)
    shape = (batch, groups, *extents)
    check_entries(len(offsets) * math.prod(shape))
    windows = np.empty((len(offsets), *shape), np.int32)
    for window, starts in zip(windows, offsets, strict=True):
        steps = zip(starts, extents, params["window_strides"], strict=True)
        window[...] = padded[:, :, *[slice(i, i + n * step, step) for i, n, step in steps]]
    x = x.collected(numbered(shape), windows, shape)
    return [x.at(x.rows.repeat(features // groups, 1).transpose(np.argsort(result_axes)))]


_RULES: dict[str, Rule] = {
    **dict.fromkeys(_IDENTITIES, lambda _, operands: [x.dependence for x in operands]),
    **dict.fromkeys(_PRODUCTS, _product),
    "select_n": _select,
    "gather": _read,
    "dynamic_slice": _read,
    "dynamic_update_slice": _update_slice,
    "cumsum": _running_sum,
    "dot_general": _dot,
    "conv_general_dilated": _convolution,
}
