"""Kernels on several devices, and under the checks."""

import numpy as np
import pytest

import jax
from jax.experimental import checkify, pallas as pl
from tests.pallas.kernels import like
from tests.support import run_python

X = np.arange(8, dtype="float32")
PAIR = pl.BlockSpec((2,), lambda i: i)


def test_a_kernel_in_shard_map_beside_a_callback():
    code = """
        import jax, jax.numpy as jnp
        from jax.experimental import pallas as pl

        def kernel(x_ref, out_ref):
            out_ref[...] = x_ref[...] + 100 * jax.lax.axis_index("devices")

        def on_each(x):
            jax.debug.callback(lambda _: None, x)
            pair = pl.BlockSpec((2,), lambda i: i)
            return pl.pallas_call(kernel, x, grid=2, in_specs=[pair], out_specs=pair)(x)

        cut = jax.P("devices")
        with jax.set_mesh(jax.make_mesh((2,), ("devices",))):
            x = jax.device_put(jnp.arange(6), cut)
            print(jax.jit(jax.shard_map(on_each, out_specs=cut))(x).tolist())
    """
    assert run_python(code, JAX_NUM_CPU_DEVICES="2") == "[0, 1, 2, 103, 104, 105]"


def test_checks_in_a_kernel():
    def kernel(x_ref, out_ref):
        checkify.check(x_ref[0] < 3, "{} is large", x_ref[0])
        out_ref[...] = x_ref[...]

    call = pl.pallas_call(kernel, X, grid=4, in_specs=[PAIR], out_specs=PAIR)
    assert checkify.checkify(call)(X)[0].get().startswith("4.0 is large")
    beyond = pl.pallas_call(lambda x, out: out.set(x[pl.program_id(0)]), like(()), grid=9)
    with jax.checked(), pytest.raises(IndexError, match="index 8 is out of bounds"):
        beyond(X)
