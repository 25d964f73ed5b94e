"""Kernels that several tests call."""

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu, triton


def like(shape, dtype="float32"):
    return jax.ShapeDtypeStruct(shape, dtype)


def copy(x_ref, out_ref):
    out_ref[...] = x_ref[...]


def matmul(x, y, block=4):
    def kernel(x_ref, y_ref, out_ref, total_ref):
        @pl.when(pl.program_id(2) == 0)
        def _():
            total_ref[...] = jnp.zeros_like(total_ref)

        total_ref[...] += x_ref[...] @ y_ref[...]

        @pl.when(pl.program_id(2) == pl.num_programs(2) - 1)
        def _():
            out_ref[...] = jnp.tanh(total_ref[...])

    tile = (block, block)
    return pl.pallas_call(
        kernel,
        like((x.shape[0], y.shape[1]), x.dtype),
        grid=[pl.cdiv(n, block) for n in (x.shape[0], y.shape[1], x.shape[1])],
        in_specs=[
            pl.BlockSpec(tile, lambda i, j, k: (i, k)),
            pl.BlockSpec(tile, lambda i, j, k: (k, j)),
        ],
        out_specs=pl.BlockSpec(tile, lambda i, j, k: (i, j)),
        scratch_shapes=[pltpu.VMEM(tile, x.dtype)],
    )(x, y)


def run_kernel(kernel, out, *args, **options):
    return pl.pallas_call(kernel, out, **options)(*args)


def differences(x, block):
    """Each block reads one element before its own, and the last reaches over the end."""

    def kernel(x_ref, out_ref):
        start = pl.program_id(0) * block
        here = start + jnp.arange(block)
        is_inside = here < len(x)
        before = triton.load(
            x_ref.at[pl.ds(start - 1, block)], mask=(here > 0) & is_inside, other=1
        )
        own = triton.load(x_ref.at[here], mask=is_inside)
        triton.store(out_ref.at[pl.ds(start, block)], own**2 - before, mask=is_inside)

    return run_kernel(kernel, x, x, grid=pl.cdiv(len(x), block))
