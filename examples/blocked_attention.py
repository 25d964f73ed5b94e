"""Causal attention in Pallas, block by block, with a backward pass of its own.

It never stores the matrix of scores, and skips the blocks that the mask hides. The results and the
time are compared with those of plain attention.
"""

from __future__ import annotations

import argparse
import functools
import math
import timeit
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl

Array = jax.Array


def plain_attention(q: Array, k: Array, v: Array) -> Array:
    """Each argument has the shape (heads, length, width)."""
    scores = q @ k.swapaxes(1, 2) / math.sqrt(q.shape[-1])
    return jax.nn.softmax(jnp.where(jnp.tri(q.shape[1], dtype=bool), scores, -jnp.inf)) @ v


def _scores(q: Array, k: Array, row: Array, column: Array) -> Array:
    """For the block of queries with the number `row`, and that of keys with the number `column`."""
    size = len(q)
    is_visible = (row * size + jnp.arange(size))[:, None] >= column * size + jnp.arange(size)
    return jnp.where(is_visible, q @ k.T / math.sqrt(q.shape[-1]), -jnp.inf)


def _forward_kernel(q_ref: Any, k_ref: Any, v_ref: Any, out_ref: Any, log_total_ref: Any) -> None:
    """A softmax that is corrected whenever a block of keys raises a row's maximum."""
    row, size, q = pl.program_id(1), len(q_ref), q_ref[...]

    def add_block(column: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        highest, total, out = state
        keys = pl.ds(column * size, size)
        scores = _scores(q, k_ref[keys], row, column)
        new_highest = jnp.maximum(highest, scores.max(1))
        weights, decay = jnp.exp(scores - new_highest[:, None]), jnp.exp(highest - new_highest)
        out = decay[:, None] * out + weights @ v_ref[keys]
        return new_highest, decay * total + weights.sum(1), out

    start = jnp.full(size, -jnp.inf, q.dtype), jnp.zeros(size, q.dtype), jnp.zeros_like(out_ref)
    highest, total, out = lax.fori_loop(0, row + 1, add_block, start)
    out_ref[...] = out / total[:, None]
    log_total_ref[...] = highest + jnp.log(total)


def _backward_kernel(inputs: Any, dq_ref: Any, dk_ref: Any, dv_ref: Any) -> None:
    """One block of keys meets each block of queries that sees it. The weights are made again."""
    q_ref, k_ref, v_ref, dout_ref, log_total_ref, shift_ref = inputs
    column, size, k, v = pl.program_id(1), len(k_ref), k_ref[...], v_ref[...]

    @pl.when(column == 0)
    def _() -> None:
        dq_ref[...] = jnp.zeros_like(dq_ref)

    def add_block(row: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        rows = pl.ds(row * size, size)
        q, dout = q_ref[rows], dout_ref[rows]
        weights = jnp.exp(_scores(q, k, row, column) - log_total_ref[rows][:, None])
        dscores = weights * (dout @ v.T - shift_ref[rows][:, None]) / math.sqrt(q.shape[-1])
        dq_ref[rows] += dscores @ k
        return state[0] + dscores.T @ q, state[1] + weights.T @ dout

    start = jnp.zeros_like(k), jnp.zeros_like(v)
    dk_ref[...], dv_ref[...] = lax.fori_loop(column, pl.num_programs(1), add_block, start)


def _blocks(x: Any, size: int) -> pl.BlockSpec:
    """At the point (head, i), the `i`th `size` positions of that head."""
    return pl.BlockSpec((None, size, *x.shape[2:]), lambda head, i: (head, i, 0)[: x.ndim])


def _heads(x: Any) -> pl.BlockSpec:
    """At the point (head, i), all of that head."""
    return pl.BlockSpec((None, *x.shape[1:]), lambda head, _: (head, 0, 0)[: x.ndim])


@functools.partial(jax.custom_vjp, nondiff_argnums=(3,))
def blocked_attention(q: Array, k: Array, v: Array, size: int = 128) -> Array:
    """`plain_attention`, for a length that is a multiple of the blocks' `size`."""
    return _forward(q, k, v, size)[0]


def _forward(q: Array, k: Array, v: Array, size: int) -> tuple[Array, tuple[Array, ...]]:
    heads, length, _ = q.shape
    if length % size:
        raise ValueError(f"The length {length} is no multiple of the blocks' size {size}.")
    log_totals = jax.ShapeDtypeStruct((heads, length), q.dtype)
    out, log_total = pl.pallas_call(
        _forward_kernel,
        [v, log_totals],
        grid=(heads, length // size),
        in_specs=[_blocks(q, size), _heads(k), _heads(v)],
        out_specs=[_blocks(v, size), _blocks(log_totals, size)],
        interpret=True,  # Javelin ignores this. JAX needs it on the CPU.
    )(q, k, v)
    return out, (q, k, v, out, log_total)


def _backward(size: int, saved: tuple[Array, ...], dout: Array) -> tuple[Array, Array, Array]:
    q, k, v, out, log_total = saved
    shift = (out * dout).sum(-1)
    specs = _heads(q), _blocks(k, size), _blocks(v, size), *map(_heads, (dout, log_total, shift))
    return pl.pallas_call(
        _backward_kernel,
        [q, k, v],
        grid=(len(q), q.shape[1] // size),
        in_specs=[specs],
        out_specs=specs[:3],
        interpret=True,
    )((q, k, v, dout, log_total, shift))


blocked_attention.defvjp(_forward, _backward)


def with_gradients(attention: Callable[..., Array]) -> Callable[..., Any]:
    """A compiled function from q, k, v and a cotangent to the result and three gradients."""

    def run(q: Array, k: Array, v: Array, cotangent: Array) -> tuple[Array, ...]:
        out, pullback = jax.vjp(attention, q, k, v)
        return out, *pullback(cotangent)

    return jax.jit(run)


def best_seconds(run: Callable[..., Any], arrays: list[Array]) -> float:
    return min(timeit.repeat(lambda: jax.block_until_ready(run(*arrays)), number=1, repeat=10))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--heads", type=int, default=8)
    parser.add_argument("--length", type=int, default=1024)
    parser.add_argument("--width", type=int, default=64)
    parser.add_argument("--block", type=int, default=128)
    args = parser.parse_args()
    if min(vars(args).values()) < 1 or args.length % args.block:
        parser.error("All sizes must be positive, and the length a multiple of the block.")
    arrays = [*jax.random.normal(jax.random.key(0), (4, args.heads, args.length, args.width))]
    results = []
    for name, attention in [
        ("plain", plain_attention),
        ("blocked", lambda q, k, v: blocked_attention(q, k, v, args.block)),
    ]:
        run = with_gradients(attention)
        results.append(run(*arrays))
        print(f"{name:8} {1000 * best_seconds(run, arrays):8.2f} ms")
    difference = max(float(abs(a - b).max()) for a, b in zip(*results, strict=True))
    print(f"largest difference {difference:.1e}")


if __name__ == "__main__":
    main()
