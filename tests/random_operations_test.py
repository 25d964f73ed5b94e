"""Chains of first-order operations at random, to find what XLA's optimizer gets wrong.

Values stay small integers, so both engines must agree exactly. Set SEEDS for a longer search.
"""

import os
import random

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from tests.support import assert_close, random_array


def random_step(rng, x, earlier, index):
    """One operation on `x`, which may use an earlier value and a scalar index that is traced."""
    x = x.reshape(1) if x.ndim == 0 else x
    axis = rng.randrange(x.ndim)
    extent, lead = x.shape[axis], (slice(None),) * axis
    other = jnp.tile(rng.choice(earlier).ravel(), x.size)[: x.size].reshape(x.shape)
    picks = np.array([rng.randint(-extent, extent) for _ in range(rng.randint(1, 3))])
    padding = [
        (rng.randint(-min(n - 1, 1), 2), rng.randint(0, 1), rng.randint(0, 1)) for n in x.shape
    ]
    size, order = rng.randint(1, extent), rng.sample(range(x.ndim), x.ndim)
    return rng.choice(
        [
            lambda: x + other,
            lambda: x * other,
            lambda: jnp.where(x > other, x, 1),
            lambda: jnp.maximum(x, other) // 2,
            lambda: x.transpose(order),
            lambda: x.reshape(-1, extent),
            lambda: jnp.stack([x, other], axis),
            lambda: jnp.concatenate([other, x], axis),
            lambda: jnp.broadcast_to(x, (2, *x.shape)),
            lambda: x[(*lead, slice(rng.randrange(extent), None, rng.choice([1, 2, -1])))],
            lambda: x[(*lead, picks)],
            lambda: x[(*lead, picks + index)],
            lambda: x[(*lead, index)],
            lambda: x.at[(*lead, picks)].add(1),
            lambda: x.at[(*lead, index)].set(3),
            lambda: lax.pad(x, jnp.asarray(rng.randint(0, 1), x.dtype), padding),
            lambda: lax.dynamic_slice_in_dim(x, index + rng.randint(-1, 3), size, axis),
            lambda: lax.dynamic_update_slice_in_dim(x, other[(*lead, slice(size))], index, axis),
            lambda: x.sum(axis),
            lambda: x.max(axis, keepdims=True),
            lambda: x.argmin(axis).astype(x.dtype),
            lambda: lax.cumsum(x, axis, rng.random() < 0.5),
            lambda: jnp.sort(x, axis),
            lambda: jnp.tensordot(x, jnp.ones((extent, 2), x.dtype).at[0].set(2), (axis, 0)),
            lambda: jax.vmap(jnp.vdot, axis)(x, other),
            lambda: x + lax.broadcasted_iota(x.dtype, x.shape, axis),
        ]
    )()


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 60))))
def test_engines_agree_exactly(seed):
    dtype = ["float32", "int32"][seed % 2]
    argument, constant = (
        random_array(shape, "int32", seed).astype(dtype) for shape in [(3, 4), (2, 3, 2)]
    )

    def program(x, index):
        rng, results = random.Random(seed), []
        for start in (x, x, x, constant):
            values = [jnp.asarray(start)]
            for _ in range(6):
                y = random_step(rng, values[-1], values, index)
                y = y.ravel()[:50] if y.size > 300 else y
                values.append(y)
            results.append(values[-1])
        return results

    args = jnp.asarray(argument), jnp.int32(seed % 5)
    assert_close(jax.jit(program)(*args), program(*args), 0)
