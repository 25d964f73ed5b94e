"""Transposing a linear function, and giving one a transpose of its own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jax._src import ops
from jax._src.api import arguments
from jax._src.api.custom_calls import FlatCustomCall
from jax._src.api.signature import Signature
from jax._src.base import source
from jax._src.core.functions import NO_OWNER, flatten_call, trace_function
from jax._src.core.primitive import Linear, Tangent
from jax._src.core.values import as_array, type_described_by
from jax._src.custom_rules.linear_call import Transpose, linear_call_p
from jax._src.pytrees import tree
from jax._src.pytrees.tree_nodes import Partial
from jax._src.transforms.prune import prune_jaxpr
from jax._src.transforms.transpose import transpose_call
from jax._src.types import dtypes


def linear_transpose(
    fun: Callable[..., Any], *primals: Any, reduce_axes: Sequence[Any] = ()
) -> Callable[[Any], Any]:
    """Makes the transpose of a function that is promised to be linear.

    If `fun` multiplies by a matrix, the transpose multiplies by the transposed matrix. Unlike
    `jax.vjp`, this only traces `fun`, and never computes its result.

    Args:
      fun: a function that is linear in all its arguments together.
      *primals: stand for the arguments of `fun`. Only their shapes and dtypes matter.
      reduce_axes: must be empty. Use `jax.lax.psum` to sum over a named axis.

    Returns:
      A function that takes one argument like the result of `fun`, and gives a tuple like `primals`.
      It is a pytree of the arrays that `fun` closes over.

    Examples:
      The transpose of a running sum is a running sum from the other end:

      >>> jax.linear_transpose(jnp.cumsum, jnp.zeros(3))(jnp.array([1.0, 10.0, 100.0]))
      (Array([111., 110., 100.], dtype=float32),)
    """
    arguments.check_callable(fun, "linear_transpose")
    arguments.refuse_reduce_axes(reduce_axes, "linear_transpose")
    types, call = flatten_call(fun, primals, convert=type_described_by)
    traced = trace_function("linear_transpose", fun, call, types, NO_OWNER)
    jaxpr, captured = prune_jaxpr(traced.closed).jaxpr.open()
    inputs = Signature(call.dynamic.children()[0], tuple(types))
    outputs = Signature(traced.result_structure, tuple(jaxpr.out_avals))
    every = [aval.dtype for aval in inputs.types + outputs.types]
    on_integers = all(map(dtypes.is_integer, every))
    if not on_integers and not all(dtypes.is_inexact(d) or d is dtypes.float0 for d in every):
        raise TypeError(
            "linear_transpose only supports functions between floating or complex values, and "
            f"between integers, but got {list(inputs.types)} -> {list(outputs.types)}."
        )

    @source.api_boundary
    def transposed(constants: Sequence[Any], cotangent: Any) -> Any:
        leaves, structure = tree.flatten(cotangent)
        given = [as_array(leaf, "A leaf of the cotangent") for leaf in leaves]
        if structure != outputs.structure or not all(
            aval.matches(x.aval) for aval, x in zip(outputs.types, given, strict=True)
        ):
            raise TypeError(
                "The cotangent type does not match the function's output: expected "
                f"{outputs.structure.unflatten(outputs.types)}, got "
                f"{structure.unflatten([x.aval for x in given])}."
            )
        nonzero = [None if x.dtype is dtypes.float0 else x for x in given]
        terms = transpose_call(jaxpr, [*constants, *map(Linear, types)], nonzero)[len(constants) :]
        if not on_integers:
            return inputs.of_cotangents.pack(terms)
        return inputs.structure.unflatten(
            ops.filled(aval, 0) if term is None else term
            for term, aval in zip(terms, types, strict=True)
        )

    return Partial(transposed, captured)


def linear_call(
    fun: Callable[[Any, Any], Any],
    fun_transpose: Callable[[Any, Any], Any],
    residual_args: Any,
    linear_args: Any,
) -> Any:
    """`fun(residual_args, linear_args)`, which is linear in the latter, with a given transpose.

    `fun_transpose(residual_args, cotangent)` returns a value like `linear_args`. Its own transpose
    is `fun` again.

    >>> divide = lambda d, x: x / d
    >>> half = lambda x: jax.custom_derivatives.linear_call(divide, divide, 2.0, x)
    >>> jax.linear_transpose(half, 1.0)(1.0)
    (Array(0.5, dtype=float32, weak_type=True),)
    """
    call = FlatCustomCall(fun, [residual_args, linear_args], ())
    fixed, structure = call.inputs.structure.children()
    linear = Signature(structure, call.inputs.types[fixed.num_leaves :])

    def backward(residuals: Sequence[Any], cotangents: Sequence[Tangent]) -> list[Tangent]:
        returned = fun_transpose(fixed.unflatten(residuals), call.outputs.pack(cotangents))
        terms = linear.unpack(returned, "The result of fun_transpose", shape_error=TypeError)
        return [None] * len(residuals) + terms

    return call.bind(
        linear_call_p, Transpose(fixed.num_leaves, backward), [fun_transpose], closed=True
    )
