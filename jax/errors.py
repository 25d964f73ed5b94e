"""The exceptions that tracing, compiling and running raise."""

from jax._src.base.errors import ConcretizationTypeError, JAXIndexError, JAXTypeError, JaxRuntimeError, JaxprTypeError, NonConcreteBooleanIndexError, TracerArrayConversionError, TracerBoolConversionError, TracerIntegerConversionError, UnexpectedTracerError

