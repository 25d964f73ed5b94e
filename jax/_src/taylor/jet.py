"""`jax.experimental.jet`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jax._src import ops
from jax._src.api import arguments
from jax._src.core.functions import flatten_result
from jax._src.core.leaks import reports_leaks
from jax._src.core.primitive import Tangent
from jax._src.core.values import Array, as_array
from jax._src.pytrees import tree
from jax._src.pytrees.tree_nodes import register_static
from jax._src.taylor.propagation import jet_call
from jax._src.taylor.series import Jet
from jax._src.types import dtypes, shapes


@register_static
class ZeroTerm:
    """The type of `zero_term`, which stands for a term that is zero, and saves its work."""


@register_static
class ZeroSeries:
    """The type of `zero_series`, which stands for the series of a constant."""


zero_term, zero_series = ZeroTerm(), ZeroSeries()


@reports_leaks
def jet(
    fun: Callable[..., Any],
    primals: Sequence[Any],
    series: Sequence[Any],
    factorial_scaled: bool = True,
) -> tuple[Any, Any]:
    """`fun(*primals)`, and its higher derivatives along a curve through `primals`.

    Where nesting `jvp` doubles the work with each order, this needs a small power of the order.

    Args:
      fun: a function of arrays.
      primals: an array or a number for each argument, which is the curve's value at zero.
      series: for each argument, the curve's first, second and further derivatives there. All have
        the same length, which is the order.
      factorial_scaled: if false, the terms that go in and come out are Taylor coefficients, which
        are the derivatives divided by the factorial of their order.

    Returns:
      The result of `fun`, and the same pytree with a list of terms in the place of each array.

    >>> from jax.experimental.jet import jet
    >>> value, derivatives = jet(lambda x: x**3, (2.0,), ([1.0, 0.0, 0.0],))
    >>> float(value), [float(x) for x in derivatives]
    (8.0, [12.0, 12.0, 6.0])
    """
    arguments.check_callable(fun, "jet")
    if len(primals) != len(series):
        raise ValueError(
            f"jet needs a series for each of {len(primals)} primals, got {len(series)}."
        )
    orders = {len(terms) for terms in series if not isinstance(terms, ZeroSeries)}
    if len(orders) != 1:
        raise ValueError(
            "jet terms have inconsistent lengths for different arguments: the order must be one "
            f"number, got {sorted(orders)}."
        )
    (order,) = orders
    structures = []

    def flat(*operands: Array) -> list[Array]:
        results, structure = flatten_result(fun(*operands), fun)
        structures.append(structure)
        return results

    def rescaled(term: Tangent, k: int, operation: Callable[..., Array]) -> Tangent:
        if term is None or k == 1 or not factorial_scaled:
            return term
        return _by_factorial(operation, term, k)

    jets: list[Jet] = []
    for i, given in enumerate(zip(primals, series, strict=True)):
        value, terms = _read(i, *given)
        jets.append((value, terms and [rescaled(t, k, ops.div) for k, t in enumerate(terms, 1)]))
    values, all_terms = [], []
    for value, terms in jet_call(flat, order, jets):
        is_inexact = dtypes.is_inexact(value.dtype)
        aval = value.aval if is_inexact else value.aval.update(dtype=dtypes.default("f"))
        scaled = [rescaled(t, k, ops.mul) for k, t in enumerate(terms or [None] * order, 1)]
        values.append(value)
        all_terms.append([ops.materialize(term, aval) for term in scaled])
    return structures[0].unflatten(values), structures[0].unflatten(all_terms)


def _by_factorial(operation: Callable[..., Array], term: Array, k: int) -> Array:
    """It goes in steps where the factorial itself is beyond the dtype, though the result is not."""
    largest, factor = min(float(dtypes.finfo(term.dtype).max), 2.0**1000), 1
    for n in range(2, k + 1):
        if factor * n > largest:
            term, factor = operation(term, ops.constant(term, factor)), 1
        factor *= n
    return operation(term, ops.constant(term, factor))


def _read(position: int, primal: Any, terms: Any) -> Jet:
    """One argument, whose terms get its dtype and shape."""
    if tree.structure(primal) != tree.structure(0):
        raise ValueError(
            f"The primal value at position {position} is not an array. jet takes each array as an "
            "argument of its own."
        )
    value = as_array(primal, f"The primal value at position {position}")
    given = [] if isinstance(terms, ZeroSeries) else terms
    arrays = [None if isinstance(t, ZeroTerm) else as_array(t, "A term of jet") for t in given]
    if all(x is None or x.dtype is dtypes.float0 for x in arrays):
        return value, None
    if type(primal) is int:
        value = as_array(float(primal))
    if not dtypes.is_inexact(value.dtype):
        raise TypeError(
            f"The primal value at position {position} is {value.aval.str_short()}, and so cannot "
            "vary. Convert it to a floating dtype, or give it `zero_series`."
        )
    for x in arrays:
        if x is not None and shapes.try_broadcast([x.shape, value.shape]) != value.shape:
            raise ValueError(
                f"The primal value at position {position} has shape {value.shape}, but one of its "
                f"terms has shape {x.shape}."
            )
        if x is not None and dtypes.kind(x.dtype) == "c" != dtypes.kind(value.dtype):
            raise TypeError(
                f"The primal value at position {position} is real, but one of its terms is complex."
            )
    return value, [
        None if x is None else ops.broadcast_to(ops.convert_like(x, value), value.shape)
        for x in arrays
    ]
