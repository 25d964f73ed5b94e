"""Solving a linear system by any means, and differentiating the system instead of the means."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from jax._src import ops
from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.control.bodies import batched_carry, share_captured, trace_body
from jax._src.control.call import check_operands
from jax._src.core.effects import Effects
from jax._src.core.evaluation import evaluate
from jax._src.core.functions import TracedFunction
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.primitive import Axis, Batched, Linear, Primitive, Tangent
from jax._src.core.values import Array, as_array
from jax._src.pytrees import tree
from jax._src.transforms.batch import batch_jaxpr, leading
from jax._src.transforms.jvp import jvp_call
from jax._src.transforms.transpose import transpose_jaxpr


def custom_linear_solve(
    matvec: Callable[[Any], Any],
    b: Any,
    solve: Callable[[Callable[[Any], Any], Any], Any],
    transpose_solve: Callable[[Callable[[Any], Any], Any], Any] | None = None,
    symmetric: bool = False,
    has_aux: bool = False,
) -> Any:
    """Solves a linear system with your own solver, and makes the solution differentiable.

    Derivatives come from solving the same system again, so `solve` need not be differentiable.

    Args:
      matvec: a linear function. It may close over values that are being differentiated.
      b: an array or a pytree. `x` has the same structure and shapes.
      solve: `solve(matvec, b)` returns the solution.
      transpose_solve: like `solve`, for the transposed function. Reverse mode needs it.
      symmetric: a promise that `matvec` is its own transpose, so that `solve` serves for both.
      has_aux: whether the solvers return a pair `(x, aux)`, as this function then does.

    Returns:
      The `x` for which `matvec(x) == b`, as `solve` finds it.

    Examples:
      >>> divide = lambda matvec, b: b / matvec(1.0)
      >>> solution = lambda a: jax.lax.custom_linear_solve(lambda x: a * x, 8.0, divide, divide)
      >>> print(solution(2.0), jax.grad(solution)(2.0))
      4.0 -2.0
    """
    name = "custom_linear_solve"
    leaves, structure = tree.flatten(b)
    values = [as_array(leaf, f"A leaf of the b of {name}") for leaf in leaves]

    def trace(role: str, function: Callable[[Any], Any], aux: bool) -> TracedFunction:
        traced = trace_body(name, function, [b], [x.aval for x in values])
        check_like(f"{name}: {role}", traced, "b", structure, values, aux)
        return traced

    solver = trace("solve", functools.partial(solve, matvec), has_aux)
    solutions = solver.jaxpr.out_avals[: len(values)]
    if not all(x.aval.matches(aval) for x, aval in zip(values, solutions, strict=True)):
        values = [ops.convert(x, aval.dtype) for x, aval in zip(values, solutions, strict=True)]
        solver = trace("solve", functools.partial(solve, matvec), has_aux)
    product = trace("matvec", matvec, False)

    def vecmat(y: Any) -> Any:
        given = [as_array(leaf) for leaf in structure.flatten_up_to(y)]
        transposed = _transposed(product.jaxpr, len(values))
        return structure.unflatten(evaluate(transposed, [*product.captured, *given]))

    functions = [product, solver]
    if transpose_solve is not None:
        backward = functools.partial(transpose_solve, matvec if symmetric else vecmat)
        functions.append(trace("transpose_solve", backward, has_aux))
    elif symmetric:
        functions.append(solver)
    jaxprs, consts = share_captured(functions)
    return solver.result_structure.unflatten(
        linear_solve_p.bind(*consts, *values, jaxprs=jaxprs, symmetric=bool(symmetric))
    )


def check_like(
    what: str,
    traced: TracedFunction,
    model_name: str,
    structure: tree.PyTreeDef,
    model: Sequence[Array],
    has_aux: bool,
) -> None:
    """Checks that a function returns, before its auxiliary result, the shapes of `model`."""
    returned = traced.result_structure
    if has_aux:
        node = returned.node_data()
        if node is None or not issubclass(node[0], tuple | list) or len(returned.children()) != 2:
            raise ValueError(f"{what} must return a pair with has_aux=True, got {returned}.")
        returned = returned.children()[0]
    if returned != structure:
        raise TypeError(
            f"{what}() output pytree structure must match {model_name}, got {returned} and "
            f"{structure}."
        )
    shapes = [aval.shape for aval in traced.jaxpr.out_avals[: len(model)]]
    if shapes != [x.shape for x in model]:
        raise ValueError(
            f"{what}() output shapes must match {model_name}, got {shapes} and "
            f"{[x.shape for x in model]}."
        )


def _transposed(matvec: Jaxpr, count: int) -> Jaxpr:
    linear = (False,) * (len(matvec.invars) - count) + (True,) * count
    return transpose_jaxpr(matvec, linear, (True,) * count, linear).jaxpr


class LinearSolve(Primitive):
    """`jaxprs` are the product, the solver and, if there is one, the solver of the transpose.

    Each takes all operands: the constants, and then a vector. A solver may add auxiliary results.
    """

    multiple_results = True

    def infer(self, *types: Any, jaxprs: tuple[Jaxpr, ...], symmetric: bool) -> list[Any]:
        check_operands(self, jaxprs[1].in_avals, types)
        return jaxprs[1].out_avals

    def effects(self, *types: Any, jaxprs: tuple[Jaxpr, ...], symmetric: bool) -> Effects:
        return jaxprs[1].effects

    def impl(self, *operands: Array, jaxprs: tuple[Jaxpr, ...], symmetric: bool) -> list[Array]:
        return evaluate(jaxprs[1], operands)

    def body(self, *, jaxprs: tuple[Jaxpr, ...], symmetric: bool) -> Jaxpr:
        return jaxprs[1]

    def jvp(
        self, primals: Sequence[Any], tangents: Sequence[Tangent], /, **params: Any
    ) -> tuple[list[Array], list[Tangent]]:
        """From `A x = b` follows `A dx = db - dA x`."""
        matvec = params["jaxprs"][0]
        count = len(matvec.outvars)
        start = len(primals) - count
        consts, results = primals[:start], self.bind(*primals, **params)
        right = list(tangents[start:])
        changes: list[Tangent] = [None] * count
        if any(masks.present(tangents[:start])):
            _, changes = jvp_call(
                lambda *xs: evaluate(matvec, [*xs, *results[:count]]), consts, tangents[:start]
            )
        for i, (term, change) in enumerate(zip(right, changes, strict=True)):
            if change is not None:
                change = ops.convert_like(change, results[i])
                right[i] = ops.neg(change) if term is None else ops.sub(term, change)
        if not any(masks.present(right)):
            return results, [None] * len(results)
        vector = map(ops.materialize, right, [x.aval for x in primals[start:]])
        solved = self.bind(*consts, *vector, **params)
        return results, solved[:count] + [None] * (len(results) - count)

    def transpose(
        self,
        cotangents: Sequence[Tangent],
        *operands: Any,
        jaxprs: tuple[Jaxpr, ...],
        symmetric: bool,
    ) -> list[Tangent]:
        if len(jaxprs) < 3:
            raise TypeError(
                "transpose_solve required for backwards mode automatic differentiation of "
                "custom_linear_solve. Pass it, or symmetric=True."
            )
        matvec, solve, transpose_solve = jaxprs
        count = len(matvec.outvars)
        consts = operands[: len(operands) - count]
        if any(isinstance(x, Linear) for x in consts):
            raise TypeError("custom_linear_solve is linear only in b, and cannot be transposed.")
        vecmat = matvec if symmetric else _transposed(matvec, count)
        results = self.bind(
            *consts,
            *map(ops.materialize, cotangents[:count], solve.out_avals),
            jaxprs=(vecmat, transpose_solve, solve),
            symmetric=symmetric,
        )
        return [None] * len(consts) + results[:count]

    def batch(
        self, axis: Axis, *operands: Batched, jaxprs: tuple[Jaxpr, ...], symmetric: bool
    ) -> list[Batched]:
        count = len(jaxprs[0].outvars)
        consts, vector = operands[: len(operands) - count], operands[len(operands) - count :]

        def dims(batched: Mask) -> tuple[int | None, ...]:
            return (*[x.dim for x in consts], *leading(batched))

        # Each jaxpr's results are another's operands, so one mask serves for b and for x.
        batched = masks.least_fixed_point(
            [x.dim is not None for x in vector],
            lambda mask: masks.union(
                *(batch_jaxpr(jaxpr, axis, dims(mask)).batched[:count] for jaxpr in jaxprs)
            ),
        )
        mapped = [
            batch_jaxpr(
                jaxpr, axis, dims(batched), batched + (False,) * (len(jaxpr.outvars) - count)
            )
            for jaxpr in jaxprs
        ]
        results = self.bind(
            *[x.value for x in consts],
            *batched_carry(vector, batched, axis),
            jaxprs=tuple(item.jaxpr for item in mapped),
            symmetric=symmetric,
        )
        return list(map(Batched, results, mapped[1].dims))


linear_solve_p = LinearSolve("custom_linear_solve")
