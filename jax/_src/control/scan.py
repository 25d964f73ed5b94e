"""The loop over the leading axis of arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from jax._src import ops
from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.control.bodies import Groups, Layout, batched_carry, trace_body, trace_loop
from jax._src.control.call import check_operands, is_trivial
from jax._src.control.flat_trees import Described, nones
from jax._src.control.loop_rules import (
    carrying,
    discharge_body,
    jvp_body,
    total_type,
    transpose_body,
)
from jax._src.control.progress import bar
from jax._src.control.scan_split import split_body
from jax._src.control.while_loop import loop_with_progress, while_loop
from jax._src.core.effects import Effects
from jax._src.core.evaluation import evaluate
from jax._src.core.functions import TracedFunction
from jax._src.core.jaxpr import Jaxpr, derived
from jax._src.core.primitive import Axis, Batched, Primitive, PrunedCall, Tangent
from jax._src.core.refs import Ref, is_cell
from jax._src.core.trace import concrete
from jax._src.core.values import Array, as_array, as_operand, scalar
from jax._src.options import config
from jax._src.pytrees import tree
from jax._src.transforms.batch import batch_jaxpr, leading
from jax._src.transforms.discharge import discharge_jaxpr, with_values, written_inputs
from jax._src.transforms.prune import prune_jaxpr
from jax._src.transforms.split import SplitTrace
from jax._src.transforms.transpose import cotangent_type, linear_mask
from jax._src.types import dtypes
from jax._src.types.array_type import RefType
from jax._src.types.dimensions import is_known_below, is_symbolic_dim

Carry = TypeVar("Carry")


def scan(
    f: Callable[[Carry, Any], tuple[Carry, Any]],
    init: Carry,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
    unroll: int | bool = 1,
    _split_transpose: bool = False,
    *,
    progress: bool = False,
) -> tuple[Carry, Any]:
    """Loops over the first axis of arrays, carries a state along, and stacks each step's output.

    Each step runs `carry, y = f(carry, x)`, where `x` is the next row of `xs`. `f` is traced once,
    however long the loop is, whereas `jit` would unroll a Python loop and take long to compile it.
    The carry, `x` and `y` may all be pytrees, and None stands for one that is not needed.

    Args:
      f: a function `f(carry, x) -> (carry, y)`.
      init: the first carry. Its shapes and dtypes must not change between steps.
      xs: the arrays to loop over, whose first axes have the same length. For a ref among them, `f`
        gets a ref to each row.
      length: the number of steps, which must be static. It is needed only if `xs` has no arrays.
      reverse: whether to go from the last element to the first. The results keep their places.
      unroll: how many steps to compile into one iteration. True means all.
      _split_transpose: a hint on how to schedule the backward pass. It has no effect.
      progress: whether to show a progress bar while it runs.

    Returns:
      `(carry, ys)`: the last carry, and the `y` of all steps, stacked along a new first axis.

    Examples:
      An account whose balance doubles before each deposit:

      >>> def step(balance, deposit):
      ...     balance = 2 * balance + deposit
      ...     return balance, balance
      >>> jax.lax.scan(step, 0, jnp.array([1, 0, 10]))
      (Array(14, dtype=int32), Array([ 1,  2, 14], dtype=int32))

      Without `xs`, give the number of steps:

      >>> fibonacci = lambda pair, _: ((pair[1], pair[0] + pair[1]), pair[0])
      >>> print(jax.lax.scan(fibonacci, (0, 1), length=8)[1])
      [ 0  1  1  2  3  5  8 13]
    """
    if not callable(f):
        raise TypeError(f"scan needs a function, got {f!r}.")
    leaves, structure = tree.flatten(xs)
    scanned = [_scannable(leaf) for leaf in leaves]
    length = _length(scanned, length)
    is_whole = unroll is True or (unroll == 0 and unroll is not False)
    unroll = max(length, 1) if is_whole else int(unroll) or 1
    if unroll < 1:
        raise ValueError(f"scan: unroll must be a bool or a nonnegative integer, got {unroll}.")
    if config.current().disable_jit and length > 0 and not any(isinstance(x, Ref) for x in scanned):
        return _scan_in_python(
            f, tree.map(as_array, init), structure.unflatten(scanned), length, reverse, progress
        )

    def carry_structure(traced: TracedFunction) -> tree.PyTreeDef:
        node, children = traced.result_structure.node_data(), traced.result_structure.children()
        if node is None or not issubclass(node[0], tuple | list) or len(children) != 2:
            returned = traced.result_structure.unflatten(traced.jaxpr.out_avals)
            raise TypeError(f"scan body output must be a pair (carry, y), got {returned}.")
        return children[0]

    slices = [x.aval.without_axis(0) for x in scanned]
    carry, body = trace_loop(
        "scan",
        f,
        init,
        lambda types: trace_body("scan", f, [init, xs], types + slices),
        carry_structure,
    )
    outer_refs = [x for x in scanned if isinstance(x, Ref) and not is_cell(x)]
    if outer_refs and _gives_ref_to_backward_rule(body.jaxpr):
        return _scan_views(
            f, init, structure, scanned, reverse=reverse, unroll=unroll, progress=progress
        )
    steps = {"length": length, "reverse": bool(reverse), "unroll": unroll}
    steps |= {"progress": True} if progress else {}
    results = _apply(Groups(body.captured, carry, scanned), body.jaxpr, steps)
    # A carry that the body passes on is no result of the loop, so what calls it can see through.
    for i, (x, var) in enumerate(zip(carry, body.closed.invars, strict=False)):
        if body.closed.outvars[i] is var:
            results[i] = x
    return body.result_structure.unflatten(results)


@derived
def _gives_ref_to_backward_rule(jaxpr: Jaxpr) -> bool:
    return any(
        any(isinstance(x.aval, RefType) for x in eqn.invars)
        and (
            eqn.primitive.name == "custom_vjp_call"
            or any(map(_gives_ref_to_backward_rule, eqn.subjaxprs()))
        )
        for eqn in jaxpr.eqns
    )


def _scan_views(
    f: Callable[..., Any], init: Any, structure: tree.PyTreeDef, scanned: list[Any], **options: Any
) -> Any:
    """Gives `f` views of the rows of refs, to which the backward pass can still write."""
    is_ref = [isinstance(x, Ref) for x in scanned]

    def step(carry: Any, x: tuple[Array, list[Array]]) -> Any:
        rows = [ref.at[x[0]] for ref in masks.where(is_ref, scanned)]
        return f(carry, structure.unflatten(masks.merge(is_ref, rows, x[1])))

    numbers = ops.iota(dtypes.default("i"), scanned[0].shape[0])
    return scan(step, init, (numbers, masks.where_not(is_ref, scanned)), **options)


def _apply(operands: Groups, body: Jaxpr, steps: dict[str, Any]) -> list[Array]:
    """The rows of a scanned ref are read before the loop, and stacked and written back after it."""
    is_ref = [isinstance(x, Ref) for x in operands.scanned]
    if not any(is_ref):
        return scan_p.apply(operands, body, **steps)
    cells = (*[False] * (len(operands.consts) + len(operands.carry)), *is_ref)
    given = [id(x) for x in operands.flat() if isinstance(x, Ref)]
    if len(set(given)) != len(given):
        raise ValueError("scan got the same ref twice, in xs or through the body's closure.")
    written, count = written_inputs([body], cells), len(body.outvars)
    values = [ops.read_ref(x) if isinstance(x, Ref) else x for x in operands.scanned]
    results = scan_p.apply(
        operands._replace(scanned=values), discharge_jaxpr(body, cells, written), **steps
    )
    for ref, value in zip(masks.where(written, operands.flat()), results[count:], strict=True):
        ops.write_ref(ref, value)
    return results[:count]


def _scannable(leaf: Any) -> Any:
    x = as_operand(leaf, "A leaf of the xs of scan")
    if x.ndim == 0:
        raise ValueError(f"scan got value with no leading axis to scan over: {x.aval.str_short()}.")
    return x


def _length(scanned: Sequence[Array], length: Any) -> int:
    lengths = [x.shape[0] for x in scanned]
    if length is not None:
        length = concrete(length, "The length of scan")
        lengths.append(length if is_symbolic_dim(length) else int(length))
    if not lengths:
        raise ValueError("scan got no values to scan over and `length` not provided.")
    if len(set(lengths)) > 1:
        source = "" if length is None else " The last is the `length` argument."
        raise ValueError(
            "scan got values with different leading axis sizes: "
            f"{', '.join(map(str, lengths))}.{source}"
        )
    if lengths[0] < 0:
        raise ValueError(f"scan needs a nonnegative length, got {length}.")
    return lengths[0]


def _scan_in_python(
    f: Callable[..., Any], carry: Any, xs: Any, length: int, reverse: bool, progress: bool
) -> Any:
    ys = [None] * length
    indices = range(length)[:: -1 if reverse else 1]
    for i in bar(indices) if progress else indices:
        carry, ys[i] = f(carry, tree.map(lambda x, i=i: ops.index_in_dim(x, i, keepdims=False), xs))
    return carry, tree.map(lambda *y: ops.concatenate([ops.broadcast(x, [1]) for x in y], 0), *ys)


def _layout(params: dict[str, Any]) -> Layout:
    """Takes the layout out of a scan's parameters, which leaves those that say how it steps."""
    return Layout(params.pop("num_consts"), params.pop("num_carry"))


class Scan(Primitive):
    optional = frozenset(["ft_in", "ft_out"])
    holds = "control_flow"
    passes_mapped_refs = True
    multiple_results = True

    def rule_params(self, params: dict[str, Any]) -> dict[str, Any]:
        groups = params.get("ft_in")
        if groups is not None and not (isinstance(groups, Described) and "num_carry" in params):
            params = params | Layout(*map(len, groups.unpack()[:2]))._asdict()
        return super().rule_params(params)

    def all_params(self, types: Sequence[Any], params: dict[str, Any]) -> dict[str, Any]:
        layout = _layout(dict(params))
        inputs, outputs = layout.inputs(types), layout.outputs(params["jaxpr"].outvars)[1:]
        return params | {
            "ft_in": Described(tuple(nones(len(group)) for group in inputs)),
            "ft_out": Described(tuple(nones(len(group)) for group in outputs)),
        }

    def bind_after(self, first: Sequence[Any], operands: Sequence[Any], **params: Any) -> Any:
        params["num_consts"] += len(first)
        return self.bind(*first, *operands, **params)

    def apply(self, operands: Groups, jaxpr: Jaxpr, **steps: Any) -> list[Array]:
        layout = Layout(len(operands.consts), len(operands.carry))
        return self.bind(*operands.flat(), jaxpr=jaxpr, **layout._asdict(), **steps)

    def infer(self, *types: Any, jaxpr: Jaxpr, length: int, **params: Any) -> list[Any]:
        def stacked(groups: Groups) -> list[Any]:
            return groups.consts + groups.carry + [x.with_axis(0, length) for x in groups.scanned]

        layout = _layout(params)
        check_operands(self, stacked(layout.inputs(jaxpr.in_avals)), types)
        return stacked(layout.outputs(jaxpr.out_avals))

    def effects(self, *types: Any, jaxpr: Jaxpr, **params: Any) -> Effects:
        return jaxpr.effects

    def expand(
        self, *operands: Array, jaxpr: Jaxpr, length: int, reverse: bool, unroll: int, **params: Any
    ) -> list[Array]:
        layout, unroll = _layout(params), 1 if is_symbolic_dim(length) else unroll
        consts, init, xs = layout.inputs(operands)
        types = layout.outputs(jaxpr.out_avals)

        def step(count: Array, carry: list[Array], ys: list[Array]) -> tuple[Array, Any, Any]:
            i = ops.sub(ops.constant(count, length - 1), count) if reverse else count
            x = [
                ops.dynamic_index_in_dim(x, i, keepdims=False, allow_negative_indices=False)
                for x in xs
            ]
            _, carry, y = layout.outputs(evaluate(jaxpr, consts + carry + x))
            ys = [
                ops.dynamic_update_index_in_dim(stack, item, i, 0, allow_negative_indices=False)
                for stack, item in zip(ys, y, strict=True)
            ]
            return ops.add(count, ops.constant(count, 1)), carry, ys

        def steps(state: Any, count: int = unroll) -> Any:
            for _ in range(count):
                state = step(*state)
            return state

        counter = scalar(0, dtypes.int64 if is_known_below(2**31 - 1, length) else dtypes.int32)
        state = counter, init, [ops.filled(y.with_axis(0, length), 0) for y in types.scanned]
        progress = params.get("progress", False)
        is_short = is_known_below(length, unroll + 1) and not progress
        looped = 0 if is_short else length - length % unroll
        with config.disable_jit(False):
            if progress and length:
                state = loop_with_progress(length, steps, state, stride=unroll)
            elif looped:
                state = while_loop(lambda s: ops.lt(s[0], ops.constant(s[0], looped)), steps, state)
        _, carry, ys = steps(state, length - looped)
        return carry + ys

    def jvp(
        self, primals: Sequence[Any], tangents: Sequence[Tangent], /, *, jaxpr: Jaxpr, **params: Any
    ) -> tuple[list[Array], list[Tangent]]:
        body = jvp_body(jaxpr, _layout(params), masks.present(tangents))
        return body.separate(
            self.apply(body.layout.inputs(body.start(primals, tangents)), body.jaxpr, **params)
        )

    def split(
        self,
        trace: SplitTrace,
        operands: Sequence[Any],
        unknown: Mask,
        *,
        jaxpr: Jaxpr,
        **params: Any,
    ) -> list[Array]:
        layout = _layout(params)
        parts = split_body(jaxpr, layout, unknown)
        known = [not flag for flag in parts.unknown_inputs]
        first = layout.restricted(known).inputs(masks.where(known, operands))
        results = [] if is_trivial(parts.known) else self.apply(first, parts.known, **params)
        stacked = [first.scanned[i] for i in parts.reused] + results[
            parts.unknown_outputs.count(False) :
        ]
        second = Groups(evaluate(parts.hoisted, first.consts), [], stacked).joined(
            layout.restricted(parts.unknown_inputs).inputs(masks.where_not(known, operands))
        )
        params |= {
            "jaxpr": parts.unknown,
            "num_consts": len(second.consts),
            "num_carry": len(second.carry),
        }
        return masks.merge(
            parts.unknown_outputs, trace.record(self, second.flat(), params), results
        )

    def transpose(
        self,
        cotangents: Sequence[Tangent],
        *operands: Any,
        jaxpr: Jaxpr,
        reverse: bool,
        **params: Any,
    ) -> list[Tangent]:
        layout = _layout(params)
        given, (_, last, ys) = layout.inputs(operands), layout.outputs(cotangents)
        # After a split, a carry that is not linear is one that starts as a known zero.
        linear = layout.inputs(linear_mask(operands)).with_carry([True] * layout.num_carry)
        body = transpose_body(jaxpr, layout, linear.mask(), masks.present(ys))
        consts = masks.where(linear.consts, given.consts)
        totals = [ops.filled(total_type(x.aval), 0) for x in consts]
        results = self.apply(
            Groups(
                masks.where_not(linear.consts, given.consts),
                totals
                + [
                    ops.materialize(t, cotangent_type(x.aval))
                    for t, x in zip(last, given.carry, strict=True)
                ],
                masks.where_not(linear.scanned, given.scanned) + masks.drop_none(ys),
            ),
            body,
            reverse=not reverse,
            **params,
        )
        return masks.spread(
            linear.flat(), [*map(ops.convert_like, results, consts), *results[len(consts) :]]
        )

    def batch(self, axis: Axis, *operands: Batched, jaxpr: Jaxpr, **params: Any) -> list[Batched]:
        layout = _layout(params)
        consts, carry, xs = layout.inputs(operands)
        xs = [Batched(ops.move_axis(x.value, 0, 1), 1) if x.dim == 0 else x for x in xs]
        dims = Groups([x.dim for x in consts], [], [x.dim and x.dim - 1 for x in xs])

        def mapped(batched: Mask, required: Mask | None = None) -> Any:
            return batch_jaxpr(
                jaxpr, axis, tuple(dims.with_carry(leading(batched)).flat()), required
            )

        batched = masks.least_fixed_point(
            [x.dim is not None for x in carry], lambda mask: mapped(mask).batched[: len(carry)]
        )
        body = mapped(batched, layout.carry_outputs(batched, jaxpr))
        values = Groups(
            [x.value for x in consts], batched_carry(carry, batched, axis), [x.value for x in xs]
        )
        stacked = [None if dim is None else dim + 1 for dim in body.dims[len(carry) :]]
        return list(
            map(Batched, self.apply(values, body.jaxpr, **params), [*leading(batched), *stacked])
        )

    def prune(self, used: Mask, *, jaxpr: Jaxpr, **params: Any) -> PrunedCall:
        layout = _layout(params)
        outputs = layout.outputs(used)

        def needed_carry(carry: Mask) -> list[bool]:
            return layout.inputs(
                prune_jaxpr(jaxpr, outputs.with_carry(carry).mask()).used_inputs
            ).carry

        outputs = outputs.with_carry(masks.least_fixed_point(outputs.carry, needed_carry))
        pruned = prune_jaxpr(jaxpr, outputs.mask())
        inputs = layout.inputs(pruned.used_inputs).with_carry(outputs.carry).mask()
        params |= {"jaxpr": pruned.taking(inputs), **layout.restricted(inputs)._asdict()}
        return PrunedCall(inputs, outputs.mask(), params)

    def discharge(
        self, operands: Sequence[Any], cells: Mask, *, jaxpr: Jaxpr, **params: Any
    ) -> Any:
        layout, written = _layout(params), written_inputs([jaxpr], cells)
        body = discharge_body(jaxpr, layout, cells, written)

        def run(values: list[Any]) -> list[Array]:
            results = self.apply(carrying(layout, written, values), body, **params)
            start, end = layout.num_carry, layout.num_carry + sum(written)
            return results[:start] + results[end:] + results[start:end]

        return with_values(operands, cells, written, run)


scan_p = Scan("scan")
