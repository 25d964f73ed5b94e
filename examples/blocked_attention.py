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
from jax.experimental import pallas as pl

Array = jax.Array
ROW, COLUMN = 1, 2  # The axes of the grid that go over blocks of queries, and of keys.


def plain_attention(q: Array, k: Array, v: Array) -> Array:
    """Each argument has the shape (heads, length, width)."""
    scores = q @ k.swapaxes(1, 2) / math.sqrt(q.shape[-1])
    return jax.nn.softmax(jnp.where(jnp.tri(q.shape[1], dtype=bool), scores, -jnp.inf)) @ v


def _scores(q: Array, k: Array, row: Array, column: Array) -> Array:
    """For the block of queries with the number `row`, and that of keys with the number `column`."""
    size = len(q)
    is_visible = (row * size + jnp.arange(size))[:, None] >= column * size + jnp.arange(size)
    return jnp.where(is_visible, q @ k.T / math.sqrt(q.shape[-1]), -jnp.inf)


def _forward_kernel(inputs: Any, out_ref: Any, log_total_ref: Any, *scratch: Any) -> None:
    """A softmax that is corrected whenever a block of keys raises a row's maximum."""
    (q_ref, k_ref, v_ref), (highest_ref, total_ref, sum_ref) = inputs, scratch
    row, column = pl.program_id(1), pl.program_id(2)

    @pl.when(column == 0)
    def _start() -> None:
        for ref, value in zip(scratch, (-jnp.inf, 0, 0), strict=True):
            ref[...] = jnp.full_like(ref, value)

    @pl.when(column <= row)
    def _add_block() -> None:
        scores = _scores(q_ref[...], k_ref[...], row, column)
        highest = jnp.maximum(highest_ref[...], scores.max(1))
        weights, decay = jnp.exp(scores - highest[:, None]), jnp.exp(highest_ref[...] - highest)
        sum_ref[...] = decay[:, None] * sum_ref[...] + weights @ v_ref[...]
        total_ref[...] = decay * total_ref[...] + weights.sum(1)
        highest_ref[...] = highest

    @pl.when(column == row)
    def _finish() -> None:
        out_ref[...] = sum_ref[...] / total_ref[...][:, None]
        log_total_ref[...] = highest_ref[...] + jnp.log(total_ref[...])


def _backward_kernel(inputs: Any, dq_ref: Any, dk_ref: Any, dv_ref: Any) -> None:
    """Makes one block of weights again, and adds its share to the three gradients."""
    row, column = pl.program_id(1), pl.program_id(2)

    @pl.when(column == 0)
    def _start_queries() -> None:
        dq_ref[...] = jnp.zeros_like(dq_ref)

    @pl.when(column == row)
    def _start_keys() -> None:
        dk_ref[...], dv_ref[...] = jnp.zeros_like(dk_ref), jnp.zeros_like(dv_ref)

    @pl.when(column <= row)
    def _add_block() -> None:
        q, k, v, dout, log_total, shift = (ref[...] for ref in inputs)
        weights = jnp.exp(_scores(q, k, row, column) - log_total[:, None])
        dscores = weights * (dout @ v.T - shift[:, None]) / math.sqrt(q.shape[-1])
        dq_ref[...] += dscores @ k
        dk_ref[...] += dscores.T @ q
        dv_ref[...] += weights.T @ dout


def _blocks(x: Any, size: int, axis: int) -> pl.BlockSpec:
    """`size` positions of one head, whose number is the point's coordinate along `axis`."""
    return pl.BlockSpec((None, size, *x.shape[2:]), lambda *at: (at[0], at[axis], 0)[: x.ndim])


def _call(kernel: Any, size: int, inputs: list[Any], outputs: list[Any], scratch: Any = ()) -> Any:
    """Over a grid of heads, rows and columns. Each array comes with `ROW` or `COLUMN`."""
    heads, length, _ = inputs[0][0].shape
    if length % size:
        raise ValueError(f"The length {length} is no multiple of the blocks' size {size}.")
    return pl.pallas_call(
        kernel,
        [x for x, _ in outputs],
        grid=(heads, length // size, length // size),
        in_specs=[[_blocks(x, size, axis) for x, axis in inputs]],
        out_specs=[_blocks(x, size, axis) for x, axis in outputs],
        scratch_shapes=scratch,
        interpret=True,  # Javelin ignores this. JAX needs it on the CPU.
    )([x for x, _ in inputs])


@functools.partial(jax.custom_vjp, nondiff_argnums=(3,))
def blocked_attention(q: Array, k: Array, v: Array, size: int) -> Array:
    """`plain_attention`, for a length that is a multiple of the blocks' `size`."""
    return _forward(q, k, v, size)[0]


def _forward(q: Array, k: Array, v: Array, size: int) -> tuple[Array, tuple[Array, ...]]:
    out, log_total = _call(
        _forward_kernel,
        size,
        [(q, ROW), (k, COLUMN), (v, COLUMN)],
        [(v, ROW), (jax.ShapeDtypeStruct(q.shape[:2], q.dtype), ROW)],
        [pl.ANY(shape, q.dtype) for shape in [(size,), (size,), (size, v.shape[2])]],
    )
    return out, (q, k, v, out, log_total)


def _backward(size: int, saved: tuple[Array, ...], dout: Array) -> tuple[Array, Array, Array]:
    q, k, v, out, log_total = saved
    arguments = [(q, ROW), (k, COLUMN), (v, COLUMN)]
    others = [(x, ROW) for x in (dout, log_total, (out * dout).sum(-1))]
    return _call(_backward_kernel, size, arguments + others, arguments)


blocked_attention.defvjp(_forward, _backward)


def with_gradients(attention: Callable[..., Array]) -> Callable[..., Any]:
    """A compiled function from q, k, v and a cotangent to the result and three gradients."""

    def run(q: Array, k: Array, v: Array, cotangent: Array) -> tuple[Array, ...]:
        out, pullback = jax.vjp(attention, q, k, v)
        return out, *pullback(cotangent)

    return jax.jit(run)


def best_seconds(run: Callable[..., Any], arrays: list[Array]) -> float:
    return min(timeit.repeat(lambda: jax.block_until_ready(run(*arrays)), number=1, repeat=5))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--heads", type=int, default=8)
    parser.add_argument("--length", type=int, default=2048)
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
