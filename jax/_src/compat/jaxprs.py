"""Making, walking and running jaxprs, in JAX's signatures."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from jax._src.base.masks import Mask
from jax._src.core import jaxpr as ours
from jax._src.core.evaluation import evaluate
from jax._src.core.jaxpr import Atom, JaxprEqn, Var
from jax._src.core.primitive import Primitive
from jax._src.core.scopes import SourceInfo
from jax._src.core.values import Array, as_operand

ParamDict = dict[str, Any]


class _IsJaxpr(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, ours.Jaxpr)


class Jaxpr(metaclass=_IsJaxpr):
    """`Jaxpr(constvars, invars, outvars, eqns)`, or `ClosedJaxpr(jaxpr, consts)`.

    Every jaxpr counts as an instance. Its effects follow from its equations.
    """

    def __new__(
        cls,
        constvars: Any = (),
        invars: Any = None,
        outvars: Any = None,
        eqns: Any = None,
        effects: Any = None,
        debug_info: Any = None,
        is_high: bool = False,
        consts: Sequence[Any] | None = None,
        *,
        jaxpr: ours.Jaxpr | None = None,
    ) -> Any:
        if jaxpr is not None or isinstance(constvars, ours.Jaxpr):
            return (jaxpr or constvars).replace(consts=(invars if consts is None else consts) or ())
        if eqns is None:  # Javelin's own order, (invars, outvars, eqns).
            return ours.Jaxpr(constvars, invars, outvars)
        return ours.Jaxpr(invars, outvars, eqns, constvars, consts or ())


class DropVar(Var):
    """A variable for a result that is not used. Javelin's own jaxprs have plain ones there."""

    __slots__ = ()


def gensym() -> Callable[[Any], Var]:
    """A function from a type to a new variable."""
    return Var


def new_jaxpr_eqn(
    invars: Sequence[Atom],
    outvars: Sequence[Var],
    primitive: Primitive,
    params: ParamDict,
    effects: Any = None,
    source_info: SourceInfo | None = None,
    ctx: Any = None,
) -> JaxprEqn:
    """An equation. Its effects are those that the primitive declares."""
    location, scope = source_info or ((), ())
    return JaxprEqn(primitive, invars, outvars, params, location or (), tuple(scope))


def eval_jaxpr(
    jaxpr: ours.Jaxpr, consts: Sequence[Any], *args: Any, propagate_source_info: bool = True
) -> list[Array]:
    """Runs `jaxpr` under the current transformation."""
    if (len(consts), len(args)) != (len(jaxpr.constvars), len(jaxpr.invars)):
        raise ValueError(
            f"The jaxpr takes {len(jaxpr.constvars)} constants and {len(jaxpr.invars)} arguments, "
            f"got {len(consts)} and {len(args)}."
        )
    return evaluate(jaxpr.replace(consts=consts), list(map(as_operand, args)))


def jaxpr_as_fun(closed_jaxpr: ours.Jaxpr) -> Callable[..., list[Array]]:
    """The function that runs a jaxpr with its own constants."""
    return functools.partial(eval_jaxpr, closed_jaxpr, closed_jaxpr.consts)


def jaxprs_in_params(params: ParamDict) -> Iterator[ours.Jaxpr]:
    """The jaxprs among an equation's parameters."""
    return ours.jaxprs_among(params)


def subjaxprs(jaxpr: ours.Jaxpr) -> Iterator[ours.Jaxpr]:
    """The jaxprs that the equations of `jaxpr` hold, but not those inside them."""
    return (inner for eqn in jaxpr.eqns for inner in eqn.subjaxprs())


def as_mask(flags: bool | Sequence[bool], length: int) -> Mask:
    """JAX lets one bool stand for a whole list."""
    return (flags,) * length if isinstance(flags, bool) else tuple(flags)
