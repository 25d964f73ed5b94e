"""Each form of a long product or sum, for the tests on one device and on a mesh."""

import numpy as np

import jax
import jax.numpy as jnp
from jax import lax

SIZE = 2**20 + 16


def factors(dtype, size=SIZE):
    """Two vectors of equal elements, and their product."""
    x, y = jnp.full(size, 0.1, dtype), jnp.full(size, 0.3, dtype)
    return x, y, size * complex(x[0]).real * complex(y[0]).real


def assert_totals(results, want, tolerance=2e-5):
    errors = {
        name: np.abs(np.asarray(got, complex) / want - 1).max() for name, got in results.items()
    }
    assert {name: error for name, error in errors.items() if not error < tolerance} == {}


def products(x, y):
    a, b = x.reshape(-1, 4), y.reshape(-1, 4)
    return {
        "vectors": x @ y,
        "vdot": jnp.vdot(x, y),
        "two axes": jnp.einsum("ab,ab", a, b),
        "crossed axes": jnp.einsum("ab,ba", a, b.T),
        "row by column": x[None] @ y[:, None],
        "thin": 4 * (a[:, :2].T @ b[:, :3]),
        "batch": 4 * jnp.vecdot(a, b, axis=0),
        "mapped": 4 * jax.vmap(lambda u: u @ b[:, :2], 1)(a),
        "gradient": 4 * jax.vjp(lambda w: a @ w, a[:4, :2])[1](b[:, :2])[0],
        "loop": lax.fori_loop(0, 2, lambda _, z: jnp.tensordot(a, b) + 0 * z, x[0]),
    }


def window_sums(x, y):
    images, kernels = x.reshape(1, 4, -1), jnp.stack([y.reshape(4, -1)] * 2)
    return {
        "correlate": jnp.correlate(jnp.concatenate([x, x[:2]]), y),
        "features": lax.conv(x.reshape(1, -1, 1), y.reshape(1, -1, 1), (1,), "VALID"),
        "four axes": lax.conv(
            images[..., None, None, None], kernels[..., None, None, None], (1,) * 4, "VALID"
        ),
        "window": lax.reduce_window(
            jnp.concatenate([x, x[:2]]) * y[0], 0.0, lax.add, x.shape, (1,), "VALID"
        ),
    }


def scatters(terms):
    places = jnp.zeros(terms.size, int)
    return {
        "segments": jax.ops.segment_sum(terms, places, 3)[0],
        "rows": 8 * jax.ops.segment_sum(terms.reshape(-1, 8), places[::8], 3)[0],
        "large table": jnp.zeros(2 * terms.size, terms.dtype).at[places].add(terms)[0],
        "two indices": jnp.zeros((2, 2), terms.dtype).at[places, places].add(terms)[0, 0],
        "scalar": jnp.zeros(2, terms.dtype).at[places].add(0.1)[0],
        "subtract": -jnp.zeros(2, terms.dtype).at[places].subtract(terms)[0],
    }
