"""Running a jaxpr on sparse values: which function stands in for each first-order primitive."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from jax._src import ops
from jax._src.control.call import Call
from jax._src.core.jaxpr import Jaxpr, JaxprEqn, Literal
from jax._src.core.trace import root_trace, using
from jax._src.core.values import Array, ArrayImpl
from jax._src.ops.barriers import Identity
from jax._src.ops.means import MEANS
from jax._src.ops.norms import leading_power_p, reduce_norm_p
from jax._src.ops.stacking import squeeze_p, stack_p, tile_p, unstack_p
from jax._src.sparse import elementwise, gathering, products, structure
from jax._src.sparse.conversion import to_dense
from jax._src.sparse.formats import BCOO, replaced
from jax._src.transforms.decompose import trace_rule
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.shapes import Axes, Shape


class ToDense(Identity):
    """Marks where a value that `sparsify` holds as sparse becomes dense."""

    def jvp(self, primals: Sequence[Array], tangents: Any, /, **params: Any) -> Any:
        return self.bind(*primals), self.bind(*tangents)


todense_p = ToDense("todense")


class Filled(NamedTuple):
    """A broadcast scalar. It is not stored until it has to be, since it may have a sparse shape."""

    value: Array
    shape: Shape


def type_of(mat: BCOO) -> ArrayType:
    return ArrayType(mat.shape, mat.dtype, mat.data.weak_type)


def stored(value: Any) -> Any:
    return ops.broadcast_to(value.value, value.shape) if isinstance(value, Filled) else value


def _dense_if_scalar(mat: BCOO) -> BCOO | Array:
    return mat if mat.shape else to_dense(mat)


def _reduce_sum(mat: BCOO, *, axes: Axes, **_: Any) -> BCOO | Array:
    return _dense_if_scalar(elementwise.reduce_sum(mat, axes=axes))


def _reduce_extreme(is_maximum: bool, mat: BCOO, *, axes: Axes, **_: Any) -> BCOO | Array:
    return _dense_if_scalar(elementwise.reduce_extreme(mat, axes=axes, is_maximum=is_maximum))


def _reduce_bits(is_any: bool, mat: BCOO, *, axes: Axes, **_: Any) -> BCOO | Array:
    if mat.dtype != dtypes.bool_:
        raise NotImplementedError("sparse rule for bitwise reductions is not implemented.")
    if not is_any and any(mat.shape[axis] == 0 for axis in axes):
        elementwise.refuse_dense("reduce_and over an empty axis")
    return _reduce_extreme(is_any, mat, axes=axes)


def _pad(mat: Any, value: Any, **params: Any) -> BCOO:
    if not elementwise.is_known_zero(value):
        elementwise.refuse_dense("pad with anything but a constant zero")
    return structure.pad_with_zeros(mat, **params)


def _indexing(rule: Callable[..., Any]) -> Callable[..., Any]:
    def index(x: Any, *indices: Any, **params: Any) -> Any:
        if not isinstance(x, BCOO) or any(isinstance(i, BCOO) for i in indices):
            elementwise.refuse_dense("indexing with a sparse array")
        return rule(x, *indices, **params)

    return index


RULES: dict[str, Callable[..., Any]] = {
    "broadcast_in_dim": structure.broadcast_in_dim,
    "concatenate": structure.concatenate,
    "conv_general_dilated": products.convolution,
    "dot_general": products.dot_general,
    "dynamic_slice": _indexing(structure.dynamic_slice),
    "gather": _indexing(gathering.gather),
    "leading_power": lambda sizes: leading_power_p.bind(to_dense(sizes)),
    "pad": _pad,
    "reduce_and": functools.partial(_reduce_bits, False),
    "reduce_max": functools.partial(_reduce_extreme, True),
    "reduce_min": functools.partial(_reduce_extreme, False),
    "reduce_or": functools.partial(_reduce_bits, True),
    "reduce_sum": _reduce_sum,
    "reshape": structure.reshape,
    "rev": structure.rev,
    "slice": structure.slice_of,
    "split": structure.split,
    "todense": to_dense,
    "transpose": structure.transpose,
}
"""`rule(*operands, **params)` by the primitive's name. `control` adds those that hold programs."""

_EXPANDED = frozenset([reduce_norm_p, *MEANS, squeeze_p, stack_p, tile_p, unstack_p])


def _run(eqn: JaxprEqn, operands: list[Any]) -> Any:
    primitive, params = eqn.primitive, eqn.rule_params
    has_sparse = any(isinstance(x, BCOO) for x in operands)
    if primitive.pointwise:
        shape = eqn.outvars[0].aval.shape
        values = [x.value if isinstance(x, Filled) else x for x in operands]
        if has_sparse:
            if primitive.name in ("add", "sub"):  # With a dense array, the sum is dense.
                values = list(map(stored, operands))
            return elementwise.apply(primitive, shape, values, params)
        if not any(x.shape for x in values):
            # Whether an operation keeps zeros depends on constants, also under `jit`.
            is_constant = all(isinstance(x, ArrayImpl) for x in values)
            with using(root_trace()) if is_constant else contextlib.nullcontext():
                result = primitive.bind(*values, **params)
            return Filled(result, shape) if shape else result
    if not has_sparse and primitive.name == "broadcast_in_dim":
        (x,) = operands
        if isinstance(x, Filled) or not x.shape:
            return Filled(x.value if isinstance(x, Filled) else x, params["shape"])
    if has_sparse and isinstance(primitive, Call):
        return interpret(params["jaxpr"], operands)
    operands = list(map(stored, operands))
    if not has_sparse:
        return primitive.bind(*operands, **params)
    if primitive.name in RULES:
        return RULES[primitive.name](*operands, **params)
    if primitive in _EXPANDED and primitive.expand:
        types = [atom.aval for atom in eqn.invars]
        results = interpret(trace_rule(primitive.expand, primitive, types, params), operands)
        return results if primitive.multiple_results else results[0]
    if isinstance(primitive, Identity):
        return replaced(operands[0], data=primitive.bind(operands[0].data, **params))
    raise NotImplementedError(
        f"sparse rule for {primitive} is not implemented. Convert the operand with "
        "`sparse.todense` first."
    )


def interpret(jaxpr: Jaxpr, arguments: Sequence[Any]) -> list[Any]:
    """Evaluates a jaxpr of dense types, with a `BCOO` in the place of some arguments."""
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*jaxpr.consts, *arguments], strict=True))

    def read(atoms: Sequence[Any]) -> list[Any]:
        return [atom.array if isinstance(atom, Literal) else values[atom] for atom in atoms]

    for eqn in jaxpr.eqns:
        results = eqn.primitive.results(_run(eqn, read(eqn.invars)))
        values.update(zip(eqn.outvars, results, strict=True))
    return list(map(stored, read(jaxpr.outvars)))
