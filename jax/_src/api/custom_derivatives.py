"""`jax.custom_jvp`, `jax.custom_vjp` and their kin."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, cast

from jax._src import ops
from jax._src.api import arguments
from jax._src.api.custom_calls import CustomFunction, FlatCustomCall, P, R, pair
from jax._src.api.signature import Signature, SymbolicZero, zero_from_primal
from jax._src.base import masks, source
from jax._src.base.masks import Mask
from jax._src.control.bodies import share_captured, trace_body
from jax._src.control.decomposed import remat_opt_p
from jax._src.core import refs
from jax._src.core.evaluation import evaluate
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.primitive import Tangent
from jax._src.core.values import as_array, as_operand, typeof
from jax._src.custom_rules import logs
from jax._src.custom_rules.custom_jvp import custom_jvp_call_p
from jax._src.custom_rules.custom_vjp import Forward, custom_vjp_call_p
from jax._src.options import config
from jax._src.pytrees import tree
from jax._src.pytrees.tree import map as map_leaves
from jax._src.pytrees.tree_nodes import Partial
from jax._src.types import dtypes


@dataclasses.dataclass
class CustomVJPPrimal:
    """With symbolic zeros, a forward rule gets this in place of each leaf of its arguments."""

    value: Any
    perturbed: bool


def custom_vjp_primal_tree_values(tree: Any) -> Any:
    """The arguments of a forward rule with symbolic zeros, without their `perturbed` flags."""
    return map_leaves(_primal_value, tree)


def _primal_value(leaf: Any) -> Any:
    if not isinstance(leaf, CustomVJPPrimal):
        raise TypeError(f"Expected a pytree of CustomVJPPrimal, got a {type(leaf).__name__}.")
    return leaf.value


class custom_jvp(CustomFunction[P, R]):  # noqa: N801
    """Gives a function a derivative that you write yourself, for forward and reverse mode.

    Use it where the automatic derivative overflows, is slow, or is not the one you want. Decorate
    the function, and then give the rule to its method `defjvp`. The rule takes a tuple of arguments
    and a tuple of their tangents, and returns the result and its tangent. It must be linear in the
    tangents, because reverse mode follows from it by transposition.

    Args:
      fun: the function. A call that is not differentiated just runs it.
      nondiff_argnums: the positions of arguments that are not differentiated, and may be any Python
        values. The rule gets them first, before the two tuples.
      nondiff_argnames: the same, by name.

    Examples:
      Rounding has the slope 0. This version lets gradients pass straight through:

      >>> @jax.custom_jvp
      ... def rounded(x):
      ...     return jnp.round(x)
      >>> @rounded.defjvp
      ... def straight_through(primals, tangents):
      ...     (x,), (x_dot,) = primals, tangents
      ...     return rounded(x), x_dot
      >>> print(rounded(0.3), jax.grad(rounded)(0.3))
      0.0 1.0
    """

    jvp: Callable[..., Any] | None = None

    def defjvp(self, jvp: Callable[..., Any], symbolic_zeros: bool = False) -> Callable[..., Any]:
        """Sets the rule that gives the function's derivative. It can be used as a decorator.

        Args:
          jvp: a function `jvp(primals, tangents) -> (result, tangent)`, linear in the tangents.
          symbolic_zeros: whether a tangent that is known to be zero arrives as a `SymbolicZero`.

        Returns:
          `jvp` itself.
        """
        self.jvp, self.symbolic_zeros = jvp, symbolic_zeros
        return jvp

    def defjvps(self, *jvps: Callable[..., Any] | None) -> None:
        """Sets a rule `jvp(tangent, result, *primals)` for each argument. None stands for zero."""
        if self.nondiff_argnums:
            raise TypeError("defjvps cannot be used with nondiff_argnums.")

        def jvp(primals: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
            result = cast(Callable[..., Any], self)(*primals)
            terms = [
                rule(t, result, *primals) for rule, t in zip(jvps, tangents, strict=True) if rule
            ]
            if not terms:
                return result, zero_from_primal(result, symbolic_zeros=True)
            return result, tree.map(lambda *parts: functools.reduce(ops.add, parts), *terms)

        # It comes from where its parts do, which tells a user's rule from a built-in one.
        modules = {getattr(rule, "__module__", __name__) for rule in jvps if rule}
        jvp.__module__ = modules.pop() if len(modules) == 1 else __name__
        self.defjvp(jvp)

    @source.api_boundary
    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        jvp, symbolic = self.jvp, self.symbolic_zeros
        if jvp is None:
            raise AttributeError(
                f"No JVP defined for custom_jvp function {source.function_name(self.fun)} "
                "using defjvp."
            )
        call = self._call(args, kwargs)

        def rule(primals: Sequence[Any], tangents: Sequence[Tangent]) -> Any:
            given = call.inputs.structure.unflatten(primals), call.inputs.pack(tangents, symbolic)
            result, tangent = pair(jvp(*call.fixed, *given), jvp, "(result, tangent)")
            results, outputs = call.results(result, jvp)
            what = f"The tangent that {source.function_name(jvp)} returns"
            return results, outputs.unpack(tangent, what, shape_error=TypeError)

        return call.bind(custom_jvp_call_p, rule, [jvp])


class custom_vjp(CustomFunction[P, R]):  # noqa: N801
    """Gives a function a backward pass that you write yourself.

    Decorate the function, and then give two rules to its method `defvjp`. Under `jax.grad`, the
    forward rule runs in place of the function, and returns the result together with the residuals:
    whatever the backward rule will need. The backward rule takes those and the cotangent of the
    result, and returns a tuple with a cotangent for each argument.

    The function then has no forward derivative. `jax.custom_jvp` gives both modes, but its rule
    must be linear.

    Args:
      fun: the function. A call that is not differentiated just runs it.
      nondiff_argnums: the positions of arguments that are not differentiated, and may be any Python
        values. The backward rule gets them first, and returns no cotangents for them.
      nondiff_argnames: the same, by name.

    Examples:
      This function changes nothing on the way forward, and clips the gradient on the way back:

      >>> @jax.custom_vjp
      ... def clip_gradient(x, limit):
      ...     return x
      >>> def forward(x, limit):
      ...     return x, limit
      >>> def backward(limit, cotangent):
      ...     return jnp.clip(cotangent, -limit, limit), None
      >>> clip_gradient.defvjp(forward, backward)
      >>> print(jax.grad(lambda x: 5 * clip_gradient(x, 2.0))(0.0))
      2.0
    """

    fwd: Callable[..., Any] | None = None
    bwd: Callable[..., Any] | None = None

    optimize_remat = has_logs = False

    def defvjp(
        self,
        fwd: Callable[..., Any],
        bwd: Callable[..., Any],
        symbolic_zeros: bool = False,
        optimize_remat: bool = False,
        generic_batching: bool = False,
    ) -> None:
        """Sets the rules for the forward and the backward pass.

        Args:
          fwd: a function `fwd(*args) -> (result, residuals)`.
          bwd: a function `bwd(residuals, cotangent)`, which returns a tuple with a cotangent for
            each argument. None stands for zero. That of a ref is an array: the cotangent of what
            the ref held at the call.
          symbolic_zeros: whether `fwd` gets a `CustomVJPPrimal` for each leaf, and `bwd` a
            `SymbolicZero` for each cotangent that is known to be zero.
          optimize_remat: whether the function runs in place of `fwd` wherever the residuals are not
            needed, as in the first pass of a `checkpoint`. `fwd` is then always traced.
          generic_batching: has no effect. `vmap` always maps the rules.
        """
        if symbolic_zeros and optimize_remat:
            raise NotImplementedError("optimize_remat cannot be used with symbolic_zeros.")
        self.fwd, self.bwd, self.has_logs = fwd, bwd, False
        self.symbolic_zeros, self.optimize_remat = symbolic_zeros, optimize_remat

    def defvjp_with_logs(
        self, fwd: Callable[..., Any], bwd: Callable[..., Any], *options: bool, **named: bool
    ) -> None:
        """Like `defvjp`, where `bwd` returns a pair of the cotangents and a dict of arrays.

        `grad(..., with_logs=True)` returns such dicts, merged. Loops and `vmap` stack their values.
        """
        self.defvjp(fwd, bwd, *options, **named)
        self.has_logs = True

    @source.api_boundary
    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        fwd, bwd, symbolic = self.fwd, self.bwd, self.symbolic_zeros
        if fwd is None or bwd is None:
            raise AttributeError(
                f"No VJP defined for custom_vjp function {source.function_name(self.fun)} "
                "using defvjp."
            )
        call, has_logs = self._call(args, kwargs), self.has_logs
        forward = _optimized_forward if self.optimize_remat else _forward

        def rule(primals: Sequence[Any], perturbed: Mask) -> Forward:
            given = list(map(CustomVJPPrimal, primals, perturbed)) if symbolic else primals
            refs.require_distinct(primals)
            newest = next(refs.numbers)
            result, saved = forward(call, fwd, given)
            results, outputs = call.results(result, fwd)
            # Python's numbers reach the backward rule as they are, so they can be flags or shapes.
            leaves, structure = tree.flatten(saved)
            is_number = [type(leaf) in (bool, int, float) for leaf in leaves]
            numbers, arrays = masks.where(is_number, leaves), masks.where_not(is_number, leaves)

            def backward(residuals: Sequence[Any], cotangents: Sequence[Tangent]) -> list[Tangent]:
                saved = structure.unflatten(masks.merge(is_number, numbers, residuals))
                returned = bwd(*call.fixed, saved, outputs.of_cotangents.pack(cotangents, symbolic))
                if has_logs:
                    returned, entries = pair(returned, bwd, "(cotangents, logs)")
                    logs.log(entries)
                return _input_cotangents(returned, call.inputs, source.function_name(bwd))

            residuals = [as_operand(leaf, "A residual of custom_vjp") for leaf in arrays]
            if any(refs.is_cell(x) and x._number > newest for x in residuals):
                raise ValueError(
                    f"The forward rule {source.function_name(fwd)} returned a Ref that it made. "
                    "Only a ref that it was given can be a residual. Return `ref[...]`."
                )
            return Forward(results, residuals, backward)

        return call.bind(custom_vjp_call_p, rule, [fwd, bwd])


def _forward(call: FlatCustomCall, fwd: Callable[..., Any], leaves: Sequence[Any]) -> Any:
    return pair(fwd(*call.arguments(leaves)), fwd, "(result, residuals)")


def _optimized_forward(call: FlatCustomCall, fwd: Callable[..., Any], leaves: Sequence[Any]) -> Any:
    types = [x.aval for x in leaves]
    rule = trace_body("custom_vjp", lambda *xs: _forward(call, fwd, xs), leaves, types)
    primal = trace_body("custom_vjp", lambda *xs: call.run(*xs), leaves, types)
    (jaxpr, plain), consts = share_captured([rule, primal])
    results = remat_opt_p.bind(*consts, *leaves, call_jaxpr=jaxpr, primal=plain)
    return rule.result_structure.unflatten(results)


def _input_cotangents(returned: Any, inputs: Signature, rule: str) -> list[Tangent]:
    returned = tuple(returned) if isinstance(returned, list) else returned
    try:
        leaves = tree.broadcast_prefix(returned, inputs.structure)
        nones = tree.leaves(returned, lambda node: node is None)
        fits = isinstance(returned, tuple) and len(masks.drop_none(leaves)) == len(
            masks.drop_none(nones)
        )
    except ValueError:
        fits = False
    if not fits:
        raise TypeError(
            f"The backward rule {rule} must return a tuple with a cotangent for each argument, in "
            f"the structure {inputs.structure}, got {tree.structure(returned)}."
        )
    cotangents: list[Tangent] = []
    is_checked = not config.current().disable_bwd_checks
    for leaf, primal in zip(leaves, inputs.types, strict=True):
        if (
            leaf is None
            or isinstance(leaf, SymbolicZero)
            or not dtypes.has_tangents(primal.dtype)
            or as_array(leaf).dtype is dtypes.float0
        ):
            cotangents.append(None)
        elif not _is_cotangent_for(cotangent := as_array(leaf), primal) and is_checked:
            raise ValueError(
                f"The backward rule {rule} returned a cotangent of type "
                f"{cotangent.aval.str_short()} for an argument of type {primal.str_short()}."
            )
        else:
            cotangents.append(
                ops.convert(cotangent, dtypes.tangent_dtype(primal.dtype), cotangent.weak_type)
            )
    return cotangents


def _is_cotangent_for(cotangent: Any, primal: Any) -> bool:
    """Inside `shard_map`, one that varies more than its primal is summed over the devices."""
    varies_enough = not primal.is_annotated or cotangent.aval.manual_axes >= primal.manual_axes
    return cotangent.shape == primal.shape and varies_enough


def custom_gradient(
    fun: Callable[..., Any] | None = None,
    *,
    with_logs: bool = False,
    remat: bool = False,
    with_accums: Any = None,
) -> Any:
    """Makes a `jax.custom_vjp` from one function that returns its result and its backward rule.

    Args:
      fun: returns `(result, rule)`. The rule maps the cotangent of the result to those of the
        arguments, and may close over anything. Without `fun`, this returns a decorator.
      with_logs: whether the rule returns a pair, as for `custom_vjp.defvjp_with_logs`.
      remat: is not supported, and must be False.
      with_accums: is not supported, and must be None.

    Returns:
      A function that returns only the result, and is differentiated by the rule.

    Examples:
      >>> @jax.custom_gradient
      ... def reverse_gradient(x):
      ...     return x, lambda cotangent: -cotangent
      >>> print(*jax.value_and_grad(lambda x: reverse_gradient(x) ** 2)(3.0))
      9.0 -6.0
    """
    if remat or with_accums is not None:
        raise NotImplementedError("custom_gradient supports neither remat nor with_accums.")
    if fun is None:
        return functools.partial(custom_gradient, with_logs=with_logs)

    @custom_vjp
    @arguments.wraps(fun)
    def function(*args: Any) -> Any:
        return pair(fun(*args), fun, "(result, rule)")[0]

    def forward(*args: Any) -> tuple[Any, Any]:
        result, rule = pair(fun(*args), fun, "(result, rule)")
        only_argument = tree.structure(args[0]) if len(args) == 1 else None

        def backward(cotangent: Any) -> Any:
            terms, entries = (
                pair(rule(cotangent), rule, "(cotangents, logs)")
                if with_logs
                else (rule(cotangent), None)
            )
            return ((terms,) if tree.structure(terms) == only_argument else terms), entries

        types = [typeof(leaf).to_tangent_aval() for leaf in tree.leaves(result)]
        traced = trace_body("custom_gradient", backward, [result], types)
        run = functools.partial(_run_traced, traced.jaxpr, traced.result_structure)
        return result, Partial(lambda *inputs: run(*inputs), traced.captured)

    function.defvjp_with_logs(forward, lambda backward, cotangent: backward(cotangent))
    return function


def _run_traced(jaxpr: Jaxpr, structure: tree.PyTreeDef, *inputs: Any) -> Any:
    return structure.unflatten(evaluate(jaxpr, list(map(as_operand, tree.leaves(inputs)))))
