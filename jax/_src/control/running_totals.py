"""Adding a step's cotangent to the running total of a backward loop, only where it is not zero.

The cotangent of `x[i]` is an array like `x`, with zeros in all other places. If each step made that
and added it, the gradient of a loop over a long array would take quadratic time.
"""

from __future__ import annotations

import collections
import functools

from jax._src import ops
from jax._src.core.evaluation import Environment
from jax._src.core.jaxpr import Atom, Jaxpr, JaxprEqn, Literal
from jax._src.core.staging import stage
from jax._src.core.values import Array
from jax._src.transforms.prune import prune_jaxpr
from jax._src.types import dtypes
from jax._src.types.dimensions import is_known_below

# A smaller total is added to as quickly as a part of it is.
_FEWEST_ELEMENTS = 256
# For each primitive that may put a piece among zeros: the positions of the zeros and of the piece.
_PLACINGS = {"dynamic_update_slice": (0, 1), "scatter-add": (0, 2), "pad": (1, 0)}


def adding_in_place(body: Jaxpr, count: int) -> Jaxpr:
    """For a body each of whose first `count` results is a total, or the sum of that and a term."""
    terms = _Terms(body)
    sums = {
        i: eqn.invars
        for i, result in enumerate(body.outvars[:count])
        if not result.aval.is_annotated
        and is_known_below(_FEWEST_ELEMENTS - 1, result.aval.size)
        and (eqn := terms.maker(result))
        and terms.has_pieces(eqn.invars[1])
    }
    if not sums:
        return body

    def step(*inputs: Array) -> list[Array]:
        values = Environment(body)
        values.write(body.invars, inputs)
        for eqn in body.eqns:
            values.run(eqn)
        results = values.read(body.outvars)
        for i, (total, term) in sums.items():
            results[i] = terms.add(values, values.read([total])[0], term)
        return results

    return prune_jaxpr(stage(step, body.in_avals)).jaxpr


class _Terms:
    """Looks at how the variables of a jaxpr are made."""

    def __init__(self, jaxpr: Jaxpr) -> None:
        self._jaxpr = jaxpr

    @functools.cached_property
    def _makers(self) -> dict[Atom, JaxprEqn]:
        return {var: eqn for eqn in self._jaxpr.eqns for var in eqn.outvars}

    @functools.cached_property
    def _uses(self) -> collections.Counter[Atom]:
        operands = [x for eqn in self._jaxpr.eqns for x in eqn.invars]
        return collections.Counter(
            x for x in (*operands, *self._jaxpr.outvars) if not isinstance(x, Literal)
        )

    def maker(self, x: Atom) -> JaxprEqn | None:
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

    def _summands(self, term: Atom) -> list[Atom]:
        """Those that it is the sum of, each with its elements in the same order."""
        pending, found = [term], []
        while pending:
            eqn = self.maker(x := pending.pop())
            if eqn and _passes_on(eqn):
                pending += reversed(eqn.invars)
            else:
                found.append(x)
        return found

    def _placing(self, x: Atom) -> JaxprEqn | None:
        """The equation that makes `x` of zeros and of a smaller piece, if there is one."""
        if not (eqn := self.maker(x)) or eqn.primitive.name not in _PLACINGS:
            return None
        zeros, piece = (eqn.invars[i] for i in _PLACINGS[eqn.primitive.name])
        has_gaps = any(gap for *_, gap in eqn.rule_params.get("padding_config", ()))
        is_small = is_known_below(2 * piece.aval.size, x.aval.size)
        return eqn if is_small and not has_gaps and self._is_zero(zeros) else None

    def has_pieces(self, term: Atom) -> bool:
        return any(map(self._placing, self._summands(term)))

    def add(self, values: Environment, total: Array, term: Atom) -> Array:
        """`total + term`, in the dtype of the total."""
        shape = total.shape
        for x in self._summands(term) if self.has_pieces(term) else [term]:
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
            return eqn.primitive.bind(total, operands[1], updates, **eqn.rule_params)
        starts = (
            [x[0] for x in eqn.rule_params["padding_config"]] if name == "pad" else operands[2:]
        )
        # The starts are as the primitive takes them, which clips a negative one.
        window = ops.dynamic_slice(total, starts, piece.aval.shape, allow_negative_indices=False)
        window = self.add(values, window, piece)
        return ops.dynamic_update_slice(total, window, starts, allow_negative_indices=False)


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
