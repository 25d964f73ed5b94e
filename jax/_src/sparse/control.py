"""Loops, branches and custom derivatives on sparse values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jax._src import ops
from jax._src.api.custom_derivatives import custom_jvp
from jax._src.api.differentiation import jvp
from jax._src.api.tracing import eval_shape
from jax._src.base import masks
from jax._src.control import cond, scan, while_loop
from jax._src.control.bodies import Layout
from jax._src.control.while_operands import take_loop
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.primitive import Primitive
from jax._src.core.staging import stage
from jax._src.core.values import Array
from jax._src.custom_rules.custom_jvp import custom_jvp_call_p
from jax._src.custom_rules.custom_vjp import custom_vjp_call_p
from jax._src.pytrees import tree
from jax._src.sparse import matching, ordering, structure
from jax._src.sparse.conversion import in_layout, to_dense
from jax._src.sparse.entries import Entries, as_bcoo, entries_of, padded, read_at
from jax._src.sparse.formats import BCOO, replaced
from jax._src.sparse.rules import RULES, interpret, type_of
from jax._src.types import dtypes


def call_sparsely(function: Callable[..., Sequence[Any]], values: Sequence[Any]) -> list[Any]:
    """Calls a function of dense arrays with some sparse ones."""
    types = [type_of(x) if isinstance(x, BCOO) else x.aval for x in values]
    return interpret(stage(function, types), values)


def _packed(values: Sequence[Any]) -> list[Any]:
    """Values as they cross into or out of a body. `Entries` have no flags that could differ."""
    return [entries_of(x) if isinstance(x, BCOO) else x for x in values]


def _unpacked(values: Sequence[Any]) -> list[Any]:
    return [as_bcoo(x) if isinstance(x, Entries) else x for x in values]


def _common(options: Sequence[Any]) -> Entries | None:
    """A description of storage that suits each of `options`. None stands for a dense array."""
    if not all(isinstance(x, Entries) for x in options):
        return None
    n_batch, n_dense = min(x.n_batch for x in options), min(x.n_dense for x in options)
    options = eval_shape(lambda xs: [in_layout(x, n_batch, n_dense) for x in xs], options)
    return max(options, key=lambda x: x.nse)


def _stored_like(values: Sequence[Any], models: Sequence[Entries | None]) -> list[Any]:
    def convert(x: Any, model: Entries | None) -> Any:
        if model is None:
            return to_dense(x) if isinstance(x, BCOO) else x
        entries = in_layout(entries_of(x), model.n_batch, model.n_dense)
        return padded(entries, model.nse).replace(index_dtype=model.index_dtype)

    return list(map(convert, values, models))


def _carried(name: str, step: Callable[..., list[Any]], init: Sequence[Any]) -> list[Any]:
    """How to store each carry of a loop so that `step` cannot outgrow it."""
    models = [_common([x]) for x in eval_shape(_packed, init)]

    def stepped(models: Sequence[Any]) -> list[Any]:
        return eval_shape(lambda: _packed(step(_unpacked(_stored_like(init, models)))))

    # One carry may change another, so it takes as many rounds as there are, and one to check.
    for _ in range(len(init) + 2):
        old = models
        models = [_common(both) for both in zip(old, stepped(old), strict=True)]
        changed = [(a, b) for a, b in zip(old, models, strict=True) if _room(a) != _room(b)]
        if not changed:
            return old
    raise NotImplementedError(
        f"sparsify: a sparse carry of {name} gains entries at every step, from "
        f"nse={_room(changed[0][0])[-1]} to {_room(changed[0][1])[-1]}. "
        "Make it dense with `sparse.todense`."
    )


def _room(model: Entries | None) -> tuple[int, ...]:
    return (0,) if model is None else (model.n_batch, model.n_dense, model.nse)


def _row(mat: BCOO, index: Array) -> BCOO:
    starts = [index, *[ops.constant(index, 0)] * (mat.ndim - 1)]
    row = structure.dynamic_slice(mat, *starts, slice_sizes=(1, *mat.shape[1:]))
    return structure.squeeze(row, dimensions=(0,))


def _scan(
    *operands: Any, jaxpr: Jaxpr, num_consts: int, num_carry: int, length: int, **steps: Any
) -> list[Any]:
    consts, init, scanned = Layout(num_consts, num_carry).inputs(operands)
    is_sparse = [isinstance(x, BCOO) for x in scanned]

    def step(carry: Sequence[Any], index: Array, dense_rows: Sequence[Array]) -> list[Any]:
        rows = [_row(mat, index) for mat in masks.where(is_sparse, scanned)]
        return interpret(jaxpr, [*consts, *carry, *masks.merge(is_sparse, rows, dense_rows)])

    def any_step(carry: Sequence[Any]) -> list[Any]:
        types = masks.where_not(is_sparse, jaxpr.in_avals[num_consts + num_carry :])
        return step(carry, ops.full((), 0, dtypes.int32), [ops.filled(x, 0) for x in types])[
            :num_carry
        ]

    models = _carried("scan", any_step, init)

    def body(carry: Sequence[Any], row: Any) -> tuple[list[Any], list[Any]]:
        results = step(_unpacked(carry), *row)
        return _stored_like(results[:num_carry], models), _packed(results[num_carry:])

    xs = ops.iota(dtypes.int32, length), masks.where_not(is_sparse, scanned)
    carry, stacked = scan.scan(body, _stored_like(init, models), xs, length, **steps)
    return _unpacked(carry + stacked)


def _while(*operands: Any, **params: Any) -> list[Any]:
    cond_jaxpr, body_jaxpr = take_loop(params)
    count = len(operands) - len(body_jaxpr.outvars)
    consts, init = operands[:count], operands[count:]

    def step(carry: Sequence[Any]) -> list[Any]:
        return interpret(body_jaxpr, [*consts, *carry])

    def goes_on(carry: Sequence[Any]) -> Array:
        return _stored_like(interpret(cond_jaxpr, [*consts, *_unpacked(carry)]), [None])[0]

    models = _carried("while_loop", step, init)
    return _unpacked(
        while_loop.while_loop(
            goes_on,
            lambda carry: _stored_like(step(_unpacked(carry)), models),
            _stored_like(init, models),
        )
    )


def _cond(index: Any, *operands: Any, branches: Sequence[Jaxpr], **params: Any) -> list[Any]:
    results = eval_shape(lambda: [_packed(interpret(branch, operands)) for branch in branches])
    models = [_common(options) for options in zip(*results, strict=True)]
    functions = {
        f"branch {i}": lambda branch=branch: _stored_like(interpret(branch, operands), models)
        for i, branch in enumerate(branches)
    }
    (index,) = _stored_like([index], [None])
    return _unpacked(cond.run_branch("cond", index, functions, (), **params))


def _tangent_like(result: Any, tangent: Any) -> Any:
    """The part of `tangent` that lies where `result` stores something."""
    if not isinstance(result, BCOO):
        return to_dense(tangent) if isinstance(tangent, BCOO) else tangent
    entries = entries_of(result)
    entries = entries.replace(valid=ordering.is_first(entries))
    if not isinstance(tangent, BCOO):
        return read_at(entries, tangent)
    source = in_layout(entries_of(tangent), result.n_batch, result.n_dense)
    return matching.partner_values(entries, source)


def _custom_call(primitive: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Any:
    """A call whose derivative is the custom one, run on sparse values too."""
    is_inexact = [dtypes.is_inexact(x.dtype) for x in operands]

    @custom_jvp
    def call(*values: Any) -> list[Any]:
        results = interpret(params["call_jaxpr"], values)
        return [x._unshared() if isinstance(x, BCOO) else x for x in results]

    def pushed(*values: Array) -> list[Array]:
        primals, tangents = values[: len(operands)], values[len(operands) :]
        others = masks.where_not(is_inexact, primals)

        def function(*inputs: Array) -> list[Array]:
            results = primitive.bind(*masks.merge(is_inexact, inputs, others), **params)
            return [x for x in results if dtypes.is_inexact(x.dtype)]

        return jvp(function, masks.where(is_inexact, primals), list(tangents))[1]

    @call.defjvp
    def rule(primals: Sequence[Any], tangents: Sequence[Any]) -> tuple[list[Any], list[Any]]:
        results = call(*primals)
        directions = [
            replaced(x, data=tangent.data) if isinstance(x, BCOO) else tangent
            for x, tangent in masks.where(is_inexact, zip(primals, tangents, strict=True))
        ]
        found = iter(call_sparsely(pushed, [*primals, *directions]))
        changes = tree.map(lambda x: ops.materialize(None, x.aval), results)
        for i, x in enumerate(results):
            if dtypes.is_inexact(x.dtype):
                change = _tangent_like(x, next(found))
                changes[i] = replaced(changes[i], data=change) if isinstance(x, BCOO) else change
        return results, changes

    return call(*operands)


RULES.update(scan=_scan, cond=_cond)
RULES["while"] = _while
RULES["custom_jvp_call"] = lambda *xs, **params: _custom_call(custom_jvp_call_p, xs, params)
RULES["custom_vjp_call"] = lambda *xs, **params: _custom_call(custom_vjp_call_p, xs, params)
