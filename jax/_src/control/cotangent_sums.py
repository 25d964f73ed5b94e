"""Adding cotangents in the body of a backward loop only where they are not zero.

The cotangent of `x[i]` is an array like `x`, with zeros in all other places. If each step made that
and added it, the gradient of a loop over a long array would take quadratic time.
"""

from __future__ import annotations

import collections
import math
from collections.abc import Sequence

from jax._src import ops
from jax._src.core.evaluation import Environment
from jax._src.core.jaxpr import Atom, Jaxpr, JaxprEqn, Literal
from jax._src.core.staging import stage
from jax._src.core.values import Array
from jax._src.transforms.decompose import inline_calls
from jax._src.transforms.prune import prune_jaxpr
from jax._src.types import dtypes, shapes
from jax._src.types.dimensions import is_known_below

# A smaller array is added to as quickly as a part of it is.
_FEWEST_ELEMENTS = 256
_MOST_REPEATS = 2
# For each primitive that may put a piece among zeros: the positions of the zeros and of the piece.
_PLACINGS = {"dynamic_update_slice": (0, 1), "scatter-add": (0, 2), "pad": (1, 0)}


def adding_in_place(body: Jaxpr) -> Jaxpr:
    """The same body, in which a sum with such an array changes a part of its other term."""
    if not _places_any(body):
        return body
    flat = inline_calls(body)
    terms = _Terms(flat)
    if not (sums := terms.sums_with_pieces()):
        return body

    def step(*inputs: Array) -> list[Array]:
        values = Environment(flat)
        values.write(flat.invars, inputs)
        for eqn in flat.eqns:
            if summands := sums.get(eqn):
                (first, *others), (result,) = summands, eqn.outvars
                total = ops.convert(
                    values.read([first])[0], result.aval.dtype, result.aval.weak_type
                )
                values[result] = ops.reshape(terms.add(values, total, others), result.aval.shape)
            else:
                values.run(eqn)
        return values.read(flat.outvars)

    return prune_jaxpr(stage(step, body.in_avals)).jaxpr


def _is_large(x: Atom) -> bool:
    return is_known_below(_FEWEST_ELEMENTS - 1, x.aval.size)


def _places_any(jaxpr: Jaxpr) -> bool:
    return any(
        (eqn.primitive.name in _PLACINGS and _is_large(eqn.outvars[0]))
        or (eqn.primitive.transparent and any(map(_places_any, eqn.subjaxprs())))
        for eqn in jaxpr.eqns
    )


class _Terms:
    """Looks at how the variables of a jaxpr are made."""

    def __init__(self, jaxpr: Jaxpr) -> None:
        self._eqns = jaxpr.eqns
        self._makers: dict[Atom, JaxprEqn] = {x: eqn for eqn in jaxpr.eqns for x in eqn.outvars}
        self._uses = collections.Counter(x for eqn in jaxpr.eqns for x in eqn.invars)
        self._uses.update(jaxpr.outvars)
        self._absorbed: set[JaxprEqn] = set()

    def sums_with_pieces(self) -> dict[JaxprEqn, list[Atom]]:
        """The last `add` of each such sum, with its summands. Those that are pieces come last."""
        sums = {}
        for eqn in reversed(self._eqns):
            if eqn.primitive.name != "add" or eqn in self._absorbed or not _passes_on(eqn):
                continue
            if _is_large(eqn.outvars[0]) and not eqn.outvars[0].aval.is_annotated:
                summands = sorted(self._summands(eqn.invars), key=lambda x: bool(self._placing(x)))
                if self._placing(summands[-1]):
                    sums[eqn] = summands
        return sums

    def _maker(self, x: Atom) -> JaxprEqn | None:
        """None also if something else needs `x`, which then must be made anyway."""
        is_private = not isinstance(x, Literal) and self._uses[x] == 1
        return self._makers.get(x) if is_private and not x.aval.is_annotated else None

    def _is_zero(self, x: Atom) -> bool:
        if isinstance(x, Literal):
            return bool(x.val == 0)
        eqn = self._makers.get(x)
        return bool(
            eqn and eqn.primitive.name == "broadcast_in_dim" and self._is_zero(eqn.invars[0])
        )

    def _summands(self, terms: Sequence[Atom]) -> list[Atom]:
        """Those that have the same sum, each with its elements in the same order."""
        pending, found = list(reversed(terms)), []
        while pending:
            eqn = self._maker(x := pending.pop())
            if eqn and _passes_on(eqn):
                pending += reversed(eqn.invars)
                self._absorbed.add(eqn)
            else:
                found.append(x)
        return found

    def _placing(self, x: Atom) -> JaxprEqn | None:
        """The equation that makes `x` of zeros and of a smaller piece, if there is one."""
        if not (eqn := self._maker(x)) or eqn.primitive.name not in _PLACINGS:
            return None
        zeros, piece = (eqn.invars[i] for i in _PLACINGS[eqn.primitive.name])
        has_gaps = any(gap for *_, gap in eqn.rule_params.get("padding_config", ()))
        is_small = is_known_below(2 * piece.aval.size, x.aval.size)
        if eqn.primitive.name == "scatter-add" and _may_repeat_often(eqn):
            is_small &= not eqn.rule_params["dimension_numbers"].operand_batching_dims
            is_small &= is_known_below(math.prod(eqn.invars[1].aval.shape[:-1]) ** 2, x.aval.size)
        return eqn if is_small and not has_gaps and self._is_zero(zeros) else None

    def add(self, values: Environment, total: Array, summands: Sequence[Atom]) -> Array:
        """Their sum with `total`, in its dtype and shape."""
        shape = total.shape
        for x in summands:
            total = ops.reshape(total, x.aval.shape)
            if eqn := self._placing(x):
                total = self._add_piece(values, total, eqn)
            else:
                total = ops.add(total, ops.convert_like(values.read([x])[0], total))
        return ops.reshape(total, shape)

    def _add_piece(self, values: Environment, total: Array, eqn: JaxprEqn) -> Array:
        name, operands = eqn.primitive.name, values.read(eqn.invars)
        piece = eqn.invars[_PLACINGS[name][1]]
        if name == "scatter-add":
            updates = ops.convert_like(operands[2], total)
            if _may_repeat_often(eqn):
                updates = _summed_at_first(
                    operands[1], updates, eqn.rule_params["dimension_numbers"]
                )
            return eqn.primitive.bind(total, operands[1], updates, **eqn.rule_params)
        starts = (
            [x[0] for x in eqn.rule_params["padding_config"]] if name == "pad" else operands[2:]
        )
        # The starts are as the primitive takes them, which clips a negative one.
        window = ops.dynamic_slice(total, starts, piece.aval.shape, allow_negative_indices=False)
        window = self.add(values, window, self._summands([piece]))
        return ops.dynamic_update_slice(total, window, starts, allow_negative_indices=False)


def _may_repeat_often(scatter: JaxprEqn) -> bool:
    """Whether it may add so many terms to one element that a large total would drift."""
    batching = scatter.rule_params["dimension_numbers"].scatter_indices_batching_dims
    count = math.prod(shapes.without(scatter.invars[1].aval.shape[:-1], batching))
    return not scatter.rule_params["unique_indices"] and not is_known_below(
        count, _MOST_REPEATS + 1
    )


def _summed_at_first(indices: Array, updates: Array, numbers: ops.ScatterDimensionNumbers) -> Array:
    """Of the updates that have one index, the first becomes their sum, and the others zero."""
    count, within = math.prod(indices.shape[:-1]), numbers.update_window_dims
    pairs = (count, count, indices.shape[-1])
    starts = ops.reshape(indices, pairs[1:])
    is_equal = ops.eq(*[ops.broadcast_in_dim(starts, pairs, (axis, 2)) for axis in (0, 1)])
    firsts = ops.argmax(ops.reduce_and(is_equal, [2]), 1, dtypes.int32)

    order = shapes.other_axes(updates.ndim, within) + within
    rows = ops.reshape(updates, (count, *shapes.take(updates.shape, within)), order)
    by_rows = ops.ScatterDimensionNumbers(tuple(range(1, rows.ndim)), (0,), (0,))
    sums = ops.scatter_add(ops.filled(rows.aval, 0), ops.expand_dims(firsts, [1]), rows, by_rows)
    sums = ops.reshape(sums, shapes.take(updates.shape, order))
    return ops.transpose(sums, shapes.inverse_permutation(order))


def _passes_on(eqn: JaxprEqn) -> bool:
    """Whether its result is the sum of its operands, apart from its shape and a wider dtype."""
    name, result = eqn.primitive.name, eqn.outvars[0].aval
    if name == "convert_element_type":
        old = eqn.invars[0].aval.dtype
        return result.dtype in (old, dtypes.accumulator(old))
    if name not in ("add", "broadcast_in_dim", "reshape"):
        return False
    axes = eqn.rule_params.get("broadcast_dimensions") or eqn.rule_params.get("dimensions") or ()
    return list(axes) == sorted(axes) and all(x.aval.size == result.size for x in eqn.invars)
