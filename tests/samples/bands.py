"""Banded systems, and recursive filters."""

import jax.numpy as jnp
from jax._src.scipy.linalg.banded import banded_solve_p
from jax._src.scipy.signal.recursion import recursive_filter_p
from tests.samples import add

for sections, order in [(2, 2), (1, 3)]:
    rows = (2, sections, order + 1)
    add(
        "recursive_filter",
        recursive_filter_p.bind,
        [(2, 5), rows, rows, (2, sections, order)],
        ["float32", "complex64"],
        low=-0.5,
        high=0.5,
    )
for below, width, n in [(2, 4, 6), (0, 2, 3), (3, 4, 2)]:
    add(
        "banded_solve",
        lambda bands, b, below=below: banded_solve_p.bind(
            jnp.asarray(bands).at[-1 - below].add(6), b, below=below
        ),
        [(width, n), (n, 2)],
        ["float32", "complex64"],
    )
