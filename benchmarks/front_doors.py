"""Times small eager calls with and without the front doors of docs/architecture.md."""

from __future__ import annotations

import inspect
import timeit
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax._src.options import config


def microseconds(call: Callable[[], Any]) -> float:
    call()
    return min(timeit.repeat(call, number=2000, repeat=5)) / 2000 * 1e6


def main() -> None:
    x = jnp.ones((12, 10))
    plain_tril, plain_sinc = inspect.unwrap(jnp.tril), vars(jnp.sinc)["__wrapped__"]
    # Each has the call, the same call past that door, and what closes the door.
    doors: dict[str, tuple[Callable[[], Any], Callable[[], Any], Any]] = {
        "native operators": (lambda: x + x, lambda: x + x, config.fast_paths(False)),
        "like_numpy": (lambda: jnp.sin(x), lambda: jnp.sin(x), config.fast_paths(False)),
        "simple indexing": (lambda: x[1:, 2], lambda: x[1:, 2], config.fast_paths(False)),
        "composite": (lambda: plain_sinc(x), lambda: plain_sinc(x), jax.disable_jit()),
        "repeated calls": (lambda: jnp.tril(x), lambda: plain_tril(x), config.fast_paths(True)),
    }
    for name, (call, past, closed) in doors.items():
        quick = microseconds(call)
        with closed:
            print(f"{name:18} {quick:6.1f} {microseconds(past):6.1f}")


if __name__ == "__main__":
    main()
