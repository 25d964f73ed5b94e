"""A private path of JAX that libraries import. It only re-exports."""

from jax._src.core.staging import StagingTrace as DynamicJaxprTrace
from jax.interpreters.partial_eval import *
