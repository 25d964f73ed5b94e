"""Workloads on JAX's public interface, so that they run on any implementation of it.

    python workloads.py NAME    prints {"seconds": ..., "peak": ..., "digest": [...]}

A workload returns a function of no arguments, which is what gets timed. `jax` is imported inside
them, since one of them times that.
"""

from __future__ import annotations

import json
import resource
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from models import RNG, cross_entropy, mlp, normal, oscillator, transformer
from timing import Run, digest, seconds_per_call, time_calls

Build = Callable[[], Run]


class Workload(NamedTuple):
    """One of the group "first" is timed on its only call in a new process, and others once warm."""

    build: Build
    group: str
    targets: dict[str, float]


WORKLOADS: dict[str, Workload] = {}


def workload(group: str, **targets: float) -> Callable[[Build], Build]:
    """Registers a workload, with the speed-up over JAX that it must reach on each platform."""

    def register(build: Build) -> Build:
        WORKLOADS[build.__name__] = Workload(build, group, targets)
        return build

    return register


def jitted(function: Callable[..., Any], *args: Any) -> Run:
    import jax

    compiled, args = jax.jit(function), jax.device_put(args)
    return lambda: compiled(*args)


# Waiting for the first result.


@workload("first", cpu=5, gpu=1.2)
def import_and_add() -> Run:
    def run() -> Any:
        import jax.numpy as jnp

        return jnp.arange(3.0) + 1

    return run


@workload("first", cpu=70, gpu=1.0)
def notebook_cells() -> Run:
    import jax
    import jax.numpy as jnp

    data = jnp.asarray(normal(500, 8))

    def run() -> Any:
        z = (data - data.mean(0)) / data.std(0)
        y = z @ jnp.linspace(-1, 1, 8) + 0.1 * jax.random.normal(jax.random.key(0), (500,))
        fit = jnp.linalg.solve(z.T @ z, z.T @ y)
        spectrum = jnp.abs(jnp.fft.rfft(y))
        slope = jax.grad(lambda w: jnp.mean(jnp.logaddexp(0, z @ w)))(fit)
        return (
            fit,
            spectrum,
            slope,
            jnp.sort(y)[::50],
            jnp.cumsum(y**2),
            jnp.median(y),
            y[y > 0].sum(),
            jnp.linalg.eigvalsh(jnp.cov(z.T)),
            z.at[:, 0].set(0).max(1),
            jnp.percentile(y, 90),
        )

    return run


@workload("first", cpu=200, gpu=1.0)
def ragged_shapes() -> Run:
    import jax
    import jax.numpy as jnp

    rows = [normal(n, 16) for n in range(5, 45)]
    return lambda: [jax.nn.softmax(jnp.tanh(jnp.asarray(r)).sum(1)).max() for r in rows]


@workload("first", cpu=4)
def lower_transformer() -> Run:
    import jax

    step, *args = transformer(12, 64, 2, 16)
    args = jax.device_put(args)
    return lambda: np.float32("stablehlo.dot_general" in jax.jit(step).lower(*args).as_text())


@workload("first", cpu=4, gpu=0.95)
def compile_mlp() -> Run:
    return jitted(*mlp((784, 512, 512, 10), 128))


@workload("first", cpu=5, gpu=0.95)
def compile_transformer() -> Run:
    return jitted(*transformer(6, 64, 2, 16))


@workload("first", cpu=4, gpu=1.2)
def rerun_transformer() -> Run:
    """It is run twice, and the second process, which finds the disk cache filled, is timed."""
    return compile_transformer()


@workload("first", cpu=6)
def compile_ode() -> Run:
    return jitted(*oscillator(1000))


# The cost of one small call.


@workload("overhead", cpu=45, gpu=1.2)
def eager_add() -> Run:
    import jax.numpy as jnp

    x, y = jnp.asarray(normal(100)), jnp.asarray(normal(100))
    return lambda: x + y


@workload("overhead", cpu=60, gpu=2)
def eager_index() -> Run:
    import jax.numpy as jnp

    x = jnp.asarray(normal(100, 10))
    return lambda: x[3:50, 2]


@workload("overhead", cpu=90)
def eager_update() -> Run:
    import jax.numpy as jnp

    x = jnp.asarray(normal(100))
    return lambda: x.at[7].add(1.0)


@workload("overhead", cpu=30, gpu=1.5)
def eager_grad() -> Run:
    import jax

    step, *args = mlp((16, 32, 32, 4), 8)
    args = jax.device_put(args)
    return lambda: step(*args)


@workload("overhead", cpu=5, gpu=1.1)
def jit_call() -> Run:
    return jitted(lambda x: x * 2 + 1, normal(8))


@workload("overhead", cpu=3)
def jit_call_pytree() -> Run:
    return jitted(
        lambda t: {k: v + 1 for k, v in t.items()}, {f"w{i}": normal(4) for i in range(200)}
    )


# Whole compiled programs.


@workload("program", cpu=1.1, gpu=0.95)
def mlp_step() -> Run:
    return jitted(*mlp((784, 512, 512, 10), 128))


@workload("program", cpu=2.2, gpu=0.95)
def transformer_step() -> Run:
    return jitted(*transformer(4, 128, 8, 128))


@workload("program", cpu=4, gpu=0.95)
def conv_step() -> Run:
    import jax

    def loss(params: Any, x: Any, y: Any) -> Any:
        for kernel in params[:-1]:
            x = jax.lax.conv_general_dilated(
                x, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
            )
            x = jax.lax.reduce_window(
                jax.nn.relu(x), -np.inf, jax.lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID"
            )
        return cross_entropy(x.reshape(len(x), -1) @ params[-1], y)

    params = [
        normal(3, 3, 3, 32, scale=0.2),
        normal(3, 3, 32, 64, scale=0.05),
        normal(4096, 10, scale=0.01),
    ]
    return jitted(
        jax.value_and_grad(loss), params, normal(32, 32, 32, 3), RNG.integers(0, 10, 32, np.int32)
    )


@workload("program", cpu=1.5, gpu=0.95)
def ode_gradient() -> Run:
    return jitted(*oscillator(10_000))


@workload("program", cpu=20, gpu=1.5)
def kalman_filter() -> Run:
    import jax
    import jax.numpy as jnp

    def log_likelihood(transition: Any, observations: Any) -> Any:
        def update(state: Any, y: Any) -> Any:
            mean, cov = (
                transition @ state[0],
                transition @ state[1] @ transition.T + 0.1 * jnp.eye(4),
            )
            innovation, miss = cov + jnp.eye(4), y - mean
            gain = jnp.linalg.solve(innovation, cov).T
            score = miss @ jnp.linalg.solve(innovation, miss) + jnp.linalg.slogdet(innovation)[1]
            return (mean + gain @ miss, cov - gain @ cov), -0.5 * score

        return jax.lax.scan(update, (jnp.zeros(4), jnp.eye(4)), observations)[1].mean()

    return jitted(log_likelihood, normal(4, 4, scale=0.3), normal(2000, 4))


@workload("program", cpu=50)
def nbody_forces() -> Run:
    import jax

    def energy(x: Any) -> Any:
        return jax.vmap(lambda p: jax.lax.rsqrt(((x - p) ** 2).sum(1) + 0.1).sum())(x).sum()

    return jitted(jax.grad(energy), normal(2000, 3))


# Single heavy operations.


@workload("kernel", cpu=1.0, gpu=0.95)
def matmul() -> Run:
    return jitted(lambda a, b: a @ b, normal(1024, 1024), normal(1024, 1024))


@workload("kernel", cpu=18, gpu=0.95)
def sort() -> Run:
    import jax.numpy as jnp

    return jitted(jnp.sort, normal(1_000_000))


@workload("kernel", cpu=10)
def argsort() -> Run:
    import jax.numpy as jnp

    return jitted(jnp.argsort, normal(1_000_000))


@workload("kernel", cpu=18)
def median_rows() -> Run:
    import jax.numpy as jnp

    return jitted(lambda x: jnp.median(x, axis=1), normal(1000, 1001))


@workload("kernel", cpu=5)
def cumsum() -> Run:
    import jax.numpy as jnp

    return jitted(jnp.cumsum, np.abs(normal(4_000_000)))


@workload("kernel", cpu=1.0)
def segment_sum() -> Run:
    import jax

    ids = RNG.integers(0, 1000, 200_000, np.int32)
    return jitted(lambda x, i: jax.ops.segment_sum(x, i, 1000), normal(200_000, 16), ids)


@workload("kernel", cpu=2.5, gpu=0.95)
def fft() -> Run:
    import jax.numpy as jnp

    return jitted(jnp.fft.fft, (normal(2**20) + 1j * normal(2**20)).astype(np.complex64))


@workload("kernel", cpu=0.95, gpu=0.95)
def eigh() -> Run:
    import jax.numpy as jnp

    def spectrum(a: Any) -> Any:
        values, vectors = jnp.linalg.eigh(a)
        return values, (vectors**2).sum(0)

    a = normal(768, 768)
    return jitted(spectrum, a + a.T)


@workload("kernel", cpu=10, gpu=1.0)
def small_solves() -> Run:
    import jax.numpy as jnp

    return jitted(
        jnp.linalg.solve,
        normal(20_000, 4, 4) + 8 * np.eye(4, dtype=np.float32),
        normal(20_000, 4, 1),
    )


@workload("kernel", cpu=6, gpu=0.95)
def random_normal() -> Run:
    import jax

    key, draw = jax.random.key(0), jax.jit(lambda k: jax.random.normal(k, (4_000_000,)))
    return lambda: draw(key)


# Eager operations on a million elements, which are to be no slower.


def eagerly(function: Callable[..., Any], dtype: str = "float32") -> Run:
    import jax.numpy as jnp

    x = jnp.asarray(normal(1000, 1000), dtype)
    return lambda: function(x)


@workload("large", cpu=0.9)
def large_tanh() -> Run:
    import jax.numpy as jnp

    return eagerly(jnp.tanh)


@workload("large", cpu=0.9)
def large_softmax() -> Run:
    import jax

    return eagerly(jax.nn.softmax)


@workload("large", cpu=0.9)
def large_sum() -> Run:
    return eagerly(lambda x: x.sum(0))


@workload("large", cpu=0.9)
def large_half_clip() -> Run:
    return eagerly(lambda x: x.clip(0, 1), "float16")


def main(name: str) -> None:
    run = WORKLOADS[name].build()
    seconds, result = time_calls(run, 1)
    if WORKLOADS[name].group != "first":
        seconds = seconds_per_call(run)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(json.dumps({"seconds": seconds, "peak": peak, "digest": digest(result)}))


if __name__ == "__main__":
    main(sys.argv[1])
