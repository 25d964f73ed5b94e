"""Gathers and scatters must read nothing that they have not written."""

import pytest

from tests.support import run_python

PROGRAM = """
    import sys
    import numpy as np, jax, jax.numpy as jnp

    # The allocator will hand these bytes out again.
    fill = jax.jit(lambda byte: [jnp.full(1 << (k // 4), byte) for k in range(16, 92)])

    def poisoned(function, *arguments):
        jax.block_until_ready(fill(np.uint8(sys.argv[1])))
        return np.asarray(function(*arguments))

    rng = np.random.default_rng(0)
    x = rng.integers(-9, 9, (5, 33, 7)).astype("float32")  # Sums are exact in any order.
    rows, columns = rng.permutation(33)[:6, None], rng.permutation(7)[None, :4]
    repeated, updates = rng.integers(0, 33, (6, 1)), rng.integers(-9, 9, (6, 1)).astype("float32")

    def in_numpy(ufunc, rows):
        result = x.copy()
        ufunc.at(result, (slice(None), rows, columns), updates)
        return result

    written, counts = x.copy(), np.zeros_like(x)
    written[:, rows, columns] = updates
    np.add.at(counts, (slice(None), repeated, columns), 1)
    cases = [
        (lambda x, i, j: x[:, i, j], repeated, x[:, repeated, columns]),
        (jax.vmap(lambda x, i, j: x[i, j], (0, None, None)), rows, x[:, rows, columns]),
        (lambda x, i, j: x.at[:, i + 99, j].get(mode="fill", fill_value=3), rows,
         np.full((5, 6, 4), 3)),
        (lambda x, i, j: jnp.take_along_axis(x, i[None], 1), rows, x[:, rows[:, 0]]),
        (lambda x, i, j: x.at[:, i, j].set(updates), rows, written),
        (lambda x, i, j: x.at[:, i, j].add(updates), repeated, in_numpy(np.add, repeated)),
        (lambda x, i, j: x.at[:, i, j].max(updates), repeated, in_numpy(np.maximum, repeated)),
        (jax.grad(lambda x, i, j: x[:, i, j].sum()), repeated, counts),
    ]
    for function, indices, expected in cases:
        for run in (function, jax.jit(function)) * 2:
            got = poisoned(run, jnp.asarray(x), jnp.asarray(indices), jnp.asarray(columns))
            np.testing.assert_array_equal(got, expected)
"""


@pytest.mark.parametrize("byte", [0x01, 0x7F, 0xFE])
def test_broadcast_indices_give_the_same_on_any_leftovers(byte):
    # On the host, glibc also fills what it hands out with the complement of this.
    run_python(PROGRAM, str(byte), MALLOC_PERTURB_=str(0xFF - byte))
