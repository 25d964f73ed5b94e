"""The Taylor series of a primitive's results, from its rule for the first derivative.

If `y(t) = f(x(t))`, then `y'(t) = jvp(f)(x(t), x'(t))`. So term `k` of `y` is term `k - 1` of what
the jvp rule gives for series, divided by `k`. Series are lazy, and an operation that the rule
repeats is found again in a table. That closes the circle from `exp` to itself, or from `sin`
through `cos`, and gives the classical recurrences. Only products, quotients and special functions
need rules of their own.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from _javelin import native

from jax._src import ops
from jax._src.api.custom_calls import FlatCustomCall
from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.core.evaluation import evaluate
from jax._src.core.jaxpr import Jaxpr, derived
from jax._src.core.primitive import Primitive, Tangent
from jax._src.core.refs import Ref
from jax._src.core.trace import Trace, Tracer, using
from jax._src.core.values import Array, ArrayImpl, identity
from jax._src.custom_rules.custom_jvp import custom_jvp_call_p
from jax._src.ops.absorbing import absorbing_div_p, absorbing_mul_p
from jax._src.ops.arithmetic import div_p, mul_p
from jax._src.ops.convolution import conv_general_dilated_p
from jax._src.ops.products import dot_general_p
from jax._src.ops.special.formula import Formula, SpecialFunction
from jax._src.transforms.decompose import trace_rule
from jax._src.transforms.jvp import Differentiated, jvp_jaxpr
from jax._src.transforms.prune import prune_jaxpr
from jax._src.types import dtypes

Terms = Sequence[Tangent]
"""The coefficients of `t`, `t**2` and so on. None is a zero."""

Jet = tuple[Any, Terms | None]
"""A value with its terms, or with None if it is constant."""

WholeRule = Callable[..., Sequence[Jet]]
"""`rule(primitive, order, jets, **params)` gives all terms of all results at once."""

_Recurrence = Callable[[int, int], Tangent]
"""Maps the position of a result, and `k`, to that result's coefficient of `t**k`."""

_PRODUCTS = (mul_p, dot_general_p, conv_general_dilated_p, absorbing_mul_p)


class SeriesTracer(Tracer):
    """A power series. Each term is computed when it is first asked for, after the lower ones."""

    __slots__ = ("_next", "_terms", "value")

    def __init__(self, trace: Trace, value: Array, next_term: Callable[[int], Tangent]) -> None:
        super().__init__(trace, value.aval)
        self.value, self._next = value, next_term
        self._terms: list[Tangent] = [value]

    def term(self, k: int) -> Tangent:
        while len(self._terms) <= k:
            self._terms.append(self._next(len(self._terms)))
        return self._terms[k]

    def to_concrete_value(self) -> ArrayImpl | None:
        value: Any = self.value
        return value.to_concrete_value() if isinstance(value, Tracer) else value


class SeriesTrace(Trace):
    """What the two traces of Taylor mode share."""

    def describe(self) -> str:
        return "jet"

    def wrap(self, jet: Jet) -> Any:
        value, terms = jet
        if terms is None or not any(masks.present(terms)) or not dtypes.is_inexact(value.dtype):
            return value
        return SeriesTracer(self, value, [value, *terms].__getitem__)

    def unwrap(self, x: Any, order: int) -> Jet:
        if not self.has_series(x):
            return x, None
        return x.value, [x.term(k) for k in range(1, order + 1)]

    def has_series(self, x: Any) -> bool:
        return type(x) is SeriesTracer and x._trace is self


def runs_as_its_function(primitive: Primitive) -> bool:
    """Whether it is a call whose own rule, if it has one, is not for forward mode."""
    return primitive.close is not None and primitive is not custom_jvp_call_p


class Expansion(SeriesTrace):
    """Expands one operation, and the operations of its derivatives, as far as is asked for.

    Args:
      whole_rule: gives one for each primitive that its jvp rule would double, such as a loop.
    """

    def __init__(self, whole_rule: Callable[[Primitive], WholeRule | None]) -> None:
        super().__init__()
        self._whole_rule = whole_rule
        # With each result are its operands, so that their identities are not given out again.
        self._table: dict[Hashable, tuple[Any, Sequence[Any]]] = {}

    def close(self) -> None:
        """Lets go of the series, which refer to each other in circles."""
        for results, _ in self._table.values():
            for x in filter(self.has_series, results):
                x._terms = x._next = x.value = None
        self._table.clear()

    def process(self, primitive: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Any:
        body = primitive.body(**params) if primitive.transparent else None
        if body is not None or runs_as_its_function(primitive):
            with using(self):
                return evaluate(body, operands) if body else primitive.impl(*operands, **params)
        if any(isinstance(x, Ref) for x in operands) and not self._whole_rule(primitive):
            if any(map(self.has_series, operands)):
                raise TypeError(
                    "jet cannot write to a ref from outside, which would lose the series. Make "
                    "the ref inside the function."
                )
            return primitive.bind(*operands, **params)
        custom = _custom_function(params)
        named = custom or [(name, _param_key(value)) for name, value in params.items()]
        key = (primitive, *map(_key, operands), *named)
        if key not in self._table:
            self._table[key] = self._apply(primitive, operands, params), (operands, params)
        elif custom:  # The caller learns the structure of the results by running the function.
            primitive.bind(*[self._term(x, 0) for x in operands], **params)
        results = self._table[key][0]
        return list(results) if primitive.multiple_results else results[0]

    def _apply(
        self, primitive: Primitive, operands: Sequence[Any], params: dict[str, Any]
    ) -> Sequence[Any]:
        values = [self._term(x, 0) for x in operands]
        results = primitive.results(primitive.bind(*values, **params))
        if not any(perturbed := tuple(map(self.has_series, operands))):
            return results
        jaxpr = self._as_jaxpr(primitive, operands, params)
        varying = _varying_results(jaxpr, perturbed) if jaxpr else (True,) * len(results)
        # Most operations of a jvp rule are never asked for more than their value.
        recurrence = functools.cache(lambda: self._recurrence(primitive, operands, params, made))
        made = [
            SeriesTracer(self, x, lambda k, i=i: recurrence()(i, k))  # type: ignore[misc]
            if varies and dtypes.is_inexact(x.dtype)
            else x
            for i, (x, varies) in enumerate(zip(results, varying, strict=True))
        ]
        return made

    def _as_jaxpr(
        self, primitive: Primitive, operands: Sequence[Any], params: dict[str, Any]
    ) -> Jaxpr | None:
        """A first-order operation by itself, so that what is found out about it is remembered."""
        if primitive.close is not None or self._whole_rule(primitive):
            return None
        return trace_rule(primitive.bind, primitive, [x.aval for x in operands], params)

    def _term(self, x: Any, k: int) -> Any:
        return x.term(k) if self.has_series(x) else x if k == 0 else None

    def _recurrence(
        self,
        primitive: Primitive,
        operands: Sequence[Any],
        params: dict[str, Any],
        results: Sequence[Any],
    ) -> _Recurrence:
        if rule := self._whole_rule(primitive):

            @functools.cache
            def jets(k: int) -> Sequence[Jet]:
                return rule(primitive, k, [self.unwrap(x, k) for x in operands], **params)

            return lambda i, k: terms[-1] if (terms := jets(k)[i][1]) else None
        if isinstance(primitive, SpecialFunction):
            return lambda _, k: self._special_term(primitive.formula_of(**params), operands, k)
        jaxpr = self._as_jaxpr(primitive, operands, params)
        if jaxpr and _is_locally_linear(jaxpr, tuple(map(self.has_series, operands))):
            linear = functools.cache(functools.partial(self._linear_terms, jaxpr, operands))
            return lambda i, k: linear(k)[i]
        if primitive in _PRODUCTS:
            product = functools.partial(primitive.bind, **params)
            return lambda _, k: self._convolved(product, operands[0], operands[1], range(k + 1), k)
        if primitive in (div_p, absorbing_div_p):
            return lambda _, k: self._quotient_term(operands[0], operands[1], results[0], k)
        tangents = [self._derivative(x) if self.has_series(x) else None for x in operands]
        with using(self):
            slopes = primitive.results(primitive.jvp(operands, tangents, **params)[1])
        return lambda i, k: _scaled(self._term(slopes[i], k - 1), ops.div, k)

    def _derivative(self, x: SeriesTracer) -> SeriesTracer:
        if (key := id(x)) not in self._table:
            first = ops.materialize(x.term(1), x.aval)
            slope = SeriesTracer(self, first, lambda k: _scaled(x.term(k + 1), ops.mul, k + 1))
            self._table[key] = [slope], [x]
        return self._table[key][0][0]

    def _linear_terms(self, jaxpr: Jaxpr, operands: Sequence[Any], k: int) -> Terms:
        terms = [self._term(x, k) for x in operands]
        if not any(present := masks.present(terms)):
            return [None] * len(jaxpr.outvars)
        derivative = _tangents_alone(jaxpr, present)
        inputs = [self._term(x, 0) for x in operands] + masks.drop_none(terms)
        return masks.spread(derivative.nonzero, evaluate(derivative.jaxpr, inputs))

    def _convolved(
        self, product: Callable[..., Array], x: Any, y: Any, powers: range, k: int
    ) -> Tangent:
        """The part of term `k` of a product in which `x` has one of `powers`."""
        pairs = [(self._term(x, j), self._term(y, k - j)) for j in powers]
        parts = [product(a, b) for a, b in pairs if a is not None and b is not None]
        return functools.reduce(ops.add, parts) if parts else None

    def _special_term(self, formula: Formula, operands: Sequence[Any], k: int) -> Tangent:
        """Its derivatives are new primitives each time, so its jvp rule would close no circle."""
        values, varying = (
            [self._term(x, 0) for x in operands],
            tuple(map(self.has_series, operands)),
        )
        terms = [
            ops.materialize(x.term(j), x.aval)
            for x in masks.where(varying, operands)
            for j in range(1, k + 1)
        ]
        return formula.taylor_term(k, varying).bind(*values, *terms)

    def _quotient_term(self, x: Any, y: Any, quotient: Any, k: int) -> Tangent:
        """It solves term `k` of `x = quotient * y`."""
        term, known = self._term(x, k), self._convolved(ops.mul, quotient, y, range(k), k)
        if known is not None:
            term = ops.neg(known) if term is None else ops.sub(term, known)
        return None if term is None else ops.div(term, self._term(y, 0))


def _scaled(term: Tangent, operation: Callable[..., Array], k: int) -> Tangent:
    return term if term is None or k == 1 else operation(term, ops.constant(term, k))


def _key(x: Any) -> Hashable:
    """A rule makes its scalar constants anew each time that it runs."""
    if type(x) is ArrayImpl and not x.shape and x._placement is None:
        return x.aval, native.view(x).tobytes()
    return identity(x)


def _custom_function(params: dict[str, Any]) -> list[Hashable]:
    """What stays the same between the calls of a `custom_jvp` function, as its closures do not."""
    call = getattr(params.get("call_jaxpr"), "__self__", None)
    if not isinstance(call, FlatCustomCall):
        return []
    parts = [call.function, *call.rules, call.inputs.structure, *call.is_fixed, *call.fixed]
    return [(type(part), _param_key(part)) for part in parts]


def _param_key(value: Any) -> Hashable:
    try:
        hash(value)
    except TypeError:
        return id(value)
    return value


@derived
def _tangents_alone(jaxpr: Jaxpr, perturbed: Mask) -> Differentiated:
    both, count = jvp_jaxpr(jaxpr, perturbed), len(jaxpr.outvars)
    wanted = tuple(i >= count for i in range(len(both.jaxpr.outvars)))
    return both._replace(jaxpr=prune_jaxpr(both.jaxpr, wanted).jaxpr)


@derived
def _varying_results(jaxpr: Jaxpr, perturbed: Mask) -> Mask:
    try:
        return jvp_jaxpr(jaxpr, perturbed).nonzero
    except NotImplementedError:  # That is an error only once a term is asked for.
        return (True,) * len(jaxpr.outvars)


@derived
def _is_locally_linear(jaxpr: Jaxpr, perturbed: Mask) -> bool:
    """Whether its second derivative is a symbolic zero, as that of `reshape` or `max` is."""
    first = _tangents_alone(jaxpr, perturbed).jaxpr
    try:
        return not any(jvp_jaxpr(first, perturbed + (False,) * sum(perturbed)).nonzero)
    except NotImplementedError:  # The first term needs no second derivative.
        return False
