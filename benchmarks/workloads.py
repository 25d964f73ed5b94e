"""Workloads on JAX's public interface, so that they run on any implementation of it.

    python workloads.py NAME    prints {"seconds": ..., "digest": [...]}

A workload returns a function of no arguments, which is what gets timed. `jax` is imported inside
them, since one of them times that.
"""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Run = Callable[[], Any]


class Workload(NamedTuple):
    """A cold workload is timed on its only call in a new process, and others once warm."""

    build: Callable[[], Run]
    target: float
    cold: bool


WORKLOADS: dict[str, Workload] = {}
RNG = np.random.default_rng(0)


def workload(target: float, cold: bool = False) -> Callable[[Callable[[], Run]], Callable[[], Run]]:
    """Registers a workload, with the speed-up over JAX that it must reach."""

    def register(build: Callable[[], Run]) -> Callable[[], Run]:
        WORKLOADS[build.__name__] = Workload(build, target, cold)
        return build

    return register


def normal(*shape: int, scale: float = 1.0) -> np.ndarray:
    return (scale * RNG.standard_normal(shape)).astype(np.float32)


def jitted(function: Callable[..., Any], *args: Any) -> Run:
    import jax

    compiled, args = jax.jit(function), jax.device_put(args)
    return lambda: compiled(*args)


def cross_entropy(logits: Any, labels: Any) -> Any:
    import jax
    import jax.numpy as jnp

    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[..., None], -1).mean()


@workload(target=3, cold=True)
def import_and_add() -> Run:
    def run() -> Any:
        import jax.numpy as jnp

        return jnp.arange(3.0) + 1

    return run


@workload(target=50, cold=True)
def ragged_shapes() -> Run:
    import jax
    import jax.numpy as jnp

    rows = [normal(n, 16) for n in range(5, 45)]
    return lambda: [jax.nn.softmax(jnp.tanh(jnp.asarray(row)).sum(1)).max() for row in rows]


@workload(target=8)
def eager_add() -> Run:
    import jax.numpy as jnp

    x, y = jnp.asarray(normal(100)), jnp.asarray(normal(100))
    return lambda: x + y


@workload(target=1.3)
def jit_call() -> Run:
    return jitted(lambda x: x * 2 + 1, normal(8))


@workload(target=0.9)
def mlp_step() -> Run:
    import jax

    def loss(params: Any, x: Any, labels: Any) -> Any:
        for weight, bias in params[:-1]:
            x = jax.nn.gelu(x @ weight + bias)
        return cross_entropy(x @ params[-1][0] + params[-1][1], labels)

    layers = [(784, 512), (512, 512), (512, 10)]
    params = [(normal(m, n, scale=m**-0.5), normal(n, scale=0.1)) for m, n in layers]
    return jitted(
        jax.value_and_grad(loss), params, normal(128, 784), RNG.integers(0, 10, 128, np.int32)
    )


@workload(target=1.5)
def transformer_step() -> Run:
    import jax
    import jax.numpy as jnp

    layers, width, batch, length, heads, vocabulary = 4, 128, 8, 128, 4, 256

    def norm(x: Any) -> Any:
        return (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)

    def loss(params: Any, tokens: Any) -> Any:
        x = params["embed"][tokens]
        causal = jnp.tril(jnp.ones((length, length), bool))
        for p in params["blocks"]:
            q, k, v = (
                t.reshape(batch, length, heads, -1) for t in jnp.split(norm(x) @ p["qkv"], 3, -1)
            )
            scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) / (width // heads) ** 0.5
            mixed = jnp.einsum(
                "bhqk,bkhd->bqhd", jax.nn.softmax(jnp.where(causal, scores, -1e9)), v
            )
            x = x + mixed.reshape(x.shape) @ p["out"]
            x = x + jax.nn.gelu(norm(x) @ p["up"]) @ p["down"]
        return cross_entropy(norm(x) @ params["embed"].T, jnp.roll(tokens, -1, 1))

    shapes = {"qkv": (1, 3), "out": (1, 1), "up": (1, 4), "down": (4, 1)}
    blocks = [
        {
            name: normal(m * width, n * width, scale=(m * width) ** -0.5)
            for name, (m, n) in shapes.items()
        }
        for _ in range(layers)
    ]
    params = {"embed": normal(vocabulary, width, scale=0.05), "blocks": blocks}
    return jitted(
        jax.value_and_grad(loss), params, RNG.integers(0, vocabulary, (batch, length), np.int32)
    )


def time_calls(run: Run, calls: int) -> tuple[float, Any]:
    """The seconds per call, with one wait at the end, and the last result."""
    start = time.perf_counter()
    for _ in range(calls):
        result = run()
    sys.modules["jax"].block_until_ready(result)
    return (time.perf_counter() - start) / calls, result


def digest(result: Any) -> list[list[float]]:
    """For each leaf, its norm and two fixed projections, which any error would move."""
    rows = []
    for leaf in sys.modules["jax"].tree.leaves(result):
        x = np.asarray(leaf, np.float64).ravel()
        signs = np.random.RandomState(0).choice([-1.0, 1.0], (2, x.size))
        rows.append([float(np.linalg.norm(x)), *map(float, signs @ x)])
    return rows


def main(name: str) -> None:
    run = WORKLOADS[name].build()
    seconds, result = time_calls(run, 1)
    if not WORKLOADS[name].cold:
        estimate = min(time_calls(run, 3)[0] for _ in range(2))
        calls = max(1, min(20_000, int(0.1 / estimate)))
        seconds = min(time_calls(run, calls)[0] for _ in range(7))
    print(json.dumps({"seconds": seconds, "digest": digest(result)}))


if __name__ == "__main__":
    main(sys.argv[1])
