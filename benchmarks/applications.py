"""Whole programs from many fields, which show whether a change to the compiler is a general gain.

    python applications.py [NAME]    prints one measurement as JSON, or else the names

A program builds its inputs from a seeded generator, and returns the function that gets timed.
"""

from __future__ import annotations

import functools
import json
import resource
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from timing import Run, digest, seconds_per_call, time_calls

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy import ndimage, signal, special, stats
from jax.scipy.sparse.linalg import cg


class Program(NamedTuple):
    build: Callable[[Generator], Run]
    x64: bool
    tolerance: float


PROGRAMS: dict[str, Program] = {}


def program(x64: bool = False, tolerance: float = 2e-3) -> Callable[[Any], Any]:
    def register(build: Callable[[Generator], Run]) -> Any:
        PROGRAMS[build.__name__] = Program(build, x64, tolerance)
        return build

    return register


def jitted(function: Callable[..., Any], *args: Any) -> Run:
    return functools.partial(jax.jit(function), *jax.block_until_ready(jax.device_put(args)))


def normal(rng: Generator, *shape: int, scale: float = 1.0, dtype: Any = np.float32) -> Any:
    return (scale * rng.standard_normal(shape)).astype(dtype)


def weight(rng: Generator, *shape: int, dtype: Any = np.float32) -> Any:
    return normal(rng, *shape, scale=shape[-2] ** -0.5, dtype=dtype)


@program(tolerance=6e-2)
def half_precision_encoder(rng: Generator) -> Run:
    """Inference through a BERT-style encoder in bfloat16, with its layers in a scan."""
    layers, batch, length, width, heads = 4, 4, 80, 192, 6

    def layer(x: Array, p: Any) -> tuple[Array, None]:
        q, k, v = jnp.split((x @ p["qkv"]).reshape(batch, length, 3 * heads, -1), 3, 2)
        mixed = jax.nn.dot_product_attention(q, k, v).reshape(x.shape)
        x = jax.nn.standardize(x + mixed @ p["out"])
        return jax.nn.standardize(x + jax.nn.gelu(x @ p["up"], False) @ p["down"]), None

    sizes = {"qkv": (1, 3), "out": (1, 1), "up": (1, 4), "down": (4, 1)}
    params = {
        k: weight(rng, layers, m * width, n * width, dtype=jnp.bfloat16)
        for k, (m, n) in sizes.items()
    }
    x = normal(rng, batch, length, width, dtype=jnp.bfloat16)
    return jitted(lambda p, x: lax.scan(layer, x, p)[0].astype("float32"), params, x)


@program(tolerance=2e-2)
def mobile_network(rng: Generator) -> Run:
    """The gradient of separable convolutions with pooling, channels first."""

    def loss(params: Any, x: Array) -> Array:
        for depthwise, pointwise in params:
            groups = x.shape[1]
            x = lax.conv_general_dilated(x, depthwise, (1, 1), "SAME", feature_group_count=groups)
            x = jax.nn.relu6(lax.conv(x, pointwise, (1, 1), "SAME"))
            x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")
        return jnp.mean(x**2)

    sizes = [(8, 24), (24, 48), (48, 96)]
    params = [
        (normal(rng, m, 1, 3, 3, scale=0.3), normal(rng, n, m, 1, 1, scale=m**-0.5))
        for m, n in sizes
    ]
    return jitted(jax.value_and_grad(loss), params, normal(rng, 8, 8, 40, 40))


@program()
def autoencoder(rng: Generator) -> Run:
    """Five steps of SGD on a variational autoencoder with dropout."""

    def loss(p: Any, x: Array, key: Array) -> Array:
        noise_key, dropout_key = jax.random.split(key)
        hidden = jax.nn.softplus(x @ p[0])
        hidden = jnp.where(jax.random.bernoulli(dropout_key, 0.9, hidden.shape), hidden / 0.9, 0)
        mean, log_variance = jnp.split(hidden @ p[1], 2, -1)
        code = mean + jnp.exp(log_variance / 2) * jax.random.normal(noise_key, mean.shape)
        logits = jax.nn.elu(code @ p[2]) @ p[3]
        divergence = jnp.sum(mean**2 + jnp.exp(log_variance) - log_variance - 1) / 2
        return (jnp.sum(jax.nn.softplus(logits) - x * logits) + divergence) / len(x)

    def step(params: Any, batch: Any) -> tuple[Any, Array]:
        value, grads = jax.value_and_grad(loss)(params, *batch)
        return jax.tree.map(lambda p, g: p - 1e-3 * g, params, grads), value

    def train(params: Any, data: Array) -> Any:
        return lax.scan(step, params, (data, jax.random.split(jax.random.key(0), len(data))))

    params = [weight(rng, *shape) for shape in [(400, 200), (200, 40), (20, 200), (200, 400)]]
    return jitted(train, params, rng.random((5, 100, 400), np.float32).round())


@program()
def mixture_of_experts(rng: Generator) -> Run:
    """The gradient of a layer that sends each token to two experts of limited capacity."""
    tokens, width, experts, capacity = 512, 64, 8, 160

    def loss(p: Any, x: Array) -> Array:
        shares, chosen = lax.top_k(jax.nn.softmax(x @ p["router"]), 2)
        is_chosen = jax.nn.one_hot(chosen.ravel(), experts, dtype=int)
        places = ((is_chosen.cumsum(0) - 1) * is_chosen).sum(1).reshape(tokens, 2)
        queues = jnp.zeros((experts, capacity, width)).at[chosen, places].add(x[:, None])
        outputs = jax.nn.silu(queues @ p["up"]) @ p["down"]
        picked = outputs.at[chosen, places].get(mode="fill", fill_value=0)
        return jnp.mean(jnp.einsum("tk,tkd->td", shares, picked) ** 2)

    params = {
        "router": weight(rng, width, experts),
        "up": weight(rng, experts, width, 128),
        "down": weight(rng, experts, 128, width),
    }
    return jitted(jax.value_and_grad(loss), params, normal(rng, tokens, width))


@program()
def per_example_gradients(rng: Generator) -> Run:
    """Differentially private SGD, which clips the gradient of each example."""

    def loss(params: Any, x: Array, label: Array) -> Array:
        return -jax.nn.log_softmax(jnp.tanh(x @ params[0]) @ params[1])[label]

    def clipped(params: Any, x: Array, label: Array) -> Any:
        grads = jax.grad(loss)(params, x, label)
        norm = jnp.sqrt(sum(jnp.vdot(g, g) for g in grads))
        return [g / jnp.maximum(norm, 1) for g in grads]

    def mean(*args: Any) -> Any:
        return [g.mean(0) for g in jax.vmap(clipped, (None, 0, 0))(*args)]

    params = [weight(rng, 150, 90), weight(rng, 90, 10)]
    return jitted(mean, params, normal(rng, 200, 150), rng.integers(0, 10, 200, np.int32))


@program(x64=True)
def gaussian_mixture(rng: Generator) -> Run:
    """Expectation-maximization with full covariances."""
    points, size, count = 3000, 5, 6

    def fit(x: Array) -> Any:
        def step(_: Array, state: Any) -> Any:
            density = jax.vmap(stats.multivariate_normal.logpdf, (None, 0, 0), 1)
            shares = jax.nn.softmax(density(x, *state[1:]) + jnp.log(state[0]))
            totals = shares.sum(0)
            means = shares.T @ x / totals[:, None]
            centred = x[:, None] - means
            scatter = jnp.einsum("nk,nki,nkj->kij", shares, centred, centred)
            return totals / points, means, scatter / totals[:, None, None] + 1e-3 * jnp.eye(size)

        start = jnp.ones(count) / count, x[:count], jnp.tile(jnp.eye(size), (count, 1, 1))
        return lax.fori_loop(0, 10, step, start)

    return jitted(fit, rng.normal(size=(points, size)) + 2 * rng.integers(0, 2, (points, size)))


@program(tolerance=1e-2)
def k_means(rng: Generator) -> Run:
    def fit(x: Array) -> Any:
        def step(centres: Array, _: None) -> tuple[Array, Array]:
            distances = jnp.sum((x[:, None] - centres) ** 2, -1)
            nearest = distances.argmin(1)
            counts = jnp.bincount(nearest, length=len(centres))[:, None]
            sums = jax.ops.segment_sum(x, nearest, len(centres))
            return sums / jnp.maximum(counts, 1), distances.min(1).mean()

        return lax.scan(step, x[:20], length=10)[1]

    return jitted(fit, normal(rng, 8000, 12))


@program(x64=True)
def kalman_smoother(rng: Generator) -> Run:
    """The gradient of a linear state-space model's likelihood."""
    states, outputs = 10, 3

    def likelihood(a: Array, c: Array, observations: Array) -> Array:
        def step(belief: Any, y: Array) -> tuple[Any, Array]:
            mean, covariance = a @ belief[0], a @ belief[1] @ a.T + 0.1 * jnp.eye(states)
            spread = c @ covariance @ c.T + jnp.eye(outputs)
            gain = jnp.linalg.solve(spread, c @ covariance).T
            score = stats.multivariate_normal.logpdf(y, c @ mean, spread)
            return (mean + gain @ (y - c @ mean), covariance - gain @ spread @ gain.T), score

        return lax.scan(step, (jnp.zeros(states), jnp.eye(states)), observations)[1].sum()

    model = (
        0.7 * weight(rng, states, states, dtype=float),
        weight(rng, outputs, states, dtype=float),
    )
    return jitted(jax.value_and_grad(likelihood, (0, 1)), *model, rng.normal(size=(500, outputs)))


@program()
def variational_inference(rng: Generator) -> Run:
    """Stochastic gradients for a negative binomial regression."""

    def loss(q: Array, key: Array, x: Array, y: Array) -> Array:
        theta = q[0] + jnp.exp(q[1]) * jax.random.normal(key, (8, q.shape[1]))
        size, rate = jnp.exp(theta[:, :1]), jnp.exp(theta[:, 1:] @ x.T)
        fit = special.gammaln(y + size) - special.gammaln(size) + y * jnp.log(rate / (rate + size))
        fit += size * jnp.log(size / (rate + size))
        return -(fit.sum() + stats.t.logpdf(theta, 4.0).sum()) / 8 - q[1].sum()

    def run(q: Array, *data: Array) -> Array:
        def step(q: Array, key: Array) -> tuple[Array, Array]:
            value, grad = jax.value_and_grad(loss)(q, key, *data)
            return q - 1e-4 * grad, value

        return lax.scan(step, q, jax.random.split(jax.random.key(1), 30))[1]

    start = np.repeat(np.array([[0], [-2]], "float32"), 13, 1)
    return jitted(
        run, start, normal(rng, 500, 12, scale=0.3), rng.poisson(2, 500).astype("float32")
    )


@program()
def lattice_boltzmann(rng: Generator) -> Run:
    """A two-dimensional flow with nine velocities, which are the last axis."""
    velocities = np.array([(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1)])
    weights = np.array([4 / 9, 1 / 9, 1 / 36], "float32")[abs(velocities).sum(1)]

    def step(_: Array, f: Array) -> Array:
        density = f.sum(-1, keepdims=True)
        flow = f @ velocities.astype("float32") / density
        along, square = flow @ velocities.T.astype("float32"), jnp.sum(flow**2, -1, keepdims=True)
        f += 0.8 * (density * weights * (1 + 3 * along + 4.5 * along**2 - 1.5 * square) - f)
        return jnp.stack([jnp.roll(f[..., i], v, (0, 1)) for i, v in enumerate(velocities)], -1)

    start = weights * (1 + normal(rng, 120, 80, 9, scale=0.05))
    return jitted(lambda f: lax.fori_loop(0, 30, step, f), start)


@program()
def wave_inversion(rng: Generator) -> Run:
    """The gradient of a three-dimensional wave with respect to its speed, with checkpoints."""

    def misfit(speed: Array, start: Array) -> Array:
        @jax.checkpoint
        def step(state: Any, _: None) -> tuple[Any, Array]:
            old, now = state
            around = sum(jnp.roll(now, shift, axis) for shift in (-1, 1) for axis in range(3))
            return (now, 2 * now - old + speed**2 * (around - 6 * now)), now[0, ::4, ::4]

        return jnp.sum(lax.scan(step, (start, start), length=20)[1] ** 2)

    shape = 36, 40, 44
    return jitted(jax.grad(misfit), 0.4 + normal(rng, *shape, scale=0.01), normal(rng, *shape))


@program(x64=True, tolerance=1e-5)
def conjugate_gradients(rng: Generator) -> Run:
    """A sparse system, as a list of weighted edges."""
    nodes, edges = 6000, 30_000

    def solve(ends: Array, weights: Array, load: Array) -> Array:
        def multiply(x: Array) -> Array:
            flow = weights * (x[ends[0]] - x[ends[1]])
            return (0.1 * x).at[ends[0]].add(flow).at[ends[1]].add(-flow)

        return cg(multiply, load, tol=1e-10, maxiter=60)[0]

    return jitted(
        solve, rng.integers(0, nodes, (2, edges)), rng.random(edges), rng.normal(size=nodes)
    )


@program(x64=True)
def gravity(rng: Generator) -> Run:
    """Leapfrog steps of bodies that all attract each other."""

    def run(positions: Array, masses: Array) -> Any:
        def pull(here: Array, there: Array, mass: Array) -> Array:
            offset = there - here
            return mass * offset * (offset @ offset + 0.01) ** -1.5

        def step(_: Array, state: Any) -> Any:
            x, v = state
            v += 1e-3 * jax.vmap(lambda p: jax.vmap(pull, (None, 0, 0))(p, x, masses).sum(0))(x)
            return x + 1e-3 * v, v

        return lax.fori_loop(0, 5, step, (positions, 0 * positions))

    return jitted(run, rng.normal(size=(400, 3)), rng.random(400))


@program(tolerance=1e-2)
def ising_model(rng: Generator) -> Run:
    """Metropolis sweeps over the two colours of a checkerboard, on 8-bit spins."""

    def run(spins: Array) -> Array:
        colours = jnp.indices(spins.shape).sum(0) % 2

        def sweep(spins: Array, step: Array) -> tuple[Array, Array]:
            field = sum(jnp.roll(spins, shift, axis) for shift in (-1, 1) for axis in (0, 1))
            draws = jax.random.uniform(jax.random.fold_in(jax.random.key(0), step), spins.shape)
            flips = (draws < jnp.exp(-0.7 * spins * field)) & (colours == step % 2)
            return jnp.where(flips, -spins, spins), jnp.mean(spins * field)

        return lax.scan(sweep, spins, jnp.arange(40))[1]

    return jitted(run, rng.choice(np.array([-1, 1], "int8"), (150, 150)))


@program()
def edit_distances(rng: Generator) -> Run:
    """Dynamic programming on integers, row by row, for many pairs of strings."""

    def distance(a: Array, b: Array) -> Array:
        columns = jnp.arange(len(b) + 1)

        def row(above: Array, letter: Array) -> tuple[Array, None]:
            best = jnp.minimum(above[1:] + 1, above[:-1] + (b != letter))
            return lax.cummin(jnp.append(above[0] + 1, best) - columns) + columns, None

        return lax.scan(row, columns, a)[0][-1]

    return jitted(jax.vmap(distance), *rng.integers(0, 4, (2, 200, 110), np.int32))


@program()
def image_registration(rng: Generator) -> Run:
    """The gradient of the difference between two blurred images, one of them warped."""

    def loss(matrix: Array, moving: Array, fixed: Array) -> Array:
        grid = jnp.indices(fixed.shape, "float32")
        places = jnp.einsum("ij,jhw->ihw", matrix[:, :2], grid) + matrix[:, 2, None, None]
        warped = ndimage.map_coordinates(moving, list(places), 1, "nearest")
        bell = jnp.exp(-(jnp.linspace(-2, 2, 7) ** 2))
        error = signal.convolve2d(warped - fixed, jnp.outer(bell, bell), "same")
        return jnp.mean(jax.image.resize(error, (100, 120), "linear") ** 2)

    matrix = np.array([[0.98, 0.031, 1.3], [-0.021, 1.01, -2.2]], "float32")
    return jitted(jax.value_and_grad(loss), matrix, *normal(rng, 2, 240, 300))


@program()
def spectrogram(rng: Generator) -> Run:
    """Framing, a Fourier transform, a bank of filters and quantiles."""

    def features(sound: Array, filters: Array) -> Any:
        frames = sound[:, jnp.arange(0, sound.shape[1] - 400, 160)[:, None] + jnp.arange(400)]
        power = jnp.abs(jnp.fft.rfft(frames * jnp.hanning(400), 512)) ** 2
        levels = jnp.log(power @ filters + 1e-6)
        return jnp.diff(levels, axis=1), jnp.quantile(levels, jnp.array([0.1, 0.5, 0.9]), axis=1)

    return jitted(features, normal(rng, 12, 16_000), rng.random((257, 40), np.float32))


@program(x64=True, tolerance=1e-6)
def curve_fitting(rng: Generator) -> Run:
    """Levenberg-Marquardt for many damped oscillations at once."""
    times = np.linspace(0, 5, 60)

    def model(p: Any) -> Array:
        return p[0] * jnp.exp(-p[1] * times) * jnp.cos(p[2] * times + p[3]) + p[4]

    def fit(data: Array) -> Array:
        def step(_: Array, p: Array) -> Array:
            jacobian = jax.jacfwd(model)(p)
            curvature = jacobian.T @ jacobian + 0.1 * jnp.eye(5)
            return p + jnp.linalg.solve(curvature, jacobian.T @ (data - model(p)))

        return lax.fori_loop(0, 8, step, jnp.array([1.0, 0.5, 2.0, 0.0, 0.0]))

    clean = np.exp(-0.4 * times) * np.cos(2.2 * times)
    return jitted(jax.vmap(fit), clean + rng.normal(0, 0.05, (300, len(times))))


@program()
def value_iteration(rng: Generator) -> Run:
    """A household's savings problem, with interpolation and a maximum over choices."""

    def solve(assets: Array, incomes: Array, transition: Array) -> Array:
        savings = jnp.linspace(0, 10, 250)

        def improve(_: Array, values: Array) -> Array:
            later = jax.vmap(functools.partial(jnp.interp, savings, assets))(transition @ values)
            spending = 1.02 * assets[:, None] + incomes[:, None, None] - savings
            utility = jnp.where(spending > 0, jnp.log(spending), -jnp.inf)
            return jnp.max(utility + 0.95 * later[:, None], -1)

        return lax.fori_loop(0, 25, improve, jnp.zeros((len(incomes), len(assets))))

    grids = np.linspace(0, 10, 150, dtype="float32"), np.linspace(0.5, 2, 7, dtype="float32")
    return jitted(solve, *grids, rng.dirichlet(np.ones(7), 7).astype("float32"))


@program(tolerance=1e-2)
def evolution_strategy(rng: Generator) -> Run:
    """Each of a population of small policies swings a pendulum, and the best are averaged."""

    def reward(policy: Array) -> Array:
        hidden, output = policy[:48].reshape(3, 16), policy[48:]

        def step(state: Array, _: None) -> tuple[Array, Array]:
            angle, speed = state
            seen = jnp.array([jnp.cos(angle), jnp.sin(angle), speed])
            torque = jnp.clip(jnp.tanh(seen @ hidden) @ output, -2, 2)
            speed += 0.05 * (3 * torque - 15 * jnp.sin(angle) - speed)
            return jnp.array([angle + 0.05 * speed, speed]), -(angle**2)

        return lax.scan(step, jnp.array([1.0, 0.0]), length=100)[1].mean()

    def generation(mean: Array, key: Array) -> tuple[Array, Array]:
        population = mean + 0.05 * jax.random.normal(key, (200, 64))
        rewards = jax.vmap(reward)(population)
        return population[jnp.argsort(-rewards)[:40]].mean(0), rewards.mean()

    def run(mean: Array) -> Array:
        return lax.scan(generation, mean, jax.random.split(jax.random.key(2), 5))[1]

    return jitted(run, normal(rng, 64, scale=0.1))


def main(name: str) -> None:
    jax.config.update("jax_enable_x64", PROGRAMS[name].x64)
    jax.jit(jnp.negative)(1.0).block_until_ready()  # This starts the compiler.
    run = PROGRAMS[name].build(np.random.default_rng(0))
    first, result = time_calls(run, 1)
    seconds, peak = seconds_per_call(run), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    measured = {"first": first, "seconds": seconds, "peak": peak, "digest": digest(result)}
    print(json.dumps(measured | {"tolerance": PROGRAMS[name].tolerance}))


if __name__ == "__main__":
    main(sys.argv[1]) if sys.argv[1:] else print(*PROGRAMS)
