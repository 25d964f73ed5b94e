"""Einstein's summation."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from jax._src import ops
from jax._src.core.values import Array
from jax._src.eager.composite import composite
from jax._src.numpy import manipulation
from jax._src.numpy.operands import promote, refuse_out
from jax._src.numpy.products.contraction import Labelled, contract, multiplier
from jax._src.types import dtypes
from jax._src.types.dimensions import is_symbolic_dim
from jax._src.types.dtypes import DTypeLike
from jax._src.types.shapes import Shape

_TYPICAL_EXTENT = 8


class _Step(NamedTuple):
    positions: tuple[int, ...]
    inputs: list[str]
    output: str


def _as_string(
    function: str, subscripts: Any, operands: Sequence[Any]
) -> tuple[str, Sequence[Any]]:
    """Turns the form in which each operand is followed by a list of labels into the other."""
    if isinstance(subscripts, str):
        return subscripts, operands
    import opt_einsum  # Slow to import.

    if not operands:
        raise ValueError(f"{function} needs subscripts and at least one operand.")
    given = [subscripts, *operands]
    lists = [*given[1::2], *given[len(given) // 2 * 2 :]]
    if not all(isinstance(labels, Sequence | np.ndarray) for labels in lists):
        raise TypeError(f"{function} needs a string first, or a list of labels after each operand.")
    order = sorted({label for labels in lists for label in labels} - {...})
    # The order of the letters decides that of an implicit result's axes.
    letters = dict(zip(order, sorted(map(opt_einsum.get_symbol, range(len(order)))), strict=True))
    terms = ["".join(letters.get(label, "...") for label in labels) for labels in lists]
    count = len(given) // 2
    return "->".join([",".join(terms[:count]), *terms[count:]]), given[: 2 * count : 2]


def _strategy(optimize: Any, count: int) -> Any:
    """`optimize` as opt_einsum takes it, and hashable."""
    if isinstance(optimize, bool):
        return "optimal" if optimize else ((0, 1),) * (count - 1) or ((0,),)
    if isinstance(optimize, list | tuple):
        return tuple(tuple(step) for step in optimize if step != "einsum_path")
    return optimize


def _search(subscripts: str, operand_shapes: Sequence[Shape], strategy: Any, **options: Any) -> Any:
    import opt_einsum  # Slow to import.

    optimize = list(strategy) if isinstance(strategy, tuple) else strategy
    # Only the order of the products depends on this guess.
    guessed = [[_TYPICAL_EXTENT if is_symbolic_dim(x) else x for x in s] for s in operand_shapes]
    return opt_einsum.contract_path(
        subscripts, *map(tuple, guessed), shapes=True, optimize=optimize, **options
    )


@functools.lru_cache(1024)
def _steps(subscripts: str, operand_shapes: tuple[Shape, ...], strategy: Any) -> list[_Step]:
    _, steps = _search(subscripts, operand_shapes, strategy, einsum_call=True, use_blas=False)
    equations = [(step[0], step[2].split("->")) for step in steps]
    return [
        _Step(positions, inputs.split(","), output) for positions, (inputs, output) in equations
    ]


def _has_partial_sums(steps: Sequence[_Step]) -> bool:
    """Whether the work is more than one product."""
    inputs, output = steps[0].inputs, steps[0].output
    return (
        len(steps) > 1 or len(inputs) != 2 or bool((set(inputs[0]) ^ set(inputs[1])) - set(output))
    )


@composite
def _einsum(
    arrays: list[Array], *, subscripts: str, strategy: Any, options: tuple[Any, ...]
) -> Array:
    precision, preferred, *rest = options
    steps = _steps(subscripts, tuple(x.shape for x in arrays), strategy)
    arrays, dtype = list(arrays), arrays[0].dtype if preferred is None else preferred
    weak_type = preferred is None and arrays[0].weak_type
    if _has_partial_sums(steps):
        # They must not overflow sooner than the result. bfloat16 has the range of float32.
        working = dtype if dtype == dtypes.bfloat16 else dtypes.accumulator(dtype)
        if dtypes.bits(working) > dtypes.bits(arrays[0].dtype):
            arrays, preferred = [ops.convert(x, working) for x in arrays], None
    multiply = multiplier(precision, preferred, *rest)
    for positions, inputs, output in steps:
        terms = [
            Labelled(arrays.pop(i), list(labels))
            for i, labels in zip(positions, inputs, strict=True)
        ]
        while len(terms) > 1:
            left, right, *terms = terms
            later = {*output, *(label for term in terms for label in term.labels)}
            kept = [label for label in dict.fromkeys(left.labels + right.labels) if label in later]
            labels = kept if terms else list(output)
            terms.append(Labelled(contract(left, right, labels, multiply), labels))
        arrays.append(terms[0].keeping(output).arranged(output))
    return ops.convert(arrays[0], dtype, weak_type)


def einsum(
    subscripts: Any,
    /,
    *operands: Any,
    out: None = None,
    optimize: Any = "auto",
    precision: Any = None,
    preferred_element_type: DTypeLike | None = None,
    _dot_general: Callable[..., Array] = ops.dot_general,
    out_sharding: Any = None,
    reduction_order: str | None = None,
) -> Array:
    """Sums products of arrays over axes that are named by letters.

    In `"ij,jk->ik"`, the groups before the arrow name the axes of each operand, and the group after
    it those of the result. A letter that the result lacks is summed over, one that an operand
    repeats takes a diagonal, and `...` stands for axes that are broadcast. Without an arrow, the
    result has the letters that occur once, in alphabetical order.

    In place of the string, each operand may be followed by a list of integers that name its axes,
    with one more list at the end for the result.

    Args:
        subscripts: the names of the axes. Must be static under `jit`.
        *operands: an array for each group of letters.
        out: must be None, since arrays are immutable.
        optimize: how opt_einsum chooses the order of the products, which unlike in NumPy it does by
            default. It may also be a path from `einsum_path`, True for the best order, or False for
            the given one.
        precision: how exactly an accelerator multiplies, as in `jax.lax.dot_general`.
        preferred_element_type: the dtype of the result, by default the common dtype of the
            operands.
        _dot_general: a function that stands in for `jax.lax.dot_general`.
        out_sharding: how the result is sharded over a mesh with explicit axes.
        reduction_order: with "linear", products are added one after another, which is slow.

    Returns:
        An array with an axis for each letter of the result.

    Examples:
        >>> x = jnp.array([[1, 2], [3, 4]])
        >>> jnp.einsum("ij,j->i", x, jnp.array([1, 10]))
        Array([21, 43], dtype=int32)
        >>> jnp.einsum("ii", x)
        Array(5, dtype=int32)
        >>> queries, keys = jnp.ones((8, 5, 16)), jnp.ones((8, 7, 16))
        >>> jnp.einsum("bqd,bkd->bqk", queries, keys).shape
        (8, 5, 7)
    """
    refuse_out("einsum", out)
    subscripts, given = _as_string("einsum", subscripts, operands)
    if not given:
        raise ValueError("einsum needs at least one operand.")
    dtype = preferred_element_type
    dtype = None if dtype is None else dtypes.requested(dtype, "einsum")
    precision = tuple(precision) if isinstance(precision, list) else precision
    # A user's function may close over anything, so what it does cannot be cached.
    evaluate = _einsum
    if _dot_general is not ops.dot_general:
        evaluate = inspect.unwrap(_einsum)
        _dot_general = functools.partial(_call_foreign_product, _dot_general)
    result = evaluate(
        arrays := promote("einsum", *given),
        subscripts=subscripts,
        strategy=_strategy(optimize, len(given)),
        options=(precision, dtype, reduction_order, _dot_general),
    )
    return ops.placed_sum(result, out_sharding, *arrays)


def _call_foreign_product(
    product: Callable[..., Array], x: Array, y: Array, axes: Any, precision: Any, **options: Any
) -> Array:
    """It may hash the axes, and narrow the operands, so it gets tuples and the result's dtype."""
    if options.get("preferred_element_type") is None:
        options["preferred_element_type"] = x.dtype
    return product(x, y, tuple(tuple(map(tuple, pair)) for pair in axes), precision, **options)


def einsum_path(
    subscripts: Any, /, *operands: Any, optimize: Any = "auto"
) -> tuple[list[tuple[int, ...]], Any]:
    """Finds the order in which `einsum` would multiply its operands.

    Args:
        subscripts: the names of the axes, as for `einsum`.
        *operands: the arrays. Only their shapes matter.
        optimize: the strategy of the search, as for `einsum`.

    Returns:
        The path, which lists the positions of the operands that each step takes, and a report of
        its cost that can be printed.

    Examples:
        >>> jnp.einsum_path("ij,jk,k", jnp.ones((4, 5)), jnp.ones((5, 6)), jnp.ones(6))[0]
        [(1, 2), (0, 1)]
    """
    subscripts, given = _as_string("einsum_path", subscripts, operands)
    return _search(
        subscripts, list(map(manipulation.shape, given)), _strategy(optimize, len(given))
    )
