"""`jvp`, `linearize`, `vjp` and `grad`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np

from jax._src import ops
from jax._src.api import arguments
from jax._src.api.jit import jit
from jax._src.api.pullback import (
    VJP,
    LinearMap,
    pull_with_logs,
    read_tangent_refs,
    write_tangent_refs,
)
from jax._src.api.signature import Signature
from jax._src.base import masks, source
from jax._src.base.masks import Mask
from jax._src.core import refs
from jax._src.core.functions import flatten_call, flatten_result
from jax._src.core.leaks import reports_leaks
from jax._src.core.trace import current_trace
from jax._src.core.values import Array
from jax._src.pytrees import tree
from jax._src.pytrees.tree_nodes import Partial
from jax._src.transforms.jvp import JVPTrace, jvp_call
from jax._src.transforms.linearize import Linearized, linearize_call
from jax._src.transforms.prune import prune_jaxpr
from jax._src.transforms.transpose import backward_pass
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType

P = ParamSpec("P")
R = TypeVar("R")


class _FlatFunction:
    """A user's function on flat arrays. Its auxiliary result is put aside, without tangents.

    A ref among the arguments is copied into one of the new trace, and its last value is one more
    result, which `assemble` writes back.
    """

    def __init__(self, function: Callable[..., Any], primals: Sequence[Any], has_aux: bool) -> None:
        self._function, self._has_aux = function, has_aux
        operands, call = flatten_call(function, primals)
        self.is_ref = tuple([type(x) is refs.Ref for x in operands])
        self._refs = masks.where(self.is_ref, operands)
        self.primals = [ops.read_ref(x) if type(x) is refs.Ref else x for x in operands]
        self.inputs = Signature(call.dynamic.children()[0], tuple(x.aval for x in self.primals))
        self._given = primals

    def __call__(self, *leaves: Array) -> list[Any]:
        kinds = (ref.aval.kind for ref in self._refs)
        inputs: list[Any] = [
            refs.new_cell(x, next(kinds)) if flag else x
            for x, flag in zip(leaves, self.is_ref, strict=True)
        ]
        if not all(dtypes.is_inexact(aval.dtype) for aval in self.inputs.types):
            # NumPy's integers are not differentiated, and so reach the function as they are.
            for i, leaf in enumerate(tree.leaves(self._given)):
                if type(leaf) is np.ndarray and leaf.dtype.kind in "biu":
                    inputs[i] = leaf
        args, aux = self.inputs.structure.unflatten(inputs), None
        if self._refs:
            result = refs.while_lent(self._refs, self._function, *args)
        else:
            result = self._function(*args)
        if self._has_aux:
            if not isinstance(result, tuple | list) or len(result) != 2:
                raise TypeError(
                    "With has_aux=True, the function must return a pair (result, aux), "
                    f"got {result!r}."
                )
            result, aux = result
        results, structure = flatten_result(result, self._function)
        self.outputs = Signature(structure, tuple(x.aval for x in results))
        # It is put together again only outside the trace, since a node may note where it is made.
        aux_leaves, self._aux_structure = tree.flatten(aux)
        self._aux = cast(JVPTrace, current_trace()).unwrap(aux_leaves)[0]
        return results + [refs.load(cell) for cell in masks.where(self.is_ref, inputs)]

    def assemble(self, results: Sequence[Any], derivative: Any) -> tuple[Any, ...]:
        count = len(self.outputs.types)
        for ref, value in zip(self._refs, results[count:], strict=True):
            ops.write_ref(ref, value)
        result = self.outputs.structure.unflatten(results[:count])
        aux = [self._aux_structure.unflatten(self._aux)] if self._has_aux else []
        return result, derivative, *aux

    def flags(self, name: str, prefix: Any) -> Mask:
        """A bool for each leaf of the arguments, from a pytree prefix of them."""
        return tuple(map(bool, arguments.per_leaf(name, prefix, self.inputs.structure)))

    def linearize(self, in_nzs: Any) -> tuple[Linearized, LinearMap, list[Any]]:
        """Also gives the derivative without its residuals, and those."""
        perturbed = None if in_nzs is None else self.flags("in_nzs", in_nzs)
        linearized = linearize_call(self, self.primals, perturbed)
        jaxpr, residuals = prune_jaxpr(linearized.jaxpr).jaxpr.open()
        linear_map = LinearMap(jaxpr, linearized.nonzero, self.inputs, self.outputs, self.is_ref)
        return linearized, linear_map, residuals


@reports_leaks
def jvp(
    fun: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> tuple[Any, ...]:
    """Computes a function and its derivative in one direction, in forward mode.

    The derivative is the Jacobian-vector product `J @ v`: how fast the result changes as the inputs
    move along `tangents`. The Jacobian is never formed, and no intermediate value is stored.

    Args:
      fun: the function to differentiate. It may return any pytree of arrays.
      primals: a tuple or list with the positional arguments of `fun`.
      tangents: the direction, with the structure, shapes and dtypes of `primals`. The tangent of an
        integer has the dtype `jax.dtypes.float0`.
      has_aux: whether `fun` returns a pair `(result, aux)`, of which `aux` is not differentiated.

    Returns:
      `(result, tangent)`, where `result` is `fun(*primals)` and `tangent` has its structure and
      shapes. With `has_aux`, `aux` comes third.

    Examples:
      >>> print(*jax.jvp(jnp.square, (3.0,), (1.0,)))
      9.0 6.0

      The `jvp` of a gradient multiplies the Hessian by a vector:

      >>> gradient = jax.grad(lambda x: (x**3).sum())
      >>> jax.jvp(gradient, (jnp.array([1.0, 2.0]),), (jnp.ones(2),))[1]
      Array([ 6., 12.], dtype=float32)
    """
    arguments.check_callable(fun, "jvp")
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise TypeError(
            "The primals and tangents of jvp must be tuples or lists, got "
            f"{type(primals).__name__} and {type(tangents).__name__}."
        )
    flat = _FlatFunction(fun, primals, has_aux)
    tangents, cells = read_tangent_refs(tuple(tangents), flat.is_ref)
    results, derivatives = jvp_call(flat, flat.primals, flat.inputs.unpack(tangents, "tangents"))
    return flat.assemble(results, flat.outputs.pack(write_tangent_refs(derivatives, cells)))


@reports_leaks
def linearize(
    fun: Callable[..., Any], *primals: Any, has_aux: bool = False, in_nzs: Any = None
) -> tuple[Any, ...]:
    """Computes a function, and returns its derivative at that point as a linear function.

    Unlike repeated calls of `jax.jvp`, this does the nonlinear work once. In return it stores
    intermediate values, as `jax.vjp` does.

    Args:
      fun: the function to differentiate.
      *primals: the positional arguments of `fun`.
      has_aux: whether `fun` returns a pair `(result, aux)`, of which `aux` is not differentiated.
      in_nzs: bools, in a pytree prefix of `primals`. An argument that is marked False counts as a
        constant.

    Returns:
      `(result, derivative)`, and with `has_aux`, `aux` third. `derivative` takes a tangent for each
      of `primals`, and returns the tangent of the result.

    Examples:
      >>> y, derivative = jax.linearize(jnp.square, 3.0)
      >>> print(y, derivative(1.0), derivative(0.5))
      9.0 6.0 3.0
    """
    arguments.check_callable(fun, "linearize")
    flat = _FlatFunction(fun, primals, has_aux)
    linearized, linear_map, residuals = flat.linearize(in_nzs)
    return flat.assemble(linearized.results, Partial(linear_map.forward, residuals))


@reports_leaks
def vjp(
    fun: Callable[..., Any],
    *primals: Any,
    has_aux: bool = False,
    reduce_axes: Sequence[Any] = (),
    saveable_args: Any = True,
    in_nzs: Any = None,
) -> tuple[Any, ...]:
    """Computes a function, and returns its backward pass as a function to call later.

    That function, the pullback, computes the vector-Jacobian product `v @ J`. Given the gradient of
    some loss with respect to the result (a cotangent), it returns the gradients with respect to the
    inputs. It holds the intermediate values that it needs, and can be called many times. `jax.grad`
    is the case of a scalar result and the cotangent 1.

    Args:
      fun: the function to differentiate. It may return any pytree of arrays.
      *primals: the positional arguments of `fun`.
      has_aux: whether `fun` returns a pair `(result, aux)`, of which `aux` is not differentiated.
      reduce_axes: must be empty. Use `jax.lax.psum` to sum over a named axis.
      saveable_args: bools, in a pytree prefix of `primals`. The pullback does not hold an argument
        that is marked False, and must be given it through `replace(args_res=...)`.
      in_nzs: bools, in a pytree prefix of `primals`. An argument that is marked False counts as a
        constant.

    Returns:
      `(result, pullback)`, and with `has_aux`, `aux` third. The pullback takes one cotangent like
      `result`, and returns a tuple with a cotangent for each of `primals`.

    Examples:
      >>> f = lambda x: jnp.array([x[0] * x[1], x[0] + x[1]])
      >>> y, pullback = jax.vjp(f, jnp.array([2.0, 3.0]))
      >>> y
      Array([6., 5.], dtype=float32)
      >>> pullback(jnp.array([1.0, 0.0]))  # The first row of the Jacobian.
      (Array([3., 2.], dtype=float32),)
    """
    arguments.check_callable(fun, "vjp")
    arguments.refuse_reduce_axes(reduce_axes, "vjp")
    flat = _FlatFunction(fun, primals, has_aux)
    saveable = flat.flags("saveable_args", saveable_args)
    linearized, linear_map, residuals = flat.linearize(in_nzs)
    positions = {var: i for i, var in enumerate(linearized.primal_vars) if not flat.is_ref[i]}
    sources = [positions.get(var) for var in linear_map.jaxpr.invars[: len(residuals)]]
    return flat.assemble(linearized.results, VJP.of(linear_map, residuals, sources, saveable))


def fwd_and_bwd(
    fun: Callable[..., Any],
    argnums: int | Sequence[int],
    has_aux: bool = False,
    jitted: bool = True,
) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """The two passes of reverse mode as functions of their own, compiled if `jitted`.

    The first takes the arguments of `fun`, and returns what `vjp` does. The second takes the
    pullback among that and a cotangent, and returns the gradients for `argnums`.

    >>> forward, backward = jax.fwd_and_bwd(jnp.multiply, argnums=0)
    >>> y, residuals = forward(2.0, 3.0)
    >>> backward(residuals, 1.0)
    Array(3., dtype=float32, weak_type=True)
    """
    arguments.check_callable(fun, "fwd_and_bwd")
    positions = arguments.as_positions(argnums)

    def forward(*args: Any, **kwargs: Any) -> tuple[Any, ...]:
        function, chosen = fix_others(fun, positions, args, kwargs)
        return vjp(function, *chosen, has_aux=has_aux)

    def backward(pullback: VJP, cotangent: Any) -> Any:
        gradients = pullback(cotangent)
        return gradients if isinstance(argnums, Iterable) else gradients[0]

    finish = jit if jitted else source.api_boundary
    return finish(forward), finish(backward)


def value_and_grad(
    fun: Callable[P, R],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
    reduce_axes: Sequence[Any] = (),
    *,
    with_logs: bool = False,
) -> Callable[P, tuple[R, Any]]:
    """Makes a function that computes both `fun` and its gradient.

    Reverse mode computes the value anyway, so this costs no more than `jax.grad`. It is the usual
    way to get the loss and its gradient in a training step.

    Args:
      fun: the function to differentiate. It must return a real scalar.
      argnums: the position of the argument to differentiate with respect to, or several positions,
        which give a tuple of gradients.
      has_aux: whether `fun` returns a pair `(scalar, aux)`, of which `aux` is not differentiated.
      holomorphic: a promise that `fun` is holomorphic, with complex inputs and result.
      allow_int: whether integer inputs are allowed. Their gradients have the dtype float0.
      reduce_axes: must be empty. Use `jax.lax.psum` to sum over a named axis.
      with_logs: whether the gradient becomes a pair `(gradient, logs)`, as in `jax.grad`.

    Returns:
      A function that takes the arguments of `fun`, and returns `(value, gradient)`. With `has_aux`,
      it returns `((value, aux), gradient)`.

    Examples:
      >>> def loss(w):
      ...     errors = w - jnp.array([1.0, 2.0])
      ...     return (errors**2).sum(), errors
      >>> (value, errors), gradient = jax.value_and_grad(loss, has_aux=True)(jnp.zeros(2))
      >>> print(value, errors, gradient)
      5.0 [-1. -2.] [-2. -4.]
    """
    arguments.check_callable(fun, "grad")
    arguments.refuse_reduce_axes(reduce_axes, "grad")
    positions = arguments.as_positions(argnums)

    @arguments.wraps(fun)
    @source.api_boundary
    @reports_leaks
    def value_and_gradient(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        flat = _FlatFunction(*fix_others(fun, positions, args, kwargs), has_aux)
        if any(flat.is_ref):
            raise TypeError(
                "grad cannot differentiate with respect to a Ref, whose gradient must go into a "
                "ref too. Use `jax.vjp`, and the `with_refs` method of its pullback."
            )
        for aval in flat.inputs.types:
            check_input(aval, holomorphic, allow_int)
        results, jaxpr, nonzero, _ = linearize_call(flat, flat.primals)
        _check_output(flat.outputs, holomorphic)
        seed = [ops.filled(flat.outputs.types[0], 1)] if nonzero[0] else []
        pull = functools.partial(backward_pass, jaxpr, seed)
        terms, logs = pull_with_logs(pull) if with_logs else (pull(), None)
        gradients = flat.inputs.of_cotangents.pack(terms)
        value, gradient, *aux = flat.assemble(
            results, gradients if isinstance(argnums, Iterable) else gradients[0]
        )
        return ((value, *aux) if has_aux else value), ((gradient, logs) if with_logs else gradient)

    return value_and_gradient


def grad(
    fun: Callable[P, R],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
    reduce_axes: Sequence[Any] = (),
    *,
    with_logs: bool = False,
) -> Callable[P, Any]:
    """Makes a function that computes the gradient of `fun`.

    The gradient comes from reverse-mode differentiation. It is exact up to rounding, and costs a
    small multiple of one call of `fun`, however many inputs there are. Apply `grad` again for a
    higher derivative, and put `jax.jit` around it for speed. For a function that returns more than
    a scalar, see `jax.jacrev` and `jax.vjp`.

    Args:
      fun: the function to differentiate. It must return a real scalar, of shape `()`.
      argnums: the position of the argument to differentiate with respect to, or several positions,
        which give a tuple of gradients. Such an argument is passed by position, and is a floating
        or complex array, or a pytree of them.
      has_aux: whether `fun` returns a pair `(scalar, aux)`, of which `aux` is not differentiated.
      holomorphic: a promise that `fun` is holomorphic, with complex inputs and result.
      allow_int: whether integer inputs are allowed. Their gradients have the dtype float0.
      reduce_axes: must be empty. Use `jax.lax.psum` to sum over a named axis.
      with_logs: whether the gradient becomes a pair `(gradient, logs)`. The logs come from backward
        rules that were set with `custom_vjp.defvjp_with_logs`.

    Returns:
      A function that takes the arguments of `fun`, and returns the gradient, which has the
      structure and the shapes of the chosen argument. With `has_aux`, it returns `(gradient, aux)`.

    Examples:
      >>> cube = lambda x: x**3
      >>> print(jax.grad(cube)(2.0), jax.grad(jax.grad(cube))(5.0))
      12.0 30.0

      The gradient with respect to a dict of parameters is a dict:

      >>> def loss(params, x):
      ...     return (params["w"] @ x + params["b"]) ** 2
      >>> params = {"w": jnp.array([1.0, 0.0]), "b": jnp.float32(1)}
      >>> jax.grad(loss)(params, jnp.array([2.0, 3.0]))
      {'b': Array(6., dtype=float32), 'w': Array([12., 18.], dtype=float32)}
    """
    both: Any = value_and_grad(
        fun, argnums, has_aux, holomorphic, allow_int, reduce_axes, with_logs=with_logs
    )

    @arguments.wraps(fun)
    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, result = both(*args, **kwargs)
        return (result, value[1]) if has_aux else result

    return source.api_boundary(gradient)


def fix_others(
    function: Callable[..., Any],
    positions: Sequence[int],
    args: Sequence[Any],
    kwargs: dict[str, Any],
) -> tuple[Callable[..., Any], list[Any]]:
    """A function of the arguments at `positions` alone, and those arguments."""
    if not all(-len(args) <= i < len(args) for i in positions):
        raise TypeError(
            f"Differentiating with respect to argnums={positions} needs those arguments to be "
            f"passed by position, but got {len(args)} positional arguments."
        )
    if len({i % len(args) for i in positions}) != len(positions):
        raise ValueError(f"argnums must be distinct, got {positions}.")

    def restricted(*chosen: Any) -> Any:
        merged = list(args)
        for i, value in zip(positions, chosen, strict=True):
            merged[i] = value
        return function(*merged, **kwargs)

    restricted.__name__ = source.function_name(function)
    return restricted, [args[i] for i in positions]


def check_input(aval: ArrayType, holomorphic: bool, allow_int: bool) -> None:
    if holomorphic and dtypes.kind(aval.dtype) != "c":
        raise TypeError(
            f"grad with holomorphic=True requires inputs with complex dtype, but got {aval.dtype}."
        )
    if not allow_int and not dtypes.has_tangents(aval.dtype):
        raise TypeError(
            f"grad requires real- or complex-valued inputs, but got {aval.dtype}. Convert "
            "the input to a floating dtype, or pass allow_int=True."
        )


def _check_output(outputs: Signature, holomorphic: bool) -> None:
    if outputs.structure != tree.structure(0) or outputs.types[0].shape:
        raise TypeError(
            "Gradient only defined for scalar-output functions. The output was "
            f"{outputs.structure.unflatten(outputs.types)}. Sum it, or use vjp or has_aux."
        )
    dtype = outputs.types[0].dtype
    if holomorphic and dtypes.kind(dtype) != "c":
        raise TypeError(
            f"grad with holomorphic=True requires outputs with complex dtype, but got {dtype}."
        )
    if not holomorphic and dtypes.kind(dtype) != "f":
        raise TypeError(
            f"grad requires real-valued outputs, but got {dtype}. For a complex function, pass "
            "holomorphic=True or use vjp."
        )
