"""Elementwise functions that are written once, for both engines and all their derivatives.

A formula is a function of NumPy arrays. Given `Emitted` numbers it builds a graph instead, and
given `Dual` numbers it computes a derivative. Each derivative is again one elementwise primitive,
so reverse mode never meets a loop, or a NaN in a branch that was not taken.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.base import locks, masks
from jax._src.base.masks import Mask
from jax._src.core.values import Array, ArrayLike
from jax._src.graph import casting
from jax._src.graph.builder import Builder
from jax._src.graph.chunks import by_chunks
from jax._src.graph.formulas import Emitted
from jax._src.graph.nodes import Node
from jax._src.ops.families import FLOAT, INEXACT, Elementwise
from jax._src.ops.special import dual, repeats
from jax._src.ops.special.dual import Dual, Real
from jax._src.ops.special.language import is_single
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType

Function = Callable[..., Real]


class Formula:
    """An elementwise function. Other formulas call it, and everything else uses `bind`.

    Args:
      name: what exports store it as. So it is unique, never changes, and is held by a module.
      single: whether it is accurate in float32. If not, it is compiled in float64.
      fitted: whether it holds an approximation, whose derivatives need float64.
      scipy: the name of a function in `scipy.special` that the eager engine uses in its place.
      doubt: `doubt(result, *operands)` marks where SciPy's result is to be computed again.
    """

    def __init__(
        self,
        function: Function,
        name: str,
        single: bool = False,
        fitted: bool = False,
        scipy: str | None = None,
        doubt: Function | None = None,
    ) -> None:
        self.function, self.name, self.single = function, name, single
        self._fitted, self._scipy, self._doubt = fitted, scipy, doubt
        self._derivatives: dict[int, Formula] = {}
        self._derived: dict[int, Formula] = {}
        self._taylor_terms: dict[tuple[int, Mask], Formula] = {}
        self._discrete: dict[int, str] = {}

    def __repr__(self) -> str:
        return self.name

    def define_derivatives(self, *derivatives: Function | None) -> None:
        """Gives partial derivatives in closed form. Any others come from dual numbers."""
        for index, derivative in enumerate(derivatives):
            if isinstance(derivative, Formula):
                self._derivatives[index] = derivative
            elif derivative is not None:
                self._derivatives[index] = Formula(derivative, f"{self}_d{index}", self.single)

    def refuse_derivative(self, index: int, operand: str) -> None:
        """Makes it an error to differentiate by an operand that only takes whole numbers."""
        self._discrete[index] = operand

    def derivative(self, index: int) -> Formula:
        """The partial derivative by the operand at `index`."""
        if index in self._discrete:
            raise NotImplementedError(
                f"{self} has no derivative by {self._discrete[index]}. Keep that operand out of "
                "the differentiation, for example with `lax.stop_gradient`."
            )
        if index not in self._derivatives and index not in self._derived:
            derivative = dual.differentiate(self.function, index)
            self._derived[index] = Formula(
                derivative, f"{self}_d{index}", self.single and not self._fitted
            )
        return self._derivatives.get(index) or self._derived[index]

    def taylor_term(self, order: int, varying: Mask) -> Formula:
        """The coefficient of `t**order` along a curve, at a cost that is a power of the order.

        It takes the operands, and then the terms up to `order` of each one that is `varying`.
        """
        partials = [self.derivative(i) for i, varies in enumerate(varying) if varies]

        def term(*numbers: Real) -> Real:
            level, terms = (*dual.level_of(*numbers), order), iter(numbers[len(varying) :])
            operands = [
                Dual(level, x, *itertools.islice(terms, order)) if varies else x
                for x, varies in zip(numbers, varying, strict=False)
            ]
            shorter = [dual.truncated(level, x) for x in operands]
            with repeats.remembered():
                slopes = [partial(*shorter) for partial in partials]
            return dual.last_term(level, slopes, masks.where(varying, operands))

        name = f"{self}_t{order}x{''.join(str(int(varies)) for varies in varying)}"
        return self._taylor_terms.setdefault((order, varying), Formula(term, name))

    def bind(self, *operands: ArrayLike) -> Array:
        """Applies it to arrays, as a primitive."""
        if self in _NAMED:
            return _NAMED[self].bind(*operands)
        return special_function_p.bind(*operands, formula=self)

    def __call__(self, *operands: Real) -> Real:
        return repeats.once(self._evaluate, operands)

    def _evaluate(self, operands: tuple[Real, ...]) -> Real:
        if level := dual.level_of(*operands):
            return self._on_duals(level, operands)
        emitted = [x for x in operands if isinstance(x, Emitted)]
        if not emitted:
            return self._on_host(*map(np.asarray, operands))
        first = emitted[0]
        numbers = [first.like(first.embed(x)) for x in operands]
        if self.single or not is_single(first):
            return self.function(*numbers)
        wide = self.function(*[x.with_precision(dtypes.float64) for x in numbers])
        return wide.with_precision(dtypes.float32) if isinstance(wide, Emitted) else wide

    def _on_duals(self, level: dual.Level, operands: tuple[Real, ...]) -> Real:
        moved = [i for i, x in enumerate(operands) if dual.level_of(x) == level]
        is_coarse = self._fitted and any(map(is_single, operands))
        if not (is_coarse or all(i in self._derivatives for i in moved)):
            return self.function(*operands)
        shorter = [dual.truncated(level, x) for x in operands]
        partials = [self.derivative(i)(*shorter) for i in moved]
        last = dual.last_term(level, partials, [operands[i] for i in moved])
        # Equal terms are the same objects at each order, so that later calls are found again.
        known = dual.coefficients(dual.shortened(level), self(*shorter))
        return Dual(level, *known, last)

    @locks.cached_property
    def _kernel(self) -> Function:
        import scipy.special  # Slow to import, and most programs never need it.

        return getattr(scipy.special, self._scipy or "")

    def _on_host(self, *operands: np.ndarray) -> Real:
        if self._scipy is None:
            return self.function(*operands)
        result = self._kernel(*operands)
        if self._doubt is not None and (doubtful := self._doubt(result, *operands)).any():
            result, doubtful, *arrays = np.broadcast_arrays(result, doubtful, *operands)
            result = result.copy()
            result[doubtful] = self.function(*[x[doubtful] for x in arrays])
        return result


def formula(**options: Any) -> Callable[[Function], Formula]:
    """Makes a `Formula` of the function that it decorates."""
    return lambda function: Formula(function, function.__name__.lstrip("_"), **options)


class SpecialFunction(Elementwise):
    """Applies its own formula or, if it has none, the parameter `formula`."""

    def __init__(self, name: str, own: Formula | None = None) -> None:
        super().__init__(name, FLOAT if own else INEXACT, self.eager, None)
        self._own: Any = own
        if own is not None:
            _NAMED[own] = self

    def formula_of(self, **params: Formula) -> Formula:
        return params.get("formula", self._own)

    def eager(self, *operands: np.ndarray, **params: Formula) -> np.ndarray:
        dtype = operands[0].dtype
        wide = np.complex128 if dtypes.kind(dtype) == "c" else np.float64
        result = self.formula_of(**params)(*[x.astype(wide, copy=False) for x in operands])
        result = np.asarray(result, wide).astype(dtype, copy=False)
        shape = np.broadcast_shapes(*{x.shape for x in operands})
        return result if result.shape == shape else np.broadcast_to(result, shape)

    def partial(
        self, index: int, tangent: Array, result: Array, *operands: Array, **params: Formula
    ) -> Array:
        return ops.mul(tangent, self.formula_of(**params).derivative(index).bind(*operands))

    def lower(self, out: Builder, result: ArrayType, *operands: Node, **params: Formula) -> Node:
        def compute(*nodes: Node) -> Node:
            numbers = [Emitted(out, casting.widen(out, x)) for x in nodes]
            value = numbers[0].embed(self.formula_of(**params)(*numbers))
            return casting.cast(out, value, result.dtype)

        return out.broadcast(by_chunks(out, result, operands, compute), result.shape)


_NAMED: dict[Formula, SpecialFunction] = {}

special_function_p = SpecialFunction("special_function")
