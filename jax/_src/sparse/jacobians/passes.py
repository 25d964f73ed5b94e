"""Computing a sparse Jacobian: one pass for each color, and then a gather of the entries."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.sparse

from jax._src import ops
from jax._src.api.differentiation import jvp, linearize, vjp
from jax._src.api.jacobians import Evaluation, check_kinds
from jax._src.api.transposition import linear_transpose
from jax._src.api.vmap import vmap
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.staging import stage
from jax._src.core.trace import concrete, root_trace, using
from jax._src.core.values import Array, as_array
from jax._src.numpy import manipulation
from jax._src.pytrees import tree
from jax._src.sparse.formats import BCOO, is_sparse
from jax._src.sparse.jacobians.analysis import equations, find_pattern
from jax._src.sparse.jacobians.coloring import Coloring, color
from jax._src.sparse.jacobians.dependence import Pattern, pattern_of
from jax._src.transforms.prune import prune_jaxpr
from jax._src.types.shapes import Shape


def _staged(function: Callable[..., Any], *models: Any) -> Jaxpr:
    """The jaxpr of a function of pytrees, on the types of `models`."""
    leaves, structure = tree.flatten(models)
    jaxpr = stage(
        lambda *xs: tree.leaves(function(*structure.unflatten(xs))), [x.aval for x in leaves]
    )
    return prune_jaxpr(jaxpr).jaxpr


def _has_only_reverse_rules(jaxpr: Jaxpr) -> bool:
    return any(eqn.primitive.holds == "transpose_rule" for eqn in equations(jaxpr))


def found_pattern(function: Callable[[Any], Any], inputs: Any) -> Pattern:
    """For a function that also returns an aux."""
    outputs = []

    def push(primals: Any, tangents: Any) -> Any:
        value, tangent, _ = jvp(function, (primals,), (tangents,), True)
        outputs.append(value)
        return tangent

    def pull(primals: Any, cotangents: Any) -> Any:
        return vjp(function, primals, has_aux=True)[1](cotangents)

    forward = _staged(push, inputs, inputs)
    if _has_only_reverse_rules(forward):
        reverse = _staged(pull, inputs, outputs[0])
        pattern = Pattern(find_pattern(reverse, len(tree.leaves(outputs))).T)
    else:
        pattern = find_pattern(forward, len(tree.leaves(inputs)))
    pattern.sum_duplicates()
    return pattern


def _given_pattern(name: str, given: Any, shape: tuple[int, int], block: Shape | None) -> Pattern:
    """All stored entries count, also zeros. The shape may be that of the one `block`."""
    use = f"The `sparsity` of {name}"
    if is_sparse(given):
        if not isinstance(given, BCOO):
            raise TypeError(f"{use} must be a BCOO, a SciPy matrix or a mask, got {given}.")
        indices = concrete(given.indices, use)
        with using(root_trace()):
            stored = BCOO((np.ones(given.data.shape, bool), indices), shape=given.shape)
            indices = np.asarray(stored.update_layout(n_batch=0, n_dense=0).indices)  # type: ignore[attr-defined]
        is_inside = ((indices < given.shape) & (indices >= np.negative(given.shape))).all(1)
        coordinates = tuple((indices[is_inside] % given.shape).T)
    elif scipy.sparse.issparse(given):
        coordinates = scipy.sparse.coo_array(given).coords
    else:
        given = np.atleast_1d(concrete(given, use))
        coordinates = given.nonzero()
    if given.shape not in (shape, block):
        raise ValueError(
            f"{use} must have the shape {shape}, of the result's elements by the argument's. It "
            f"has {given.shape}."
        )
    flat = (
        np.ravel_multi_index(coordinates, given.shape) if len(coordinates[0]) else np.zeros(0, int)
    )
    return pattern_of(*np.divmod(flat, max(shape[1], 1)), shape)


def _spans(leaves: Sequence[Array]) -> list[slice]:
    ends = itertools.accumulate((x.size for x in leaves), initial=0)
    return [slice(*pair) for pair in itertools.pairwise(ends)]


class SparseJacobian:
    """It keeps the last coloring, which is the slow part, for as long as the pattern stays."""

    def __init__(
        self,
        name: str,
        sparsity: Any,
        mode: str,
        chunk_size: int | None,
        holomorphic: bool,
        is_symmetric: bool = False,
    ) -> None:
        self._name, self._sparsity, self._mode, self._chunk_size = name, sparsity, mode, chunk_size
        self._holomorphic, self._is_symmetric = holomorphic, is_symmetric
        self._last: tuple[str, Coloring] | None = None

    def compute(self, function: Callable[[Any], Any], inputs: Any) -> Evaluation:
        check_kinds(self._name, "inputs", inputs, self._holomorphic)
        outputs, push, aux = linearize(function, inputs, has_aux=True)
        check_kinds(self._name, "outputs", outputs, self._holomorphic)
        mode = self._mode
        if mode == "auto" and _has_only_reverse_rules(_staged(push, inputs)):
            mode = "rev"
        coloring = self._colored(self._pattern(function, inputs, outputs), mode)
        results = []
        if count := coloring.forward_passes:
            results.append(self._compressed(push, inputs, coloring.column_colors, count))
        if count := coloring.reverse_passes:
            pull = linear_transpose(push, inputs)
            results.append(self._compressed(pull, outputs, coloring.row_colors, count))
        compressed = manipulation.concatenate(results) if results else None
        return Evaluation(outputs, _blocks(coloring, compressed, inputs, outputs), aux)

    def _pattern(self, function: Callable[[Any], Any], inputs: Any, outputs: Any) -> Pattern:
        if self._sparsity is None:
            return found_pattern(function, inputs)
        ys, xs = tree.leaves(outputs), tree.leaves(inputs)
        shape = sum(y.size for y in ys), sum(x.size for x in xs)
        block = ys[0].shape + xs[0].shape if len(ys) == len(xs) == 1 else None
        pattern = _given_pattern(self._name, self._sparsity, shape, block)
        return Pattern(pattern + pattern.T) if self._is_symmetric else pattern

    def _colored(self, pattern: Pattern, mode: str) -> Coloring:
        last = self._last
        if (
            last is None
            or (last[0], last[1].pattern.shape) != (mode, pattern.shape)
            or (last[1].pattern != pattern).nnz
        ):
            self._last = last = mode, color(pattern, mode)
        return last[1]

    def _compressed(
        self, linear: Callable[[Any], Any], model: Any, colors: np.ndarray, count: int
    ) -> Array:
        """The flat results of `linear` on the indicator of each color, one after another."""
        leaves, structure = tree.flatten(model)
        by_leaf = [
            as_array(colors[span].reshape(x.shape).astype(np.int32))
            for x, span in zip(leaves, _spans(leaves), strict=True)
        ]

        def one_pass(chosen: Array) -> Array:
            seeds = [
                ops.convert_like(own == chosen, x) for own, x in zip(by_leaf, leaves, strict=True)
            ]
            results = tree.leaves(linear(structure.unflatten(seeds)))
            return manipulation.concatenate([y.ravel() for y in results])

        return vmap(one_pass, chunk_size=self._chunk_size)(ops.iota(np.int32, count)).ravel()


def _blocks(coloring: Coloring, compressed: Array | None, inputs: Any, outputs: Any) -> Any:
    """For each leaf of `outputs`, a pytree like `inputs` of sparse arrays."""
    (xs, input_structure), (ys, output_structure) = tree.flatten(inputs), tree.flatten(outputs)

    def block(y: Array, row_span: slice, x: Array, column_span: slice) -> BCOO:
        part = coloring.pattern[row_span, column_span]
        part.sort_indices()
        rows, columns = part.nonzero()
        data = ops.full(rows.shape, 0, y.dtype)
        if compressed is not None and len(rows):
            places = coloring.places(rows + row_span.start, columns + column_span.start)
            found = compressed.at[places].get(mode="promise_in_bounds", wrap_negative_indices=False)
            data = ops.convert(found, y.dtype)
        indices = np.empty((len(rows), y.ndim + x.ndim), np.int32)
        for flat, shape, first in [(rows, y.shape, 0), (columns, x.shape, y.ndim)]:
            for axis, extent in enumerate(shape):
                indices[:, first + axis] = flat // math.prod(shape[axis + 1 :]) % extent
        shape = y.shape + x.shape
        return BCOO((data, indices), shape=shape, indices_sorted=True, unique_indices=True)

    return output_structure.unflatten(
        input_structure.unflatten(
            block(y, row_span, x, column_span)
            for x, column_span in zip(xs, _spans(xs), strict=True)
        )
        for y, row_span in zip(ys, _spans(ys), strict=True)
    )
