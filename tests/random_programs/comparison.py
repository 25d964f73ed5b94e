"""Programs of whole numbers, whose compiled results must equal the eager ones exactly."""

import numpy as np

import jax
import jax.numpy as jnp
from tests.random_programs.chains import Setting, random_chain
from tests.support import assert_close, random_array

_DTYPES = ["int32", "float32", "float64", "float32", "int8", "float32", "float32"]


def whole_numbers(shape, seed):
    """Small integers in a dtype that goes by `seed`. Floats may have NaN and infinities too."""
    x = random_array(shape, "int32", seed).astype(_DTYPES[seed % len(_DTYPES)])
    if x.dtype.kind == "f" and seed % 2:
        places = np.random.default_rng(seed).choice(x.size, 3, replace=False)
        x.flat[places] = np.nan, np.inf, -np.inf
    return x


def assert_chains_agree(seed, x, placed=jnp.asarray, **constraint):
    """Compares four chains, eager and compiled. One begins with a constant, and one may nest.

    Args:
      placed: puts the argument of the compiled program on its devices.
      constraint: the field `constrain` of its `Setting`.
    """
    constant = whole_numbers((2, 3, 2), seed)

    def program(x, index, **constraint):
        return [
            random_chain(4 * seed + i, y, [], Setting(index, False, int(i == 0), **constraint), 5)
            for i, y in enumerate((x, x, x, constant))
        ]

    index = np.int32(seed % 5)
    with jax.enable_x64(x.dtype == np.float64):
        with jax.disable_jit():
            want = program(jnp.asarray(x), jnp.asarray(index))
        got = jax.jit(lambda x, index: program(x, index, **constraint))(placed(x), index)
        assert_close(got, want, 0)
