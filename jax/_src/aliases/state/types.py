"""A private path of JAX that libraries import. It only re-exports."""

from jax._src.types.array_type import RefType as AbstractRef
