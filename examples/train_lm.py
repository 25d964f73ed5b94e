"""Trains a small causal transformer on the bytes of a text file, and prints a sample.

    ./bazelw run //examples:train_lm -- [FILE] [--steps N] [--parallel data|sharded|tensor]

With `--parallel`, it uses all devices. JAX_NUM_CPU_DEVICES=4 makes four of the CPU.

It is plain JAX, so it also runs on Google's implementation, and starts there from the same loss.
"""

from __future__ import annotations

import argparse
import functools
import io
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import jax
import jax.numpy as jnp

VOCABULARY, WIDTH, HEADS, LAYERS = 256, 96, 4, 2
CONTEXT, BATCH = 64, 16
PEAK_RATE, WARMUP_STEPS = 6e-3, 50
HELD_OUT_WINDOWS = 128

Params = dict[str, Any]


class Adam(NamedTuple):
    step: jax.Array
    mean: Params
    square: Params


def init_params(key: jax.Array) -> Params:
    keys = iter(jax.random.split(key, 2 + 4 * LAYERS))

    def dense(inputs: int, outputs: int, gain: float = 1.0) -> jax.Array:
        return gain * inputs**-0.5 * jax.random.normal(next(keys), (inputs, outputs))

    return {
        "bytes": 0.05 * jax.random.normal(next(keys), (VOCABULARY, WIDTH)),
        "positions": 0.05 * jax.random.normal(next(keys), (CONTEXT, WIDTH)),
        "blocks": [
            {
                "qkv": dense(WIDTH, 3 * WIDTH),
                "out": dense(WIDTH, WIDTH, 0.1),
                "up": dense(WIDTH, 4 * WIDTH),
                "down": dense(4 * WIDTH, WIDTH, 0.1),
            }
            for _ in range(LAYERS)
        ],
    }


def normalize(x: jax.Array) -> jax.Array:
    return x * jax.lax.rsqrt(jnp.mean(x**2, axis=-1, keepdims=True) + 1e-5)


def attend(q: jax.Array, k: jax.Array, v: jax.Array) -> jax.Array:
    """One head, in which each position sees itself and those before it."""
    scores = q @ k.T / q.shape[-1] ** 0.5
    return jax.nn.softmax(jnp.where(jnp.tri(len(q), dtype=bool), scores, -jnp.inf)) @ v


def predict(params: Params, tokens: jax.Array) -> jax.Array:
    """The logits of the next byte, at each position of one sequence."""
    x = params["bytes"][tokens] + params["positions"]
    for block in params["blocks"]:
        q, k, v = (
            t.reshape(CONTEXT, HEADS, -1) for t in jnp.split(normalize(x) @ block["qkv"], 3, -1)
        )
        x += jax.vmap(attend, in_axes=1, out_axes=1)(q, k, v).reshape(x.shape) @ block["out"]
        x += jax.nn.gelu(normalize(x) @ block["up"]) @ block["down"]
    return normalize(x) @ params["bytes"].T


@jax.jit
def loss(params: Params, windows: jax.Array) -> jax.Array:
    """The cross-entropy in bits per byte, on windows of CONTEXT + 1 bytes."""
    logits = jax.vmap(predict, in_axes=(None, 0))(params, windows[:, :-1])
    chosen = jnp.take_along_axis(jax.nn.log_softmax(logits), windows[:, 1:, None], axis=-1)
    return -chosen.mean() / np.log(2)


@functools.partial(jax.jit, static_argnames="steps", donate_argnames=("params", "adam"))
def train_step(
    params: Params, adam: Adam, windows: jax.Array, steps: int
) -> tuple[Params, Adam, jax.Array]:
    value, gradient = jax.value_and_grad(loss)(params, windows)
    step = adam.step + 1
    mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, adam.mean, gradient)
    square = jax.tree.map(lambda s, g: 0.99 * s + 0.01 * g**2, adam.square, gradient)
    rate = PEAK_RATE * jnp.minimum(step / WARMUP_STEPS, 1 - (step - 1) / steps)

    def update(p: jax.Array, m: jax.Array, s: jax.Array) -> jax.Array:
        return p - rate * (m / (1 - 0.9**step)) / (jnp.sqrt(s / (1 - 0.99**step)) + 1e-8)

    return jax.tree.map(update, params, mean, square), Adam(step, mean, square), value


@functools.partial(jax.jit, static_argnames="length")
def generate(params: Params, key: jax.Array, prompt: jax.Array, length: int) -> jax.Array:
    def extend(window: jax.Array, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        token = jax.random.categorical(key, predict(params, window)[-1] / 0.7)
        return jnp.concatenate([window[1:], token[None]]), token

    return jax.lax.scan(extend, prompt, jax.random.split(key, length))[1]


def lay_out(form: str, mesh: jax.sharding.Mesh, params: Params) -> tuple[Params, jax.NamedSharding]:
    """Puts the parameters on a mesh, and says where a batch goes. The compiler does the rest.

    The form "data" cuts only the batch. "sharded" also cuts each parameter, and so the optimizer's
    state. "tensor" cuts pairs of matrices so that each device has some of the hidden features.
    """

    def put(path: Any, param: jax.Array) -> jax.Array:
        rows, columns, name = jax.P("devices"), jax.P(None, "devices"), path[-1].key
        by_features = {"qkv": columns, "out": rows, "up": columns, "down": rows}.get(name, jax.P())
        spec = {"data": jax.P(), "sharded": rows, "tensor": by_features}[form]
        return jax.device_put(param, jax.NamedSharding(mesh, spec))

    batch = jax.NamedSharding(mesh, jax.P() if form == "tensor" else jax.P("devices"))
    return jax.tree.map_with_path(put, params), batch


def start_adam(params: Params) -> Adam:
    return Adam(jnp.zeros((), int), *(jax.tree.map(jnp.zeros_like, params) for _ in range(2)))


def read_text(path: Path | None) -> np.ndarray:
    if path is None:
        from pydoc_data.topics import topics

        return np.frombuffer("\n".join(topics.values()).encode(), np.uint8)
    try:
        text = path.read_bytes()
    except OSError as error:
        raise SystemExit(f"Cannot read {path}: {error.strerror}.") from None
    if len(text) < (least := 10 * (CONTEXT + 1)):
        raise SystemExit(f"{path} has {len(text)} bytes, and training needs at least {least}.")
    return np.frombuffer(text, np.uint8)


def byte_entropy(text: np.ndarray) -> float:
    """The loss of the best model that ignores context."""
    shares = np.unique(text, return_counts=True)[1] / len(text)
    return float(np.sum(shares * np.log2(1 / shares)))


def draw_windows(text: np.ndarray, count: int, rng: np.random.Generator) -> jax.Array:
    starts = rng.integers(0, len(text) - CONTEXT, (count, 1))
    return jnp.asarray(text[starts + np.arange(CONTEXT + 1)], jnp.int32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", nargs="?", type=Path, help="default: Python's documentation topics")
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--parallel", choices=["data", "sharded", "tensor"])
    args = parser.parse_args()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Its encoding may lack what the model writes.
    if args.steps < 1:
        parser.error("--steps must be positive")

    text, rng = read_text(args.file), np.random.default_rng(0)
    training, held_out = np.split(text, [len(text) - len(text) // 10])
    held_out_windows = draw_windows(held_out, HELD_OUT_WINDOWS, rng)
    init_key, sample_key = jax.random.split(jax.random.key(0))
    params, batch_sharding = init_params(init_key), None
    if args.parallel:
        if BATCH % jax.device_count():
            parser.error(f"--parallel needs a number of devices that divides {BATCH}")
        mesh = jax.sharding.Mesh(jax.devices(), ("devices",))
        params, batch_sharding = lay_out(args.parallel, mesh, params)
    adam = start_adam(params)

    print(f"{len(text):,} bytes, with a byte entropy of {byte_entropy(text):.3f} bits")
    print(f"step {0:5}  held-out loss {float(loss(params, held_out_windows)):.4f}", flush=True)
    start = time.perf_counter()
    for step in range(1, args.steps + 1):
        windows = jax.device_put(draw_windows(training, BATCH, rng), batch_sharding)
        params, adam, value = train_step(params, adam, windows, args.steps)
        if step % max(args.steps // 10, 1) == 0 or step == args.steps:
            held_out_loss = float(loss(params, held_out_windows))
            speed = step * BATCH * CONTEXT / (time.perf_counter() - start)
            print(
                f"step {step:5}  held-out loss {held_out_loss:.4f}  training loss "
                f"{float(value):.4f}"
                f"  {speed:7,.0f} tokens/s",
                flush=True,
            )

    prompt = held_out_windows[0, :CONTEXT]
    sample = np.concatenate([prompt, generate(params, sample_key, prompt, 400)])
    decoded = sample.astype(np.uint8).tobytes().decode(errors="replace")
    # The model may emit control bytes, which a terminal would obey.
    print(f"\nA sample, after a prompt of {CONTEXT} bytes:\n")
    print("".join(c if c.isprintable() or c in "\n\t" else "\ufffd" for c in decoded))


if __name__ == "__main__":
    main()
