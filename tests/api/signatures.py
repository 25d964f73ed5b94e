"""For mypy, which reports an `ignore` that is not needed: wrappers keep a function's parameters."""

from typing import assert_type

import jax


def scale(x: jax.Array, *, by: float) -> jax.Array:
    return x * by


def calls(x: jax.Array) -> None:
    assert_type(jax.jit(scale)(x, by=2.0), jax.Array)
    jax.jit(scale)(x, times=2.0)  # type: ignore[call-arg]
    jax.grad(scale)(x, by="two")  # type: ignore[arg-type]
    jax.value_and_grad(scale)(x)  # type: ignore[call-arg]
    jax.vmap(scale)(x)  # type: ignore[call-arg]
    jax.checkpoint(scale)(x)  # type: ignore[call-arg]
    jax.custom_jvp(scale)(x)  # type: ignore[call-arg]
    jax.custom_vjp(scale)(x)  # type: ignore[call-arg]
