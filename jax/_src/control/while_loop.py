"""The loop whose number of steps depends on values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from jax._src import ops
from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.control import reversal
from jax._src.control.batched_while import batch_loop
from jax._src.control.bodies import Layout, batched_carry, trace_body, trace_loop
from jax._src.control.call import check_operands, is_trivial, jit_p
from jax._src.control.idle_lanes import has_hazard
from jax._src.control.loop_rules import (
    DifferentiatedBody,
    carrying,
    discharge_body,
    jvp_body,
    total_type,
    transpose_body,
)
from jax._src.control.progress import Progress, run_with_bar
from jax._src.control.while_operands import JointLoop, take_loop, unused
from jax._src.core import effects
from jax._src.core.evaluation import evaluate
from jax._src.core.jaxpr import Jaxpr, derived
from jax._src.core.primitive import Axis, Batched, Primitive, PrunedCall, Tangent
from jax._src.core.refs import Ref
from jax._src.core.staging import stage
from jax._src.core.trace import Tracer
from jax._src.core.values import Array, as_array
from jax._src.graph.nodes import Node
from jax._src.options import config
from jax._src.pytrees import tree
from jax._src.transforms.batch import leading
from jax._src.transforms.discharge import discharge_jaxpr, with_values, written_inputs
from jax._src.transforms.lower import Lowering
from jax._src.transforms.prune import prune_jaxpr
from jax._src.transforms.split import Split, SplitTrace, split_jaxpr
from jax._src.transforms.strip_effects import strip_effects
from jax._src.transforms.transpose import cotangent_type, linear_mask
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType

T = TypeVar("T")


def while_loop(cond_fun: Callable[[T], Any], body_fun: Callable[[T], T], init_val: T) -> T:
    """Applies a function to a value again and again, for as long as a condition holds.

    This is `while cond_fun(value): value = body_fun(value)` for compiled code, where the number of
    steps may depend on traced values. Under `vmap`, it runs until every example has finished.

    Unlike in JAX, reverse-mode differentiation works. It keeps 17 copies of the value however many
    steps there are, and computes the others again, so `scan` is quicker where the number of steps
    is known.

    Args:
      cond_fun: takes the value, and returns a scalar boolean.
      body_fun: takes the value, and returns the next, with the same structure, shapes and dtypes.
      init_val: the first value, an array or a pytree.

    Returns:
      The first value for which `cond_fun` is false.

    Examples:
      Euclid's algorithm for the greatest common divisor:

      >>> is_unfinished = lambda pair: pair[1] != 0
      >>> step = lambda pair: (pair[1], pair[0] % pair[1])
      >>> print(jax.lax.while_loop(is_unfinished, step, (84, 36))[0])
      12
    """
    if not config.current().disable_jit:
        return _loop(cond_fun, body_fun, init_val)
    value = tree.map(as_array, init_val)
    while True:
        going = cond_fun(value)
        if isinstance(going, Tracer) and going.to_concrete_value() is None:
            return _loop(cond_fun, body_fun, value)
        if not going:
            return value
        value = tree.map(as_array, body_fun(value))


def loop_with_progress(steps: Any, step: Callable[[T], T], value: T, stride: int = 1) -> T:
    """Shows a bar that counts to `steps`, of which each call of `step` does `stride`.

    The rest of that division is left to the caller.
    """

    def counted(state: tuple[Array, T]) -> tuple[Array, T]:
        return ops.sub(state[0], reversal.count(stride)), step(state[1])

    def is_unfinished(state: tuple[Array, T]) -> Array:
        return ops.gt(state[0], reversal.count(0))

    rest = steps % stride if isinstance(steps, int) else 0
    left = reversal.count(steps - rest) if isinstance(steps, int) else steps
    return _loop(is_unfinished, counted, (left, value), progress=Progress(rest))[1]


def _loop(
    cond_fun: Callable[[T], Any], body_fun: Callable[[T], T], init_val: T, **params: Any
) -> T:
    carry, body = trace_loop(
        "while_loop",
        body_fun,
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
    params |= {"cond_jaxpr": cond.jaxpr, "cond_nconsts": len(cond.captured)}
    params |= {"body_jaxpr": body.jaxpr, "body_nconsts": len(body.captured)}
    results = while_p.bind(*cond.captured, *body.captured, *carry, **params)
    # What the body passes on does not depend on the number of steps, which a vmap may make vary.
    ends = zip(body.jaxpr.invars[len(body.captured) :], body.jaxpr.outvars, strict=True)
    results = [x if a is b else y for x, y, (a, b) in zip(carry, results, ends, strict=True)]
    return body.result_structure.unflatten(results)


_PREDICATE = ArrayType((), dtypes.bool_)


def _layout(body: Jaxpr) -> Layout:
    return Layout(len(body.invars) - len(body.outvars), len(body.outvars))


class While(Primitive):
    """Its operands are the constants of the condition, those of the body, and the carry.

    With the optional parameter `progress`, the first carry counts the steps that are left, and the
    condition is that there are any.
    """

    holds = "control_flow"
    may_not_return = True

    multiple_results = True

    def bind(self, *operands: Any, **params: Any) -> Any:
        """A condition with effects or refs moves into the body, so no other rule meets one."""
        cond, count = params["cond_jaxpr"], params["cond_nconsts"]
        takes_ref = any(isinstance(x, Ref) for x in operands[:count])
        if not (takes_ref or effects.must_run(cond.effects)):
            return super().bind(*operands, **params)
        end = count + params["body_nconsts"]
        distinct = {id(x): x for x in operands[:end]}
        places = tuple(map(list(distinct).index, map(id, operands[:end])))
        cond, body = take_loop(params)
        inputs = [*distinct.values(), *operands[end:], *evaluate(cond, operands)]
        return self.apply(inputs, _rotated(body, cond, places), **params)[:-1]

    def apply(self, operands: Sequence[Any], loop: JointLoop, **params: Any) -> list[Array]:
        operands, params = loop.separate(operands, **params)
        return self.bind(*operands, **params)

    def bind_after(self, first: Sequence[Any], operands: Sequence[Any], **params: Any) -> Any:
        count = params["cond_nconsts"]
        params |= {name: params[name] + len(first) for name in ("cond_nconsts", "body_nconsts")}
        return self.bind(*first, *operands[:count], *first, *operands[count:], **params)

    def infer(
        self, *types: Any, cond_jaxpr: Jaxpr, body_jaxpr: Jaxpr, cond_nconsts: int, **params: Any
    ) -> list[Any]:
        carry = types[cond_nconsts + params["body_nconsts"] :]
        check_operands(self, body_jaxpr.in_avals, types[cond_nconsts:])
        check_operands(self, cond_jaxpr.in_avals, types[:cond_nconsts] + carry)
        return body_jaxpr.out_avals

    def effects(
        self, *types: Any, body_jaxpr: Jaxpr, cond_nconsts: int, **params: Any
    ) -> effects.Effects:
        return params["cond_jaxpr"].effects | effects.shifted(body_jaxpr.effects, cond_nconsts)

    def jvp(
        self, primals: Sequence[Any], tangents: Sequence[Tangent], /, **params: Any
    ) -> tuple[list[Array], list[Tangent]]:
        count, jaxpr = params["cond_nconsts"], params["body_jaxpr"]
        body = jvp_body(jaxpr, _layout(jaxpr), masks.present(tangents[count:]))
        params |= {
            "cond_jaxpr": _ignoring_tangents(params["cond_jaxpr"], body),
            "body_jaxpr": body.jaxpr,
            "body_nconsts": body.layout.num_consts,
        }
        inputs = body.start(primals[count:], tangents[count:])
        return body.separate(self.bind(*primals[:count], *inputs, **params))

    def split(
        self, trace: SplitTrace, operands: Sequence[Any], unknown: Mask, **params: Any
    ) -> list[Array]:
        """Residuals cannot be stacked without a bound, so the second part reruns the loop."""
        cond_jaxpr, body_jaxpr = loop = take_loop(params)
        layout = _layout(body_jaxpr)
        unknown = _spread(body_jaxpr, unknown)
        cond = split_jaxpr(cond_jaxpr, unknown)
        if cond.unknown_outputs[0]:
            return trace.record(self, *loop.separate(operands, **params))
        carry = unknown[layout.num_consts :]
        body = split_jaxpr(body_jaxpr, unknown, carry)

        # The second run starts from what the refs hold now, and leaves them alone.
        used = {x.index for x in body_jaxpr.effects if isinstance(x, effects.RefEffect)}
        cells = tuple(i in used for i in range(len(operands)))
        values = [ops.read_ref(x) if i in used else x for i, x in enumerate(operands)]
        written = written_inputs([body_jaxpr], cells)
        again = _discharged(_repeatable(body_jaxpr, unknown), cond_jaxpr, cells, written)
        inputs = carrying(layout, written, values).flat()
        later = trace.record(self, *again.separate(inputs, **params))

        first = JointLoop(_known_outputs(cond), _known_outputs(body))
        known = masks.where_not(unknown, operands)
        results = [] if is_trivial(first.body) else self.apply(known, first, **params)
        return masks.merge(carry, masks.where(carry, later[: layout.num_carry]), results)

    def transpose(
        self, cotangents: Sequence[Tangent], *operands: Any, **params: Any
    ) -> list[Tangent]:
        cond, body = take_loop(params)
        # A carry that starts as a known zero may be linear from the second step on.
        linear = _spread(body, linear_mask(operands))
        carry = linear[_layout(body).num_consts :]
        pairs = masks.where(carry, zip(cotangents, body.out_avals, strict=True))
        results = jit_p.bind(
            *masks.where_not(linear, operands),
            *[ops.materialize(t, cotangent_type(aval)) for t, aval in pairs],
            jaxpr=_transposed(body, cond, linear, tuple(params.items())),
            name="while_transpose",
        )
        return masks.spread(linear, results)

    def batch(self, axis: Axis, *operands: Batched, **params: Any) -> list[Batched]:
        cond, body = take_loop(params)
        layout, dims = _layout(body), tuple(x.dim for x in operands)
        cond, body, batched = batch_loop(body, cond, layout, axis, dims)
        consts, carry, _ = layout.inputs(operands)
        values = [x.value for x in consts] + batched_carry(carry, batched, axis)
        results = self.apply(values, JointLoop(cond, body), **params)
        return list(map(Batched, results, leading(batched)))

    def prune(
        self, used: Mask, *, cond_jaxpr: Jaxpr, body_jaxpr: Jaxpr, **params: Any
    ) -> PrunedCall:
        cond, count = prune_jaxpr(cond_jaxpr), params["body_nconsts"]
        in_cond, tested, _ = Layout(params["cond_nconsts"], len(used)).inputs(cond.used_inputs)

        def needed(carry: Mask) -> Mask:
            return masks.union(tested, prune_jaxpr(body_jaxpr, carry).used_inputs[count:])

        carry = masks.least_fixed_point(used, needed)
        body = prune_jaxpr(body_jaxpr, carry)
        in_body = body.used_inputs[:count]
        params |= {
            "cond_jaxpr": cond.taking((*in_cond, *carry)),
            "cond_nconsts": sum(in_cond),
            "body_jaxpr": body.taking(in_body + carry),
            "body_nconsts": sum(in_body),
        }
        return PrunedCall((*in_cond, *in_body, *carry), carry, params)

    def discharge(self, operands: Sequence[Any], cells: Mask, **params: Any) -> Any:
        self.infer(*[x.aval for x in operands], **params)
        cond, body = take_loop(params)
        layout, written = _layout(body), written_inputs([body], cells)
        pure = _discharged(body, cond, cells, written)
        return with_values(
            operands,
            cells,
            written,
            lambda xs: self.apply(carrying(layout, written, xs).flat(), pure, **params),
        )

    def lower(
        self,
        out: Lowering,
        result: list[Any],
        *operands: Node,
        cond_jaxpr: Jaxpr,
        cond_nconsts: int,
        body_jaxpr: Jaxpr,
        body_nconsts: int,
        progress: Progress | None = None,
    ) -> list[Node]:
        if progress is not None:
            return out.walk(_with_bar(body_jaxpr, progress), operands[cond_nconsts:])
        of_cond, of_body, carry = Layout(cond_nconsts, body_nconsts).inputs(operands)

        def part(jaxpr: Jaxpr, consts: list[Node]) -> Callable[..., list[Node]]:
            return lambda *state: out.walk(prune_jaxpr(jaxpr).jaxpr, [*consts, *state])

        return out.loop(carry, result, part(cond_jaxpr, of_cond), part(body_jaxpr, of_body))


@derived
def _with_bar(body: Jaxpr, progress: Progress) -> Jaxpr:
    def run(*inputs: Any) -> list[Array]:
        consts, carry, _ = _layout(body).inputs(inputs)
        return run_with_bar(_loop, lambda state: evaluate(body, consts + state), carry, progress)

    return stage(run, body.in_avals)


@derived
def _rotated(body: Jaxpr, cond: Jaxpr, places: tuple[int, ...]) -> JointLoop:
    """A loop whose last carry is the condition's value. Constant `i` comes as input `places[i]`."""
    distinct = dict(zip(places, body.in_avals, strict=False))
    types = [*distinct.values(), *body.in_avals[len(places) :], _PREDICATE]

    def step(*inputs: Any) -> list[Array]:
        consts = [inputs[i] for i in places]
        carry = evaluate(body, [*consts, *inputs[len(distinct) : -1]])
        return carry + evaluate(cond, consts + carry)

    return JointLoop(stage(lambda *xs: xs[-1:], types), stage(step, types))


@derived
def _ignoring_tangents(cond: Jaxpr, body: DifferentiatedBody) -> Jaxpr:
    tangents = body.jaxpr.in_avals[body.layout.num_consts + body.primal_layout.num_carry :]
    return cond.replace(invars=cond.invars + unused(tangents))


@derived
def _discharged(body: Jaxpr, cond: Jaxpr, cells: Mask, written: Mask) -> JointLoop:
    if any(cells):
        layout, cond = _layout(body), discharge_jaxpr(cond, cells, (False,) * len(cells))
        cond = cond.replace(invars=carrying(layout, written, cond.invars).flat())
        body = discharge_body(body, layout, cells, written)
    return JointLoop(cond, body)


def _spread(body: Jaxpr, marked: Mask) -> Mask:
    """The marked inputs, and the carries that come to depend on them."""
    return (
        _layout(body)
        .spread_through_carry(marked, lambda mask: split_jaxpr(body, mask).unknown_outputs)
        .mask()
    )


def _known_outputs(parts: Split) -> Jaxpr:
    used = tuple(i < parts.num_known_outputs for i in range(len(parts.known.outvars)))
    return prune_jaxpr(parts.known, used).jaxpr


def _outward_effects(jaxpr: Jaxpr) -> effects.Effects:
    return frozenset(x for x in jaxpr.effects if not isinstance(x, effects.RefEffect))


@derived
def _repeatable(body: Jaxpr, unknown: Mask) -> Jaxpr:
    """The body without the prints and checks of its known part, which the first run has done."""
    carry = unknown[_layout(body).num_consts :]
    parts = split_jaxpr(body, unknown, carry)
    if not _outward_effects(parts.known):
        return body
    quiet = strip_effects(parts.known, _outward_effects(parts.known))
    if _outward_effects(quiet):
        raise NotImplementedError(
            "Reverse-mode differentiation runs a while_loop again, which it cannot do with an "
            "io_callback that returns a value. Use lax.scan, which keeps each step's values."
        )

    def step(*inputs: Any) -> list[Array]:
        known = masks.where_not(unknown, inputs)
        results = evaluate(quiet, known)
        residuals = parts.residuals(known, results[parts.num_known_outputs :])
        later = evaluate(parts.unknown, residuals + masks.where(unknown, inputs))
        return masks.merge(carry, later, results)

    return stage(step, body.in_avals)


@derived
def _transposed(body: Jaxpr, cond: Jaxpr, linear: Mask, params: tuple[Any, ...]) -> Jaxpr:
    """Maps the other operands, and the last cotangents, to the cotangents of the `linear` ones."""
    layout, test = _layout(body), split_jaxpr(cond, linear)
    if test.unknown_outputs[0]:
        raise ValueError("Cannot transpose a while_loop whose condition depends on a linear input.")
    consts, carry, _ = layout.inputs(body.invars)
    is_linear = layout.inputs(linear)
    step = _known_outputs(split_jaxpr(body, linear, tuple(is_linear.carry)))

    # To the linear part, the other carries are what the scanned inputs are to a scan.
    linear_carry = masks.where(is_linear.carry, carry)
    others = masks.where_not(is_linear.carry, carry)
    retreat = transpose_body(
        body.replace(consts + linear_carry + others, masks.where(is_linear.carry, body.outvars)),
        Layout(len(consts), len(linear_carry)),
        (*is_linear.consts, *[True] * len(linear_carry), *[False] * len(others)),
        (),
    )
    types = [var.aval for var in masks.where(is_linear.consts, consts)]

    def run(*inputs: Any) -> list[Array]:
        known, first, last = Layout(len(consts) - len(types), len(others)).inputs(inputs)
        steps, _ = _loop(
            lambda state: evaluate(_known_outputs(test), known + state[1])[0],
            lambda state: (ops.add(state[0], reversal.count(1)), evaluate(step, known + state[1])),
            (reversal.count(0), first),
        )
        results = reversal.reverse_loop(
            _loop,
            steps,
            first,
            lambda state: evaluate(step, known + state),
            lambda state, adjoint: evaluate(retreat, known + adjoint + state),
            [ops.filled(total_type(aval), 0) for aval in types] + last,
            has_hazard(step) or has_hazard(retreat),
            **dict(params),
        )
        totals = [
            ops.convert(x, t.dtype, t.weak_type) for x, t in zip(results, types, strict=False)
        ]
        return totals + results[len(types) :]

    return stage(run, step.in_avals + [cotangent_type(var.aval) for var in linear_carry])


while_p = While("while")
