"""The exception types of `jax.errors`."""

from __future__ import annotations

from _javelin import native

JaxRuntimeError = native.JaxRuntimeError
JaxRuntimeError.__doc__ = "XLA failed to compile or to run a program."


class JAXTypeError(TypeError):
    """The base of the type errors that only traced code can meet."""


class JAXIndexError(IndexError):
    """The base of the index errors that only traced code can meet."""


class ConcretizationTypeError(JAXTypeError):
    """Python needed the value of an array of which only the shape and dtype are known."""


class TracerBoolConversionError(ConcretizationTypeError):
    """A traced array was the condition of an `if`, `while`, `and`, `or` or `not`."""


class TracerIntegerConversionError(JAXTypeError):
    """A traced array stood where Python needs an integer, as in `range` or a list index."""


class TracerArrayConversionError(JAXTypeError):
    """A traced array was handed to NumPy."""


class UnexpectedTracerError(JAXTypeError):
    """A traced value was used after the transformation that made it had returned."""


class NonConcreteBooleanIndexError(JAXIndexError):
    """A traced mask was an index, so the shape of the result would depend on values."""


class JaxprTypeError(TypeError):
    """A jaxpr is not well typed, which means that a primitive has a faulty rule."""


class TypePromotionError(ValueError):
    """The dtypes have no common dtype that they are implicitly promoted to."""
