"""A `ShapeDtypeStruct` in the place of an array. It can be traced, but never computed with."""

from __future__ import annotations

from typing import Any, NoReturn

from _javelin.native import Array

from jax._src.core.primitive import Primitive
from jax._src.types.array_type import ShapeDtypeStruct


def placeholder(struct: ShapeDtypeStruct) -> Array:
    return _placeholder_p.bind(aval=struct.to_type())


def _refuse(*_: Any, aval: Any) -> NoReturn:
    raise TypeError(
        f"A ShapeDtypeStruct for {aval.str_short()} has no value, so it is not a valid JAX type "
        "here. It can stand for an array only in `eval_shape`, and as an argument of `lower`."
    )


_placeholder_p = Primitive("placeholder")
_placeholder_p.def_abstract_eval(lambda *, aval: aval)
_placeholder_p.lower = _placeholder_p.def_impl(_refuse)
