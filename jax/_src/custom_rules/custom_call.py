"""What the calls of functions with custom derivatives share.

Such a call holds Python functions, which are traced only when something has to record it. So
under plain `grad`, the user's function and rules see concrete values, and may branch on them.

Its parameters:
  call_jaxpr: the flat function, or its jaxpr once it has been closed.
  rule: the flat derivative rule, which stays Python.
  closure: the tracers that the user's rules were seen to close over.
  axis_names: those of the enclosing `vmap`s, if any has one, since the rule may refer to them.
  builtin: present if the rule is one of ours, which ends on any values, and raises on none.
"""

from __future__ import annotations

import functools
import types
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NoReturn

from jax._src import ops
from jax._src.base.errors import UnexpectedTracerError
from jax._src.base.masks import Mask
from jax._src.core import leaks, refs
from jax._src.core.effects import Effects
from jax._src.core.evaluation import evaluate
from jax._src.core.jaxpr import Jaxpr, Var
from jax._src.core.named_axes import named_axes
from jax._src.core.primitive import Axis, Batched, Primitive, usual
from jax._src.core.refs import Ref
from jax._src.core.staging import stage
from jax._src.core.trace import Tracer, current_trace, is_eager, using
from jax._src.core.values import Array, ArrayImpl
from jax._src.custom_rules.custom_writes import Writes
from jax._src.options import config
from jax._src.transforms.batch import BatchTrace, batch_call
from jax._src.transforms.discharge import discharge_jaxpr, with_values
from jax._src.transforms.split import SplitTrace
from jax._src.types import dtypes

Function = Callable[..., Sequence[Any]]

_CLOSURE_DEPTH = 4


def find_tracers(value: Any, depth: int = _CLOSURE_DEPTH) -> list[Tracer | Ref]:
    """The tracers and refs in the closures and containers near `value`.

    A rule runs long after it was defined, and cannot be traced beforehand to see what it uses,
    since it may call the function whose rule it is.
    """
    inside: Any = ()
    if isinstance(value, Tracer | Ref):
        return [value]
    if isinstance(value, types.FunctionType):
        inside = [*map(_contents, value.__closure__ or ()), *(value.__defaults__ or ())]
    elif isinstance(value, functools.partial):
        inside = [value.func, *value.args, *value.keywords.values()]
    elif isinstance(value, tuple | list | dict):
        inside = value.values() if isinstance(value, dict) else value
    return [found for item in inside for found in find_tracers(item, depth - 1)] if depth else []


def _contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # The variable is not assigned yet.
        return None


def as_function(call: Function | Jaxpr) -> Function:
    return (lambda *operands: evaluate(call, operands)) if isinstance(call, Jaxpr) else call


class ResultDims:
    """Where a mapped call's results are stacked. The first of function and rule decides."""

    def __init__(self, axis: Axis, batch_inexact: bool) -> None:
        self.axis, self.batch_inexact = axis, batch_inexact
        self.dims: list[int | None] = []

    def decide(self, results: Sequence[Batched], tangents: Sequence[Batched] = ()) -> None:
        if self.dims:
            return
        for result, tangent in zip(results, tangents or results, strict=True):
            forced = self.batch_inexact and dtypes.has_tangents(result.value.dtype)
            self.dims.append(
                next((d for d in (result.dim, tangent.dim) if d is not None), 0 if forced else None)
            )

    def place(self, results: Sequence[Batched]) -> list[Any]:
        def placed(x: Batched, dim: int | None) -> Any:
            if x.value is None or dim == x.dim:
                return x.value
            if dim is None:
                raise_batched_only_in_rule()
            return ops.batched_at(x, dim, self.axis)

        return [placed(x, dim) for x, dim in zip(results, self.dims, strict=True)]


def raise_batched_only_in_rule() -> NoReturn:
    raise ValueError(
        "Under vmap, a custom derivative rule gave a batched value where its function gives a "
        "shared one. Make the function's result depend on the batched value too."
    )


class CustomCall(Primitive):
    multiple_results = True
    hints = usual(num_consts=0, symbolic_zeros=False)

    batches_inexact_results = False
    """Whether one batched operand makes all differentiable results batched."""

    def with_captured(self, rule: Any, captured: Sequence[Any], used: int) -> Any:
        """A rule that takes values for `captured` first. The function uses the first `used`."""
        raise NotImplementedError

    def mapped(self, rule: Any, dims: Sequence[int | None], results: ResultDims) -> Any:
        """A rule for operands that are stacked along `dims`."""
        raise NotImplementedError

    def with_cells(self, rule: Any, cells: Mask, writes: Writes) -> Any:
        """A rule that takes the values of the refs `cells`, and gives their last values last."""

        def refuse(*_: Any) -> NoReturn:
            raise NotImplementedError(f"The rule of a {self} cannot take a ref from inside.")

        return refuse

    def infer(self, *types: Any, call_jaxpr: Jaxpr, **params: Any) -> list[Any]:
        return call_jaxpr.out_avals

    def effects(self, *types: Any, call_jaxpr: Jaxpr, **params: Any) -> Effects:
        return call_jaxpr.effects

    def impl(self, *operands: Any, call_jaxpr: Function | Jaxpr, **params: Any) -> Sequence[Array]:
        return as_function(call_jaxpr)(*operands)

    def body(self, *, call_jaxpr: Jaxpr, **params: Any) -> Jaxpr:
        return call_jaxpr

    def mentions(self, *, axis_names: Sequence[Hashable] = (), **params: Any) -> Sequence[Hashable]:
        return axis_names

    def close(
        self, operands: Sequence[Any], params: dict[str, Any]
    ) -> tuple[Sequence[Any], dict[str, Any]]:
        if isinstance(params["call_jaxpr"], Jaxpr):
            return operands, params
        jaxpr = stage(params["call_jaxpr"], [x.aval for x in operands])
        jaxpr, used = jaxpr.open(lambda value: not isinstance(value, ArrayImpl))
        captured = {
            id(value): value
            for value in [*used, *filter(current_trace().is_live, params["closure"])]
        }
        values = list(captured.values())
        if config.current().check_tracer_leaks:
            leaks.pardon(values)
        ignored = [Var(value.aval) for value in values[len(used) :]]
        jaxpr = jaxpr.replace(
            invars=jaxpr.invars[: len(used)] + ignored + jaxpr.invars[len(used) :]
        )
        rule = self.with_captured(params["rule"], values, len(used)) if values else params["rule"]
        params = params | {"call_jaxpr": jaxpr, "rule": rule, "closure": ()}
        if axes := named_axes():
            params["axis_names"] = tuple(axis.name for axis in axes)
        return [*values, *operands], params

    def split(
        self, trace: SplitTrace, operands: Sequence[Any], unknown: Mask, **params: Any
    ) -> Sequence[Array]:
        """A rule may apply such a function to tangents, on which not all results depend."""
        with using(trace):
            return self.impl(*operands, **params)

    def batch(
        self,
        axis: Axis,
        *operands: Batched,
        call_jaxpr: Function | Jaxpr,
        rule: Any,
        closure: Sequence[Any],
        name: str,
        **params: Any,
    ) -> list[Batched]:
        values, dims = [x.value for x in operands], [x.dim for x in operands]
        closed_over = list(map(BatchTrace(axis).unwrap, closure))
        is_batched = any(dim is not None for dim in dims)
        if isinstance(call_jaxpr, Jaxpr) and not is_batched and axis.name is None:
            shared = self.bind(
                *values, call_jaxpr=call_jaxpr, rule=rule, closure=(), name=name, **params
            )
            return [Batched(x, None) for x in shared]
        forced = any(x.dim is not None for x in closed_over) or (
            is_batched and self.batches_inexact_results
        )
        results = ResultDims(axis, forced)

        def mapped_call(*inputs: Any) -> list[Array]:
            outputs = batch_call(axis, as_function(call_jaxpr), inputs, dims)
            results.decide(outputs)
            return results.place(outputs)

        closure = tuple(x.value for x in closed_over if not isinstance(x.value, ArrayImpl))
        outputs = self.bind(
            *values,
            call_jaxpr=mapped_call,
            rule=self.mapped(rule, dims, results),
            closure=closure,
            name=name,
            **{key: value for key, value in params.items() if key != "axis_names"},
        )
        return list(map(Batched, outputs, results.dims))

    def discharge(self, operands: Sequence[Any], cells: Mask, **params: Any) -> Sequence[Array]:
        if is_eager():
            return self.impl(*operands, **params)
        if not isinstance(params["call_jaxpr"], Jaxpr):
            operands, params = self.close(operands, params)
            return self.bind(*operands, **params)

        # A rule may write refs that the function does not, so the values of all are returned.
        call = params["call_jaxpr"]
        rule = self.with_cells(params["rule"], cells, Writes.of(call, cells, params["name"]))
        pure = params | {"call_jaxpr": discharge_jaxpr(call, cells, cells), "rule": rule}
        return with_values(operands, cells, cells, lambda values: self.bind(*values, **pure))


def in_cells(values: Sequence[Any], cells: Sequence[bool]) -> list[Any]:
    """`values`, with the marked ones in new refs."""
    return [refs.new_cell(x) if flag else x for x, flag in zip(values, cells, strict=True)]


def check_closure_is_constant(perturbed: Sequence[bool]) -> None:
    if any(perturbed):
        raise UnexpectedTracerError(
            "A function with a custom derivative closes over a value that is being differentiated, "
            "which its rule does not cover. Pass that value as an argument."
        )
