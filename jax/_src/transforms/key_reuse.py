"""Finding random keys that are consumed twice, for `jax.debug_key_reuse`.

Each element of an array of keys has a `Use`. Operations that only move elements move those along,
so `keys[0]` and `keys[:2][0]` are known to be one key. Any other operation makes new ones.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeGuard

import numpy as np

from jax._src.base import source
from jax._src.base.errors import KeyReuseError
from jax._src.core.jaxpr import Atom, Jaxpr, JaxprEqn, Literal, derived, jaxprs_among
from jax._src.core.primitive import Primitive
from jax._src.core.trace import root_trace, using
from jax._src.core.values import Array, as_array
from jax._src.ops.barriers import Identity
from jax._src.ops.sharding_constraint import sharding_constraint_p
from jax._src.options import config
from jax._src.types import dtypes


class Consume(Identity):
    """Marks the place where `function` draws from a key, or splits it."""

    def expand(self, key: Array, *, function: str) -> Array:
        return key


consume_p = Consume("consume")


class Use:
    """What has become of one key: nothing yet, or else the function and line that consumed it."""

    __slots__ = ("consumer",)

    def __init__(self) -> None:
        self.consumer: tuple[str, source.Location] | None = None


Known = Any
"""For keys, a NumPy array of `Use`s. For other values, the concrete array, or else None."""

_new_uses = np.frompyfunc(lambda _: Use(), 1, 1)


def holds_keys(aval: Any) -> bool:
    dtype = getattr(aval, "dtype", None)
    return isinstance(dtype, dtypes.ExtendedDType) and issubclass(dtype.type, dtypes.prng_key)


def fresh(aval: Any) -> Known:
    """What is known of a new value. Keys of a symbolic shape all share one `Use`."""
    if not holds_keys(aval):
        return None
    shape = aval.shape if all(type(extent) is int for extent in aval.shape) else ()
    return np.asarray(_new_uses(np.zeros(shape, bool)), object)


def _is_uses(known: Known) -> TypeGuard[np.ndarray]:
    return isinstance(known, np.ndarray)


class Audit:
    """Follows keys through a program, and raises KeyReuseError at the second use of one.

    Args:
      known_of: what is known of a constant of the program.
    """

    def __init__(self, known_of: Callable[[Any], Known] = lambda x: fresh(x.aval)) -> None:
        self._known_of = known_of
        self._consumed: list[Use] = []

    def program(self, jaxpr: Jaxpr, inputs: Sequence[Known]) -> list[Known]:
        values: dict[Atom, Known] = dict(zip(jaxpr.invars, inputs, strict=True))
        values.update(zip(jaxpr.constvars, map(self._known_of, jaxpr.consts), strict=True))

        def read(atoms: Sequence[Atom]) -> list[Known]:
            return [x.array if isinstance(x, Literal) else values.get(x) for x in atoms]

        for eqn in _on_keys(jaxpr):
            types = [var.aval for var in eqn.outvars]
            results = self.apply(
                eqn.primitive, read(eqn.invars), eqn.rule_params, types, eqn.location
            )
            values.update(zip(eqn.outvars, results, strict=True))
        return read(jaxpr.outvars)

    def apply(
        self,
        primitive: Primitive,
        operands: Sequence[Known],
        params: dict[str, Any],
        result_types: Sequence[Any],
        location: source.Location,
    ) -> list[Known]:
        """What is known of the results of one operation."""
        # Reverse mode computes again what the forward pass has, with the same keys.
        is_repeated = isinstance(location, source.Backward) or params.get("differentiated")
        results = None if is_repeated else self._follow(primitive, operands, params, location)
        return [
            known if _is_uses(known) and known.shape == aval.shape else fresh(aval)
            for known, aval in zip(results or [None] * len(result_types), result_types, strict=True)
        ]

    def undo(self, count: int = 0) -> None:
        """Takes back all but the first `count` consumptions."""
        while len(self._consumed) > count:
            self._consumed.pop().consumer = None

    def _follow(
        self,
        primitive: Primitive,
        operands: Sequence[Known],
        params: dict[str, Any],
        location: source.Location,
    ) -> Sequence[Known] | None:
        if primitive is consume_p:
            self._consume(operands[0], params["function"], location)
        elif isinstance(primitive, Identity) or primitive is sharding_constraint_p:
            return operands
        elif primitive.structural:
            return _moved(primitive, operands, params)
        elif "branches" in params:
            return self._either(params["branches"], operands[1:])
        elif "cond_jaxpr" in params:
            return self._repeated(params["cond_jaxpr"], params["body_jaxpr"], operands)
        elif "num_carry" in params:
            return self._scanned(operands, **params)
        body = primitive.body(**params) or next(jaxprs_among(params), None)
        is_call = body is not None and len(body.invars) == len(operands)
        return self._on_parts(body, operands) if body and is_call else None

    def _consume(self, keys: np.ndarray, function: str, location: source.Location) -> None:
        """One operation may take a key several times, as under `vmap` if all lanes share it."""
        uses = set(keys.flat)
        if earlier := next((use.consumer for use in uses if use.consumer), None):
            is_same_line = earlier[1] == location
            raise source.at_line(
                KeyReuseError,
                f"A previously-consumed key was passed to jax.random.{function}. It was first "
                f"passed to jax.random.{earlier[0]}, "
                + ("by the same line." if is_same_line else f"at {source.describe(earlier[1])}")
                + "\n  Use `jax.random.split` for independent numbers, or `jax.random.clone` for "
                "the same again.",
                location,
            )
        for use in uses:
            use.consumer = (function, location)
        self._consumed += uses

    def _either(self, branches: Sequence[Jaxpr], operands: Sequence[Known]) -> list[Known]:
        """A key counts as consumed if any branch consumes it."""
        count, consumed, outcomes = len(self._consumed), {}, []
        for branch in branches:
            outcomes.append(self.program(branch, operands))
            consumed.update({use: use.consumer for use in self._consumed[count:]})
            self.undo(count)
        for use, consumer in consumed.items():
            use.consumer = consumer
        self._consumed += consumed
        return [
            first if all(_is_uses(x) and np.array_equal(x, first) for x in others) else None
            for first, *others in zip(*outcomes, strict=True)
        ]

    def _repeated(self, cond: Jaxpr, body: Jaxpr, operands: Sequence[Known]) -> list[Known]:
        """Two steps show whether one consumes what the one before it did."""
        count = len(operands) - len(body.outvars)
        consts, carry = operands[:count], _only_uses(operands[count:])
        for _ in range(2):
            self.program(cond, [*consts[: len(cond.invars) - len(carry)], *carry])
            carry = self.program(body, [*consts[len(operands) - len(body.invars) :], *carry])
        return carry

    def _scanned(
        self,
        operands: Sequence[Known],
        *,
        jaxpr: Jaxpr,
        num_consts: int,
        num_carry: int,
        length: Any,
        **_: Any,
    ) -> list[Known]:
        end = num_consts + num_carry
        consts, carry = operands[:num_consts], _only_uses(operands[num_consts:end])
        for step in range(min(length, 2) if type(length) is int else 2):
            rows = list(map(fresh, jaxpr.in_avals[end:]))
            carry = self.program(jaxpr, [*consts, *carry, *rows])[:num_carry]
            for row, stacked in zip(rows, operands[end:], strict=True):
                if step == 0 and _is_uses(row):
                    self._consume_like(row, stacked)
        return [*carry, *[None] * (len(jaxpr.outvars) - num_carry)]

    def _on_parts(self, body: Jaxpr, operands: Sequence[Known]) -> list[Known]:
        """A body may see only a part of each operand, as that of `shard_map` does."""
        parts = [
            fresh(aval) if _is_uses(x) and x.shape != aval.shape else x
            for x, aval in zip(operands, body.in_avals, strict=True)
        ]
        results = self.program(body, parts)
        for part, whole in zip(parts, operands, strict=True):
            if part is not whole:
                self._consume_like(part, whole)
        return results

    def _consume_like(self, part: np.ndarray, whole: np.ndarray) -> None:
        """Consumes in all parts of `whole` what was consumed in one."""
        is_consumed = np.reshape([use.consumer is not None for use in part.flat], part.shape)
        if is_consumed.any():
            is_row = whole.ndim > 0 and whole.shape[1:] == part.shape
            self._consume(
                whole[:, is_consumed] if is_row else whole, *part[is_consumed][0].consumer
            )


def _only_uses(values: Sequence[Known]) -> list[Known]:
    """The other values of a carry change from step to step."""
    return [x if _is_uses(x) else None for x in values]


def _moved(
    primitive: Primitive, operands: Sequence[Known], params: dict[str, Any]
) -> list[Known] | None:
    """Applies a structural primitive to the positions of the keys in a list of them all."""
    if any(x is None for x in operands) or not any(map(_is_uses, operands)):
        return None
    parts = [x.ravel() for x in operands if _is_uses(x)]
    uses = parts[0] if len(parts) == 1 else np.concatenate(parts)
    numbered, start = [], 0
    with using(root_trace()), config.unguarded():
        for x in operands:
            if _is_uses(x):
                x, start = as_array(start + np.arange(x.size).reshape(x.shape)), start + x.size
            numbered.append(x)
        try:
            results = primitive.results(primitive.bind(*numbered, **params))
        except (TypeError, ValueError):  # A shape is symbolic.
            return None
        positions = list(map(np.asarray, results))
    # What a gather reads out of bounds is no key of the list.
    if not all(((x >= 0) & (x < len(uses))).all() for x in positions):
        return None
    return [np.asarray(uses[x], object) for x in positions]


@derived
def _on_keys(jaxpr: Jaxpr) -> list[JaxprEqn]:
    """The equations that take or make keys, at any depth."""
    return [
        eqn
        for eqn in jaxpr.eqns
        if any(holds_keys(atom.aval) for atom in (*eqn.invars, *eqn.outvars))
        or any(map(_on_keys, eqn.subjaxprs()))
    ]


@derived
def check_key_uses(jaxpr: Jaxpr) -> None:
    """Raises if the program consumes a key twice, even when it is given new ones."""
    Audit().program(jaxpr, list(map(fresh, jaxpr.in_avals)))
