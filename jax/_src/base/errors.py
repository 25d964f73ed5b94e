"""The exception types of `jax.errors`."""

from __future__ import annotations

from typing import Any

from _javelin import native

JaxRuntimeError = native.JaxRuntimeError
JaxRuntimeError.__doc__ = "A program could not be compiled or run."


class JAXTypeError(TypeError):
    """The base of the type errors that only traced code can meet."""


class JAXIndexError(IndexError):
    """The base of the index errors that only traced code can meet."""


class _AboutTracer(Exception):  # noqa: N818
    """Takes a whole message, or, as libraries raise these errors too, the offending tracer."""

    def __init__(self, tracer: Any = "", context: str = "") -> None:
        if not isinstance(tracer, str):
            origin = tracer.origin() if hasattr(tracer, "origin") else ""
            tracer = f"A concrete value is needed, but got {tracer!r}. {origin}".rstrip()
        super().__init__(f"{tracer}\n{context}" if context else tracer)


class ConcretizationTypeError(_AboutTracer, JAXTypeError):
    """Python needed the value of an array of which only the shape and dtype are known."""


class TracerBoolConversionError(ConcretizationTypeError):
    """A traced array was the condition of an `if`, `while`, `and`, `or` or `not`."""


class TracerIntegerConversionError(_AboutTracer, JAXTypeError):
    """A traced array stood where Python needs an integer, as in `range` or a list index."""


class TracerArrayConversionError(_AboutTracer, JAXTypeError):
    """A traced array was handed to NumPy."""


class UnexpectedTracerError(JAXTypeError):
    """A traced value was used after the transformation that made it had returned."""


class NonConcreteBooleanIndexError(_AboutTracer, JAXIndexError):
    """A traced mask was an index, so the shape of the result would depend on values."""


class KeyReuseError(JAXTypeError):
    """A random key was consumed twice. `jax.debug_key_reuse` looks for this."""


class InconclusiveDimensionOperation(Exception):  # noqa: N818
    """The result of an operation on symbolic dimensions depends on their values."""


class JaxprTypeError(TypeError):
    """A jaxpr is not well typed, which means that a primitive has a faulty rule."""


class TypePromotionError(ValueError):
    """The dtypes have no common dtype that they are implicitly promoted to."""


class ShardingTypeError(TypeError):
    """The explicit shardings in the types of an operation's operands contradict each other."""


class DuplicateSpecError(ValueError):
    """One mesh axis is to cut two axes of an array."""


class ForbiddenCollectiveError(ValueError):
    """An operation would communicate along an axis that `jax.sharding.no_collectives` names."""
