"""The loop whose number of steps depends on values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar

from jax._src import ops
from jax._src.base import config, masks, tree
from jax._src.base.masks import Mask
from jax._src.control.bodies import Layout, batched_carry, share_captured, trace_body, trace_loop
from jax._src.control.call import check_operands
from jax._src.control.loop_rules import carrying, discharge_body, jvp_body
from jax._src.core import effects
from jax._src.core.evaluation import evaluate
from jax._src.core.jaxpr import Jaxpr, Var, derived
from jax._src.core.primitive import Axis, Batched, Primitive, Tangent
from jax._src.core.staging import stage
from jax._src.core.values import Array, as_array
from jax._src.lowering.module import Lowering
from jax._src.stablehlo.builder import Value
from jax._src.transforms.batch import batch_jaxpr, leading
from jax._src.transforms.discharge import discharge_jaxpr, with_values, written_inputs
from jax._src.transforms.prune import prune_jaxpr
from jax._src.transforms.split import SplitTrace, split_jaxpr
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType

T = TypeVar("T")


def while_loop(cond_fun: Callable[[T], Any], body_fun: Callable[[T], T], init_val: T) -> T:
    """Applies `body_fun` to a value for as long as `cond_fun` holds for it.

    The value is a pytree whose shapes and dtypes do not change. The loop is compiled, and can be
    differentiated in forward mode only. For reverse mode, use `scan`.

    >>> jax.lax.while_loop(lambda n: n < 100, lambda n: 2 * n, 1)
    Array(128, dtype=int32, weak_type=True)
    """
    if config.current().disable_jit:
        value = tree.map(as_array, init_val)
        while cond_fun(value):
            value = tree.map(as_array, body_fun(value))
        return value
    carry, body = trace_loop(
        "while_loop",
        init_val,
        lambda types: trace_body("while_loop", body_fun, [init_val], types),
        lambda traced: traced.result_structure,
    )
    cond = trace_body("while_loop", cond_fun, [init_val], [x.aval for x in carry])
    if cond.result_structure != tree.structure(0) or not _PREDICATE.matches(
        cond.jaxpr.out_avals[0]
    ):
        returned = cond.result_structure.unflatten(cond.jaxpr.out_avals)
        raise TypeError(f"while_loop: cond_fun must return a boolean scalar, but got {returned}.")
    (cond_jaxpr, body_jaxpr), consts = share_captured([cond, body])
    results = while_p.bind(*consts, *carry, cond_jaxpr=cond_jaxpr, body_jaxpr=body_jaxpr)
    return body.result_structure.unflatten(results)


_PREDICATE = ArrayType((), dtypes.bool_)


def _layout(body: Jaxpr) -> Layout:
    return Layout(len(body.invars) - len(body.outvars), len(body.outvars))


class While(Primitive):
    """Both jaxprs take the constants, then the carry."""

    multiple_results = True

    def infer(self, *types: Any, cond_jaxpr: Jaxpr, body_jaxpr: Jaxpr) -> list[Any]:
        check_operands(self, body_jaxpr.in_avals, types)
        if effects.must_run(cond_jaxpr.effects):
            raise NotImplementedError("while_loop: cond_fun cannot write to a ref.")
        return body_jaxpr.out_avals

    def effects(self, *types: Any, cond_jaxpr: Jaxpr, body_jaxpr: Jaxpr) -> effects.Effects:
        return cond_jaxpr.effects | body_jaxpr.effects

    def jvp(
        self,
        primals: Sequence[Any],
        tangents: Sequence[Tangent],
        /,
        *,
        cond_jaxpr: Jaxpr,
        body_jaxpr: Jaxpr,
    ) -> tuple[list[Array], list[Tangent]]:
        body = jvp_body(body_jaxpr, _layout(body_jaxpr), masks.present(tangents))
        ignored = [
            Var(aval.to_tangent_aval()) for aval in masks.where(body.perturbed, cond_jaxpr.in_avals)
        ]
        cond = cond_jaxpr.replace(invars=body.operands(cond_jaxpr.invars, ignored))
        return body.separate(
            self.bind(*body.start(primals, tangents), cond_jaxpr=cond, body_jaxpr=body.jaxpr)
        )

    def split(
        self,
        trace: SplitTrace,
        operands: Sequence[Any],
        unknown: Mask,
        *,
        cond_jaxpr: Jaxpr,
        body_jaxpr: Jaxpr,
    ) -> list[Array]:
        """Residuals cannot be stacked without a bound, so the second part reruns the loop."""
        whole = trace.record(self, operands, {"cond_jaxpr": cond_jaxpr, "body_jaxpr": body_jaxpr})
        groups = _layout(body_jaxpr).spread_through_carry(
            unknown, lambda mask: split_jaxpr(body_jaxpr, mask).unknown_outputs
        )
        cond = split_jaxpr(cond_jaxpr, groups.mask())
        if effects.must_run(body_jaxpr.effects):
            raise NotImplementedError(
                "Cannot linearize a while_loop that writes to a ref from outside."
            )
        if cond.unknown_outputs[0] or all(groups.carry):
            return whole
        body = split_jaxpr(body_jaxpr, groups.mask(), tuple(groups.carry))
        known = self.bind(
            *masks.where_not(groups.mask(), operands),
            cond_jaxpr=_first_outputs(cond.known, 1),
            body_jaxpr=_first_outputs(body.known, body.num_known_outputs),
        )
        return masks.merge(groups.carry, masks.where(groups.carry, whole), known)

    def transpose(self, *_: Any, **params: Any) -> NoReturn:
        raise ValueError(
            "Reverse-mode differentiation does not work for lax.while_loop, or for lax.fori_loop "
            "with traced bounds. Use lax.scan, or fori_loop with bounds that are Python integers."
        )

    def batch(
        self, axis: Axis, *operands: Batched, cond_jaxpr: Jaxpr, body_jaxpr: Jaxpr
    ) -> list[Batched]:
        cond, body, batched = _batch_loop(
            body_jaxpr, cond_jaxpr, axis, tuple(x.dim for x in operands)
        )
        consts, carry, _ = _layout(body_jaxpr).inputs(operands)
        results = self.bind(
            *[x.value for x in consts],
            *batched_carry(carry, batched, axis),
            cond_jaxpr=cond,
            body_jaxpr=body,
        )
        return list(map(Batched, results, leading(batched)))

    def discharge(
        self, operands: Sequence[Any], cells: Mask, *, cond_jaxpr: Jaxpr, body_jaxpr: Jaxpr
    ) -> Any:
        self.infer(*[x.aval for x in operands], cond_jaxpr=cond_jaxpr, body_jaxpr=body_jaxpr)
        layout, written = _layout(body_jaxpr), written_inputs([body_jaxpr], cells)
        body = discharge_body(body_jaxpr, layout, cells, written)
        cond = discharge_jaxpr(cond_jaxpr, cells, (False,) * len(cells))
        cond = cond.replace(invars=carrying(layout, written, cond.invars).flat())

        def run(values: list[Any]) -> list[Array]:
            return self.bind(
                *carrying(layout, written, values).flat(), cond_jaxpr=cond, body_jaxpr=body
            )

        return with_values(operands, cells, written, run)

    def lower(
        self, out: Lowering, *operands: Value, cond_jaxpr: Jaxpr, body_jaxpr: Jaxpr
    ) -> list[Value]:
        consts, carry, _ = _layout(body_jaxpr).inputs(operands)
        regions = [
            out.region(
                out.result_types, lambda *state, jaxpr=jaxpr: out.walk(jaxpr, [*consts, *state])
            )
            for jaxpr in (prune_jaxpr(cond_jaxpr).jaxpr, prune_jaxpr(body_jaxpr).jaxpr)
        ]
        return out.multi_op("stablehlo.while", *carry, regions=regions)


def _first_outputs(jaxpr: Jaxpr, count: int) -> Jaxpr:
    return prune_jaxpr(jaxpr, tuple(i < count for i in range(len(jaxpr.outvars)))).jaxpr


@derived
def _batch_loop(
    body: Jaxpr, cond: Jaxpr, axis: Axis, dims: tuple[int | None, ...]
) -> tuple[Jaxpr, Jaxpr, Mask]:
    """The mapped condition and body, and which carries are batched."""
    layout = _layout(body)

    def input_dims(carry: Sequence[bool]) -> tuple[int | None, ...]:
        return dims[: layout.num_consts] + leading(carry)

    batched = masks.least_fixed_point(
        masks.present(dims[layout.num_consts :]),
        lambda carry: batch_jaxpr(body, axis, input_dims(carry)).batched,
    )
    if not batch_jaxpr(cond, axis, input_dims(batched)).batched[0]:
        return (
            batch_jaxpr(cond, axis, input_dims(batched)).jaxpr,
            batch_jaxpr(body, axis, input_dims(batched), batched).jaxpr,
            batched,
        )
    if effects.must_run(body.effects):
        raise NotImplementedError(
            "vmap of a while_loop with a batched condition cannot write to a ref from outside."
        )

    # The loop runs until all are done, and those that are done keep their values.
    def guarded_step(*inputs: Any) -> list[Array]:
        (going,) = evaluate(cond, inputs)
        pairs = zip(evaluate(body, inputs), inputs[layout.num_consts :], strict=True)
        return [ops.select(going, new, old) for new, old in pairs]

    batched = (True,) * layout.num_carry
    each = batch_jaxpr(cond, axis, input_dims(batched), (True,)).jaxpr
    any_going = stage(
        lambda *inputs: [ops.reduce_or(evaluate(each, inputs)[0], [0])], each.in_avals
    )
    step = batch_jaxpr(stage(guarded_step, body.in_avals), axis, input_dims(batched), batched)
    return any_going, step.jaxpr, batched


while_p = While("while")
