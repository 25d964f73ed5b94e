"""Continues a text with GPT-2, from a model on huggingface.co or in a folder.

    ./bazelw run //examples:gpt2 -- "The lighthouse keeper" [--model NAME_OR_FOLDER] [--tokens N]

It needs the packages safetensors and tokenizers, and huggingface_hub to download. A folder holds
config.json, model.safetensors and tokenizer.json, as `save_pretrained` writes them.

Each step computes one token. It finds the keys and values of earlier ones in a cache, which it
updates in place. This is plain JAX, so it also runs on Google's implementation.
"""

from __future__ import annotations

import argparse
import functools
import io
import json
import math
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.numpy
import tokenizers

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

# What `forward` assumes. A configuration that leaves one of these out means the same.
SETTINGS = {
    "model_type": "gpt2",
    "activation_function": "gelu_new",
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "tie_word_embeddings": True,
}

Params = dict[str, jax.Array]
Cache = list[tuple[jax.Array, jax.Array]]
"""For each layer, the keys and the values, of shape (heads, positions, features)."""


class Config(NamedTuple):
    n_layer: int
    n_head: int
    n_embd: int
    n_positions: int
    layer_norm_epsilon: float
    eos_token_id: int


class Model(NamedTuple):
    config: Config
    params: Params
    tokenizer: Any


def find_file(source: str, name: str) -> str:
    """The path of one of a model's files, which is downloaded unless `source` is a folder."""
    if Path(source).exists() or source.startswith((".", "/")):
        if not Path(source, name).is_file():
            raise FileNotFoundError(f"There is no file {Path(source, name)}.")
        return str(Path(source, name))
    import huggingface_hub

    return huggingface_hub.hf_hub_download(source, name)


def load(source: str) -> Model:
    given = json.loads(Path(find_file(source, "config.json")).read_bytes())
    for name, value in SETTINGS.items():
        if given.get(name, value) != value:
            raise ValueError(f"Its {name} is {given[name]!r}, and this program needs {value!r}.")
    if missing := [name for name in Config._fields if name not in given]:
        raise ValueError(f"Its config.json lacks {', '.join(missing)}.")
    config = Config(*[given[name] for name in Config._fields])
    if type(config.n_head) is not int or config.n_head < 1:
        raise ValueError(f"Its n_head is {config.n_head!r}, which is not a whole number above 0.")
    if type(epsilon := config.layer_norm_epsilon) not in (int, float) or not math.isfinite(epsilon):
        raise ValueError(f"Its layer_norm_epsilon is {epsilon!r}, which is not a finite number.")
    params = {
        name.removeprefix("transformer."): jnp.asarray(array, jnp.float32)
        for name, array in safetensors.numpy.load_file(
            find_file(source, "model.safetensors")
        ).items()
        if not name.endswith((".attn.bias", ".attn.masked_bias"))  # Masks, in older files.
    }
    layers = {name.split(".")[1] for name in params if name.startswith("h.")}
    found = (len(layers), *params["wpe.weight"].shape) if "wpe.weight" in params else None
    if found != (wanted := (config.n_layer, config.n_positions, config.n_embd)):
        raise ValueError(f"Its layers, positions and width should be {wanted}, but are {found}.")
    tokenizer = tokenizers.Tokenizer.from_file(find_file(source, "tokenizer.json"))
    # Since version 1.0, a tokenizer encodes only once it is compiled.
    return Model(
        config, params, tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    )


def new_cache(config: Config, length: int) -> Cache:
    shape = (config.n_head, length, config.n_embd // config.n_head)
    return [(jnp.zeros(shape), jnp.zeros(shape)) for _ in range(config.n_layer)]


def forward(
    config: Config, params: Params, cache: Cache, tokens: ArrayLike, start: ArrayLike
) -> tuple[jax.Array, Cache]:
    """The logits after each of `tokens`, which follow the first `start` positions of the cache."""

    def dense(name: str, x: jax.Array) -> jax.Array:
        return x @ params[f"{name}.weight"] + params[f"{name}.bias"][None]

    def normalize(name: str, x: jax.Array) -> jax.Array:
        x = x - x.mean(-1, keepdims=True)
        x = x * jax.lax.rsqrt(jnp.mean(x**2, -1, keepdims=True) + config.layer_norm_epsilon)
        return x * params[f"{name}.weight"][None] + params[f"{name}.bias"][None]

    tokens = jnp.asarray(tokens)
    positions = start + jnp.arange(len(tokens))
    x, updated = params["wte.weight"][tokens] + params["wpe.weight"][positions], []
    for layer, (keys, values) in enumerate(cache):
        mixed = dense(f"h.{layer}.attn.c_attn", normalize(f"h.{layer}.ln_1", x))
        q, k, v = mixed.reshape(len(x), 3, config.n_head, -1).transpose(1, 2, 0, 3)
        keys = jax.lax.dynamic_update_slice_in_dim(keys, k, start, 1)
        values = jax.lax.dynamic_update_slice_in_dim(values, v, start, 1)
        updated.append((keys, values))
        is_visible = jnp.arange(keys.shape[1])[None, None] <= positions[None, :, None]
        scores = jnp.einsum("hqf,hkf->hqk", q, keys) / q.shape[-1] ** 0.5
        weights = jax.nn.softmax(jnp.where(is_visible, scores, -jnp.inf))
        attended = jnp.einsum("hqk,hkf->qhf", weights, values).reshape(x.shape)
        x += dense(f"h.{layer}.attn.c_proj", attended)
        hidden = jax.nn.gelu(dense(f"h.{layer}.mlp.c_fc", normalize(f"h.{layer}.ln_2", x)))
        x += dense(f"h.{layer}.mlp.c_proj", hidden)
    return jnp.einsum("tf,vf->tv", normalize("ln_f", x), params["wte.weight"]), updated


step = jax.jit(forward, static_argnames="config", donate_argnames="cache")


@functools.partial(jax.jit, static_argnames="top_k")
def choose(logits: jax.Array, key: jax.Array, temperature: float, top_k: int) -> jax.Array:
    """The token after the last position. At a temperature of zero, it is the likeliest."""
    best, tokens = jax.lax.top_k(logits[-1], min(top_k, logits.shape[1]))
    return tokens[jnp.argmax(best + temperature * jax.random.gumbel(key, best.shape))][None]


def generate(
    model: Model,
    prompt: Sequence[int],
    count: int,
    temperature: float = 0.0,
    top_k: int = 40,
    seed: int = 0,
) -> Iterator[int]:
    """Up to `count` tokens. It stops early at the end of the text, or of the model's positions."""
    config, params, _ = model
    length = min(len(prompt) + count - 1, config.n_positions)
    cache, tokens, start = new_cache(config, length), jnp.asarray(prompt), 0
    while start + len(tokens) <= length:
        logits, cache = step(config, params, cache, tokens, start)
        start += len(tokens)
        tokens = choose(logits, jax.random.fold_in(jax.random.key(seed), start), temperature, top_k)
        if (token := tokens.item()) == config.eos_token_id:
            return
        yield token


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("prompt", nargs="?", default="The lighthouse keeper")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a name, or a folder")
    parser.add_argument("--tokens", type=int, default=60, help="the most to generate")
    parser.add_argument("--temperature", type=float, default=0.8, help="0 takes the likeliest")
    parser.add_argument("--top-k", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Its encoding may lack what the model writes.
    if min(args.tokens, args.top_k) < 1 or not 0 <= args.temperature < float("inf"):
        parser.error("--tokens and --top-k must be positive, and --temperature at least 0")
    try:
        model = load(args.model)
    except Exception as error:  # The hub and both readers each have kinds of their own.
        raise SystemExit(f"Cannot load {args.model}. {error}") from None
    prompt = model.tokenizer.encode(args.prompt).ids or [model.config.eos_token_id]
    if len(prompt) > model.config.n_positions:
        parser.error(f"the prompt has {len(prompt)} tokens, of at most {model.config.n_positions}")

    tokens, times = [], []
    for token in generate(model, prompt, args.tokens, args.temperature, args.top_k, args.seed):
        tokens.append(token)
        times.append(time.perf_counter())
    text = model.tokenizer.decode(prompt + tokens)
    # The model may emit control characters, which a terminal would obey.
    print("".join(c if c.isprintable() or c.isspace() else "\ufffd" for c in text))
    if len(times) > 2:  # The first two steps compile.
        print(f"{(len(times) - 2) / (times[-1] - times[1]):.1f} tokens/s", file=sys.stderr)


if __name__ == "__main__":
    main()
