"""The tables through which other packages give their primitives rules, in JAX's signatures."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jax._src.core.primitive import Primitive

Rule = Callable[..., Any]
Adapter = Callable[[Primitive, Rule], Rule]


class RuleTable(dict[Primitive, Rule]):
    """Storing a rule here sets the primitive's own rule, `name`, to `inward` of it.

    Looking up a primitive that has its own rule gives `outward` of that.
    """

    def __init__(self, name: str, inward: Adapter, outward: Adapter | None = None) -> None:
        self._name, self._inward, self._outward = name, inward, outward

    def __setitem__(self, primitive: Primitive, rule: Rule) -> None:
        super().__setitem__(primitive, rule)
        setattr(primitive, self._name, self._inward(primitive, _given_all_params(primitive, rule)))

    def __missing__(self, primitive: Primitive) -> Rule:
        rule = getattr(primitive, self._name)
        is_absent = getattr(rule, "__func__", None) is getattr(Primitive, self._name)
        if is_absent or self._outward is None:
            raise KeyError(primitive)
        return self._outward(primitive, _taking_all_params(primitive, rule))

    def __contains__(self, primitive: Any) -> bool:
        return self.get(primitive) is not None

    def get(self, primitive: Primitive, default: Any = None) -> Any:
        try:
            return self[primitive]
        except KeyError:
            return default


def _given_all_params(primitive: Primitive, rule: Rule) -> Rule:
    """Another package's rule for one of our primitives expects the optional parameters too."""
    if not primitive.optional:
        return rule
    return lambda *args, **params: rule(
        *args, **{**primitive.defaults, **primitive.hints, **params}
    )


def _taking_all_params(primitive: Primitive, rule: Rule) -> Rule:
    return lambda *args, **params: rule(*args, **primitive.rule_params(params))


def each(primitive: Primitive, function: Callable[..., Any], *results: Any) -> Any:
    """Applies `function` to the one result of `primitive`, or to each of them."""
    return list(map(function, *results)) if primitive.multiple_results else function(*results)
