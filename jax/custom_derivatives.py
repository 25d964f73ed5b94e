"""Functions with derivatives of their own."""

from jax._src.api.custom_derivatives import custom_jvp, custom_vjp
