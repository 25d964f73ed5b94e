"""Functions whose primitives have changed since version 1, for a float32[4, 4] argument.

changed_primitives.json holds their exports as commit ff3cf62 wrote them. Never write it again.
"""

import jax
import jax.numpy as jnp
from jax import lax
from jax.lax import linalg


def loop_with_own_and_shared_constants(x):
    limit, factor, shared = 20 * abs(x).sum(), 1.5 + jnp.tanh(x[0]) ** 2, abs(x[1, 1])
    start = (0, jnp.ones(4))
    return lax.while_loop(
        lambda s: s[1].sum() + shared < limit, lambda s: (s[0] + 1, s[1] * factor + shared), start
    )


def batched_loop(x):
    def halved(row):
        return lax.while_loop(lambda y: abs(y).max() > abs(x).min(), lambda y: y / 2, row)

    return jax.vmap(halved)(x)


def decompositions(x):
    vectors, values = linalg.eigh(x)
    lower, _ = linalg.eigh(x, symmetrize_input=False)
    by_qr = linalg.svd(x, compute_uv=False, algorithm=linalg.SvdAlgorithm.QR)
    return vectors**2, values, lower**2, jnp.linalg.eigvalsh(x), by_qr, abs(linalg.svd(x)[0])


def general_spectra(x):
    right = linalg.eig(x, compute_left_eigenvectors=False)
    left = linalg.eig(x, compute_right_eigenvectors=False)
    return right, left, linalg.schur(x), linalg.schur(x, compute_schur_vectors=False)


def movement(x):
    parts = jnp.stack(jnp.unstack(jnp.square(x))[::-1], 1)
    return jnp.tile(parts[1:, ::2], 2), jnp.conj(x + 1j * x.T).imag, jnp.squeeze(x[:1])


def randomness(x):
    keys = jax.random.split(jax.random.key(x.argmax()), 3)
    return jax.random.key_data(keys), jax.random.normal(jax.random.fold_in(keys[1], 2), (3,)) * x[
        0, 0
    ]


FUNCTIONS = {
    "while": loop_with_own_and_shared_constants,
    "batched while": batched_loop,
    "scan": lambda x: lax.scan(lambda c, row: (jnp.sin(c * row) + x[0], c), x[1], x),
    "platforms": lambda x: lax.platform_dependent(x, tpu=jnp.cos, cpu=jnp.sin, default=jnp.exp),
    "default platform": lambda x: lax.platform_dependent(x, tpu=jnp.cos, default=jnp.exp),
    "eigh and svd": decompositions,
    "eig and schur": general_spectra,
    "movement": movement,
    "threefry": randomness,
}
WITHOUT_DERIVATIVE = {"eig and schur"}
