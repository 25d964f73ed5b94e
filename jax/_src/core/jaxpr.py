"""The program that tracing produces: a typed list of equations."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, Self, TypeVar, cast

from _javelin import native

from jax._src.base import caches, locks, masks
from jax._src.base.source import Location
from jax._src.core import effects as effects_module
from jax._src.core.effects import Effects
from jax._src.core.primitive import Primitive
from jax._src.core.scopes import NameStack, Scope, SourceInfo
from jax._src.options import config

F = TypeVar("F", bound=Callable[..., Any])


class Var:
    """A name for a value. It is assigned once, and equal only to itself."""

    __slots__ = ("aval",)

    def __init__(self, aval: Any) -> None:
        self.aval = aval

    def __repr__(self) -> str:
        return f"Var({self.aval})"


class Literal:
    """A scalar constant that stands in an equation."""

    __slots__ = ("array", "aval")

    def __init__(self, array: Any, aval: Any = None) -> None:
        """With `aval`, the first argument may be any number."""
        if aval is not None:
            array = native.copy_as(array, aval)
        self.array, self.aval = array, array.aval

    @property
    def val(self) -> Any:
        return native.view(self.array)[()]

    def __repr__(self) -> str:
        return f"{self.val}:{self.aval.str_short(True)}"


Atom = Var | Literal


class JaxprEqn:
    """`outvars = primitive[params](*invars)`. Not to be changed once it is in a jaxpr.

    Attributes:
      rule_params: those of the `params` that the primitive's rules take. Passes use these.
    """

    __slots__ = ("effects", "invars", "location", "outvars", "primitive", "rule_params", "scope")

    def __init__(
        self,
        primitive: Primitive,
        invars: Sequence[Atom],
        outvars: Sequence[Var],
        params: dict[str, Any],
        location: Location,
        scope: Scope = (),
    ) -> None:
        if params and primitive.optional and not primitive.optional.isdisjoint(params):
            params = primitive.rule_params(params)
        self.primitive, self.invars, self.outvars = primitive, invars, outvars
        self.rule_params, self.location, self.scope = params, location, scope
        self.effects = effects_module.NO_EFFECTS
        if getattr(rule := primitive.effects, "__func__", None) is not Primitive.effects:
            self.effects = rule(*[atom.aval for atom in invars], **params)

    @property
    def params(self) -> dict[str, Any]:
        """All parameters, also those that have their usual values."""
        return self.primitive.all_params([atom.aval for atom in self.invars], self.rule_params)

    def replace(self, **changes: Any) -> JaxprEqn:
        """A copy with other values for some of the constructor's arguments."""
        changes.pop("effects", None)  # They follow from the rest.
        names = ("primitive", "invars", "outvars", "location", "scope")
        fields = {name: getattr(self, name) for name in names}
        fields["params"] = self.rule_params
        return type(self)(**fields | changes)

    @property
    def source_info(self) -> SourceInfo:
        return SourceInfo(self.location, NameStack(self.scope))

    def subjaxprs(self) -> Iterator[Jaxpr]:
        return jaxprs_among(self.rule_params)


def jaxprs_among(params: dict[str, Any]) -> Iterator[Jaxpr]:
    for param in params.values():
        for item in param if isinstance(param, tuple) else [param]:
            if isinstance(item, Jaxpr):
                yield item


class Jaxpr:
    """An immutable function from `invars` to `outvars`. `consts` are the values of `constvars`.

    It is equal only to itself, so what is derived from it can be cached on it.
    """

    def __init__(
        self,
        invars: Sequence[Var],
        outvars: Sequence[Atom],
        eqns: Sequence[JaxprEqn],
        constvars: Sequence[Var] = (),
        consts: Sequence[Any] = (),
    ) -> None:
        self.invars, self.outvars, self.eqns = list(invars), list(outvars), list(eqns)
        self.constvars, self.consts = list(constvars), list(consts)
        self._derived: dict[Hashable, Any] = {}

    @property
    def jaxpr(self) -> Self:
        """Itself. JAX used to keep the constants in a wrapper, `ClosedJaxpr`."""
        return self

    @property
    def literals(self) -> list[Any]:
        return self.consts

    @property
    def in_avals(self) -> list[Any]:
        return [var.aval for var in self.invars]

    @property
    def out_avals(self) -> list[Any]:
        return [atom.aval for atom in self.outvars]

    @locks.cached_property
    def effects(self) -> Effects:
        """The effects of all equations. Refs among the constants have negative indices."""
        inputs: list[Atom] = [*self.constvars, *self.invars]
        positions = {var: i for i, var in enumerate(inputs, -len(self.constvars))}

        def of(eqn: JaxprEqn) -> Effects:
            return effects_module.reindexed(eqn.effects, lambda i: positions[eqn.invars[i]])

        return effects_module.NO_EFFECTS.union(*(of(eqn) for eqn in self.eqns if eqn.effects))

    def replace(
        self,
        invars: Sequence[Var] | None = None,
        outvars: Sequence[Atom] | None = None,
        eqns: Sequence[JaxprEqn] | None = None,
        constvars: Sequence[Var] | None = None,
        consts: Sequence[Any] | None = None,
        **_derived_in_jax: Any,
    ) -> Jaxpr:
        """A copy with some parts exchanged."""
        return Jaxpr(
            self.invars if invars is None else invars,
            self.outvars if outvars is None else outvars,
            self.eqns if eqns is None else eqns,
            self.constvars if constvars is None else constvars,
            self.consts if consts is None else consts,
        )

    def open(self, hoist: Callable[[Any], bool] = lambda _: True) -> tuple[Jaxpr, list[Any]]:
        """Turns constants into leading inputs. Returns the new jaxpr, and what to pass for them."""
        hoisted = tuple(map(hoist, self.consts))
        if not any(hoisted):
            return self, []
        opened = Jaxpr(
            masks.where(hoisted, self.constvars) + self.invars,
            self.outvars,
            self.eqns,
            masks.where_not(hoisted, self.constvars),
            masks.where_not(hoisted, self.consts),
        )
        return opened, masks.where(hoisted, self.consts)

    def pretty_print(
        self,
        *,
        source_info: bool = False,
        print_shapes: bool = True,
        name_stack: bool = False,
        **_: Any,
    ) -> str:
        """The jaxpr as text. An equation may show the user's line, and its named scopes."""
        from jax._src.core.printing import Printer  # It imports this module.

        return Printer(source_info, print_shapes, name_stack).jaxpr(self)

    def __repr__(self) -> str:
        return self.pretty_print()


_derived_with_anchors: caches.PerObject[tuple[Any]] = caches.PerObject(objects=4096, entries=256)


def derived(function: F) -> F:
    """Caches `function(jaxpr, *args)` on the jaxpr, so that nested calls are transformed once."""

    @functools.wraps(function)
    def lookup(jaxpr: Jaxpr, *args: Hashable) -> Any:
        key = (function, config.current().cache_key, args)
        if key in jaxpr._derived:
            return jaxpr._derived[key]
        if native.has_anchors(args):  # Such as a user's policy, which the jaxpr may outlive.
            table = _derived_with_anchors.table(jaxpr)
            if (found := table.get(key)) is None:
                table.put(key, found := (function(jaxpr, *args),))
            return found[0]
        result = jaxpr._derived[key] = function(jaxpr, *args)
        return result

    return cast(F, lookup)
