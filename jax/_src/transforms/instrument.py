"""Turning the checks in a program into a `Failure` that it returns.

`checkify`, the checked mode and `debug_nans` are all this pass. It has no rules for loops and
branches: their jaxprs write to refs, and `discharge` threads those through.
"""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from jax._src import ops
from jax._src.base import source
from jax._src.core import refs
from jax._src.core.evaluation import Environment, evaluate
from jax._src.core.jaxpr import Jaxpr, JaxprEqn, derived
from jax._src.core.scopes import within
from jax._src.core.staging import stage
from jax._src.core.values import Array, scalar
from jax._src.ops.failures import CODE, Failure, Handler, Site, check_p, first_of_stacked
from jax._src.transforms.decompose import general_decomposition
from jax._src.transforms.strip_effects import map_jaxprs, strip_function_effects
from jax._src.types import dtypes


class Step(NamedTuple):
    """An equation that has run, and what may have failed in it."""

    eqn: JaxprEqn
    operands: list[Any]
    results: list[Any]
    failures: list[Failure]


@dataclasses.dataclass(frozen=True)
class Inspector:
    """Says what to collect. It keys caches, so a subclass is a frozen dataclass too.

    Attributes:
      handlers: whose `check` equations to collect. Others stay in the program.
    """

    handlers: frozenset[Handler]

    def wants(self, site: Site) -> bool:
        """Whether a collected check counts. Otherwise it is dropped."""
        return True

    def inspect(self, eqn: JaxprEqn, operands: list[Any], results: list[Any]) -> list[Failure]:
        """The automatic checks of an equation that the pass does not look into."""
        return []

    def conclude(self, jaxpr: Jaxpr, steps: list[Step]) -> list[Failure]:
        """The failures of a whole jaxpr, of which the first is reported."""
        return [failure for step in steps for failure in step.failures]


class Instrumented(NamedTuple):
    """A jaxpr that returns the arrays of a `Failure` last, unless there are no sites."""

    jaxpr: Jaxpr
    sites: tuple[Site, ...]
    num_results: int

    def separate(self, outputs: Sequence[Array]) -> tuple[list[Array], Failure | None]:
        count = self.num_results
        failure = Failure.unpack(self.sites, outputs[count:]) if self.sites else None
        return list(outputs[:count]), failure

    def run(self, operands: Sequence[Any]) -> tuple[list[Array], Failure | None]:
        return self.separate(evaluate(self.jaxpr, operands))


@derived
def instrument(jaxpr: Jaxpr, inspector: Inspector) -> Instrumented:
    sites: list[Site] = []

    def run(*inputs: Any) -> list[Array]:
        environment = Environment(jaxpr)
        environment.write(jaxpr.invars, inputs)
        steps = []
        for eqn in jaxpr.eqns:
            with source.pretending(eqn.location), within(eqn.scope):
                steps.append(_run(eqn, environment.read(eqn.invars), inspector))
            environment.write(eqn.outvars, steps[-1].results)
        results = environment.read(jaxpr.outvars)
        if failures := inspector.conclude(jaxpr, steps):
            failure = Failure.first_of(failures)
            sites.extend(failure.sites)
            results += failure.arrays
        return results

    instrumented = stage(run, jaxpr.in_avals)
    if not sites and inspector.handlers.isdisjoint(jaxpr.effects):
        instrumented = jaxpr
    return Instrumented(instrumented, tuple(sites), len(jaxpr.outvars))


def evaluate_where(
    condition: Array,
    jaxpr: Jaxpr,
    operands: Sequence[Any],
    run: Callable[[Jaxpr, Sequence[Any]], list[Array]],
) -> list[Array]:
    """Runs `jaxpr`, whose checks count only if `condition` holds, as for a branch under `vmap`."""
    handlers = sorted((x for x in jaxpr.effects if isinstance(x, Handler)), key=lambda x: x.name)
    if not handlers:
        return run(jaxpr, operands)
    instrumented = instrument(jaxpr, Inspector(frozenset(handlers[:1])))
    results, failure = instrumented.separate(
        evaluate_where(condition, instrumented.jaxpr, operands, run)
    )
    if failure is not None:
        failure.only_if(condition).report(handlers[0])
    return results


def _run(eqn: JaxprEqn, operands: list[Any], inspector: Inspector) -> Step:
    primitive, params = eqn.primitive, eqn.rule_params
    if primitive is check_p and params["handler"] in inspector.handlers:
        return Step(
            eqn, operands, [], _wanted(Failure.unpack(params["sites"], operands), inspector)
        )
    if hasattr(primitive, "when_inspected"):
        return Step(eqn, operands, primitive.when_inspected(operands), [])
    if primitive.holds == "control_flow":  # Its jaxprs may take refs before their other inputs.
        return _run_through_refs(eqn, operands, inspector)
    if primitive.holds == "manual":
        return _run_on_each_device(eqn, operands, inspector)
    if primitive.holds == "call":
        inner = instrument(params["jaxpr"], inspector)
        outputs = primitive.bind(*operands, **params | {"jaxpr": inner.jaxpr})
        results, failure = inner.separate(outputs)
        return Step(eqn, operands, results, [failure] if failure else [])
    if (body := _decomposition(eqn, inspector)) is not None:
        inner = instrument(body, inspector)
        if inner.jaxpr is not body:
            if callable(params.get("rule")):
                results, failure = _run_custom_call(eqn, operands, inner, inspector.handlers)
            else:
                results, failure = inner.run(operands)
            return Step(eqn, operands, results, [failure] if failure else [])
    results = list(primitive.results(primitive.bind(*operands, **params)))
    return Step(eqn, operands, results, inspector.inspect(eqn, operands, results))


def _decomposition(eqn: JaxprEqn, inspector: Inspector) -> Jaxpr | None:
    if inspector.handlers.isdisjoint(eqn.effects):
        return eqn.primitive.body(**eqn.rule_params)
    if (body := general_decomposition(eqn, [atom.aval for atom in eqn.invars])) is None:
        raise NotImplementedError(f"A check cannot be carried out of {eqn.primitive}.")
    return body


def _run_on_each_device(eqn: JaxprEqn, operands: list[Any], inspector: Inspector) -> Step:
    """Each device returns its own failure, and that of the first device counts."""
    region = eqn.rule_params["region"]
    with region.entered():
        inner = instrument(eqn.rule_params["jaxpr"], inspector)
        count = inner.num_results

        def stacking(*inputs: Any) -> list[Array]:
            outputs = evaluate(inner.jaxpr, inputs)
            return outputs[:count] + [ops.expand_dims(x, [0]) for x in outputs[count:]]

        jaxpr = stage(stacking, inner.jaxpr.in_avals)
    out_specs = (*eqn.rule_params["out_specs"], *[(region.axes,)] * (len(jaxpr.outvars) - count))
    outputs = eqn.primitive.bind(
        *operands, **eqn.rule_params | {"jaxpr": jaxpr, "out_specs": out_specs}
    )
    failures = [first_of_stacked(inner.sites, outputs[count:])] if inner.sites else []
    return Step(eqn, operands, outputs[:count], failures)


def _run_custom_call(
    eqn: JaxprEqn, operands: list[Any], body: Instrumented, handlers: frozenset[Handler]
) -> tuple[list[Array], Failure | None]:
    """Runs the function apart from its rule, and passes its results through a call that has it.

    The rule cannot report a failure, so its own checks are left out.
    """
    results, failure = body.run(
        [
            ops.stop_gradient(x) if isinstance(x, Array) and dtypes.is_inexact(x.dtype) else x
            for x in operands
        ]
    )
    inputs, count = [*results, *operands], len(results)
    primitive: Any = eqn.primitive
    rule = strip_function_effects(eqn.rule_params["rule"], handlers)
    params = eqn.rule_params | {
        "call_jaxpr": stage(lambda *xs: xs[:count], [x.aval for x in inputs]),
        "rule": primitive.with_captured(rule, [object() for _ in results], 0),
    }
    return list(primitive.bind(*inputs, **params)), failure


def _wanted(failure: Failure, inspector: Inspector) -> list[Failure]:
    unwanted = [code for code, site in enumerate(failure.sites, 1) if not inspector.wants(site)]
    if len(unwanted) == len(failure.sites):
        return []
    for code in unwanted:
        failure = failure.only_if(ops.ne(failure.code, scalar(code, CODE.dtype)))
    return [failure]


def _run_through_refs(eqn: JaxprEqn, operands: list[Any], inspector: Inspector) -> Step:
    parts = {jaxpr: instrument(jaxpr, inspector) for jaxpr in eqn.subjaxprs()}
    sites = tuple(site for part in parts.values() for site in part.sites)
    if not sites:
        params = map_jaxprs(eqn.rule_params, lambda jaxpr: parts[jaxpr].jaxpr)
        return Step(eqn, operands, eqn.primitive.bind(*operands, **params), [])
    cells = [refs.new_cell(x) for x in Failure.none(sites).arrays]
    counts = (len(part.sites) for part in parts.values())
    offsets = dict(zip(parts, itertools.accumulate(counts, initial=0), strict=False))

    def recording(jaxpr: Jaxpr) -> Jaxpr:
        run = _recording(parts[jaxpr], sites, offsets[jaxpr], len(cells))
        return stage(run, [cell.aval for cell in cells] + jaxpr.in_avals)

    params = map_jaxprs(eqn.rule_params, recording)
    assert eqn.primitive.bind_after is not None
    results = eqn.primitive.bind_after(cells, operands, **params)
    return Step(eqn, operands, results, [Failure.unpack(sites, list(map(refs.load, cells)))])


def _recording(
    part: Instrumented, sites: tuple[Site, ...], offset: int, count: int
) -> Callable[..., list[Array]]:
    """A function of `count` refs and the part's inputs, which keeps the first failure in those."""

    def run(*inputs: Any) -> list[Array]:
        results, failure = part.run(inputs[count:])
        if failure is not None:
            earlier = Failure.unpack(sites, [ops.read_ref(ref) for ref in inputs[:count]])
            first = earlier.replaced_by(failure.only_if(ops.bitwise_not(earlier.happened)), offset)
            for ref, old, new in zip(inputs, earlier.arrays, first.arrays, strict=False):
                if new is not old:
                    ops.write_ref(ref, new)
        return results

    return run
