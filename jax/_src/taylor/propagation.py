"""Carrying truncated Taylor series through a function, and through calls, branches and loops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jax._src import ops
from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.control.bodies import Layout
from jax._src.control.call import Call
from jax._src.control.scan import scan
from jax._src.control.while_loop import while_loop
from jax._src.core.evaluation import evaluate
from jax._src.core.jaxpr import Jaxpr, derived
from jax._src.core.primitive import REGISTRY, Primitive
from jax._src.core.staging import StagingTrace
from jax._src.core.trace import using
from jax._src.parallel.manual import Region, shard_map_p
from jax._src.taylor.series import (
    Expansion,
    Jet,
    SeriesTrace,
    WholeRule,
    runs_as_its_function,
)
from jax._src.transforms.jvp import Differentiated


class JetTrace(SeriesTrace):
    """Computes all terms of each result at once, so that nothing else of an operation is kept."""

    def __init__(self, order: int) -> None:
        super().__init__()
        self._order = order

    def process(self, primitive: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Any:
        if runs_as_its_function(primitive):
            with using(self):
                return primitive.impl(*operands, **params)
        if not any(map(self.has_series, operands)):
            return primitive.bind(*operands, **params)
        jets = [self.unwrap(x, self._order) for x in operands]
        rule = _whole_rule(primitive) or _by_expansion
        results = list(map(self.wrap, rule(primitive, self._order, jets, **params)))
        return results if primitive.multiple_results else results[0]


def _by_expansion(
    primitive: Primitive, order: int, jets: Sequence[Jet], /, **params: Any
) -> list[Jet]:
    expansion = Expansion(_whole_rule)
    result = expansion.process(primitive, list(map(expansion.wrap, jets)), params)
    results = [expansion.unwrap(x, order) for x in primitive.results(result)]
    expansion.close()
    return results


def jet_call(function: Callable[..., Sequence[Any]], order: int, jets: Sequence[Jet]) -> list[Jet]:
    """The results of a flat function, with their terms."""
    with JetTrace(order) as trace:
        results = function(*map(trace.wrap, jets))
    return [trace.unwrap(x, order) for x in results]


def _varying(jets: Sequence[Jet]) -> Mask:
    return tuple(terms is not None for _, terms in jets)


def _dense(jets: Sequence[Jet], order: int, required: Mask | None = None) -> list[Jet]:
    """The same with arrays for all terms of those that have any, or are `required` to."""
    return [
        (x, [ops.materialize(t, x.aval) for t in terms or [None] * order] if is_dense else None)
        for (x, terms), is_dense in zip(jets, required or _varying(jets), strict=True)
    ]


def _flat(jets: Sequence[Jet]) -> list[Any]:
    return [leaf for x, terms in jets for leaf in (x, *(terms or ()))]


def _repeated(items: Sequence[Any], order: int, varying: Mask) -> list[Any]:
    """Something for each value, and the same for each of its terms."""
    return _flat([(x, [x] * order * flag) for x, flag in zip(items, varying, strict=True)])


def _grouped(leaves: Sequence[Any], order: int, varying: Mask) -> list[Jet]:
    """The inverse of `_flat`."""
    rest = iter(leaves)
    return [(next(rest), [next(rest) for _ in range(order)] if flag else None) for flag in varying]


@derived
def jet_jaxpr(jaxpr: Jaxpr, order: int, varying: Mask, required: Mask | None) -> Differentiated:
    """Maps flat jets to flat jets. The `required` outputs, if given, are those that have terms."""
    with StagingTrace() as trace:
        types = _repeated(jaxpr.in_avals, order, varying)
        jets = _grouped(list(map(trace.new_input, types)), order, varying)
        results = _dense(jet_call(lambda *xs: evaluate(jaxpr, xs), order, jets), order, required)
        return Differentiated(trace.finish(_flat(results)), _varying(results))


def _run(jaxpr: Jaxpr, order: int, jets: Sequence[Jet], required: Mask) -> list[Jet]:
    program = jet_jaxpr(jaxpr, order, _varying(jets), required).jaxpr
    return _grouped(evaluate(program, _flat(jets)), order, required)


def _call(
    primitive: Primitive, order: int, jets: Sequence[Jet], /, *, jaxpr: Jaxpr, **params: Any
) -> list[Jet]:
    program, varying = jet_jaxpr(jaxpr, order, _varying(jets), None)
    results = primitive.bind(*_flat(_dense(jets, order)), jaxpr=program, **params)
    return _grouped(results, order, varying)


def _cond(
    primitive: Primitive,
    order: int,
    jets: Sequence[Jet],
    /,
    *,
    branches: Sequence[Jaxpr],
    **params: Any,
) -> list[Jet]:
    given = _varying(jets[1:])
    varying = masks.union(*(jet_jaxpr(x, order, given, None).nonzero for x in branches))
    programs = tuple(jet_jaxpr(x, order, given, varying).jaxpr for x in branches)
    results = primitive.bind(*_flat(_dense(jets, order)), branches=programs, **params)
    return _grouped(results, order, varying)


def _loop_start(
    body: Jaxpr, layout: Layout, order: int, jets: Sequence[Jet]
) -> tuple[list[Jet], Mask]:
    """A loop's operands, with terms for each carry that gains any, and which results have them."""

    def of_results(varying: Mask) -> Mask:
        return jet_jaxpr(body, order, varying, None).nonzero

    groups = layout.spread_through_carry(_varying(jets), of_results)
    results = masks.union(of_results(groups.mask()), layout.carry_outputs(groups.carry, body))
    return _dense(jets, order, groups.mask()), results


def _scan(
    _: Primitive, order: int, jets: Sequence[Jet], /, *, jaxpr: Jaxpr, **params: Any
) -> list[Jet]:
    layout = Layout(params["num_consts"], params["num_carry"])
    operands, varying = _loop_start(jaxpr, layout, order, jets)
    consts, start, scanned = layout.inputs(operands)

    def step(carry: list[Jet], rows: list[Jet]) -> tuple[list[Jet], list[Jet]]:
        return layout.outputs(_run(jaxpr, order, consts + carry + rows, varying))[1:]

    steps = {name: params[name] for name in ("length", "reverse", "unroll")}
    carry, stacked = scan(step, start, scanned, **steps)
    return carry + stacked


def _while(
    _: Primitive,
    order: int,
    jets: Sequence[Jet],
    /,
    *,
    cond_jaxpr: Jaxpr,
    body_jaxpr: Jaxpr,
    **params: Any,
) -> list[Jet]:
    count = len(body_jaxpr.outvars)
    layout = Layout(len(body_jaxpr.invars) - count, count)
    of_cond = [x for x, _ in jets[: len(cond_jaxpr.invars) - count]]
    operands, varying = _loop_start(body_jaxpr, layout, order, jets[-len(body_jaxpr.invars) :])
    consts, start, _ = layout.inputs(operands)  # type: ignore[assignment]
    return while_loop(
        lambda carry: evaluate(cond_jaxpr, of_cond + [x for x, _ in carry])[0],
        lambda carry: _run(body_jaxpr, order, consts + carry, varying),
        start,
    )


def _shard_map(
    _: Primitive,
    order: int,
    jets: Sequence[Jet],
    /,
    *,
    jaxpr: Jaxpr,
    region: Region,
    in_specs: Sequence[Any],
    out_specs: Sequence[Any],
) -> list[Jet]:
    with region.entered():
        program, varying = jet_jaxpr(jaxpr, order, _varying(jets), None)
    specs = _repeated(in_specs, order, _varying(jets)), _repeated(out_specs, order, varying)
    results = shard_map_p.apply(_flat(_dense(jets, order)), program, region, *specs)
    return _grouped(results, order, varying)


def _decomposed(
    primitive: Primitive, order: int, jets: Sequence[Jet], /, **params: Any
) -> list[Jet]:
    """For a primitive whose derivative is a larger one of its own kind."""
    expand: Any = primitive.expand
    return jet_call(lambda *xs: primitive.results(expand(*xs, **params)), order, jets)


_RULES: dict[str, WholeRule] = {
    "cond": _cond,
    "scan": _scan,
    "while": _while,
    "shard_map": _shard_map,
    "expm": _decomposed,
    "expm_frechet": _decomposed,
    "pallas_call": _decomposed,
}


def _whole_rule(primitive: Primitive) -> WholeRule | None:
    """The table goes by name, so that this module need not load the libraries that it names."""
    if isinstance(primitive, Call) and type(primitive).jvp is Call.jvp:
        return _call
    return _RULES.get(primitive.name) if REGISTRY.get(primitive.name) is primitive else None
