import jax.numpy as jnp
from jax.experimental import pallas as pl
from tests.samples import add


def _scale_rows(x, scale):
    def kernel(x_ref, scale_ref, out_ref):
        out_ref[...] = jnp.sin(x_ref[...]) * scale_ref[...]

    rows = pl.BlockSpec((2, 3), lambda i: (i, 0))
    return pl.pallas_call(kernel, x, grid=3, in_specs=[rows, pl.BlockSpec()], out_specs=rows)(
        x, scale
    )


add("pallas_call", _scale_rows, [(5, 3), (3,)], ["float32", "bfloat16"], reverse=False)
