"""What functions with rules of their own share: taking a call apart, and binding it."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, Generic, ParamSpec, TypeVar

from jax._src import ops
from jax._src.api import arguments
from jax._src.api.signature import Signature
from jax._src.base import locks, masks, source
from jax._src.core import leaks
from jax._src.core.functions import flatten_call, flatten_result
from jax._src.core.trace import Tracer, is_eager
from jax._src.core.values import Array
from jax._src.custom_rules.custom_call import CustomCall, find_tracers
from jax._src.options import config
from jax._src.pytrees import tree

_BUILTIN_RULES = ("jax._src.linalg.", "jax._src.nn.", "jax._src.numpy.")

P = ParamSpec("P")
R = TypeVar("R")


class FlatCustomCall:
    """One call of a function with a custom derivative, taken apart."""

    def __init__(
        self, function: Callable[..., Any], args: Sequence[Any], nondiff: Sequence[int]
    ) -> None:
        self.function, self.name = function, source.function_name(function)
        self.is_fixed = [i in nondiff or i - len(args) in nondiff for i in range(len(args))]
        self.fixed = [
            ops.stop_gradient(x) if any(isinstance(leaf, Tracer) for leaf in tree.leaves(x)) else x
            for x in masks.where(self.is_fixed, args)
        ]
        self.operands, call = flatten_call(function, masks.where_not(self.is_fixed, args))
        self.inputs = Signature(call.dynamic.children()[0], tuple(x.aval for x in self.operands))
        self._outputs: Signature | None = None
        self.rules: Sequence[Any] = ()

    def arguments(self, leaves: Sequence[Any]) -> list[Any]:
        return masks.merge(self.is_fixed, self.fixed, self.inputs.structure.unflatten(leaves))

    def results(self, result: Any, giver: Callable[..., Any]) -> tuple[list[Array], Signature]:
        """Flattens what the function or a rule returned. They must agree with each other."""
        leaves, structure = flatten_result(result, giver)
        outputs = Signature(structure, tuple(x.aval for x in leaves))
        first = self._outputs = self._outputs or outputs
        if structure != first.structure or not all(
            a.matches(b) for a, b in zip(first.types, outputs.types, strict=True)
        ):
            raise TypeError(
                f"The rule {source.function_name(giver)} must return the same result as "
                f"{self.name}: got {structure.unflatten(outputs.types)} for "
                f"{first.structure.unflatten(first.types)}."
            )
        return leaves, outputs

    @property
    def outputs(self) -> Signature:
        """Those of the function or of a rule, one of which must have run."""
        assert self._outputs is not None
        return self._outputs

    def run(self, *leaves: Any) -> list[Array]:
        return self.results(self.function(*self.arguments(leaves)), self.function)[0]

    def bind(
        self, primitive: CustomCall, rule: Any, users_rules: Sequence[Any], closed: bool = False
    ) -> Any:
        """With `closed`, the function is traced at once, unless no transformation is active."""
        self.rules = users_rules
        closure = () if is_eager() else tuple(find_tracers([*users_rules, *self.fixed]))
        if config.current().check_tracer_leaks:
            leaks.pardon([*closure, *find_tracers(self.function)])
        params = {"call_jaxpr": self.run, "rule": rule, "closure": closure, "name": self.name}
        if str(getattr(users_rules[0], "__module__", "")).startswith(_BUILTIN_RULES):
            params["builtin"] = True
        # A jaxpr may keep the rule, and so this object.
        operands: Sequence[Any] = self.operands
        self.operands = []
        if closed and not is_eager():
            operands, params = primitive.close(operands, params)
        results = primitive.bind(*operands, **params)
        return self.outputs.structure.unflatten(results)


def pair(result: Any, rule: Callable[..., Any], expected: str) -> tuple[Any, Any]:
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise TypeError(
            f"The rule {source.function_name(rule)} must return a pair {expected}, got {result!r}."
        )
    return result[0], result[1]


class CustomFunction(Generic[P, R]):
    symbolic_zeros = False

    def __init__(
        self,
        fun: Callable[P, R],
        nondiff_argnums: Sequence[int] = (),
        nondiff_argnames: Sequence[str] = (),
    ) -> None:
        arguments.wraps(fun)(self)
        self.fun = fun
        named = arguments.select(fun, "nondiff", None, nondiff_argnames).positions
        self.nondiff_argnums = (*arguments.as_positions(nondiff_argnums), *named)

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        raise NotImplementedError

    def __getattr__(self, name: str) -> Any:
        """Where one such decorator lies over another, the inner one's rules can still be set."""
        inner = vars(self).get("fun")
        if name.startswith("def") and isinstance(inner, CustomFunction):
            return getattr(inner, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    @locks.cached_property
    def _signature(self) -> inspect.Signature | None:
        try:
            return inspect.signature(self.fun)
        except (TypeError, ValueError):
            return None

    def _call(self, args: Sequence[Any], kwargs: dict[str, Any]) -> FlatCustomCall:
        """Rules take every argument by position, defaults included."""
        signature = self._signature
        if signature is not None and (kwargs or len(args) < len(signature.parameters)):
            bound = signature.bind(*args, **kwargs)
            bound.apply_defaults()
            args, kwargs = bound.args, {k: v for k, v in bound.kwargs.items() if k in kwargs}
        if kwargs:
            raise TypeError(
                f"The keyword arguments {sorted(kwargs)} of a function with a custom derivative "
                "could not be resolved to positions."
            )
        return FlatCustomCall(self.fun, args, self.nondiff_argnums)
