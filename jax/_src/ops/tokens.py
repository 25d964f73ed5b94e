"""Tokens: values without contents, which a program passes along to put operations in order."""

from __future__ import annotations

from typing import Any

from jax._src.core.values import Array
from jax._src.ops.barriers import optimization_barrier
from jax._src.ops.creation import filled
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType

_TYPE = ArrayType((), dtypes.token)


class _Recognizing(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        return cls.describes(instance)  # type: ignore[attr-defined]


class Token(metaclass=_Recognizing):
    """The class of tokens, for `isinstance`. A token is a scalar array of a dtype of its own."""

    @staticmethod
    def describes(value: Any) -> bool:
        return isinstance(value, Array) and value.dtype is dtypes.token


class AbstractToken(metaclass=_Recognizing):
    """Calling it gives the type of a token, which `isinstance` recognizes."""

    def __new__(cls) -> Any:
        return _TYPE

    @staticmethod
    def describes(value: Any) -> bool:
        return isinstance(value, ArrayType) and value.dtype is dtypes.token


def create_token(_: Any = None) -> Array:
    """A token that comes after nothing."""
    return filled(_TYPE, 0)


def after_all(*operands: Array) -> Array:
    """A token that comes after all of these tokens."""
    if others := [x for x in operands if not isinstance(x, Token)]:
        raise TypeError(f"Arguments to after_all must be tokens, got {others[0]!r}.")
    return optimization_barrier(operands)[0] if operands else create_token()
