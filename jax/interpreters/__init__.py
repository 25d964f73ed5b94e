"""Where a primitive from another package registers its rules."""

from jax.interpreters import ad, batching, mlir
