"""Running one of several functions."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from jax._src import ops
from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.control.bodies import share_captured, trace_body
from jax._src.control.call import check_operands, is_trivial, separate_tangents
from jax._src.control.idle_lanes import evaluate_active
from jax._src.core import effects
from jax._src.core.annotations import agree, is_users
from jax._src.core.evaluation import evaluate
from jax._src.core.functions import TracedFunction
from jax._src.core.jaxpr import Jaxpr, Var, derived
from jax._src.core.primitive import Axis, Batched, Primitive, PrunedCall, Tangent
from jax._src.core.staging import stage
from jax._src.core.trace import Tracer
from jax._src.core.values import Array, ArrayLike, as_array, as_operand
from jax._src.graph.nodes import Node
from jax._src.options import config
from jax._src.pytrees import tree
from jax._src.transforms.batch import BatchTrace, batch_jaxpr, leading
from jax._src.transforms.discharge import discharge_jaxpr, with_values, written_inputs
from jax._src.transforms.instrument import evaluate_where
from jax._src.transforms.jvp import jvp_jaxpr
from jax._src.transforms.lower import Lowering
from jax._src.transforms.prune import prune_jaxpr
from jax._src.transforms.split import SplitTrace, split_jaxpr
from jax._src.transforms.transpose import linear_mask, transpose_jaxpr
from jax._src.types import dtypes

Branches = tuple[Jaxpr, ...]
Platforms = tuple[tuple[str, ...] | None, ...]
"""For each branch, the platforms that it is for. None stands for all others."""

_NO_OPERAND: Any = object()


def cond(
    pred: Any,
    true_fun: Callable[..., Any],
    false_fun: Callable[..., Any],
    *operands: Any,
    operand: Any = _NO_OPERAND,
) -> Any:
    """Runs one of two functions, chosen by a value that may be traced.

    This is the `if` of compiled code. Both functions are traced, and must return the same
    structure, shapes and dtypes. Only one runs, unless `vmap` makes `pred` vary. To choose element
    by element, use `jnp.where`.

    The older form `cond(pred, x, true_fun, y, false_fun)`, in which each function has its own
    operand, works too.

    Args:
      pred: a scalar boolean, or a number, which counts as true unless it is zero.
      true_fun: is called with `operands` if `pred` is true.
      false_fun: is called with `operands` otherwise.
      *operands: arrays or pytrees. The functions may also close over values.
      operand: a single operand, given by name in place of `operands`.

    Returns:
      What the chosen function returns.

    Examples:
      >>> @jax.jit
      ... def collatz(n):
      ...     return jax.lax.cond(n % 2 == 0, lambda n: n // 2, lambda n: 3 * n + 1, n)
      >>> print(collatz(10), collatz(5))
      5 16
    """
    if not callable(true_fun) and len(operands) == 2 and callable(operands[1]):
        x, of_x, (y, of_y) = true_fun, false_fun, operands
        return cond(pred, lambda x, _: of_x(x), lambda _, y: of_y(y), x, y, operand=operand)
    flag = as_array(pred, "The predicate of cond")
    if flag.shape or dtypes.kind(flag.dtype) not in "biuf":
        raise TypeError(
            f"cond: pred must be a scalar boolean or number, got {flag.aval.str_short()}."
        )
    index = ops.convert(ops.convert(flag, dtypes.bool_), dtypes.int32)
    named = {"false_fun": false_fun, "true_fun": true_fun}
    return run_branch("cond", index, named, _operands("cond", operands, operand))


def switch(
    index: ArrayLike,
    branches: Sequence[Callable[..., Any]],
    *operands: Any,
    operand: Any = _NO_OPERAND,
) -> Any:
    """Runs one of several functions, chosen by an index that may be traced.

    All are traced, and must return the same structure, shapes and dtypes. Only one runs, unless
    `vmap` makes `index` vary.

    Args:
      index: an integer scalar. One out of range picks the nearest branch, so -1 picks the first.
      branches: a sequence of functions.
      *operands: the arrays or pytrees to call the chosen function with.
      operand: a single operand, given by name in place of `operands`.

    Returns:
      `branches[index](*operands)`.

    Examples:
      >>> branches, x = [jnp.min, jnp.mean, jnp.max], jnp.array([1.0, 2.0, 6.0])
      >>> print(jax.lax.switch(1, branches, x), jax.lax.switch(99, branches, x))
      3.0 6.0
    """
    number, branches = as_array(index, "The index of switch"), list(branches)
    if number.shape or not dtypes.is_integer(number.dtype):
        raise TypeError(
            f"switch: the index must be an integer scalar, got {number.aval.str_short()}."
        )
    if not branches:
        raise ValueError("switch needs at least one branch.")
    operands = tuple(_operands("switch", operands, operand))
    if len(branches) == 1 and callable(branches[0]):
        return branches[0](*operands)
    number = ops.as_index(number)
    number = ops.clamp(ops.constant(number, 0), number, ops.constant(number, len(branches) - 1))
    named = {f"branch {i}": branch for i, branch in enumerate(branches)}
    number = ops.convert(number, dtypes.int32)
    return run_branch("switch", number, named, operands)


def _operands(name: str, operands: Sequence[Any], operand: Any) -> Sequence[Any]:
    if operand is _NO_OPERAND:
        return operands
    if operands:
        raise TypeError(f"{name} takes positional operands or `operand=`, not both.")
    return (operand,)


def branch_for(platform: str, platforms: Platforms) -> int:
    name = "cuda" if platform == "gpu" else platform
    for index, names in enumerate(platforms):
        if names is not None and name in names:
            return index
    if None in platforms:
        return platforms.index(None)
    listed = ", ".join(name for names in platforms for name in names or ())
    raise NotImplementedError(
        f"platform_dependent has functions for {listed}, but none for {platform} and no default."
    )


def run_branch(
    name: str,
    index: Array,
    functions: dict[str, Callable[..., Any]],
    operands: Sequence[Any],
    **params: Any,
) -> Any:
    """Calls one of `functions`, whose keys name them in messages."""
    if config.current().disable_jit and not isinstance(index, Tracer):
        return list(functions.values())[int(index)](*operands)
    values = [as_operand(leaf, f"An operand of {name}") for leaf in tree.leaves(operands)]
    traced = [
        trace_body(name, function, operands, [x.aval for x in values])
        for function in functions.values()
    ]
    is_strict = all(map(is_users, functions.values()))
    _check_results_agree(name, dict(zip(functions, traced, strict=True)), is_strict)
    branches, consts = share_captured(traced)
    inputs = [*consts, *values]
    results = cond_p.bind(index, *inputs, branches=branches, **params)
    # What every branch passes on does not depend on the index, so a vmap of that leaves it shared.
    sources = map(set, zip(*map(_passed_on, branches), strict=True))
    return traced[0].result_structure.unflatten(
        result if len(places) > 1 or None in places else inputs[places.pop()]
        for result, places in zip(results, sources, strict=True)
    )


@derived
def _passed_on(branch: Jaxpr) -> list[int | None]:
    """For each output, the place of the input that it is, if any."""
    places = {id(var): place for place, var in enumerate(branch.invars)}
    return [places.get(id(atom)) for atom in branch.outvars]


def _check_results_agree(name: str, branches: dict[str, TracedFunction], is_strict: bool) -> None:
    (first_name, first), *others = branches.items()
    for other_name, other in others:
        if other.result_structure != first.result_structure:
            raise TypeError(
                f"{name}: the branches must return the same pytree structure.\n  {first_name} "
                f"returns {first.result_structure} and {other_name} returns "
                f"{other.result_structure}."
            )
        for i, (a, b) in enumerate(zip(first.jaxpr.out_avals, other.jaxpr.out_avals, strict=True)):
            if not a.matches(b) or ((is_strict or a.unreduced != b.unreduced) and not agree(a, b)):
                raise TypeError(
                    f"{name}: the branches must have equal output types.\n  The result"
                    f"{tree.leaf_paths(first.result_structure)[i]} is {a.str_short()} in "
                    f"{first_name} and {b.str_short()} in {other_name}."
                )


class Cond(Primitive):
    """The first operand is a branch's index, which is in range. Each branch takes the rest.

    With the parameter `branches_platforms`, the index is that of the platform, and one branch is
    compiled.
    """

    holds = "control_flow"
    passes_mapped_refs = True

    multiple_results = True

    def bind_after(self, first: Sequence[Any], operands: Sequence[Any], **params: Any) -> Any:
        return self.bind(operands[0], *first, *operands[1:], **params)

    def infer(self, index: Any, *types: Any, branches: Branches, **params: Any) -> list[Any]:
        check_operands(self, branches[0].in_avals, types)
        return branches[0].out_avals

    def effects(self, *types: Any, branches: Branches, **params: Any) -> effects.Effects:
        return effects.shifted((effect for branch in branches for effect in branch.effects), 1)

    def impl(
        self, index: Array, *operands: Array, branches: Branches, **params: Any
    ) -> list[Array]:
        types = self.infer(index.aval, *[x.aval for x in operands], branches=branches, **params)
        results = zip(evaluate(branches[int(index)], operands), types, strict=True)
        return [ops.convert(x, aval.dtype, aval.weak_type) for x, aval in results]

    def jvp(
        self,
        primals: Sequence[Any],
        tangents: Sequence[Tangent],
        /,
        *,
        branches: Branches,
        **params: Any,
    ) -> tuple[list[Array], list[Tangent]]:
        perturbed = masks.present(tangents[1:])
        nonzero = masks.union(*(jvp_jaxpr(branch, perturbed).nonzero for branch in branches))
        branches = tuple(jvp_jaxpr(branch, perturbed, nonzero).jaxpr for branch in branches)
        return separate_tangents(
            self.bind(*primals, *masks.drop_none(tangents), branches=branches, **params), nonzero
        )

    def split(
        self,
        trace: SplitTrace,
        operands: Sequence[Any],
        unknown: Mask,
        *,
        branches: Branches,
        **params: Any,
    ) -> list[Array]:
        if unknown[0]:
            return trace.record(self, operands, params | {"branches": branches})
        parts = _split_branches(branches[0], branches[1:], unknown[1:])
        known = masks.where_not(unknown, operands)
        results = (
            []
            if all(map(is_trivial, parts.known))
            else self.bind(*known, branches=parts.known, **params)
        )
        residuals = results[parts.unknown_outputs.count(False) :]
        later = trace.record(
            self,
            known + residuals + masks.where(unknown, operands),
            params | {"branches": parts.unknown},
        )
        return masks.merge(parts.unknown_outputs, later, results)

    def transpose(
        self,
        cotangents: Sequence[Tangent],
        index: Array,
        *operands: Any,
        branches: Branches,
        **params: Any,
    ) -> list[Tangent]:
        linear, given = linear_mask(operands), masks.present(cotangents)
        nonzero = masks.union(
            *(transpose_jaxpr(branch, linear, given).nonzero for branch in branches)
        )
        branches = tuple(
            transpose_jaxpr(branch, linear, given, nonzero).jaxpr for branch in branches
        )
        inputs = masks.where_not(linear, operands) + masks.drop_none(cotangents)
        return [
            None,
            *masks.spread(nonzero, self.bind(index, *inputs, branches=branches, **params)),
        ]

    def batch(
        self, axis: Axis, index: Batched, *operands: Batched, branches: Branches, **params: Any
    ) -> list[Batched]:
        values, dims = [x.value for x in operands], tuple(x.dim for x in operands)
        if index.dim is not None:
            with BatchTrace(axis) as trace:
                inputs = [trace.wrap(*x) for x in (index, *operands)]
                if trace.has_mapped_ref(inputs):  # Each lane keeps the writes of one branch.
                    params["branches"] = branches
                    return list(map(trace.unwrap, trace.bind_on_copies(self, inputs, params)))
                return list(map(trace.unwrap, _select_branch(branches, *inputs)))
        batched = masks.union(*(batch_jaxpr(branch, axis, dims).batched for branch in branches))
        branches = tuple(batch_jaxpr(branch, axis, dims, batched).jaxpr for branch in branches)
        return list(
            map(
                Batched,
                self.bind(index.value, *values, branches=branches, **params),
                leading(batched),
            )
        )

    def prune(self, used: Mask, *, branches: Branches, **params: Any) -> PrunedCall:
        pruned = [prune_jaxpr(branch, used) for branch in branches]
        inputs = masks.union(*(branch.used_inputs for branch in pruned))
        return PrunedCall(
            (True, *inputs), used, params | {"branches": tuple(b.taking(inputs) for b in pruned)}
        )

    def discharge(
        self, operands: Sequence[Any], cells: Mask, *, branches: Branches, **params: Any
    ) -> list[Array]:
        written = written_inputs(branches, cells[1:])
        pure = tuple(discharge_jaxpr(branch, cells[1:], written) for branch in branches)
        return with_values(
            operands, cells, (False, *written), lambda xs: self.bind(*xs, branches=pure, **params)
        )

    def lower(
        self,
        out: Lowering,
        result: list[Any],
        index: Node,
        *operands: Node,
        branches: Branches,
        **params: Any,
    ) -> list[Node]:
        if "branches_platforms" in params:
            return out.walk(
                branches[branch_for(out.platform, params["branches_platforms"])], operands
            )
        regions = [out.region([], lambda b=branch: out.walk(b, operands)) for branch in branches]
        return out.multi_op("case", index, types=result, regions=regions)


def _select_branch(branches: Branches, index: Array, *operands: Any) -> list[Array]:
    """Runs every branch, and keeps the results of one."""
    for effect in (effect for branch in branches for effect in branch.effects):
        if isinstance(effect, effects.WriteEffect):
            raise NotImplementedError(
                "vmap of a cond with a batched predicate cannot write to a ref from outside."
            )
        if isinstance(effect, effects.IOEffect):
            raise NotImplementedError(
                "IO effect not supported in vmap-of-cond: with a batched predicate, every branch "
                "runs. Use `lax.map`, or a debug callback."
            )

    def run(number: int, branch: Jaxpr) -> list[Array]:
        # A branch that is not taken must add no NaN to the gradient.
        taken = ops.eq(index, ops.constant(index, number))
        is_read = tuple(effects.ReadEffect(i) in branch.effects for i in range(len(operands)))
        values = [ops.read_ref(x) if flag else x for x, flag in zip(operands, is_read, strict=True)]
        if any(is_read):
            branch = discharge_jaxpr(branch, is_read, (False,) * len(is_read))
        inputs = [
            ops.select(taken, x, ops.stop_gradient(x))
            if isinstance(x, Array) and dtypes.is_inexact(x.dtype)
            else x
            for x in values
        ]
        guarded = functools.partial(evaluate_active, _run_if_any, taken)
        return evaluate_where(taken, branch, inputs, guarded)

    columns = zip(*(run(*pair) for pair in enumerate(branches)), strict=True)
    return [ops.select_n(index, *column) for column in columns]


def _run_if_any(active: Array, jaxpr: Jaxpr, operands: Sequence[Any]) -> list[Array]:
    """If no lane takes a branch, no values are safe for its hazards, so they are skipped."""
    index = ops.convert(ops.reduce_or(active, [0]), dtypes.int32)
    return cond_p.bind(index, *operands, branches=(_zeros_in_place_of(jaxpr), jaxpr))


@derived
def _zeros_in_place_of(jaxpr: Jaxpr) -> Jaxpr:
    return stage(lambda *_: [ops.filled(aval, 0) for aval in jaxpr.out_avals], jaxpr.in_avals)


def padded(branches: Sequence[Jaxpr], count: int) -> Branches:
    """After `count` outputs, each branch gives the rest of all, with zeros for the others'."""

    def widened(number: int) -> Jaxpr:
        def run(*inputs: Any) -> list[Array]:
            results = evaluate(branches[number], inputs)
            groups = [
                results[count:]
                if i == number
                else [ops.filled(x, 0) for x in other.out_avals[count:]]
                for i, other in enumerate(branches)
            ]
            return results[:count] + [x for group in groups for x in group]

        return stage(run, branches[number].in_avals)

    return tuple(map(widened, range(len(branches))))


class _SplitBranches(NamedTuple):
    """Each known branch returns the residuals of all, with zeros for those of the others.

    Each unknown branch takes the known operands, those residuals and the unknown operands.
    """

    known: Branches
    unknown: Branches
    unknown_outputs: Mask


@derived
def _split_branches(first: Jaxpr, others: Branches, unknown: Mask) -> _SplitBranches:
    outputs = masks.union(
        *(split_jaxpr(branch, unknown).unknown_outputs for branch in (first, *others))
    )
    parts = [split_jaxpr(branch, unknown, outputs) for branch in (first, *others)]
    count = outputs.count(False)
    residual_types = [part.known.out_avals[count:] for part in parts]

    def unknown_branch(number: int) -> Jaxpr:
        part = parts[number]
        known = [Var(aval) for aval in part.known.in_avals]
        computed = [[Var(aval) for aval in types] for types in residual_types]
        own = dict(zip(part.residuals(known, computed[number]), part.unknown.invars, strict=False))
        leading_vars = [own.get(var, var) for group in [known, *computed] for var in group]
        return part.unknown.replace(invars=leading_vars + part.unknown.invars[len(own) :])

    numbers = range(len(parts))
    return _SplitBranches(
        padded([part.known for part in parts], count), tuple(map(unknown_branch, numbers)), outputs
    )


cond_p = Cond("cond")
