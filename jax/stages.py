"""The stages of a jitted function."""

from jax._src.api.stages import Compiled, Lowered, Traced
