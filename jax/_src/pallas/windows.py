"""Running a kernel on blocks that stay where they lie, so that no block is copied out and back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from jax._src import ops
from jax._src.core import refs
from jax._src.core.evaluation import Environment
from jax._src.core.jaxpr import Jaxpr, JaxprEqn
from jax._src.core.refs import Ref
from jax._src.core.staging import stage
from jax._src.core.values import Array
from jax._src.ops.parts import Part
from jax._src.ops.ref_access import addupdate_p, get_p, swap_p
from jax._src.refs.indices import composed
from jax._src.transforms.strip_effects import map_jaxprs
from jax._src.types.array_type import RefType


class Window(NamedTuple):
    """Stands for a ref of the part's shape."""

    ref: Ref
    part: Part


def evaluate_on_windows(jaxpr: Jaxpr, arguments: Sequence[Any]) -> list[Array]:
    """Like `evaluate`, where a `Window` may take the place of a ref."""
    environment = Environment(jaxpr)
    environment.write(jaxpr.invars, arguments)
    for eqn in jaxpr.eqns:
        operands = environment.read(eqn.invars)
        if Window not in map(type, operands):
            environment.run(eqn)
        elif eqn.primitive in (get_p, swap_p, addupdate_p):
            environment.write(eqn.outvars, _access(eqn, *operands))
        elif eqn.primitive.holds in ("control_flow", "call"):
            environment.write(eqn.outvars, _enter(eqn, operands))
        else:
            environment.write(eqn.outvars, _on_copies(eqn, operands))
    return environment.read(jaxpr.outvars)


def _access(eqn: JaxprEqn, window: Window, *others: Array) -> Sequence[Array]:
    primitive: Any = eqn.primitive
    count, part = int(primitive is not get_p), eqn.rule_params.get("part")
    inner = Part.whole(window.part.shape) if part is None else part.with_arrays(others[count:])
    result = primitive.apply(window.ref, *others[:count], part=composed(window.part, inner))
    return primitive.results(result)


def _enter(eqn: JaxprEqn, operands: list[Any]) -> Sequence[Array]:
    """Its jaxprs take the windows' starts first, and the whole refs in the place of the windows."""
    given = [x for x in operands if isinstance(x, Ref | Window)]
    starts = [array for x in given if isinstance(x, Window) for array in x.part.arrays]

    def widened(jaxpr: Jaxpr) -> Jaxpr:
        places = [i for i, aval in enumerate(jaxpr.in_avals) if isinstance(aval, RefType)]
        # The condition of a loop takes no refs.
        windows = {i: x for i, x in zip(places, given, strict=False) if isinstance(x, Window)}

        def run(*inputs: Any) -> list[Array]:
            arrays, own = iter(inputs), list(inputs[len(starts) :])
            for i, window in windows.items():
                own[i] = Window(own[i], window.part.with_arrays(arrays))
            return evaluate_on_windows(jaxpr, own)

        types = [windows[i].ref.aval if i in windows else x for i, x in enumerate(jaxpr.in_avals)]
        return stage(run, [*(x.aval for x in starts), *types])

    primitive: Any = eqn.primitive
    params = map_jaxprs(eqn.rule_params, widened)
    whole = [x.ref if isinstance(x, Window) else x for x in operands]
    if primitive.holds == "call":
        return primitive.bind(*starts, *whole, **params)
    return primitive.bind_after(starts, whole, **params)


def _on_copies(eqn: JaxprEqn, operands: list[Any]) -> Sequence[Array]:
    cells = [refs.new_cell(ops.read_ref(*x)) if isinstance(x, Window) else x for x in operands]
    results = eqn.primitive.results(eqn.primitive.bind(*cells, **eqn.rule_params))
    for x, cell in zip(operands, cells, strict=True):
        if isinstance(x, Window):
            ops.write_ref(x.ref, refs.load(cell), x.part)
    return results
